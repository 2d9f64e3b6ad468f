"""Chooses how a turn is shown, and which events go to which stream."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing
from typing import Protocol, TextIO

from agentcli import streams
from agentcli.events import Answer, Delta, Event, Failure, Notice, Thought
from agentcli.render.plain import JsonView, PlainView
from agentcli.render.text import without_escapes


class View(Protocol):
    def show(self, event: Event) -> None: ...

    def paused(self) -> AbstractContextManager[None]:
        """Inside it, all that was shown has been written, and the terminal is free for a prompt."""

    def close(self) -> None: ...


def open_view(
    *, json: bool = False, quiet: bool = False, show_reasoning: bool = True, fold_lines: int = 8, compact: bool = True
) -> View:
    """The view of one turn. With `fold_lines` 0, nothing is folded."""
    out, err = streams.claim()
    wanted = _filter(quiet, show_reasoning)
    problems = PlainView(err, fold_lines, with_answer=False)
    if json:

        def report(event: Event) -> None:
            if isinstance(event, Failure | Notice) and wanted(event) and not out.isatty():
                problems.show(event)

        return _Routed(JsonView(out), _filter(False, show_reasoning), report)
    if out.isatty():

        def log(event: Event) -> None:
            if isinstance(event, Failure) and not err.isatty():
                problems.show(event)

        return _Routed(_steps(out, fold_lines, compact, with_answer=True), wanted, log)
    steps = problems if quiet else _steps(err, fold_lines, compact, with_answer=False)

    def write_answer(event: Event) -> None:
        if isinstance(event, Answer) and event.parent is None:
            text = without_escapes(event.text)
            with steps.paused():
                out.write(text if text.endswith("\n") else text + "\n")
                out.flush()

    return _Routed(steps, wanted, write_answer)


def draw(
    events: Iterable[Event],
    *,
    json: bool = False,
    quiet: bool = False,
    show_reasoning: bool = True,
    fold_lines: int = 8,
    compact: bool = True,
) -> None:
    """Draws finished events. The steps are what was asked for here, so all of it goes to stdout."""
    out = streams.claim().out
    view = JsonView(out) if json else _steps(out, fold_lines, compact, with_answer=True, live=False)
    with closing(view):
        for event in filter(_filter(quiet, show_reasoning), events):
            view.show(event)


def remarks() -> TextIO:
    """Where the prompt and the chat's own words go, so that they stay out of piped stdout."""
    out, err = streams.claim()
    return out if out.isatty() else err


def _steps(stream: TextIO, fold_lines: int, compact: bool, with_answer: bool, live: bool = True) -> View:
    if not stream.isatty():
        return PlainView(stream, fold_lines, with_answer)
    from agentcli.render.live import LiveView

    return LiveView(stream, fold_lines, with_answer, live, compact)


def _filter(quiet: bool, show_reasoning: bool) -> Callable[[Event], bool]:
    def wanted(event: Event) -> bool:
        if quiet:
            return isinstance(event, Answer | Failure) or (isinstance(event, Notice) and event.warning)
        return show_reasoning or not (isinstance(event, Delta | Thought) and event.reasoning)

    return wanted


class _Routed:
    """Gives the wanted events to a view, and every event to `also`, which writes the other stream."""

    def __init__(self, view: View, wanted: Callable[[Event], bool], also: Callable[[Event], None]) -> None:
        self._view, self._wanted, self._also = view, wanted, also

    def show(self, event: Event) -> None:
        if self._wanted(event):
            self._view.show(event)
        self._also(event)

    def paused(self) -> AbstractContextManager[None]:
        return self._view.paused()

    def close(self) -> None:
        self._view.close()
