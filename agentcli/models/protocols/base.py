"""What a tool-call protocol is given, and what it gives back. The loop never learns which one ran."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from agentcli.config.endpoint import Endpoint
from agentcli.events import Json
from agentcli.messages import Call, Message
from agentcli.plugins.base import ToolSpec


@dataclass(frozen=True)
class Prompt:
    system: str
    # Already repaired: each call is followed by its result, in order. Any role but assistant and tool is the user's.
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    schema: Json | None = None  # the final answer must be JSON that is valid under this; `system` already says so


@dataclass
class Reply:
    text: str = ""  # with calls this is the thought, and without them the answer
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)  # ids may be empty or repeated: the loop mends that
    finish: str = "stop"  # "length" when the reply was cut
    fault: str = ""  # the reply is unusable; the model is told this, and tries again
    extra: Json = field(default_factory=dict)  # fields that the provider wants back
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # the part of the input that the provider had cached
    logprobs: list[Json] = field(default_factory=list)  # the items of `logprobs.content`, if they were asked for


@dataclass(frozen=True)
class ServerFacts:
    model: str
    software: str = ""  # llamacpp (the embedded model too), ollama, vllm or lmstudio, where that is known
    context_window: int = 0  # tokens; 0 is unknown
    native_tools: bool | None = None  # whether its chat template takes `tools`; None is unknown


class Enough(Exception):
    """Raised by `on_text` to hang up, and take the reply so far as whole."""


class Link(Protocol):
    """A protocol's line to the server and to the screen, for one try of one step."""

    facts: ServerFacts
    endpoint: Endpoint

    async def send(self, body: Json, on_text: Callable[[str], None] | None = None) -> Reply:
        """Makes one streamed chat-completions request, and may be called again in the same step.

        `body` holds `messages` and any other fields; the model's name and the user's settings are added, the user's
        temperature winning. Reasoning is taken out of the text and shown. The rest goes to `on_text` as it arrives.
        Failures raise, and are retried by the caller.
        """

    async def post(self, path: str, body: Json) -> Json:
        """Any other JSON request, to a path from the server's root, such as llama.cpp's /apply-template."""

    def think(self, text: str) -> None:
        """Streams text to the Thought panel that is no part of `Reply.text`."""

    def show(self, text: str) -> None:
        """Streams text to the user. All the pieces, joined, must be the start of the final `Reply.text`."""


ToolProtocol = Callable[[Prompt, Link], Awaitable[Reply]]
