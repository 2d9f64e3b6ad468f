"""Rows as text for the model, and as a table or chart for the user. Both get the notes on how the file was read."""

import sys
from datetime import date
from decimal import Decimal
from typing import Literal

from agentcli.plugin import Chart, Context, Result, Table, ToolError, chart_image, tables

from ._cells import as_text, plain
from ._dataset import Dataset, Rows
from ._sql import identifier
from ._table import TITLES

Style = Literal["bar", "line", "scatter"]
_MOST_POINTS = {"bar": 60, "line": 5000, "scatter": 5000}
_POINTS_AS_TEXT = 20
_MOST_WHOLE_ROWS = 1_000_000
_NO_RANGE = ("[", "STRUCT", "MAP", "UNION", "BLOB", "VARIANT")


def table(dataset: Dataset, found: Rows) -> Result:
    remarks = _remarks(dataset, found)
    rows = [list(map(plain, row)) for row in found.rows]
    return Result(
        "\n".join([as_text([found.columns, *rows]), *remarks]), Table(found.columns, rows, "\n".join(remarks))
    )


def whole_table(dataset: Dataset, sql: str, ctx: Context) -> Result:
    """For a program: every row and all of each cell. Of the notes it gets only the titles, which may give the unit."""
    found = _every_row(dataset, sql)
    titles = [f"Note: {note}" for note in dataset.notes if TITLES in note]
    ctx.write("".join(f"Note: {note}\n" for note in dataset.notes if TITLES not in note))  # a pipe's user sees no table
    shown = table(dataset, found._replace(rows=found.rows[: ctx.config["max_rows"]])).display
    rows = [[plain(value, sys.maxsize) for value in row] for row in found.rows]
    return Result("\n".join([as_text([found.columns, *rows]), *titles]), shown)


def save(dataset: Dataset, sql: str, name: str, style: Style, ctx: Context) -> Result:
    path = ctx.path(name)
    if path.suffix.lower() in (".png", ".svg"):
        drawn = chart(dataset, sql, style)
        assert isinstance(drawn.display, Chart)
        ctx.save(path, chart_image(drawn.display, path.suffix.lower()[1:]))
        return Result(f"Saved {name}. {drawn.text}", drawn.display)
    found = _every_row(dataset, sql)
    ctx.save(path, tables.write_table(path.suffix, found.columns, found.rows))
    first = table(dataset, found._replace(rows=found.rows[:5]))
    return Result(f"Saved all {found.total} rows to {name}.\n{first.text}", first.display)


def _every_row(dataset: Dataset, sql: str) -> Rows:
    found = dataset.select(sql, _MOST_WHOLE_ROWS)
    if found.total > len(found.rows):
        raise ToolError(f"The query gives {found.total:,} rows, and {_MOST_WHOLE_ROWS:,} can be passed on. Narrow it.")
    return found


def chart(dataset: Dataset, sql: str, style: Style) -> Result:
    found = dataset.select(sql, _MOST_POINTS[style])
    if found.total > len(found.rows):
        most = f"A {style} chart takes {_MOST_POINTS[style]} rows, and the query gives {found.total}."
        raise ToolError(f"{most} Use GROUP BY or LIMIT.")
    if not found.rows:
        raise ToolError("\n".join(["The query gives no rows to draw.", *dataset.notes]))
    if style == "line" and all(isinstance(row[0], date | Decimal | int | float) for row in found.rows):
        found.rows.sort(key=lambda row: row[0])  # GROUP BY gives no order, and a line through that would mislead
    rows = [list(map(plain, row)) for row in found.rows]
    x, *others = map(list, zip(*rows, strict=True))
    if not others or not all(value is None or type(value) in (int, float) for values in others for value in values):
        example = "SELECT label, sum(amount) FROM data GROUP BY label"
        raise ToolError("\n".join([f"Select x first, then only columns of numbers: {example}", *dataset.notes]))
    names = [
        name if found.columns[1:].count(name) == 1 else f"{name} {n}" for n, name in enumerate(found.columns[1:], 1)
    ]
    title = f"{', '.join(names)} by {found.columns[0]}"
    lines = [f"Drew a {style} chart of:", as_text([found.columns, *rows[:_POINTS_AS_TEXT]])]
    lines += _remarks(dataset, found._replace(rows=found.rows[:_POINTS_AS_TEXT]))
    labels = ["NULL" if value is None else value for value in x]
    return Result("\n".join(lines), Chart(style, labels, dict(zip(names, others, strict=True)), title))


def description(dataset: Dataset) -> Result:
    parts, summary = [], []
    heads = ["column", "type", "missing", "min", "max"]
    for name, columns in dataset.describe():
        source = identifier(name)
        measures = (
            f"count({column}), " + ("NULL, NULL" if any(map(kind.count, _NO_RANGE)) else _range(column, kind))
            for column, kind in ((identifier(column), kind) for column, kind in columns)
        )
        [(count, *found)] = dataset.fetch(f"SELECT count(*), {', '.join(measures)} FROM {source}", 1).rows
        rows = [
            [column, kind, count - found[3 * at], *(plain(value, 40) for value in found[3 * at + 1 : 3 * at + 3])]
            for at, (column, kind) in enumerate(columns)
        ]
        first = dataset.fetch(f"FROM {source} LIMIT 3", 3)
        examples = as_text([first.columns, *([plain(value, 60) for value in row] for row in first.rows)])
        title = f"Table {'data' if name == dataset.main else source}: {count} rows"
        parts.append((title, f"{title}\n{as_text([heads, *rows])}\nFirst rows:\n{examples}"))
        summary += [[f"{name}.{row[0]}", *row[1:]] for row in rows] if len(dataset.sheets) > 1 else rows
    notes = [f"Note: {note}" for note in dataset.notes]
    titles, texts = zip(*parts, strict=True)
    return Result("\n".join(["\n\n".join(texts), *notes]), Table(heads, summary, "\n".join([*titles, *notes])))


def _range(column: str, kind: str) -> str:
    """Text with digits has none, as its order by letters would mislead, unless it is codes of one length."""
    codes = f"bool_and(regexp_full_match({column}, '[0-9]+')) AND min(length({column})) = max(length({column}))"
    is_fair = f"NOT bool_or(regexp_matches({column}, '[0-9]')) OR {codes}" if kind == "VARCHAR" else "true"
    return f"if({is_fair}, min({column}), NULL), if({is_fair}, max({column}), NULL)"


def _remarks(dataset: Dataset, found: Rows) -> list[str]:
    cut = [f"These are the first {len(found.rows)} of {found.total} rows."] * (found.total > len(found.rows))
    return cut + ["No rows match."] * (not found.total) + [f"Note: {note}" for note in dataset.notes]
