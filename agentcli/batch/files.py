"""Reads a batch's rows and writes its results, a row at a time."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from agentcli.batch.ledger import Row
from agentcli.errors import UsageError, suggestion
from agentcli.events import Json
from agentcli.saving import save
from agentcli.sessions.format import dump
from agentcli.tables import Delimited, Sheet, cell_text, column_letters, read_sheets, write_table
from agentcli.text import lines_of

OUTPUTS = (".jsonl", ".csv", ".xlsx")
_TITLE_ROWS = 20  # how far down the header may be


def read_rows(path: Path, sheet: str | None, named: Collection[str], warn: Callable[[str], None]) -> Iterator[Json]:
    """`named` are the columns that the prompt uses, which tell the header from any title above it."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return _json_lines(path)
    if not (sheets := read_sheets(path, warn)):
        return iter(())
    if sheet is not None and sheet not in sheets:
        raise UsageError(f"{path} has no sheet '{sheet}'.{suggestion(sheet, sheets)}")
    if sheet is None and len(sheets) > 1:
        warn(f"Reading only the sheet '{next(iter(sheets))}'. --sheet names another.")
    found = sheets[sheet or next(iter(sheets))]()
    if isinstance(grid := found.rows, list):
        for (top, left), (bottom, right) in found.merges:  # a merged cell belongs to each row that it spans
            for row in grid[top : bottom + 1]:
                row += [None] * (right + 1 - len(row))
                row[left] = grid[top][left]
    return _records(found, named)


def check_writable(path: Path) -> None:
    folder = next(each for each in path.parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"Cannot write {path}: {folder} is no folder that you may write in. Name another output.")
    if path.suffix.lower() == ".xlsx":
        write_table(path.suffix, ["answer"], [])  # which needs an extra


def write_results(path: Path, rows: Iterable[Row], columns: Sequence[str], fields: Sequence[str] | None) -> None:
    """`fields` are the schema's, each of which becomes a column. With None, answers are text."""
    added = result_columns(fields)
    names = [*(renamed(name, columns, added) for name in columns), *added]
    records = (_result(row, dict(zip(columns, names, strict=False)), fields) for row in rows)
    if path.suffix.lower() == ".jsonl":
        save(path, (dump(record).encode() + b"\n" for record in records))
    else:
        names = [name for name in names if name != "answer" or not fields or name in fields]
        save(path, write_table(path.suffix, names, ([record.get(name) for name in names] for record in records)))


def result_columns(fields: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys([*map(_column_of, fields or ()), "answer", "error"]))


def _column_of(field: str) -> str:
    return "answer_error" if field == "error" else field  # or a good row would read as a failed one


def renamed(name: str, columns: Collection[str], added: Collection[str]) -> str:
    """An input's column is never written over, such as one with the expected answer."""
    new = name
    while new in added or (new != name and new in columns):
        new = f"input_{new}"
    return new


def stamp(path: Path) -> list[int] | None:
    """Changes when someone else writes the file."""
    return [(status := os.stat(path)).st_size, status.st_mtime_ns] if path.exists() else None


def _result(row: Row, names: dict[str, str], fields: Sequence[str] | None) -> Json:
    record = {names[name]: value for name, value in row.data.items()}
    if row.answer is None:
        return record | {"error": row.error}
    answer: Any = row.answer if fields is None else json.loads(row.answer)
    given = answer if isinstance(answer, dict) else {}
    return record | {"answer": answer} | {_column_of(name): given[name] for name in fields or () if name in given}


def _json_lines(path: Path) -> Iterator[Json]:
    for number, line in enumerate(lines_of(path), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise UsageError(f"{path}, line {number}, is not valid JSON: {error}.") from None
            if not isinstance(record, dict):
                raise UsageError(f'{path}, line {number}, is no object. Write each row like {{"text": "..."}}.')
            yield record


def _records(sheet: Sheet, named: Collection[str]) -> Iterator[Json]:
    def filled() -> Iterator[list[Any]]:
        return (row for row in sheet.rows if any(cell_text(cell).strip() for cell in row))

    if not (texts := [[" ".join(cell_text(cell).split()) for cell in row] for row in islice(filled(), _TITLE_ROWS)]):
        return
    at = next((n for n, row in enumerate(texts) if set(named) <= set(row)), None)
    if at is None:  # the prompt is wrong, so give the likeliest names to correct it with
        yield dict.fromkeys(next((row for row in texts if sum(map(bool, row)) > 1), texts[0]))
        return
    if isinstance(sheet.rows, Delimited) and len(texts[at]) == 1:
        sheet.rows.separator = "\x1f"  # with one column, commas and the like are part of the text
    formulas = set(sheet.formulas.values())
    header: list[str] = []
    for number, row in enumerate(islice(filled(), at + 1, None), 1):
        if isinstance(sheet.rows, Delimited) and "".join(row[len(texts[at]) :]).strip():
            remedy = f"Put quotes around text that holds {sheet.rows.separator!r}, or name every column."
            raise UsageError(f"Row {number:,} has more cells than the header. {remedy}")
        for place in range(len(header), max(len(row), len(texts[at]))):
            name = "".join(texts[at][place : place + 1]) or column_letters(place)
            if name in header and name in named:
                raise UsageError(f"Two columns are named '{name}', which the prompt uses. Rename one.")
            header.append(f"{name}_{column_letters(place)}" if name in header else name)
        record = dict(zip_longest(header, map(_plain, row)))
        if formulas and any(record[name] in formulas for name in named):
            raise UsageError(f"Row {number:,} has a formula with no saved value. Open the file in Excel, and save it.")
        yield record


def _plain(cell: Any) -> Any:
    """As JSON. A spreadsheet keeps 12 as 12.0."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, str | int | float | list | None) else cell_text(cell)
