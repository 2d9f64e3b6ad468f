"""Decides whether no tool fits, from the probabilities of a model that seldom says so outright."""

import math
import re

from agentcli.events import Json
from agentcli.messages import Call
from agentcli.models.call_fragments import JSON_DECODER
from agentcli.models.protocols.base import Link
from agentcli.models.protocols.calls_only.grounding import Grounding
from agentcli.models.protocols.calls_only.request import Request, terms
from agentcli.models.protocols.formats import Format
from agentcli.models.relevance import is_cued

# Chances of a refusal. Above SURE no call is made, and above _SLIGHT the model is asked whether the tool fits.
SURE = 0.8
_SLIGHT = 0.025
# The share of Yes that a call then needs.
_YES_FOR_A_GUESS = 0.75
_YES_FOR_A_NEAR_MISS = 0.43
_YES_AFTER_SLIGHT_REFUSAL = 0.3  # casual wording alone makes the model both refuse more and say Yes less

# A tool's name and description, a question, and whether the tool fits it.
_EXAMPLES = [
    ("get_exchange_rate", "Get the exchange rate between two currencies", "How many yen do I get for a euro?", "Yes"),
    ("find_recipe", "Find a recipe by its ingredients", "How many calories are in a banana?", "No"),
    ("crm_read", "Fetch a customer's record", "has C-5120 paid up?", "Yes"),
    ("flight_status", "Get the status of a flight", "What is the baggage allowance on DL42?", "No"),
    ("play_song", "Play a song", "Put on some Beatles", "Yes"),
    ("calculate_cube_volume", "Calculate the volume of a cube", "What is the surface area of a cube of side 2?", "No"),
    ("get_author_info", "Get details about an author", "when did Austen die", "Yes"),
    ("get_mountain_height", "Get the height of a mountain", "Who first climbed Everest?", "No"),
    ("helper2", "Count the letters in a word", "how long is zebra", "Yes"),
    ("find_dentist", "Find a dentist near a place", "Find a vet near Leeds", "No"),
    ("battery_level", "Report the battery's charge", "am I about to run out of juice?", "Yes"),
]


async def chance_of_refusal(link: Link, form: Format, messages: list[Json]) -> float:
    """That the reply would start with words, and not with a call."""
    chances = await _first_token(link, form, messages)
    return sum(chance for token, chance in chances.items() if not form.opening.startswith(token))


async def is_misfit(link: Link, form: Format, grounding: Grounding, calls: list[Call], refusal: float) -> bool:
    """Asks the model whether the first call's tool fits, if there is cause to doubt it."""
    tool, request = grounding.tools[calls[0].name], grounding.request
    is_follow_up = any(call.name == tool.name for call in request.made_before)  # and so makes no sense alone
    if grounding.is_guess(calls[0], calls):
        needed = _YES_FOR_A_GUESS
    elif is_cued(tool, request.question) or request.instructs(tool.name) or is_follow_up:
        return False
    elif refusal > _SLIGHT:
        needed = _YES_AFTER_SLIGHT_REFUSAL
    elif _may_be_a_near_miss(calls, request):
        needed = _YES_FOR_A_NEAR_MISS
    else:
        return False
    messages: list[Json] = [{"role": "system", "content": "Answer Yes or No."}]
    for *case, verdict in _EXAMPLES:
        messages += [_case(*case), {"role": "assistant", "content": verdict}]
    chances = await _first_token(link, form, [*messages, _case(tool.name, tool.description, request.question)])
    yes, no = chances.get("Yes", 0), chances.get("No", 0)
    return yes < (yes + no) * needed


def _may_be_a_near_miss(calls: list[Call], request: Request) -> bool:
    """The model calls any tool whose arguments it can fill in, even one whose subject nobody has mentioned."""
    words = _words(calls[0].name)
    subject = words[1:] or words  # the first of several is mostly a verb
    return len(calls) == 1 and not request.is_foreign and not terms(subject) <= request.known


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition(".")[2]).lower())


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


def _case(name: str, description: str, question: str) -> Json:
    subject = " ".join(word for word in _words(name) if word != "get")
    text = f'Request: "{question[:1000]}"\nIs this a request for "{subject}" ({description[:500].rstrip(".")})?'
    return {"role": "user", "content": text}


async def _first_token(link: Link, form: Format, messages: list[Json]) -> dict[str, float]:
    body = {"messages": messages, "max_tokens": 1, "logprobs": True, "top_logprobs": 10}
    tokens = (await link.send(form.request | body)).logprobs
    return {each["token"]: math.exp(each["logprob"]) for token in tokens[:1] for each in token["top_logprobs"]}
