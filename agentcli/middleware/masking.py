"""Keeps known keys from the model. `masked` does the same for what is stored."""

from contextlib import suppress
from typing import Any, TypeVar

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import BaseMessage

from agentcli.middleware.base import Middleware, ModelHandler
from agentcli.middleware.incremental import Incremental
from agentcli.middleware.turn import TURN
from agentcli.secrets import mask_json
from agentcli.sessions.format import pack, unpack

_FIELDS = ("content", "tool_calls", "additional_kwargs", "response_metadata")
Message = TypeVar("Message", bound=BaseMessage)


class Masking(Middleware):
    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        turn = TURN.get()
        if not turn.secrets:
            return await handler(request)
        cache = turn.conversation.cached((Masking, *turn.secrets.items()), Incremental)
        messages = cache.map(lambda each: masked(each, turn.secrets), request.messages)
        system = request.system_message and masked(request.system_message, turn.secrets)
        return await handler(request.override(messages=messages, system_message=system))


def masked(message: Message, secrets: dict[str, str]) -> Message:
    """The same message if it holds no key, or else a copy."""
    fields = {name: vars(message).get(name) for name in _FIELDS}
    changed = {name: new for name, old in fields.items() if old and secrets and (new := mask_json(old, secrets)) != old}
    if secrets and (artifact := vars(message).get("artifact")) is not None:
        with suppress(TypeError):  # then it is not stored either
            if (packed := pack(artifact, secrets)) != pack(artifact):
                changed["artifact"] = unpack(packed)
    return message.model_copy(update=changed) if changed else message
