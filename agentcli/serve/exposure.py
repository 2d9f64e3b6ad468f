"""What a server offers when the user has not named it, and what it tells the user."""

import sys

from agentcli.events import Event, Failure, Notice, Observation
from agentcli.plugins.base import ToolSpec
from agentcli.render.text import printable

_HARMLESS_BUILT_INS = ("calculator", "clock", "web")  # the rest reach the user's files, memory or shell


def may_go_unnamed(spec: ToolSpec) -> bool:
    if spec.traits.reads or spec.traits.writes or spec.traits.command:
        return False
    if spec.source == "built-in":
        return spec.plugin in _HARMLESS_BUILT_INS
    return not spec.source.startswith("mcp")  # what another server's tool reaches is not known


def say(text: str) -> None:
    """On stderr, since stdout may carry the protocol."""
    print(printable(text), file=sys.stderr, flush=True)


def log(event: Event) -> None:
    """A line for each call, without what the caller sent or got."""
    if isinstance(event, Observation):
        say(f"{event.tool}: {'ok' if event.ok else 'failed'} in {event.seconds:.2f} s")
    elif isinstance(event, Notice | Failure):
        say(event.text)
