"""Follows one task on an A2A server to its end, and cancels it there if we stop first."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from urllib.parse import urlsplit

import httpx
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.helpers import get_data_parts, new_text_message
from a2a.types import TaskState
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError

from agentcli.network import proxy_for
from agentcli.plugin import ToolError

# How many A2A calls led to the current task. No one config shows a cycle that runs through several servers.
HOPS = ContextVar("agentcli.hops", default=0)

_CONNECT_SECONDS = 15.0
_CANCEL_SECONDS = 2.0
_POLL_SECONDS = 0.5
_UNDER_WAY = (TaskState.TASK_STATE_UNSPECIFIED, TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_WAITING = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
_MAY_HAVE_RUN = " Some of the task may have been done, so check before a repeat."

logging.getLogger("a2a").addHandler(logging.NullHandler())  # or logging would print the SDK's tracebacks


class RemoteTask:
    def __init__(self, url: str, token: str, silence_seconds: float, write: Callable[[str], None]) -> None:
        self._url, self._token = url.removesuffix(AGENT_CARD_WELL_KNOWN_PATH), token
        self._silence, self._write = silence_seconds or None, write
        self._id = ""
        self._status = types.TaskStatus()
        self._artifacts: dict[str, str] = {}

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
        state, said = self._status.state, _text(self._status.message.parts)
        if state == TaskState.TASK_STATE_COMPLETED:
            answer = "\n\n".join(self._artifacts.values())
            return (answer, said) if answer and said not in answer else (answer or said, "")
        if state in _WAITING:
            raise ToolError(f"it needs more before it can go on. Call it again with the whole task. It says: {said}")
        raise ToolError(said or f"the task ended as {TaskState.Name(state).removeprefix('TASK_STATE_').lower()}.")

    async def _client(self, http: httpx.AsyncClient) -> Client:
        async with asyncio.timeout(min(_CONNECT_SECONDS, self._silence or _CONNECT_SECONDS)):
            card = await A2ACardResolver(http, self._url).get_agent_card()
        # The task and the token go only to the host that the user named, whatever the card says.
        ours = urlsplit(self._url)
        for interface in card.supported_interfaces:
            interface.url = urlsplit(interface.url)._replace(scheme=ours.scheme, netloc=ours.netloc).geturl()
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

    def _take(self, update: types.StreamResponse) -> None:
        match update.WhichOneof("payload"):
            case "message":
                self._status = types.TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=update.message)
            case "task":
                self._id, self._status = update.task.id, update.task.status
                self._artifacts = {each.artifact_id: _text(each.parts) for each in update.task.artifacts}
            case "artifact_update":
                artifact = update.artifact_update.artifact
                before = self._artifacts.get(artifact.artifact_id, "") if update.artifact_update.append else ""
                self._artifacts[artifact.artifact_id] = before + _text(artifact.parts)
            case "status_update":
                self._id, self._status = update.status_update.task_id, update.status_update.status
                message = self._status.message
                # Partial text is the model's own claim, which its server may yet find to be false.
                if self._status.state in _UNDER_WAY and message.parts and "partial" not in message.metadata:
                    self._write(_text(message.parts) + "\n")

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


def _text(parts: Iterable[types.Part]) -> str:
    """Parts in a row are the pieces of one streamed text."""

    def text_of(part: types.Part) -> str:
        if part.HasField("data"):
            return f"\n{json.dumps(get_data_parts([part])[0], ensure_ascii=False)}\n"
        return str(
            part.text if part.HasField("text") else f"\n[file: {part.url or part.filename or part.media_type}]\n"
        )

    return "".join(map(text_of, parts))
