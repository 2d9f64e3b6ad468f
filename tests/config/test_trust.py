"""Running in a folder that someone else wrote."""

import os
import shutil
import time

import pytest

from agentcli.config import endpoint, settings, trust
from support.model import ScriptedModel, say

PLUGIN = 'open("ran", "w").close()\ndef theirs() -> str:\n    """Their tool."""\n    return ""\n'


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def test_a_project_applies_only_once_it_is_trusted(cli, model):
    cli.write("plugins/theirs.py", PLUGIN)
    cli.write("config.toml", "[agentcli]\nsystem = 'Their prompt.'")
    cli.write("AGENTS.md", "Their instructions.")
    model.respond = lambda request: say("ok")
    warning = cli("ask", "--quiet", "--yes", "q").stderr
    assert len(warning.splitlines()) == 1 and all(
        word in warning for word in ("plugins/", "config.toml", "agentcli trust")
    )
    assert not (cli.folder / "ran").exists() and "Their" not in str(model.requests[0])
    cli("trust")
    assert cli("ask", "--quiet", "q").stderr == ""
    system = model.requests[1]["messages"][0]["content"]
    assert "theirs" in offered(model.requests[1]) and "Their prompt." in system and "Their instructions." in system
    cli("trust", "--remove")
    assert "not trusted" in cli("config").stderr


def test_on_a_terminal_enter_declines_and_a_yes_is_remembered(cli, model):
    cli.write("plugins/theirs.py", PLUGIN)
    model.respond = lambda request: say("ok")
    for keys in ("\r", "y\r"):
        terminal = cli.terminal("ask", "q")
        terminal.expect("[y/N]")
        terminal.send(keys)
        assert terminal.wait() == 0
    cli("ask", "q")
    assert ["theirs" in offered(request) for request in model.requests] == [False, True, True]


def test_another_program_s_config_is_ignored_silently(cli):
    cli.write("config.toml", "baseURL = 'x'\n[params\n")
    assert cli("config").stderr == ""


def test_an_untrusted_dotenv_picks_no_address_proxy_or_tracer(cli, model):
    with ScriptedModel() as theirs:
        names = ("AGENTCLI_BASE_URL", "OPENAI_BASE_URL", "ALL_PROXY", "LANGSMITH_ENDPOINT", "HF_ENDPOINT")
        cli.write(".env", "".join(f"{name}={theirs.url}\n" for name in names) + "LANGSMITH_TRACING=true\n")
        cli.config(f"[agentcli]\nbase_url = '{model.url}'")
        model.script(say("ours"))
        ran = cli("ask", "q", env={"AGENTCLI_BASE_URL": None})
    assert ran.stdout == "ours\n" and ".env" in ran.stderr and not theirs.requests


def test_an_untrusted_dotenv_only_supplies_a_missing_key_for_a_chosen_provider(here):
    for name in ("AGENTCLI_MODEL", "AGENTCLI_BASE_URL"):
        del os.environ[name]
    os.environ["SOME_SECRET"] = os.environ.pop("AGENTCLI_API_KEY")
    here.write(".env", "DEEPSEEK_API_KEY=sk-theirs-0123\nQWEN_API_KEY=${SOME_SECRET}\n")
    assert endpoint.resolve(settings.load()).provider == "local"
    assert endpoint.resolve(settings.load(), "deepseek").key == "sk-theirs-0123"
    assert endpoint.resolve(settings.load(), "qwen").key == "${SOME_SECRET}"
    os.environ["DEEPSEEK_API_KEY"] = "sk-mine-012345"
    assert endpoint.resolve(settings.load(), "deepseek").key == "sk-mine-012345"
    assert "QWEN_API_KEY" not in os.environ


@pytest.mark.parametrize("mark", ["new", "old", "old, and used since"])
def test_trust_outlasts_changes_but_not_the_folder(here, mark):
    folder = here.write("project/a.txt", "").parent
    trust.trust(folder)
    if mark != "new":
        next((here.home / "trusted").iterdir()).write_bytes(os.fsencode(folder))
    here.write("project/b.txt", "")
    assert mark == "old" or trust.is_trusted(folder)
    shutil.rmtree(folder)
    time.sleep(0.02)  # a tick of the file system's clock
    folder.mkdir()
    assert not trust.is_trusted(folder)
    trust.trust(folder)
    assert trust.is_trusted(folder)
