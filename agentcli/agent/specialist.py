"""An agent as a tool: it gets a task and a history of its own, and its events nest under the call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from agentcli.agent import verdict
from agentcli.agent.history import History, Scratch, close_open_calls
from agentcli.agent.host import CallHost
from agentcli.agent.roster import Member
from agentcli.agent.schema import OutputSchema
from agentcli.agent.turn import Agent
from agentcli.errors import AgentError
from agentcli.events import Answer, Event, Json, Notice
from agentcli.messages import Message
from agentcli.plugin import Context, Traits
from agentcli.plugins.base import Outcome, Tool, ToolSpec
from agentcli.plugins.task import PARAMETERS, task_in

_AGAIN = "That attempt did not finish. Try again, but do not repeat a call that succeeded. The task: {task}"


def specialist(
    member: Member, changes: bool, build: Callable[[History], Awaitable[Agent]], kept: History | None
) -> Tool:
    """With `kept`, it goes on from an earlier attempt, and its result is its bare answer, for a program to read."""

    async def run(args: Json, context: Context) -> Outcome:
        from agentcli.agent.loop import run_turn

        host = context.host
        assert isinstance(host, CallHost)
        task = task_in(args)
        nested, history = host.turn.nested(host.call.id), kept or Scratch()

        def emit(event: Event) -> None:
            if not isinstance(event, Answer):  # the Observation carries it, once it is known to stand
                nested.emit(event)

        close_open_calls(history)
        history.append(Message("note", _AGAIN.format(task=task)) if history.messages else Message("user", task))
        tools: dict[str, Tool] = {}
        try:
            agent = _briefed(await build(history))
            tools = agent.tools()
            answer = await run_turn(agent, history, replace(nested, emit=emit))
            verdict.judge(history.messages, tools, answer, member.must_call)
        except AgentError as error:
            return Outcome(verdict.report(member.name, str(error), history.messages, tools), ok=False)
        if (caveat := verdict.caveat(history.messages, tools)) and kept:
            nested.emit(Notice(caveat, warning=True))
        return Outcome(f"{answer}\n\n[{caveat}]" if caveat and not kept else answer)

    # It has no time limit of its own: each request and call inside it has one, and its steps are counted.
    traits = Traits(changes=changes, timeout=0, agent=True)
    return Tool(
        ToolSpec(member.name, member.about, PARAMETERS, traits, "outside agent" if member.model else "agent"), run
    )


def _briefed(agent: Agent) -> Agent:
    schema = agent.schema and _SchemaOrFailure(agent.schema.json, agent.schema.own_check)
    return replace(agent, system=f"{agent.system}\n\n{verdict.INSTRUCTION}", schema=schema)


@dataclass(frozen=True)
class _SchemaOrFailure(OutputSchema):
    """Asking an agent that has failed to fit the schema would be asking it to make a result up."""

    def checked(self, answer: str) -> str:
        verdict.raise_if_admitted(answer)
        return super().checked(answer)
