"""mcp.json, and the commands that edit it."""

import json
import stat

import pytest
from typer.testing import CliRunner

from agentcli.cli.mcp import app
from agentcli.config import settings, trust
from agentcli.errors import UsageError
from agentcli.mcp import servers
from support.servers import sample


def mcp(*args):
    return CliRunner().invoke(app, args, catch_exceptions=False).output


def test_add_list_and_remove(cli):
    entry = sample()
    cli("mcp", "add", "商店", "--env", "A=b=c", "--allow", "add", "--", entry["command"], *entry["args"])
    file = cli.home / "mcp.json"
    assert json.loads(file.read_text()) == {
        "mcpServers": {"商店": entry | {"env": {"A": "b=c"}, "autoApprove": ["add"]}}
    }
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    name, _, count, status = cli("mcp", "list").stdout.splitlines()[1].split("\t")
    assert (name, count, status) == ("商店", "10", "ok")
    assert "Did you mean '商店'" in cli("mcp", "remove", "商店x", code=2).stderr
    cli("mcp", "remove", "商店")
    assert "no MCP servers" in cli("mcp", "list").stdout


def test_add_keeps_the_rest_of_the_file_and_takes_commands_as_typed(here):
    file = here.write(here.home / "mcp.json", '{"theme": "dark", "servers": {"old": {"command": "x", "note": 1}}}')
    script = here.write("server.py", "")
    mcp("add", "a", "npx", "-y", "thing")
    mcp("add", "b", "python server.py --name 'x y'")
    mcp("add", "c", "http://localhost:1/mcp?key=hidden", "--header", "Authorization: Bearer ${T}")
    assert json.loads(file.read_text()) == {
        "theme": "dark",
        "servers": {
            "old": {"command": "x", "note": 1},
            "a": {"command": "npx", "args": ["-y", "thing"]},
            "b": {"command": "python", "args": [str(script), "--name", "x y"]},
            "c": {"url": "http://localhost:1/mcp?key=hidden", "headers": {"Authorization": "Bearer ${T}"}},
        },
    }
    assert "hidden" not in mcp("list", "--no-check", "--json")
    before = file.read_bytes()
    for wrong in (["a", "x"], ["d", "ftp://x"], ["d", "--env", "A", "x"], ["d", "--typo", "x"], ["d", "'x"]):
        with pytest.raises(UsageError):
            mcp("add", *wrong)
    assert file.read_bytes() == before


def test_a_project_applies_only_once_trusted(here):
    assert "agentcli trust" in mcp("add", "--project", "mine", "--", "touch", "ran")
    assert "mcp.json" in here("mcp", "list").stderr and not (here.folder / "ran").exists()
    trust.trust(here.folder)
    mcp("add", "mine", "the-user's", "own")
    assert servers.configured(settings.load())["mine"].command == "touch"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_file_as_editors_save_it(here, encoding):
    text = '{\r\n"mcpServers": {"天气服务": {"command": "x", "args": ["${CITY:-北京}", "${workspaceFolder}", 5]}}}'
    (here.home / "mcp.json").write_bytes(text.encode(encoding))
    assert servers.configured(settings.load())["天气服务"].args == ["北京", str(here.folder), "5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"mcpServers": { /* a\nb */\n"a": {"command": "x"} "b": {}}}', "line 3.*a comma between items"),
        ('{"mcpServers": {"a": {"command": "C:\\Users"}}}', "doubled backslashes"),
        ("[]", "must look like"),
        ('{"mcpServers": []}', "must look like"),
        ('{"a": {"command": "x"}}', "must look like"),
        ('{"mcp_servers": {"a": {"url": "x"}}}', "must look like"),
    ],
)
def test_a_broken_file_is_named_and_never_overwritten(here, text, message):
    file = here.write(here.home / "mcp.json", text)
    with pytest.raises(UsageError, match=f"mcp.json.*{message}"):
        mcp("add", "b", "y")
    assert file.read_text() == text


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("npx", "must be an object"),
        ({}, 'either a "command" or a "url"'),
        ({"command": ["npx", "x"]}, '"command" must hold only text'),
        ({"command": "x", "args": "-y"}, '"args" must be a list'),
        ({"command": "x", "env": ["A=1"]}, '"env" must be an object'),
        ({"command": "x", "env": {"A": "${input:api-key}"}}, "only ${NAME}"),
        ({"command": "x", "envFile": "absent.env"}, "absent.env, is not there"),
        ({"command": "x", "excludeTools": "rm"}, '"excludeTools" must be a list'),
        ({"url": "http://localhost", "oauth": {"grant": "client_credentials"}}, 'needs a "clientId"'),
        ({"url": "localhost:80"}, "must be whole"),
        ({"url": "http://localhost", "type": "ws"}, '"type" must be'),
        ({"url": "http://localhost", "headers": {"A": "b\nC: d"}}, "printable ASCII"),
    ],
)
def test_a_broken_entry_is_that_server_alone(here, entry, message):
    here.write(here.home / "mcp.json", json.dumps({"mcpServers": {"bad": entry, "good": {"command": "x"}}}))
    found = servers.configured(settings.load())
    assert message in found["bad"].problem and not found["good"].problem


