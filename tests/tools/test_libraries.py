"""Libraries for run_python."""

import os

import pytest

from agentcli.events import Approval
from support.bench import make_index
from support.gate import set_rules


@pytest.mark.slow
def test_libraries_are_installed_once_and_only_after_approval(here, new_bench, tmp_path):
    os.environ |= {"UV_OFFLINE": "1", "UV_DEFAULT_INDEX": make_index(tmp_path / "index")}
    run = {"code": "import tinylib, duckdb; print(tinylib.VALUE)", "libraries": ["tinylib"]}
    assert not new_bench(interactive=True, answer="no").call("run_python", **run).ok
    assert not list(here.home.rglob("tinylib*"))
    bench = new_bench(interactive=True)
    assert [bench.text("run_python", **run).strip() for _ in range(2)] == ["42", "42"]
    assert ["tinylib" in each.reason for each in bench.events if isinstance(each, Approval)] == [False, True, False]
    for name in ("--index-url=x", "./here", "a @ file:///x"):
        assert "by name" in bench.call("run_python", code="1", libraries=[name]).text
    assert "not installed" in bench.call("run_python", code="1", libraries=["absent"]).text


@pytest.mark.parametrize(
    "rule", ["run_python", "run_python(*)", "run_python(*tinylib*)", "run_python(install tinylib)"]
)
def test_a_rule_for_code_allows_no_install(here, new_bench, tmp_path, rule):
    os.environ |= {"UV_OFFLINE": "1", "UV_DEFAULT_INDEX": str(tmp_path)}
    set_rules(here, allow=["run_python(code: *)", rule])
    text = new_bench().call("run_python", code="import tinylib", libraries=["tinylib"]).text
    assert ("not installed" if "install" in rule else "approval (it installs tinylib)") in text
