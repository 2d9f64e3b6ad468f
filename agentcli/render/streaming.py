"""Markdown that arrives in pieces. However it is cut, the lines given out add up to `markdown.render` of the whole.

Only complete lines decide where a block ends. A finished block, list item or line of code is given out once, and
its source is dropped.
"""

from rich.segment import Segment

from agentcli.render import code
from agentcli.render.lines import Line, split
from agentcli.render.markdown import Blocks, Resume, code_lines, render, span
from agentcli.render.text import printable

_SMALL = 4000  # characters; a larger open block is parsed again only when it has doubled, and previewed in part
_TAIL = 3000  # characters; more than a live region holds
_LINE_SHOWN = 1000  # characters of a long line that are previewed, at the least


class Tail:
    """The end of a growing text. It drops whole lines, or else much at once, so that the wrapping stays put."""

    def __init__(self, least: int) -> None:
        self.text, self._least = "", least

    def add(self, text: str) -> None:
        self.text += text
        if len(self.text) > 2 * self._least:
            self.text = self.text[self.text.rfind("\n", -3 * self._least // 2, -self._least) + 1 or -self._least :]


class MarkdownStream:
    def __init__(self) -> None:
        self._source: list[str] = []  # the complete lines of the open block
        self._partial: list[str] = []  # the pieces of the line after them
        self._tail = Tail(_LINE_SHOWN)  # of that line
        self._resume = Resume()
        self._size = self._size_when_parsed = 0

    def feed(self, text: str, width: int) -> list[Line]:
        """The lines that this text finishes."""
        complete, newline, rest = text.rpartition("\n")
        if not newline:
            self._partial.append(text)
            self._tail.add(text)
            return []
        complete = printable("".join(self._partial) + complete)
        self._partial, self._tail = [rest], Tail(_LINE_SHOWN)
        self._tail.add(rest)
        self._source += complete.split("\n")
        self._size += len(complete) + 1
        if self._size_when_parsed > _SMALL and self._size < 2 * self._size_when_parsed:
            return []
        finished = self._take_finished(Blocks(self._source, width, self._resume))
        self._size = self._size_when_parsed = sum(len(line) + 1 for line in self._source)
        return finished

    def preview(self, width: int) -> list[Line]:
        """How the end of what is not finished looks so far."""
        source = self._source
        if self._size > _SMALL:  # the first two lines say what kind of block it is
            source = [line[:200] for line in source[:2]] + "\n".join(source[2:][-40:])[-_SMALL:].split("\n")
        return self._draw(source, self._tail.text, width)

    def finish(self, width: int) -> list[Line]:
        return self._draw(self._source, "".join(self._partial), width)

    def _draw(self, source: list[str], partial: str, width: int) -> list[Line]:
        last = printable(partial)
        return Blocks([*source, last] if last else source, width, self._resume).draw()

    def _take_finished(self, document: Blocks) -> list[Line]:
        if not document.blocks:
            self._source = []
            return []
        last = len(document.blocks) - 1
        lines = [line for index in range(last) for line in document.block(index)]
        node = document.blocks[last]
        start, end = span(node)
        kept, resume = self._source[start:], Resume(after_block=True) if last else self._resume
        if node.type == "fence" and len(content := code_lines(node)) == end - start - 1:  # not closed yet
            if whole := max(code.piece_ends(content), default=0):
                lines += document.block(last, until=whole)
                kept, resume = [kept[0], *kept[1 + whole :]], Resume(True, True)
        elif node.type.endswith("_list") and (whole := len(node.children) - 1) > resume.inside_block:
            context = self._source[span(node.children[whole - 1])[0] :]
            if "|" not in context[0]:  # at the start of a source, it might read as a table's header
                lines += document.block(last, until=whole)
                number = document.first_number(last)
                kept, resume = context, Resume(True, True, None if number is None else number + whole - 1)
        self._source, self._resume = kept, resume
        return lines


class StreamedReply:
    """The text of one model call, while it is not known whether that is a thought or the answer.

    Its start stays in the live region, where it can still become a panel. What outgrows that is an answer.
    """

    def __init__(self) -> None:
        self.reasoning: list[str] = []
        self._pieces: list[str] = []
        self._tails = {True: Tail(_TAIL), False: Tail(_TAIL)}  # of the reasoning, and of the text
        self._fed = 0  # how many of them the stream has had
        self._stream: MarkdownStream | None = None
        self._preview: tuple[tuple[int, int], list[Line]] = (0, 0), []

    def add(self, text: str, reasoning: bool) -> None:
        (self.reasoning if reasoning else self._pieces).append(text)
        self._tails[reasoning].add(text)

    def take_reasoning(self) -> str:
        text, self.reasoning, self._tails[True] = "".join(self.reasoning), [], Tail(_TAIL)
        return text

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def spilled(self) -> bool:
        """Whether it has outgrown the live region."""
        return self._stream is not None

    def tail(self, reasoning: bool) -> str:
        return self._tails[reasoning].text

    def advance(self, width: int, height: int) -> list[Line]:
        """The lines that are finished and no longer fit in the live region."""
        if self._stream is None:
            if sum(map(len, self._pieces)) <= width * height and len(self.preview(width)) <= height:
                return []
            self._stream, self._preview = MarkdownStream(), ((0, 0), [])
        new, self._fed = "".join(self._pieces[self._fed :]), len(self._pieces)
        return self._stream.feed(new, width) if new else []

    def preview(self, width: int) -> list[Line]:
        if self._preview[0] != (state := (len(self._pieces), width)):
            lines = self._stream.preview(width) if self._stream else render(self.tail(False), width)
            self._preview = state, lines
        return self._preview[1]

    def finish(self, width: int, whole: str | None = None, literal: bool = False) -> list[Line]:
        """The lines that `advance` has not given. `whole` is the final text, which may go on from what streamed."""
        final = self.text if whole is None else whole
        lines: list[Line] = []
        if self._stream is not None:
            streamed = self.text.lstrip()
            goes_on = final.lstrip().startswith(streamed.rstrip())
            self._pieces.append(final.lstrip()[len(streamed) :] if goes_on else "")
            lines = self.advance(width, 0) + self._stream.finish(width)
            if goes_on:
                return lines
            lines.append([])
        if literal:
            return lines + split([Segment(printable(final).rstrip("\n"))])
        return lines + render(final, width)
