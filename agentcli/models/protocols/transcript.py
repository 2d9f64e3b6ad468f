"""Asks for the answer as plain chat, with the results but no tools or calls, which a small model would imitate."""

import re
from collections.abc import Iterator, Sequence

from agentcli.messages import Call, Message
from agentcli.models.protocols import wire
from agentcli.models.protocols.base import Link, Prompt, Reply
from agentcli.models.protocols.formats import Format
from agentcli.models.protocols.grammar import Grammar, literal
from agentcli.plugins.made import calls_made, unmended

BRIEF = "\nIt is one part of this request: "  # between a specialist's own task and the facts that come with it

_CITATION = re.compile(r"^(\[1\] |Source: http)", re.M)  # as the results of document search and the web have
_ANSWER = "Answer briefly from those results, and quote their figures:"  # having quoted them, it mixes them up less
_CITE = '\nEnd with "Source:" and the file or address that you used.'


def with_calls(messages: Sequence[Message]) -> Iterator[tuple[Message, Call | None]]:
    """Each message, and for a result its call."""
    calls: dict[str, Call] = {}
    for message in messages:
        calls.update((call.id, call) for call in message.calls)
        yield message, calls.get(message.call_id)


async def answer(prompt: Prompt, link: Link, form: Format) -> Reply:
    body = form.request | {"messages": wire.alternating(prompt.system, _turns(prompt, form))}
    if prompt.schema and link.facts.software == "llamacpp":
        grammar = Grammar()
        body["grammar"] = grammar.text(grammar.value(prompt.schema))
    elif prompt.schema:
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": prompt.schema}}
    elif form.style == "calls only" and (failed := _failed_changes(prompt)):
        # Left to start as it likes, it reports the whole request as done.
        start = literal(f"Not all of that is done. The call to {failed} failed, because ")
        body["grammar"] = rf"root ::= {start} [^\n]+"
    return await link.send(body, link.show)


def last_question(messages: Sequence[Message]) -> int:
    return max((place for place, message in enumerate(messages) if message.role == "user"), default=0)


def _failed_changes(prompt: Prompt) -> str:
    failed = unmended(calls_made(prompt.messages[last_question(prompt.messages) :], prompt.tools))
    return " and ".join(dict.fromkeys(call.name for call in failed if call.matters))


def _turns(prompt: Prompt, form: Format) -> Iterator[tuple[str, str, list[str]]]:
    messages, question, is_cited = prompt.messages, "", False
    for place, (message, call) in enumerate(with_calls(messages), 1):
        if call:
            is_cited = is_cited or bool(not prompt.schema and _CITATION.search(message.text))
            yield "user", form.result_text(call, message.text if message.ok else f"Error: {message.text}"), []
            if place == len(messages) or not (messages[place].calls or messages[place].role == "tool"):
                yield "user", f"{_ANSWER} {question[-300:]}{_CITE * is_cited}", []
        elif message.role != "assistant":
            if message.role == "user":
                question, is_cited = message.text.partition(BRIEF)[0], False
            yield "user", message.text, message.images
        elif not message.calls:
            yield "assistant", message.text, []
