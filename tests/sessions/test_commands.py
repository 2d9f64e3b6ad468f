import json
from html.parser import HTMLParser

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from markdown_it import MarkdownIt

from agentcli.messages import question
from agentcli.sessions import export
from agentcli.sessions.store import Store
from support.model import call, say, text_of
from support.program import wait_until

AWKWARD = [
    "</pre><script>alert(1)</script>", "List<String> & more", "![x](http://localhost/x.png)", "```\nnever closed",
    "````\n<b>", "[a]: http://localhost/", "<!-- open", "\x1b[2J\0\udc80\u2028\x9b",
]  # fmt: skip


def conversation(store, name, text, folder):
    session = store.open(name, folder)
    session.put(question(text, ['x" onerror="alert(1)', "data:image/png;base64,AAAA"]))
    session.put(
        AIMessage(
            text,
            tool_calls=[{"id": "1", "name": text, "args": {"city": text}}],
            additional_kwargs={"reasoning_content": text},
        )
    )
    session.put(ToolMessage(text, tool_call_id="1", response_metadata={"printed": text}))
    session.put(AIMessage(text))
    session.put(HumanMessage("the end"))
    return session


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("text", AWKWARD)
def test_exported_text_stays_text(text, tmp_path):
    session = conversation(Store(None), "<i>name", text, tmp_path)
    plain = conversation(Store(None), "name", "plain", tmp_path)
    page = Page(export.render(session, "html"))
    assert page.tags == Page(export.render(plain, "html")).tags
    assert [dict(attributes)["src"] for tag, attributes in page.tags if tag == "img"] == ["data:image/png;base64,AAAA"]
    markdown = Page(MarkdownIt().render(export.render(session, "markdown")))
    assert {tag for tag, _ in markdown.tags} <= {"h1", "h2", "h3", "p", "pre", "code"}
    assert [tag for tag, _ in markdown.tags][-2:] == ["h2", "p"]
    for shown in (page.text, markdown.text):
        assert shown.encode() and "\x1b" not in shown
        assert "\x1b" in text or shown.count(text) >= 6
    assert json.loads(export.render(session, "jsonl").splitlines()[2])["text"] == text


def test_a_tool_s_image_is_in_the_page(cli, model):
    (cli.folder / "a.gif").write_bytes(b"GIF89a")
    model.script(call("read_file", path="a.gif"), say("Seen."))
    cli("ask", "look")
    assert '<img src="data:image/gif;base64,R0lGODlh"' in cli("sessions", "export", "-f", "html").stdout


def test_an_ordinary_answer_stays_markdown(tmp_path):
    session = conversation(Store(None), "a", "**Use** `List<int>`:\n\n```c\na < b\n```", tmp_path)
    assert "### Answer\n\n**Use**" in export.render(session, "markdown")


def test_the_sessions_commands(cli):
    store = Store(cli.home / "sessions.db")
    conversation(store, "trip", "北京的天气\x1b[2J", cli.folder)
    conversation(store, "other", "hello", cli.home)

    def run(*args):
        ran = cli("sessions", *args, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert ("langchain" if args[0] in ("list", "search") else "langgraph") not in ran.stderr
        assert "\x1b" not in ran.stdout
        return ran.stdout

    assert [line.split("\t")[0] for line in run("list").splitlines()] == ["Name", "other", "trip"]
    assert json.loads(run("search", "天气", "--json"))["name"] == "trip"
    assert run("show").count("北京的天气") >= 5
    run("export", "other", "-o", "page.html")
    assert "hello" in Page((cli.folder / "page.html").read_text("utf-8")).text
    assert "exists already" in cli("sessions", "export", "-o", "page.html", code=2).stderr
    run("delete", "other")
    assert store.names() == ["trip"]
    assert "no session 'other'" in cli("sessions", "show", "other", code=2).stderr


def test_each_command_has_an_example():
    from agentcli.cli.sessions import app

    assert all("Example: agentcli sessions" in command.callback.__doc__ for command in app.registered_commands)


def test_the_slash_commands(cli, model):
    file = cli.write("notes.txt", "old")
    cli.plugin('''
        from agentcli.plugin import Context, tool

        @tool(changes=True)
        def scribble(context: Context) -> str:
            """Changes the notes."""
            context.record_undo(context.path("notes.txt"))
            context.path("notes.txt").write_text("new")
            return "written"
    ''')
    model.script(say("First answer"), call("scribble"), say("Second answer"), say("Third answer"))
    screen = cli.terminal("chat", "--session", "main", columns=120)

    def enter(line, expected):
        wait_until(lambda: screen.text and screen.screen.cursor.x == 2, what=lambda: screen.text)
        screen.send(line + "\r")
        screen.expect(expected)

    enter("你好", "First answer")
    enter("/fork side", "Now in the fork 'side'")
    enter("change it", "Second answer")
    enter("/resume", "Resumed 'main'")
    enter("/sessions change", "This session is 'main'")
    enter("/resume side", "Resumed 'side'")
    assert file.read_text() == "new"
    enter("/undo", "notes.txt: restored")
    assert file.read_text() == "old"
    enter("go on", "Third answer")
    assert [text_of(each) for each in model.requests[-1]["messages"][1:]] == ["你好", "First answer", "go on"]
    enter("/export html", "Wrote")
    assert "Third answer" in (cli.folder / "side.html").read_text("utf-8")
