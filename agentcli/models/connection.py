"""HTTP to one OpenAI-compatible server.

Requests go straight through httpx: the OpenAI SDK would add its own retries, send organisation headers to any
address, and walk the whole history again at each step.
"""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2

from agentcli import __version__
from agentcli.config.endpoint import Endpoint
from agentcli.config.files import Table
from agentcli.events import Json
from agentcli.models.failures import ModelFailure, classify
from agentcli.network import is_loopback, proxy_for

_LARGEST_EVENT = 64 << 20
_SECONDS_AFTER_END = 0.2


class Connection:
    def __init__(self, endpoint: Endpoint, network: Table) -> None:
        self.endpoint = endpoint
        self.root = endpoint.base_url.removesuffix("/v1")
        self.asks_for_usage = True  # until the server refuses that
        self._proxy = proxy_for(endpoint.base_url)
        self._silence_key = "local_silence_seconds" if is_loopback(endpoint.base_url) else "silence_seconds"
        self.timeout = httpx2.Timeout(network[self._silence_key], connect=network["connect_seconds"])
        headers = {"User-Agent": f"agentcli/{__version__}", "Content-Type": "application/json"}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key}"
        # Plain HTTP needs no certificates, which are slow to load. An empty context trusts nobody.
        verify = endpoint.base_url.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        transport = httpx2.AsyncHTTPTransport(proxy=self._proxy, verify=verify)
        self.client = httpx2.AsyncClient(transport=transport, headers=headers, timeout=self.timeout)

    async def request(self, url: str, body: Json | None = None, seconds: float | None = None) -> Any:
        """A POST with a body, or else a GET."""
        with self.failures():
            method = "GET" if body is None else "POST"
            response = await self.client.request(method, url, json=body, timeout=seconds or self.timeout)
        return self._body(response, response.content)

    async def stream(self, body: Json, on_chunk: Callable[[Any], None]) -> None:
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
        url = f"{self.endpoint.base_url}/chat/completions"
        with self.failures():
            async with self.client.stream("POST", url, content=content) as response:
                # The first bytes say whether it is a stream, since gateways label it wrongly both ways.
                pieces = response.aiter_bytes()
                start = await anext(pieces, b"")
                if response.status_code != 200 or start.lstrip().startswith((b"{", b"[", b"<")):
                    return on_chunk(self._body(response, start + b"".join([piece async for piece in pieces])))
                await self._read_events(_as_events(start, pieces, response.request), on_chunk)

    async def _read_events(self, response: httpx2.Response, on_chunk: Callable[[Any], None]) -> None:
        # Reading on to the real end keeps the connection for the next step, but some servers never get there.
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as limit:
                async for event in httpx2.EventSource(response, _LARGEST_EVENT):
                    if (data := event.data.strip()) == "[DONE]":
                        limit.reschedule(asyncio.get_running_loop().time() + _SECONDS_AFTER_END)
                    elif data.startswith(("{", "[")) and event.event != "ping":  # the rest keeps the line alive
                        try:
                            chunk = json.loads(data)
                        except ValueError:
                            raise ModelFailure("passing", f"{self.endpoint.host} sent a garbled reply.") from None
                        on_chunk(chunk)

    def _body(self, response: httpx2.Response, content: bytes) -> Any:
        try:
            body = json.loads(text := content.decode("utf-8-sig", "replace"))
        except ValueError:
            body = "a web page" if "html" in response.headers.get("content-type", "") else text
            if response.is_success:
                remedy = f"Check the base URL, {self.endpoint.base_url}; most end in /v1."
                raise ModelFailure(
                    "refused", f"{self.endpoint.host} did not answer as a model does. {remedy}"
                ) from None
        if not response.is_success:
            raise classify(self.endpoint, response.status_code, body, response.headers)
        return body

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Says in the user's terms what went wrong on the network."""
        host = self.endpoint.host
        try:
            yield
        except httpx2.ReadTimeout:
            waited = f"{host} sent nothing for {self.timeout.read:g} s"
            raise ModelFailure("passing", f"{waited} ([network] {self._silence_key} sets this).") from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            way = f" through the proxy {self._proxy.rpartition('@')[2]}" if self._proxy else ""
            text = f"Cannot reach {host}{way}: {str(error) or 'no answer in time'}."
            if is_loopback(self.endpoint.base_url):
                raise ModelFailure("passing", f"{text} Is the server running?") from None
            raise ModelFailure("passing", f"{text} Check the network, the proxy and the base URL.") from None
        except Exception as error:
            # The SOCKS library's own errors pass through httpx unwrapped.
            if not isinstance(error, httpx2.RequestError) and not type(error).__module__.startswith("socksio"):
                raise
            raise ModelFailure("passing", f"The connection to {host} broke: {error or type(error).__name__}.") from None


def _as_events(start: bytes, rest: AsyncIterator[bytes], request: httpx2.Request) -> httpx2.Response:
    async def content() -> AsyncIterator[bytes]:
        yield start
        async for piece in rest:
            yield piece
        yield b"\n\n"  # some servers leave their last event open

    return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=content(), request=request)
