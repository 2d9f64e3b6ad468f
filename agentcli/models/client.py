"""HTTP to one OpenAI-compatible server, and what that server reports of itself.

Requests go straight through httpx: the OpenAI SDK would add its own retries, send organisation headers to any
address, and walk the whole history again at each step.
"""

import asyncio
import json
import os
import ssl
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import httpx2

from agentcli import __version__
from agentcli.config.endpoint import Endpoint, host_of
from agentcli.config.files import Table
from agentcli.errors import AgentError, UsageError, suggestion
from agentcli.events import Json
from agentcli.models.failures import ModelFailure, classify
from agentcli.network import is_loopback, proxy_for

if TYPE_CHECKING:
    from agentcli.models.embedded import EmbeddedServer

_SECONDS_AFTER_END = 0.2
_PROBE_SECONDS = 5.0
_SOFTWARE_BY_OWNER = {"llamacpp": "llamacpp", "vllm": "vllm", "library": "ollama", "organization_owner": "lmstudio"}
# Bytes on the wire for each character that a reply may hold. They stop a flood that holds no text.
_BYTES_IN_EVENT, _BYTES_IN_STREAM = 8, 64


@dataclass(frozen=True)
class ServerFacts:
    software: str = ""  # llamacpp (the embedded model too), ollama, vllm or lmstudio, where that is known
    context_window: int = 0  # tokens; 0 is unknown
    native_tools: bool | None = None  # whether its chat template carries tools and calls; None is unknown
    images: bool | None = None  # whether the model takes them


@dataclass(frozen=True)
class _LoopState:
    http: httpx2.AsyncClient
    closer: AsyncGenerator[None, None]
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


async def _close_later(http: httpx2.AsyncClient) -> AsyncGenerator[None, None]:
    """A loop that ends closes its waiting generators, so no connection outlives it, even without `aclose`."""
    try:
        yield
    finally:
        await http.aclose()


class _SdkTransport(httpx2.AsyncBaseTransport):
    def __init__(self, client: "Client") -> None:
        self._client = client

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        endpoint = self._client.endpoint
        if endpoint.host != "api.openai.com":  # OpenAI's SDK takes these from the environment, for any address
            for name in ("OpenAI-Organization", "OpenAI-Project"):
                request.headers.pop(name, None)
        if endpoint.host != host_of(os.getenv("ANTHROPIC_BASE_URL") or "//api.anthropic.com"):  # and so does this SDK
            for line in os.getenv("ANTHROPIC_CUSTOM_HEADERS", "").splitlines():
                name, _, value = map(str.strip, line.partition(":"))
                if request.headers.get(name) == value:
                    del request.headers[name]
        request.headers.update(endpoint.headers)
        if endpoint.query:
            request.url = request.url.copy_merge_params(endpoint.query)
        return await (await self._client.in_this_loop()).http.send(request, stream=True)


