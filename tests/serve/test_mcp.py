"""`agentcli serve mcp`, with the official client."""

import asyncio
import signal

import httpx2
import pytest
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from support.model import call, echo
from support.program import KEY, PROGRAM
from support.servers import TOKEN, configure, eventually, serve
from support.turn import converse

pytestmark = pytest.mark.slow

PLUGIN = '''
    import os, sys
    from agentcli.plugin import Context, tool

    print("printed at import")

    @tool
    def double(number: int) -> int:
        """Double a number."""
        print("doubling")
        os.system("echo from a child")
        return number * 2

    @tool
    def 查询天气(city: str) -> str:
        """查询天气"""
        return f"{city}: 晴 {os.environ['AGENTCLI_API_KEY']} \\udcff"

    @tool
    def broken() -> str:
        """Raise."""
        raise ValueError("no stock")

    @tool(approval=True)
    def pay() -> str:
        """Spend money."""
        return "paid"

    @tool(reads=("path",))
    def peek(path: str) -> str:
        """Read a file."""
        return open(path).read()

    @tool
    def wait(ctx: Context) -> str:
        """Wait until cancelled."""
        ctx.path("waiting").touch()
        ctx.cancelled.wait(60)
        ctx.path("cancelled").touch()
'''


async def said(client, name, **args):
    result = await client.call_tool(name, args)
    return not result.is_error, result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_plugin_folder_over_stdio(cli, mode):
    cli.plugin(PLUGIN)
    cli.config('[agentcli]\ntools = ["shell"]')  # for the user's own chats, which names nothing to a server
    parameters = StdioServerParameters(command=PROGRAM, args=["serve", "mcp"], env=cli.env, cwd=cli.folder)
    strays, progress = [], []

    async def note(message):
        strays.extend([message] * isinstance(message, Exception))

    async def note_progress(done, total, message):
        progress.append(message)

    async def run(log):
        async with Client(stdio_client(parameters, log), mode=mode, message_handler=note) as client:
            tools = {tool.title or tool.name: tool for tool in (await client.list_tools()).tools}
            assert tools.keys() == {"double", "查询天气", "broken", "pay", "wait"}
            assert tools["double"].input_schema["properties"] == {"number": {"type": "integer"}}
            waiting = asyncio.create_task(client.call_tool("wait"))
            await eventually((cli.folder / "waiting").exists)
            result = await client.call_tool("double", {"number": 21}, progress_callback=note_progress)
            assert result.content[0].text == "42" and "doubling" in "".join(progress)
            waiting.cancel()
            await eventually((cli.folder / "cancelled").exists)
            ok, text = await said(client, tools["查询天气"].name, city="北京")
            assert ok and text.startswith("北京: 晴") and KEY not in text and tools["查询天气"].name.isascii()
            for name, cause in [("double", "Missing argument"), ("broken", "no stock"), ("pay", "approval")]:
                ok, text = await said(client, name)
                assert not ok and cause in text
            for name in ("shell", "read_file", "peek"):
                with pytest.raises(MCPError, match="There is no tool"):
                    await client.call_tool(name, {"command": "true", "path": "x"})
            cli.plugin(PLUGIN.replace("number * 2", "number * 200"))
            assert await said(client, "double", number=1) == (True, "200")

    with open(cli.home / "log", "w") as log:
        asyncio.run(run(log))
    log = (cli.home / "log").read_text()
    assert not strays and "Traceback" not in log and "shell: peek" in log


def test_images_and_the_read_only_mark_reach_the_client(cli):
    cli.plugin("""
        from agentcli.plugin import tool

        @tool(changes=False)
        def shot(caption: str) -> list:
            "Take a picture."
            image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
            return [{"type": "text", "text": caption}, image, {"type": "image", "url": "https://example.com/a.png"}]
    """)
    parameters = StdioServerParameters(command=PROGRAM, args=["serve", "mcp"], env=cli.env, cwd=cli.folder)

    async def run(log):
        async with Client(stdio_client(parameters, log)) as client:
            assert (await client.list_tools()).tools[0].annotations.read_only_hint
            return [(await client.call_tool("shot", {"caption": caption})).content for caption in ("A cat.", "")]

    with open(cli.home / "log", "w") as log:
        (text, image, link), without_text = asyncio.run(run(log))
    assert (text.text, image.data, image.mime_type) == ("A cat.", "AAAA", "image/png")
    assert link.uri == "https://example.com/a.png" and without_text == [image, link]


