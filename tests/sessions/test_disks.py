"""Stored sessions on a full or read-only disk, in an older format, and in the prompt's history."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from agentcli.database import Database, Format
from agentcli.repl.history import PromptHistory
from support.model import say
from support.program import PROGRAM


@pytest.fixture
def stored(cli, model):
    model.respond = lambda request: say("Noted.")
    for name in ("gone", "kept"):
        cli("ask", "--session", name, f"{name}-question " * 2000)
    return cli


def mounted(cli, mounts, script):
    """Runs a shell script, in which $0 is the CLI, with mounts of its own."""
    bwrap = ["bwrap", "--dev-bind", "/", "/"]
    if not shutil.which("bwrap") or subprocess.run([*bwrap, "true"], check=False).returncode:
        pytest.skip("needs bubblewrap")
    command = [*bwrap, *map(str, mounts), "sh", "-ec", script, PROGRAM]
    env = cli.environment({"AGENTCLI_WARM_SECONDS": "0"})
    ran = subprocess.run(command, env=env, cwd=cli.folder, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_list_export_and_delete_work_on_a_full_disk(stored):
    shutil.copytree(stored.home, stored.folder / "before", ignore=shutil.ignore_patterns("cache"))
    script = """
        cp -r before/. "$AGENTCLI_HOME"; cat /dev/zero > "$AGENTCLI_HOME/filler" || true
        $0 sessions list; $0 sessions export gone; $0 sessions delete gone; cp -r "$AGENTCLI_HOME" after
    """
    out = mounted(stored, ["--size", 2**20, "--tmpfs", stored.home], script)
    assert "kept-question" in out and "Noted." in out and "Deleted: gone" in out
    after = stored.folder / "after/sessions.db"
    assert b"gone-question" not in after.read_bytes()
    with closing(sqlite3.connect(after)) as connection:
        assert connection.execute("SELECT * FROM pragma_integrity_check, pragma_journal_mode").fetchall() == [
            ("ok", "wal")
        ]
        assert connection.execute("SELECT name FROM sessions").fetchall() == [("kept",)]


@pytest.mark.parametrize("crashed", [False, True])
def test_list_and_export_work_on_a_read_only_home(stored, crashed):
    copy = stored.folder / "copy"
    with closing(sqlite3.connect(stored.home / "sessions.db")) as connection:
        connection.executescript("UPDATE sessions SET name = 'newest' WHERE name = 'kept'")
        if not crashed:
            connection.close()
        shutil.copytree(stored.home, copy, ignore=shutil.ignore_patterns("*-shm"))
    out = mounted(stored, ["--ro-bind", copy, stored.home], "$0 sessions list; $0 sessions export newest")
    assert "gone-question" in out and "Noted." in out


def test_an_older_file_is_unchanged_by_reading_and_upgraded_by_its_first_write(tmp_path):
    path, old = tmp_path / "a.db", Format(7, 1, "CREATE TABLE t (a);", "")
    with closing(Database(path, old)) as database, database.transaction() as connection:
        connection.execute("INSERT INTO t VALUES (1)")
    before = path.read_bytes()
    with closing(Database(path, old._replace(version=2))) as database:
        with database.transaction(write=False) as connection:
            assert connection.execute("SELECT a FROM t").fetchall() == [(1,)]
        database.close()
        assert path.read_bytes() == before
        with database.transaction() as connection:
            connection.execute("INSERT INTO t VALUES (2)")
        assert database.rows("PRAGMA user_version") == [(2,)]


def test_deleting_a_session_removes_what_was_typed_in_it(here, model):
    model.respond = lambda request: say("Noted.")
    here("ask", "--session", "gone", "old private")
    here("chat", "--session", "gone", stdin="undone private\n/undo\nplanned private\n")
    old = "old private", "undone private", "/plan planned private", "old other"  # as version 0.1 stored them
    file = here.write(here.home / "prompts.jsonl", "".join(json.dumps(text) + "\n" for text in old))
    terminal = here.terminal("chat", "--session", "gone")
    for line in ("new private", "/undo", "/fork kept", "new other"):
        terminal.enter(line)
    terminal.send("\x04")
    assert terminal.wait() == 0
    here("sessions", "delete", "gone", "unknown", code=2)
    assert file.read_text().count("private") == 4
    here("sessions", "delete", "gone")
    assert "private" not in file.read_text()
    assert list(PromptHistory(str, str, save=False).load_history_strings()) == ["new other", "old other"]
