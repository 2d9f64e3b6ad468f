"""The LangChain chat model for any OpenAI-compatible server: messages and tools in, an `AIMessage` out.

One request reads from here to a protocol, which offers the tools, and on to `channel.py`, which sends it.
It has no `_astream`, because LangChain would then build the reply from the chunks, and complete cut calls by guessing.
"""

import asyncio
import functools
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, BaseCallbackHandler, CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function, convert_to_openai_tool
from pydantic import Field

from agentcli import events
from agentcli.config.endpoint import Endpoint
from agentcli.config.settings import Settings
from agentcli.errors import UsageError, suggestion
from agentcli.events import Json, Retry
from agentcli.loops import run_sync
from agentcli.messages import new_id
from agentcli.models import responses_api, tokens
from agentcli.models.channel import Channel, TextStream, ToolProtocol, tidy
from agentcli.models.client import Client
from agentcli.models.failures import ModelFailure, is_reasoning_required
from agentcli.models.prices import cost_of
from agentcli.models.protocols import native, react
from agentcli.models.protocols.guided import step as guided
from agentcli.models.wire import MessageCache, dump, split_system, unbundled

PROTOCOLS: dict[str, ToolProtocol] = {"native": native.reply, "react": react.reply, "constrained": guided.reply}

# Request fields that only the native protocol sends. Elsewhere, and where a server refuses one, the prompt says it.
_NATIVE_OPTIONS = ("tool_choice", "response_format", "parallel_tool_calls")


def chat_model(endpoint: Endpoint, settings: Settings) -> "ChatModel":
    """Does no I/O. The model connects at its first request."""
    client = Client(endpoint, settings.table("network"))
    return ChatModel(
        client=client,
        settings=settings,
        message_cache=MessageCache(),
        protocol=settings["agentcli.protocol"],
        local_name=endpoint.model if endpoint.provider == "local" else None,
        profile={},
    )


