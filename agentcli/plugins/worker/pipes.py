"""The pipes between agentcli and a worker. A message is (the call's number, its kind, a value).

To the worker go "load", "perform", "reset", "cancel", "reply" and "exit".
Back come "write", "ask" and, last, "reply".
Pickle is safe here, as a worker runs the user's own code with the user's rights.
"""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

from agentcli.plugin import Refused, ToolError
from agentcli.plugins.failures import Crash, Unloadable, failure


class Pipes:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._lock = threading.Lock()

    def send(self, number: int, kind: str, value: Any = None) -> None:
        """A closed pipe is left for the reader to notice."""
        data = pickle.dumps((number, kind, value), protocol=5)
        with self._lock, suppress(OSError, ValueError):
            self._outgoing.write(data)
            self._outgoing.flush()

    def __iter__(self) -> Iterator[tuple[int, str, Any]]:
        with self._incoming, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                yield pickle.load(self._incoming)

    def close(self) -> None:
        with suppress(OSError):
            self._outgoing.close()


def attempt(work: Callable[[], Any]) -> Any:
    """Its value, or its error as one that the other side can import."""
    try:
        return work()
    except Unloadable as error:
        return error
    except ToolError as error:
        return Refused(str(error)) if isinstance(error, Refused) else ToolError(str(error))
    except Exception as error:
        return Crash(*failure(error))


def settled(reply: Any) -> Any:
    if isinstance(reply, ToolError | Crash):
        raise reply
    return reply
