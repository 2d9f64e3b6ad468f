"""One step of a turn: asks the model until it gives something usable, and stores that before any tool starts."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace

from agentcli.agent.compaction import compact
from agentcli.agent.context import View
from agentcli.agent.history import History
from agentcli.agent.turn import Agent, Turn
from agentcli.config.endpoint import resolve
from agentcli.errors import AgentError
from agentcli.events import Delta, Event, Retry, Step, Thought
from agentcli.messages import Call, Message
from agentcli.models import tokens
from agentcli.models.chat import ChatModel, Request
from agentcli.models.failures import ModelFailure
from agentcli.models.protocols.base import Prompt, Reply
from agentcli.plugins.base import Tool

Send = Callable[[ChatModel, Request], Awaitable[object]]

_MOST_CORRECTIONS = 3
_MOST_OVERFLOWS = 4
_COMPACT_AT = 0.8  # of the window


class Steps:
    def __init__(self, agent: Agent, history: History, turn: Turn, model: ChatModel) -> None:
        self._agent, self._history, self._turn, self._model = agent, history, turn, model
        self._system = "\n\n".join(filter(None, [agent.system, agent.schema.instruction if agent.schema else ""]))
        self._fallback = turn.settings["agentcli.fallback_model"]
        earlier = [call for message in history.messages for call in message.calls]
        turn.tally.call_ids |= {call.id for call in earlier}
        self._calls_made = len(earlier)
        self.tools: dict[str, Tool] = {}

    def look_at_tools(self) -> View:
        view = View(self._history, self._turn.settings, self._model.window)
        self.tools = self._agent.tools() | view.pager()
        return view

    async def take(self, send: Send) -> Reply:
        """A reply with calls, or a whole and valid answer."""
        turn, corrections = self._turn, 0
        while True:
            turn.emit(Step(turn.count_step()))
            reply = await self._ask(send)
            fault = self._fault_of(reply)
            self._store(reply)
            if reply.calls and reply.text:
                turn.emit(Thought(reply.text))
            if not fault and not reply.calls and reply.finish == "length":
                raise AgentError("The answer was cut off at the model's output limit, so it is not whole.")
            if not fault:
                return reply
            if (corrections := corrections + 1) > _MOST_CORRECTIONS:
                raise AgentError(f"The model gave no usable reply in {corrections} tries. {fault.splitlines()[0]}")
            turn.emit(Retry(f"{fault.splitlines()[0]} Asking the model to correct it."))
            self._history.append(Message("note", turn.masked(fault)))

    def _fault_of(self, reply: Reply) -> str:
        if reply.fault or reply.calls or not self._agent.schema or reply.finish == "length":
            return reply.fault
        try:
            reply.text = self._agent.schema.checked(reply.text)
        except ValueError as error:
            return f"The answer does not fit the schema: {' '.join(str(error).split())}.\nReply with only the JSON."
        return ""

    async def _ask(self, send: Send) -> Reply:
        overflows = 0
        while True:
            try:
                await self._model.learn_facts(self._turn.emit)
                view = self.look_at_tools()
                is_full = view.window and view.tokens() > _COMPACT_AT * view.window
                if is_full and await compact(self._turn, self._history, self._model):
                    view = self.look_at_tools()
                request = Request(self._prompt(view), self._emit, self._turn.count_exchange)
                await send(self._model, request)
                return request.reply
            except ModelFailure as failure:
                if failure.kind == "overflow":
                    overflows += 1
                    await self._make_room(failure, overflows)
                elif self._fallback:
                    self._turn.emit(Retry(f"{failure} Falling back to {self._fallback}."))
                    self._model = await self._turn.model(resolve(self._turn.settings, self._fallback))
                    self._fallback = ""
                elif failure.kind == "refused" and any(message.images for message in self._history.messages):
                    remedy = "If the model takes no images, /undo the question with the image, or switch model."
                    raise AgentError(f"{failure} {remedy}") from None
                else:
                    raise

    async def _make_room(self, failure: ModelFailure, overflows: int) -> None:
        model, view = self._model, self.look_at_tools()
        before = tokens.estimate_messages(view.messages)
        assumed = model.assumed_window
        model.assumed_window = min(view.tokens(), view.window or view.tokens()) * 3 // 4
        self._turn.emit(Retry("The conversation is too long for the model."))
        if overflows <= _MOST_OVERFLOWS and (
            await compact(self._turn, self._history, model, keep_recent=overflows == 1)
            or tokens.estimate_messages(self.look_at_tools().messages) < before
        ):
            return
        model.assumed_window = assumed
        raise AgentError(f"{failure} Shorten the question, offer fewer --tools, or use a model with a larger window.")

    def _prompt(self, view: View) -> Prompt:
        schema = self._agent.schema
        specs = [tool.spec for tool in self.tools.values()]
        return Prompt(self._system, view.messages, specs, schema.json if schema else None)

    def _emit(self, event: Event) -> None:
        # Under a schema, text is shown only once it is known to be valid.
        if not (self._agent.schema and isinstance(event, Delta) and not event.reasoning):
            self._turn.emit(event)

    def _store(self, reply: Reply) -> None:
        turn = self._turn
        for call in reply.calls:
            if not call.id or call.id in turn.tally.call_ids:
                call.id = secrets.token_hex(5)[:9]  # nine letters and digits suit the strictest provider
            turn.tally.call_ids.add(call.id)
            self._calls_made += 1
            call.number = 0 if turn.depth else self._calls_made
        calls: list[Call] = [
            replace(call, args=turn.masked(call.args), fault=turn.masked(call.fault)) for call in reply.calls
        ]
        cut = "\n[cut off at the output limit]" if reply.finish == "length" and not calls else ""
        self._history.append(
            Message(
                "assistant", turn.masked(reply.text) + cut, calls=calls, reasoning=turn.masked(reply.reasoning),
                provider=self._model.endpoint.identity, extra=turn.masked(reply.extra),
                input_tokens=reply.input_tokens, output_tokens=reply.output_tokens,
            )
        )  # fmt: skip
