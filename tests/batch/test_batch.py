import csv
import json
import signal
import threading
import time

import openpyxl
import pytest

from support.model import call, echo, refuse, say, text_of
from support.program import wait_until

PROMPT = ("--prompt", "Say {{word}}")
TOOLS = '''
    import os, time
    from agentcli.plugin import tool

    def _work(name, word):
        with open("calls", "a") as log:
            log.write(f"{name} {word}\\n")
        while os.path.exists("hold") and word != "a":
            time.sleep(0.02)
        return word

    @tool(changes=False)
    def look(word: str) -> str:
        """Look."""
        return _work("look", word)

    @tool
    def send(word: str) -> str:
        """Send."""
        return _work("send", word)
'''


def word_of(request):
    return next(text_of(each) for each in request["messages"] if each["role"] == "user").removeprefix("Say ")


def words(cli, *listed):
    cli.write("rows.csv", "word\n" + "\n".join(listed))


def batch(cli, *more, code=0):
    ran = cli("batch", "rows.csv", *PROMPT, "-o", "out.jsonl", *more, code=code)
    out = cli.folder / "out.jsonl"
    ran.rows = [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else None
    return ran


def test_rows_run_together_and_apart_and_come_out_in_order_with_failures_recorded(cli, model):
    words(cli, "a", "bad", "a", "{{word}} @rows.csv")
    everyone = threading.Barrier(4, timeout=60)

    def respond(request):
        everyone.wait()
        return refuse(400, "no such luck") if word_of(request) == "bad" else say(word_of(request).upper())

    model.respond = respond
    ran = batch(cli, "--jobs", 4, code=1)
    assert [row.get("answer") for row in ran.rows] == ["A", None, "A", "{{WORD}} @ROWS.CSV"]
    assert "no such luck" in ran.rows[1]["error"] and "Row 2 failed" in ran.stderr
    assert all(len(request["messages"]) == 2 for request in model.requests)
    assert "no such luck" in "".join((shown := cli("batch", "-o", "out.jsonl", "--show", 2)).stdout + shown.stderr)

    model.respond = lambda request: say("fine")
    assert batch(cli).rows[1] == {"word": "bad", "answer": "fine"} and len(model.requests) == 5
    assert not (cli.home / "sessions.db").exists()


def test_a_workbook_with_a_title_gives_columns_in_which_text_stays_text(cli, model):
    book = openpyxl.Workbook()
    for row in (["评论表"], [], ["组", "word", "answer"], ["甲", 12, "x"], [None, "007", "y"]):
        book.active.append(row)
    book.active.merge_cells("A4:A5")
    book.save(cli.folder / "rows.xlsx")
    model.respond = lambda request: say(json.dumps({"said": f"={word_of(request)}", "n": 2}))
    for name in ("out.xlsx", "out.csv"):
        cli("batch", "rows.xlsx", *PROMPT, "--schema", "said, n int", "-o", name)
    sheet = openpyxl.load_workbook(cli.folder / "out.xlsx").active
    assert list(sheet.values) == [
        ("组", "word", "input_answer", "said", "n", "error"),
        ("甲", 12, "x", "=12", 2, None), ("甲", "007", "y", "=007", 2, None),
    ]  # fmt: skip
    assert sheet["D2"].data_type == "s"
    with open(cli.folder / "out.csv", encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1] == ["甲", "12", "x", "'=12", "2", ""]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_json_lines_keep_their_values(cli, model, encoding):
    rows = [{"word": "北京的天气怎么样", "more": {"id": 10**20}}, {"other": 1}]
    text = "\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    (cli.folder / "rows.jsonl").write_bytes(f"{text}\r\n\r\n".encode(encoding))
    model.respond = lambda request: say(word_of(request))
    cli("batch", "rows.jsonl", *PROMPT, "-o", "out.jsonl", code=1)
    first, second = map(json.loads, (cli.folder / "out.jsonl").read_text().splitlines())
    assert first == rows[0] | {"answer": rows[0]["word"]} and "no 'word'" in second["error"]


def test_mistakes_are_found_before_any_request_and_no_file_is_lost(cli, model):
    words(cli, "a")
    cli.write("mine.csv", "precious")
    for prompt, output, said in (
        ("{{wrod}}", "out.csv", "Did you mean 'word'"), ("{{word}}", "rows.csv", "replace the rows"),
        ("{{word}}", "mine.csv", "did not write"), ("{{word}}", "out.txt", ".jsonl"), ("hi", "out.csv", "no column"),
    ):  # fmt: skip
        assert said in cli("batch", "rows.csv", "--prompt", prompt, "-o", output, code=2).stderr
    assert not model.requests and (cli.folder / "mine.csv").read_text() == "precious"


def test_a_limit_a_changed_input_and_a_changed_prompt(cli, model):
    model.respond = lambda request: say(word_of(request))
    words(cli, "a", "b", "c")
    assert len(batch(cli, "--limit", 2).rows) == 2
    words(cli, "new", "c", "a")
    ran = batch(cli, "--jobs", 1)
    assert [row["answer"] for row in ran.rows] == ["new", "c", "a"] and "have changed" in ran.stderr
    assert [word_of(request) for request in model.requests[2:]] == ["new", "c"]
    assert "system prompt changed" in batch(cli, "--system", "Other.", code=2).stderr
    batch(cli, "--system", "Other.", "--restart")
    assert len(model.requests) == 7


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_after_a_kill_only_what_is_safe_runs_again(cli, model, ending):
    cli.plugin(TOOLS)
    words(cli, "a", "read", "mail", "later")
    hold, log = cli.write("hold", ""), cli.write("calls", "")

    def respond(request):
        word = word_of(request)
        return echo(request) if len(request["messages"]) > 2 else call("look" if word == "read" else "send", word=word)

    model.respond = respond
    process = cli.start("batch", "rows.csv", *PROMPT, "-o", "out.jsonl", "--jobs", 2, "--yes")
    wait_until(lambda: "send mail" in log.read_text() and "look read" in log.read_text())
    assert "Another batch" in batch(cli, code=1).stderr
    process.send_signal(ending)
    process.communicate()
    hold.unlink()
    wait_until(lambda: "Another batch" not in batch(cli, "--yes", code=1).stderr)
    rows = batch(cli, "--yes", code=1).rows
    assert [row.get("answer") for row in rows] == ["a", "read", None, "later"] and "cut short in send" in rows[2][
        "error"
    ]
    assert sorted(log.read_text().splitlines()) == ["look read", "look read", "send a", "send later", "send mail"]
    assert batch(cli, "--repeat-interrupted").rows[2] == {"word": "mail", "answer": "mail"}


def test_a_bad_key_stops_the_run_and_fails_no_row(cli, model):
    words(cli, *map(str, range(50)))
    model.respond = lambda request: refuse(401, "bad key")
    ran = batch(cli, "--jobs", 2, code=1)
    assert "bad key" in ran.stderr and ran.rows == [] and len(model.requests) <= 2
    model.respond = lambda request: say("ok")
    assert len(batch(cli, "--model", "another").rows) == 50


def test_the_cost_cap_covers_every_run(cli, model):
    words(cli, *"abcdef")
    model.respond = lambda request: say("ok")
    assert "price is unknown" in batch(cli, "--jobs", 1, "--max-cost", 1, code=2).stderr
    cli.config(f'[presets.mine]\nbase_url = "{model.url}"\noutput_price = 1e6')
    each = json.loads(cli("ask", "--json", "--model", "mine:m", "hi").stdout.splitlines()[-1])["cost"]
    for _ in range(2):
        ran = batch(cli, "--model", "mine:m", "--jobs", 1, "--max-cost", 2.5 * each, *["--restart"] * (not _), code=1)
        assert "cost cap" in ran.stderr and len(ran.rows) == 3


@pytest.mark.slow
def test_all_jobs_hold_back_when_one_is_throttled(cli, model):
    words(cli, *"abcdefgh")
    refused, early = [], []

    def respond(request):
        if not refused:
            refused.append(time.monotonic())
            return refuse(429, "slow down", headers={"Retry-After": "2"})
        early.append(time.monotonic() < refused[0] + 1.9)
        return say(0.5, "ok")

    model.respond = respond
    assert len(batch(cli, "--jobs", 2).rows) == 8 and sum(early) <= 2  # the other job's first, and at most one more


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("word\nfine; a bit slow\nok", ["fine; a bit slow", "ok"]),
        ('word\n"```py\nx = 1\n```"\nGood, but slow', ["```py\nx = 1\n```", "Good, but slow"]),
        ("word\n很好，但是慢\n不错，还会买", ["很好，但是慢", "不错，还会买"]),
    ],
)
def test_a_file_of_one_column_keeps_each_whole_text(cli, model, text, cells):
    cli.write("rows.csv", text)
    model.respond = lambda request: say(word_of(request))
    assert batch(cli).rows == [{"word": cell, "answer": cell} for cell in cells]


