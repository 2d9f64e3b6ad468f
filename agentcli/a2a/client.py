"""Follows one task on an A2A server to its end, and cancels it there if we stop first."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from itertools import groupby
from typing import Any
from urllib.parse import urlsplit

import httpx
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.client.errors import AgentCardResolutionError
from a2a.helpers import get_data_parts, new_text_message
from a2a.types import TaskState
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError

from agentcli.media import Files
from agentcli.network import proxy_for
from agentcli.plugin import ToolError

# How many A2A calls led to the current task. No one config shows a cycle that runs through several servers.
HOPS = ContextVar("agentcli.hops", default=0)

_OLD_CARD_PATH = "/.well-known/agent.json"  # before A2A 0.3
_CONNECT_SECONDS = 15.0
_CANCEL_SECONDS = 2.0
_POLL_SECONDS = 0.5
_HISTORY = 20  # messages; unless asked, some servers give none
_UNDER_WAY = (TaskState.TASK_STATE_UNSPECIFIED, TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_WAITING = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
_MAY_HAVE_RUN = " Some of the task may have been done, so check before a repeat."

logging.getLogger("a2a").addHandler(logging.NullHandler())  # or logging would print the SDK's tracebacks


class RemoteTask:
    def __init__(self, url: str, token: str, silence_seconds: float, write: Callable[[str], None]) -> None:
        self._url, self._token = url.removesuffix(AGENT_CARD_WELL_KNOWN_PATH).removesuffix(_OLD_CARD_PATH), token
        self.files = Files()
        self._silence, self._write = silence_seconds or None, write
        self._id = ""
        self._status = types.TaskStatus()
        self._artifacts: dict[str, list[types.Part]] = {}
        self._last_said: list[types.Part] = []  # in a status or in the history

    async def run(self, text: str) -> tuple[str, str]:
        """The answer, and what else the agent says. Raises `ToolError` unless the task was completed."""
        if not (self._token.isascii() and self._token.isprintable()):
            raise ToolError("its token may hold only printable ASCII.")
        async with httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._token}"} if self._token else {},
            timeout=httpx.Timeout(_CONNECT_SECONDS, read=None),
            transport=httpx.AsyncHTTPTransport(proxy=proxy_for(self._url)),
        ) as http:
            try:
                await self._follow(await self._client(http), text)
            except TimeoutError:
                raise ToolError(f"it reported nothing for too long.{_MAY_HAVE_RUN * bool(self._id)}") from None
            except (A2AError, httpx.HTTPError, ValueError) as error:
                raise ToolError(self._explain(error) + _MAY_HAVE_RUN * bool(self._id)) from None
        state, said = self._status.state, _text(self._status.message.parts, self.files)
        if state == TaskState.TASK_STATE_COMPLETED:
            answer = "\n\n".join(filter(None, (_text(parts, self.files) for parts in self._artifacts.values())))
            if answer and said not in answer:
                return answer, said
            answer = answer or said or _text(self._last_said, self.files)
            return answer, "" if answer else "It says that the task is completed, but gave no answer."
        if state in _WAITING:
            said = said or _text(self._last_said, self.files)
            raise ToolError(f"it needs more before it can go on. Call it again with the whole task. It says: {said}")
        raise ToolError(said or f"the task ended as {TaskState.Name(state).removeprefix('TASK_STATE_').lower()}.")

    async def _client(self, http: httpx.AsyncClient) -> Client:
        async with asyncio.timeout(min(_CONNECT_SECONDS, self._silence or _CONNECT_SECONDS)):
            card = await _card(A2ACardResolver(http, self._url))
        # The task and the token go only to the host that the user named, whatever the card says.
        ours = urlsplit(self._url)
        for interface in card.supported_interfaces:
            interface.url = urlsplit(interface.url)._replace(scheme=ours.scheme, netloc=ours.netloc).geturl()
            if interface.protocol_version.startswith("0.2"):  # it has the messages of 0.3, the oldest in the SDK
                interface.protocol_version = "0.3.0"
        # Polling, where a server cannot stream, gives the task's id at once, so that it can be cancelled.
        config = ClientConfig(
            httpx_client=http, polling=not card.capabilities.streaming,
            supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
        )  # fmt: skip
        return await create_client(card, config)

    async def _follow(self, client: Client, text: str) -> None:
        try:
            async with asyncio.timeout(self._silence) as limit:
                async for update in self._updates(client, text):
                    self._take(update)
                    if self._silence:
                        limit.reschedule(asyncio.get_running_loop().time() + self._silence)
        finally:
            if self._id and self._status.state in (*_UNDER_WAY, *_WAITING):
                with suppress(Exception):
                    await asyncio.wait_for(client.cancel_task(types.CancelTaskRequest(id=self._id)), _CANCEL_SECONDS)

    async def _updates(self, client: Client, text: str) -> AsyncIterator[types.StreamResponse]:
        message = new_text_message(text, role=types.Role.ROLE_USER)
        message.metadata[HOPS.name] = HOPS.get() + 1
        async for update in client.send_message(types.SendMessageRequest(message=message)):
            yield update
        while self._id and self._status.state in _UNDER_WAY:
            await asyncio.sleep(_POLL_SECONDS)
            task = await client.get_task(types.GetTaskRequest(id=self._id))
            if task.status != self._status:
                yield types.StreamResponse(task=task)
        is_done = self._id and self._status.state == TaskState.TASK_STATE_COMPLETED
        if is_done and not any(map(_has_content, [self._status.message.parts, *self._artifacts.values()])):
            with suppress(A2AError, httpx.HTTPError):  # a stream need not carry all that the task holds
                task = await client.get_task(types.GetTaskRequest(id=self._id, history_length=_HISTORY))
                if task.status.state == self._status.state:
                    yield types.StreamResponse(task=task)

    def _take(self, update: types.StreamResponse) -> None:
        match update.WhichOneof("payload"):
            case "message":
                self._status = types.TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=update.message)
            case "task":
                self._id, self._status = update.task.id, update.task.status
                self._artifacts = {each.artifact_id: list(each.parts) for each in update.task.artifacts}
                for each in [*update.task.history, self._status.message]:
                    self._note(each)
            case "artifact_update":
                artifact = update.artifact_update.artifact
                before = self._artifacts.get(artifact.artifact_id, []) if update.artifact_update.append else []
                self._artifacts[artifact.artifact_id] = [*before, *artifact.parts]
            case "status_update":
                self._id, self._status = update.status_update.task_id, update.status_update.status
                self._note(message := self._status.message)
                # Partial text is the model's own claim, which its server may yet find to be false.
                if self._status.state in _UNDER_WAY and message.parts and "partial" not in message.metadata:
                    self._write(_text(message.parts, Files()) + "\n")

    def _note(self, message: types.Message) -> None:
        if message.role != types.Role.ROLE_USER and _has_content(message.parts) and "partial" not in message.metadata:
            self._last_said = list(message.parts)

    def _explain(self, error: Exception) -> str:
        cause = error.__cause__ or error
        if isinstance(cause, httpx.HTTPStatusError):
            status = cause.response.status_code
            remedy = "Check its token_variable." if status in (401, 403) else "Check its url."
            return f"it answered HTTP {status}. {remedy}"
        if isinstance(cause, httpx.TransportError):
            place = urlsplit(self._url).netloc.rpartition("@")[2]
            return f"{place} cannot be reached ({str(cause) or type(cause).__name__}). Check that it is running."
        return str(error)


async def _card(resolver: A2ACardResolver) -> types.AgentCard:
    try:
        return await resolver.get_agent_card()
    except AgentCardResolutionError as error:
        if not isinstance(error.__cause__, httpx.TransportError):
            with suppress(AgentCardResolutionError):
                return await resolver.get_agent_card(_OLD_CARD_PATH)
        raise


def _has_content(parts: Iterable[types.Part]) -> bool:
    return any(part.text or part.raw or part.url or part.HasField("data") for part in parts)


def _text(parts: Iterable[types.Part], files: Files) -> str:
    """Parts in a row are the pieces of one streamed text, or of one file if they have its name."""
    pieces = []
    for _, group in groupby(enumerate(parts), lambda each: (each[1].raw and each[1].filename) or each[0]):
        part, *rest = (part for _, part in group)
        if part.HasField("data"):
            pieces.append(f"\n{json_of(part)}\n")
        elif part.HasField("raw"):
            data = b"".join(each.raw for each in (part, *rest))
            pieces.append(f"\n{files.add(data, part.media_type, part.filename)}\n")
        elif part.url:
            pieces.append(f"\n[file: {', '.join(filter(None, [part.filename, part.media_type, part.url]))}]\n")
        else:
            pieces.append(part.text)
    return "".join(pieces)


def json_of(part: types.Part) -> str:
    return json.dumps(_with_integers(get_data_parts([part])[0]), ensure_ascii=False)


def _with_integers(value: Any) -> Any:
    """Protobuf holds every number as a float. One too large for that stays a float, as its digits are not exact."""
    if isinstance(value, dict):
        return {key: _with_integers(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_integers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
