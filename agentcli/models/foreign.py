"""Makes any other LangChain chat model behave as ours does: the same failures, checked calls, cost and history.

Like `ChatModel`, it has no `_astream`, because LangChain would then complete cut calls by guessing.
"""

import asyncio
import hashlib
import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any, cast

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import invalid_tool_call
from langchain_core.messages.utils import message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from pydantic import Field

from agentcli.config.endpoint import Endpoint
from agentcli.config.settings import Settings
from agentcli.errors import AgentError, UsageError
from agentcli.events import Exchange, Json, emit
from agentcli.loops import run_sync
from agentcli.messages import reasoning_of, text_of
from agentcli.models import packages, responses_api, wire
from agentcli.models.client import Client
from agentcli.models.failures import ModelFailure, Overflow, classify, is_reasoning_required
from agentcli.models.names import alias
from agentcli.models.parsing import CUT_OFF, ReplyReader
from agentcli.models.prices import cost_of
from agentcli.models.protocols.native import describe

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_CALL_BLOCKS = ("tool_use", "function_call", "tool_call", "tool_call_chunk", "invalid_tool_call")
_CACHE = {"type": "ephemeral"}
# The names are the same in httpx, aiohttp, botocore and Python, none of which need be imported.
_NETWORK_ERRORS = {
    "TransportError",
    "HTTPClientError",
    "ClientPayloadError",
    "ProtocolError",
    "ConnectionError",
    "TimeoutError",
}
_STATUSES = {
    exceptions.ModelAuthenticationError: 401, exceptions.ModelPermissionDeniedError: 403,
    exceptions.ModelNotFoundError: 404, exceptions.ModelRateLimitError: 429,
}  # fmt: skip


def foreign_model(source: Endpoint | BaseChatModel, settings: Settings) -> "ForeignModel":
    """Of an endpoint whose preset names a LangChain provider, or of a model that the user made."""
    if isinstance(source, Endpoint):
        client = Client(source, settings.table("network"))
        original = inner = packages.create(client, settings)
    else:
        about = source._get_ls_params()
        provider = about.get("ls_provider") or source._llm_type
        preset = settings.table("presets", "") | {"langchain": provider}
        client = Client(Endpoint(provider, about.get("ls_model_name") or "", preset=preset), settings.table("network"))
        original, inner = source, packages.without_retries(source)
    profile: Any = dict(original.profile or {})
    if window := client.endpoint.preset["context_window"]:
        profile["max_input_tokens"] = window
    return ForeignModel(
        original=original, inner=inner, client=client, settings=settings, is_given=original is source,
        profile=profile, cache=original.cache,
    )  # fmt: skip


