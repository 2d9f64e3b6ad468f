"""Plugins that run on another Python: a PEP 723 header's, or the one that their folder names."""

import json
import os
import subprocess
import sys

import pytest

from agentcli.events import Approval, Table
from support.bench import make_index
from support.program import wait_until

HEADER = '# /// script\n# dependencies = ["tinylib"]\n# ///\n'
VALUE = '''
import tinylib

def value(plus: int = tinylib.VALUE):
    """Give the value."""
    return tinylib.VALUE + plus
'''
RUN = '''
import os, pathlib, subprocess, sys, threading, time
from agentcli.plugin import Context, Result, Table, tool
both = threading.Barrier(2, timeout=30)

@tool
def run(code: str, context: Context):
    """Run."""
    return eval(code)

@tool(timeout=1)
def hang():
    """Hang."""
    sum(range(10**15))
'''


@pytest.fixture
def index(here, tmp_path, monkeypatch):
    """uv can reach nothing but the test's own folders."""
    here.env["UV_OFFLINE"] = os.environ["UV_OFFLINE"] = "1"
    return make_index(tmp_path / "index")


@pytest.fixture
def mirror(here, index):
    here.env["UV_DEFAULT_INDEX"] = os.environ["UV_DEFAULT_INDEX"] = index


@pytest.fixture
def named(here):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", here.folder / ".venv"], check=True)
    here.plugin('python = "../../work/.venv"\npaths = ["../../work"]', "plugins.toml")
    return here.plugin(RUN, "run.py")


