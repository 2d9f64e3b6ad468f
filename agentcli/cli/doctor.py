"""`agentcli doctor`."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING

import typer

from agentcli.cli.options import MODEL_FLAGS, Flags, with_flags
from agentcli.errors import AgentError

if TYPE_CHECKING:
    from agentcli.agent.agent import Agent
    from agentcli.agent.models import Model
    from agentcli.events import Event
    from agentcli.middleware.turn import Turn


@with_flags(*MODEL_FLAGS, "plugins", "debug")
def doctor(flags: Flags) -> None:
    """Check the config, key, server, model and one real tool call.

    It makes three short requests to the model. Example: agentcli doctor --model qwen
    """
    import asyncio

    with _stage("config"):
        agent = flags.make_agent(no_save=True)
        endpoint = agent.endpoint
        files = sorted({origin for _, origin, _ in agent.settings.values.values() if origin.endswith(".toml")})
        _report("config", f"{endpoint.label}, with {', '.join(files) or 'no config file'}")
    asyncio.run(_examine(agent))


async def _examine(agent: "Agent") -> None:
    from agentcli.agent import checkup

    async with agent:
        tools, problems = agent.tools(), agent.toolbox.problems
        _report("plugins", " ".join([f"{len(tools)} tools load.", *problems]), "warning" if problems else "ok")
        _report("key", f"from {agent.endpoint.key_origin}" if agent.endpoint.key else "none is sent")
        checks = [("server", checkup.server), ("model", checkup.model), ("tool call", checkup.round_trip)]
        if agent.endpoint.provider == "local":
            checks.insert(2, ("speed", checkup.speed))
        for name, check in checks:
            with _stage(name):
                _report(name, await _run(agent, check))


async def _run(agent: "Agent", check: Callable[["Turn", "Model"], Awaitable[str]]) -> str:
    """Through a view, since the local model may have to ask and to show its download."""
    from agentcli.events import Done, Failure
    from agentcli.repl.driver import drive, view_for

    results: list[str | AgentError] = []

    async def work(turn: "Turn") -> None:
        try:
            results.append(turn.masked(await check(turn, agent.models.at(agent.endpoint))))
        except AgentError as error:
            error.args = (turn.masked(str(error)),)
            results.append(error)

    async def without_footer() -> AsyncIterator["Event"]:
        async with aclosing(agent.run(work)) as events:
            async for event in events:
                if isinstance(event, Failure):
                    raise AgentError(event.text)
                if not isinstance(event, Done):
                    yield event

    if code := await drive(without_footer(), view_for(agent.settings)):
        raise typer.Exit(code)
    if isinstance(results[0], AgentError):
        raise results[0]
    return results[0]


@contextmanager
def _stage(name: str) -> Iterator[None]:
    try:
        yield
    except AgentError as error:
        is_key = getattr(error, "kind", "") in ("key", "billing")
        _report("key" if is_key else name, str(error), "FAILED")
        raise typer.Exit(error.exit_code) from None


def _report(stage: str, text: str, status: str = "ok") -> None:
    from agentcli import streams
    from agentcli.render.text import printable

    print(printable(f"{status:<8}{stage:<11}{text}"), file=streams.claim().out, flush=True)
