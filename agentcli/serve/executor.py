"""Runs an A2A task as one turn, and reports its events as updates of the task."""

import asyncio
import time
from contextlib import aclosing

from a2a.helpers import get_text_parts, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Message, Part, TaskState

from agentcli.a2a.client import HOPS, json_of
from agentcli.agent import subagent_result
from agentcli.agent.agent import Agent
from agentcli.errors import AgentError
from agentcli.events import Action, Answer, Delta, Failure, Observation
from agentcli.serve.conversations import Conversations
from agentcli.serve.exposure import log

_UPDATE_SECONDS = 0.1  # the SDK copies the whole task at each update, so text is gathered for this long
_ALIVE_SECONDS = 5.0


class Executor(AgentExecutor):
    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = _updater(context, event_queue)
        if not (question := _question(context.message)):
            await task.reject(task.new_agent_message([_part("Send a task as text or data. Files are not taken.")]))
            return
        await task.start_work()
        try:
            async with self._conversations.turn(context.call_context.user.user_name, task.context_id) as agent:
                _count_hops(context.message, agent.settings["agentcli.max_depth"])
                answer, caveat = await _judged(agent, question, task)
        except AgentError as error:
            await task.failed(task.new_agent_message([_part(str(error))]))
        else:
            await task.add_artifact([_part(answer)], name="answer", last_chunk=True)
            await task.complete(task.new_agent_message([_part(caveat)]) if caveat else None)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The SDK then cancels `execute`, which ends the turn as Ctrl-C would."""
        await _updater(context, event_queue).cancel()


async def _judged(agent: Agent, question: str, task: TaskUpdater) -> tuple[str, str]:
    """The answer, and any caveat. As for a specialist in this process, its calls show whether the task was done."""
    session, leader = agent.session, agent.roster.leader
    start = len(session.messages)
    try:
        try:
            answer = await _answer(agent, question, task)
        finally:
            messages, tools = session.messages[start:], agent.tools()
        subagent_result.check(messages, tools, answer, leader.must_call)
    except AgentError as error:
        raise AgentError(subagent_result.report(agent.roster.name, str(error), messages, tools)) from None
    return answer, subagent_result.caveat(messages, tools)


async def _answer(agent: Agent, question: str, task: TaskUpdater) -> str:
    """Streamed text may turn out to be a thought, so it goes out as status, and only the answer is an artifact."""
    ending: Answer | Failure = Failure("The agent gave no answer.")
    unsent: list[str] = []
    has_text, quiet_since = asyncio.Event(), time.monotonic()

    async def report(text: str, **metadata: bool) -> None:
        if text:
            await task.update_status(TaskState.TASK_STATE_WORKING, task.new_agent_message([_part(text)], metadata))

    async def flush() -> None:
        text = "".join(unsent)
        unsent.clear()
        has_text.clear()
        await report(text, partial=True)

    async def keep_flushing() -> None:
        while await has_text.wait():
            await flush()
            await asyncio.sleep(_UPDATE_SECONDS)

    flushing = asyncio.create_task(keep_flushing())
    try:
        async with aclosing(agent.stream(question)) as events:
            async for event in events:
                log(event)
                match event:
                    case Delta(parent=None, reasoning=False):
                        unsent.append(event.text)
                        has_text.set()
                    case Delta() if time.monotonic() > quiet_since + _ALIVE_SECONDS:
                        await task.start_work()  # so that the caller does not take long reasoning for silence
                        quiet_since = time.monotonic()
                    case Action():
                        await flush()
                        await report(f"Action: {event.tool}")
                    case Observation():
                        await report(f"Observation: {event.tool} {'succeeded' if event.ok else 'failed'}")
                    case Answer(parent=None) | Failure(parent=None):
                        await flush()
                        ending = event
    finally:
        flushing.cancel()
    if isinstance(ending, Failure):
        raise AgentError(ending.text)
    return ending.text


def _count_hops(message: Message, most: int) -> None:
    hops = dict(message.metadata.items()).get(HOPS.name)
    HOPS.set(int(hops) if isinstance(hops, float) and hops > 0 else 0)
    if HOPS.get() > most:
        raise AgentError(
            f"Remote agents have called each other more than {most} deep. Look for a cycle, or raise max_depth."
        )


def _question(message: Message) -> str:
    """Empty for a message with a file: answering without it would be answering another question."""
    if any(part.HasField("raw") or part.HasField("url") for part in message.parts):
        return ""
    data = [json_of(part) for part in message.parts if part.HasField("data")]
    return "\n".join([*get_text_parts(message.parts), *data]).strip()


def _part(text: str) -> Part:
    return new_text_part(text.encode(errors="replace").decode())


def _updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")
