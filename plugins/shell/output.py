"""Takes in a command's output. Memory stays bounded, and the result is masked before it is cut."""

import codecs
import re
from typing import IO

from agentcli.plugin import Context, ToolError, decode, output_of

from .frames import Frames

_BINARY = "[{:,} bytes of binary data]"
_MISSED_FRAME = re.compile(r"\r[^\r\n]*(?=\r[^\r\n])")  # drawn over before it could be shown
_WHOLE_BYTES = 50_000_000  # the most that a program can be given


class Output:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._limit: int = max(ctx.config["output_characters"], 100)
        self._kept = 8 * self._limit + 65536  # bytes at each end: far more than is shown, whatever the encoding
        self._head, self._tail, self._size = bytearray(), b"", 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._frames = Frames()

    def drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            for data in output_of(pipe):
                self._ctx.write(_MISSED_FRAME.sub("", self._decoder.decode(data)))
                self.add(self._frames.feed(data) if self._ctx.for_model else data)

    def add(self, data: bytes) -> None:
        room = (self._kept if self._ctx.for_model else _WHOLE_BYTES) - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._kept :]
        self._size += len(data)

    def whole(self) -> str:
        if self._size > len(self._head):
            most = f"over the {_WHOLE_BYTES // 10**6} MB that can be passed on"
            raise ToolError(f"The command ran, but its output is {most}. Send it to a file.")
        if (text := self._text_of(self._head)) == _BINARY.format(self._size):
            raise ToolError("The command ran, but its output is binary data. Send it to a file.")
        return text

    def text(self) -> str:
        self.add(self._frames.rest())
        if self._size == len(self._head) + len(self._tail):
            head = tail = self._text_of(self._head + self._tail)
            if len(head) <= self._limit:
                return head
        else:
            # Whole lines where there are any, since half a character would spoil the choice of encoding.
            head = self._text_of(self._head[: self._head.rfind(b"\n", -4096) + 1 or None])
            tail = self._text_of(self._tail[self._tail.find(b"\n", 0, 4096) + 1 :])
        note = f"[The middle of {self._size:,} bytes of output is left out. To see it all, send it to a file.]"
        return f"{head[: self._limit // 3]}\n{note}\n{tail[-(self._limit * 2 // 3) :]}"

    def _text_of(self, data: bytes | bytearray) -> str:
        # Output is often UTF-8 with a stray byte or a null, which a file's reader would take for something else.
        text = data.decode("utf-8", "replace")
        if text.count("\ufffd") > max(2, (len(text) - len(text.encode("ascii", "ignore"))) // 10):
            try:
                text = decode(bytes(data))
            except ToolError:
                return _BINARY.format(len(data))
        return self._ctx.mask(text)