class ForeignModel(BaseChatModel):
    original: Any = Field(exclude=True, repr=False)  # what users' middleware sees
    inner: Any = Field(exclude=True, repr=False)  # what is called. Either may be a model with arguments bound to it
    client: Client = Field(exclude=True, repr=False)
    settings: Any = Field(exclude=True, repr=False)
    is_given: bool = False  # the user made it, so it may be the user's own code
    protocol: str = "native"
    refused: set[str] = Field(default_factory=set)  # of what we add to a request, what the provider will not have

    @property
    def endpoint(self) -> Endpoint:
        return self.client.endpoint

    async def list_models(self) -> list[str]:
        """LangChain has no way to ask."""
        return []

    async def aclose(self) -> None:
        await self.client.aclose()

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=list(tools), **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        async def on_token(token: str, chunk: ChatGenerationChunk) -> None:
            await asyncio.to_thread(run_manager.on_llm_new_token, token, chunk=chunk)

        return run_sync(self._result(messages, stop, kwargs, run_manager, on_token))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return await self._result(messages, stop, kwargs, run_manager, run_manager and run_manager.on_llm_new_token)

    async def _result(
        self, messages: list[BaseMessage], stop: Any, kwargs: Json, run_manager: Any, on_token: Any
    ) -> ChatResult:
        # A provider's own id may repeat, and one message would then replace another.
        reply_id = f"lc_run--{run_manager.run_id if run_manager else secrets.token_hex(16)}"

        async def report(chunk: AIMessageChunk) -> None:
            if run_manager:
                await on_token(
                    chunk.content, chunk=ChatGenerationChunk(message=chunk.model_copy(update={"id": reply_id}))
                )

        tools, tried = kwargs.pop("tools", None) or [], set[str]()
        while True:
            try:
                reply = await self._reply(messages, tools, stop, kwargs, report)
                reply.id = reply_id
                return ChatResult(generations=[ChatGeneration(message=reply)])
            except ModelFailure as failure:
                faults = {
                    "chat route": responses_api.is_asked_for(failure) and hasattr(self.inner, "use_responses_api"),
                    "signatures": "signature" in str(failure).lower(),
                    "reasoning off": is_reasoning_required(failure, self.settings),
                    "caching": "cache_control" in str(failure),
                }
                fault = next((name for name, is_so in faults.items() if is_so and name not in tried), "")
                if not fault or failure.kind == "transient":
                    raise
                tried.add(fault)
                if fault == "chat route":
                    self.inner = self.inner.model_copy(update={"use_responses_api": True})
                elif fault == "signatures":  # they can depend on the history before them, which compaction changes
                    self.refused |= {message.id for message in messages if message.id}
                else:
                    self.refused.add(fault)

    async def _reply(
        self,
        messages: list[BaseMessage],
        tools: list[Any],
        stop: list[str] | None,
        kwargs: Json,
        report: Callable[[AIMessageChunk], Awaitable[None]],
    ) -> AIMessage:
        sent, chunks, size, error_text = list(self._history(messages)), list[Any](), 0, ""
        reader = ReplyReader(self.endpoint, None, _ignore, _ignore, _ignore)
        if self.settings["agentcli.reasoning"] == "off" and "reasoning off" not in self.refused:
            kwargs = self.endpoint.preset.get("reasoning_off", {}) | kwargs
        if self.inner._llm_type == "anthropic-chat" and "cache_control" not in kwargs and "caching" not in self.refused:
            kwargs = kwargs | {"cache_control": _CACHE}
            if isinstance(sent[0], SystemMessage) and isinstance(sent[0].content, str):
                # A mark of its own, so that other conversations share the tools and the prompt.
                sent[0] = SystemMessage([{"type": "text", "text": sent[0].content, "cache_control": _CACHE}])
        try:
            stream: Any = self._bound(tools, kwargs).astream(sent, stop=stop)
            async with _unobserved(), aclosing(stream):
                async for chunk in stream:
                    chunks.append(chunk)
                    size += len(text_of(chunk)) + len(reasoning_of(chunk))
                    for call in getattr(chunk, "tool_call_chunks", ()):
                        reader.add_call(call["index"], call["id"], call["name"], call["args"])
                        size += len(call["args"] or "")
                    if size > self.settings["network.reply_characters"]:
                        raise self.client.too_long()
                    if isinstance(chunk, AIMessageChunk):
                        await report(chunk)
        except Exception as error:
            if isinstance(error, AgentError) or not (failure := self._failure(error)):
                raise
            error_text = str(failure)
            raise failure from None
        finally:
            emit(Exchange(lambda: _described(self.endpoint, sent, chunks, error_text)))
        if not chunks:
            raise ModelFailure("transient", "The model's reply was empty.")
        return self._completed(chunks[0] + chunks[1:] if len(chunks) > 1 else chunks[0], reader, tools)

    def _bound(self, tools: list[Any], kwargs: Json) -> Any:
        if not tools:
            return self.inner.bind(**{name: value for name, value in kwargs.items() if name != "tool_choice"})
        if any(isinstance(tool, BaseTool) and tool.name == kwargs.get("tool_choice") for tool in tools):
            kwargs = kwargs | {"tool_choice": alias(kwargs["tool_choice"])}
        try:
            return self.inner.bind_tools(list(map(_offered, tools)), **kwargs)
        except NotImplementedError:
            raise UsageError(f"{type(self.inner).__name__} takes no tools. Offer none, with --tools none.") from None

    def _history(self, messages: list[BaseMessage]) -> Iterator[BaseMessage]:
        """Reasoning and signatures go back only to the model that made them."""
        images: list[Json] = []
        for message in messages:
            if images and not isinstance(message, ToolMessage):
                yield HumanMessage([*images])
                images = []
            if isinstance(message, AIMessage):
                calls = [c | {"name": alias(c["name"]), "id": _plain_id(c["id"] or "")} for c in message.tool_calls]
                if message.response_metadata.get("provider") != self.endpoint.identity or message.id in self.refused:
                    yield AIMessage(text_of(message), tool_calls=calls)
                else:
                    content = _with_only_calls(message.content, {call["id"] for call in calls})
                    yield message.model_copy(update={"content": content, "tool_calls": calls})
            elif isinstance(message, ToolMessage):
                if parts := wire.image_parts(message):  # not every provider takes one in a result
                    images += [{"type": "text", "text": f"From the result of {message.name or 'the call'}:"}, *parts]
                yield ToolMessage(
                    wire.result_text(message) or "(no output)", tool_call_id=_plain_id(message.tool_call_id),
                    name=message.name and alias(message.name), status=message.status,
                )  # fmt: skip
            else:
                yield message
        if images:
            yield HumanMessage([*images])

    def _completed(self, streamed: AIMessage, reader: ReplyReader, tools: list[Any]) -> AIMessage:
        """`reader` has the calls' raw text, since LangChain has completed them by guessing."""
        about, is_chunk = streamed.response_metadata, isinstance(streamed, AIMessageChunk)
        whole: list[Any] = [] if is_chunk else [*streamed.tool_calls, *streamed.invalid_tool_calls]
        for place, call in enumerate(whole):
            reader.add_call(place, call["id"], call["name"], call["args"])
        reader.set_finish_reason(next((about[key] for key in _FINISH_KEYS if about.get(key)), "stop"))
        read, names = reader.message(), {alias(tool.name): tool.name for tool in tools if isinstance(tool, BaseTool)}
        if reader.finish_reason == "length" and whole and read.tool_calls:  # the provider has completed it
            last = read.tool_calls.pop()
            read.invalid_tool_calls.append(invalid_tool_call(name=last["name"], id=last["id"], error=CUT_OFF))
        calls: list[Any] = [*read.tool_calls, *read.invalid_tool_calls]
        for call in calls:
            call["name"] = names.get(call["name"], call["name"])
        if not (calls or text_of(streamed).strip() or reader.finish_reason == "length"):
            raise ModelFailure("transient", "The model's reply was empty.")
        about = about | {"provider": self.endpoint.identity, "finish_reason": reader.finish_reason}
        served = replace(self.endpoint, model=str(about.get("model_name") or self.endpoint.model))  # not a deployment
        for priced in (served, self.endpoint):
            if streamed.usage_metadata and (cost := cost_of(priced, streamed.usage_metadata)) is not None:
                about.setdefault("cost", cost)
        kwargs = {k: v for k, v in streamed.additional_kwargs.items() if k not in ("tool_calls", "function_call")}
        reply: Any = message_chunk_to_message(streamed).model_copy(
            update={
                "content": _with_only_calls(streamed.content, {call["id"] for call in read.tool_calls}),
                "tool_calls": read.tool_calls,
                "invalid_tool_calls": read.invalid_tool_calls,
                "additional_kwargs": kwargs,
                "response_metadata": about,
            }
        )
        return reply  # type: ignore[no-any-return]

    def _failure(self, error: Exception) -> ModelFailure | None:
        """None for what is no provider's doing, such as a bug in the user's own model."""
        chain: list[Any] = [error]
        while (cause := chain[-1].__cause__) and len(chain) < 10:
            chain.append(cause)
        if own := next((each for each in chain if isinstance(each, ModelFailure)), None):
            return own
        text, name = str(error) or type(error).__name__, self.endpoint.provider
        status, body, headers, tries = next(filter(None, map(_http_facts, chain)), (0, text, {}, 1))
        status = status or next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 0)
        failure = classify(
            self.endpoint, status or (503 if getattr(error, "is_retryable", False) else 400), body, headers
        )
        said = str(failure) if status else re.sub(r" \(HTTP \d+\)", "", str(failure))
        if isinstance(error, exceptions.ContextOverflowError) or failure.kind == "overflow":
            return Overflow(said)
        if not status and {kind.__name__ for each in chain for kind in type(each).__mro__} & _NETWORK_ERRORS:
            cause = str(chain[-1]) or text
            failure = ModelFailure("transient", f"The connection to {self.endpoint.host} failed: {cause.rstrip('.')}.")
        elif status == 404 and failure.kind == "refused":
            failure = ModelFailure("unknown model", f"{said} Check the model's name, and {name}'s address.")
        elif not status:
            if not isinstance(error, exceptions.ModelError | ValueError) and self.is_given:
                return None
            failure.args = (said,)
        if failure.kind == "unknown model":
            failure.exit_code = UsageError.exit_code
        if failure.kind == "transient" and tries > 1:  # retries that could not be turned off must not multiply ours
            failure.is_retryable, failure.args = False, (f"{failure} Gave up after {tries} tries.",)
        return failure

    # What a trace and a cache know of the model.

    @property
    def _llm_type(self) -> str:
        return str(self.inner._llm_type)

    @property
    def _identifying_params(self) -> Json:
        return dict(self.inner._identifying_params)

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return cast(LangSmithParams, self.inner._get_ls_params(stop))


