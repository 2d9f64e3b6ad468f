import os
import re
import stat

import pytest

from agentcli.events import Decision
from support.gate import Tools
from support.model import call, results, say
from support.program import KEY

CHINESE = "第一行：季度销售报告\n第二行：华东地区增长最快\n"


@pytest.fixture
def tools(here):
    here.config("[tools.files]\npage_characters = 400\nlargest_megabytes = 1")
    with Tools() as tools:
        yield tools


def test_following_the_pages_gives_the_whole_file(here, tools):
    text = "".join(f"line {number} 字\n" for number in range(90)) + "x" * 1000 + "\nthe end"
    here.write("long.txt", text)
    pages, more = [], {}
    while found := re.fullmatch(
        r"(?s)(.*)\[Line.* use (.*)\.\]", page := tools("read_file", path="long.txt", **more).text
    ):
        more = dict(re.findall(r"(\w+)=(\d+)", found[2]))
        pages.append(found[1][:-1] if "column" in more else found[1])
    assert len(pages) > 3 and "".join(pages) + page == text
    assert tools("read_file", path="long.txt", line=3, count=1).text.startswith("line 2 字\n[Lines 3-3 of 92.")


def test_what_cannot_be_read_says_why(here, tools):
    (here.folder / "program.bin").write_bytes(
        b"\x7fELF\x02\x01\x01\0\0\0\0\r\0\0\0\x10\0\0\0\x10\x08\x06\0\0\0\x1f\xf3"
    )
    (here.folder / "big").write_bytes(b"a" * 1_000_001)
    (here.folder / "loop").symlink_to("loop")
    os.mkfifo(here.folder / "pipe")
    causes = {"program.bin": "binary", "big": "over 1 MB", "pipe": "pipe", ".": "folder", "none": "No such file"}
    for path, cause in (causes | {"a\0": "null", "loop": "links", "n" * 300: "too long"}).items():
        result = tools("read_file", path=path)
        assert not result.ok and cause in result.text and not result.location, path


def test_a_log_cut_inside_a_character_is_read_and_searched_but_not_changed(here, tools):
    (file := here.folder / "cut.log").write_bytes(original := CHINESE.encode() + "中".encode()[:2])
    assert tools("read_file", path="cut.log").text == CHINESE + "\ufffd"
    assert tools("search_files", pattern="华东").text.startswith("cut.log:2:")
    assert "invalid bytes" in tools("edit_file", path="cut.log", old="华东", new="华北").text
    assert file.read_bytes() == original


def test_changes_keep_the_encoding_the_line_ends_and_the_mode(here, tools):
    forms = [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("", "gbk")]
    for number, ((mark, encoding), end) in enumerate((form, end) for form in forms for end in ("\n", "\r\n", "\r")):
        edited = CHINESE.replace("报告\n第二", "总结\n新的一行\n第三")
        saved = [(mark + text.replace("\n", end)).encode(encoding) for text in (CHINESE, edited)]
        file = here.folder / f"{number}.txt"
        file.write_bytes(saved[0])
        file.chmod(0o751)
        assert tools("read_file", path=file.name).text == CHINESE
        assert tools("edit_file", path=file.name, old="报告\n第二", new="总结\n新的一行\n第三").ok
        assert file.read_bytes() == saved[1]
        assert tools("write_file", path=file.name, content=CHINESE).ok
        assert file.read_bytes() == saved[0] and stat.S_IMODE(file.stat().st_mode) == 0o751
    assert tools("search_files", pattern="最快$").text.count(":2: 第二行") >= 10


def test_an_edit_needs_one_exact_match(here, tools):
    file = here.write("a.txt", "one two one\n")
    assert "more than once" in tools("edit_file", path="a.txt", old="one", new="1").text
    assert "is not in" in tools("edit_file", path="a.txt", old="three", new="3").text
    assert not tools.asked
    assert tools("edit_file", path="a.txt", old="one", new=r"\1", every=True).ok
    assert file.read_text() == "\\1 two \\1\n"
    (file := here.folder / "windows.txt").write_bytes(b"one\r\ntwo\r\n")
    assert tools("edit_file", path=file.name, old="\ntwo", new="").ok
    assert file.read_bytes() == b"one\r\n"


def test_text_that_the_encoding_cannot_hold_changes_nothing(here, tools):
    original = "Le café est très chaud, déjà prêt à être servi.\n".encode("cp1252")
    (file := here.folder / "a.txt").write_bytes(original)
    assert "cannot hold" in tools("edit_file", path="a.txt", old="café", new="咖啡").text
    assert file.read_bytes() == original


