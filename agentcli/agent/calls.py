"""Runs one tool call: through the approval gate, under the time limit, and into a result whatever happens."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace

from agentcli.agent.history import History
from agentcli.agent.host import CallHost
from agentcli.agent.turn import Turn
from agentcli.config import paths
from agentcli.errors import suggestion
from agentcli.events import Action, Display, Json, Observation, display_from_json, display_to_json
from agentcli.messages import Call, Message
from agentcli.plugin import Context, ToolError
from agentcli.plugins.arguments import check
from agentcli.plugins.base import Outcome, Tool, ToolSpec

_EDITED = "The user changed the arguments to"


def bare(result: str) -> str:
    """A result for a program to read, without the line that tells a model of edited arguments."""
    return result.partition("\n")[2] if result.startswith(_EDITED) else result


def announce(turn: Turn, call: Call) -> None:
    turn.emit(Action(call.id, call.name, turn.masked(call.args), call.number, call.recovered))


async def run_call(
    turn: Turn, history: History, tools: Mapping[str, Tool], call: Call, for_model: bool = True
) -> Message:
    """The result is in the history before it is shown."""
    host = CallHost(turn, history, call)
    try:
        if call.fault:
            outcome, seconds = Outcome(call.fault, ok=False), 0.0
        elif tool := tools.get(call.name):
            outcome, seconds = await _gated(tool, host, for_model)
        else:
            outcome, seconds = Outcome(f"There is no tool '{call.name}'.{suggestion(call.name, tools)}", ok=False), 0.0
    finally:
        printed = host.close()
    text, location = turn.masked(outcome.text), turn.masked(outcome.location)
    shown = turn.masked(display_to_json(outcome.display)) if outcome.display else None
    result = Message(
        "tool", text, call_id=call.id, ok=outcome.ok, seconds=seconds, printed=printed, location=location, display=shown
    )
    history.append(result)
    display = display_from_json(shown) if shown else None
    turn.emit(Observation(call.id, text, outcome.ok, call.name, call.number, seconds, printed, location, display))
    return result


async def _gated(tool: Tool, host: CallHost, for_model: bool) -> tuple[Outcome, float]:
    turn, call, spec = host.turn, host.call, tool.spec
    settings = turn.settings
    context = Context(
        host, settings.folder, paths.data_folder(), settings.table("tools", spec.plugin), turn.state, turn.secrets,
        settings["agentcli.sandbox"], dotenv=settings.dotenv, for_model=for_model,
    )  # fmt: skip

    async def preview(args: Json) -> Display | None:
        return await tool.preview(args, context) if tool.preview else None

    try:
        proposed = _as_the_tool_gets(spec, call.args)
        args = await turn.gate.check(call.name, spec.traits, proposed, turn.emit, preview if tool.preview else None)
    except ToolError as error:
        return Outcome(str(error), ok=False), 0.0
    started = time.monotonic()
    traits, has_failed = spec.traits, False
    if may_change := bool(traits.changes or traits.writes or traits.command) and not traits.agent:
        turn.session.begin_change(call.name)
    try:
        outcome = await _limited(tool, args, context, host)
        has_failed = not outcome.ok and not context.cancelled.is_set()
    finally:
        if may_change or traits.changes:
            turn.session.settle_undo(changed_nothing=has_failed and bool(traits.writes))
    if args != proposed:
        outcome = replace(outcome, text=f"{_EDITED} {args}.\n{outcome.text}")
    return outcome, time.monotonic() - started


def _as_the_tool_gets(spec: ToolSpec, args: Json) -> Json:
    """So that rules judge the real values, and nobody is asked about a call that cannot run."""
    try:
        return check(spec.parameters, args)
    except ToolError:
        if spec.traits.approval or spec.traits.changes:
            raise
        return args  # a plugin's cached schema may be behind its data, so the tool has the last word


async def _limited(tool: Tool, args: Json, context: Context, host: CallHost) -> Outcome:
    own = tool.spec.traits.timeout
    seconds = host.turn.settings["agentcli.tool_seconds"] if own is None else own
    try:
        async with host.limit as limit:
            if seconds:
                limit.reschedule(asyncio.get_running_loop().time() + seconds)
            return await tool.run(args, context)
    except ToolError as error:
        return Outcome(str(error), ok=False)
    except asyncio.CancelledError:
        context.cancelled.set()
        raise
    except TimeoutError:
        context.cancelled.set()
        text = (
            f"Timed out after {seconds:g} s. The call was abandoned but may still complete, so check before a repeat."
        )
        return Outcome(text, ok=False, location=tool.spec.location)