def test_cells_that_are_not_what_the_user_sees_are_refused_before_any_request(cli, model):
    cli.write("rows.csv", "Reviews\nid,word\n1,fine,\n2,Good, but slow\n")
    assert "Row 2 has more cells" in batch(cli, code=2).stderr
    assert "Did you mean 'word'" in cli("batch", "rows.csv", "--prompt", "{{wrod}}", "-o", "a.csv", code=2).stderr
    book = openpyxl.Workbook()
    for row in (["word"], ["a"], ["=UPPER(A2)"]):
        book.active.append(row)
    book.active.merge_cells("D1:D2")  # beyond the last value
    book.save(cli.folder / "rows.xlsx")
    assert "no saved value" in cli("batch", "rows.xlsx", *PROMPT, "-o", "a.csv", code=2).stderr
    assert not model.requests


def test_a_change_outside_the_question_asks_no_row_again(cli, model):
    model.respond = lambda request: say(word_of(request))
    words(cli, "a", "b")
    batch(cli)
    cli.write("rows.csv", "note,word\nchecked,a\n,b\n")
    rows = [{"note": "checked", "word": "a", "answer": "a"}, {"note": "", "word": "b", "answer": "b"}]
    assert batch(cli, "--limit", 1).rows == rows and len(model.requests) == 2