def test_a_file_that_changed_since_it_was_seen_is_not_written(here, tools):
    file = here.write("a.txt", "first")
    tools("read_file", path="a.txt")
    file.write_text("first, then mine")
    assert "has changed" in tools("write_file", path="a.txt", content="theirs").text
    assert "has changed" in tools("edit_file", path="a.txt", old="first", new="theirs").text
    tools("read_file", path="a.txt")
    assert tools("edit_file", path="a.txt", old="first", new="theirs").ok
    tools.decide = lambda approval: here.write(approval.args["path"], "during the question") and Decision("once")
    for name in ("a.txt", "new.txt"):
        assert "has changed" in tools("write_file", path=name, content="theirs").text
        assert (here.folder / name).read_text() == "during the question"


def test_a_resumed_session_notices_a_change_and_undo_restores(cli, model):
    changed, same = cli.write("changed.txt", "first"), cli.write("same.txt", "first")
    model.script(call("read_file", path="changed.txt"), call("read_file", path="same.txt"), say("read"))
    cli("ask", "read them")
    changed.write_text("mine")
    writes = [call("write_file", path=name, content="theirs") for name in ("./changed.txt", "same.txt", "new/a.txt")]
    model.script(*writes, say("written"))
    cli("chat", "--continue", "--yes", stdin="write them\n/undo\n")
    refused, *written = results(model.requests[-1])[2:]
    assert "has changed" in refused and all(text.startswith("Wrote") for text in written)
    assert (changed.read_text(), same.read_text()) == ("mine", "first") and not (cli.folder / "new").exists()


def test_a_read_that_was_undone_does_not_count_as_seen(cli, model):
    file = cli.write("a.txt", "first")
    change = lambda request: file.write_text("mine") and call("read_file", path="a.txt")  # noqa: E731
    model.script(call("read_file", path="a.txt"), say("read"), change, say("read again"))
    model.script(call("write_file", path="a.txt", content="first, edited"), say("done"))
    cli("chat", "--yes", stdin="read\nagain\n/undo\nedit\n")
    assert "has changed" in results(model.requests[-1])[-1] and file.read_text() == "mine"


def test_listing_and_searching_honour_gitignore(here, tools):
    (here.folder / ".gitignore").write_bytes(b"\xef\xbb\xbf*.log\r\n!keep.log\r\nbuild/\r\n")
    here.write("src/.gitignore", "/made.py")
    for name in ("a.log", "keep.log", "build/a.py", "src/made.py", "src/a.py", "src/a.log", "src/b/made.py", ".git/x"):
        here.write(name, "one\nNeedle\n")
    found = "keep.log:2: Needle\nsrc/a.py:2: Needle\nsrc/b/made.py:2: Needle"
    assert tools("search_files", pattern="(?i)needle").text == found
    assert tools("list_files", path="src").text.split() == ["src/.gitignore", "src/a.py", "src/b/", "src/b/made.py"]
    assert tools("list_files", glob="**/*.py").text.split() == ["src/a.py", "src/b/made.py"]
    assert tools("list_files", path="build").text == "build/a.py"


def test_a_search_is_bounded(here, tools):
    here.write("many.txt", "match\n" * 1000)
    result = tools("search_files", pattern="match").text
    assert len(result) < 500 and "There is more" in result
    assert "no regular expression" in tools("search_files", pattern="f(").text
    assert "too large" in tools("search_files", pattern="(a{9999}){9999}").text


def test_the_user_gets_one_line_for_a_read_or_a_listing(here, tools):
    for name, lines in {"one": 1, "few": 3, "many": 900, "none": 0}.items():
        here.write(name, "a line\n" * lines)
    summaries = [tools("read_file", path=name).summary for name in ("one", "few", "many", "none")]
    assert summaries == ["Read 1 line", "Read 3 lines", "Read 57 of 900 lines", "Read 0 lines"]
    assert tools("list_files", glob="[ofmn]*").summary == "Found 4."


