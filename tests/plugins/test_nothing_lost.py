"""Built-in tools lose nothing silently: no line of a result, no edit of another run, no link."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openpyxl

from agentcli import saving
from agentcli.events import Decision
from support.gate import Tools
from support.model import call, say

LONG = "".join(f"line {number:05} of a long file\n" for number in range(3000))


def test_a_workflow_passes_on_all_of_a_result(cli):
    cli.write("long.txt", LONG)
    cli.config("""
        [workflows.copy]
        steps = [
            { name = "sorted", tool = "shell", args = { command = "sort long.txt" } },
            { name = "saved", tool = "write_file", args = { path = "out.txt", content = "{{sorted}}" } },
        ]
    """)
    cli("run", "copy", "--yes")
    assert (cli.folder / "out.txt").read_text().splitlines() == LONG.splitlines()


def test_tools_call_gives_whole_results_or_fails(cli):
    cli.write("long.txt", LONG + "x" * 999 + " line\n")
    cli.write("rows.csv", "n,text\n" + "".join(f"{number},{'y' * 600}\n" for number in range(300)))

    def lines(*words):
        return cli("tools", "call", *words, "--yes").stdout.splitlines()

    assert lines("read_file", "path=long.txt", "count=3000") == LONG.splitlines()
    found = lines("search_files", "pattern=line", "path=long.txt")
    assert len(found) == 3001 and found[-1] == f"long.txt:3001: {'x' * 999} line"
    assert lines("query_data", "path=rows.csv", "sql=FROM data")[1:] == [f"{n} | {'y' * 600}" for n in range(300)]
    cli.config("[tools.files]\nsearch_seconds = 0.0")
    assert "would not be whole" in cli("tools", "call", "list_files", code=1).stderr


def test_runs_that_edit_one_file_at_once_lose_no_edit(here, monkeypatch):
    save = saving.save
    monkeypatch.setattr(saving, "save", lambda *args: (time.sleep(0.3), save(*args)))  # a slow disk
    file, start = here.write("shared.txt", "".join(f"old {number};\n" for number in range(8))), threading.Barrier(8)

    def edit(number):
        with Tools() as tools:

            def allow(approval):
                start.wait(60)  # every run has now seen the same content
                return Decision("once")

            tools.decide = allow
            return tools("edit_file", path="shared.txt", old=f"old {number};", new=f"new {number};").ok

    with ThreadPoolExecutor(8) as pool:
        edited = list(pool.map(edit, range(8)))
    assert any(edited) and [line.startswith("new") for line in file.read_text().splitlines()] == edited


def test_an_edit_reaches_every_hard_link(here):
    os.link(here.write("a.txt", "red"), other := here.folder / "b.txt")
    with Tools() as tools:
        for old, new in (("red", "yellow"), ("yellow", "tan")):
            assert tools("edit_file", path="a.txt", old=old, new=new).ok
            assert other.read_text() == new


def test_a_guessed_encoding_is_named(here):
    (here.folder / "a.csv").write_bytes("name,n\n打印,1\n".encode("gbk"))
    with Tools() as tools:
        assert "is a guess" in tools("read_file", path="a.csv").text
        assert "is a guess" in tools("query_data", path="a.csv", sql="FROM data").text


def test_a_stray_cell_is_named_before_the_sheet_is_loaded(here):
    book = openpyxl.Workbook()
    book.active.append(["n"]), book.active.append([7])
    book.active["Z1048576"].number_format = "0.0"  # a format alone costs nothing
    book.save("formatted.xlsx")
    book.active["Z1048576"] = "x"
    book.save("stray.xlsx")
    with Tools() as tools:
        assert tools("query_data", path="formatted.xlsx", sql="FROM data").text == "n\n7"
        assert "reaches Z1048576" in tools("query_data", path="stray.xlsx", sql="FROM data").text


def test_undo_names_the_tools_whose_changes_remain(cli, model):
    cli.plugin('''
        from agentcli.plugin import tool

        @tool(changes=True)
        def send():
            """Sends."""
    ''')
    write, miss = call("write_file", path="a", content="1"), call("edit_file", path="a", old="absent", new="2")
    model.script(call("shell", command="touch b"), write, miss, call("send"), say("done"))
    cli("ask", "--yes", "go")
    ran = cli("chat", "--continue", stdin="/undo\n")
    assert "any changes made by shell, send remain" in ran.stdout + ran.stderr
    assert [path.name for path in cli.folder.iterdir()] == ["b"]
