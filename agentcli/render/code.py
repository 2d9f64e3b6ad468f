"""Highlights source code in small pieces, so that a line's colours never change once its piece is whole."""

import functools
import re
from collections.abc import Iterator, Sequence

from pygments.lexer import Lexer
from pygments.lexers import LEXERS, find_lexer_class
from pygments.token import Error, Whitespace
from rich.segment import Segment
from rich.style import Style
from rich.syntax import ANSI_LIGHT, ANSISyntaxTheme

from agentcli.render.lines import Line, split

# A piece is lexed alone, so an error in it may be none.
_THEME = ANSISyntaxTheme(ANSI_LIGHT | {Error: Style(), Whitespace: Style()})
_LONGEST_PIECE = 60  # lines
_LONGEST_LINE = 1000  # characters; some lexers take quadratic time
_CLOSERS = {'"""': '"""', "'''": "'''", "`": "`", "/*": "*/", "<!--": "-->"}
_OPENER = re.compile(r"\"\"\"|'''|`|(?<!\S)/\*|<!--")


def highlight(lines: Sequence[str], language: str) -> list[Line]:
    """One line for each that is given. They must be clean already."""
    lexer = _lexer(language.lower())
    shown: list[Line] = []
    start = 0
    for end in (*piece_ends(lines), len(lines)):
        piece, start = [line.expandtabs(4) for line in lines[start:end]], end
        if lexer and piece and max(map(len, piece)) <= _LONGEST_LINE:
            coloured = _lexed("\n".join(piece) + "\n", lexer)
            if ["".join(segment.text for segment in line) for line in coloured] == piece:  # some lexers drop text
                shown += coloured
                continue
        shown += [[Segment(line)] if line else [] for line in piece]
    return shown


def piece_ends(lines: Sequence[str]) -> Iterator[int]:
    """A piece is one line, or the lines of a string or comment that spans several."""
    closer, start = "", 0
    for end, line in enumerate(lines, 1):
        at = 0
        while True:
            if closer:
                if (at := line.find(closer, at)) < 0:
                    break
                closer, at = "", at + len(closer)
            if not (opener := _OPENER.search(line, at)):
                break
            closer, at = _CLOSERS[opener[0]], opener.end()
        if not closer or end - start == _LONGEST_PIECE:
            closer, start = "", end
            yield end


def _lexed(text: str, lexer: Lexer) -> list[Line]:
    tokens = (
        (value, _THEME.get_style_for_token(kind) or None) for _, kind, value in lexer.get_tokens_unprocessed(text)
    )
    return split(Segment.simplify(Segment(value, style) for value, style in tokens))[:-1]


@functools.lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    # For an unknown name, Pygments' own look-up would scan every installed package.
    name = next((name for _, name, aliases, *_ in LEXERS.values() if language in aliases), None)
    kind = find_lexer_class(name) if name and language != "text" else None
    return kind(startinline=True) if kind else None
