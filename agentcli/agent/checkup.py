"""The stages of `agentcli doctor` that need the server. Each gives what it found, or raises with the remedy."""

import secrets
from dataclasses import replace

from agentcli.agent.history import Scratch
from agentcli.agent.loop import run_turn
from agentcli.agent.turn import Agent, Turn
from agentcli.config.endpoint import Endpoint
from agentcli.errors import AgentError, suggestion
from agentcli.events import Json
from agentcli.messages import Message
from agentcli.models import facts
from agentcli.models.chat import Request
from agentcli.models.failures import ModelFailure
from agentcli.models.protocols.base import Prompt
from agentcli.plugin import Context
from agentcli.plugins.base import Outcome, Tool, ToolSpec

_PROBE = ToolSpec(
    "locker_code",
    "Look up the code of a locker.",
    {"type": "object", "properties": {"locker": {"type": "string"}}, "required": ["locker"]},
)


async def server(turn: Turn, endpoint: Endpoint) -> str:
    connection = (await turn.model(endpoint)).connection
    try:
        count = len(await facts.list_models(connection))
    except ModelFailure as failure:
        if failure.kind not in ("refused", "unknown model"):
            raise
        return f"{connection.endpoint.host} answers, but lists no models"
    return f"{connection.endpoint.host} answers, and lists {count} model{'s' * (count != 1)}"


async def model(turn: Turn, endpoint: Endpoint) -> str:
    chat = await turn.model(endpoint)
    try:
        await chat.answer(Request(Prompt("", [Message("user", "Say OK.")]), lambda _: None, turn.count_exchange))
    except ModelFailure as failure:
        names = await facts.offered_names(chat.connection)
        if failure.kind == "refused" and chat.endpoint.model not in names:
            raise AgentError(f"{failure}{suggestion(chat.endpoint.model, names)}") from None
        raise
    return f"{chat.endpoint.model} replies" + (f", with a window of {chat.window:,} tokens" if chat.window else "")


async def round_trip(turn: Turn, endpoint: Endpoint) -> str:
    code = str(1000 + secrets.randbelow(9000))  # so that only the tool's result can give the answer

    async def look_up(args: Json, context: Context) -> Outcome:
        return Outcome(code)

    agent = Agent(endpoint, "Use the tool, and answer from its result.", lambda: {_PROBE.name: Tool(_PROBE, look_up)})
    history = Scratch([Message("user", "What is the code of locker B?")])
    answer = await run_turn(agent, history, replace(turn, emit=lambda _: None))
    protocol = (await turn.model(endpoint)).protocol
    remedy = "Try another model" + (", or --protocol react." if protocol != "react" else ".")
    if not any(message.text == code for message in history.messages if message.role == "tool"):
        raise AgentError(f"The model did not call the tool under the {protocol} protocol. {remedy}")
    if code not in answer.replace(",", ""):
        raise AgentError(f"The model called the tool, but its answer ignored the result. {remedy}")
    return f"the model called a tool and answered from its result, under the {protocol} protocol"
