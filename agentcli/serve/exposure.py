"""What a server offers when the user has not named it, and what it tells the user."""

import sys

from langchain_core.tools import BaseTool

from agentcli.events import Event, Failure, Notice, Observation
from agentcli.render.text import printable
from agentcli.tools import kind_of, traits_of

_HARMLESS_BUILT_INS = ("calculator", "clock", "web")  # the rest reach the user's files, memory or shell


def may_go_unnamed(tool: BaseTool) -> bool:
    traits = traits_of(tool)
    if traits.reads or traits.writes or traits.command:
        return False
    if kind_of(tool) == "built-in":
        return (tool.metadata or {})["plugin"] in _HARMLESS_BUILT_INS
    return kind_of(tool) == "plugin"  # what another server's tool reaches is not known


def say(text: str) -> None:
    """On stderr, since stdout may carry the protocol."""
    print(printable(text), file=sys.stderr, flush=True)


def log(event: Event) -> None:
    """A line for each call, without what the caller sent or got."""
    if isinstance(event, Observation):
        say(f"{event.tool}: {'ok' if event.ok else 'failed'} in {event.seconds:.2f} s")
    elif isinstance(event, Notice | Failure):
        say(event.text)
