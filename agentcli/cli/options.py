"""Options that several commands share, declared once."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option
from typer.core import TyperCommand, TyperOption

from agentcli.errors import UsageError

if TYPE_CHECKING:
    from agentcli.agent.agent import Agent, RunOptions
    from agentcli.config.settings import Settings

TOOL_FLAGS = ("plugins", "config", "yes")
MODEL_FLAGS = ("model", "base_url", "protocol", "config")
_SETTINGS = ("model", "base_url", "protocol", "system", "temperature", "reasoning", "reasoning_effort", "max_steps")


class Flags(NamedTuple):
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="NAME", help="A preset, preset:model, local, or a name at --base-url."),
    ] = None
    base_url: Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server.")] = None
    config: Annotated[Path | None, Option(metavar="FILE", help="One more config file.")] = None
    plugins: Annotated[list[Path] | None, Option(metavar="DIR", help="One more plugin folder. May repeat.")] = None
    system: Annotated[str | None, Option(metavar="TEXT", help="The system prompt, or @FILE.")] = None
    temperature: Annotated[float | None, Option(metavar="T", help="From 0 to 2.")] = None
    tools: Annotated[str | None, Option(metavar="A,B", help="Offer only these tools; 'none' offers none.")] = None
    max_steps: Annotated[int | None, Option(metavar="N", help="Model calls in one turn.")] = None
    protocol: Annotated[str | None, Option(metavar="NAME", help="auto, native, react or constrained.")] = None
    reasoning: Annotated[str | None, Option(metavar="MODE", help="show, hide or off.")] = None
    reasoning_effort: Annotated[str | None, Option(metavar="LEVEL", help="Such as low, medium or high.")] = None
    agent: Annotated[str | None, Option(metavar="NAME", help="Run as a configured agent.")] = None
    session: Annotated[str | None, Option(metavar="NAME", help="Create or resume a named session.")] = None
    resume: Annotated[bool, Option("--continue", "-c", help="Resume this folder's last session.")] = False
    context: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A value of the plugins' context_schema. May repeat.")
    ] = None
    no_save: Annotated[bool, Option("--no-save", help="Store nothing.")] = False
    yes: Annotated[bool, Option("--yes", "-y", help="Approve whatever would be asked. Deny rules still apply.")] = False
    sandbox: Annotated[bool, Option("--sandbox", help="Run commands and code in a bubblewrap sandbox.")] = False
    pdb: Annotated[bool, Option("--pdb", help="Open the debugger where a tool raises.")] = False
    debug: Annotated[bool, Option("--debug", help="Show each request and reply, with keys masked.")] = False

    def settings(self, may_ask: bool = False) -> "Settings":
        """Loads the settings, and says what an untrusted project holds. With `may_ask`, offers to trust it."""
        from agentcli.cli.project import load_settings

        values: dict[str, Any] = {name: getattr(self, name) for name in _SETTINGS}
        values["sandbox"] = self.sandbox or None
        if self.tools is not None:
            values["tools"] = [name.strip() for name in self.tools.replace("，", ",").split(",") if name.strip()]
            values["tools"] = values["tools"] or ["none"]
        return load_settings(self.config, values, self.plugins or [], may_ask)

    def options(self, **more: Any) -> "RunOptions":
        from agentcli import streams
        from agentcli.agent.agent import RunOptions
        from agentcli.plugins import capture

        capture.install()  # only a program that owns its process may
        pairs = [re.split("[=＝]", each, maxsplit=1) for each in self.context or ()]
        if wrong := next((pair for pair in pairs if len(pair) < 2), None):
            raise UsageError(f"Write --context as KEY=VALUE, not '{wrong[0]}'.")
        given = {name: getattr(self, name) for name in ("agent", "session", "resume", "no_save", "yes", "pdb", "debug")}
        given |= {"context": {key.strip(): value for key, value in pairs}, "interactive": streams.has_terminal()}
        return RunOptions(plugins=tuple(self.plugins or ()), discards_files=self.no_save, **given | more)

    def make_agent(self, may_ask: bool = False, **more: Any) -> "Agent":
        from agentcli.agent.agent import Agent

        return Agent(options=self.options(**more), settings=self.settings(may_ask))


class Command(TyperCommand):
    """Refuses an option that takes one value and was given several. Click would keep the last, and say nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = [] if ctx.resilient_parsing else self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if isinstance(option, TyperOption) and not (option.multiple or option.is_flag) and given.count(option) > 1:
                raise UsageError(f"{max(option.opts, key=len)} takes one value, and was given more than once.")
        return super().parse_args(ctx, args)


def with_flags(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the named shared options, or all of them, gathered in its first parameter."""
    names = names or Flags._fields

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def gathered(**given: Any) -> None:
            command(Flags(**{name: given.pop(name) for name in names}), **given)

        shared = inspect.signature(Flags).parameters
        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *(shared[name] for name in names))]
        gathered.__dict__["__signature__"] = inspect.Signature(parameters)
        gathered.__annotations__ = {each.name: each.annotation for each in parameters}
        return gathered

    return decorate
