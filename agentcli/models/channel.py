"""What a protocol works through for one reply: requests to the server, and text on its way to the user."""

import asyncio
import json
import re
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, UsageMetadata
from langchain_core.messages.ai import add_usage
from langchain_core.tools import BaseTool

from agentcli.config.endpoint import Endpoint
from agentcli.config.settings import Settings
from agentcli.errors import AgentError
from agentcli.events import Exchange, Json, Progress, emit
from agentcli.models import responses_api, tokens
from agentcli.models.client import Client
from agentcli.models.failures import ModelFailure, Overflow
from agentcli.models.parsing import ReplyReader, StopReading
from agentcli.models.wire import MessageCache, encode_body

# Gets the messages, the tools, the schema that the answer must fit, and a channel. The reply's content is the thought
# if it has calls, and else the answer. Its calls need no ids, and it needs no usage: the chat model adds both.
ToolProtocol = Callable[[Sequence[BaseMessage], Sequence[BaseTool], Json | None, "Channel"], Awaitable[AIMessage]]

T = TypeVar("T")

_LOGGED_BYTES = 500_000  # of a reply's first chunks; its last few are kept too
_LONG_PROMPT = 200  # tokens
_READING = "Reading the prompt"


def tidy(text: str) -> str:
    """Without blank lines at the start or white space at the end. A first line's indent may be code, and stays."""
    return re.sub(r"\A\s*\n|\A {1,3}(?! )", "", text.rstrip())


class TextStream:
    """Reports a reply's pieces as LangChain chunks.

    A chunk is costly, so a task of its own reports them. It runs only while the reader waits for the network, and so
    finds all the pieces of one read together.
    """

    def __init__(self, report: Callable[[AIMessageChunk], Awaitable[None]] | None) -> None:
        self._report = report
        self._waiting: deque[tuple[list[str], list[str]] | AIMessageChunk] = deque()  # reasoning, then text
        self._task: asyncio.Task[None] | None = None
        self._shown: list[str] = []
        self._space: list[str] = []  # held back until more text follows it

    def think(self, text: str) -> None:
        if text:
            self._add(text, is_reasoning=True)

    def show(self, text: str) -> None:
        self._space.append(text)
        if body := text.rstrip():
            joined = "".join(self._space)
            self._shown.append(joined.rstrip() if self._shown else tidy(joined))
            self._space = [text[len(body) :]]
            self._add(self._shown[-1], is_reasoning=False)

    def was_reasoning(self, text: str) -> None:
        """All the reply's text so far, of which some may have been shown, turns out to be reasoning."""
        if self._shown:
            self._waiting.append(AIMessageChunk(content="", response_metadata={"was_reasoning": True}))
            text = text.partition("".join(self._shown))[2].rstrip()
            self._wake()
        self._shown, self._space = [], []
        self.think(text)

    def end(self, reply: AIMessage) -> None:
        """Adds what was held back, so that the chunks add up to the reply."""
        if self._report:
            text, shown = str(reply.content), "".join(self._shown)
            rest = text[len(shown) :] if text.startswith(shown) and "fault" not in reply.response_metadata else ""
            fields: Json = {"tool_calls": reply.tool_calls, "usage_metadata": reply.usage_metadata}
            self._waiting.append(AIMessageChunk(content=rest, chunk_position="last", **fields))

    async def flush(self) -> None:
        if self._task:
            await self._task
        await self._report_waiting()

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def _add(self, piece: str, is_reasoning: bool) -> None:
        if self._report:
            last = self._waiting[-1] if self._waiting else None
            if not isinstance(last, tuple) or (is_reasoning and last[1]):
                self._waiting.append(last := ([], []))
            last[0 if is_reasoning else 1].append(piece)
            self._wake()

    def _wake(self) -> None:
        # After a handler's error the task stays, and `flush` raises that.
        if not self._task or (self._task.done() and not self._task.exception()):
            self._task = asyncio.create_task(self._report_waiting())

    async def _report_waiting(self) -> None:
        while self._report and self._waiting:
            if isinstance(chunk := self._waiting.popleft(), tuple):
                reasoning, text = map("".join, chunk)
                extra = {"reasoning_content": reasoning} if reasoning else {}
                chunk = AIMessageChunk(content=text, additional_kwargs=extra)
            await self._report(chunk)


