"""Quoting for the SQL that we write, and the check of the SQL that the model writes."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agentcli.plugin import ToolError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Other table functions read files or change settings, though they stand in a SELECT.
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree", "pragma_table_info"}
_CATALOGUES = {"sqlite_master", "sqlite_schema", "duckdb_tables", "duckdb_views", "duckdb_columns"}
_READERS = {"point_number", "comma_number", "day_first", "month_first", "strptime", "try_strptime"}
_TEXT = {"VARCHAR", "TEXT"}
_STAR = {"class": "STAR"}


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass
class Uses:
    """What a query does with each table and column. Nothing else need be read, or be free of doubt.

    A column may be "shown", "counted", "matched" with text, "ordered", "computed" with, "summed", or taken "raw".
    """

    tables: set[str] = field(default_factory=set)  # "*" is all
    roles: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by column; "*" is all
    bounds: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # as in column < 'text'
    texts: set[str] = field(default_factory=set)  # every string in it
    aliases: list[tuple[str, str]] = field(default_factory=list)

    def of(self, column: str) -> set[str]:
        return self.roles[column.casefold()] | self.roles["*"]

    def visit(self, node: Any, role: str = "shown") -> None:
        if isinstance(node, list):
            for each in node:
                self.visit(each, role)
        if not isinstance(node, dict):
            return
        kind, form, function = node.get("class"), str(node.get("type")), node.get("function_name", "").lower()
        operands = _operands(node)
        texts = {text for each in operands if (text := _string(each)) is not None}
        self.texts |= texts
        if kind == "COLUMN_REF":
            self.roles[name := node["column_names"][-1].casefold()].add(role)
            self.aliases += [(node["alias"].casefold(), name)] * bool(node["alias"])
        elif kind in ("STAR", "POSITIONAL_REFERENCE") or form == "SHOW_REF" or node.get("ref_type") == "NATURAL":
            self.roles["*"].add("ordered" if node.get("show_type") == "SUMMARY" else role)
        elif function in _READERS or (kind == "CAST" and node["type_expr"].get("type_name", "").upper() in _TEXT):
            role = "raw"
        elif function == "count" or form.startswith("OPERATOR_IS_"):
            role = "counted"
        elif function.rpartition("_")[2] in ("min", "max") or (texts and _is_range(node)):
            role = "ordered"
            for each in operands:
                self.bounds[each.get("column_names", [""])[-1].casefold()] |= texts
        elif texts or (form == "COMPARE_EQUAL" and all(each["class"] == "COLUMN_REF" for each in operands)):
            role = "matched"
        elif kind == "SUBQUERY" or form.endswith("_NODE"):
            role = "computed" if kind else role
        elif kind:
            role = "summed" if function in ("sum", "avg") or role == "summed" else "computed"
        for name in node.get("using_columns", []):
            self.roles[name.casefold()].add("matched")
        if node.get("column_name_alias"):
            self.roles["*"].add("computed")
        for order in (order["expression"] for each in node.get("modifiers", []) for order in each.get("orders", [])):
            if order["class"] == "CONSTANT" or order["class"] == "STAR":  # ORDER BY 2, or ALL
                items, place = node.get("select_list", [_STAR]), str(order.get("literal", {}).get("text"))
                is_known = place.isdigit() and all(each["class"] != "STAR" for each in items)
                self.visit(items[int(place) - 1 : int(place)] if is_known else items, "ordered")
        for key, child in node.items():
            if key == "orders":
                self.visit([each for each in child if each["expression"]["class"] != "STAR"], "ordered")
            else:
                self.visit(child, "shown" if key in ("from_table", "group_expressions", "partitions") else role)


def _operands(node: dict[str, Any]) -> list[dict[str, Any]]:
    sides = [node[key] for key in ("left", "right", "input", "lower", "upper") if key in node]
    found = sides + node.get("children", []) + [each["expression"] for each in node.get("arguments", [])]
    return found if "class" in node else []


def _string(node: dict[str, Any]) -> str | None:
    return str(node["literal"].get("text", "")) if node.get("literal", {}).get("kind") == "STRING" else None


def _is_range(node: dict[str, Any]) -> bool:
    return any(word in str(node.get("type")) for word in ("THAN", "BETWEEN"))


def with_typed_bounds(connection: DuckDBPyConnection, sql: str) -> str:
    """In `month < '10月'`, gives the text the column's own type, or DuckDB would compare letter by letter."""
    tree = parse(connection, sql)
    for node in [node for node in walk(tree) if isinstance(node, dict) and _is_range(node)]:
        texts = [each for each in _operands(node) if _string(each) is not None]
        other = next((each for each in _operands(node) if _string(each) is None), None)
        for text in texts if other else []:
            cast = parse(connection, "SELECT cast_to_type(1, 2)")["statements"][0]["node"]["select_list"][0]
            cast["arguments"][0]["expression"], cast["arguments"][1]["expression"] = dict(text), other
            text.clear()
            text.update(cast)
    return str(connection.execute(f"SELECT json_deserialize_sql({literal(json.dumps(tree))})").fetchall()[0][0])


def parse(connection: DuckDBPyConnection, sql: str) -> Any:
    return json.loads(connection.execute(f"SELECT json_serialize_sql({literal(sql)})").fetchall()[0][0])


def check(connection: DuckDBPyConnection, sql: str, is_known: Callable[[str], object]) -> Uses:
    """Refuses all but one SELECT that reads no more than the known tables."""
    tree = parse(connection, sql)
    if tree["error"] and tree["error_type"] == "parser":
        hint = ' Write a column name that has spaces or signs in double quotes: "unit price".'
        raise ToolError(f"SQL error: {tree['error_message']}.{hint}")
    if tree["error"] or len(tree["statements"]) != 1:
        raise ToolError("Queries are read-only. Send exactly one SELECT, such as: SELECT * FROM data LIMIT 5")
    nodes = [node for node in walk(tree) if isinstance(node, dict)]
    uses = Uses()
    for node in nodes:
        if node.get("type") == "TABLE_FUNCTION" and node["function"]["function_name"].lower() not in _TABLE_FUNCTIONS:
            raise ToolError(f"{node['function']['function_name']}() is not available. Write FROM data.")
        if node.get("type") == "BASE_TABLE":
            schema, name = node.get("schema_name", "").casefold(), node["table_name"].casefold()
            # DuckDB takes an unknown name with a dot for a file, and would read it with none of our care.
            is_file = "." in name and not is_known(name)
            if is_file or schema not in ("", "main", "information_schema"):
                raise ToolError("A query reads only the files given as path and join. Write FROM data.")
            uses.tables.add("*" if schema == "information_schema" or name in _CATALOGUES else name)
    uses.visit(tree)
    if "pragma_table_info" in sql.lower() or (not uses.tables and any("show_type" in node for node in nodes)):
        uses.tables.add("*")
    rows = {str(node.get("alias") or node["table_name"]).casefold() for node in nodes if "table_name" in node}
    if "*" in uses.tables or rows & uses.roles.keys():  # a table's name stands for its whole row
        uses.roles["*"].add("shown")
    for alias, name in uses.aliases * 2:  # twice, for an alias of an alias
        uses.roles[name] |= uses.roles[alias]
        uses.bounds[name] |= uses.bounds[alias]
    return uses


def walk(node: Any) -> Iterator[Any]:
    yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from walk(child)
