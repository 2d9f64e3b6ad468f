"""The requests of one step: whether to call, which calls, and why."""

import re
from dataclasses import replace

from agentcli.events import Json
from agentcli.messages import Call
from agentcli.models.call_fragments import CUT_OFF
from agentcli.models.protocols import wire
from agentcli.models.protocols.base import Enough, Link, Prompt, Reply
from agentcli.models.protocols.calls_only import doubt
from agentcli.models.protocols.calls_only.arithmetic import one_operation
from agentcli.models.protocols.calls_only.candidates import candidates
from agentcli.models.protocols.calls_only.grounding import Grounding
from agentcli.models.protocols.calls_only.request import Request
from agentcli.models.protocols.formats import Format
from agentcli.models.protocols.grammar import Grammar, literal
from agentcli.plugins.base import ToolSpec

_EXPLAIN = {"role": "user", "content": "In one short sentence, say what that is for."}


async def step(prompt: Prompt, link: Link, form: Format) -> Reply | None:
    """The next calls, or None when it is time to answer."""
    if prompt.messages[-1].role == "note":  # it asks for a corrected answer
        return None
    request = Request(prompt, form)
    if simpler := one_operation(prompt, request):
        prompt, request = simpler, Request(simpler, form)
    if not (tools := candidates(prompt.tools, request)):
        return None
    messages = wire.alternating(form.system_text(prompt.system, prompt.tools), [("user", request.text, [])])
    refusal = await doubt.chance_of_refusal(link, form, messages)
    if refusal > doubt.SURE:
        return None
    found = await _propose(link, form, messages, list(tools.values()), request)
    try:
        proposed = form.read_calls(found.text)
    except ValueError:
        return replace(found, text="", fault=CUT_OFF)
    grounding = Grounding(request, tools, doubt.value_chances(found.logprobs))
    if not (calls := grounding.worth_making(proposed)):
        return None
    if not request.results and await doubt.is_misfit(link, form, grounding, calls, refusal):
        return None
    return replace(found, text=await _thought(link, form, messages, calls), calls=calls)


async def _propose(link: Link, form: Format, messages: list[Json], tools: list[ToolSpec], request: Request) -> Reply:
    """Hangs up on a model that writes one call over and over, which on a CPU would take minutes."""
    grammar, written = Grammar(), ""
    most = int(request.times_asked([])) + 1
    loop = re.compile(rf'(\{{"name": [^\n]*?\}}\}})(?:{re.escape(form.separator)}\1){{{most}}}')

    def watch(piece: str) -> None:
        nonlocal written
        written += piece
        if "}" in piece and (repeated := loop.search(written)):
            written = written[: repeated.end()] + form.closing
            raise Enough

    rules = grammar.text(form.calls_rule(grammar, tools))
    body = {"messages": messages, "grammar": rules, "logprobs": True, "top_logprobs": 1}
    return replace(await link.send(form.request | body, watch), text=written)


async def _thought(link: Link, form: Format, messages: list[Json], calls: list[Call]) -> str:
    """Asked for once the calls are chosen, since the trained format has no place for it."""
    messages = [*messages, {"role": "assistant", "content": form.calls_text(calls)}, _EXPLAIN]
    # Left to start as it likes, it recites its system prompt.
    start = f"I will use {' and '.join(dict.fromkeys(call.name for call in calls))} to "
    body = {"messages": messages, "grammar": rf"root ::= {literal(start)} [^\n<{{]+", "max_tokens": 48}
    said = await link.send(form.request | body, link.show)
    return said.text + "…" * (said.finish == "length")
