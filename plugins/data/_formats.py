"""Opens a file by what it holds, whatever its name says. Excel, JSON and SQLite become rows of text, as CSV is."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentcli.plugin import ToolError

from ._delimited import Delimited, whole_text
from ._extent import refuse_stray_cells
from ._layout import VALUE, Row
from ._spellings import CODE, DATE, NATIVE
from ._sql import identifier

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_MOST_KEYS = 2000
_MOST_CELLS = 100_000_000


@dataclass(frozen=True)
class Grid:
    rows: Callable[[], Iterator[Row]]
    has_names: bool = False  # the first row is the header, and all others are data


Source = Grid | Delimited | Path  # a Path is a Parquet file


def sources(path: Path, scratch: Path, warn: Callable[[str], object]) -> dict[str, Source]:
    """The file's tables by name, none of them read yet."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PAR1"):
        return {"data": path}
    if start.startswith(b"SQLite format 3\0"):
        listed = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        _, *names = _sqlite_rows(path, listed + " ORDER BY type, rowid")
        selects = {name: f"SELECT * FROM {identifier(name)}" for (name,) in names}
        return {name: Grid(partial(_sqlite_rows, path, sql), has_names=True) for name, sql in selects.items()}
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return _sheets(path)
    bare = start.translate(None, b"\0\xef\xbb\xbf\xff\xfe").lstrip()
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(rb'(\[\s*)?\{\s*"', bare):
        return _json_tables(path, warn)
    if re.match(rb"<(!doctype|html|table|\?xml)", bare, re.I):
        raise ToolError(f"{path.name} holds HTML or XML. Open it in a spreadsheet, and save it as .xlsx or CSV.")
    return {"data": Delimited(path, scratch, warn)}


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and math.isfinite(value):
        return NATIVE + repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    return "" if value is None else str(value)


def _sqlite_rows(path: Path, sql: str) -> Iterator[Row]:
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            cursor = database.execute(sql)
            yield [column[0] for column in cursor.description]
            yield from (list(map(_cell, row)) for row in cursor)
    except sqlite3.Error as error:
        raise ToolError(f"Cannot read {path.name} as SQLite: {error}.") from None


def _sheets(path: Path) -> dict[str, Source]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def rows(name: str) -> Iterator[Row]:
        refuse_stray_cells(path, name)
        try:
            yield from _sheet_rows(workbook, name)
        except CalamineError as error:
            raise ToolError(f"Cannot read the sheet {name}: {error}. Save the workbook again.") from None

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
    except CalamineError as error:
        raise ToolError(f"Cannot read {path.name} as a workbook: {error}. Save it as .xlsx with no password.") from None
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets.sort(key=lambda sheet: sheet.visible != SheetVisibleEnum.Visible)
    return {sheet.name: Grid(partial(rows, sheet.name)) for sheet in sheets}


def _sheet_rows(workbook: CalamineWorkbook, name: str) -> Iterator[Row]:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in OpenDocument files
        sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    if (sheet.total_height + 1) * (sheet.total_width + 1) > _MOST_CELLS:
        raise ToolError(f"The sheet {name} spans over {_MOST_CELLS:,} cells. Delete stray cells, or save it as CSV.")
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in merged:
        # A label holds for each row that it spans. A number is there once, or sums would grow.
        if top < len(grid) and left < len(grid[top]) and not _is_number(grid[top][left]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    for row in grid:
        # Excel keeps 15 digits; those beyond are the noise of binary fractions.
        yield [_cell(float(f"{value:.15g}") if isinstance(value, float) else value) for value in row]


def _is_number(value: Any) -> bool:
    is_spelled = isinstance(value, str) and VALUE.fullmatch(value.strip()) and not re.fullmatch(f"{DATE}|{CODE}", value)
    return isinstance(value, int | float) or bool(is_spelled)


def _json_tables(path: Path, warn: Callable[[str], object]) -> dict[str, Source]:
    text, values, at = whole_text(path, warn), [], 0
    decoder, gap = json.JSONDecoder(), re.compile(r"\s*")
    try:
        while (space := gap.match(text, at)) and space.end() < len(text):  # one value, or one a line
            value, at = decoder.raw_decode(text, space.end())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{path.name} is not valid JSON: {error}.") from None
    tables = _record_lists(values[0]) if len(values) == 1 else {"data": values}
    return {name: Grid(partial(_record_rows, each), isinstance(each[0], dict)) for name, each in tables.items() if each}


def _record_lists(value: Any) -> dict[str, list[Any]]:
    if not isinstance(value, dict):
        return {"data": value if isinstance(value, list) else [value]}
    flat = _flat(value)
    lists = {name: each for name, each in flat.items() if isinstance(each, list) and each}
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return {"data": [value["columns"], *value["data"]]}
    if records := {name: each for name, each in lists.items() if isinstance(each[0], dict | list)}:
        return dict(sorted(records.items(), key=lambda item: -len(item[1])))
    if len(lists) == len(flat) and len(set(map(len, lists.values()))) == 1:  # a list for each column
        return {"data": [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]}
    if len(value) > 1 and all(isinstance(each, dict) for each in value.values()):
        if all("0" in each for each in value.values()):  # the same, keyed by row number, as pandas writes it
            keys = dict.fromkeys(key for each in value.values() for key in each)
            return {"data": [{name: each.get(key) for name, each in value.items()} for key in keys]}
        return {"data": [{"key": key} | each for key, each in value.items()]}
    return {"data": [value]}


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        for name, inner in (
            _flat(value, f"{prefix}{key}_") if isinstance(value, dict) else {prefix + key: value}
        ).items():
            while name in flat:
                name += "_"
            flat[name] = inner
    return flat


def _record_rows(records: list[Any]) -> Iterator[Row]:
    if all(isinstance(record, list) for record in records):
        yield from (list(map(_cell, record)) for record in records)
        return
    flat = [_flat(each) if isinstance(each, dict) else {"value": each} for each in records if each is not None]
    names = list(dict.fromkeys(name for record in flat for name in record))
    if len(names) > _MOST_KEYS:
        raise ToolError(f"The records have over {_MOST_KEYS} different keys, which is too many for a table.")
    yield names
    yield from ([_cell(record.get(name)) for name in names] for record in flat)
