"""Two tools by which a model reaches a server's resources. They count as that server's, for names and rules."""

import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import MCPError

from agentcli.events import Json

LIST, READ = "list_resources", "read_resource"


def tools_for(server: str) -> list[types.Tool]:
    reads = types.ToolAnnotations(read_only_hint=True)
    cursor = {"type": "object", "properties": {"cursor": {"type": "string"}}}
    uri = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
    listing, reading = f"List the documents and data that {server} holds.", f"Read a resource of {server}, by its URI."
    return [
        types.Tool(name=LIST, description=listing, input_schema=cursor, annotations=reads),
        types.Tool(name=READ, description=reading, input_schema=uri, annotations=reads),
    ]


async def call(client: Client, name: str, args: Json) -> types.CallToolResult:
    if name == READ:
        contents = (await client.read_resource(args["uri"])).contents
        return types.CallToolResult(content=[types.EmbeddedResource(resource=each) for each in contents])
    page = await client.list_resources(cursor=args.get("cursor") or None)
    lines = [line(each.uri, each) for each in page.resources]
    lines += [] if args.get("cursor") else [line(each.uri_template, each) for each in await templates(client)]
    lines += [f'[For more, use cursor="{page.next_cursor}".]'] if page.next_cursor else []
    return types.CallToolResult(content=[types.TextContent(text="\n".join(lines) or "There are none.")])


async def templates(client: Client) -> list[types.ResourceTemplate]:
    try:
        return (await client.list_resource_templates()).resource_templates
    except MCPError:  # many servers lack the method
        return []


def line(uri: str, about: types.Resource | types.ResourceTemplate) -> str:
    return " ".join(filter(None, [f"[{about.title or about.name}]({uri})", about.mime_type, about.description]))
