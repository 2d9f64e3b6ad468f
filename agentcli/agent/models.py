"""The models of one `Agent`, each made once and kept with its connection and what was learned of it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from agentcli.config.endpoint import Endpoint, resolve
from agentcli.config.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from agentcli.models.chat import ChatModel
    from agentcli.models.foreign import ForeignModel

    Model = ChatModel | ForeignModel


class Models:
    """`given` is a model that the caller made, which stands in for the configured one."""

    def __init__(self, settings: Settings, given: BaseChatModel | None) -> None:
        self._settings, self._given = settings, given
        self._models: dict[tuple[str, str, str], Model] = {}
        self.windows: dict[int, int] = {}  # as in `Turn`

    def named(self, name: str | None) -> BaseChatModel:
        if self._given is None or name is not None:
            return self.at(resolve(self._settings, name))
        return self._adapted

    @functools.cached_property
    def _adapted(self) -> Model:
        from agentcli.models.chat import ChatModel
        from agentcli.models.foreign import foreign_model

        assert self._given is not None
        return self._given if isinstance(self._given, ChatModel) else foreign_model(self._given, self._settings)

    def at(self, endpoint: Endpoint) -> Model:
        return self.known(endpoint) or self._models.setdefault(_key(endpoint), self._made(endpoint))

    def _made(self, endpoint: Endpoint) -> Model:
        if endpoint.preset["langchain"]:
            from agentcli.models.foreign import foreign_model

            return foreign_model(endpoint, self._settings)
        from agentcli.models.chat import chat_model

        return chat_model(endpoint, self._settings)

    def known(self, endpoint: Endpoint) -> Model | None:
        return self._models.get(_key(endpoint))

    async def aclose(self) -> None:
        while self._models:
            await self._models.popitem()[1].aclose()


def _key(endpoint: Endpoint) -> tuple[str, str, str]:
    return endpoint.identity, endpoint.base_url, endpoint.key
