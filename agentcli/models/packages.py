"""Makes the chat model of a provider's own LangChain package from our settings, with that package's retries off."""

import functools
import importlib
import logging
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from agentcli.config.settings import Settings
from agentcli.errors import UsageError, install_line, suggestion
from agentcli.events import Json
from agentcli.models.client import Client
from agentcli.plugin import http_client

_AZURE_VERSION = "2025-04-01-preview"
_CLAUDE_TOKENS = 4096  # the longest reply that every Claude model allows
_QUIET = logging.NullHandler()  # with no handler, logging prints a package's traceback for each failed request


def create(client: Client, settings: Settings) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    endpoint, preset, provider = client.endpoint, client.endpoint.preset, client.endpoint.preset["langchain"]
    fields = _fields_of(provider)
    temperature, is_off = settings["agentcli.temperature"], settings["agentcli.reasoning"] == "off"
    # Each class gets those that it has.
    wanted: Json = {
        # With no key, a package would send the one in the environment, to an address that it does not belong to.
        "api_key": endpoint.key or ("none" if endpoint.base_url and "aws_access_key_id" not in fields else None),
        "base_url": endpoint.base_url or None,
        "endpoint_url": None if "base_url" in fields else endpoint.base_url or None,
        "default_headers": endpoint.headers or None,
        "additional_headers": endpoint.headers or None,
        "max_retries": 0,
        "timeout": int(client.timeout.read or 0),
        "stream_usage": True,
        "temperature": temperature if temperature != "default" and preset["send_temperature"] else None,
        "max_tokens": settings["agentcli.max_output_tokens"] or None,
        "reasoning_effort": None if is_off else settings["agentcli.reasoning_effort"] or None,
        "include_thoughts": settings["agentcli.reasoning"] == "show" or None,
    }
    options = {name: value for name, value in wanted.items() if value is not None and name in fields}
    if provider in ("anthropic", "azure_openai", "openai"):
        options |= {"http_async_client": client.for_sdk(), "http_client": http_client(endpoint.base_url)}
        options |= {"stream_chunk_timeout": None, "require_finish_signal": True}
    if provider == "anthropic":  # its SDK adds this itself
        options["base_url"] = endpoint.base_url.removesuffix("/messages").removesuffix("/v1")
    elif provider == "azure_openai":
        options |= _azure(client, settings)
    extra = dict(preset.get("extra_body", {}))
    options |= {name: extra.pop(name) for name in fields & extra.keys()}
    if extra and (field := next(iter(fields & {"extra_body", "additional_model_request_fields"}), None)):
        options[field] = extra
    elif extra:
        options["model_kwargs"] = {"extra_body": extra} if provider == "anthropic" else extra
    model = endpoint.model or endpoint.base_url.rpartition("/")[2]  # Azure's address may name the deployment
    options |= preset.get("options", {})
    try:
        made: BaseChatModel = init_chat_model(model, model_provider=provider, **options)
        if (made.profile or {}).get("temperature") is False and options.pop("temperature", None) is not None:
            made = init_chat_model(model, model_provider=provider, **options)
        if provider == "bedrock" and "anthropic" in model and "max_tokens" not in options:
            # Its package would cut each reply at 1,024 tokens.
            made = made.model_copy(update={"max_tokens": (made.profile or {}).get("max_output_tokens", _CLAUDE_TOKENS)})
    except Exception as error:
        faults = error.errors() if isinstance(error, ValidationError) else []  # whose own text shows the key
        cause = "; ".join(": ".join([*map(str, each["loc"]), each["msg"]]) for each in faults) or str(error)
        remedy = f"Check its variables, or set its options under [presets.{endpoint.provider}.options]."
        raise UsageError(
            f"Cannot set up {endpoint.identity}: {' '.join(cause.split()).rstrip('.')}. {remedy}"
        ) from None
    return made


def _fields_of(provider: str) -> set[str]:
    """The names that the provider's class takes."""
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    if provider not in _BUILTIN_PROVIDERS:
        raise UsageError(f"LangChain has no provider '{provider}'.{suggestion(provider, _BUILTIN_PROVIDERS)}")
    module, name, _ = _BUILTIN_PROVIDERS[provider]
    logging.getLogger(module.partition(".")[0]).addHandler(_QUIET)
    try:
        fields = getattr(importlib.import_module(module), name).model_fields
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        raise UsageError(f"{provider} needs the package {package}. Install it: {install_line(package)}") from None
    return {*fields, *(field.alias for field in fields.values() if field.alias)}


def _azure(client: Client, settings: Settings) -> Json:
    """The address may be the resource's, or a whole one as Azure's portal shows it."""
    root, _, rest = client.endpoint.base_url.partition("/openai/")
    version = settings.variable(settings.first_set(["AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION"]))
    options: Json = {"azure_endpoint": None, "api_version": version or _AZURE_VERSION}
    options["base_url"] = root.removesuffix("/openai") + "/openai"
    options |= {"use_responses_api": True} if rest.endswith("responses") else {}
    is_token = client.endpoint.key_origin.startswith("AZURE_OPENAI_AD_TOKEN")
    return options | {"azure_ad_token": client.endpoint.key if is_token else None}


def without_retries(model: BaseChatModel) -> BaseChatModel:
    """A copy, since the user's own model must stay as it is."""
    if "max_retries" not in getattr(type(model), "model_fields", ()):
        return model
    copy: Any = model.model_copy(update={"max_retries": 0})
    for name in list(vars(copy)):
        if isinstance(getattr(type(model), name, None), functools.cached_property):  # clients, which are made again
            del vars(copy)[name]
    if (root := getattr(copy, "root_async_client", None)) and copy.async_client is root.chat.completions:
        copy.root_async_client = root.with_options(max_retries=0)
        copy.async_client = copy.root_async_client.chat.completions
    return copy  # type: ignore[no-any-return]