def test_a_changed_attachment_or_temperature_is_noticed(cli, model):
    model.respond = lambda request: say("ok")
    words(cli, "a")
    cli.write("rules.txt", "Be kind.")
    command = "batch", "rows.csv", "--prompt", "{{word}} @rules.txt", "-o", "out.csv"
    cli(*command)
    cli.write("rules.txt", "Be strict.")
    assert "attached files and temperature changed" in cli(*command, "--temperature", 1.5, code=2).stderr


def test_the_cost_cap_counts_replies_that_were_asked_again(cli, model):
    words(cli, *"abcdef")
    cli.config(f'[presets.mine]\nbase_url = "{model.url}"\noutput_price = 1e6')
    model.respond = lambda request: say("no" if len(model.requests) % 2 else '{"n": 1}')
    options = "--model", "mine:m", "--schema", "n int"
    each = json.loads(cli("ask", "--json", *options, "hi").stdout.splitlines()[-1])["cost"]
    assert len(batch(cli, *options, "--jobs", 1, "--max-cost", 1.9 * each, code=1).rows) == 2


def test_a_rows_background_command_ends_with_the_row(cli, model):
    words(cli, "start", "check")
    steps = {
        "start": call("shell", command="echo $$ > pid; exec sleep 60", background=True),
        "check": call("shell", command="ps -o stat= -p $(cat pid) | grep -q S && echo alive || echo ended"),
    }
    model.respond = lambda request: echo(request) if len(request["messages"]) > 2 else steps[word_of(request)]
    assert "ended" in batch(cli, "--jobs", 1, "--yes").rows[1]["answer"]


def test_answers_are_not_lost_to_a_file_that_cannot_take_them(cli, model):
    words(cli, "a")
    cli("batch", "rows.csv", *PROMPT, "-o", "rows.csv/out.csv", code=2)
    assert not model.requests
    model.respond = lambda request: say("long " * 7000)
    assert "out.xlsx.csv" in cli("batch", "rows.csv", *PROMPT, "-o", "out.xlsx", code=1).stderr
    assert "long " * 6999 in (cli.folder / "out.xlsx.csv").read_text()


def test_an_output_that_was_changed_during_the_run_is_kept(cli, model):
    words(cli, "a")
    model.respond = lambda request: cli.write("out.csv", "precious") and say("ok")
    assert "did not write" in cli("batch", "rows.csv", *PROMPT, "-o", "out.csv", code=2).stderr
    assert (cli.folder / "out.csv").rename(cli.folder / "mine.csv").read_text() == "precious"
    cli("batch", "rows.csv", *PROMPT, "-o", "out.csv")
    assert len(model.requests) == 1


def test_a_field_named_error_is_no_failure(cli, model):
    words(cli, "a")
    model.respond = lambda request: say('{"error": true}')
    assert batch(cli, "--schema", "error bool").rows == [{"word": "a", "answer": {"error": True}, "answer_error": True}]


def test_what_a_killed_row_cost_counts_towards_the_cap(cli, model):
    words(cli, "a", "b")
    cli.config(f'[presets.mine]\nbase_url = "{model.url}"\noutput_price = 1e6')
    model.script(call("calculator", expression="1"), say(never := threading.Event(), "late"))
    process = cli.start("batch", "rows.csv", "--prompt", "{{word}}", "-o", "out.jsonl", "--model", "mine:m", "-j", 1)
    wait_until(lambda: len(model.requests) == 2)
    process.kill()
    process.communicate()
    never.set()
    ran = cli("batch", "rows.csv", "--prompt", "{{word}}", "-o", "out.jsonl", "-m", "mine:m", "--max-cost", 5, code=1)
    assert "cost cap" in ran.stderr and "$10.0000" in ran.stderr and len(model.requests) == 2
