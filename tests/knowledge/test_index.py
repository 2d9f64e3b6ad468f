import hashlib
import os
import shutil

import pytest

from agentcli.config.settings import load
from agentcli.errors import AgentError
from agentcli.knowledge.index import Index
from agentcli.knowledge.passages import Passage
from agentcli.knowledge.search import Library
from support.documents import found, index, library
from support.program import KEY

DOCUMENTS = {
    "leave.md": "Employees are travelling less. Annual leave is 15 days.",
    "年休.txt": "员工的带薪年休假为十五天。门禁密\n码每月更换。",
    "forms.md": "Use form IT-7 at the Café, or ask about ﬁnance.",
    "seven.md": "It takes 7 days. A form has 7 parts.",
    "猫.md": "办公室不许养猫。ＶＰＮ账号找行政。",
}


@pytest.fixture
def docs(here):
    for name, text in DOCUMENTS.items():
        here.write(f"docs/{name}", text)
    index(here.folder / "docs")
    return here.folder / "docs"


def test_keywords(docs):
    for query, name in {
        "How do employees travel?": "leave.md",
        "年假有几天": "年休.txt",
        "密码": "年休.txt",
        "猫": "猫.md",
        "vpn": "猫.md",
        "IT-7": "forms.md",
        "cafe": "forms.md",
        "finance": "forms.md",
        '"annual" AND (leave* NEAR: \0\udc80': "leave.md",
    }.items():
        assert found(query, 1) == [name], query
    assert found("What is the quantum?") == found("量子的") == found("?!") == []
    for query in (" ", "x" * 2001):
        with pytest.raises(AgentError, match="2000 characters"):
            found(query)


def test_only_what_changed_is_read_again(docs):
    old = (docs / "leave.md").stat()
    (docs / "leave.md").write_text(DOCUMENTS["leave.md"].replace("Annual", "Yearly"))
    os.utime(docs / "leave.md", ns=(old.st_atime_ns, old.st_mtime_ns))  # the same size and time, as after `cp -p`
    (docs / "forms.md").touch()
    (docs / "seven.md").rename(docs / "eight.md")
    assert index(docs).counts == {"changed": 1, "unchanged": 3, "new": 1, "removed": 1}
    assert (found("annual"), found("yearly"), found("parts")) == ([], ["leave.md"], ["eight.md"])
    assert +index(docs).counts == {"unchanged": 5}


def test_a_search_never_quotes_what_a_file_no_longer_says(docs, here):
    open_library = library()
    assert found("annual", within=open_library) == ["leave.md"]
    (docs / "leave.md").write_text("Annual leave is 25 days.")
    assert [each.text for each in open_library.search("annual", 5).excerpts] == ["Annual leave is 25 days."]
    (docs / "seven.md").unlink()
    (docs / "forms.md").unlink()
    (docs / "forms.md").symlink_to(here.write("../elsewhere.md", "A private form."))
    assert found("form", within=open_library) == []


def test_a_search_sees_files_that_were_added_renamed_or_changed(docs, here):
    open_library = library()
    assert found("zebra", within=open_library) == []
    here.write("docs/inner/new.md", "A zebra costs 500¹.")
    (docs / "seven.md").rename(docs / "eight.md")
    (docs / "forms.md").write_text("A giraffe.")
    for query, name in {"zebra": "new.md", "500": "new.md", "parts": "eight.md", "giraffe": "forms.md"}.items():
        assert found(query, within=open_library) == [name]
    assert +index(docs).counts == {"unchanged": 6}


def test_a_search_neither_reads_nor_drops_nor_names_what_it_may_not_read(docs, here):
    here.write("docs/private.md", "zebra")
    here.write("docs/private.pdf", "damaged")
    (docs / "leave.md").touch()
    result = Library(load(), lambda path: path.stem not in ("private", "leave")).search("zebra annual", 5)
    assert (result.excerpts, result.notes) == ([], [])
    stored = Index.default()
    assert {os.path.basename(path) for path in stored.files(stored.roots()[0])} == set(DOCUMENTS)


def test_a_search_says_how_many_files_it_had_no_time_for(docs, here, monkeypatch):
    monkeypatch.setattr("agentcli.knowledge.search._CATCH_UP_SECONDS", -1)
    here.write("docs/new.md", "zebra")
    assert "not read yet: 1." in library().search("zebra", 5).notes[0]


def test_an_index_of_the_first_reader_opens_and_is_read_again(here):
    path, stored = here.write("docs/a.html", "area 10<sup>3</sup>"), Index.default()
    status, digest = path.stat(), hashlib.sha256(path.read_bytes()).digest()
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    stored.put(path, stamp, digest, [Passage("", "a", "area 103")], stored.add_root(path.parent, "", here.folder))
    assert [each.text for each in library().search("area", 5).excerpts] == ["area 10³"]
    assert stored.database.rows("PRAGMA user_version") == [(1,)]


def test_an_index_serves_only_its_own_folders(docs, here, monkeypatch, tmp_path):
    index(here.write("../notes/far.md", "annual report").resolve().parent)
    for folder, expected in {
        here.folder: {"leave.md", "far.md"}, docs: {"leave.md", "far.md"}, tmp_path / "notes": {"far.md"},
    }.items():  # fmt: skip
        monkeypatch.chdir(folder)
        assert set(found("annual")) == expected
    monkeypatch.chdir(here.write("../unrelated/a.py", "").parent)
    with pytest.raises(AgentError, match="agentcli index DIR"):
        found("annual")


def test_nested_folders_share_files_and_forgetting_wipes_the_text(docs, here):
    inner = here.write("docs/inner/a.md", "zebra").parent
    index(inner)
    index(docs)
    assert found("zebra") == ["a.md"]
    stored = Index.default()
    stored.forget(stored.roots()[0])
    assert (found("zebra"), found("annual")) == (["a.md"], [])
    assert not any(b"annual" in file.read_bytes().lower() for file in here.home.glob("knowledge.db*"))


def test_a_folder_that_is_gone_keeps_its_index(docs):
    shutil.move(docs, docs.with_name("unplugged"))
    with pytest.raises(AgentError, match="Cannot open the folder"):
        index(docs)
    assert "Changes to docs were not read" in library().search("annual", 5).notes[0]
    shutil.move(docs.with_name("unplugged"), docs)
    assert +index(docs).counts == {"unchanged": 5}


def test_keys_are_not_stored(here):
    index(here.write("docs/setup.md", f"# {KEY}\n{'x ' * 495}{KEY}").parent)
    assert not any(KEY[:9].encode() in file.read_bytes() for file in here.home.glob("knowledge.db*"))


def test_a_small_folder_needs_no_index_and_a_large_one_does(here):
    here.write("notes.md", "zebra")
    result = library().search("zebra", 5)
    assert [each.text for each in result.excerpts] == ["zebra"]
    assert "agentcli index DIR" in result.notes[0]
    assert not list(here.home.glob("knowledge*"))
    here.write("large.txt", "x" * 5_000_000)
    with pytest.raises(AgentError, match="No documents are indexed"):
        found("zebra")
