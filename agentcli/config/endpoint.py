"""Which model to ask, where, and with which key. A key goes only to the provider that it belongs to."""

from __future__ import annotations

from dataclasses import dataclass, field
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
    base_url: str = ""
    key: str = field(default="", repr=False)
    key_origin: str = ""
    preset: Table = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.model or self.provider or self.host

    @property
    def identity(self) -> str:
        """Signatures and encrypted reasoning are valid for this very model alone."""
        return f"{self.provider or self.host}:{self.model}"

    @property
    def host(self) -> str:
        return host_of(self.base_url)


def resolve(settings: Settings, name: str | None = None) -> Endpoint:
    """The configured endpoint, or the one that `name` picks later, as /model, an agent or the fallback does."""
    chosen, address = settings.values["agentcli", "model"], settings.values["agentcli", "base_url"]
    wanted = chosen.value if name is None else name
    presets = settings.table("presets")
    provider, _, model = wanted.partition(":")
    if provider == "local":
        return Endpoint("local", model, preset=settings.table("presets", "llamacpp"))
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
        provider = next((p for p, preset in presets.items() if host_of(preset.get("base_url", "")) == host), "")
        return _endpoint(settings, provider, wanted, address.value, True)
    if name and (current := resolve(settings)).provider != "local":
        return resolve(settings, f"{current.provider}:{name}")
    if provider := next((p for p in presets if settings.first_set(presets[p].get("key_variables", []))), ""):
        if wanted and (near := suggestion(wanted, presets)).startswith(" Did") and wanted.isalpha():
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


def _endpoint(settings: Settings, provider: str, model: str, url: str, owns_url: bool) -> Endpoint:
    preset = settings.table("presets", provider)
    url = _checked(url)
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
    elif own and host_of(url) == host_of(preset["base_url"]):
        if spare:
            raise MissingKey(
                f"{spare[0]} in .env is for the address that .env names, so it is not sent to {host_of(url)}. "
                "Run `agentcli trust` to use both."
            )
        raise MissingKey(f"{provider} needs a key. Set {' or '.join(own)} in the environment or in .env.")
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise MissingKey(f"{origin} holds a character that no key has. Copy the key again.")
    return Endpoint(provider, model or preset["model"], url, key, origin, preset)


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
    return url.strip().rstrip("/").removesuffix("/chat/completions")


def _domain(url: str) -> str:
    """Regions of one provider differ only in the host's first label."""
    labels = host_of(url).split(".")
    return ".".join(labels[1:] if len(labels) > 2 and labels[-1].isalpha() else labels)
