"""Runs a workflow's steps in order, as one turn, and stops at the first that fails."""

import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agentcli.agent import calls, verdict
from agentcli.agent.turn import Turn
from agentcli.errors import AgentError, UsageError, suggestion
from agentcli.events import Answer, Notice
from agentcli.messages import Call, Message
from agentcli.plugins.arguments import kinds_of
from agentcli.plugins.base import Tool
from agentcli.runtime import Runtime
from agentcli.workflows.definition import Step, Workflow
from agentcli.workflows.ledger import IN_DOUBT, Attempt, Ledger
from agentcli.workflows.references import fill


class Run:
    def __init__(self, runtime: Runtime, workflow: Workflow, ledger: Ledger) -> None:
        self._runtime, self._workflow, self._ledger = runtime, workflow, ledger

    async def work(self, turn: Turn) -> None:
        """For `Runtime.stream`."""
        workflow, ledger = self._workflow, self._ledger
        await self._check()
        with ledger.held():
            if not ledger.session.messages:
                ledger.session.append(Message("user", json.dumps(turn.masked(ledger.inputs))))
            # All of this is the user's own text, which tools such as fetch_url ask about.
            turn.session.append(Message("user", str([ledger.inputs, *(step.args for step in workflow.steps)])))
            known, earlier = dict(ledger.inputs), ledger.attempts()
            try:
                for number, step in enumerate(workflow.steps, 1):
                    where = f"step {number} of {len(workflow.steps)}, {step.name}"
                    tool = self._tool(step)
                    text = calls.bare(await self._step(turn, step, tool, where, known, earlier.get(step.name)))
                    # As in the shell's $(...): in a path or a command, a program's last newline would do harm.
                    known[step.name] = text.rstrip("\r\n") if tool.spec.plugin == "shell" else text
                where = "its output"
                output = fill(workflow.output, known, ["string"])
            except AgentError as error:
                raise AgentError(f"{workflow.name} stopped at {where}: {error}\n{ledger.report()}") from None
        is_prose = workflow.steps[-1].is_agent and output[:1] not in "{["
        turn.emit(Answer(turn.masked(output), literal=not is_prose))
        with suppress(AgentError):  # if the run stays, resuming it only prints its output again
            ledger.forget()

    async def _step(
        self, turn: Turn, step: Step, tool: Tool, where: str, known: Mapping[str, Any], last: Attempt | None
    ) -> str:
        wanted = tool.spec.parameters.get("properties", {})
        args = {name: fill(value, known, kinds_of(wanted.get(name))) for name, value in step.args.items()}
        if last and last.result and last.result.ok:
            if changed := (last.call.name, last.call.args) != (step.target, turn.masked(args)):
                where += ", though its config has changed since"
            turn.emit(Notice(f"Keeping the result of {where}.", warning=changed))
            return last.result.text
        if last and not last.result:
            turn.emit(Notice(f"Last time, {step.name} {IN_DOUBT}.", warning=True))
            if not (self._runtime.options.yes or await turn.confirm(f"Run {step.name} again?")):
                raise AgentError("It was not run again.")
        turn.emit(Notice(f"Running {where}."))
        call = Call(secrets.token_hex(5), step.target, args)
        stored = Call(call.id, call.name, turn.masked(args), extra={"step": step.name})
        self._ledger.session.append(Message("assistant", calls=[stored]))
        calls.announce(turn, call)
        result = await calls.run_call(turn, self._ledger.session, {call.name: tool}, call, for_model=False)
        if not result.ok:
            raise AgentError(verdict.shortened(result.text))
        return result.text

    async def _check(self) -> None:
        """A mistake in the last step must not wait until the first has done something."""
        runtime, workflow = self._runtime, self._workflow
        for step in workflow.steps:
            try:
                if step.is_agent:
                    await runtime.team.prepare_specialist(step.target)
                else:
                    await runtime.catalog.connect([step.target])
                    _check_arguments(step, self._tool(step))
            except UsageError as error:
                raise UsageError(f"[workflows.{workflow.name}]: step '{step.name}': {error}") from None
        if any(step.is_agent for step in workflow.steps):
            await runtime.load_libraries()

    def _tool(self, step: Step) -> Tool:
        if step.is_agent:
            return self._runtime.team.specialist(step.target, kept=self._ledger.history_of(step.name))
        return self._runtime.catalog.get(step.target)


def _check_arguments(step: Step, tool: Tool) -> None:
    schema = tool.spec.parameters
    if missing := [name for name in schema.get("required", ()) if name not in step.args]:
        raise UsageError(f"{step.target} needs {', '.join(missing)} in `args`.")
    if "properties" in schema and not schema.get("additionalProperties"):
        for name in step.args.keys() - schema["properties"].keys():
            raise UsageError(f"{step.target} has no parameter '{name}'.{suggestion(name, schema['properties'])}")