def is_gone(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.startswith("Z")


def test_an_environment_is_built_once_and_only_after_approval(here, new_bench, mirror):
    here.plugin(HEADER + VALUE)
    refusing = new_bench(interactive=True, answer="no")
    assert refusing.specs()["value"].parameters["properties"] == {"plus": {"type": "integer"}}
    assert "refused" in refusing.call("value").text
    assert not list(here.home.rglob("tinylib*"))
    bench = new_bench(interactive=True)
    assert [each.text for each in bench.together(("value", {"plus": 1}), ("value", {}))] == ["43", "84"]
    [question] = [event for event in bench.events if isinstance(event, Approval)]
    assert "tinylib" in question.reason
    assert new_bench().text("value", plus=2) == "44"
    assert "tinylib" not in sys.modules and os.listdir(here.home / "plugins") == ["mine.py"]
    here.plugin(HEADER.replace("tinylib", "tinylib>=1") + VALUE)
    assert "needs the user's approval" in new_bench().call("value").text


def test_a_helper_runs_in_the_environment_of_the_file_that_imports_it(here, new_bench, mirror):
    here.plugin('import tinylib\ndef get():\n    "Doc."\n    return tinylib.VALUE', "client.py")
    here.plugin(HEADER + 'import client\ndef value():\n    "Doc."\n    return client.get()')
    bench = new_bench(yes=True)
    assert bench.text("value") == "42" and bench.notices() == []


def test_a_plugin_keeps_its_tools_when_one_with_an_environment_imports_it(here, bench):
    here.plugin('import json\ndef get():\n    "Doc."\n    return 1', "client.py")
    here.plugin(HEADER + 'import client\ndef value():\n    "Doc."')
    assert bench.specs().keys() == {"get", "value"}


def test_the_commands_need_yes_to_build(cli, mirror):
    cli.plugin("").write_bytes((HEADER + VALUE).replace("\n", "\r\n").encode("utf-8-sig"))
    assert "--yes" in cli("tools", "call", "value", code=1).stderr
    listed = {each["name"]: each for each in json.loads(cli("tools", "list", "--json", "--yes").stdout)}
    assert listed["value"]["parameters"]["properties"]["plus"]["default"] == 42
    assert cli("tools", "call", "value", "plus=1").stdout == "43\n"


@pytest.mark.parametrize("way", ["PIP_INDEX_URL", "pip.conf", "find-links", "uv.toml over pip", "header"])
def test_the_users_mirror_is_honoured(here, new_bench, index, tmp_path, way):
    header = HEADER
    if way == "PIP_INDEX_URL":
        os.environ[way] = index
    elif way == "pip.conf":
        here.write(tmp_path / ".config/pip/pip.conf", f"[global]\nindex_url = {index}\n")
    elif way == "find-links":
        os.environ.update(PIP_FIND_LINKS=f"{tmp_path}/gone {tmp_path}/index/tinylib", PIP_NO_INDEX="1")
    elif way == "header":
        header = HEADER.replace("# ///\n", f'# [[tool.uv.index]]\n# url = "{index}"\n# ///\n')
    else:
        os.environ["PIP_INDEX_URL"] = here.folder.as_uri()
        here.write(tmp_path / ".config/uv/uv.toml", f'[[index]]\nurl = "{index}"\ndefault = true\n')
    here.plugin(header + VALUE)
    assert new_bench(yes=True).text("value", plus=0) == "42"


def test_a_failed_build_and_a_missing_import_say_what_to_do(here, new_bench, mirror):
    file = here.plugin(HEADER.replace("tinylib", "tinylob") + VALUE)
    bench = new_bench(yes=True)
    failed = bench.call("value")
    assert not failed.ok and f"{file}:1: cannot build" in failed.text and "tinylob" in failed.text
    here.plugin(HEADER + "import yaml\n" + VALUE)  # which agentcli's own Python has
    assert 'likely "pyyaml", to `dependencies`' in bench.call("value").text
    here.plugin(HEADER + VALUE)
    assert bench.text("value") == "84"


def test_langchain_tools_are_outlined_without_running_the_file(here, bench):
    here.plugin(HEADER + """
import tinylib
from langchain_core.tools import tool
from pydantic import BaseModel, Field
open("ran", "w").close()
CLIENT = tinylib.connect()

class Query(BaseModel):
    city: str = Field(description="Where")

@tool("Lookup", description="Look up.", args_schema=Query)
@tinylib.retry(3)
def lookup(city): ...
""")  # fmt: skip
    assert bench.specs()["Lookup"].parameters["properties"] == {"city": {"type": "string", "description": "Where"}}
    assert not (here.folder / "ran").exists()


def test_a_named_interpreter_imports_the_users_project_and_reloads_in_place(here, bench, named):
    project = here.write("myapp.py", "N = 1")
    here.plugin('import myapp\ndef number():\n    "Doc."\n    return myapp.N')
    pid = bench.text("run", code="os.getpid()")
    assert bench.text("run", code="sys.prefix") == str(here.folder / ".venv")
    assert bench.text("number") == "1"
    project.write_text("N = 2")
    assert bench.text("number") == "2"
    project.write_text("N = (")
    assert bench.text("number") == "2" and f"{project}:1" in bench.notices()[-1]
    assert bench.text("run", code="os.getpid()") == pid
    bench.close()
    wait_until(lambda: is_gone(pid))


def test_installing_a_missing_package_fixes_the_plugin(here, bench, named):
    here.plugin(VALUE)
    assert f'"tinylib", for {here.folder}/.venv/bin/python' in bench.notices()[0]
    here.write(next(here.folder.glob(".venv/lib/*/site-packages")) / "tinylib.py", "VALUE = 1")
    assert bench.text("value") == "2"


def test_a_worker_has_the_whole_plugin_api(here, new_bench, named):
    here.config("[tools.run]\nday = 2026-01-02")
    bench = new_bench(interactive=True, answer="no")
    assert bench.text("run", code="context.config") == '{"day": "2026-01-02"}'
    assert bench.text("run", code="context.config_folder") == str(here.home)
    assert bench.text("run", code="context.may_read(context.path('.env'))") == "false"
    assert "refused" in bench.call("run", code="context.approve('it pays')").text
    shown = bench.call("run", code="print('said') or Result('text', Table(['a'], [[pathlib.Path('b')]]))")
    assert (shown.printed, shown.display) == ("said\n", Table(["a"], [["b"]]))
    assert bench.call("run", code="1 / 0").location == f"{named}:9 in run\nreturn eval(code)"
    assert all(each.ok for each in bench.together(*[("run", {"code": "both.wait()"})] * 2))
    assert len(bench.text("run", code="os.write(1, b'raw') * 'x' * 1_000_000")) == 3_000_000


def test_a_worker_that_hangs_is_killed_and_one_that_dies_is_replaced(bench, named):
    pids = json.loads(bench.text("run", code="[os.getpid(), subprocess.Popen(['sleep', '600']).pid]"))
    assert "Timed out" in bench.call("hang").text
    wait_until(lambda: all(is_gone(str(pid)) for pid in pids))
    assert "ended (exit code 3)" in bench.call("run", code="os._exit(3)").text
    assert bench.text("run", code="1") == "1"


def test_a_worker_ends_with_a_killed_agent(cli, named):
    agent = cli.start("tools", "call", "run", "pathlib.Path('pid').write_text(str(os.getpid())) and time.sleep(600)")
    pid = wait_until(lambda: (cli.folder / "pid").exists() and (cli.folder / "pid").read_text())
    agent.kill()
    wait_until(lambda: is_gone(pid))


@pytest.mark.parametrize(
    ("text", "told"),
    [('python = "nowhere"', "there is no Python at"), ('pyton = "x"', "Did you mean 'python'"), ("python = ", "TOML")],
)
def test_a_wrong_interpreter_is_reported_once(here, bench, text, told):
    here.plugin(text, "plugins.toml")
    here.plugin(RUN, "a.py")
    here.plugin(RUN, "b.py")
    [notice] = bench.notices()
    assert "plugins.toml" in notice and told in notice
