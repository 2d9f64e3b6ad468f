"""Measures an .xlsx sheet before it is loaded, as the reader takes memory for every cell between its corners."""

import re
from contextlib import suppress
from pathlib import Path
from typing import IO

from agentcli.plugin import ToolError

_MOST_EMPTY_CELLS = 5_000_000  # about 160 MB; a larger sheet may have so many for each cell that is filled:
_EMPTY_FOR_EACH_FILLED = 50
_DECLARED = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'[<:]c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>(?!</)')


def refuse_stray_cells(path: Path, sheet: str) -> None:
    import zipfile
    import zlib
    from xml.etree.ElementTree import ParseError, fromstring

    # Another format, or a damaged file, is left to the reader.
    with suppress(zipfile.BadZipFile, zlib.error, ParseError, KeyError, RuntimeError), zipfile.ZipFile(path) as book:
        sheets = {each.get("name"): each for each in fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")}
        link = {name.rpartition("}")[2]: value for name, value in sheets[sheet].items()}["id"]
        part = {each.get("Id"): each for each in fromstring(book.read("xl/_rels/workbook.xml.rels"))}[link]
        target = part.attrib["Target"]
        with book.open(target[1:] if target.startswith("/") else f"xl/{target}") as file:
            column, row, filled = _measure(file)
        if _number(column) * row - filled > max(_MOST_EMPTY_CELLS, _EMPTY_FOR_EACH_FILLED * filled):
            raise ToolError(
                f"The sheet {sheet} reaches {column.decode()}{row}, but only {filled:,} cells are filled, and the "
                f"limit is {_MOST_EMPTY_CELLS:,} empty ones. Delete the stray cells in its last row or column."
            )


def _measure(file: IO[bytes]) -> tuple[bytes, int, int]:
    """The last filled column and row, and the number of filled cells. Zeros for a sheet that says it is small."""
    text, columns, last, filled = file.read(1 << 20), {b""}, 0, 0
    if (declared := _DECLARED.search(text)) and _number(declared[1]) * int(declared[2]) <= _MOST_EMPTY_CELLS:
        return b"", 0, 0
    while text:
        more = file.read(1 << 20)
        end = text.rfind(b"row>") + 1 if more and b"row>" in text else len(text)
        cells = _FILLED.findall(text, 0, end)
        columns.update(column for column, _ in cells)
        last, filled, text = max(last, int(cells[-1][1]) if cells else 0), filled + len(cells), text[end:] + more
    return max(columns, key=_number), last, filled


def _number(column: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(column)))
