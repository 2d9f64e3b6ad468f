"""Read-only SQL and charts over CSV, TSV, Excel, JSON, Parquet and SQLite files."""

from typing import Literal

from agentcli.plugin import Context, Result, tool

from . import _results
from ._dataset import open_dataset

# timeout=0: the tools keep their own time limit, since only they can stop DuckDB.
_NEEDS = ("duckdb", "python_calamine")


@tool(changes=False, reads=("path",), needs=_NEEDS, extra="data", timeout=0)
def describe_data(path: str, ctx: Context) -> Result:
    """Show the columns and first rows of a CSV, Excel, JSON, Parquet or SQLite file. Call it before query_data."""
    with open_dataset(ctx, path) as dataset:
        return _results.description(dataset)


@tool(changes=False, reads=("path",), needs=_NEEDS, extra="data", timeout=0)
def query_data(path: str, sql: str, ctx: Context) -> Result:
    """Run a DuckDB SELECT on a data file. Its table is named data.

    To compare groups, SELECT the group and its SUM, with GROUP BY.
    """
    with open_dataset(ctx, path, sql) as dataset:
        if not ctx.for_model:
            return _results.whole_table(dataset, sql, ctx)
        return _results.table(dataset, dataset.select(sql, ctx.config["max_rows"]))


@tool(changes=False, reads=("path",), needs=_NEEDS, extra="data", timeout=0)
def plot_data(path: str, sql: str, ctx: Context, style: Literal["bar", "line", "scatter"] = "bar") -> Result:
    """Draw a chart of a SELECT on a data file (table: data). The first column is x, the others are numbers."""
    with open_dataset(ctx, path, sql) as dataset:
        return _results.chart(dataset, sql, style)
