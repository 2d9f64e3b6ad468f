"""`agentcli init`, `agentcli tools`, /call and /rerun."""

import json
from dataclasses import replace

import pytest

from agentcli.errors import UsageError
from agentcli.workbench.checks import is_own
from agentcli.workbench.difference import difference
from agentcli.workbench.typed_arguments import from_line, from_words
from support.model import call, calls, echo, refuse, say

NO_MODEL = {"AGENTCLI_BASE_URL": None, "AGENTCLI_MODEL": None, "AGENTCLI_API_KEY": None}
ADD = '''
    def add(a: int, b: int):
        """Add two numbers.

        Args:
            a: One.
            b: The other.
        """
        print("adding")
        return {"sum": a + b}
'''


def test_from_an_empty_folder_to_a_working_tool_with_no_model(cli):
    cli.env = cli.environment(NO_MODEL)
    cli("init")
    cli("tools", "new", "say-it")
    file = cli.folder / "plugins/say_it.py"
    assert cli("tools", "call", "say_it", "text=007", "--args", '{"times": 2}').stdout == "007 007\n"
    assert cli("tools", "check").stdout == "Tools checked: 1. Problems: none.\n"
    file.write_text("mine")
    assert "already has" in cli("tools", "new", "say_it", code=2).stderr and file.read_text() == "mine"
    assert "cannot name a function" in cli("tools", "new", "../up", code=2).stderr


def test_init_suggests_one_command_a_line(cli):
    assert cli("init", "my shop").stdout.endswith("Next:\n  cd 'my shop'\n  agentcli tools new NAME\n")


def test_init_trusts_nothing_that_was_there_unasked_and_replaces_nothing(cli):
    cli.write("plugins/theirs.py", "open('ran', 'w').close()")
    config = cli.write("config.toml", "title = 'site'")
    assert "agentcli trust" in cli("init", code=2).stderr
    assert str(cli.home) in cli("tools", "new", "greet").stdout  # where it works at once
    assert "greet" in cli("tools", "list").stdout and not (cli.folder / "ran").exists()
    assert "another program's" in cli("init", "--yes").stdout and config.read_text() == "title = 'site'"


