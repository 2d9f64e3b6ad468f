"""What a reply cost, where the price is known. The price list ships in a package; nothing is fetched."""

import re
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, UsageMetadata

from agentcli.config.endpoint import Endpoint, resolve
from agentcli.config.settings import Settings
from agentcli.errors import UsageError
from agentcli.network import is_loopback

# Their weights are not public, so whatever gateway serves one is paying its maker's price.
_HOSTED_ONLY = re.compile(r"gpt-\d|o\d(-|$)|claude-|gemini-|grok-|deepseek-(chat|reasoner)$")
_CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")


def cost_of_unadapted(reply: AIMessage, settings: Settings) -> float | None:
    """For a model that the user's own code calls, as in a graph. It is known only by the name in its reply."""
    about = reply.response_metadata
    if not (counts := reply.usage_metadata) or not (name := about.get("model_name") or about.get("model")):
        return None
    with suppress(UsageError):  # no model of agentcli's own need be set up
        if (configured := resolve(settings)).model == name:
            return cost_of(configured, counts)
    presets = [settings.table("presets", each) for each in settings.table("presets")]
    unlisted = settings.table("presets", "") | {"langchain": about.get("model_provider", "")}
    preset = next((each for each in presets if each["model"] == name), unlisted)
    return cost_of(Endpoint("", name, preset=preset), counts)


def cost_of(endpoint: Endpoint, counts: UsageMetadata) -> float | None:
    prices, read, written = endpoint.preset, counts["input_tokens"], counts["output_tokens"]
    if prices["input_price"] or prices["output_price"]:
        return float(read * prices["input_price"] + written * prices["output_price"]) / 1e6
    # A provider's price holds by a gateway too.
    url = prices["base_url"] if prices["key_variables"] else endpoint.base_url
    sellers: list[dict[str, Any]] = [{"provider_api_url": url}] * bool(url and not is_loopback(url))
    if provider := prices["langchain"]:
        sellers.append({"provider_id": "aws" if "bedrock" in provider else provider.partition("_")[0]})
    sellers += [{}] * bool(_HOSTED_ONLY.match(endpoint.model))
    if not sellers or not read:
        return None
    from genai_prices import Usage, calc_price

    details: dict[str, Any] = dict(counts.get("input_token_details", {}))
    cached = min(details.get("cache_read") or 0, read)
    stored = min(sum(details.get(name) or 0 for name in _CACHE_WRITES), read - cached)
    usage = Usage(input_tokens=read, output_tokens=written, cache_read_tokens=cached, cache_write_tokens=stored)
    for seller in sellers:
        with suppress(LookupError):
            return float(calc_price(usage, endpoint.model, **seller).total_price)
    return None