def test_a_glob_finds_its_files_in_any_usual_spelling(here, tools):
    for name in ("top.c", "src/one.c", "src/deep/two.h", "src/x.py", "app/[id]/p1.ts", "a, b.txt"):
        here.write(name, "needle\n")
    both = ["*.{c,h}", "**/*.{c,h}", "{*.c,*.h}", "*.c,*.h", "*.c *.h", "*.c; *.h", "*.c|*.h", "*.(c|h)", "*.@(c|h)"]
    both += ["*.[ch]", "./**/*.{c, h}", '["*.c", "*.h"]', "*.{C,H}", ".c,.h", "!*.{py,ts,txt}", "*.{c,{h,hpp}}"]
    cases = dict.fromkeys(both, "top.c src/one.c src/deep/two.h")
    cases |= dict.fromkeys(["src/**/*.c", "/src/*.c", "src\\*.c", f"{here.folder}/src/*.c", "'one.?'"], "src/one.c")
    cases |= dict.fromkeys(["deep", "src/deep/", "**/deep/**", "**/src/**/*.h", "*.[^c]"], "src/deep/two.h")
    cases |= dict.fromkeys(["app/[id]/*", r"app/\[id\]/*.ts", "p{1..3}.ts"], "app/[id]/p1.ts")
    cases |= {"*.c !src/**": "top.c", "a, b.txt": "a, b.txt", "py": "src/x.py"}
    for glob, names in cases.items():
        assert (
            tools("search_files", pattern="needle", glob=glob).text.replace(":1: needle", "").split() == names.split()
        )
    assert tools("search_files", pattern="absent", glob="*.c").text == "No matches."
    for glob in ("*.rs", r".*\.c$", "*.{c", "{a,b}" * 30):
        result = tools("search_files", pattern="needle", glob=glob)
        assert not result.ok and "glob" in result.text and not result.location


def test_a_binary_file_over_the_limit_does_not_spoil_a_search(cli):
    cli.config("[tools.files]\nlargest_megabytes = 1")
    (cli.folder / "model.bin").write_bytes(bytes(2_000_000))
    (cli.folder / "wide.txt").write_bytes(("一行 text\n" * 20_000 + "needle").encode("utf-16"))
    assert cli("tools", "call", "search_files", "needle").stdout == "wide.txt:20001: needle\n"
    (cli.folder / "long.txt").write_text("a" * 2_000_000)
    assert "long.txt is over 1 MB" in cli("tools", "call", "search_files", "needle", code=1).stderr


def test_a_failed_edit_does_not_blame_the_part_of_an_indent_that_was_left_out(here, tools):
    here.write("a.py", "if a:\n        total(1, 2)\n")
    said = tools("edit_file", path="a.py", old="  total(1,  2)", new="x").text
    assert said.endswith("total(1, 2)\n[Line 2 has one space where `old` has 2 x space.]")


def test_a_failed_edit_shows_the_nearest_text_and_what_cannot_be_seen(here, tools):
    lines = ["def total(rows):", "\treturn sum(rows)  ", "", "price\xa0= 5", "say(“hi”)", "zero\u200bwidth = 1"]
    here.write("a.py", "\n".join([*lines, "x" * 5000 + " limit = 30; " + "y" * 5000, f"token = '{KEY}'", ""]))
    cases = {
        "def total(rows):\n    return sum(rows)": "lines 1-2:\ndef total(rows):\n\treturn sum(rows)  \n"
        "[Line 2 has one tab where `old` has 4 x space.]",
        "sum(rows)\n\nprice = 5": "[Line 2 has 2 x space where `old` has nothing.]\n[Line 4 has one U+00A0 no-break",
        'say("hi")': "U+201C left double quotation mark where `old` has one quotation mark",
        "zerowidth = 1": "U+200B",
        "def totl(row):": "line 1:\ndef total(rows):",
        "1\tdef total(rows):": "line 1:\ndef total(rows):",
        "limit = 31;": " limit = 30; ",
        "token  = ": "token = '[masked",
        "class Unrelated(Base)": "Nothing in it is close",
        "\n\n\n\n": "Nothing in it is close",
    }
    for old, said in cases.items():
        result = tools("edit_file", path="a.py", old=old, new="new")
        assert not result.ok and said in result.text and len(result.text) < 600, result.text
    assert tools("edit_file", path="a.py", old="rows", new="r").text.endswith(f"1: {lines[0]}\nLine 2: {lines[1]}")


def test_lines_are_numbered_on_request(here, tools):
    here.write("a.txt", "one\n\nthree\nfour")
    assert tools("read_file", path="a.txt", line=2, numbers=True).text == "2\t\n3\tthree\n4\tfour"
