"""Takes reasoning that a server leaves in the text, between <think> tags, out of a streamed reply."""

import re
from collections.abc import Callable

_OPEN, _CLOSE = "<think>", "</think>"
_FENCE = re.compile(r"^ {0,3}(```|~~~)", re.M)
_MID_SENTENCE = re.compile(r"""([\w,:] |["'“(（])\Z""")


def partial_marker(text: str, marker: str) -> int:
    """How many of the text's last characters might be the start of the marker."""
    start = text.find(marker[0], max(0, len(text) - len(marker) + 1))
    while start >= 0 and not marker.startswith(text[start:]):
        start = text.find(marker[0], start + 1)
    return len(text) - start if start >= 0 else 0


def ends_in_code(text: str) -> bool:
    """Whether what follows this Markdown is inside a fence or a code span."""
    return len(_FENCE.findall(text)) % 2 == 1 or text.rpartition("\n")[2].count("`") % 2 == 1


class ThinkTags:
    """The result does not depend on how the reply is cut into pieces.

    Some chat templates put the opening tag in the prompt. Then the text passes for plain until the closing tag
    arrives, and `on_late_close` says that all of it was reasoning.
    """

    def __init__(
        self, on_text: Callable[[str], None], on_reasoning: Callable[[str], None], on_late_close: Callable[[], None]
    ) -> None:
        self._on_text, self._on_reasoning, self._on_late_close = on_text, on_reasoning, on_late_close
        self._state = "start"  # then "inside" the tags, "unsure" or "text"
        self._was_closed = False
        self._held = ""
        self._passed: list[str] = []

    def feed(self, piece: str) -> None:
        text, self._held = self._held + piece, ""
        if self._state == "start":
            if text.lstrip().startswith(_OPEN):
                self._state, text = "inside", text.lstrip().removeprefix(_OPEN)
            elif _OPEN.startswith(text.lstrip()):
                self._held = text[-1000:]  # white space at the start is dropped later, and may never end
                return
            else:
                self._state = "text" if self._was_closed else "unsure"
        if self._state == "text":
            return self._pass(text)
        before, closed, after = text.partition(_CLOSE)
        if not closed:
            safe = len(text) - partial_marker(text, _CLOSE)
            self._held = text[safe:]
            return self._pass(text[:safe])
        self._pass(before)
        if self._state == "inside":  # another block may follow at once
            self._state, self._was_closed = "start", True
            return self.feed(after)
        passed = "".join(self._passed)
        if _OPEN in passed or ends_in_code(passed) or _MID_SENTENCE.search(passed[-2:]):  # it talks about the tag
            after = closed + after
        else:
            self._on_late_close()
        self._state = "text"
        self._pass(after)

    def close(self) -> None:
        self._pass(self._held)
        self._held = ""

    def _pass(self, text: str) -> None:
        if text:
            if self._state == "unsure":
                self._passed.append(text)
            (self._on_reasoning if self._state == "inside" else self._on_text)(text)
