"""The Markdown parser, and the styling of text inside a block.

It departs from CommonMark wherever that would lose text. HTML and reference links show as written, and so do
`2*3*4`, `__init__`, formulas and Windows paths. A link shows its address, and a line break stays one.
"""

import functools
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from rich.segment import Segment
from rich.style import Style

from agentcli.render import theme
from agentcli.render.text import printable

_STYLES = {"em": theme.ITALIC, "strong": theme.BOLD, "s": theme.STRIKE, "a": theme.LINK}
_SLICE = re.compile(r".{1,4000}(?:\n|\Z)|.{1,4000} |.{1,4000}", re.S)  # the parser is quadratic in a block's length
_MARKUP = re.compile(r"[*_`~\[<&\\]| \n|\n ")

# Noncharacters stand in while the parser runs.
_LETTER, _STAR, _UNDERSCORE = "\ufdd0", "\ufdd1", "\ufdd2"
_RESTORE = str.maketrans({_LETTER: None, _STAR: "*", _UNDERSCORE: "_", "\t": "    "})
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])|(?<=[0-9)])\*\*(?=[0-9(])")
_DUNDER = re.compile(r"\b__[a-z][a-z_]{0,40}__\b")
# CommonMark does not close the bold in **注意：**文字, as punctuation on one side needs a space on the other.
_BESIDE_PUNCTUATION = re.compile(r"(?<=[，。、；：！？）」』】》”’%])(?=\*\*[^\W_])|(?<=[^\W_]\*\*)(?=[（「『【《“‘])")

# A single dollar follows Pandoc's rule, so that two prices are no formula.
_FORMULA = re.compile(
    r"\$\$.+?\$\$|\\\[.+?\\\]|\\\(.+?\\\)|\\begin\{([\w*]+)\}.+?\\end\{\1\}|\$(?!\s)[^$`\n]{1,400}(?<![\s\\])\$(?!\w)",
    re.S,
)
_FORMULA_START = re.compile(r"^(?:\$\$|\\\[|\\begin\{[\w*]+\})|(?<!\S)(?:\$\$|\\\[)$")
_PATH = re.compile(r"\\[^\W_]|\b[A-Za-z]:\\|^\W*\.\\")  # a word with a backslash that can be no escape
_ESCAPED = set("*_`~[]<>|#$&")


class _Parser(MarkdownIt):
    """Addresses are only ever shown, so they stay as they were written."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


@functools.cache
def parser() -> MarkdownIt:
    made = _Parser("js-default").disable("reference")
    made.block.ruler.before("lheading", "formula", _formula_block, {"alt": ["paragraph"]})
    made.inline.ruler.before("escape", "as_written", _as_written)
    return made


def _formula_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A formula of several lines is one paragraph, though a line of it may look like a list item or an underline."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()

    if not (opener := _FORMULA_START.search(line(start))):
        return False
    closer = opener[0].replace("[", "]").replace("begin", "end")
    if closer in line(start).replace(opener[0], "", 1):
        return False
    if not silent:
        last = start
        while last + 1 < end and line(last + 1) and state.sCount[last + 1] >= state.blkIndent:
            if closer in line(last := last + 1):
                break
        state.line = last + 1
        state.push("paragraph_open", "p", 1).map = [start, state.line]
        state.push("inline", "", 0).content = state.getLines(start, state.line, state.blkIndent, False).strip()
        state.push("paragraph_close", "p", -1)
    return True


def _as_written(state: StateInline, silent: bool) -> bool:
    """Takes a formula whole, and keeps each backslash but one that hides a Markdown mark outside a path."""
    source, at = state.src, state.pos
    if source[at] not in "$\\":
        return False
    if formula := _FORMULA.match(source, at, state.posMax):
        text = formula[0]
    elif source[at] == "$":
        return False
    elif (following := source[at + 1 : state.posMax][:2])[:1] not in _ESCAPED:
        text = "\\" * (1 + following.startswith("\\"))
    elif _PATH.search(source[max(at - 260, 0) : at + 1].split()[-1] + source[at : at + 260].split()[0][1:]):
        text = "\\" if following == "**" or following[0] == "`" else "\\" + following[0]
    else:
        return False
    state.pos += len(text)
    state.pending += "" if silent else text
    return True


def styled(source: str, base: Style | None = None) -> list[Segment]:
    """`source` must be clean already."""
    if not _MARKUP.search(source):
        return [Segment(source.translate(_RESTORE), base)]
    source = _PRODUCT.sub(lambda found: _STAR * len(found[0]), source)
    source = _DUNDER.sub(lambda found: found[0].replace("_", _UNDERSCORE), source)
    source = _BESIDE_PUNCTUATION.sub(_LETTER, source)
    segments = []
    for part in _SLICE.findall(source):
        tokens = parser().inline.parse(part, parser(), {}, [])
        # Cleaned again, since an entity can spell a control character.
        segments += [Segment(printable(text).translate(_RESTORE), style) for text, style in _spans(tokens, base)]
    return segments


def _spans(tokens: list[Token], base: Style | None) -> Iterator[tuple[str, Style | None]]:
    styles, address, label = [base], "", ""
    for token in tokens:
        style = styles[-1]
        if token.nesting > 0:
            styles.append(_STYLES[token.tag] if style is None else style + _STYLES[token.tag])
            if token.tag == "a":
                address, label = "" if token.markup == "autolink" else _address(token, "href"), ""
        elif token.nesting < 0:
            styles.pop()
            if token.tag == "a" and address not in ("", label):
                yield f" ({address})", theme.DIM
        elif token.type == "image":
            yield from _spans(token.children or [], style)
            yield f" ({_address(token, 'src')})", theme.DIM
        elif token.type == "code_inline":
            yield token.content, theme.ACCENT if style is None else style + theme.ACCENT
        else:
            yield "\n" if token.type.endswith("break") else token.content, style
        label += token.content if address else ""


def _address(token: Token, name: str) -> str:
    return f"{token.attrs[name]}" + (f' "{title}"' if (title := token.attrs.get("title")) else "")
