"""CSV and its relatives."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path

from agentcli.plugin import ToolError, decode

from ._layout import HEAD_ROWS, Row

_PEEK_BYTES = 1 << 18
_TAIL_BYTES = 1 << 14
_FORMATS = "CSV, TSV, Excel, JSON, Parquet or SQLite"
_WRAPPING = ("\x1a", "```")  # DOS's end mark, and a code fence
LARGEST_CELL = 1 << 24
LARGEST_IN_MEMORY = 1 << 30


def whole_text(path: Path, warn: Callable[[str], object]) -> str:
    if path.stat().st_size > LARGEST_IN_MEMORY:
        raise ToolError(f"{path.name} is over 1 GB. Save it as CSV in UTF-8, or as Parquet.")
    try:
        return decode(path.read_bytes(), warn)
    except ToolError:
        raise ToolError(f"{path.name} holds binary data or NUL characters. Save it as {_FORMATS}.") from None


class Delimited:
    def __init__(self, path: Path, scratch: Path, warn: Callable[[str], object]) -> None:
        self._warn = warn
        csv.field_size_limit(max(csv.field_size_limit(), LARGEST_CELL))
        self.path, self._copy = path, scratch / "utf8.csv"
        self._make_utf8(chunks=1)
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            head = "".join(file.readlines(_PEEK_BYTES)[: HEAD_ROWS * 5])
        self._declared = re.match(r'"?sep=(.)"?[,;]*[\r\n]', head)  # Excel's hint
        self.separator = self._declared[1] if self._declared else _separator(head)

    def rows(self) -> Iterator[Row]:
        self._make_utf8(chunks=None)
        return self._rows()

    def head(self) -> list[Row]:
        return list(islice(self._rows(), HEAD_ROWS))

    def tail(self) -> list[tuple[int, Row]]:
        """The last rows, each with the byte at which it ends."""
        with self.path.open("rb") as file:
            file.seek(-_TAIL_BYTES, io.SEEK_END)
            _, *lines = file.read().splitlines(keepends=True)
            starts = list(accumulate(map(len, lines), initial=file.tell() - sum(map(len, lines))))
        texts = (line.decode("utf-8", "replace") for line in lines)
        reader = csv.reader(texts, delimiter=self.separator, skipinitialspace=True)
        return [(starts[reader.line_num], row) for row in reader]

    def _rows(self) -> Iterator[Row]:
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            reader = csv.reader(file, delimiter=self.separator, skipinitialspace=True, strict=True)
            line = 0
            try:
                for row in reader:
                    if reader.line_num > line + 1 and any(map(self._holds_rows, row)):
                        raise csv.Error("it joins several rows into one")
                    is_wrapping = len(row) == 1 and row[0].startswith(_WRAPPING)
                    yield [] if is_wrapping or (self._declared and not line) else row
                    line = reader.line_num
            except csv.Error as error:
                raise ToolError(
                    f'Line {line + 1} has a quote out of place ({error}). Close it, or write it as "" inside quotes.'
                ) from None

    def _holds_rows(self, cell: str) -> bool:
        """Two stray quotes, such as ditto marks, make one cell of all between them."""
        first = cell.partition("\n")[0]
        return first != cell and (first.startswith(self.separator) or (self.separator == "\t" and "\t" in first))

    def _make_utf8(self, chunks: int | None) -> None:
        """Goes on with a UTF-8 copy, unless the file's first `chunks` are UTF-8 already."""
        with self.path.open("rb") as file, suppress(UnicodeDecodeError):
            pieces = codecs.iterdecode(iter(lambda: file.read(_PEEK_BYTES), b""), "utf-8")
            if not any("\0" in piece for piece in islice(pieces, chunks)):
                return
        self._copy.write_text(whole_text(self.path, self._warn), encoding="utf-8", newline="")
        self.path = self._copy


def _sample(text: str, separator: str) -> list[Row]:
    return [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True) if row]


def _separator(head: str) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def evenness(separator: str) -> int:
        widths = Counter(len(row) for row in _sample(head, separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    first, *rest = head.strip().splitlines() or [""]
    is_one_column = "," not in first and all(re.fullmatch(r"-?[\d.]*(,\d+|(,\d{3})+(\.\d+)?)?", line) for line in rest)
    best = max("\t;|,，", key=evenness)  # commas come late, as they also stand inside numbers
    if best == "," and is_one_column:
        return ";"
    return best if evenness(best) > (best in "|，") * len(rest) / 2 else ","
