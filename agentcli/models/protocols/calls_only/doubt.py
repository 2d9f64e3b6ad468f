"""Decides whether no tool fits, from the probabilities of a model that seldom says so outright."""

import math
import re

from agentcli.events import Json
from agentcli.messages import Call
from agentcli.models.call_fragments import JSON_DECODER
from agentcli.models.protocols.base import Link
from agentcli.models.protocols.calls_only.grounding import Grounding
from agentcli.models.protocols.formats import Format
from agentcli.models.relevance import is_cued

# Chances of a refusal. Above SURE no call is made, below _SLIGHT it is, and in between the model is asked again.
SURE = 0.8
_SLIGHT = 0.025
_SLIGHT_FOR_SEVERAL = 0.15  # a question that takes several calls seldom reads as exactly what one tool does
# The share of Yes that a call then needs. The model leans to No.
_YES = 0.33
_YES_WITH_INVENTED_VALUE = 0.78

_JUDGE = "Decide whether the function does exactly what the request asks for. Answer Yes or No."
_EXAMPLES = [
    ("get_exchange_rate: Get the exchange rate between two currencies.", "How many yen do I get for a euro?", "Yes"),
    ("find_recipe: Find a recipe by its ingredients.", "How many calories are in a banana?", "No"),
    ("flight.status: Get the status of a flight.", "What is the baggage allowance on Delta?", "No"),
    ("get_author_info: Get details about an author.", "Tell me about Jane Austen's life.", "Yes"),
    ("calculate_cube_volume: Calculate the volume of a cube.",
     "What is the surface area of a sphere of radius 2?", "No"),
    ("library.search: Search the library's catalog.", "Are there any books on beekeeping?", "Yes"),
]  # fmt: skip


async def chance_of_refusal(link: Link, form: Format, messages: list[Json]) -> float:
    """That the reply would start with words, and not with a call."""
    chances = await _first_token(link, form, messages)
    return sum(chance for token, chance in chances.items() if not form.opening.startswith(token))


async def is_misfit(link: Link, form: Format, grounding: Grounding, calls: list[Call], refusal: float) -> bool:
    """Asks the model whether the first call's tool fits, if there is cause to doubt it."""
    tool, request = grounding.tools[calls[0].name], grounding.request
    is_guess = grounding.is_guess(calls[0], calls)
    is_expected = is_cued(tool, request.question) or request.instructs(tool.name)
    if not is_guess and (is_expected or refusal <= (_SLIGHT if len(calls) == 1 else _SLIGHT_FOR_SEVERAL)):
        return False
    messages: list[Json] = [{"role": "system", "content": _JUDGE}]
    for function, question, verdict in _EXAMPLES:
        messages += [_case(function, question), {"role": "assistant", "content": verdict}]
    chances = await _first_token(link, form, [*messages, _case(f"{tool.name}: {tool.description}", request.question)])
    yes, no = chances.get("Yes", 0), chances.get("No", 0)
    return yes < (yes + no) * (_YES_WITH_INVENTED_VALUE if is_guess else _YES)


def value_chances(logprobs: list[Json]) -> dict[str | float, float]:
    """How likely the model was to write each string and number of a reply in JSON."""
    text, at_place = "", {}
    for token in logprobs:
        at_place[len(text)] = token["logprob"]
        text += token["token"]
    chances: dict[str | float, float] = {}
    for each in re.finditer(r'"((?:[^"\\]|\\.)*)"|(-?\d+(?:\.\d+)?)', text):
        value, span = (float(each[2]), each.span(2)) if each[2] else (JSON_DECODER.decode(each[0]), each.span(1))
        chances.setdefault(value, math.exp(sum(at_place.get(n, 0) for n in range(*span))))
    return chances


def _case(function: str, request: str) -> Json:
    return {"role": "user", "content": f"Function: {function[:500]}\nRequest: {request[:1000]}"}


async def _first_token(link: Link, form: Format, messages: list[Json]) -> dict[str, float]:
    body = {"messages": messages, "max_tokens": 1, "logprobs": True, "top_logprobs": 10}
    tokens = (await link.send(form.request | body)).logprobs
    return {each["token"]: math.exp(each["logprob"]) for token in tokens[:1] for each in token["top_logprobs"]}