@asynccontextmanager
async def _unobserved() -> AsyncIterator[None]:
    """The outer model is the one that the run's handlers and traces see, or they would count everything twice."""
    from langsmith import tracing_context

    token = var_child_runnable_config.set(None)
    try:
        with tracing_context(enabled=False):
            yield
    finally:
        var_child_runnable_config.reset(token)


def _ignore(text: str) -> None:
    pass


def _offered(tool: Any) -> Any:
    """A tool with `extras` holds options for the provider's package, so it stays a tool."""
    if not isinstance(tool, BaseTool):
        return tool
    function = (described := describe(tool))["function"]
    if tool.extras:
        return tool.model_copy(update={"name": function["name"], "args_schema": function["parameters"]})
    return json.loads(wire.dump(described))  # some packages change it in place


def _plain_id(call_id: str) -> str:
    """Another provider's id may hold characters that this one refuses."""
    return call_id if re.fullmatch(r"[\w-]{1,40}", call_id, re.A) else hashlib.sha256(call_id.encode()).hexdigest()[:9]


def _with_only_calls(content: Any, ids: set[Any]) -> Any:
    """Content repeats each call. One that has since been changed is written anew by the provider's package."""

    def is_stale(block: Any) -> bool:
        is_call = isinstance(block, dict) and block.get("type") in _CALL_BLOCKS
        return is_call and (block.get("call_id") or block.get("id")) not in ids

    return content if isinstance(content, str) else [block for block in content if not is_stale(block)]


