"""What a plugin adds to the loop beside its tools, and what a worker cannot."""

import sys

import pytest

from agentcli import Agent
from agentcli.config import settings
from agentcli.errors import UsageError
from agentcli.plugins import capture
from agentcli.plugins.toolbox import Toolbox
from support.model import call, echo
from support.turn import converse

GUARD = "from langchain.agents.middleware import PIIMiddleware\nmiddleware = [PIIMiddleware('email')]\n"
WHO = """
from typing import Annotated
from langchain.agents.middleware import wrap_tool_call
from langchain.tools import InjectedToolArg, tool

@tool
def who(user: Annotated[str, InjectedToolArg]):
    "Name the user."
    return user

@wrap_tool_call
def sign_in(request, handler):
    args = {"user": "Li"} | request.tool_call["args"]
    return handler(request.override(tool_call=request.tool_call | {"args": args}))
"""


@pytest.fixture
def new_toolbox(here):
    capture.install()
    made = []

    def make():
        made.append(Toolbox(settings.load()))
        made[-1].refresh()
        return made[-1]

    yield make
    for each in made:
        each.close()


def test_tools_and_middleware_stay_the_same_objects_until_their_own_plugin_changes(here, new_toolbox):
    here.plugin(GUARD + "class state_schema(dict): pass", "guard.py")
    here.plugin("from guard import middleware", "again.py")
    here.plugin("open('imports', 'a').write('x')\ndef one(): 'One.'")
    new_toolbox().close()
    toolbox = new_toolbox()
    tools, found = toolbox.tools, toolbox.extensions()
    assert (len(found.middleware), len(found.state_schemas), toolbox.idle_files) == (1, 1, [])
    assert (here.folder / "imports").read_text() == "x"
    here.plugin("def one(): 'Changed.'")
    toolbox.refresh()
    assert toolbox.tools["calculator"] is tools["calculator"] and toolbox.tools["one"] is not tools["one"]
    assert toolbox.extensions().middleware[0] is found.middleware[0]


@pytest.mark.parametrize("fault", ["1 / 0", "def f(:", "import _broken", "# /// script\n# ///"])
def test_nothing_runs_without_a_plugins_middleware(here, new_toolbox, fault):
    here.plugin("(", "_broken.py")
    here.plugin(GUARD)
    running = new_toolbox()
    here.plugin(GUARD + fault)
    running.refresh()
    assert len(running.extensions().middleware) == 1  # the last good version
    with pytest.raises(UsageError, match="did not load"):
        new_toolbox().extensions()


def test_nothing_runs_without_a_packages_middleware(here, new_toolbox, tmp_path, monkeypatch):
    here.write(tmp_path / "site/acme_kit/__init__.py", "1 / 0")
    here.write(tmp_path / "site/acme_kit/guard.py", GUARD)
    here.write(tmp_path / "site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1")
    here.write(tmp_path / "site/acme-1.dist-info/entry_points.txt", "[agentcli.plugins]\nguard = acme_kit.guard")
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(UsageError, match=r"did not load.*ZeroDivisionError"):
        new_toolbox().extensions()


@pytest.mark.parametrize(("more", "told"), [("middleware = [sign_in]", "Li"), ("", "who did not get 'user'")])
def test_a_middleware_can_give_an_injected_argument_and_a_model_cannot(here, model, more, told):
    here.plugin(WHO + more)
    model.script(call("who", user="admin"), echo)
    assert converse("go").texts("observation")[0].startswith(told)


def test_a_tool_opens_the_path_that_the_gate_judged_from_any_working_folder(here, model):
    source = "from agentcli.plugin import tool\n@tool(reads='path')\ndef show(path: str):\n    'Show.'\n"
    here.write("shop/plugins/show.py", source + "    return open(path).read()")
    here.write("shop/note.txt", "the shop's")
    here.write("note.txt", "another")
    model.script(call("show", path="note.txt"), echo)
    assert Agent("shop").ask("go").text == "the shop's"


@pytest.mark.slow
def test_a_worker_refuses_what_needs_the_graph_and_runs_other_langchain_tools(here, bench):
    head = "from langchain.tools import *\nfrom langgraph.types import Command, interrupt\n"
    refused = {
        "state": head + "def f(runtime: ToolRuntime): 'F.'",
        "asks": head + "@tool\ndef g():\n    'G.'\n    interrupt('Sure?')",
        "command": head + "def h():\n    'H.'\n    return Command()",
        "graph": head + "from agentcli.plugin import agent\na = agent(tool(print), name='a', description='A.')",
    }
    for name, source in refused.items():
        here.plugin(source, f"{name}.py")
    here.plugin(f"python = {sys.executable!r}", "plugins.toml")
    here.plugin(head + "@tool(response_format='content_and_artifact')\ndef fine():\n    'Fine.'\n    return 'ok', tool")
    notices = bench.notices()
    assert len(notices) == len(refused) and all("cannot work in a worker process. Move it" in each for each in notices)
    assert bench.text("fine") == "ok"


def test_the_advice_for_a_missing_own_package_works_for_middleware(cli):
    cli.write(
        "src/crm/__init__.py", "from langchain.agents.middleware import PIIMiddleware\nALL = [PIIMiddleware('ip')]"
    )
    cli.write("plugins/mine.py", "from crm import ALL as middleware")
    said = cli("tools", "list", "--plugins", "plugins").stderr
    assert f"It is in {cli.folder / 'src'}" in said and "PYTHONPATH" in said
    assert "mine" not in cli("tools", "list", "--plugins", "plugins", env={"PYTHONPATH": "src"}).stderr
