"""The stages of `agentcli doctor` that need the server. Each gives what it found, or raises with the remedy."""

from __future__ import annotations

import secrets
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from agentcli.agent import loop, run
from agentcli.errors import AgentError, suggestion
from agentcli.events import Json
from agentcli.loops import in_thread
from agentcli.messages import question, results_in, text_of
from agentcli.middleware.turn import Turn
from agentcli.models.chat import ChatModel
from agentcli.models.failures import ModelFailure
from agentcli.models.retry import retried
from agentcli.sessions.conversation import Conversation
from agentcli.tools import make_tool

if TYPE_CHECKING:
    from agentcli.agent.models import Model

_BUILD = (
    "  git clone --depth 1 https://github.com/ggml-org/llama.cpp\n"
    "  cmake -S llama.cpp -B llama.cpp/build\n"
    "  cmake --build llama.cpp/build --config Release -j 4 -t llama-server\n"
    "Then put it on the PATH, or give its full path as `server` under [local] in config.toml."
)
_LOCKER = {"type": "object", "properties": {"locker": {"type": "string"}}, "required": ["locker"]}


async def server(turn: Turn, model: Model) -> str:
    if provider := model.endpoint.preset["langchain"]:
        return f"LangChain's package for {provider} is set up"
    try:
        count = len(await model.list_models())
    except ModelFailure as failure:
        if failure.kind not in ("refused", "unknown model"):
            raise
        return f"{model.endpoint.host} answers, but lists no models"
    return f"{model.endpoint.host} answers, and lists {count} model{'s' * (count != 1)}"


async def model(turn: Turn, model: Model) -> str:
    try:
        await retried(lambda: model.ainvoke("Say OK."), turn.settings)
    except ModelFailure as failure:
        names = []
        with suppress(ModelFailure):
            names = await model.list_models()
        if failure.kind == "refused" and model.endpoint.model not in names:
            raise AgentError(f"{failure}{suggestion(model.endpoint.model, names)}") from None
        raise
    window = (model.profile or {}).get("max_input_tokens")
    return f"{model.endpoint.model} replies" + (f", with a window of {window:,} tokens" if window else "")


async def speed(turn: Turn, model: Model) -> str:
    """Of the embedded model."""
    from agentcli.models.embedded import engines

    assert isinstance(model, ChatModel)
    await model.connect()
    running = model.client.embedded
    assert running
    try:
        found = await in_thread(lambda: engines.measure(model.client.root, running.key))
    except OSError as error:
        raise AgentError(f"The local server did not answer: {error}. See {running.folder / 'server.log'}.") from None
    text = f"{running.engine} reads {found['reading']:.0f} tokens a second, and writes {found['writing']:.0f}"
    if running.engine != engines.Wheel.name:
        return text
    return f"{text}. A llama-server that is built for this machine may be faster. To build one:\n{_BUILD}"


async def round_trip(turn: Turn, model: Model) -> str:
    code = str(1000 + secrets.randbelow(9000))  # so that only the tool's result can give the answer

    async def look_up(args: Json) -> str:
        return code

    tool = make_tool("locker_code", "Look up the code of a locker.", _LOCKER, look_up, changes=False)
    system, conversation = "Use the tool, and answer from its result.", Conversation()
    graph = loop.build(loop.Blueprint(model, system, [tool], lambda: {tool.name: tool}, lambda name: model))
    conversation.put(question("What is the code of locker B?"))
    answer = await run.answer(graph, replace(turn.on(conversation), emit=lambda _: None), has_schema=False)
    remedy = "Try another model" + (
        ", or --protocol react." if model.protocol != "react" and isinstance(model, ChatModel) else "."
    )
    if code not in map(text_of, results_in(conversation.messages).values()):
        raise AgentError(f"The model did not call the tool under the {model.protocol} protocol. {remedy}")
    if not answer or code not in answer.text.replace(",", ""):
        raise AgentError(f"The model called the tool, but its answer ignored the result. {remedy}")
    return f"the model called a tool and answered from its result, under the {model.protocol} protocol"
