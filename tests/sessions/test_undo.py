import os
import time

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from agentcli.errors import AgentError
from agentcli.sessions.store import Store


@pytest.fixture
def resume(tmp_path):
    """Each use is like a new process."""
    return lambda: Store(tmp_path / "data" / "sessions.db").open("a", tmp_path)


def turn(session, *steps, killed=False):
    """A step is a tool's (path, bytes), where None removes the file, or else a function."""
    with session.turn():
        session.put(HumanMessage("change things"))
        for step in steps:
            if callable(step):
                step()
                continue
            path, content = step
            session.record_undo(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if content is None else path.write_bytes(content)
            if not killed:
                session.settle_undo()


def undo(session):
    return {path.name: outcome for path, outcome in session.undo()[1]}


def test_turns_are_undone_one_by_one_after_a_resume(resume, tmp_path):
    old, gone, empty, new = (tmp_path / name for name in ("old", "gone", "empty", "a/b/new"))
    old.write_bytes("原文\r\n".encode("gbk")), gone.write_bytes(b"\0"), empty.touch(), gone.chmod(0o751)
    turn(resume(), (old, b"1"), (old, b"2"), (gone, None), (empty, b"x"), (new, b"n"), (new.with_name("two"), b"n"))
    turn(resume(), (old, b"3"))
    assert undo(resume()) == {"old": "restored"}
    assert old.read_bytes() == b"2"
    assert undo(resume()) == dict.fromkeys(["old", "gone", "empty"], "restored") | dict.fromkeys(
        ["new", "two"], "removed"
    )
    assert (old.read_bytes(), gone.read_bytes(), empty.read_bytes()) == ("原文\r\n".encode("gbk"), b"\0", b"")
    assert gone.stat().st_mode & 0o777 == 0o751
    assert not (tmp_path / "a").exists()
    with pytest.raises(AgentError, match="nothing to undo"):
        resume().undo()


@pytest.mark.parametrize("when", ["after", "between", "link"])
def test_what_the_user_changed_is_left_alone_and_named(resume, tmp_path, when):
    file, other = tmp_path / "file", tmp_path / "other"
    other.write_bytes(b"tool")
    steps = {
        "after": [lambda: file.write_bytes(b"user")],
        "between": [lambda: file.write_bytes(b"user"), (file, b"user and tool")],
        "link": [file.unlink, lambda: file.symlink_to(other)],
    }
    turn(resume(), (file, b"tool"), *steps[when])
    before = file.read_bytes()
    assert "left alone" in undo(resume())["file"]
    assert file.read_bytes() == before


@pytest.mark.parametrize("edited_later", [False, True])
def test_a_turn_that_was_killed_in_a_tool(resume, tmp_path, edited_later):
    file = tmp_path / "file"
    file.write_bytes(b"old")
    turn(resume(), (file, b"new"), killed=True)
    if edited_later:
        os.utime(file, (time.time() + 600,) * 2)
        assert "left alone" in undo(resume())["file"]
        assert file.read_bytes() == b"new"
    else:
        assert "kept as file.undone-1" in undo(resume())["file"]
        assert (file.read_bytes(), (tmp_path / "file.undone-1").read_bytes()) == (b"old", b"new")


def test_a_retried_turn_still_restores_what_its_first_try_changed(resume, tmp_path):
    turn(resume(), (tmp_path / "file", b"new"), lambda: None)
    resume().put(AIMessage("done"))
    resume().rewind(1)
    assert undo(resume()) == {"file": "removed"}


def test_many_edits_in_a_turn_store_the_file_once(resume, tmp_path):
    file, content = tmp_path / "file", os.urandom(200_000)
    file.write_bytes(content)
    turn(session := resume(), *((file, content + bytes([n])) for n in range(20)))
    Store(tmp_path / "data" / "sessions.db").database.rows("PRAGMA wal_checkpoint")
    assert (tmp_path / "data" / "sessions.db").stat().st_size < 2 * len(content)
    assert undo(session) == {"file": "restored"}
