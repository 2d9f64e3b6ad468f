"""Publishes one agent over A2A: its card, and JSON-RPC with streaming and cancellation."""

import hashlib
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from a2a import types
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes import create_jsonrpc_routes
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from agentcli import __version__
from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import paths
from agentcli.config.settings import Settings
from agentcli.serve.conversations import Conversations
from agentcli.serve.executor import Executor
from agentcli.serve.exposure import say
from agentcli.serve.http import Door
from agentcli.serve.tasks import StoredTasks
from agentcli.sessions.store import Store


async def serve(settings: Settings, options: RunOptions, door: Door) -> None:
    logging.getLogger("a2a").setLevel(logging.CRITICAL)  # it logs a traceback for each bad request
    # A mistake in the config ends the command, and not each task.
    async with Agent(settings=settings, options=replace(options, no_save=True)) as trial:
        name = trial.roster.name
        if stand_in := trial.team.stand_in():
            description = stand_in.description
        else:
            await trial.team.blueprint(trial.session, None)
            description = trial.roster.leader.about
            say(f"Its tools: {', '.join(trial.tools()) or 'none'}")
    # Apart from the user's own sessions, so that no caller's conversation turns up among those.
    stem = paths.data_folder() / "served" / _digest(str(settings.folder), name)
    store = Store(stem.with_suffix(".sessions.db"))

    def open_conversation(caller: str, context_id: str) -> Agent:
        return Agent(settings=settings, options=replace(options, session=_digest(caller, context_id), store=store))

    conversations = Conversations(open_conversation, settings["serve.conversations"])
    tasks = await StoredTasks.open(stem.with_suffix(".tasks.db"))
    handler = DefaultRequestHandler(Executor(conversations), tasks, _card(name, description, door.url))

    async def card(request: Request) -> JSONResponse:
        """It names the address that the caller used, which a tunnel makes differ from ours."""
        return JSONResponse(agent_card_to_dict(_card(name, description, str(request.base_url))))

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        await handler.aclose()
        await conversations.aclose()

    routes = [Route(AGENT_CARD_WELL_KNOWN_PATH, card), *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)]
    app = Starlette(routes=routes, lifespan=lifespan)
    await door.serve(app, f"the agent {name}", public=[AGENT_CARD_WELL_KNOWN_PATH])


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _card(name: str, description: str, url: str) -> types.AgentCard:
    bearer = types.SecurityScheme(http_auth_security_scheme=types.HTTPAuthSecurityScheme(scheme="Bearer"))
    return types.AgentCard(
        name=name,
        description=description,
        version=__version__,
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True),
        security_schemes={"bearer": bearer},
        security_requirements=[types.SecurityRequirement(schemes={"bearer": types.StringList()})],
        default_input_modes=["text/plain", "application/json"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id=name, name=name, description=description, tags=[name])],
    )
