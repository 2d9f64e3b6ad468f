"""Signs in to an HTTP server, on the SDK's OAuth client.

The tokens are encrypted under a key that lies beside them. That is no barrier to the user's own programs, but it keeps
them from a model whose tool prints a file: a token cannot be masked before its server is used.
"""

from __future__ import annotations

import secrets
import shlex
from contextlib import suppress
from functools import cached_property
from typing import Any

import httpx2
from filelock import FileLock
from mcp.client import oauth

from agentcli.config import paths
from agentcli.errors import AgentError
from agentcli.loops import in_thread
from agentcli.mcp.servers import OAuthOptions, ServerConfig
from agentcli.mcp.user import User
from agentcli.network import proxy_for
from agentcli.saving import make_private, save

_OWNER = "local"
_ANY_PORT = "http://127.0.0.1:0/callback"


class SignIn:
    """`auth` sends and refreshes the token. It never opens a browser, but raises `AuthorizationRequiredError`."""

    def __init__(self, server: ServerConfig, options: OAuthOptions) -> None:
        self._server, self._options, self._issuer = server, options, options.issuer
        self._store = _Store()
        self.secrets: dict[str, str] = {}  # each token that this process has held

    @cached_property
    def auth(self) -> oauth.UserAuth:
        document = self._options.client_metadata_url or None
        return self._auth(client_metadata_url=document, server_settings=self._settings)

    async def in_browser(self, user: User, challenge: oauth.Challenge | None) -> None:
        async def show(url: str) -> None:
            user.browse(url)

        await oauth.authorize_in_browser(self.auth, challenge, open_url=show)

    async def note_tokens(self) -> None:
        with suppress(oauth.OAuthError):
            if tokens := await self.auth.get_tokens():
                for token in (tokens.access_token, tokens.refresh_token):
                    if token and token not in self.secrets.values():
                        self.secrets[f"OAuth token {len(self.secrets) + 1}"] = token

    async def forget(self) -> bool:
        """Whether there was a token. The server is asked to revoke it."""
        try:
            if had := bool(await self._auth().get_tokens()):  # the plain one, which needs no discovery
                await self.auth.delete_tokens()
        except oauth.OAuthError as error:
            raise AgentError(f"Cannot sign out of '{self._server.name}': {error}.") from None
        return had

    def explain(self, error: oauth.OAuthError) -> str:
        login = f"agentcli mcp login {shlex.quote(self._server.name)}"
        header = 'put a token in its "headers", as "Authorization": "Bearer ...".'
        if isinstance(error, oauth.AuthorizationRequiredError):
            if error.challenge and error.challenge.insufficient_scope:
                scopes = "".join(f" --scope {shlex.quote(each)}" for each in error.challenge.scopes)
                return f"it needs more rights. Run: {login}{scopes}"
            return f"it needs a sign-in (HTTP 401). Run `{login}`, or {header}"
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return f'it lets no new client register. Put a "clientId" from {error.issuer} in its "oauth", or {header}'
        cause = ". ".join(part for part in str(error).split(". ") if "ServerSettings" not in part)  # advice for coders
        if error.reason == "issuer_mismatch":
            cause += '. If you trust both, put "checkIssuer": false in its "oauth"'
        return f"the sign-in failed. {cause.rstrip('.')}. {error.description or ''}".strip()

    def _auth(self, **more: Any) -> oauth.UserAuth:
        app = oauth.OAuthApp("agentcli", store=self._store, http_client_factory=self._http, **more)
        return app.auth(self._server.url, user_id=_OWNER)

    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport(proxy=proxy_for(self._server.url)))

    async def _settings(self, _: oauth.AuthContext) -> oauth.ServerSettings:
        options, is_machine = self._options, self._options.grant == "client_credentials"
        # A client that was registered beforehand has one fixed redirect address, and so has a metadata document.
        is_fixed = bool(options.client_id or options.client_metadata_url)
        return oauth.ServerSettings(
            client=await self._client() if options.client_id else None,
            issuer=options.issuer or None,
            scopes=options.scopes or ([] if is_machine else None),
            grant=oauth.client_credentials if is_machine else None,
            redirect_uri=options.redirect_uri or (_ANY_PORT if is_fixed else None),
            allow_fixed_redirect_uri=is_fixed or bool(options.redirect_uri),
            skip_issuer_metadata_validation=not options.check_issuer,
        )

    async def _plain_settings(self, _: oauth.AuthContext) -> oauth.ServerSettings:
        return oauth.ServerSettings(skip_issuer_metadata_validation=not self._options.check_issuer)

    async def _client(self) -> oauth.RegisteredClient:
        """Where mcp.json names no issuer, it is the one of the first sign-in."""
        from mcp.client.auth.extensions.client_credentials import SignedJWTParameters

        options = self._options
        if not self._issuer:
            plain = self._auth(server_settings=self._plain_settings)
            known = await plain.get_tokens() or await plain.discover()
            self._issuer = known.authorization_server.issuer
        signer = SignedJWTParameters(
            issuer=options.client_id, subject=options.client_id, signing_key=options.private_key,
            signing_algorithm=options.algorithm or "RS256",
        )  # fmt: skip
        return oauth.RegisteredClient(
            issuer=self._issuer, client_id=options.client_id, client_secret=options.client_secret or None,
            assertion_provider=signer.create_assertion_provider() if options.private_key else None,
        )  # fmt: skip


class _Store:
    """The SDK's file store, made only once there is something to keep."""

    def __init__(self) -> None:
        self._key = paths.data_folder() / "secrets" / "oauth.key"
        self._file: oauth.FileOAuthStore | None = None

    async def get(self, key: oauth.StoreKey, /) -> str | None:
        return await (await self._opened()).get(key) if self._key.exists() else None

    async def compare_and_set(self, key: oauth.StoreKey, old: str | None, new: str | None, ttl: int | None, /) -> bool:
        return await (await self._opened()).compare_and_set(key, old, new, ttl)

    async def _opened(self) -> oauth.FileOAuthStore:
        if not (self._file and self._key.exists()):
            self._file = oauth.FileOAuthStore(self._key.parent, encryption_key=await in_thread(self._read_key))
        return self._file

    def _read_key(self) -> bytes:
        make_private(paths.data_folder())
        with FileLock(make_private(self._key.parent) / "oauth.lock", mode=0o600):
            if not self._key.exists():
                save(self._key, secrets.token_hex(32).encode(), 0o600)
        return self._key.read_bytes()