class ChatModel(BaseChatModel):
    """It does not retry a transient failure: `retry.retried` does that, around it."""

    # Out of dumps, so that a trace never holds a key.
    client: Client = Field(exclude=True, repr=False)
    settings: Any = Field(exclude=True, repr=False)  # untyped, so that pydantic does not look inside
    message_cache: MessageCache = Field(exclude=True, repr=False)
    protocol: str = "auto"  # `connect` settles it
    local_name: str | None = None  # of the embedded model, as the user wrote it
    is_connected: bool = False

    @property
    def endpoint(self) -> Endpoint:
        return self.client.endpoint

    async def connect(self) -> None:
        if self.is_connected and self.local_name is None:
            return
        async with (await self.client.in_this_loop()).lock:
            await self._start_local_server()
            if self.is_connected:
                return
            await self.client.probe()
            facts = self.client.facts
            if self.protocol == "auto":
                is_native = facts.native_tools is not False if self.local_name is None else facts.native_tools
                self.protocol = "native" if is_native else self._protocol_after("native")
            if window := self.settings["agentcli.context_window"] or facts.context_window:
                self.profile = {**(self.profile or {}), "max_input_tokens": int(window)}
            if facts.images is False or self.local_name is not None:
                self.profile = {**(self.profile or {}), "image_inputs": False}
            self.is_connected = True

    async def _start_local_server(self) -> None:
        """It is looked for each time, since it exits when idle."""
        if self.local_name is not None:
            from agentcli.models import embedded

            server = await embedded.start(self.local_name, self.settings, events.emit, events.confirm)
            self.client.embedded = server
            if (server.url, server.key) != (self.endpoint.base_url, self.endpoint.key):
                preset = self.endpoint.preset | {"context_window": server.context_window}
                self.client.endpoint = replace(
                    self.endpoint, model=server.model, base_url=server.url, key=server.key, preset=preset
                )
                self.is_connected = False

    async def read_ahead(self, system: str, tools: Sequence[BaseTool]) -> None:
        """Loads the embedded model and has it read the start of its prompt. It downloads nothing."""
        from agentcli.models import embedded

        if self.local_name is not None and embedded.is_on_disk(self.local_name, self.settings):
            await self.connect()
            if tools and self.protocol != "react":
                channel = Channel(self.client, self.settings, self.message_cache, {}, TextStream(None))
                await guided.read_ahead(system, tools, self.protocol == "native", channel)

    async def list_models(self) -> list[str]:
        """The names that the server offers."""
        await self._start_local_server()
        return [str(entry["id"]) for entry in await self.client.list_models()]

    async def aclose(self) -> None:
        await self.client.aclose()

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Json | str | bool | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """`answer_schema` is a JSON Schema that the prompt already asks for. Other keywords are request fields."""
        return _Bound(bound=self, kwargs={"tools": _as_tools(tools), "tool_choice": tool_choice, **kwargs})

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        async def on_token(token: str, chunk: ChatGenerationChunk) -> None:
            if run_manager:  # in a thread, since a handler that blocks would hold up every blocking caller's loop
                await asyncio.to_thread(run_manager.on_llm_new_token, token, chunk=chunk)

        return run_sync(self._result(messages, {"stop": stop, **kwargs}, run_manager, on_token))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        on_token = run_manager and run_manager.on_llm_new_token
        return await self._result(messages, {"stop": stop, **kwargs}, run_manager, on_token)

    async def _result(self, messages: list[BaseMessage], kwargs: Json, run_manager: Any, on_token: Any) -> ChatResult:
        reply_id = f"lc_run--{run_manager.run_id if run_manager else secrets.token_hex(16)}"

        async def report(chunk: AIMessageChunk) -> None:
            chunk.id = reply_id
            await on_token(chunk.content, chunk=ChatGenerationChunk(message=chunk))

        tools = _as_tools(kwargs.pop("tools", None))
        schema, options = kwargs.pop("answer_schema", None), _request_fields(kwargs)
        is_heard = run_manager and any(
            type(each).on_llm_new_token is not BaseCallbackHandler.on_llm_new_token for each in run_manager.handlers
        )
        refused: set[str] = set()
        while True:
            await self.connect()
            protocol, asked_for_usage = self.protocol, self.client.asks_for_usage
            unsent = refused if protocol == "native" else set(_NATIVE_OPTIONS)
            try:
                reply = await self._reply(
                    protocol, messages, tools, schema, options, unsent, report if is_heard else None
                )
                reply.id = reply_id
                return ChatResult(generations=[ChatGeneration(message=reply)])
            except ModelFailure as failure:
                named = {name for name in _NATIVE_OPTIONS if name in options and name in str(failure)} - unsent
                if failure.kind != "transient" and asked_for_usage and "stream_options" in str(failure):
                    self.client.asks_for_usage = False
                elif failure.kind in ("refused", "unsupported", "schema") and named:
                    refused |= named
                elif responses_api.is_asked_for(failure) and "responses" not in refused:
                    self.client.needs_responses_api = True
                    refused.add("responses")
                elif is_reasoning_required(failure, self.settings) and "reasoning" not in refused:
                    self.client.asks_for_no_reasoning = False
                    refused.add("reasoning")
                elif failure.kind == "unsupported":
                    self._move_on(protocol, failure)
                else:
                    if failure.kind == "unknown model":
                        failure.exit_code = UsageError.exit_code
                        with suppress(ModelFailure):
                            failure.args = (f"{failure}{suggestion('', await self.list_models())}",)
                    raise

    async def _reply(
        self,
        protocol: str,
        messages: Sequence[BaseMessage],
        tools: list[BaseTool],
        schema: Json | None,
        options: Json,
        unsent: set[str],
        report: Callable[[AIMessageChunk], Awaitable[None]] | None,
    ) -> AIMessage:
        if protocol != "native" or self.client.embedded:
            messages = unbundled(messages)
        schema = schema or options.get("response_format", {}).get("json_schema", {}).get("schema")
        messages, tools = _say_in_prompt({name: options[name] for name in unsent & options.keys()}, messages, tools)
        sent = {name: value for name, value in options.items() if name not in unsent}
        text = TextStream(report)
        channel = Channel(self.client, self.settings, self.message_cache, sent, text)
        try:
            write = guided.native_reply if protocol == "native" and channel.embedded else PROTOCOLS[protocol]
            reply = _completed(await write(messages, tools, schema, channel), channel)
            text.end(reply)
            await text.flush()
        except Exception:
            await text.flush()  # so that no piece comes after the news of the failure
            raise
        finally:
            text.cancel()
        return reply

    def _protocol_after(self, refused: str) -> str:
        return "constrained" if refused == "native" and self.client.facts.software else "react"

    def _move_on(self, refused: str, failure: ModelFailure) -> None:
        if refused == "react":
            raise failure
        if self.settings["agentcli.protocol"] != "auto":
            raise UsageError(f"{failure} Try --protocol react.") from None
        if self.protocol == refused:  # else another task has moved already
            self.protocol = self._protocol_after(refused)
        events.emit(Retry(f"{failure} Moving to the {self.protocol} protocol."))

    # LangChain's own token counters download a tokenizer.

    def get_num_tokens(self, text: str) -> int:
        return tokens.estimate(text)

    def get_num_tokens_from_messages(self, messages: list[BaseMessage], tools: Sequence[Any] | None = None) -> int:
        described = (tokens.estimate(dump(native.describe(tool))) for tool in _as_tools(tools))
        return tokens.estimate_messages(messages) + sum(described)

    # What a trace shows of the model.

    @property
    def _llm_type(self) -> str:
        return "agentcli"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        params = super()._get_ls_params(stop, **{"model": self.endpoint.model, **kwargs})
        params["ls_provider"] = self.endpoint.provider or "openai"
        return params

    def _get_invocation_params(self, stop: list[str] | None = None, **kwargs: Any) -> Json:
        tools = native.describe_all(_as_tools(kwargs.get("tools")))
        return {"model": self.endpoint.model, "protocol": self.protocol, "stop": stop, **kwargs, "tools": tools}


