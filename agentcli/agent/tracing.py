"""Traces for LangSmith, which are sent only if the user has set its usual variables."""

import atexit
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import Any

import langsmith
from langsmith.utils import tracing_is_enabled

from agentcli.middleware.turn import Turn
from agentcli.secrets import mask_json

_LAST_SECONDS = 5.0  # how long the program's end waits for traces that are not yet sent


@contextmanager
def traced(turn: Turn) -> Iterator[None]:
    """Inside it, traces go through a client that masks keys."""
    if not tracing_is_enabled():
        yield
        return
    with langsmith.tracing_context(client=_client(tuple(turn.secrets.items()))):
        yield


def skip_threads() -> None:
    """For a program that owns its process. LangSmith goes to a thread twice for each hook, even with tracing off."""

    async def run(_: Any, context: Context, work: Callable[..., Any], /, *args: Any, **more: Any) -> Any:
        return context.run(work, *args, **more)

    if not tracing_is_enabled():
        langsmith.set_runtime_overrides(aio_to_thread=run)


@functools.cache
def _client(secrets: tuple[tuple[str, str], ...]) -> langsmith.Client:
    client = langsmith.Client(anonymizer=lambda value: mask_json(value, dict(secrets)))
    atexit.register(client.flush, _LAST_SECONDS)  # the program ends without waiting for its threads
    return client
