"""Slash commands, through a chat whose lines are piped in."""

from support.model import call, calls, echo, refuse, results, say, text_of

COUNTING = '''
    from pathlib import Path

    def count(name: str) -> str:
        """Counts its calls."""
        with open(name, "a") as file:
            file.write("x")
        return f"{name} ran {len(Path(name).read_text())}"

    def rows() -> str:
        """Gives many rows."""
        return "\\n".join(f"row {n}" for n in range(100))
'''


def said(request):
    return [text_of(message) for message in request["messages"] if message["role"] != "system"]


def test_lines_are_messages_of_one_conversation_until_it_is_cleared(cli, model):
    model.script(say("Hello, 小明."), say("first try"), say("second try"), echo)
    lines = ["\ufeffI am 小明", "", "Who am I?", "/retry", "/model other", "/clear", "/usr/bin is what?", "/exit", "no"]
    ran = cli("chat", stdin="\r\n".join(lines), env={"LANG": None, "LC_ALL": "C"})
    assert ran.stdout.splitlines() == ["Hello, 小明.", "first try", "second try", "/usr/bin is what?"]
    assert said(model.requests[1]) == said(model.requests[2]) == ["I am 小明", "Hello, 小明.", "Who am I?"]
    assert said(model.requests[3]) == ["/usr/bin is what?"]
    assert [request["model"] for request in model.requests] == ["scripted"] * 3 + ["other"]


def test_retry_n_runs_that_call_alone_again_and_goes_on_from_it(cli, model):
    cli.plugin(COUNTING)
    model.script(calls(("count", {"name": "mail"}), ("count", {"name": "sum"})), say("old"), say("later"), say("new"))
    ran = cli("chat", stdin="go\nmore\n/retry 2\n")
    assert results(model.requests[-1]) == ["mail ran 1", "sum ran 2"]
    assert not {"old", "more"} & set(said(model.requests[-1]))
    assert "Left 1 later turn out" in ran.stderr
    assert ran.stdout == "old\nlater\nnew\n"


def test_show_prints_a_folded_result_whole_and_mistakes_end_nothing(cli, model):
    cli.plugin(COUNTING)
    model.script(call("rows"), say("Many."), refuse(400, "Bad luck"))
    lines = ["/retry", "/show", "/hlep", "go", "/show 9", "/show 1", "/history", "fail", "/tools", "/model", "／help"]
    ran = cli("chat", stdin="\n".join(lines), code=1)
    for error in ("no message to answer", "No tool has been called", "mean '/help'?", "from 1 to 1", "Bad luck"):
        assert error in ran.stderr
    assert "row 50" not in ran.stderr
    assert ran.stdout.count("row 50") == 1
    for shown in ("You: go", "rows\tGives many rows.", "needs DEEPSEEK_API_KEY", "/retry [N]"):
        assert shown in ran.stdout
