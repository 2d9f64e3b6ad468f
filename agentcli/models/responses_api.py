"""OpenAI's /responses route, which some of its models need. `ChatOpenAI` speaks it, and is loaded only for it."""

import json
import re
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages

from agentcli.events import Json
from agentcli.models.client import Client
from agentcli.models.failures import ModelFailure, classify
from agentcli.models.parsing import ReplyReader
from agentcli.models.wire import encode_body

# These only save a request: OpenAI's refusal tells of any other model that needs the route.
_ALWAYS = re.compile(r"gpt-5[\d.]*-(pro|sol)|.*codex")
_WITH_TOOLS = re.compile(r"gpt-6")
_REFUSAL = re.compile("v1/responses|chatCompletion operation does not work")  # OpenAI's words, and Azure's
_FINISH_REASONS = {"completed": "stop", "incomplete": "length", "failed": "error"}


def is_needed(client: Client, body: Json) -> bool:
    model = body["model"]
    return client.needs_responses_api or (
        _is_openai(client) and bool(_ALWAYS.match(model) or ("tools" in body and _WITH_TOOLS.match(model)))
    )


def is_asked_for(failure: ModelFailure) -> bool:
    return failure.kind != "transient" and bool(_REFUSAL.search(str(failure)))


def _is_openai(client: Client) -> bool:
    preset = client.endpoint.preset
    return bool(preset["responses_api"] and client.endpoint.base_url == preset["base_url"])


async def stream(client: Client, body: Json, reader: ReplyReader, log: Callable[[Any, int], None]) -> None:
    import openai
    from langchain_openai import ChatOpenAI
    from langsmith import tracing_context

    async def key() -> str:  # being async, it keeps ChatOpenAI from making a blocking client too
        return client.endpoint.key or "none"

    options = json.loads(encode_body(body))
    messages = [_message(each) for each in options.pop("messages")]
    for name in ("stream", "stream_options", "stop"):
        options.pop(name, None)
    # The SDK refuses a keyword that it does not know.
    unknown = {*client.endpoint.preset.get("extra_body", ()), *client.endpoint.preset.get("reasoning_off", ())}
    unknown -= {"reasoning_effort", "max_tokens", "max_completion_tokens"}
    if extra := {name: options.pop(name) for name in unknown & options.keys()}:
        options["extra_body"] = extra
    fields: Json = {
        "model": options.pop("model"), "base_url": client.endpoint.base_url, "api_key": key, "use_responses_api": True,
        "http_async_client": client.for_sdk(), "timeout": client.timeout, "max_retries": 0,
        "stream_chunk_timeout": None, "http_socket_options": (), "openai_proxy": None, "output_version": "responses/v1",
        "store": False, "include": ["reasoning.encrypted_content"],  # so the reasoning travels with the history
    }  # fmt: skip
    chunks: Any = ChatOpenAI(**fields).astream(messages, {"callbacks": []}, **options)
    with_reasoning = []
    # Our own model is the one that handlers and traces see.
    with client.failures(), tracing_context(enabled=False):
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    log(chunk.content or chunk.response_metadata, 100 + len(chunk.text))
                    _read(chunk, reader)
                    if any(block.get("type") == "reasoning" for block in _blocks(chunk)):
                        with_reasoning.append(chunk)
        except openai.APIStatusError as error:
            raise classify(client.endpoint, error.status_code, error.body, error.response.headers) from None
        except openai.APIConnectionError as error:
            raise error.__cause__ or ModelFailure("transient", str(error)) from None
        except (openai.APIError, ValueError) as error:  # LangChain gives a failed response as a ValueError
            raise classify(client.endpoint, 200, str(error)) from None
    if with_reasoning:
        blocks = [block for block in _blocks(with_reasoning[0] + with_reasoning[1:]) if block["type"] == "reasoning"]
        reader.provider_fields["extra_content"] = {"reasoning_blocks": blocks}


def _message(sent: Json) -> BaseMessage:
    message = convert_to_messages([{**sent, "content": sent["content"] or ""}])[0]
    if isinstance(message, AIMessage):
        text = [{"type": "text", "text": message.text}] if message.text else []
        message.content = [*sent.get("extra_content", {}).get("reasoning_blocks", []), *text]
    return message


def _read(chunk: Any, reader: ReplyReader) -> None:
    """Calls are read from their raw text, since the chunk's own `tool_calls` are completed by guessing."""
    for block in _blocks(chunk):
        reader.add_reasoning("".join(part.get("text", "") for part in block.get("summary") or []))
        reader.add_text(block.get("text") or "")
        reader.add_refusal(block.get("refusal") or "")
    for call in chunk.tool_call_chunks:
        reader.add_call(call["index"], call["id"], call["name"], call["args"])
    reader.usage = chunk.usage_metadata or reader.usage
    if (chunk.response_metadata.get("incomplete_details") or {}).get("reason") == "content_filter":
        reader.set_finish_reason("content_filter")
    reader.set_finish_reason(_FINISH_REASONS.get(chunk.response_metadata.get("status", "")))


def _blocks(message: BaseMessage) -> list[Json]:
    return [block for block in message.content if isinstance(block, dict)]
