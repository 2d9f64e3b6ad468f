"""Makes a case's recorded calls again, in order. The model's turns are fixed, so neither it nor the loop is needed."""

import secrets

from agentcli.agent import calls
from agentcli.agent.turn import Turn
from agentcli.errors import AgentError, UsageError
from agentcli.evals.case import Case, Change, Places, Recorded, Verdict
from agentcli.evals.document import encodable
from agentcli.evals.recording import was_stopped
from agentcli.mcp import servers
from agentcli.messages import Call, Message
from agentcli.plugin import ToolError
from agentcli.plugins.arguments import check
from agentcli.plugins.base import Tool
from agentcli.plugins.difference import difference
from agentcli.runtime import Runtime


class Replay:
    def __init__(self, case: Case, runtime: Runtime, places: Places, verdict: Verdict) -> None:
        self._case, self._runtime, self._places, self._verdict = case, runtime, places, verdict
        self._tools: dict[str, Tool] = {}

    async def work(self, turn: Turn) -> None:
        runtime = self._runtime
        # An MCP server starts only for a tool that really runs.
        await runtime.catalog.connect([call.tool for call in self._case.calls if self._is_listed(call)])
        self._tools = runtime.catalog.all()
        with turn.session.turn():  # tools may look at the history, as edit_file does
            for exchange in self._case.turns:
                turn.session.append(Message("user", self._places.filled(exchange.user)))
                await self._take(exchange.steps, turn)

    async def _take(self, steps: list[list[Recorded]], turn: Turn) -> None:
        for recorded in (call for step in steps for call in step):
            await self._take(recorded.steps if recorded.run else [], turn)
            call = Call(secrets.token_hex(5), recorded.tool, self._places.filled(recorded.args))
            turn.session.append(Message("assistant", calls=[call]))
            tool = self._find(recorded)
            if tool and self._is_listed(recorded) and not tool.spec.traits.agent:
                calls.announce(turn, call)
                self._compare(recorded, await calls.run_call(turn, turn.session, self._tools, call))
                continue
            if tool and recorded.ok:
                self._check_arguments(recorded, tool, call)
            turn.session.append(Message("tool", self._places.filled(recorded.text), call_id=call.id, ok=recorded.ok))
            self._verdict.recorded += 1

    def _is_listed(self, call: Recorded) -> bool:
        return call.run and call.tool in self._case.run and call.tool not in self._runtime.team.roster

    def _find(self, call: Recorded) -> Tool | None:
        """Raises if a tool is gone. One that is not run may be an agent, lack a library, or be on an idle server."""
        runtime = self._runtime
        if call.tool in runtime.team.roster:
            return None
        if call.tool in self._tools:
            return self._tools[call.tool]
        lacking = any(spec.name == call.tool for spec, _ in runtime.toolbox.unavailable)
        if not self._is_listed(call) and (not call.ok or lacking or servers.configured(runtime.settings)):
            return None
        try:
            return runtime.catalog.get(call.tool)
        except UsageError as error:
            raise AgentError(f"{describe(call)}: {error}") from None

    def _check_arguments(self, recorded: Recorded, tool: Tool, call: Call) -> None:
        try:
            check(tool.spec.parameters, call.args)
        except ToolError as error:
            self._verdict.problems.append(f"{describe(recorded)}: the tool no longer takes these arguments. {error}")

    def _compare(self, call: Recorded, result: Message) -> None:
        if was_stopped(result):  # later calls may build on it, and --update must not take a refusal for a result
            raise AgentError(f"{describe(call)}: {result.text}")
        self._verdict.ran += 1
        text = self._places.blanked(encodable(result.text))
        if changed := difference(_steady(call, call.text, call.ok), _steady(call, text, result.ok)):
            where = f"\nRaised at {result.location}" if result.location else ""
            self._verdict.changes.append(Change(call, text, result.ok, changed + where))
        elif call.ok != result.ok:
            self._verdict.changes.append(Change(call, text, result.ok, f"It now {'works' if result.ok else 'fails'}."))


def describe(call: Recorded) -> str:
    return f"line {call.node.start[0] + 1}, {signature(call.tool, call.args)}"


def signature(tool: str, args: dict[str, object]) -> str:
    text = ", ".join(f"{name}={value!r}" for name, value in args.items())
    return f"{tool}({text[:100]}{'…' * (len(text) > 100)})"


def _steady(call: Recorded, text: str, ok: bool) -> str:
    """Last line breaks do not count, as YAML's `|` adds one."""
    text = text.rstrip("\n")
    for pattern in call.volatile:
        text = pattern.hide(text)
    return text if ok else f"[error]\n{text}"
