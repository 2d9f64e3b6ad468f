"""Traces for LangSmith, which are sent only if the user has set its usual variables."""

import atexit
import functools
from collections.abc import Iterator
from contextlib import contextmanager

import langsmith
from langchain.agents import factory
from langsmith.utils import tracing_is_enabled

from agentcli.middleware.turn import Turn
from agentcli.secrets import mask_json

_LAST_SECONDS = 5.0  # how long the program's end waits for traces that are not yet sent


@contextmanager
def traced(turn: Turn) -> Iterator[None]:
    """Inside it, traces go through a client that masks keys."""
    with langsmith.tracing_context(client=_client(tuple(turn.secrets.items()))):
        yield


def skip_hook_spans() -> None:
    """For a program that owns its process. LangChain wraps each hook in a span, which is slow even with tracing off."""
    if not tracing_is_enabled():
        vars(factory)["traceable"] = lambda **_: lambda hook: hook


@functools.cache
def _client(secrets: tuple[tuple[str, str], ...]) -> langsmith.Client:
    client = langsmith.Client(anonymizer=lambda value: mask_json(value, dict(secrets)))
    atexit.register(client.flush, _LAST_SECONDS)  # the program ends without waiting for its threads
    return client