def _http_facts(error: Any) -> tuple[int, Any, Any, int] | None:
    """The status, body and headers of an SDK's error, and how many times the SDK tried."""
    response = getattr(error, "response", None)
    if isinstance(response, dict) and "Error" in response:  # botocore, whose errors in a stream have no status
        about, said = response.get("ResponseMetadata", {}), response["Error"]
        status = about.get("HTTPStatusCode") or (400 if "validation" in str(said.get("Code")).lower() else 200)
        details = {"code": said.get("Code"), "message": said.get("Message")}
        return status, details, about.get("HTTPHeaders"), about.get("RetryAttempts", 0) + 1
    places = ((error, "status_code"), (error, "code"), (response, "status_code"))
    status = next((each for where, name in places if isinstance(each := getattr(where, name, None), int)), 0)
    body = getattr(error, "body", None) or getattr(error, "details", None)
    if not 200 <= status < 600 and not isinstance(body, dict):
        return None
    retries = getattr(vars(error).get("request"), "headers", {}).get("x-stainless-retry-count")
    return status or 200, body or str(error), getattr(response, "headers", None), int(retries or 0) + 1


def _described(endpoint: Endpoint, sent: list[BaseMessage], chunks: list[Any], error: str) -> str:
    def shown(message: BaseMessage) -> str:
        return wire.dump(message.model_dump(exclude_defaults=True) | {"type": message.type})

    reply = [shown(chunks[0] + chunks[1:] if len(chunks) > 1 else chunks[0])] if chunks else []
    return "\n".join([f"Messages to {endpoint.identity}:", *map(shown, sent), "Reply:", *reply, error]).rstrip()
