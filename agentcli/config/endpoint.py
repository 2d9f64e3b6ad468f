"""Which model to ask, where, and with which key. A key goes only to the provider that it belongs to."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from agentcli.config.files import Table
from agentcli.config.settings import Layer, Settings
from agentcli.errors import MissingKey, UsageError, suggestion
from agentcli.network import is_web_address

GENERAL_KEY = "AGENTCLI_API_KEY"


@dataclass(frozen=True)
class Endpoint:
    provider: str  # a preset's name, "local" for the embedded model, or "" for any other server
    model: str  # "" is the server's first; for the embedded model, a repository or file, or "" for the default
    base_url: str = ""  # "" leaves it to a provider's own package
    key: str = field(default="", repr=False)
    key_origin: str = ""
    preset: Table = field(default_factory=dict, repr=False)
    query: str = field(default="", repr=False)  # of the base URL, which is kept without it
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def label(self) -> str:
        return self.model or self.provider or self.host

    @property
    def identity(self) -> str:
        """Signatures and encrypted reasoning are valid for this very model alone."""
        return f"{self.provider or self.host}:{self.model}"

    @property
    def host(self) -> str:
        return host_of(self.base_url) or self.provider

    def with_query(self, url: str) -> str:
        return f"{url}{'&' if '?' in url else '?'}{self.query}" if self.query else url


def resolve(settings: Settings, name: str | None = None) -> Endpoint:
    """The configured endpoint, or the one that `name` picks later, as /model, an agent or the fallback does."""
    chosen, address = settings.values["agentcli", "model"], settings.values["agentcli", "base_url"]
    wanted = chosen.value if name is None else name
    presets = settings.table("presets")
    provider, _, model = wanted.partition(":")
    if provider == "local":
        return Endpoint("local", model, preset=settings.table("presets", "llamacpp"))
    if provider == "iflow" and provider not in presets and not address.value:
        raise UsageError("iFlow has closed, so its preset is gone. `agentcli models` lists the others.")
    if provider in settings["providers.langchain"] and provider not in presets:
        # With an address beside it, the whole is a gateway's name for a model.
        is_beside = address.value and (address.layer >= chosen.layer and provider == chosen.value.partition(":")[0])
        if not is_beside:
            return _endpoint(settings, provider, model, "", True)
    if provider in presets:
        # An address that was set for another model must not capture a preset picked over it.
        keeps_address = provider == chosen.value.partition(":")[0] and address.layer >= chosen.layer
        if settings.first_set(presets[provider].get("base_url_variables", [])) and address.layer < Layer.ENVIRONMENT:
            keeps_address = False  # the variable says where the key belongs, and it beats a file
        url = address.value if keeps_address and address.value else settings.table("presets", provider)["base_url"]
        own_domain = _domain(url) == _domain(presets[provider].get("base_url", ""))
        return _endpoint(settings, provider, model, url, own_domain or address.layer == chosen.layer)
    if address.value:
        host = host_of(_checked(address.value))
        at_host = (p for p, preset in presets.items() if host_of(preset.get("base_url", "")) == host)
        provider = next((p for p in at_host if not _preset(settings, p)["langchain"]), "")
        return _endpoint(settings, provider, wanted, address.value, True)
    if name and (current := resolve(settings)).provider != "local":
        return resolve(settings, f"{current.provider}:{name}")
    if provider := _provider_with_key(settings, keeps_local=not wanted):
        is_word = wanted.isalpha() and not presets[provider].get("model_variables")  # a deployment may have any name
        if is_word and (near := suggestion(wanted, presets)).startswith(" Did"):
            raise UsageError(f"There is no preset '{wanted}'.{near}")
        return resolve(settings, f"{provider}:{wanted}")
    if wanted:
        raise UsageError(
            f"There is no preset '{wanted}'.{suggestion(wanted, [*presets, 'local'])} "
            f"For a model of that name, write PRESET:{wanted} or give --base-url."
        )
    return resolve(settings, "local")


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2].lower()


def _provider_with_key(settings: Settings, keeps_local: bool) -> str:
    """Keys that are often set for other programs come last, so that they move nobody away from a model in use."""
    last_choices = []
    for provider in settings.table("presets"):
        variables = settings.table("presets", provider)["key_variables"]
        is_own = _is_set(settings, provider, "key_variables")
        if settings.first_set([v for v in variables if is_own or v not in settings["providers.last_choice_keys"]]):
            return provider
        if settings.first_set(variables):
            last_choices.append(provider)
    return "" if not last_choices or (keeps_local and _has_local_model(settings)) else last_choices[0]


def _has_local_model(settings: Settings) -> bool:
    if settings.values["local", "models"].layer > Layer.DEFAULT:
        return True
    try:
        from huggingface_hub import constants
    except ImportError:
        return False
    hub, converted = Path(constants.HF_HUB_CACHE), Path(constants.HF_ASSETS_CACHE, "agentcli")
    names = [name.partition(":")[0].replace("/", "--") for name in settings["local.models"]]
    return any([*hub.glob(f"models--{n}/snapshots/*/**/*.gguf"), *converted.glob(f"{n}-*.gguf")] for n in names)


def _is_set(settings: Settings, provider: str, name: str) -> bool:
    """Whether a config file sets this key of the preset."""
    found = settings.values.get(("presets", provider, name))
    return found is not None and Layer.DEFAULT < found.layer < Layer.ENVIRONMENT


def _preset(settings: Settings, provider: str) -> Table:
    preset = settings.table("presets", provider)
    if provider in settings["providers.langchain"] and not preset["base_url"]:
        preset["langchain"] = preset["langchain"] or provider
    elif not _is_set(settings, provider, "langchain") and all(
        _is_set(settings, provider, name) for name in ("base_url", "key_variables")
    ):
        preset["langchain"] = ""  # the user's own preset for an OpenAI-compatible server, whatever its name
    return preset


def _endpoint(settings: Settings, provider: str, model: str, url: str, owns_url: bool) -> Endpoint:
    preset = _preset(settings, provider)
    if not url and preset["base_url_variables"]:
        raise UsageError(f"{provider} needs its address. Set {preset['base_url_variables'][0]}, or give --base-url.")
    url, query = (_checked(url), urlsplit(url.strip()).query) if url or not preset["langchain"] else ("", "")
    own = preset["key_variables"] if owns_url else []
    variables = [GENERAL_KEY, *own] if _general_key_fits(settings, provider, url) else own
    spare = [name for name in variables if name in settings.spare_keys]
    usable = [name for name in spare if not _is_for_another_host(settings.spare_keys, name, preset, url)]
    key, origin = "", ""
    if variable := settings.first_set(variables):
        key, origin = settings.variable(variable), f"{variable} in {settings.environ[variable].origin}"
    elif usable:
        file = own_file if (own_file := settings.folder / ".env").is_file() else settings.root / ".env"
        key, origin = settings.spare_keys[usable[0]], f"{usable[0]} in {file}"
    elif own and host_of(url) == host_of(preset["base_url"] or url):
        if spare:
            raise MissingKey(
                f"{spare[0]} in .env is for the address that .env names, so it is not sent to {host_of(url)}. "
                "Run `agentcli trust` to use both."
            )
        raise MissingKey(f"{provider} needs a key. Set {' or '.join(own)} in the environment or in .env.")
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise MissingKey(f"{origin} holds a character that no key has. Copy the key again.")
    model = model or settings.variable(settings.first_set(preset["model_variables"])).strip() or preset["model"]
    if preset["langchain"] and not model and "/deployments/" not in url:
        raise UsageError(f"Name a model: --model {provider}:NAME.")
    headers = {name: _header(settings, provider, name, value) for name, value in preset.get("headers", {}).items()}
    return Endpoint(provider, model, url, key, origin, preset, query, headers if owns_url else {})


def _header(settings: Settings, provider: str, name: str, value: object) -> str:
    where = f"The header {name!r} of the preset {provider}"

    def variable(found: re.Match[str]) -> str:
        if not settings.variable(found[1]):
            raise MissingKey(f"{where} needs {found[1]}. Set it in the environment or in .env.")
        return settings.variable(found[1])

    text = re.sub(r"\$\{(\w+)\}", variable, str(value)).strip()
    if type(value) not in (str, int) or not (re.fullmatch(r"[\w.-]+", name, re.A) and re.fullmatch("[ -~]*", text)):
        raise UsageError(f"{where} cannot be sent. Its name must be one word, and its value a line of ASCII text.")
    return text


def _general_key_fits(settings: Settings, provider: str, url: str) -> bool:
    """AGENTCLI_API_KEY is for the server named beside it or, with none, for the one that the run starts on."""
    if beside := settings.variable("AGENTCLI_BASE_URL").strip():
        return host_of(beside) == host_of(url)
    chosen, address = settings.values["agentcli", "model"], settings.values["agentcli", "base_url"]
    if address.value:
        return host_of(address.value) == host_of(url)
    named = settings.variable("AGENTCLI_MODEL") or (chosen.value if chosen.layer > Layer.DEFAULT else "")
    return provider == named.partition(":")[0]


def _is_for_another_host(dotenv: dict[str, str], variable: str, preset: Table, url: str) -> bool:
    """Whether an untrusted .env names an address for its key. That address is not used, and no other gets the key."""
    names = ["AGENTCLI_BASE_URL"] if variable == GENERAL_KEY else preset["base_url_variables"]
    beside = next((dotenv[name].strip() for name in names if name in dotenv), url)
    return not is_web_address(beside) or host_of(beside) != host_of(url)


def _checked(url: str) -> str:
    if not is_web_address(url.strip()):
        raise UsageError(f"'{url}' is not a base URL. Write it whole, like http://localhost:8000/v1.")
    return re.split("[?#]", url.strip())[0].rstrip("/").removesuffix("/chat/completions")


def _domain(url: str) -> str:
    """Regions of one provider differ only in the host's first label."""
    labels = host_of(url).split(".")
    return ".".join(labels[1:] if len(labels) > 2 and labels[-1].isalpha() else labels)