class Channel:
    """Failures raise `ModelFailure`. In any request, an item of `messages` may be one or more that are encoded."""

    def __init__(self, client: Client, settings: Settings, cache: MessageCache, options: Json, text: TextStream):
        self.endpoint, self.facts = client.endpoint, client.facts
        self.settings, self.embedded = settings, client.embedded
        self.options = options  # the caller's request fields, such as temperature, which `send` adds
        self.show = text.show  # streams text. All the pieces, joined, must be the start of the reply's content
        self.think = text.think  # streams reasoning, which is no part of the content
        self.usage: UsageMetadata | None = None  # of all the requests so far
        self._client, self._cache, self._text = client, cache, text
        self._most_characters, self._most_tokens = (
            settings["network.reply_characters"],
            settings["agentcli.max_turn_tokens"],
        )
        self._characters, self._wide_characters = 0, 0

    def convert(self, messages: Sequence[BaseMessage], function: Callable[[BaseMessage, Endpoint], T]) -> list[T]:
        """Once for each message, and not again at every step."""
        return self._cache.convert(messages, function, self.endpoint)

    async def send(
        self, body: Json, on_text: Callable[[str], None] | None = None, on_restart: Callable[[], None] | None = None
    ) -> AIMessage:
        """Makes one streamed chat-completions request. The model's name and the user's settings are added to `body`.

        Reasoning is taken out of the text and streamed. The rest goes to `on_text`, which may raise `StopReading`.
        `on_restart` says that the text so far was reasoning after all.
        A body with `prompt` in place of `messages` goes to llama.cpp's /completion.
        """

        def on_late_close(text: str) -> None:
            self._text.was_reasoning(text)
            if on_restart:
                on_restart()

        body = self._with_settings(body)
        reader = ReplyReader(self.endpoint, on_text, self.think, on_late_close, self.count_text)
        try:
            if "prompt" in body:
                await self._stream(f"{self._client.root}/completion", body, reader.add_completion)
            elif responses_api.is_needed(self._client, body):
                with self._logged(f"{self.endpoint.base_url}/responses", body) as log:
                    await responses_api.stream(self._client, body, reader, log)
            else:
                await self._stream(f"{self.endpoint.base_url}/chat/completions", body, reader.add_chunk)
        except StopReading:
            reader.set_finish_reason("stop")
        except ModelFailure:
            if not reader.finish_reason:  # after the end, only the token counts are lost
                raise
        reply = reader.message()
        self.count_usage(reply.usage_metadata)
        if self.facts.software == "ollama" and reply.usage_metadata:
            _check_prompt_was_read(json.loads(encode_body(body))["messages"], reply.usage_metadata["input_tokens"])
        return reply

    async def request(self, path: str, body: Json | None = None) -> Any:
        """Any other JSON request, to a path from the server's root, such as llama.cpp's /apply-template."""
        with self._logged(url := self._client.root + path, body or {}) as log:
            answer = await self._client.request(url, None if body is None else encode_body(body))
            log(answer, 0)
        return answer

    async def read_prompt(self, prompt: str) -> None:
        """Has llama.cpp read a prompt into its cache."""
        body = {"prompt": prompt, "n_predict": 0, "stream": True}
        await self._stream(f"{self._client.root}/completion", body, lambda _: None)

    def count_usage(self, usage: UsageMetadata | None) -> None:
        self.usage = add_usage(self.usage, usage) if self.usage and usage else self.usage or usage

    def count_text(self, text: str) -> None:
        """Gets all that the model writes, and stops a reply that does not end."""
        self._characters += len(text)
        if self._characters > self._most_characters:
            raise self._client.too_long()
        if most := self._most_tokens:
            self._wide_characters += tokens.wide_characters(text)
            if tokens.from_counts(self._characters, self._wide_characters) > most:
                raise AgentError(f"Stopped at the cap of {most:,} tokens a turn. Raise max_turn_tokens in config.toml.")

    def _with_settings(self, body: Json) -> Json:
        """The caller's options beat the user's settings, which beat the protocol's. The lowest output limit holds."""
        settings, preset = self.settings, self.endpoint.preset
        limits = [each.get(name) for each in (body, self.options) for name in ("max_tokens", "max_completion_tokens")]
        body = {"model": self.endpoint.model, **body}
        if self._client.asks_for_usage:
            body["stream_options"] = {"include_usage": True}
        if settings["agentcli.temperature"] != "default":
            body["temperature"] = settings["agentcli.temperature"]
        if effort := settings["agentcli.reasoning_effort"]:
            body["reasoning_effort"] = effort
        body = _merged(body, preset.get("extra_body", {}))
        if settings["agentcli.reasoning"] == "off":
            body.pop("reasoning_effort", None)
            body = _merged(body, preset.get("reasoning_off", {}) if self._client.asks_for_no_reasoning else {})
        limits += [body.get(name) for name in ("max_tokens", "max_completion_tokens")]
        body |= self.options | {"stream": True}
        for name in ("max_tokens", "max_completion_tokens", *["temperature"] * (not preset["send_temperature"])):
            body.pop(name, None)
        if limit := min(filter(None, [*limits, settings["agentcli.max_output_tokens"]]), default=0):
            body[preset["max_tokens_field"]] = limit
        return body

    async def _stream(self, url: str, body: Json, on_chunk: Callable[[Any], None]) -> None:
        if self.facts.software == "llamacpp":
            body = body | {"return_progress": True}
        with self._logged(url, body) as log, _reading() as on_progress:

            def read(chunk: Any, size: int) -> None:
                log(chunk, size)
                try:
                    if "prompt_progress" in chunk:
                        on_progress(chunk["prompt_progress"])
                    on_chunk(chunk)
                except (AttributeError, TypeError, KeyError, ValueError):
                    raise ModelFailure("transient", f"{self.endpoint.host} sent a reply of an unknown shape.") from None

            await self._client.stream(url, encode_body(body), read)

    @contextmanager
    def _logged(self, url: str, body: Json) -> Iterator[Callable[[Any, int], None]]:
        """Emits the `Exchange` when the request is over, however it ended."""
        first: list[Any] = []
        last: deque[Any] = deque(maxlen=5)
        count, total, error = 0, 0, ""

        def log(chunk: Any, size: int) -> None:
            nonlocal count, total
            (first if total < _LOGGED_BYTES else last).append(chunk)
            count, total = count + 1, total + size

        def describe() -> str:
            request = json.dumps(json.loads(encode_body(body)), ensure_ascii=False, indent=2)
            lines = [json.dumps(chunk, ensure_ascii=False, default=str) for chunk in (*first, *last)]
            if left_out := count - len(lines):
                lines.insert(len(first), f"({left_out:,} chunks are left out)")
            return "\n".join([f"Request to {url}:", request, "Reply:", *lines, error]).rstrip()

        try:
            yield log
        except AgentError as failure:
            error = str(failure)
            raise
        finally:
            emit(Exchange(describe))


