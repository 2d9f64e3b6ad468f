import pytest

from agentcli.errors import UsageError
from agentcli.repl.attachments import LARGEST_TEXT, mentioned, read_files
from support.model import say

TEXT = "今天北京的天气很好，我们一起去公园散步，然后回家吃晚饭。"


@pytest.mark.parametrize(
    "message, names",
    [
        ("Read @a.txt.", ["a.txt"]),
        ("(@a.txt), and @a.txt again?", ["a.txt"]),
        ("总结@a.txt的内容，和@报告.md。", ["a.txt", "报告.md"]),
        ("＠报告.md里写了什么", ["报告.md"]),
        ('@"my notes.txt"', ["my notes.txt"]),
        ("@my notes.txt please", ["my notes.txt"]),
        (r"@my\ notes.txt", ["my notes.txt"]),
        ("me@a.txt, @property and @. are no files", []),
    ],
)
def test_what_counts_as_a_mention(tmp_path, message, names):
    for name in ("a.txt", "报告.md", "my notes.txt"):
        (tmp_path / name).write_text("x")
    assert mentioned(message, tmp_path) == names


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_text_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes(f"{TEXT}\r\n{TEXT}\r\n".encode(encoding))
    assert read_files(["a.txt"], tmp_path) == (f'\n\n<file path="a.txt">\n{TEXT}\n{TEXT}\n</file>', [])


def test_an_image_is_known_by_its_content(tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\xff\xd8\xff\xe0")
    assert read_files(["photo.png"], tmp_path) == ("", ["data:image/jpeg;base64,/9j/4A=="])


@pytest.mark.parametrize("reason", ["neither text", "over the 1 MB"])
def test_what_cannot_be_attached_is_refused(tmp_path, reason):
    (tmp_path / "a").write_bytes(bytes(range(256)) if "text" in reason else b"x" * (LARGEST_TEXT + 1))
    with pytest.raises(UsageError, match=reason):
        read_files(["a"], tmp_path)


@pytest.mark.parametrize("way", ["ask", "chat", "command"])
def test_every_attachment_passes_the_gate_and_is_shown(cli, model, way):
    for name in (".env", "../.ssh/id_rsa", "private/plan.txt", "../linked.txt"):
        cli.write(name, "CLOSED=1")
    (cli.folder / "link.txt").symlink_to("../linked.txt")
    cli.write("a.txt", "inside")
    cli.write("../b.txt", "outside")
    cli.config("[approvals]\ndeny = ['read_file(private/**)']")
    text = "See @.env @~/.ssh/id_rsa @private/plan.txt @link.txt @a.txt @~/b.txt"
    cli.write(cli.home / "commands/see.md", text)
    model.script(say("ok"))
    ran = cli("ask", text) if way == "ask" else cli("chat", stdin=text if way == "chat" else "/see")
    sent = str(model.requests[0]["messages"][-1])
    assert "CLOSED" not in str(model.requests) and "inside" in sent and "outside" in sent
    assert "Attached a.txt" in ran.stderr and "Attached ~/b.txt" in ran.stderr
    assert ran.stderr.count("Not attached") == 4 and ran.stdout == "ok\n"


def test_yes_opens_no_denied_file_and_a_bad_file_stops_the_question(cli, model):
    cli.write("a.txt", "CLOSED")
    (cli.folder / "b").write_bytes(bytes(range(256)))
    assert "neither text" in cli("ask", "@b", code=2).stderr and not model.requests
    cli.config("[approvals]\ndeny = ['read_file']")
    model.script(say("ok"))
    assert "Not attached" in cli("ask", "--yes", "@a.txt").stderr and "CLOSED" not in str(model.requests)


def test_a_secret_file_in_a_short_paste_is_asked_about(cli, model):
    cli.write(".env", "COLOUR=teal")
    model.respond = lambda request: say("Noted.")
    terminal = cli.terminal("chat", rows=60)
    for count, reply in enumerate("ny", 1):
        terminal.prompt()
        terminal.paste("See @.env")
        terminal.send("\r")
        terminal.expect("Allow? [", count)
        terminal.send(f"{reply}\r")
        terminal.expect("Noted.", count)
    assert ["teal" in str(request) for request in model.requests] == [False, True]
