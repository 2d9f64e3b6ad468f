"""Keeps of a program's output what a terminal would be left showing, so a progress bar is only its last frame."""

import re

_CONTROL = re.compile(rb"\r(?!\n)|\x08|\x1b\[([0-9;?]{0,40})([A-Za-z])")
_UNFINISHED = re.compile(rb"(?:\r|\x1b(?:\[[0-9;?]{0,40})?)\Z")
_REACH = 16_384  # bytes at the end that may still be drawn over


class Frames:
    def __init__(self) -> None:
        self._screen, self._unread = bytearray(), b""
        self._has_returned = False  # the next text replaces the last line
        self._is_binary = False  # or UTF-16, in which these bytes are parts of characters

    def feed(self, data: bytes) -> bytes:
        """Gives what can no longer change."""
        data, self._unread = self._unread + data, b""
        self._is_binary |= b"\0" in data
        if self._is_binary:
            return self.rest() + data
        if cut := _UNFINISHED.search(data, max(len(data) - 50, 0)):
            data, self._unread = data[: cut.start()], cut[0]
        at = 0
        for control in _CONTROL.finditer(data) if any(sign in data for sign in b"\r\b\x1b") else ():
            self._draw(data[at : control.start()])
            self._move(control)
            at = control.end()
        self._draw(data[at:])
        settled = bytes(self._screen[:-_REACH])
        del self._screen[:-_REACH]
        return settled

    def rest(self) -> bytes:
        rest, self._screen = bytes(self._screen), bytearray()
        return rest

    def _draw(self, text: bytes) -> None:
        if text:
            if self._has_returned and not text.startswith((b"\n", b"\r\n")):
                del self._screen[self._screen.rfind(b"\n") + 1 :]
            self._screen += text
            self._has_returned = False

    def _move(self, control: re.Match[bytes]) -> None:
        """Any other sequence, such as a colour, is dropped."""
        number, letter = int(control[1]) if (control[1] or b"").isdigit() else 1, control[2]
        if control[0] == b"\r" or (letter == b"G" and number <= 1):
            self._has_returned = True
        elif letter in (b"A", b"F"):  # up, to draw those lines again
            for _ in range(min(number, self._screen.count(b"\n"))):
                del self._screen[self._screen.rfind(b"\n") :]
            self._has_returned = True
        elif control[0] == b"\b" or letter == b"D":  # left
            line = self._screen.rfind(b"\n") + 1
            kept = self._screen[line:].decode("utf-8", "surrogateescape")[: -max(number, 1)]
            self._screen[line:] = kept.encode("utf-8", "surrogateescape")
