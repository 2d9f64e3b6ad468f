"""The text of one model call, while it is not known whether that is a thought or the answer."""

from rich.segment import Segment

from agentcli.render import markdown
from agentcli.render.lines import Line, split
from agentcli.render.streaming import MarkdownStream, Tail
from agentcli.render.text import printable

_TAIL = 3000  # characters; more than a live region holds


class StreamedReply:
    """Its start stays in the live region, where it can still become a panel. What outgrows that is an answer."""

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
            lines = self._stream.preview(width) if self._stream else markdown.render(self.tail(False), width)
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
        return lines + markdown.render(final, width)
