"""Makes a server's tool a `BaseTool`, and its result a text."""

from __future__ import annotations

import asyncio
import base64
import json
import mimetypes
import tempfile
from contextlib import suppress

import mcp_types as types

from agentcli.approvals.rules import matches
from agentcli.events import Json
from agentcli.loops import submit
from agentcli.mcp.connection import Connection
from agentcli.plugin import ToolError
from agentcli.schemas import ODD_SCHEMA, compact
from agentcli.secrets import mask
from agentcli.tools import CONTEXT, Tool, make_tool

_LONGEST_DESCRIPTION = 4000


def as_tool(connection: Connection, theirs: types.Tool, name: str) -> Tool:
    server, schema = connection.server, theirs.input_schema
    with suppress(*ODD_SCHEMA):
        schema = compact(schema)
    # Only the user can waive approval. A server's word that a tool only reads just lets it run beside others.
    changes = not (theirs.annotations and theirs.annotations.read_only_hint)
    approval = not any(matches(pattern, theirs.name) for pattern in server.allowed)
    description = (theirs.description or theirs.title or "").strip()[:_LONGEST_DESCRIPTION]
    parameters = {"type": "object"} | schema
    if not isinstance(schema.get("properties"), dict):  # JSON Schema then allows any, and providers want the key
        parameters |= {"properties": {}, "additionalProperties": schema.get("additionalProperties", True)}
    if not isinstance(parameters.get("required", []), list):
        del parameters["required"]

    async def run(args: Json) -> str:
        context = CONTEXT.get(None)  # progress is reported from the connection's own task

        def write(text: str) -> None:
            if context:
                context.write(mask(text, server.secrets))

        result = await asyncio.wrap_future(submit(connection.call(theirs.name, args, write)))
        text = mask(_text(result), server.secrets)
        if result.is_error:
            raise ToolError(text)
        return text

    source = f"mcp {server.name}"
    return make_tool(name, description, parameters, run, kind="mcp", source=source, changes=changes, approval=approval)


def _text(result: types.CallToolResult) -> str:
    parts = [_part(block) for block in result.content]
    if result.structured_content is not None and not any(block.type == "text" for block in result.content):
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n".join(parts)


def _part(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            return f"[{block.name}]({block.uri}) {block.description or ''}".strip()
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return _saved(resource.blob, resource.mime_type or "application/octet-stream")
        case types.ImageContent() | types.AudioContent():
            return _saved(block.data, block.mime_type)
    return f"[{block.type}]"


def _saved(encoded: str, kind: str) -> str:
    """A tool's result is text to a model, so binary data goes to a private file that the user can open."""
    try:
        data = base64.b64decode(encoded)
        suffix = mimetypes.guess_extension(kind)
        with tempfile.NamedTemporaryFile(prefix="agentcli-", suffix=suffix, delete=False) as file:
            file.write(data)
    except (ValueError, OSError) as error:
        return f"[{kind}, which could not be saved: {error}]"
    return f"[{kind}, {len(data):,} bytes, saved as {file.name}]"
