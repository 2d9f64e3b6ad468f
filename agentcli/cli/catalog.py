"""Every tool's description, for the `tools` commands that run none. With a full cache, no plugin is imported."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Iterable
from contextlib import aclosing
from dataclasses import dataclass

from agentcli import streams
from agentcli.cli.options import Flags
from agentcli.config.settings import Settings
from agentcli.errors import UsageError, suggestion
from agentcli.events import Emit, Event, Notice
from agentcli.plugins import capture
from agentcli.plugins.spec import BUILT_IN, ToolSpec
from agentcli.plugins.toolbox import Toolbox
from agentcli.render.listing import print_table
from agentcli.render.text import one_line, printable
from agentcli.schemas import kinds_of
from agentcli.secrets import mask


@dataclass
class ToolListing:
    toolbox: Toolbox
    specs: dict[str, ToolSpec]

    def find(self, name: str) -> ToolSpec:
        if name not in self.specs:
            remedy = next((f" {remedy}" for spec, remedy in self.toolbox.unavailable if spec.name == name), "")
            raise UsageError(f"There is no tool '{name}'.{remedy or suggestion(name, self.specs)}")
        return self.specs[name]


def load_catalog(flags: Flags, wanted: str = "", quiet: bool = False) -> ToolListing:
    """Says on stderr what did not load, unless `quiet`. No MCP server starts if a plugin has the `wanted` tool."""
    err = streams.claim().err

    def tell(event: Event) -> None:
        if isinstance(event, Notice) and not quiet:
            print(printable(mask(event.text, settings.secrets)), file=err, flush=True)

    capture.install()
    settings = flags.settings()
    toolbox = Toolbox(settings, flags.plugins or (), emit=tell, build=flags.yes)
    toolbox.refresh()
    toolbox.close()
    tools = toolbox.specs
    if wanted not in tools and any((folder / "mcp.json").exists() for folder in settings.own_folders):
        tools = tools | _of_servers(settings, tell, tools)
    return ToolListing(toolbox, tools)


def _of_servers(settings: Settings, emit: Emit, taken: Collection[str]) -> dict[str, ToolSpec]:
    import asyncio

    from agentcli.mcp import McpTools

    async def ask() -> dict[str, ToolSpec]:
        async with aclosing(McpTools(settings, emit)) as servers:
            await servers.start()
            described = servers.described(taken).items()
            return {name: ToolSpec(name, text, schema, source=source) for name, (text, schema, source) in described}

    return asyncio.run(ask())


def print_tools(specs: Iterable[ToolSpec]) -> None:
    """On a terminal, each source's tools under its name, as four columns would leave descriptions little room."""
    rows, out = map(_row, specs), streams.claim().out
    if not out.isatty():
        return print_table(["Tool", "Parameters", "Description", "Source"], rows)
    from rich.segment import Segment

    from agentcli.render import theme
    from agentcli.render.lines import Line, indent, text_lines, wrap
    from agentcli.render.terminal import Terminal

    terminal = Terminal(out)
    width = terminal.size[0]
    lines: list[Line] = []
    for source, group in itertools.groupby(rows, lambda row: row[3]):
        lines += [[], *text_lines(source, width, theme.BOLD)]
        for name, parameters, summary, _ in group:
            head = [Segment(one_line(name), theme.ACCENT), Segment(f"({one_line(parameters)})", theme.DIM)]
            lines += indent(wrap(head, width - 4), Segment("  "), Segment("    "))
            lines += indent(text_lines(summary, width - 6), Segment("      ")) if summary else []
    terminal.write(lines[1:])


def _row(spec: ToolSpec) -> tuple[str, str, str, str]:
    """Its name, parameters, first paragraph and source."""
    required = spec.parameters.get("required", ())
    parameters = (
        f"{name}{'?' * (name not in required)}: {'|'.join(kinds_of(schema)) or 'any'}"
        for name, schema in spec.parameters.get("properties", {}).items()
    )
    file = "" if spec.source == BUILT_IN else os.path.basename(spec.file.removesuffix(f"{os.sep}__init__.py"))
    summary = " ".join(spec.description.partition("\n\n")[0].split())
    return spec.name, ", ".join(parameters), summary, f"{spec.source} {file}".strip()
