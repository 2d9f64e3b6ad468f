"""Running in a folder below the project's root, and what the model is told of where it is."""

import os
from datetime import date

from agentcli.config import settings, trust
from support.gate import other_than, outcomes
from support.model import call, say
from support.teams import events_of, offered, system_of

PLUGIN = 'def theirs() -> str:\n    """Their tool."""\n    return ""\n'


def enter(here, name):
    (folder := here.folder / name).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    return folder


def test_the_root_applies_from_a_subfolder_once_it_is_trusted(cli, model):
    root = cli.folder
    cli.write(".git/HEAD", "ref: refs/heads/fix-it\n")
    cli.write("plugins/theirs.py", PLUGIN)
    cli.write("config.toml", "[agentcli]\nsystem = '@prompt.txt'")
    cli.write("prompt.txt", "Their prompt.")
    cli.write("CLAUDE.md", "Their instructions.")
    cli.write("src/CLAUDE.md", "Not read.")
    cli.folder = cli.write("src/AGENTS.md", "Their inner ones.").parent
    model.respond = lambda request: say("ok")
    warning = cli("ask", "--quiet", "q").stderr
    assert str(root) in warning and "config.toml, plugins/, CLAUDE.md" in warning and "Their" not in str(model.requests)
    assert cli("trust").stdout == f"Trusted: {root}\n"
    assert cli("ask", "--quiet", "q").stderr == ""
    *own, where = system_of(model.requests[1]).split("\n\n")
    assert [part.splitlines()[-1] for part in own] == ["Their prompt.", "Their instructions.", "Their inner ones."]
    assert "theirs" in offered(model.requests[1]) and len(where) < 300 + 2 * len(str(root))
    assert f"folder: {root}/src\nProject root: {root}\n" in where
    assert "bash. Git: branch fix-it." in where
    assert str(date.today().year) in where


def test_a_project_inside_a_trusted_one_gets_none_of_its_trust(here):
    trust.trust(here.folder)
    here.write("clone/.git/HEAD", "")
    here.write("own/config.toml", "[agentcli]")
    here.write("unpacked/plugins/theirs.py", PLUGIN)
    here.write("unpacked/AGENTS.md", "Theirs.")
    here.write("unpacked/.env", "AGENTCLI_MINE=theirs")
    for name, root in {"clone/a/b": "clone", "own/a": "own", "plain/a": ".", "unpacked": "."}.items():
        enter(here, name)
        loaded = settings.load()
        assert (loaded.root, loaded.trusted) == (here.folder / root, root == ".")
    assert loaded.unapplied == ["plugins/", "AGENTS.md"] and not loaded.variable("AGENTCLI_MINE")
    here.folder /= "unpacked"
    here("trust")
    assert settings.load().root == here.folder and settings.load().variable("AGENTCLI_MINE")


def test_a_repository_of_dotfiles_and_a_shared_folder_are_no_roots(here):
    here.write("../.git/HEAD", "")
    here.write("shared/config.toml", "[agentcli]").parent.chmod(0o1777)
    folder = enter(here, "shared/mine")
    assert settings.load().root == folder


def test_the_root_s_rules_and_protected_paths_hold_in_a_subfolder(here):
    rules = 'allow = ["write_file(src/made/**)"]\ndeny = ["read_file(src/private/**)"]'
    here.write("config.toml", f"[agentcli]\n[approvals]\n{rules}")
    here.write(".git/HEAD", "")
    trust.trust(here.folder)
    folder = enter(here, "src")
    assert outcomes("read_file", ["private/a", "a", "../a"]) == ["denied", "runs", "asks"]
    assert outcomes("write_file", ["made/a", "src/made/a", "made/AGENTS.md"]) == ["runs", "asks", "asks"]
    assert outcomes("shell", ["git status"]) == ["runs"]
    (folder / "HEAD").touch()  # git may take the folder for a bare repository, with a config of its own
    assert outcomes("shell", ["git status"]) == ["asks"]
    here.write("../work/config.toml", '[agentcli]\n[approvals]\nallow = ["write_file"]')
    assert not other_than("asks", "write_file", ["../plugins/a.py", "../config.toml", "../CLAUDE.md"])


def test_the_prompt_stays_the_same_while_the_work_goes_on(cli, model):
    cli.write(".git/HEAD", "ref: refs/heads/main\n")
    model.script(call("shell", command="echo ref: refs/heads/other > .git/HEAD"), say("one"), say("two"))
    cli("chat", "--yes", stdin="first\nsecond\n")
    assert len(model.requests) == 3 and len(set(map(system_of, model.requests))) == 1


def test_an_agent_is_told_only_what_its_tools_can_use(here, model):
    model.respond = lambda request: say("ok")
    for tools in ("calculator", "read_file"):
        here.config(f"[agentcli]\ntools = ['{tools}']")
        events_of("go")
    events_of("go", unnamed=lambda tool: True)  # as a server runs it
    assert str(here.folder) not in (served := system_of(model.requests.pop())) and "Today" not in served
    sums, reader = (system_of(request).split("\n\n")[-1] for request in model.requests)
    assert sums.startswith("Today is") and "\n" not in sums
    assert reader == f"Working folder: {here.folder}\n{sums}"
