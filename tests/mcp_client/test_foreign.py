"""Servers that others wrote."""

import json
import os
import subprocess

import pytest

from support.model import call, calls, echo, results, say
from support.program import wait_until
from support.servers import configure, foreign, free_port, is_listening
from support.teams import offered
from support.turn import converse

pytestmark = pytest.mark.slow


def test_time_git_and_everything_in_one_run(cli, model):
    configure(cli, **{name: {"command": foreign(f"mcp-server-{name}")} for name in ("time", "git", "everything")})
    subprocess.run(["git", "init", "-q"], cwd=cli.folder, check=True)
    cli.write("draft.txt", "")
    times = {"source_timezone": "UTC", "time": "01:30", "target_timezone": "Asia/Shanghai"}
    model.script(
        calls(
            ("convert_time", times), ("get_current_time", {"timezone": "Nowhere/Land"}),
            ("git_status", {"repo_path": str(cli.folder)}), ("echo", {"message": "你好"}),
            ("get-sum", {"a": 2, "b": 40}), ("get-resource-links", {"count": 1}), ("get-env", {}),
            ("trigger-long-running-operation", {"duration": 0.2, "steps": 2}),
        ),
        say('{"done": true}'),
    )  # fmt: skip
    ran = cli("ask", "go", "--yes", "--json", "--schema", "done bool")
    converted, unknown, status, echoed, total, links, variables, _ = results(model.requests[1])
    assert "T09:30:00+08:00" in converted and "Nowhere/Land" in unknown and "draft.txt" in status
    assert "你好" in echoed and "42" in total and "](demo://" in links and "AGENTCLI" not in variables
    assert sum(not event["ok"] for event in ran.events("observation")) == 1
    assert "(1 of 2)" in ran.events("output")[0]["text"]
    assert json.loads(ran.events("answer")[0]["text"]) == {"done": True}
    assert "search_tools" not in offered(model.requests[0])


@pytest.mark.parametrize(
    ("mode", "kind", "path"), [("streamableHttp", "http", "mcp"), ("sse", "sse", "sse"), ("sse", None, "sse")]
)
def test_everything_over_http_and_across_a_restart(here, model, mode, kind, path):
    command, port = [foreign("mcp-server-everything"), mode], free_port()

    def restart(_=None):
        here.close()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        here.started.append(subprocess.Popen(command, env=os.environ | {"PORT": str(port)}, **quiet))
        wait_until(lambda: is_listening(port))

    restart()
    configure(here, far={"type": kind, "url": f"http://127.0.0.1:{port}/{path}", "autoApprove": ["echo"]})
    model.script(*[call("echo", message="hello"), echo] * 3)
    first, _, third = converse("1", restart, "2", "3").texts("answer")
    assert first == third == "Echo: hello"
