import json

import pytest

from agentcli.errors import UsageError
from agentcli.middleware.output_schema import load
from support.model import call, say, text_of

CLASSES = """
    from typing import TypedDict
    from pydantic import BaseModel, field_validator

    class Typed(TypedDict):
        city: str
        temp: float

    class Checked(BaseModel):
        city: str
        temp: float

        @field_validator("temp")
        @classmethod
        def plausible(cls, temp):
            assert temp < 60, "too hot"
            return temp
"""
SCHEMA = {"properties": {"city": {"type": "string"}, "temp": {"type": "number"}}, "required": ["city", "temp"]}


@pytest.mark.parametrize("given", ["city, temp float", "city，temp: float", "s.json", "m.py:Typed", "m.py:Checked"])
def test_every_form_takes_what_fits_and_says_what_does_not(cli, given):
    cli.write("m.py", CLASSES)
    (cli.folder / "s.json").write_text(json.dumps(SCHEMA, indent=1), encoding="utf-16", newline="\r\n")
    schema = load(given, cli.folder)
    assert schema.checked('Here:\n```json\n{"city": "北京", "temp": 3}\n```') == '{"city": "北京", "temp": 3}'
    for wrong in ('{"city": "x"}', '{"city": "x", "temp": "3"}', '{"city": "x", "temp": NaN}', "warm"):
        with pytest.raises(ValueError):
            schema.checked(wrong)


@pytest.mark.parametrize(
    ("given", "remedy"),
    [("temp flaot", "'float'"), ("gone.json", "gone.json"), ("m.py:Typd", "'Typed'"), ('{"type": 3}', "JSON Schema")],
)
def test_a_bad_schema_names_its_fault(cli, given, remedy):
    cli.write("m.py", CLASSES)
    with pytest.raises(UsageError, match=remedy):
        load(given, cli.folder)


def test_a_wrong_answer_is_corrected_with_the_class_s_own_validator(cli, model):
    cli.write("m.py", CLASSES)
    model.script(call("calculator", expression="9"), say('{"city": "x", "temp": 90}'), say('{"city": "x", "temp": 9}'))
    assert json.loads(cli("ask", "--schema", "m.py:Checked", "q").stdout) == {"city": "x", "temp": 9}
    assert "too hot" in text_of(model.requests[-1]["messages"][-1])
    assert not any("tool_choice" in request for request in model.requests)


def test_an_answer_that_never_fits_exits_1_with_nothing_on_stdout(cli, model):
    model.respond = lambda request: say("It is warm.")
    ran = cli("ask", "--schema", "temp float", "q", code=1)
    assert ran.stdout == "" and "schema" in ran.stderr and len(model.requests) == 4


@pytest.mark.parametrize("depth", [400, 100_000])
def test_a_deeply_nested_schema_is_refused(cli, depth):
    cli.write("deep.json", '{"items":' * depth + "{}" + "}" * depth)
    assert "levels deep" in cli("ask", "--schema", "deep.json", "go", code=2).stderr


def test_a_class_imports_what_is_beside_it_as_a_plugin_does(cli, model):
    cli.write("mine/calendar.py", "raise SystemExit('this must hide no library')")
    cli.write("mine/_units.py", "Degrees = float")
    cli.write("mine/shapes.py", "import calendar, pydantic\nfrom _units import Degrees\n"
              "class Report(pydantic.BaseModel):\n    temp: Degrees")  # fmt: skip
    model.script(say('{"temp": 3.5}'))
    assert cli("ask", "--schema", "mine/shapes.py:Report", "go").stdout == '{"temp": 3.5}\n'