def test_list_shows_each_tool_and_then_needs_no_import(cli):
    file = cli.plugin(
        "from langchain_core.tools import tool\nprint('hi')\n@tool\ndef f(a: int, b=1):\n    '查\\x1b[2J询'"
    )
    cli.plugin("def f(:", "broken.py")
    first = cli("tools", "list")
    assert "f\ta: integer, b?: any\t查询\tuser mine.py\n" in first.stdout and "hi\n" not in first.stdout
    assert "broken.py:1: SyntaxError" in first.stderr
    second = cli("tools", "list", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    listed = {each["name"]: each for each in json.loads(second.stdout)}
    assert listed["f"]["location"] == f"{file}:3" and listed["f"]["parameters"]["required"] == ["a"]
    assert listed["calculator"]["source"] == "built-in"
    imported = {line.rpartition("|")[2].strip() for line in second.stderr.splitlines()}
    terminal = cli.terminal("tools", "list", columns=40)
    assert terminal.wait() == 0 and "user mine.py\n  f(a: integer, b?: any)\n      查询" in terminal.text
    assert "typer" in imported and not imported & {"langchain_core", "pydantic", "rich", "asyncio"}


def test_show_prints_what_the_model_is_sent(cli, model):
    cli.plugin(ADD.replace("add(", "加法("))
    model.script(say("hi"))
    cli("ask", "hi", "--tools", "加法")
    schema, _, size = cli("tools", "show", "加法").stdout.partition("\n\n")
    assert json.loads(schema) == model.requests[0]["tools"][0]["function"]
    assert "tokens" in size


def test_call_exit_codes_and_the_gate(cli):
    cli.plugin(ADD)
    assert "Missing argument 'b'" in cli("tools", "call", "add", "a=1", code=1).stderr
    assert "Did you mean 'add'" in cli("tools", "call", "ad", "1", code=2).stderr
    write = ("tools", "call", "write_file", "path=note.txt", "content=a=b")
    assert cli(*write, code=1).stdout == "" and not (cli.folder / "note.txt").exists()
    assert cli(*write, "--yes", "--json").events("observation")[0]["ok"]
    assert (cli.folder / "note.txt").read_text() == "a=b"


def test_check_finds_each_kind_of_fault(cli):
    cli.plugin(ADD, "a.py")
    cli.plugin("import constants" + ADD.replace("\n    ", "\n"), "b.py")
    cli.plugin("N = 1", "constants.py")
    cli.plugin("def forgot(): pass", "idle.py")
    cli.plugin("def f(:", "broken.py")
    cli.plugin(f'''
        from agentcli.plugin import tool
        @tool
        def bare(x): pass
        @tool(name="twice")
        def first(): "One."
        @tool(name="twice")
        def second(): "Two."
        @tool
        def readFile(): "{"long " * 1000}"
    ''')
    found = json.loads(cli("tools", "check", "--json", code=1).stdout)
    expected = [
        ("", "SyntaxError"), ("", "offers no tool"), ("add", "clashes with the tool at"), ("bare", "no description"),
        ("bare", "'x' is untyped"), ("bare", "'x' is undocumented"), ("twice", "clashes with the tool at"),
        ("readFile", "clashes with read_file"), ("readFile", "oversized"),
    ]  # fmt: skip
    for finding, (tool, words) in zip(found, expected, strict=True):
        assert finding["tool"] == tool and words in finding["problem"]


def test_check_passes_over_the_shipped_plugins_but_no_file_beside_them(bench):
    bench.specs()
    built_in = [tool.spec for tool in bench.agent.toolbox.tools.values()]
    assert built_in and not any(map(is_own, built_in))
    assert is_own(replace(built_in[0], plugin="dropped"))


def test_try_counts_choices_and_runs_nothing(cli, model):
    cli.plugin(ADD.replace('print("adding")', "open('ran', 'w')"))
    twice = calls(("add", {"a": 1, "b": 2}), ("add", {"a": 1, "b": 3}))
    model.script(call("add", a=1, b=2), twice, call("add", a=1), say("Three."), refuse(401, "expired"))
    ran = cli("tools", "try", "1 + 2?", "-n", "5", code=1)
    assert ran.stdout.splitlines()[1:] == [
        "add\t\t3/4\t75%", "add\ta=1\t3/4\t75%", "add\tb=2\t2/4\t50%", "add\tb=3\t1/4\t25%",
        "add\t(invalid: Missing argument 'b' (an integer).)\t1/4\t25%", "(no tool)\t\t1/4\t25%",
    ]  # fmt: skip
    assert "expired" in ran.stderr and not (cli.folder / "ran").exists()
    assert all(request == model.requests[0] for request in model.requests)


def test_rerun_shows_the_difference_and_leaves_the_conversation_alone(cli, model):
    file = cli.plugin(ADD)
    model.script(call("add", a=2, b=3), echo, say("Bye."))
    chat = cli.terminal("chat", columns=100, rows=40)
    chat.enter("go")
    assert "same as before" in chat.enter("/rerun 1")
    file.write_text(file.read_text().replace("a + b", "a * b"))
    shown = chat.enter("/rerun 1")
    assert "Reloaded mine.py." in shown and '-  "sum": 5' in shown and '+  "sum": 6' in shown
    assert '"sum": 42' in chat.enter("/call add a=6 b=7")
    assert "no call 9" in chat.enter("/rerun 9")
    chat.enter("thanks")
    assert [each["role"] for each in model.requests[-1]["messages"]].count("tool") == 1


SCHEMA = {"properties": {"text": {"type": "string"}, "items": {"type": "array"}, "any": {}}, "required": ["text"]}


@pytest.mark.parametrize(
    ("line", "args"),
    [
        ("text=it's 2 + 3 any=1.5", {"text": "it's 2 + 3", "any": 1.5}),
        ('text="a any=b" any="007"', {"text": "a any=b", "any": "007"}),
        ('items=["a b=c", "d"] text=1', {"items": ["a b=c", "d"], "text": "1"}),
        (r"text=C:\new\a.txt", {"text": r"C:\new\a.txt"}),
        ("text＝“北京”　any=NaN", {"text": "北京", "any": "NaN"}),
        ("text=select * from t where a=1 and b=2", {"text": "select * from t where a=1 and b=2"}),
        ("2 * 3", {"text": "2 * 3"}),
        ("""--args '{"text": "a"}'""", {"text": "a"}),
        ("", {}),
    ],
)
def test_arguments_as_people_type_them(line, args):
    assert from_line(line, SCHEMA) == args


def test_unclear_arguments_are_refused():
    assert from_line("a=1 c=2", {"properties": {"a": {"type": "integer"}}}) == {
        "a": 1,
        "c": 2,
    }  # for the tool to refuse
    with pytest.raises(UsageError, match="given twice"):
        from_words(["text=hello", "world"], SCHEMA)
    with pytest.raises(UsageError, match="as NAME=VALUE"):
        from_words(["1"], {"properties": {"a": {}, "b": {}}})
    with pytest.raises(UsageError, match="not valid JSON"):
        from_line("{'a': 1}", SCHEMA)


def test_a_difference_deep_in_a_long_result_is_shown():
    lines = [str(n) for n in range(100_000)]
    changed = difference("\n".join(lines), "\n".join(lines).replace("\n77777\n", "\nnew\n"))
    assert "-77777\n+new" in changed and len(changed) < 200
