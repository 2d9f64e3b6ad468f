"""Connects the model before anything asks about it, and moves to the fallback model when it keeps failing."""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel

from agentcli.errors import AgentError
from agentcli.events import Retry
from agentcli.messages import images_of
from agentcli.middleware.base import Middleware, ModelHandler
from agentcli.middleware.turn import TURN
from agentcli.models.chat import ChatModel
from agentcli.models.failures import ModelFailure
from agentcli.models.retry import retried


class Fallback(Middleware):
    def __init__(self, model_named: Callable[[str], BaseChatModel]) -> None:
        self._model_named = model_named

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        turn = TURN.get()
        models, name = turn.kept(self, lambda: [request.model]), turn.settings["agentcli.fallback_model"]
        while True:
            try:
                if isinstance(model := models[-1], ChatModel):
                    await retried(model.connect, turn.settings)
                return await handler(request if model is request.model else request.override(model=model))
            except ModelFailure as failure:
                if name and len(models) == 1:
                    turn.emit(Retry(f"{failure} Falling back to {name}."))
                    models.append(self._model_named(name))
                elif failure.kind == "refused" and any(map(images_of, request.messages)):
                    remedy = "If the model takes no images, /undo the question with the image, or switch model."
                    raise AgentError(f"{failure} {remedy}") from None
                else:
                    raise
