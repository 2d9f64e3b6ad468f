"""Runs an ASGI app behind bearer tokens, on loopback unless the user names another address."""

from __future__ import annotations

import logging
import secrets
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import uvicorn
from starlette.authentication import SimpleUser
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agentcli.config.settings import Settings
from agentcli.errors import UsageError
from agentcli.serve.exposure import say

TOKEN_VARIABLE = "AGENTCLI_SERVE_TOKEN"
_SHORTEST_PUBLIC_TOKEN = 16
_CLOSING_SECONDS = 2
_LARGEST_REQUEST = 20_000_000  # bytes, as for what is piped to `ask`


@dataclass(frozen=True)
class Door:
    """Where a server listens, and who may come in."""

    listener: socket.socket
    tokens: dict[str, str] = field(repr=False)  # by the caller's name, which is that of its variable
    is_made_up: bool

    @classmethod
    def open(cls, settings: Settings, host: str, port: int, variables: Sequence[str]) -> Door:
        settings.secret_names.update(variables)  # so that no tool's result hands one caller another's token
        tokens = {name: settings.variable(name).strip() for name in variables or [TOKEN_VARIABLE]}
        if is_made_up := not variables and not tokens[TOKEN_VARIABLE]:
            tokens[TOKEN_VARIABLE] = secrets.token_urlsafe(32)
        for name, token in tokens.items():
            if not (token and token.isascii() and token.isprintable()):
                raise UsageError(f"Set the variable {name} to a token, in printable ASCII.")
            if len(token) < _SHORTEST_PUBLIC_TOKEN and host not in ("127.0.0.1", "localhost", "::1"):
                raise UsageError(f"Beyond loopback, {name} needs at least {_SHORTEST_PUBLIC_TOKEN} characters.")
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, TypeError) as error:
            raise UsageError(f"Cannot listen on {host}, port {port}: {error}. Pass another --port or --host.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return cls(listener, tokens, is_made_up)

    @property
    def url(self) -> str:
        host, port = self.listener.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def serve(self, app: ASGIApp, what: str, path: str = "", public: Collection[str] = ()) -> None:
        """Until SIGINT or SIGTERM. `public` paths need no token."""

        limited = RequestBodyLimitMiddleware(app, _LARGEST_REQUEST)

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan" or scope["path"] in public:
                await app(scope, receive, send)
            elif caller := self._caller(dict(scope["headers"]).get(b"authorization", b"")):
                await limited({**scope, "user": SimpleUser(caller)}, receive, send)
            else:
                refusal = {"error": "This server needs its token, in the header Authorization: Bearer TOKEN."}
                await JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

        if self.is_made_up:
            say(f"Token: {self.tokens[TOKEN_VARIABLE]}\nTo keep one token across restarts, set {TOKEN_VARIABLE}.")
        say(f"Serving {what} at {self.url}{path}")
        logging.getLogger("uvicorn").setLevel(logging.CRITICAL)  # it logs a traceback for each stream cut at the end
        config = uvicorn.Config(guarded, log_config=None, ws="none", timeout_graceful_shutdown=_CLOSING_SECONDS)
        await uvicorn.Server(config).serve([self.listener])

    def _caller(self, header: bytes) -> str:
        scheme, _, given = header.partition(b" ")
        known = (name for name, token in self.tokens.items() if secrets.compare_digest(token.encode(), given.strip()))
        return next(known, "") if scheme.lower() == b"bearer" else ""
