"""The view for a terminal. Events only change the scene; a thread draws it, at a bounded rate."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from agentcli.events import Action, Answer, Delta, Draft, Event, Observation
from agentcli.render import code
from agentcli.render.scene import Scene
from agentcli.render.terminal import Terminal

_FRAME_SECONDS = 0.05
_LANGUAGES = ["python", "bash", "json", "diff", "sql", "javascript", "typescript", "yaml", "toml"]
_SAMPLE = "# A\n\n**b** `c` [d](e) &amp; 中文 🙂\n\n- f\n\n> g\n\n| h |\n|---|\n| i |\n"


class LiveView:
    def __init__(self, stream: TextIO, fold_lines: int, with_answer: bool, live: bool, compact: bool) -> None:
        """Without `with_answer`, the answer is going to a pipe, whose reader may want the keyboard."""
        self._terminal = Terminal(stream, owns_keyboard=with_answer)
        self._live = live and self._terminal.can_redraw
        self._scene = Scene(self._terminal.size[0], fold_lines, with_answer, self._live, compact)
        self._lock = threading.Lock()
        self._pauses = 0
        self._closed = threading.Event()
        if self._live:
            self._terminal.guard()
        if live:
            threading.Thread(target=self._keep_drawing, name="panels", daemon=True).start()

    def show(self, event: Event) -> None:
        with self._lock:
            if not isinstance(event, Delta | Draft):
                self._scene.width = self._terminal.size[0]
            self._scene.add(event)

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            self._pauses += 1
            self._scene.close_panel()
            self._draw(live=False)
            self._terminal.release()
        started = time.monotonic()
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                self._scene.skip(time.monotonic() - started)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            try:
                self._scene.end()
                self._draw(live=False)
            finally:
                self._terminal.release()
                self._terminal.unguard()

    def _keep_drawing(self) -> None:
        took = 0.0
        with suppress(OSError):  # the terminal is gone, which `close` will report
            while not self._closed.wait(max(_FRAME_SECONDS, took)):  # slow frames leave half the time to the turn
                with self._lock:
                    started = time.monotonic()
                    if not self._pauses and not self._closed.is_set():
                        self._draw(self._live)
                    took = time.monotonic() - started

    def _draw(self, live: bool) -> None:
        self._scene.width, rows = self._terminal.size
        height = max((rows - 3) // 2, 3)  # so that it still fits when a window of half the width wraps its lines
        finished = self._scene.take_finished(height)
        self._terminal.write(finished, self._scene.under_way(height) if live else ())


def warm_up(lexers: bool = True) -> None:
    """Pays for the first drawing ahead of time. It reads neither environment nor terminal, so a fork may follow."""
    scene = Scene(80, 8, with_answer=True, live=True)
    for event in (Action("a", "b", {"c": 1}), Observation("a", "d", True), Answer(_SAMPLE)):
        scene.add(event)
    for language in _LANGUAGES if lexers else ():
        code.highlight(["x = 1"], language)
