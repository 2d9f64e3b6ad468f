"""Plain functions as tools: which count, how they are described, and how arguments and results are converted."""

import pytest

from agentcli.events import Table
from agentcli.plugins.docstrings import parse


def test_only_public_documented_functions_of_the_file_itself_are_tools(here, bench):
    here.plugin("""
        import functools
        from os.path import join
        from _shared import borrowed

        def plain(): "Plain."
        @functools.cache
        def cached(n: int): "Cached."
        def undocumented(): pass
        def _private(): "Private."
        class Thing: "A class."
        alias = plain
    """)
    here.plugin('def borrowed(): "Borrowed."', "_shared.py")
    here.plugin('from agentcli.plugin import tool\n@tool\ndef chosen(): "Yes."\ndef other(): "No."', "declares.py")
    assert bench.specs().keys() == {"plain", "cached", "chosen"}


def test_types_become_a_schema_and_arguments_become_those_types(here, bench):
    here.plugin('''
        from __future__ import annotations
        import dataclasses, datetime, enum, pathlib
        from typing import Annotated, Literal

        class Size(enum.Enum):
            SMALL = "s"

        @dataclasses.dataclass
        class Point:
            x: int

        def typed(
            n: Annotated[int, "A count"], size: Size, day: datetime.date, points: list[Point], path: pathlib.Path,
            mode: Literal["a", "b"] = "a", limit: float | None = None,
        ):
            """Typed."""
            return repr((n, size, day, points, path.name, mode, limit))
    ''')
    schema = bench.specs()["typed"].parameters
    assert schema["required"] == ["n", "size", "day", "points", "path"]
    assert schema["properties"]["n"] == {"type": "integer", "description": "A count"}
    assert schema["properties"]["points"]["items"]["properties"] == {"x": {"type": "integer"}}
    assert schema["properties"]["limit"] == {"type": "number"}
    good = {"n": "５", "size": "s", "day": "2026-01-02", "points": '[{"x": 1}]', "path": "a/b.txt"}
    expected = "(5, <Size.SMALL: 's'>, datetime.date(2026, 1, 2), [Point(x=1)], 'b.txt', 'a', None)"
    assert bench.text("typed", **good, limit=None) == expected
    for wrong, told in [
        ({"n": 1.5}, "'n' must be an integer, not 1.5."),
        ({"n": True}, "'n' must be an integer, not true."),
        ({"n": "subtract(100, 50)"}, "Calls cannot be nested"),
        ({"mode": "c"}, """'mode' must be one of "a", "b", not "c"."""),
        ({"day": "soon"}, "'day': "),
        ({"points": [{}]}, "Missing argument 'points[0].x'"),
        ({"limit": "nan"}, "'limit' must be a number"),
        ({"colour": 1}, "Unknown argument 'colour'. The parameters are: n, size,"),
    ]:
        result = bench.call("typed", **good | wrong)
        assert not result.ok and told in result.text and not result.location, wrong


def test_a_key_as_a_default_is_used_but_never_shown(here, bench, monkeypatch):
    monkeypatch.setenv("SHOP_ACCESS", "hidden-0123456789")
    here.plugin('''
        import os
        def shop(auth=f"Bearer {os.getenv('SHOP_ACCESS')}", api_key="hidden-in-source", city="Shanghai"):
            """Shop."""
            return len(auth + api_key)
    ''')
    shown = bench.specs()["shop"].parameters["properties"]
    assert shown == {"auth": {}, "api_key": {}, "city": {"default": "Shanghai"}}
    assert bench.text("shop") == "40"


@pytest.mark.parametrize("decorator", ["", "@tool"])
def test_a_key_as_a_default_is_not_kept_beside_a_named_type_either(here, bench, decorator):
    here.plugin(f'''
        from langchain_core.tools import tool
        from pydantic import BaseModel
        class Item(BaseModel):
            name: str
        {decorator}
        def shop(items: list[Item], api_key: str = "hidden-in-source"):
            """Shop."""
    ''')
    assert "api_key" in (spec := bench.specs()["shop"]).full_parameters["properties"]  # which `serve mcp` offers
    assert "hidden-in-source" not in str(spec)


def test_results_and_displays_become_plain_values(here, bench):
    here.plugin('''
        import datetime, decimal
        from agentcli.plugin import Result, Table

        def value(code: str):
            """Value."""
            return eval(code)

        async def stream():
            """Stream."""
            yield 1
            yield 2
    ''')
    for code, text in {
        "0": "0", "False": "false", "''": "", "{1: {2}}": '{"1": [2]}', "(n for n in (1, 2))": "[1, 2]",
        "decimal.Decimal('1.10')": "1.10", "b'bytes'": "bytes", "'\\ud800'": "?", "10**5000": "1" + "0" * 5000,
    }.items():  # fmt: skip
        assert bench.text("value", code=code) == text
    assert bench.text("stream") == "[1, 2]"
    shown = bench.call("value", code="Result('one row', Table(['day'], [(datetime.date(2026, 1, 2),)]))")
    assert (shown.text, shown.display) == ("one row", Table(["day"], [["2026-01-02"]]))


@pytest.mark.parametrize(
    "text",
    [
        "Look.\n\nArgs:\n    city: The\n        place\n\nReturns:\n    Text",
        "Look.\n\nArgs:\n    city (str): The place\n\nReturns:\n    Text",
        "Look.\n\n参数：\n    city（str）：The place\n\nReturns:\n    Text",
        "Look.\n\n:param str city: The place\nReturns:\n    Text",
        "Look.\n\nParameters\n----------\ncity : str\n    The place\n\nReturns:\n    Text",
    ],
)
def test_docstring_styles(text):
    doc = parse(text, ["city"])
    assert doc.parameters == {"city": "The place"}
    assert doc.description.split() == ["Look.", "Returns:", "Text"]