class _Bound(RunnableBinding[LanguageModelInput, AIMessage]):
    async def ainvoke(self, input: LanguageModelInput, config: Any = None, **kwargs: Any) -> AIMessage:
        """The inherited one copies the run's config three times, even with nothing to add to it."""
        if self.config or self.config_factories:
            return await super().ainvoke(input, config, **kwargs)
        return await self.bound.ainvoke(input, config, **{**self.kwargs, **kwargs})


def _as_tools(tools: Sequence[Any] | None) -> list[BaseTool]:
    """Protocols know one kind of tool. One that is made here only describes, and never runs."""
    return [
        t if isinstance(t, BaseTool) else _described_tool.__wrapped__(t) if isinstance(t, dict) else _described_tool(t)
        for t in tools or ()
    ]


@functools.lru_cache(256)
def _described_tool(source: Any) -> BaseTool:
    if not (function := (described := convert_to_openai_tool(source)).get("function")):
        raise UsageError(f"'{described.get('type')}' is a provider's own tool. Only function tools are supported.")
    parameters = function.get("parameters") or {"type": "object", "properties": {}}
    return StructuredTool(name=function["name"], description=function.get("description", ""), args_schema=parameters)


def _request_fields(kwargs: Json) -> Json:
    """LangChain's keywords, as the API spells them."""
    fields = {name: value for name, value in kwargs.items() if value is not None and name != "strict"}
    fields |= fields.pop("extra_body", {})
    match choice := fields.pop("tool_choice", False):
        case True | "any" | "required":
            fields["tool_choice"] = "required"
        case "none" | dict():
            fields["tool_choice"] = choice
        case str() if choice != "auto":
            fields["tool_choice"] = {"type": "function", "function": {"name": choice}}
    form = fields.get("response_format")
    if form and not (isinstance(form, dict) and form.get("type") in ("json_schema", "json_object", "text")):
        function = convert_to_openai_function({"title": "answer"} | form if isinstance(form, dict) else form)
        described = {"name": function["name"], "schema": function["parameters"]}
        fields["response_format"] = {"type": "json_schema", "json_schema": described}
    return fields


def _say_in_prompt(
    options: Json, messages: Sequence[BaseMessage], tools: list[BaseTool]
) -> tuple[Sequence[BaseMessage], list[BaseTool]]:
    lines = []
    match options.get("tool_choice"):
        case "none":
            tools = []
        case "required" if tools:
            lines.append("You must reply by calling a tool.")
        case {"function": {"name": name}}:
            tools = [tool for tool in tools if tool.name == name]
            lines.append(f"You must reply by calling the tool {name}.")
    if tools and options.get("parallel_tool_calls") is False:
        lines.append("Call one tool at a time.")
    match options.get("response_format"):
        case {"json_schema": {"schema": schema}}:
            lines.append(f"Your final answer must be only JSON that is valid under this schema: {dump(schema)}")
        case {"type": "json_object"}:
            lines.append("Your final answer must be only a JSON object.")
    if not lines:
        return messages, tools
    system, rest = split_system(messages)
    return [SystemMessage("\n\n".join([system, *lines]).lstrip()), *rest], tools


def _completed(reply: AIMessage, channel: Channel) -> AIMessage:
    """Adds what is the same under every protocol."""
    metadata = reply.response_metadata
    reply.content = tidy(str(reply.content))
    has_calls = reply.tool_calls or reply.invalid_tool_calls
    if not (reply.content or has_calls or metadata.get("fault") or metadata.get("finish_reason") == "length"):
        raise ModelFailure("transient", "The model's reply was empty.")
    for call in (*reply.tool_calls, *reply.invalid_tool_calls):
        call["id"] = call["id"] or new_id()
    if metadata.pop("is_refusal", False):  # the text is for the user, and the block for LangChain's middleware
        reply.content = [{"type": "text", "text": reply.content}, {"type": "refusal", "refusal": reply.content}]
    reply.usage_metadata = channel.usage
    metadata |= {"provider": channel.endpoint.identity, "model_name": channel.endpoint.model}
    if channel.usage and (cost := cost_of(channel.endpoint, channel.usage)) is not None:
        metadata["cost"] = cost
    return reply
