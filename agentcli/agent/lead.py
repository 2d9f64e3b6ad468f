"""Runs the turn of the agent that the user talks to."""

import secrets

from agentcli.agent import calls, verdict
from agentcli.agent.history import History
from agentcli.agent.schema import OutputSchema
from agentcli.agent.turn import Agent, Turn
from agentcli.errors import AgentError
from agentcli.events import Answer, Notice
from agentcli.messages import Call, Message
from agentcli.plugins.base import Tool
from agentcli.plugins.made import unmended


async def answer(agent: Agent, history: History, turn: Turn) -> None:
    """A specialist's failure reaches the user whatever the answer makes of it."""
    from agentcli.agent.loop import run_turn

    start = len(history.messages)
    await run_turn(agent, history, turn)
    if any(not message.ok for message in history.messages[start:]):
        failed = unmended(verdict.made_in(history.messages[start:], agent.tools()))
        for name in dict.fromkeys(call.name for call in failed if call.traits.agent):
            turn.emit(Notice(f"The agent {name} failed, so its part is not done.", warning=True))


async def forward(agent: Tool, history: History, turn: Turn, schema: OutputSchema | None) -> None:
    """Gives the last question to an agent that runs elsewhere. Its result is the answer."""
    question = next((message.text for message in reversed(history.messages) if message.role == "user"), "")
    number = 1 + sum(len(message.calls) for message in history.messages)
    task = f"{question}\n\n{schema.instruction}" if schema else question
    call = Call(secrets.token_hex(5)[:9], agent.spec.name, {"task": task}, number)
    history.append(Message("assistant", calls=[call]))
    calls.announce(turn, call)
    if turn.dry_run:
        return
    result = await calls.run_call(turn, history, {call.name: agent}, call)
    if not result.ok:
        raise AgentError(result.text)
    try:
        text = schema.checked(result.text) if schema else result.text
    except ValueError as error:
        raise AgentError(f"The answer of {call.name} does not fit the schema: {error}.") from None
    history.append(Message("assistant", text))
    turn.emit(Answer(text, literal=schema is not None))