def test_a_file_of_another_client_is_read_and_keeps_its_comments(here, monkeypatch):
    monkeypatch.setenv("CITY", "Oslo")
    here.write(here.home / "shop.env", "A=from the file\nB=loses\n")
    text = """// mine, "for work"
    {"inputs": [], "servers": { /* two */
        "gone": {"url": "http://localhost/a//b,}"} /* stays */ ,
        "shop": {
            "type": "local", "command": "x", "args": ["${userHome}${/}a", "${workspaceFolderBasename}",], // why
            "envFile": "shop.env", "env": {"B": "$CITY", "C": "pa$CITY"},
            "includeTools": ["git_*"], "disabledTools": ["git_push"], "excludeTools": ["git_re*"],
        },
    }}"""
    file = here.write(here.home / "mcp.json", text)
    assert servers.configured(settings.load())["gone"].url == "http://localhost/a//b,}"
    mcp("add", "new", "y")
    mcp("remove", "gone")
    found = servers.configured(settings.load())
    shop = found["shop"]
    assert list(found) == ["new", "shop"] and shop.args == [f"{here.home.parent}/a", "work"]
    assert shop.env == {"A": "from the file", "B": "Oslo", "C": "pa$CITY"}
    assert list(filter(shop.includes, ["git_log", "git_push", "git_reset", "rm"])) == ["git_log"]
    assert all(comment in file.read_text() for comment in ("// mine", "/* two */", "/* stays */", "// why"))
    for text in ("// nothing yet", "{} // nothing yet", '{"mcpServers": {}} // nothing yet'):
        file.write_text(text)
        mcp("add", "new", "y")
        assert list(servers.configured(settings.load())) == ["new"] and "// nothing yet" in file.read_text()


def test_a_whole_line_as_the_command_and_other_clients_switches(here):
    spaced = here.write("sh my server", "")
    entries = {
        "line": {"command": "sh -c 'a b'", "args": ["c"], "env": {"UNSET": None, "PORT": 1}},
        "path": {"command": spaced.name},
        "off": {"baseUrl": "http://localhost:1/mcp", "isActive": False},
        "quoted": {"command": "x", "disabled": "true"},
    }
    here.write(here.home / "mcp.json", json.dumps({"mcpServers": entries}))
    line, path, off, quoted = servers.configured(settings.load()).values()
    assert (line.command, line.args, line.env) == ("sh", ["-c", "a b", "c"], {"PORT": "1"})
    assert path.command == spaced.name and (off.disabled, off.shown) == (True, "http://localhost:1/mcp")
    assert "true or false" in quoted.problem
