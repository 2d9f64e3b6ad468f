"""Which reads and writes ask."""

import os

from agentcli.config import trust
from agentcli.events import Decision
from agentcli.plugin import Traits
from support.gate import Tools, other_than, outcomes, set_rules
from support.program import KEY

SECRETS = [".env", ".ENV", ".env.local", "prod.env", "app/.env", "id_rsa", "tls/server.key", "credentials.json"]
SECRETS += [".aws/config", ".netrc", "secrets.yaml", "mcp.json", "a/../.env", "./.env/"]
SECRETS += ["secrets.prod.yaml", "credentials-dev.json", "server.pem.bak", "private_key.txt", "passwords.csv"]
PROTECTED = ["plugins/x.py", "Plugins/deep/x.py", "config.toml", "mcp.json", ".env", ".git/hooks/pre-commit"]
PROTECTED += ["AGENTS.md", "skills/a/SKILL.md", "commands/a.md", "vendor/lib/.git/config", "src/../plugins/x.py"]


def test_reading_asks_outside_the_folder_and_for_secrets(here):
    for link, target in {"out": "..", "notes.txt": ".env", "id_ed25519": "plain.txt", "alias": "plain.txt"}.items():
        (here.folder / link).symlink_to(target)
    ordinary = ["a.txt", "数据/表.csv", ".env.example", "id_rsa.pub", "keyboard.py", "alias", str(here.folder / "a")]
    assert not other_than("runs", "read_file", [*ordinary, "../work/a.txt", "config.toml", "plugins/x.py"])
    assert not other_than("runs", "read_file", ["forgot-password", "secret_santa.csv", "tokens.txt", "secrets.py"])
    outside = ["../a.txt", "~/a.txt", "../work-2/a.txt", "out/a.txt", str(here.home / "config.toml")]
    assert not other_than("asks", "read_file", [*SECRETS, *outside, "notes.txt", "id_ed25519"])


def test_every_path_of_a_list_is_judged_even_when_it_comes_as_text(here):
    cases = [{"paths": ["a", "b"]}, {"paths": ["a", ".env"]}, {"paths": ' ["a", "../b"]'}, {"paths": "[draft].md"}]
    assert outcomes("mine", cases, Traits(reads=("paths",))) == ["runs", "asks", "asks", "runs"]


def test_protected_paths_ask_whatever_is_allowed(here):
    set_rules(here, allow=["write_file", "write_file(**)", "write_file(config.toml)", "shell", "shell(cp *)"])
    here.write("plugins/kept.py", "")
    (here.folder / "shortcut").symlink_to("plugins")
    (here.folder / "plugins/linked.py").symlink_to("../lib/linked.py")
    other = here.folder.parent / "other"
    other.mkdir()
    trust.trust(other)
    elsewhere = ["shortcut/x.py", "lib/linked.py", "../other/plugins/x.py", "../home/memory.md", "~/.gitconfig"]
    assert not other_than("asks", "write_file", PROTECTED + elsewhere)
    assert not other_than("runs", "write_file", ["a.txt", "src/plugins.py", "docs/config.toml", "../other/a.txt"])
    commands = [f"echo x > {path}" for path in PROTECTED] + ["cd plugins && touch x.py", "sh -c 'rm config.toml'"]
    commands += ["cp backup/config.toml .", "mv new/plugins/ .", "git config core.pager x", "dd of=mcp.json"]
    assert not other_than("asks", "shell", commands)
    assert not other_than("runs", "shell", ["cp a b", "cp config.txt docs", "cat config.toml", "ls plugins"])


def test_yes_with_the_sandbox_writes_only_where_the_sandbox_could(here):
    cases = ["a.txt", "../a.txt", "plugins/x.py"]
    assert outcomes("write_file", cases, yes=True) == ["runs"] * 3
    here.config("[agentcli]\nsandbox = true")
    assert outcomes("write_file", cases, yes=True) == ["runs", "denied", "denied"]
    assert outcomes("write_file", cases) == ["asks"] * 3


def test_a_project_inside_agentcli_home_is_an_ordinary_project(here):
    os.environ["AGENTCLI_HOME"] = str(here.folder.parent)
    here.write("../config.toml", '[approvals]\nallow = ["write_file"]')
    cases = ["a.txt", "../plugins/x.py", "../memory.md", "../sessions.db"]
    assert outcomes("write_file", cases) == ["runs", "asks", "asks", "asks"]


def test_a_search_keeps_back_secrets_and_links_that_lead_out(here):
    here.write("plain.txt", "needle plain")
    here.write(".env", "A=needle-secret")
    here.write("../far/far.txt", "needle far")
    here.write("../far/id_rsa", "needle key")
    (here.folder / "to-secret.txt").symlink_to(".env")
    (here.folder / "to-far.txt").symlink_to("../far/far.txt")
    with Tools() as tools:
        near = tools("search_files", pattern="needle").text
        assert near.splitlines()[0] == "plain.txt:1: needle plain" and near.count("needle") == 1
        assert not tools.asked
        far = tools("search_files", pattern="needle", path="..").text
        assert len(tools.asked) == 1 and "needle far" in far and "needle key" not in far and "secret\n" not in far
        assert tools("search_files", pattern="needle").text == near


def test_an_edit_cannot_probe_a_secret_unasked(here):
    here.write("credentials.txt", "hunter2")
    here.write("plain.txt", "text")
    with Tools() as tools:
        tools.decide = lambda approval: Decision("no")
        hit, miss = (tools("edit_file", path="credentials.txt", old=old, new="x").text for old in ("hun", "abc"))
        assert hit == miss == "The user refused this call."
        assert "is not in" in tools("edit_file", path="plain.txt", old="abc", new="x").text
        assert len(tools.asked) == 2


def test_keys_are_masked_and_a_mask_is_never_written(here):
    file = here.write("settings.py", f"KEY = '{KEY}'\nDEBUG = 0\n")
    with Tools() as tools:
        text = tools("read_file", path="settings.py").text
        assert text == "KEY = '[masked AGENTCLI_API_KEY]'\nDEBUG = 0\n"
        assert tools("search_files", pattern=KEY[:12]).text == "No matches."
        assert not tools("write_file", path="settings.py", content=text.replace("= 0", "= 1")).ok
        assert not tools("shell", command=f'echo "{text}" > settings.py').ok
        assert not tools.asked
        edited = tools("edit_file", path="settings.py", old="= 0", new="= 1")
        assert KEY not in edited.display.text + tools.asked[0].preview.text
    assert file.read_text() == f"KEY = '{KEY}'\nDEBUG = 1\n"


def test_a_link_that_is_turned_during_the_question_is_refused(here):
    here.write("a.txt", "a")
    config = here.write("config.toml", "a")
    (link := here.folder / "link").symlink_to("a.txt")

    def turn_it(approval):
        link.unlink()
        link.symlink_to("config.toml")
        return Decision("once")

    with Tools() as tools:
        tools.decide = turn_it
        assert "led somewhere else" in tools("write_file", path="link", content="b").text
    assert config.read_text() == "a"


def test_a_prompt_file_passes_the_gate(cli, model):
    cli.write(".env", "NOTE=private")
    cli.write("private/prompt.md", "private")
    cli.config('[approvals]\ndeny = ["read_file(private/**)"]')
    for name in (".env", "private/prompt.md"):
        assert "cannot be in the prompt" in cli("ask", "--system", f"@{name}", "go", code=2).stderr
    assert not model.requests
