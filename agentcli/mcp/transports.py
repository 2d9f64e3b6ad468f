"""Opens the SDK's transport to a server, and says in plain words why one failed."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from agentcli.errors import AgentError
from agentcli.mcp.oauth import SignIn
from agentcli.mcp.servers import ServerConfig
from agentcli.network import proxy_for
from agentcli.processes import find_program, supervised
from agentcli.secrets import find_secrets

_LARGEST_EVENT = 100_000_000
# The SDK passes on little more than PATH and HOME, which keeps keys from a server. These say how this machine is set
# up, in turn: the locale, the desktop, the network, and the tools that servers are run with.
_ALSO_INHERITED = re.compile(
    r"""LANG | LANGUAGE | LC_.* | TZ | TMPDIR | TMP
    | DISPLAY | WAYLAND_DISPLAY | XAUTHORITY | DBUS_SESSION_BUS_ADDRESS | XDG_.* | BROWSER | WSL_.* | PULSE_SERVER
    | .*_PROXY | SSL_CERT_.* | .*_CA_BUNDLE | NODE_EXTRA_CA_CERTS | SSH_AUTH_SOCK
    | UV_.* | PIP_.* | NPM_CONFIG_.* | NVM_DIR | DOCKER_.* | JAVA_HOME | DOTNET_ROOT | PLAYWRIGHT_BROWSERS_PATH
    | PROGRAMFILES.* | PROGRAMDATA | COMSPEC | WINDIR""",
    re.I | re.X,
)


class Stdio:
    def __init__(self, server: ServerConfig) -> None:
        self._server = server
        self._last_words = ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        # What it writes to stderr would break into the panels, so it is kept for when it fails.
        with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace") as log:
            try:
                async with stdio_client(self._parameters(), log) as streams:
                    yield streams
            finally:
                log.seek(max(0, os.fstat(log.fileno()).st_size - 2000))
                lines = log.read().splitlines()
                said = [line[:300] for line in lines if line and not line.startswith((" ", "\t", "Traceback ("))]
                self._last_words = " ".join(said[-4:])

    def explain(self, error: BaseException) -> str:
        if isinstance(error, ConnectionClosedError):
            return f"it exited. {self._last_words}".strip()
        return str(error) or type(error).__name__

    def _parameters(self) -> StdioServerParameters:
        server = self._server
        env = {name: value for name, value in os.environ.items() if _ALSO_INHERITED.fullmatch(name)}
        # A proxy's password is the one key that a server cannot do without.
        env = {n: v for n, v in env.items() if n.upper().endswith("_PROXY") or not find_secrets({n: v})} | server.env
        if not os.path.isdir(server.cwd):
            raise AgentError(f"its folder {server.cwd} is not there.")
        command = os.path.join(server.cwd, server.command) if os.path.dirname(server.command) else server.command
        if not (program := find_program(command, env.get("PATH"))):
            raise AgentError(f"the command '{server.command}' was not found. Install it, or give its full path.")
        words = supervised([program, *server.args], grace=1, has_input=True)
        return StdioServerParameters(command=words[0], args=words[1:], env=env, cwd=server.cwd)


class Http:
    def __init__(self, server: ServerConfig, connect_seconds: float, sign_in: SignIn | None) -> None:
        self._server, self._connect_seconds, self._sign_in = server, connect_seconds, sign_in
        self.is_sse = server.transport == "sse"
        self._status = 0  # of the latest message; the SDK's errors leave it out

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        url = self._server.url
        if self.is_sse:
            async with sse_client(url, httpx_client_factory=self._client, max_sse_event_size=_LARGEST_EVENT) as streams:
                yield streams
            return
        async with (
            self._client() as http,
            streamable_http_client(url, http_client=http, max_sse_event_size=_LARGEST_EVENT) as streams,
        ):
            yield streams

    @property
    def may_be_sse(self) -> bool:
        """Whether a failure to connect is what a server on the older transport would give."""
        return self._server.transport == "any" and not self.is_sse and self._status in (400, 404, 405)

    def explain(self, error: BaseException) -> str:
        if isinstance(error, OAuthError) and self._sign_in:
            if not isinstance(error.__cause__, httpx2.TransportError):
                return self._sign_in.explain(error)
            return f"{error} ({str(error.__cause__) or type(error.__cause__).__name__})."
        status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else self._status
        if status in (401, 403):
            return f'it answered HTTP {status}. Put a valid token in its "headers", as "Authorization": "Bearer ...".'
        cause = error.__cause__ if isinstance(error, ConnectionClosedError) and error.__cause__ else error
        if isinstance(cause, httpx2.TransportError):
            return f"{self._server.shown} cannot be reached ({str(cause) or type(cause).__name__})."
        if status in (404, 405):
            return f'it answered HTTP {status}. Check its "url", and whether its "type" is "http" or "sse".'
        return (str(error) or type(error).__name__) + f" (HTTP {status})" * (status >= 400)

    def _client(self, headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                # For a session that it has forgotten, a server should answer 404. Many answer 400.
                if response.status_code == 400 and "mcp-session-id" in response.request.headers:
                    response.status_code = 404
                self._status = response.status_code

        return httpx2.AsyncClient(
            headers=self._server.headers,
            auth=self._sign_in.auth if self._sign_in else None,
            timeout=httpx2.Timeout(self._connect_seconds, read=None),  # a call has its own time limit
            transport=httpx2.AsyncHTTPTransport(proxy=proxy_for(self._server.url)),
            event_hooks={"response": [note_status]},
        )
