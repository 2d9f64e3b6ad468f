"""What a reply cost, where the price is known. The price list ships in a package; nothing is fetched."""

import re
from contextlib import suppress

from agentcli.config.endpoint import Endpoint
from agentcli.models.protocols.base import Reply
from agentcli.network import is_loopback

# Their weights are not public, so whatever gateway serves one is paying its maker's price.
_HOSTED_ONLY = re.compile(r"gpt-\d|o\d(-|$)|claude-|gemini-|grok-|deepseek-(chat|reasoner)$")


def cost_of(endpoint: Endpoint, reply: Reply) -> float | None:
    prices = endpoint.preset
    if prices["input_price"] or prices["output_price"]:
        return float(reply.input_tokens * prices["input_price"] + reply.output_tokens * prices["output_price"]) / 1e6
    url = (
        prices["base_url"] if prices["key_variables"] else endpoint.base_url
    )  # a provider's price holds by a gateway too
    sellers = [url] * (not is_loopback(url)) + [None] * bool(_HOSTED_ONLY.match(endpoint.model))
    if not sellers or not reply.input_tokens:
        return None
    from genai_prices import Usage, calc_price

    cached = min(reply.cached_tokens, reply.input_tokens)
    usage = Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, cache_read_tokens=cached)
    for seller in sellers:
        with suppress(LookupError):
            return float(calc_price(usage, endpoint.model, provider_api_url=seller).total_price)
    return None