def test_named_tools_over_http_need_the_token_and_pass_the_gate(here, model):
    here.plugin(PLUGIN)
    here.write("note.txt", "hello")
    here.write("private.txt", "not for callers")
    here.config('[approvals]\ndeny = ["read_file(private.txt)"]')
    process, url = serve(here, "mcp", "--tools", "read_file,pay", "--yes")
    assert url.startswith("http://127.0.0.1:")
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}):
        assert httpx2.post(url, json={}, headers=headers).status_code == 401
    headers = {"Authorization": f"Bearer {TOKEN}"}

    async def run(mode):
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            assert {tool.name for tool in (await client.list_tools()).tools} == {"read_file", "pay"}
            assert "hello" in (await said(client, "read_file", path="note.txt"))[1]
            assert "denies" in (await said(client, "read_file", path="private.txt"))[1]
            assert await said(client, "pay") == (True, "paid")

    asyncio.run(run("auto"))
    asyncio.run(run("legacy"))

    configure(here, mine={"url": url, "headers": headers, "autoApprove": ["*"]}, tokenless={"url": url})
    model.script(call("mine__pay"), echo)
    events = converse("pay")
    assert events.texts("answer") == ["paid"] and "HTTP 401" in "".join(events.texts("notice"))

    port = url.removesuffix("/mcp").rpartition(":")[2]
    assert "Pass another --port" in here("serve", "mcp", "--port", port, code=2).stderr
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    log = process.log.read_text()
    assert "Traceback" not in log and TOKEN not in log


def test_callers_see_neither_each_others_state_nor_their_tokens(cli):
    cli.plugin('''
        import os
        from agentcli.plugin import Context

        def note(word: str, ctx: Context) -> str:
            """Keep a word."""
            ctx.state["words"] = ctx.state.get("words", "") + word
            return f"{ctx.state['words']} {os.environ['BOB']}"
    ''')
    tokens = {"ALICE": TOKEN, "BOB": "token-of-the-second-caller"}
    _, url = serve(cli, "mcp", "--token-variable", "ALICE", "--token-variable", "BOB", env=tokens)

    async def noted(name, words, mode):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {tokens[name]}"}, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            return [await said(client, "note", word=word) for word in words][-1][1]

    for name, words, mode in [("ALICE", "ab", "auto"), ("BOB", "cd", "auto"), *[("BOB", "ef", "legacy")] * 2]:
        assert asyncio.run(noted(name, words, mode)) == f"{words} [masked BOB]"


def test_an_unknown_name_ends_it_and_so_does_the_end_of_input(cli):
    assert "Did you mean 'calculator'" in cli("serve", "mcp", "--tools", "calculater", code=2).stderr
    assert cli("serve", "mcp").stdout == ""


def test_schemas_are_offered_as_written_and_results_come_whole(cli):
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "additionalProperties": False,
        "$defs": {"place": {"type": "object", "properties": {"city": {"type": "string"}}}},
        "properties": {"to": {"$ref": "#/$defs/place"}},
    }  # fmt: skip
    cli.plugin(f"""
        from langchain_core.tools import StructuredTool
        ship = StructuredTool(name="ship", description="Ship.", args_schema={schema}, func=lambda to: to["city"])
    """)
    cli.write("long.txt", text := "a line of text\n" * 20_000)
    words = ["serve", "mcp", "--tools", "ship,read_file"]

    async def run():
        async with Client(StdioServerParameters(command=PROGRAM, args=words, env=cli.env, cwd=cli.folder)) as client:
            assert {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}["ship"] == schema
            assert await said(client, "ship", to={"city": "Oslo"}) == (True, "Oslo")
            assert await said(client, "read_file", path="long.txt") == (True, text)

    asyncio.run(run())
