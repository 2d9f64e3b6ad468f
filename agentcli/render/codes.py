"""Turns a styled line into the characters and escape sequences that one terminal needs."""

import re

from rich.cells import cell_len, split_graphemes
from rich.color import ColorSystem
from rich.segment import Segment

from agentcli.render import theme
from agentcli.render.lines import Line, width_of

WRAP_OFF, WRAP_ON = "\x1b[?7l", "\x1b[?7h"

# Terminals disagree on the width of an emoji that is made of several characters.
_EMOJI_PART = re.compile("[\u200d\ufe0e\ufe0f\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff]")
# An older encoding lacks these, or draws them two cells wide.
_ASCII_FORMS = str.maketrans("├┤╭╮╰╯│─━▌█■•✓✗▸○·…" + theme.SPINNER, "++++++|-=|##*vx>o-." + "|/-\\-|/-\\-")


class Codes:
    def __init__(self, encoding: str, escapes: bool, colour: bool) -> None:
        self._encoding, self._escapes, self._colour = encoding, escapes, colour
        self._unicode = encoding.startswith("utf")

    def of(self, line: Line, columns: int) -> str:
        if not self._unicode:
            line = list(map(self._narrowed, line))
        elif self._escapes and _EMOJI_PART.search("".join(part.text for part in line)) and width_of(line) <= columns:
            return WRAP_OFF + self._styled(_pinned(line)) + WRAP_ON
        return self._styled(line)

    def _styled(self, line: Line) -> str:
        parts = []
        for text, style, _ in line:
            if style and self._escapes:
                text = (style if self._colour else style.without_color).render(text, color_system=ColorSystem.STANDARD)
            parts.append(text)
        return "".join(parts)

    def _narrowed(self, segment: Segment) -> Segment:
        """Keeps its width, whatever the encoding lacks. Our own marks all have a style."""
        text = segment.text.translate(_ASCII_FORMS) if segment.style else segment.text
        if not text.isascii():
            pieces = ((text[start:end], size) for start, end, size in split_graphemes(text)[0])
            text = "".join(piece if piece[0].encode(self._encoding, "ignore") else "?" * n for piece, n in pieces)
        return Segment(text, segment.style)


def _pinned(line: Line) -> Line:
    """After each disputed emoji the cursor is put where we count it to be, so that borders and columns line up."""
    pinned, column, total = [], 0, width_of(line)
    for text, style, _ in line:
        if not _EMOJI_PART.search(text):
            pinned.append(Segment(text, style))
            column += cell_len(text)
            continue
        parts = []
        for start, end, size in split_graphemes(text)[0]:
            column += size
            disputed = _EMOJI_PART.search(text, start, end) and column < total
            parts.append(text[start:end] + (f"\x1b[{column + 1}G\x1b[K" if disputed else ""))
        pinned.append(Segment("".join(parts), style))
    return pinned
