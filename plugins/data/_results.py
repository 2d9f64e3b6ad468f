"""Rows as text for the model, and as a table or chart for the user. Both get the notes on how the file was read."""

import json
import math
import sys
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from agentcli.plugin import Chart, Context, Result, Table, ToolError

from ._dataset import Dataset, Rows
from ._sql import identifier

_MOST_POINTS = {"bar": 60, "line": 5000, "scatter": 5000}
_POINTS_AS_TEXT = 20
_MOST_WHOLE_ROWS = 1_000_000
_LONGEST_CELL = 500
_NESTED = ("[", "STRUCT", "MAP", "UNION", "BLOB", "VARIANT")


def table(dataset: Dataset, found: Rows) -> Result:
    remarks = _remarks(dataset, found)
    rows = [list(map(_plain, row)) for row in found.rows]
    return Result("\n".join([_as_text(found.columns, rows), *remarks]), Table(found.columns, rows, "\n".join(remarks)))


def whole_table(dataset: Dataset, sql: str, ctx: Context) -> Result:
    """For a program: every row and all of each cell. The user sees the first rows, and the notes."""
    found = dataset.select(sql, _MOST_WHOLE_ROWS)
    if found.total > len(found.rows):
        raise ToolError(f"The query gives {found.total:,} rows, and {_MOST_WHOLE_ROWS:,} can be passed on. Narrow it.")
    ctx.write("".join(f"Note: {note}\n" for note in dataset.notes))  # a pipe's user sees no table
    shown = table(dataset, found._replace(rows=found.rows[: ctx.config["max_rows"]])).display
    return Result(_as_text(found.columns, [[_plain(value, sys.maxsize) for value in row] for row in found.rows]), shown)


def chart(dataset: Dataset, sql: str, style: Literal["bar", "line", "scatter"]) -> Result:
    found = dataset.select(sql, _MOST_POINTS[style])
    if found.total > len(found.rows):
        most = f"A {style} chart takes {_MOST_POINTS[style]} rows, and the query gives {found.total}."
        raise ToolError(f"{most} Use GROUP BY or LIMIT.")
    if not found.rows:
        raise ToolError("\n".join(["The query gives no rows to draw.", *dataset.notes]))
    if style == "line" and all(isinstance(row[0], date | Decimal | int | float) for row in found.rows):
        found.rows.sort(key=lambda row: row[0])  # GROUP BY gives no order, and a line through that would mislead
    rows = [list(map(_plain, row)) for row in found.rows]
    x, *others = map(list, zip(*rows, strict=True))
    if not others or not all(value is None or type(value) in (int, float) for values in others for value in values):
        example = "SELECT label, sum(amount) FROM data GROUP BY label"
        raise ToolError("\n".join([f"Select x first, then only columns of numbers: {example}", *dataset.notes]))
    names = [
        name if found.columns[1:].count(name) == 1 else f"{name} {n}" for n, name in enumerate(found.columns[1:], 1)
    ]
    title = f"{', '.join(names)} by {found.columns[0]}"
    lines = [f"Drew a {style} chart of:", _as_text(found.columns, rows[:_POINTS_AS_TEXT])]
    lines += _remarks(dataset, found._replace(rows=found.rows[:_POINTS_AS_TEXT]))
    labels = ["NULL" if value is None else value for value in x]
    return Result("\n".join(lines), Chart(style, labels, dict(zip(names, others, strict=True)), title))


def description(dataset: Dataset) -> Result:
    parts, summary = [], []
    heads = ["column", "type", "missing", "min", "max"]
    for name in dataset.tables:
        source = identifier(name)
        measures = (
            f"count({column}), " + ("NULL, NULL" if any(map(kind.count, _NESTED)) else f"min({column}), max({column})")
            for column, kind in ((identifier(column), kind) for column, kind in dataset.columns(name))
        )
        [(count, *found)] = dataset.select(f"SELECT count(*), {', '.join(measures)} FROM {source}", 1).rows
        rows = [
            [column, kind, count - found[3 * at], *(_plain(value, 40) for value in found[3 * at + 1 : 3 * at + 3])]
            for at, (column, kind) in enumerate(dataset.columns(name))  # anew, as reading every row may change a type
        ]
        first = dataset.select(f"FROM {source} LIMIT 3", 3)
        examples = _as_text(first.columns, [[_plain(value, 60) for value in row] for row in first.rows])
        title = f"Table {'data' if name == dataset.main else source}: {count} rows"
        parts.append((title, f"{title}\n{_as_text(heads, rows)}\nFirst rows:\n{examples}"))
        summary += [[f"{name}.{row[0]}", *row[1:]] for row in rows] if len(dataset.tables) > 1 else rows
    notes = [f"Note: {note}" for note in dataset.notes]
    titles, texts = zip(*parts, strict=True)
    return Result("\n".join(["\n\n".join(texts), *notes]), Table(heads, summary, "\n".join([*titles, *notes])))


def _remarks(dataset: Dataset, found: Rows) -> list[str]:
    cut = [f"These are the first {len(found.rows)} of {found.total} rows."] * (found.total > len(found.rows))
    return cut + ["No rows match."] * (not found.total) + [f"Note: {note}" for note in dataset.notes]


def _plain(value: Any, longest: int = _LONGEST_CELL) -> Any:
    """A JSON value."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return int(value)
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, float) and math.isfinite(value):
        rounded = float(f"{value:.15g}")  # 0.1 + 0.2 shows as 0.3
        return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list) else str(value)
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text)} characters)"


def _as_text(columns: list[str], rows: list[list[Any]]) -> str:
    def cell(value: Any) -> str:
        return "NULL" if value is None else str(value).replace("|", r"\|").replace("\r", "").replace("\n", r"\n")

    return "\n".join(" | ".join(map(cell, row)) for row in [columns, *rows])
