"""An agent as a tool: it gets a task and a conversation of its own, and its events nest under the call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from langchain_core.tools import BaseTool

from agentcli.agent import subagent_result
from agentcli.agent.roster import Member
from agentcli.errors import AgentError
from agentcli.events import Answer, Json, Notice
from agentcli.messages import note, question
from agentcli.middleware.history import close_open_calls
from agentcli.middleware.host import HOST
from agentcli.middleware.output_schema import OutputSchema
from agentcli.middleware.turn import Turn
from agentcli.plugin import ToolError
from agentcli.sessions.conversation import Conversation
from agentcli.tools import TASK_PARAMETERS, make_tool, task_in

_AGAIN = "That attempt did not finish. Try again, but do not repeat a call that succeeded. The task: {task}"


def specialist(
    member: Member, changes: bool, answer: Callable[[Turn], Awaitable[Answer | None]], kept: Conversation | None
) -> BaseTool:
    """With `kept`, it goes on from an earlier attempt, and its result is its bare answer, for a program to read."""

    async def work(args: Json) -> str:
        host, task, conversation = HOST.get(), task_in(args), kept or Conversation()
        turn = host.turn.nested(host.id, conversation)
        close_open_calls(conversation)
        conversation.put(note(_AGAIN.format(task=task)) if conversation.messages else question(task))
        try:
            text = found.text if (found := await answer(turn)) else ""
            subagent_result.check(conversation.messages, turn.tools, text, member.must_call)
        except AgentError as error:
            raise ToolError(
                subagent_result.report(member.name, str(error), conversation.messages, turn.tools)
            ) from None
        if (caveat := subagent_result.caveat(conversation.messages, turn.tools)) and kept:
            turn.emit(Notice(caveat, warning=True))
        return f"{text}\n\n[{caveat}]" if caveat and not kept else text

    # It has no time limit of its own: each request and call inside it has one, and its steps are counted.
    traits = {"changes": changes, "timeout": 0, "agent": True}
    return make_tool(member.name, member.about, TASK_PARAMETERS, work, kind="agent", source="agent", **traits)


@dataclass(frozen=True)
class SchemaOrFailure(OutputSchema):
    """Asking an agent that has failed to fit the schema would be asking it to make a result up."""

    def checked(self, answer: str) -> str:
        subagent_result.raise_if_admitted(answer)
        return super().checked(answer)
