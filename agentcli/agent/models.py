"""The models of one `Agent`, each made once and kept with its connection and what was learned of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentcli.config.endpoint import Endpoint, resolve
from agentcli.config.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from agentcli.models.chat import ChatModel


class Models:
    """`given` is a model that the caller made, which stands in for the configured one."""

    def __init__(self, settings: Settings, given: BaseChatModel | None) -> None:
        self._settings, self._given = settings, given
        self._models: dict[tuple[str, str, str], ChatModel] = {}
        self.windows: dict[int, int] = {}  # as in `Turn`

    def named(self, name: str | None) -> BaseChatModel:
        return self._given if self._given and name is None else self.at(resolve(self._settings, name))

    def at(self, endpoint: Endpoint) -> ChatModel:
        from agentcli.models.chat import chat_model

        return self.known(endpoint) or self._models.setdefault(_key(endpoint), chat_model(endpoint, self._settings))

    def known(self, endpoint: Endpoint) -> ChatModel | None:
        return self._models.get(_key(endpoint))

    async def aclose(self) -> None:
        while self._models:
            await self._models.popitem()[1].aclose()


def _key(endpoint: Endpoint) -> tuple[str, str, str]:
    return endpoint.identity, endpoint.base_url, endpoint.key