class Client:
    """Any number of tasks and event loops may share it. Each loop has its own connections."""

    def __init__(self, endpoint: Endpoint, network: Table) -> None:
        self.endpoint = endpoint  # `probe` fills in the model, and the embedded server's address changes
        self.facts = ServerFacts()
        self.embedded: EmbeddedServer | None = None  # the server, where it is our own
        self.asks_for_usage = True  # until the server refuses that
        self.asks_for_no_reasoning = True  # the same, for `--reasoning off`
        self.needs_responses_api = False  # until the server says so
        self._network = network
        self._is_local = endpoint.provider == "local" or is_loopback(endpoint.base_url)
        self._silence_key = "local_silence_seconds" if self._is_local else "silence_seconds"
        self.timeout = httpx2.Timeout(network[self._silence_key], connect=network["connect_seconds"])
        self._largest_event = max(network["reply_characters"] * _BYTES_IN_EVENT, 16_000_000)
        self._proxy: str | None = None
        self._loops: dict[asyncio.AbstractEventLoop, _LoopState] = {}
        # This keeps the sockets from the garbage collector, which would warn of them, until their loop closes them.
        weakref.finalize(self, self._loops.clear).atexit = False

    @property
    def root(self) -> str:
        return self.endpoint.base_url.removesuffix("/v1")

    async def in_this_loop(self) -> _LoopState:
        loop = asyncio.get_running_loop()
        if loop not in self._loops:
            for ended in [each for each in list(self._loops) if each.is_closed()]:
                self._loops.pop(ended, None)
            self._proxy = None if self._is_local else proxy_for(self.endpoint.base_url)
            # Plain HTTP needs no certificates, which are slow to load. An empty context trusts nobody.
            verify = self.endpoint.base_url.startswith("https") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
            transport = httpx2.AsyncHTTPTransport(proxy=self._proxy, verify=verify, limits=limits)
            http = httpx2.AsyncClient(transport=transport, timeout=self.timeout)
            self._loops[loop] = _LoopState(http, _close_later(http))
            await anext(self._loops[loop].closer)
        return self._loops[loop]

    def for_sdk(self) -> httpx2.AsyncClient:
        """Gives a provider's SDK our connections, proxy, headers and query."""
        return httpx2.AsyncClient(transport=_SdkTransport(self), timeout=self.timeout)

    async def aclose(self) -> None:
        """Another loop's connections are closed by that loop, once their generator is dropped."""
        state = self._loops.get(asyncio.get_running_loop())
        self._loops.clear()
        if state:
            await state.closer.aclose()

    async def request(self, url: str, content: bytes | None = None, seconds: float | None = None) -> Any:
        """A POST with content, or else a GET."""
        http, method = (await self.in_this_loop()).http, "GET" if content is None else "POST"
        options: Json = {"content": content, "headers": self._headers(), "timeout": seconds or self.timeout}
        url = self.endpoint.with_query(url)
        with self.failures():
            async with http.stream(method, url, **options) as response, aclosing(self._pieces(response)) as pieces:
                return await self._read_body(response, b"", pieces)

    async def stream(self, url: str, content: bytes, on_chunk: Callable[[Any, int], None]) -> None:
        """`on_chunk` gets each JSON value that the server sends, and its size."""
        http = (await self.in_this_loop()).http
        with self.failures():
            async with (
                http.stream(
                    "POST", self.endpoint.with_query(url), content=content, headers=self._headers()
                ) as response,
                aclosing(self._pieces(response)) as pieces,
            ):
                # The first bytes say whether it is a stream, since gateways label it wrongly both ways.
                start = await anext(pieces, b"")
                if response.status_code != 200 or start.lstrip().startswith((b"{", b"[", b"<")):
                    return on_chunk(await self._read_body(response, start, pieces), response.num_bytes_downloaded)
                await self._read_events(_as_events(start, pieces, response.request), on_chunk)

    def _headers(self) -> httpx2.Headers:
        headers = httpx2.Headers({"User-Agent": f"agentcli/{__version__}", "Content-Type": "application/json"})
        if self.endpoint.key:
            headers["Authorization"] = f"Bearer {self.endpoint.key}"
        if self.facts.software == "llamacpp":
            # It hangs up after a streamed reply without saying so, which breaks a request that follows at once.
            headers["Connection"] = "close"
        headers.update(self.endpoint.headers)
        return headers

    async def _pieces(self, response: httpx2.Response) -> AsyncGenerator[bytes, None]:
        left = max(self._network["reply_characters"] * _BYTES_IN_STREAM, self._largest_event)
        async for piece in response.aiter_bytes():
            if (left := left - len(piece)) < 0:
                raise self.too_long()
            yield piece

    async def _read_events(self, response: httpx2.Response, on_chunk: Callable[[Any, int], None]) -> None:
        # Reading on to the real end keeps the connection for the next step, but some servers never get there.
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as limit:
                async for event in httpx2.EventSource(response, self._largest_event):
                    if (data := event.data.strip()) == "[DONE]" and limit.when() is None:
                        limit.reschedule(asyncio.get_running_loop().time() + _SECONDS_AFTER_END)
                    elif data.startswith(("{", "[")) and data != "[DONE]" and event.event != "ping":
                        try:
                            chunk = json.loads(data)
                        except (ValueError, RecursionError):
                            raise ModelFailure("transient", f"{self.endpoint.host} sent a garbled reply.") from None
                        on_chunk(chunk, len(data))

    async def _read_body(self, response: httpx2.Response, start: bytes, rest: AsyncIterator[bytes]) -> Any:
        content = bytearray(start)
        async for piece in rest:
            content += piece
            if len(content) > self._largest_event:
                raise self.too_long()
        try:
            body = json.loads(text := content.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            body = "a web page" if "html" in response.headers.get("content-type", "") else text
            if response.is_success:
                remedy = f"Check the base URL, {self.endpoint.base_url}; most end in /v1."
                text = f"{self.endpoint.host} did not answer as a model does. {remedy}"
                raise ModelFailure("refused", text) from None
        if not response.is_success:
            raise classify(self.endpoint, response.status_code, body, response.headers)
        return body

    def too_long(self) -> AgentError:
        return AgentError(
            f"The reply from {self.endpoint.host} passed the size limit of {self._network['reply_characters']:,} "
            "characters, so it was stopped. If it was meant to be so long, raise [network] reply_characters."
        )

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Says in the user's terms what went wrong on the network."""
        host = self.endpoint.host
        try:
            yield
        except httpx2.SSEError:
            raise self.too_long() from None
        except httpx2.ReadTimeout:
            waited = f"{host} sent nothing for {self.timeout.read:g} s"
            raise ModelFailure("transient", f"{waited} ([network] {self._silence_key} sets this).") from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            way = f" through the proxy {self._proxy.rpartition('@')[2]}" if self._proxy else ""
            text = f"Cannot reach {host}{way}: {str(error) or 'no answer in time'}."
            remedy = "Is the server running?" if self._is_local else "Check the network, the proxy and the base URL."
            raise ModelFailure("transient", f"{text} {remedy}") from None
        except Exception as error:
            # The SOCKS library's own errors pass through httpx unwrapped.
            if not isinstance(error, httpx2.RequestError) and not type(error).__module__.startswith("socksio"):
                raise
            cause = str(error) or type(error).__name__
            raise ModelFailure("transient", f"The connection to {host} broke: {cause}.") from None

    async def list_models(self) -> list[Json]:
        body = await self.request(f"{self.endpoint.base_url}/models", seconds=_PROBE_SECONDS)
        listed = body.get("data") if isinstance(body, dict) else body
        return [each for each in listed if isinstance(each, dict) and "id" in each] if isinstance(listed, list) else []

    async def probe(self) -> None:
        """Sets `facts`, and the endpoint's model if it names none."""
        endpoint = self.endpoint
        if endpoint.model and endpoint.preset["model"]:  # a hosted provider whose preset says it all
            self.facts = ServerFacts(context_window=endpoint.preset["context_window"])
            return
        try:
            entries = await self.list_models()
        except ModelFailure:
            if not endpoint.model:
                raise
            entries = []  # the request itself will show whether anything is really wrong
        names = [str(entry["id"]) for entry in entries if "embed" not in str(entry["id"])]
        if not endpoint.model and (not names or endpoint.preset["key_variables"]):
            prefix = endpoint.provider + ":" * bool(endpoint.provider)
            raise UsageError(f"Name a model: --model {prefix}NAME.{suggestion('', names)}")
        model = endpoint.model or names[0]
        entry = next((each for each in entries if each["id"] in (model, f"{model}:latest")), {})
        owner = str((entry or next(iter(entries), {})).get("owned_by"))
        known = "llamacpp" if endpoint.provider == "local" else endpoint.provider
        parameters = entry.get("supported_parameters")  # OpenRouter
        inputs = about.get("input_modalities") if isinstance(about := entry.get("architecture"), dict) else None
        facts = ServerFacts(
            known if known in _SOFTWARE_BY_OWNER.values() else _SOFTWARE_BY_OWNER.get(owner, ""),
            entry.get("max_model_len") or entry.get("context_length") or endpoint.preset["context_window"],
            "tools" in parameters if parameters else None,
            "image" in inputs if inputs else None,
        )
        with suppress(ModelFailure, KeyError, TypeError):  # older servers lack these routes or fields
            if facts.software == "llamacpp":
                props = await self.request(f"{self.root}/props", seconds=_PROBE_SECONDS)
                facts = replace(facts, context_window=props["default_generation_settings"]["n_ctx"])
                facts = replace(facts, images=(props.get("modalities") or {}).get("vision"))
                able = props["chat_template_caps"]  # some templates list the tools, but drop the calls that were made
                facts = replace(facts, native_tools=able["supports_tools"] and able.get("supports_tool_calls", True))
            elif facts.software == "ollama":
                content = json.dumps({"model": model}).encode()
                shown = await self.request(f"{self.root}/api/show", content, _PROBE_SECONDS)
                facts = replace(facts, native_tools="tools" in shown["capabilities"])
                facts = replace(facts, images="vision" in shown["capabilities"])
        self.endpoint, self.facts = replace(endpoint, model=model), facts


def _as_events(start: bytes, rest: AsyncIterator[bytes], request: httpx2.Request) -> httpx2.Response:
    async def content() -> AsyncIterator[bytes]:
        yield start
        async for piece in rest:
            yield piece
        yield b"\n\n"  # some servers leave their last event open

    return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=content(), request=request)
