"""Embeddings from an OpenAI-compatible server."""

import time
from typing import Any

import httpx2
import numpy as np

from agentcli.config import endpoint
from agentcli.config.settings import Settings
from agentcli.errors import AgentError
from agentcli.knowledge.embeddings.encoder import Floats
from agentcli.plugin import http_client
from agentcli.secrets import mask


class Provider:
    def __init__(self, settings: Settings, name: str, patient: bool) -> None:
        """A search is not `patient`: keywords can answer while the server is down."""
        self._settings, self._endpoint = settings, endpoint.resolve(settings, name)
        if self._endpoint.provider == "local":
            raise AgentError(f"No provider is set up for the embedding model '{name}'. Name it as PRESET:{name}.")
        self._network: dict[str, Any] = settings.table("network") | (
            {} if patient else {"retries": 0, "silence_seconds": 20.0}
        )
        headers = {"Authorization": f"Bearer {self._endpoint.key}"} if self._endpoint.key else {}
        timeout = httpx2.Timeout(self._network["silence_seconds"], connect=self._network["connect_seconds"])
        self._client = http_client(self._endpoint.base_url, headers=headers | self._endpoint.headers, timeout=timeout)

    def __call__(self, texts: list[str]) -> Floats:
        response = self._post({"model": self._endpoint.model, "input": texts, "encoding_format": "float"})
        try:
            items = sorted(response.json()["data"], key=lambda item: item.get("index", 0))
            vectors = np.array([item["embedding"] for item in items], np.float32)
            if vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size and np.isfinite(vectors).all():
                return vectors
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise self._failure(f"its reply is not one vector for each text: {response.text}")

    def _post(self, body: dict[str, object]) -> httpx2.Response:
        for tried in range(self._network["retries"] + 1):
            wait = self._network["backoff_seconds"] * 2**tried
            try:
                response = self._client.post(
                    self._endpoint.with_query(f"{self._endpoint.base_url}/embeddings"), json=body
                )
            except httpx2.HTTPError as error:
                cause = str(error) or type(error).__name__
            else:
                if response.status_code == 200:
                    return response
                cause = f"it answered {response.status_code}: {response.text}"
                if response.status_code != 429 and response.status_code < 500:
                    break
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    wait = int(asked)
            if tried == self._network["retries"] or wait > self._network["longest_wait_seconds"]:
                break
            time.sleep(wait)
        raise self._failure(cause)

    def _failure(self, cause: str) -> AgentError:
        cause = " ".join(mask(cause, self._settings.secrets).split())[:300]
        return AgentError(
            f"Cannot get embeddings of '{self._endpoint.model}' from {self._endpoint.host}: {cause}. "
            "Check `embeddings` in [tools.knowledge]."
        )
