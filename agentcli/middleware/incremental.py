"""Keeps a step's work in proportion to the messages that are new, so that a late step stays quick."""

from collections.abc import Callable
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, convert_to_messages
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config

from agentcli.messages import is_result
from agentcli.middleware.base import Callback, Middleware, ModelHandler
from agentcli.middleware.turn import TURN
from agentcli.models.chat import ChatModel
from agentcli.models.wire import Bundle, MessageCache, role_of, snapshot
from agentcli.tools import injected_of

_MOST_LOOSE = 200  # messages after the bundle


class Seen:
    """The messages of the last look at a list that mostly grows at its end."""

    def __init__(self) -> None:
        self._messages: list[AnyMessage] = []

    def update(self, messages: list[AnyMessage]) -> int:
        """How many were there last time. It is 0 if any of those has gone or was replaced."""
        known = len(self._messages)
        self._messages += messages[known:]
        if self._messages != messages:  # quick, as Python compares identities first
            self._messages, known = list(messages), 0
        return known


class Incremental:
    """Converts each message of a growing list once."""

    def __init__(self) -> None:
        self._seen = Seen()
        self._made: list[AnyMessage] = []

    def map(self, convert: Callable[[AnyMessage], AnyMessage], messages: list[AnyMessage]) -> list[AnyMessage]:
        """`convert` must do the same each time."""
        known = self._seen.update(messages)
        self._made[known:] = map(convert, messages[known:])
        # Most conversions change nothing, and then no copy of the list is needed.
        return messages if self._made == messages else list(self._made)


class Snapshots(Middleware):
    """Passes on copies of the messages that a user's code can reach. The middleware after it can trust identities."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        turn = TURN.get()
        if turn.has_user_hooks or any(map(injected_of, turn.tools.values())):
            messages = convert_to_messages(request.messages)  # a hook may give dicts
            if not turn.is_outside:  # there nothing is kept from step to step
                messages = turn.conversation.cached(Snapshots, MessageCache).convert(messages, snapshot)
            request = request.override(messages=cast(list[AnyMessage], messages))
        return await handler(request)


class Bundling(Middleware):
    """Gives our model the older messages as one. LangChain would check each of them four times on the way there."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        turn, messages = TURN.get(), request.messages
        if len(messages) <= _MOST_LOOSE or turn.is_outside or not _takes_bundle(request.model):
            return await handler(request)
        kept = turn.conversation.cached(Bundling, lambda: [Bundle(content="", messages=[])])
        end = len(kept[0].messages)
        if not 0 < len(messages) - end <= _MOST_LOOSE or messages[:end] != kept[0].messages:
            end = next((n for n in reversed(range(len(messages))) if not is_result(messages[n])), 0)
            kept[0] = Bundle(content="", messages=messages[:end])
        if not end or role_of(messages[0]) == "system":  # which is joined to the system prompt
            return await handler(request)
        return await handler(request.override(messages=[kept[0], *messages[end:]]))


def _takes_bundle(model: BaseChatModel) -> bool:
    """A tracer or a user's callback expects to see each message."""
    handlers = get_async_callback_manager_for_config(ensure_config()).handlers
    return isinstance(model, ChatModel) and not model.callbacks and all(isinstance(h, Callback) for h in handlers)
