"""Runs a workflow's steps in order, as one turn, and stops at the first that fails."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.tools import BaseTool

from agentcli.agent.agent import Agent
from agentcli.agent.subagent_result import shortened
from agentcli.errors import AgentError, UsageError, suggestion
from agentcli.events import Answer, Notice, confirm
from agentcli.messages import own_text, proposal, question, text_of
from agentcli.middleware.turn import Turn
from agentcli.processes import find_shell
from agentcli.schemas import kinds_of
from agentcli.tools import kind_of, parameters_of, traits_of
from agentcli.workflows.definition import Workflow, WorkflowStep
from agentcli.workflows.ledger import CUT_SHORT, Attempt, StepLedger
from agentcli.workflows.references import fill


class Run:
    def __init__(self, agent: Agent, workflow: Workflow, ledger: StepLedger) -> None:
        self._agent, self._workflow, self._ledger = agent, workflow, ledger

    async def work(self, turn: Turn) -> None:
        """For `Agent.run`."""
        workflow, ledger = self._workflow, self._ledger
        with self._agent.catalog.frozen():
            await self._check()
        with ledger.held():
            if not ledger.session.messages:
                ledger.session.put(question(json.dumps(turn.masked(ledger.inputs))))
            # All of this is the user's own text, which tools such as fetch_url ask about.
            turn.session.put(question(str([ledger.inputs, *(step.args for step in workflow.steps)])))
            known, earlier = dict(ledger.inputs), ledger.attempts()
            try:
                for number, step in enumerate(workflow.steps, 1):
                    where = f"step {number} of {len(workflow.steps)}, {step.name}"
                    tool = self._tool(step)
                    text = await self._step(turn, step, tool, where, known, earlier.get(step.name))
                    # As in the shell's $(...): in a path or a command, a program's last newline would do harm.
                    known[step.name] = text.rstrip("\r\n") if (tool.metadata or {}).get("plugin") == "shell" else text
                where = "its output"
                output = fill(workflow.output, known, ["string"])
            except AgentError as error:
                raise AgentError(f"{workflow.name} stopped at {where}: {error}\n{ledger.report()}") from None
        is_prose = workflow.steps[-1].is_agent and output[:1] not in "{["
        turn.emit(Answer(turn.masked(output), literal=not is_prose))
        with suppress(AgentError):  # if the run stays, resuming it only prints its output again
            ledger.forget()

    async def _step(
        self, turn: Turn, step: WorkflowStep, tool: BaseTool, where: str, known: Mapping[str, Any], last: Attempt | None
    ) -> str:
        wanted = parameters_of(tool).get("properties", {})
        args = {name: fill(value, known, kinds_of(wanted.get(name))) for name, value in step.args.items()}
        if isinstance(template := step.args.get(command := traits_of(tool).command), str):
            from agentcli.workflows.commands import fill_command

            args[command] = fill_command(template, known, _runs_bash(tool))
        if last and last.result and last.is_done:
            if changed := (last.call["name"], last.call["args"]) != (step.target, turn.masked(args)):
                where += ", though its config has changed since"
            turn.emit(Notice(f"Keeping the result of {where}.", warning=changed))
            return own_text(last.result)
        if last and not last.result:
            turn.emit(Notice(f"Last time, {step.name} {CUT_SHORT}.", warning=True))
            if not (self._agent.options.yes or await confirm(f"Run {step.name} again?")):
                raise AgentError("It was not run again.")
        turn.emit(Notice(f"Running {where}."))
        message = proposal(step.target, args)
        message.additional_kwargs["call_fields"] = {message.tool_calls[0]["id"]: {"step": step.name}}
        result = await self._agent.team.call(replace(turn.on(self._ledger.session), for_model=False), tool, message)
        if result.status == "error":
            raise AgentError(shortened(text_of(result)))
        return own_text(result)

    async def _check(self) -> None:
        """A mistake in the last step must not wait until the first has done something."""
        agent, workflow = self._agent, self._workflow
        for step in workflow.steps:
            try:
                if step.is_agent:
                    await agent.team.prepare_specialist(step.target)
                else:
                    await agent.catalog.connect([step.target])
                    _check_arguments(step, self._tool(step))
            except UsageError as error:
                raise UsageError(f"[workflows.{workflow.name}]: step '{step.name}': {error}") from None

    def _tool(self, step: WorkflowStep) -> BaseTool:
        if step.is_agent:
            return self._agent.team.specialist(step.target, kept=self._ledger.history_of(step.name))
        return self._agent.catalog.get(step.target)


def _runs_bash(tool: BaseTool) -> bool:
    """On Windows, it is not known which shell a plugin uses."""
    return os.name != "nt" or (kind_of(tool) == "built-in" and find_shell()[0] == "bash")


def _check_arguments(step: WorkflowStep, tool: BaseTool) -> None:
    schema = parameters_of(tool)
    if missing := [name for name in schema.get("required", ()) if name not in step.args]:
        raise UsageError(f"{step.target} needs {', '.join(missing)} in `args`.")
    if "properties" in schema and not schema.get("additionalProperties"):
        for name in step.args.keys() - schema["properties"].keys():
            raise UsageError(f"{step.target} has no parameter '{name}'.{suggestion(name, schema['properties'])}")
