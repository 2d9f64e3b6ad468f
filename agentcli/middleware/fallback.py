"""Connects the model before anything asks about it, and moves to the fallback model when it keeps failing.

Users' middleware sees another provider's model as the class that it is. Ours sees it inside a `ForeignModel`.
"""

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel

from agentcli.events import Retry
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
                elif original := getattr(model, "original", None):
                    turn.kept(Foreign, dict[int, BaseChatModel])[id(original)], model = model, original
                return await handler(request if model is request.model else request.override(model=model))
            except ModelFailure as failure:
                if not name or len(models) > 1:
                    raise
                turn.emit(Retry(f"{failure} Falling back to {name}."))
                models.append(self._model_named(name))


class Foreign(Middleware):
    """It also adapts a model that a user's middleware has put in."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        if isinstance(request.model, ChatModel):
            return await handler(request)
        from agentcli.models.foreign import foreign_model

        turn = TURN.get()
        adapted = turn.kept(Foreign, dict[int, BaseChatModel])
        if id(request.model) not in adapted:
            adapted[id(request.model)] = foreign_model(request.model, turn.settings)
        return await handler(request.override(model=adapted[id(request.model)]))
