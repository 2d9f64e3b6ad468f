"""Finds what in a request makes a provider refuse it, and goes on without that: a tool, an image or a result.

Only the model's copy changes. What had to be left out is noted on the reply, so that it stays out for that model.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage
from langchain_core.tools import BaseTool

from agentcli.events import Json, Notice
from agentcli.messages import images_of, is_reply, is_result, last_question, starts_turn
from agentcli.middleware.base import Middleware, ModelHandler, reply_in
from agentcli.middleware.incremental import Incremental
from agentcli.middleware.turn import TURN, Turn
from agentcli.models.failures import ModelFailure
from agentcli.models.names import alias
from agentcli.models.retry import retried
from agentcli.tools import parameters_of

LeftOut = dict[str, str]  # by a message's id: "images", or "all"

_NO_IMAGE = "[There was an image here, which you cannot be shown.]"
_WITHHELD = "[This was left out, because the provider refused a request that held it.]"


class Refusals(Middleware):
    def __init__(self) -> None:
        self._refused: dict[tuple[str, str], Json] = {}  # by model and tool, the schema, since a plugin may fix it

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> Any:
        turn, model = TURN.get(), cast(Any, request.model)  # one of our two classes, by now
        identity: str = model.endpoint.identity
        known = turn.conversation.cached((Refusals, identity), lambda: _left_out_before(request.messages, identity))
        # Once more is left out, each message is looked at again.
        cache = turn.conversation.cached((Refusals, identity, _takes_images(model), *known.values()), Incremental)
        shown = cache.map(functools.partial(_shown, model, known), request.messages)
        last = request.messages[-1:]
        request = request if shown is request.messages else request.override(messages=shown)
        if last and last[0].id not in known and images_of(last[0]) and not images_of(request.messages[-1]):
            turn.emit(Notice("This model takes no images, so it was only told that there was one.", warning=True))
        if self._refused:
            request = request.override(tools=[each for each in request.tools if not self._is_refused(identity, each)])
        while True:
            try:
                return await handler(request)
            except ModelFailure as failure:
                if failure.kind == "schema" and (tools := await _refused_tools(turn, request, failure)):
                    self._refused |= {(identity, tool.name): parameters_of(tool) for tool in tools}
                    turn.emit(Notice(f"Going on without the tool {', '.join(t.name for t in tools)}. {failure}", True))
                    request = request.override(tools=[t for t in request.tools if not self._is_refused(identity, t)])
                    continue
                if not _may_be_about_content(failure):
                    raise
                first = failure
                break
        for what, more in _suspects(request.messages, identity):
            try:
                response = await handler(request.override(messages=[_shown(model, more, m) for m in request.messages]))
            except ModelFailure as failure:
                if not _may_be_about_content(failure):
                    raise
                continue
            known |= more
            reply_in(response).response_metadata["left_out"] = more
            turn.emit(Notice(f"The model was not sent {what}. {first}", warning=True))
            return response
        raise first

    def _is_refused(self, identity: str, tool: Any) -> bool:
        return isinstance(tool, BaseTool) and self._refused.get((identity, tool.name)) == parameters_of(tool)


def _may_be_about_content(failure: ModelFailure) -> bool:
    return failure.kind in ("refused", "schema") or "(HTTP 403)" in str(failure)  # as some gateways' moderation says


def _left_out_before(messages: Sequence[AnyMessage], identity: str) -> LeftOut:
    own = (each.response_metadata for each in messages if each.response_metadata.get("provider") == identity)
    return {key: part for about in own for key, part in about.get("left_out", {}).items()}


def _takes_images(model: Any) -> bool:
    return bool(model.endpoint.preset["takes_images"] and (model.profile or {}).get("image_inputs", True))


def _shown(model: Any, left_out: LeftOut, message: AnyMessage) -> AnyMessage:
    if (part := left_out.get(message.id or "")) == "all":
        return message.model_copy(update={"content": _WITHHELD})
    if isinstance(message.content, str) or is_reply(message):
        return message
    if (_takes_images(model) and not part) or not images_of(message):
        return message
    told = {"type": "text", "text": _NO_IMAGE}
    blocks: list[Any] = [told if block["type"] == "image" else block for block in message.content_blocks]
    is_text = all(block["type"] == "text" for block in blocks)  # some servers take no list of parts at all
    return message.model_copy(update={"content": "\n".join(b["text"] for b in blocks) if is_text else blocks})


def _suspects(messages: Sequence[AnyMessage], identity: str) -> Iterator[tuple[str, LeftOut]]:
    """What to try leaving out, the least first. Text that this model has replied to was not the cause."""
    replies = [(n, each) for n, each in enumerate(messages) if is_reply(each) and each.id]  # the rest only fill gaps
    new = messages[replies[-1][0] + 1 if replies else 0 :]
    own = next((n for n, each in reversed(replies) if each.response_metadata.get("provider") == identity), -1)
    asked = None if (place := last_question(messages)) is None else messages[place]

    def images(some: Sequence[AnyMessage]) -> LeftOut:
        return {each.id: "images" for each in some if each.id and not is_reply(each) and images_of(each)}

    def whole(some: Sequence[AnyMessage], is_suspect: Any) -> LeftOut:
        return {m.id: "all" for m in some if m.id and is_suspect(m) and m is not asked and m.content != _WITHHELD}

    unanswered = whole(new, starts_turn) | whole(new, is_result)
    tried: list[LeftOut] = [{}]
    for what, more in (
        ("the latest image", images(new)),
        ("any image", images(messages)),
        ("an earlier question that got no answer", whole(new, starts_turn)),
        ("the latest results", unanswered),
        ("earlier results", images(messages) | unanswered | whole(messages[own + 1 :], is_result)),
    ):
        if more not in tried:
            tried.append(more)
            yield what, more


async def _refused_tools(turn: Turn, request: ModelRequest[Any], failure: ModelFailure) -> list[BaseTool]:
    """The tool that the refusal names. If it names none, short requests with fewer and fewer tools show which."""
    tools, text = [tool for tool in request.tools if isinstance(tool, BaseTool)], str(failure)
    named = [t for t in tools if re.search(rf"(function|tool)\W+{re.escape(alias(t.name))}['\"`]", text, re.I)]
    places = re.findall(r"declarations\[(\d+)", text, re.I) or re.findall(r"\btools[.\[](\d+)", text)
    if named or (places and len(tools) == len(request.tools) and max(map(int, places)) < len(tools)):
        return named or [tools[place] for place in sorted(set(map(int, places)))]

    async def is_taken(some: list[BaseTool]) -> bool:
        try:
            await retried(functools.partial(request.model.bind_tools(some).ainvoke, "Say OK."), turn.settings)
        except ModelFailure as refusal:
            if refusal.kind not in ("schema", "refused"):
                raise
            return False
        return True

    async def among(some: list[BaseTool]) -> list[BaseTool]:
        if await is_taken(some):
            return []
        return some if len(some) == 1 else [*await among(some[: len(some) // 2]), *await among(some[len(some) // 2 :])]

    return await among(tools) if tools and await is_taken([]) else []
