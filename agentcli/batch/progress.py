"""A batch's progress: a bar on a terminal, and otherwise a line now and then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from agentcli.batch.ledger import Totals
from agentcli.batch.run import RowEnded
from agentcli.events import Event, Failure, Notice
from agentcli.events import Progress as OtherWork
from agentcli.render.text import one_line, printable

_LINE_SECONDS = 10.0
_FAILURES_SHOWN = 10


def spending(failed: int, tokens: int, cost: float | None) -> str:
    return f"{failed:,} failed · {tokens:,} tokens" + ("" if cost is None else f" · ${cost:.4f}")


class BatchView:
    def __init__(self, stream: TextIO, start: Totals, quiet: bool) -> None:
        self._console = Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._failed, self._tokens, self._cost = 0, start.tokens, start.cost
        self._has_bar = self._console.is_interactive and not quiet
        self._next_line = float("inf") if quiet or self._has_bar else time.monotonic() + _LINE_SECONDS
        columns = BarColumn(20), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("left · {task.description}")
        self._bar = Progress(
            *columns, console=self._console, transient=True, refresh_per_second=4, redirect_stdout=False,
            redirect_stderr=False,
        )  # fmt: skip
        self._task = self._bar.add_task(
            spending(0, start.tokens, start.cost), total=start.rows, completed=start.answered
        )
        if self._has_bar:
            self._bar.start()

    def show(self, event: Event) -> None:
        if isinstance(event, Notice | Failure) or (isinstance(event, OtherWork) and not event.done):
            self._say(event.text)
        elif isinstance(event, RowEnded):
            self._failed += event.error is not None
            self._tokens += event.tokens
            self._cost = self._cost if event.cost is None else (self._cost or 0) + event.cost
            self._bar.update(self._task, advance=1, description=spending(self._failed, self._tokens, self._cost))
            if event.error is not None and self._failed <= _FAILURES_SHOWN:
                self._say(f"Row {event.number} failed: {one_line(event.error)[:300]}")
            if time.monotonic() > self._next_line:
                task, self._next_line = self._bar.tasks[0], time.monotonic() + _LINE_SECONDS
                self._say(
                    f"{task.completed:.0f}/{task.total} · {task.time_remaining or 0:.0f} s left · {task.description}"
                )

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.close()
        try:
            yield
        finally:
            if self._has_bar:
                self._bar.start()

    def close(self) -> None:
        if self._has_bar:
            self._bar.stop()

    def _say(self, text: str) -> None:
        self._console.print(printable(text))
