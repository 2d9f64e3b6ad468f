import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from agentcli.errors import AgentError, UsageError
from agentcli.messages import images_of
from agentcli.sessions.format import FORMAT, to_json
from agentcli.sessions.overview import overviews
from agentcli.sessions.store import Store

FIXTURES = Path(__file__).parent / "fixtures"
FOLDER = Path("/project")
PRELUDE = """
import os, sys, time
from pathlib import Path
from agentcli.errors import AgentError
from langchain_core.messages import HumanMessage
from agentcli.sessions.store import Store
store = Store(Path(sys.argv[1]))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "sessions.db"


@pytest.fixture
def store(path):
    with closing(Store(path)) as store:
        yield store


def talk(store, name, *texts, folder=FOLDER):
    session = store.open(name, folder)
    with session.turn():
        for text in texts:
            session.put((AIMessage if len(session.messages) % 2 else HumanMessage)(text))
    return session


def texts(store, name):
    return [message.text for message in store.open(name, FOLDER).messages]


def on_disk(path):
    """Read by another process, since closing the file here would drop this one's locks."""
    return subprocess.run(["cat", *path.parent.glob("sessions.db*")], capture_output=True, check=True).stdout


def start(path, code):
    return subprocess.Popen([sys.executable, "-c", PRELUDE + code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_each_format_version_has_a_fixture():
    assert {each.name for each in FIXTURES.glob("*.db")} == {f"format-{n + 1}.db" for n in range(FORMAT.version)}


def test_format_1_keeps_opening(path, store):
    path.parent.mkdir()
    shutil.copy(FIXTURES / "format-1.db", path)
    assert store.names() == ["分支", "trip"]
    session = store.open("trip", FOLDER)
    asked, call, result, answer, noted, summary = session.messages
    assert (asked.type, asked.text, images_of(asked)) == ("human", "北京 \0 \udc80", ["data:image/png;base64,AAAA"])
    assert [(each["id"], each["name"], each["args"]) for each in call.tool_calls] == [
        ("c1", "weather", {"city": "北京"}),
        ("c2", "f", {}),
    ]
    assert session.numbers == {"c1": 1, "c2": 2}
    fields = {"reasoning_content": "hm", "provider_fields": {"a": 1}, "call_fields": {"c1": {"signature": "s"}}}
    assert (call.additional_kwargs, call.response_metadata) == (fields, {"provider": "qwen", "recovered": True})
    assert call.usage_metadata == {"input_tokens": 5, "output_tokens": 7, "total_tokens": 12}
    assert (result.tool_call_id, result.status, answer.text, answer.usage_metadata) == ("c1", "error", "Sunny", None)
    shown = {"seconds": 0.5, "printed": "p", "location": "f.py:1", "display": {"kind": "diff", "text": "+x"}}
    assert result.response_metadata == shown
    assert [each.additional_kwargs["lc_source"] for each in (noted, summary)] == ["note", "summarization"]
    assert session.current == [summary, noted]
    assert talk(store, "分支", "more").messages[-2].text == "Rainy"
    assert [each.name for each in overviews(store, search="北京")] == ["分支", "trip"]


def test_format_2_keeps_opening(path, store):
    path.parent.mkdir()
    shutil.copy(FIXTURES / "format-2.db", path)
    session = store.open("cart", FOLDER)
    asked, call, result, summary = session.messages
    assert (asked.text, call.tool_calls[0]["args"]) == ("[redacted]", {"item": "茶"})
    assert (result.artifact, result.content) == ({"rows": [1, 2]}, [{"type": "text", "text": "added"}])
    assert session.current == [summary, call, result]
    assert session.values("state ", {}) == {"cart": ["茶", "rice"], "total": 12}
    assert session.values("store ", {}) == {'["users", "li"]': {"city": "北京"}}


def test_a_growing_value_costs_only_what_it_grew_by(store, path):
    session = talk(store, "a", "hi")
    for count in range(200):
        session.set_value("state log", [f"{n} " * 100 for n in range(count + 1)], {})
    assert store.open("a", FOLDER).values("state ", {})["log"][-1] == "199 " * 100
    assert store.database.rows("SELECT sum(length(rest)) FROM entries")[0][0] < 150_000


def test_fields_from_a_later_release_are_ignored(store):
    talk(store, "a", "hi", "hello")
    store.database.rows("""UPDATE entries SET rest = '{"mood":1}', calls = '[{"id":"1","name":"f","args":{},"x":1}]'""")
    assert store.open("a", FOLDER).messages[1].tool_calls == [{"id": "1", "name": "f", "args": {}, "type": "tool_call"}]


@pytest.mark.parametrize("text", ["", "a\0b", "\ud83d", "\\udc80\udc80", "😀\u2028", "'; DROP TABLE entries; --"])
def test_any_text_comes_back(store, text):
    message = AIMessage(
        text,
        tool_calls=[{"id": text, "name": text, "args": {text: text}}],
        additional_kwargs={"reasoning_content": text} if text else {},
    )
    store.open("a", Path("/caf\udce9")).put(message)
    assert [to_json(each) for each in store.latest(Path("/caf\udce9")).messages] == [to_json(message)]


def test_nothing_is_written_before_the_first_message_and_then_all_is_private(store, path):
    assert store.open(None, FOLDER).messages == []
    assert (store.latest(FOLDER), overviews(store)) == (None, [])
    assert not path.parent.exists()
    talk(store, "a", "hi")
    files = [path.parent, *path.parent.rglob("*")]
    assert {"sessions.db-wal", "sessions.db-shm"} < {each.name for each in files}
    assert not any(each.stat().st_mode & 0o077 for each in files)


def test_latest_is_of_the_folder(store):
    talk(store, "a", "1"), talk(store, "b", "1"), talk(store, "c", "1", folder=Path("/other")), talk(store, "a", "2")
    assert store.latest(FOLDER).name == "a"
    assert store.latest(FOLDER, other_than="a").name == "b"
    talk(store, "c", "2")
    assert store.latest(FOLDER).name == "c"


@pytest.mark.parametrize("name", ["", " ", "a\x1b[2J", "x" * 201, "\udc80"])
def test_bad_names(store, name):
    with pytest.raises(UsageError, match="printable"):
        store.open(name, FOLDER)


def test_a_newer_file_is_refused_and_unchanged(store, path):
    talk(store, "a", "hi")
    store.database.rows("PRAGMA user_version = 99")
    store.close()
    before = path.read_bytes()
    with pytest.raises(AgentError, match=r"format 99.*Upgrade"):
        talk(store, "a", "more")
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "harm",
    [
        "garbage",
        "cut",
        "foreign",
        "DELETE FROM entries WHERE id = 2",
        "UPDATE entries SET text = '{'",
        "UPDATE entries SET parent = id",
    ],
)
def test_a_damaged_file_is_refused_and_unchanged(store, path, harm):
    talk(store, "a", *["word " * 2000] * 5)
    store.close()
    if harm in ("garbage", "cut"):
        path.write_bytes(b"not a database" * 100 if harm == "garbage" else path.read_bytes()[:20_000])
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("PRAGMA application_id = 0" if harm == "foreign" else harm)
    before = path.read_bytes()
    with pytest.raises(AgentError, match=r"sessions.db is damaged.*Move or rename it"):
        talk(store, "a", "more")
    assert path.read_bytes() == before


def test_storage_is_in_proportion_with_forks(store, path):
    session = talk(store, "a", *["x" * 500] * 1000)
    for n in range(100):
        store.fork(session, f"fork {n}")
    store.close()
    assert path.stat().st_size < 1.6 * 500 * 1000


@pytest.mark.parametrize("seed", range(3))
def test_random_appends_rewinds_forks_and_deletes(store, path, seed):
    choose, expected, ever = random.Random(seed), {}, set()
    for step in range(120):
        name, other = choose.sample("abcde", 2)
        roll, session = choose.random(), store.open(name, FOLDER)
        if roll < 0.6 or not expected.get(name):
            ever.add(text := f"<secret-{step}>")
            talk(store, name, text)
            expected.setdefault(name, []).append(text)
        elif roll < 0.7:
            session.rewind(count := choose.randrange(len(session.messages)))
            del expected[name][count:]
        elif roll < 0.9 and other not in expected:
            store.fork(session, other)
            expected[other] = list(expected[name])
        elif roll > 0.9:
            store.delete(name)
            del expected[name]
        assert {name: texts(store, name) for name in store.names()} == expected
    for text in ever:
        assert {each.name for each in overviews(store, search=text)} == {n for n in expected if text in expected[n]}
    store.delete(*expected)
    assert b"secret" not in on_disk(path)


def test_delete_wipes_its_own_text_and_files_while_the_store_is_open(store, path, tmp_path):
    session = talk(store, "private-name", "shared")
    store.fork(session, "fork")
    with session.turn():
        session.put(HumanMessage("机密" * 5000))
        session.record_undo(tmp_path / "private-file")
    with closing(Store(path)) as other:
        other.delete("private-name")
    assert "机密".encode() not in on_disk(path)
    assert b"private-" not in on_disk(path)
    assert texts(store, "fork") == ["shared"]
    session.put(HumanMessage("afresh"))
    assert texts(store, "private-name") == ["afresh"]


def test_delete_is_all_or_nothing_and_spares_a_running_turn(store):
    session = talk(store, "trip", "hi")
    with pytest.raises(UsageError, match="Did you mean 'trip'"):
        store.delete("trip", "trap")
    with session.turn(), pytest.raises(AgentError, match="another turn"):
        store.delete("trip")
    assert texts(store, "trip") == ["hi"]


def test_a_fork_never_replaces_a_session(store):
    session, _ = talk(store, "a", "1"), talk(store, "b", "2")
    for name in "ab":
        with pytest.raises(UsageError, match="already"):
            store.fork(session, name)


def test_a_turn_picks_up_what_others_stored(store):
    mine = talk(store, "a", "1")
    same = mine.messages
    mine.put(AIMessage("2"))
    assert mine.messages is same
    talk(store, "a", "3")
    with mine.turn():
        assert [each.text for each in mine.messages] == ["1", "2", "3"]
        assert mine.messages is not same


def test_twenty_processes_create_and_write_at_once(store, path):
    code = """
for n in range(20):
    if os.fork() == 0:
        sys.stdin.read()
        for step in range(25):
            store.open(f"own {n}", Path()).put(HumanMessage(str(step)))
        shared = store.open("shared", Path())
        while True:
            try:
                with shared.turn():
                    for _ in range(3):
                        shared.put(HumanMessage(str(n)))
                os._exit(0)
            except AgentError as error:
                assert "another turn" in str(error)
print(flush=True)
sys.exit(any([os.wait()[1] for _ in range(20)]))
"""
    with start(path, code) as writers:
        writers.stdout.readline()
        writers.stdin.close()
        assert writers.wait() == 0
    assert all(texts(store, f"own {n}") == [str(step) for step in range(25)] for n in range(20))
    shared = texts(store, "shared")
    assert shared[0::3] == shared[1::3] == shared[2::3]
    assert len(set(shared)) == 20


def test_a_lock_dies_with_its_process_though_a_forked_child_lives(store, path):
    code = """
with store.open("a", Path()).turn():
    if os.fork():
        print(flush=True)
    sys.stdin.read()
    os._exit(0)
"""
    with start(path, code) as holder:
        holder.stdout.readline()
        with pytest.raises(AgentError, match="another turn"):
            talk(store, "a", "no")
        os.kill(holder.pid, 9)
        holder.wait()
        assert len(talk(store, "a", "yes").messages) == 1


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("年假", "a"), ("假", "a"), ("假年", ""), ("POLIC 年假", "a"), ("policy café", ""), ("CAFÉ", "b"),
        ("привет", "b"), ("100%", "b"), ("1_0", ""), ("C:\\new", "bc"), ('"quoted"', "b"), ("afternul", "b"),
        ("上海", "c"), ("get_weather", "c"), ("args", ""), ("u0000", ""),
    ],
)  # fmt: skip
def test_search(query, found):
    store = Store(None)
    talk(store, "a", "公司的年假policy是什么")
    talk(store, "b", "Café ПРИВЕТ", '100% C:\\new "quoted" \0afternul')
    call = {"id": "1", "name": "get_weather", "args": {"city": ["上海"], "file": "C:\\new"}}
    store.open("c", FOLDER).put(AIMessage("", tool_calls=[call]))
    assert "".join(sorted(each.name for each in overviews(store, search=query))) == found
