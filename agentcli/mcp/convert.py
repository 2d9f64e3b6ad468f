"""Makes a server's tool a `BaseTool`, and what a server sends the content of a message."""

from __future__ import annotations

import asyncio
import base64
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import mcp_types as types

from agentcli.events import Json
from agentcli.loops import submit
from agentcli.mcp import repair, resources
from agentcli.mcp.connection import Connection
from agentcli.media import Files
from agentcli.secrets import mask

if TYPE_CHECKING:
    from agentcli.tools import Tool


def describe(theirs: types.Tool) -> tuple[str, Json]:
    """Its description and its parameters."""
    return repair.bounded(theirs.description or theirs.title or ""), repair.parameters(theirs.input_schema)


def as_tool(connection: Connection, theirs: types.Tool, name: str) -> Tool:
    from agentcli.tools import CONTEXT, FailedWithContent, make_tool  # LangChain, which a listing does not need

    async def run(args: Json) -> str | list[Json]:
        context, files = CONTEXT.get(None), Files()
        result = await asyncio.wrap_future(submit(connection.call(theirs, args, connection.user.of_turn(context))))
        for_model = not context or context.for_model
        text = mask(_result(result, files, for_model), connection.secrets)
        content = files.content(text) if for_model else text
        if result.is_error:
            raise FailedWithContent(text, content)
        return content

    # Only the user can waive approval. A server's word that a tool only reads just lets it run beside others.
    changes = not (theirs.annotations and theirs.annotations.read_only_hint)
    approval, source = not connection.server.allows(theirs.name), f"mcp {connection.server.name}"
    return make_tool(name, *describe(theirs), run, kind="mcp", source=source, changes=changes, approval=approval)


def text_of(blocks: Iterable[types.ContentBlock], files: Files, for_model: bool = True) -> str:
    """The images among the blocks go to `files`."""
    return "\n".join(_part(block, files, for_model) for block in blocks)


def prompt_text(prompt: types.GetPromptResult, files: Files) -> str:
    """As one message. If the prompt has words for the model too, each part says whose it is."""
    has_roles = any(each.role != "user" for each in prompt.messages)
    parts = ((each.role, text_of([each.content], files)) for each in prompt.messages)
    return "\n\n".join(f"<{role}>\n{text}\n</{role}>" if has_roles else text for role, text in parts)


def _result(result: types.CallToolResult, files: Files, for_model: bool) -> str:
    text, data = text_of(result.content, files, for_model), result.structured_content
    if data is None or _repeats([block.text for block in result.content if block.type == "text"], data):
        return text
    return "\n".join(filter(None, [text, json.dumps(data, ensure_ascii=False)]))


def _repeats(texts: list[str], data: Any) -> bool:
    """MCP asks servers to send their data as text too. Data that is no object comes wrapped, as {"result": ...}."""
    values: list[Any] = list(texts)
    for number, text in enumerate(texts):
        with suppress(ValueError, RecursionError):
            values[number] = json.loads(text)
    inner = data["result"] if isinstance(data, dict) and list(data) == ["result"] else data
    return bool(texts) and (data in values or inner in (*values, *texts, values, texts))


def _part(block: types.ContentBlock, files: Files, for_model: bool) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            return resources.line(block.uri, block)
        case types.EmbeddedResource(resource=resource):
            if isinstance(resource, types.TextResourceContents):
                text = resource.text
            else:
                text = _file(resource.blob, resource.mime_type or "", files)
            return f'<resource uri="{resource.uri}">\n{text}\n</resource>' if for_model else text
        case _:
            return _file(block.data, block.mime_type, files)


def _file(encoded: str, media_type: str, files: Files) -> str:
    try:
        return files.add(base64.b64decode(encoded), media_type)
    except ValueError:
        return f"[{media_type or 'a file'}, which is not valid base64]"
