"""SQL, charts and saved results over CSV, TSV, Excel, JSON, Parquet and SQLite files."""

from typing import Any

from agentcli.plugin import Code, Context, Result, ToolError, tool

from . import _results
from ._dataset import open_dataset
from ._results import Style

# timeout=0: the tools keep their own time limit, since only they can stop DuckDB.
_TRAITS: dict[str, Any] = {"needs": ("duckdb", "numpy", "python_calamine"), "extra": "data", "timeout": 0}


@tool(changes=False, reads=("path",), **_TRAITS)
def describe_data(path: str, ctx: Context) -> Result:
    """Show the columns and first rows of a CSV, Excel, JSON, Parquet or SQLite file. Call it before query_data."""
    with open_dataset(ctx, [path]) as dataset:
        return _results.description(dataset)


@tool(changes=False, reads=("path", "join"), **_TRAITS)
def query_data(path: str, sql: str, ctx: Context, join: list[str] | None = None) -> Result:
    """Run a DuckDB SELECT on a data file. Its table is named data.

    To compare groups, SELECT the group and its SUM, with GROUP BY. `join`: more files; b.csv is table b.
    """
    with open_dataset(ctx, [path, *(join or [])]) as dataset:
        if not ctx.for_model:
            return _results.whole_table(dataset, sql, ctx)
        return _results.table(dataset, dataset.select(sql, ctx.config["max_rows"]))


@tool(changes=False, reads=("path", "join"), **_TRAITS)
def plot_data(path: str, sql: str, ctx: Context, style: Style = "bar", join: list[str] | None = None) -> Result:
    """Draw a chart of a SELECT on a data file (table: data). The first column is x, the others are numbers."""
    with open_dataset(ctx, [path, *(join or [])]) as dataset:
        return _results.chart(dataset, sql, style)


def _preview(path: str, sql: str, to: str, ctx: Context, style: Style = "bar", join: list[str] | None = None) -> Code:
    target = ctx.path(to)
    if target.suffix.lower() not in (".csv", ".xlsx", ".png", ".svg"):
        raise ToolError("`to` must end in .csv or .xlsx for a table, or in .png or .svg for a chart.")
    if target in map(ctx.path, [path, *(join or [])]):
        raise ToolError(f"{to} is read by this query, and would be lost. Save under another name.")
    return Code(f"-- replaces {target.name}\n" * target.exists() + sql, "sql")


@tool(changes=True, reads=("path", "join"), writes=("to",), preview=_preview, **_TRAITS)
def save_data(
    path: str, sql: str, to: str, ctx: Context, style: Style = "bar", join: list[str] | None = None
) -> Result:
    """Save a SELECT on a data file to a .csv or .xlsx table, or a .png or .svg chart."""
    _preview(path, sql, to, ctx, style, join)
    with open_dataset(ctx, [path, *(join or [])]) as dataset:
        return _results.save(dataset, sql, to, style, ctx)