def _merged(body: Json, more: Json) -> Json:
    inner = {n: _merged(body[n], v) for n, v in more.items() if isinstance(v, dict) and isinstance(body.get(n), dict)}
    return body | more | inner


@contextmanager
def _reading() -> Iterator[Callable[[Json], None]]:
    """Shows llama.cpp's progress through a long prompt, without the part that it has cached."""
    left = 0

    def report(progress: Json) -> None:
        nonlocal left
        total, done = (progress[name] - progress["cache"] for name in ("total", "processed"))
        if total > _LONG_PROMPT and (done < total or left):
            left = total - done
            emit(Progress(_READING, done, total))

    try:
        yield report
    finally:
        if left:
            emit(Progress(_READING, 1, 1))


def _check_prompt_was_read(messages: list[Json], read: int) -> None:
    """Ollama drops the start of a prompt that is too long, and shows it only in the token count."""
    text = " ".join(word for m in messages if type(m["content"]) is str for word in m["content"].split())
    sent = tokens.estimate(text)
    fewest = len(text.encode("utf-8", "replace")) // 7  # Qwen's tokenizer needs little more for Chinese
    fills_window = read >= 2048 and read.bit_count() == 1 and read < sent  # its windows are powers of two
    if sent > 2048 and (0 < read < fewest or fills_window):
        remedy = "Start it with a larger OLLAMA_CONTEXT_LENGTH."
        raise Overflow(f"Ollama read only {read} of about {sent} tokens. {remedy}")
