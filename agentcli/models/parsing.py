"""Builds one reply from what a server streams. Nothing is completed by guessing, and a bad ending is a failure."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NoReturn

from agentcli import events
from agentcli.config.endpoint import Endpoint
from agentcli.errors import AgentError
from agentcli.events import Json
from agentcli.messages import new_id
from agentcli.models.failures import ModelFailure, Overflow, classify
from agentcli.models.think_tags import ThinkTags

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, UsageMetadata

CUT_OFF = "The reply hit the output limit before this call was whole, so it did not run. Try again, with less in it."


_OPEN_FINISHES = ("", "stop", "tool_calls")
_TRANSIENT_FINISHES = ("network_error", "error", "insufficient_system_resource", "abort", "malformed_function_call")
_FILTERED_FINISHES = ("content_filter", "sensitive", "safety", "recitation", "refusal")
_MOST_CALLS = 1000


class StopReading(Exception):
    """Raised by whatever reads a stream, to hang up and take the reply so far as whole."""


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


class _Decoder(json.JSONDecoder):
    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        try:
            return super().raw_decode(s, idx)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None


# A raw line break inside a string is unambiguous, so it is let through.
JSON_DECODER = _Decoder(strict=False, parse_constant=_refuse_constant)


def parse_arguments(raw: Any) -> Json:
    """Raises ValueError unless they are a whole JSON object, perhaps encoded twice."""
    for _ in range(2):
        if isinstance(raw, str):
            raw = JSON_DECODER.decode(raw) if raw.strip() else None
    if raw is None:
        return {}
    if not isinstance(raw, dict):
        raise ValueError("they are not an object")
    return raw


def _rejoined(text: str) -> str:
    """A server that counts in UTF-16 may have cut an emoji in two."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class ReplyReader:
    """`on_late_close` gets the text so far, when that turns out to be reasoning. `on_growth` gets all that is kept."""

    def __init__(
        self,
        endpoint: Endpoint,
        on_text: Callable[[str], None] | None,
        on_reasoning: Callable[[str], None],
        on_late_close: Callable[[str], None],
        on_growth: Callable[[str], None],
    ) -> None:
        self.finish_reason = ""
        self.usage: UsageMetadata | None = None
        self.provider_fields: Json = {}
        self._endpoint, self._on_text, self._on_reasoning = endpoint, on_text, on_reasoning
        self._on_late_close, self._on_growth = on_late_close, on_growth
        self._tags = ThinkTags(self._keep_text, self._keep_reasoning, self._text_was_reasoning)
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._drafts: list[_Draft] = []
        self._logprobs: list[Json] = []
        self._is_refusal = False
        self._half = ""  # of a character that the server cut between two chunks

    def add_chunk(self, chunk: Any) -> None:
        """One chunk of a chat completion, or a whole one."""
        if not isinstance(chunk, dict) or chunk.get("error") or ("choices" not in chunk and _has_message(chunk)):
            raise classify(self._endpoint, 200, chunk)
        choice = (chunk.get("choices") or [{}])[0]
        # Some providers repeat the running total in each chunk, and Kimi puts it in the choice.
        if usage := chunk.get("usage") or choice.get("usage"):
            self.usage = _usage(usage) or self.usage
        if choice.get("error"):
            raise classify(self._endpoint, 200, choice)
        self._add_delta(choice.get("delta") or choice.get("message") or {})
        if logprobs := choice.get("logprobs"):
            self._logprobs += logprobs.get("content") or []
        self.set_finish_reason(choice.get("finish_reason"))

    def add_completion(self, chunk: Json) -> None:
        """One chunk from llama.cpp's /completion."""
        if chunk.get("error"):
            raise classify(self._endpoint, 200, chunk)
        if chunk.get("stop"):
            counts = {
                "prompt_tokens": chunk.get("tokens_evaluated"),
                "completion_tokens": chunk.get("tokens_predicted"),
            }
            cached = {"cached_tokens": chunk.get("timings", {}).get("cache_n")}
            self.usage = _usage(counts | {"prompt_tokens_details": cached})
            self.set_finish_reason("length" if chunk.get("stop_type") == "limit" else "stop")
        self.add_text(chunk.get("content", ""))

    def _add_delta(self, delta: Json) -> None:
        name = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        if (reasoning := delta.get(name)) and isinstance(reasoning, str):
            self.provider_fields["reasoning_field"] = name
            self.add_reasoning(reasoning)
        for detail in delta.get("reasoning_details") or ():
            _merge_detail(self.provider_fields.setdefault("reasoning_details", []), detail)
            if not reasoning:
                self.add_reasoning(detail.get("text") or detail.get("summary") or "")
        if signature := delta.get("extra_content"):
            self.provider_fields["extra_content"] = signature
        self.add_refusal(delta.get("refusal") or "")
        if content := delta.get("content"):
            self.add_text(content if isinstance(content, str) else "".join(part.get("text", "") for part in content))
        for call in delta.get("tool_calls") or ():
            function = call.get("function") or {}
            index, call_id, signature = call.get("index"), call.get("id"), call.get("extra_content")
            self.add_call(index, call_id, function.get("name"), function.get("arguments"), signature)

    def add_text(self, text: str) -> None:
        self._on_growth(text)
        text = self._half + text
        self._half = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        self._tags.feed(_rejoined(text.removesuffix(self._half)))

    def add_refusal(self, text: str) -> None:
        if text:
            self._is_refusal = True
            self.add_text(text)

    def add_reasoning(self, text: str) -> None:
        self._on_growth(text)
        self._keep_reasoning(text)

    def add_call(self, index: Any, call_id: Any, name: str | None, arguments: Any, signature: Any = None) -> None:
        """A fragment of a call, however the provider numbers and names them."""
        name, call_id = name or "", str(call_id or "")
        piece = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        if (draft := self._continued(index, call_id, name, piece)) is None:
            if len(self._drafts) == _MOST_CALLS:
                raise AgentError(f"The reply passed the limit of {_MOST_CALLS:,} tool calls, so it was stopped.")
            self._drafts.append(draft := _Draft(index))
        draft.id = draft.id or call_id
        if name != draft.name:
            self._on_growth(name)
            draft.name += name
        if piece:
            # Some servers repeat all the arguments so far in each piece.
            self._on_growth(new := piece.removeprefix(draft.pieces[-1] if draft.pieces else "") or piece)
            events.emit(events.Draft(draft.name, new))
            draft.pieces.append(piece)
        if signature:
            draft.fields["extra_content"] = signature

    def _continued(self, index: Any, call_id: str, name: str, piece: str) -> _Draft | None:
        """The call that a fragment goes on with, or None if it starts one."""
        slot = [draft for draft in self._drafts if index in (None, draft.index)]
        if not slot:
            last = self._drafts[-1] if self._drafts else None
            return last if last and piece and not name and not call_id and not last.is_whole() else None
        draft = next((each for each in reversed(slot) if call_id and each.id == call_id), slot[-1])
        if not name or not draft.name:
            return draft
        has_new_id = bool(call_id) and call_id != draft.id
        if name != draft.name:
            return None if draft.pieces or has_new_id else draft  # else the name itself comes in pieces
        return None if has_new_id and (not draft.pieces or draft.is_whole()) else draft

    def set_finish_reason(self, reason: Any) -> None:
        # A gateway may close with a "stop" of its own, which must not hide how the reply really ended.
        if reason not in (None, "", "null") and self.finish_reason in _OPEN_FINISHES:
            self.finish_reason = re.sub(r"max_(\w+_)?tokens|model_length", "length", str(reason).lower())

    def message(self) -> AIMessage:
        from langchain_core.messages import AIMessage

        finish, host = self.finish_reason, self._endpoint.provider or self._endpoint.host
        if not finish:
            raise ModelFailure("transient", f"The reply from {host} broke off before its end.")
        if finish in _TRANSIENT_FINISHES:
            raise ModelFailure("transient", f"{host} ended its reply with '{finish}'.")
        if finish in _FILTERED_FINISHES:
            raise ModelFailure("refused", f"{host} stopped the reply with its content filter. Reword the question.")
        if finish == "model_context_window_exceeded":
            raise Overflow(f"{host} ran out of context while replying.")
        with suppress(StopReading):
            self._tags.close()
        calls = self._calls()
        stored = {
            "reasoning_content": _rejoined("".join(self._reasoning)),
            "provider_fields": self.provider_fields,
            "call_fields": {call["id"]: fields for call, fields in calls if fields},
        }
        logprobs = {"logprobs": {"content": self._logprobs}} if self._logprobs else {}
        return AIMessage(
            "".join(self._text),
            tool_calls=[call for call, _ in calls if "error" not in call],
            invalid_tool_calls=[call for call, _ in calls if "error" in call],
            additional_kwargs={name: value for name, value in stored.items() if value},
            response_metadata={"finish_reason": finish, **logprobs}
            | ({"is_refusal": True} if self._is_refusal else {}),
            usage_metadata=self.usage,
        )

    def _calls(self) -> list[tuple[Json, Json]]:
        """Each call, under an id of its own, with the fields that its provider wants back."""
        calls: dict[str, tuple[Json, Json]] = {}
        for draft in self._drafts:
            if draft.name or draft.pieces:
                for call in draft.read(was_cut=self.finish_reason == "length"):
                    call_id = draft.id if draft.id and draft.id not in calls else new_id()
                    calls[call_id] = {"id": call_id, "name": draft.name or "unnamed", **call}, draft.fields
        return list(calls.values())

    def _keep_text(self, text: str) -> None:
        self._text.append(text)
        if self._on_text:
            self._on_text(text)

    def _keep_reasoning(self, text: str) -> None:
        self._reasoning.append(text)
        self._on_reasoning(text)

    def _text_was_reasoning(self) -> None:
        self._on_late_close("".join(self._text))
        self._reasoning += self._text
        self._text = []


def _has_message(chunk: Json) -> bool:
    return "usage" not in chunk and ("msg" in chunk or "message" in chunk or "detail" in chunk)


def _usage(counts: Json) -> UsageMetadata | None:
    read, written = int(counts.get("prompt_tokens") or 0), int(counts.get("completion_tokens") or 0)
    if read:  # Gemini counts thinking only in the total
        written = max(written, int(counts.get("total_tokens") or 0) - read)
    usage: UsageMetadata = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    if cached := (counts.get("prompt_tokens_details") or {}).get("cached_tokens"):
        usage["input_token_details"] = {"cache_read": int(cached)}
    return usage if read or written else None


def _merge_detail(details: list[Json], detail: Json) -> None:
    """A block of reasoning streams in pieces, but its signature covers the whole."""
    last = details[-1] if details else {}
    is_text = detail.get("type") in ("reasoning.text", "reasoning.summary")
    if not is_text or any(last.get(name) != detail.get(name) for name in ("type", "index")):
        details.append(dict(detail))
        return
    for name, value in detail.items():
        if value:
            last[name] = (last.get(name) or "") + value if name in ("text", "summary") else value


@dataclass
class _Draft:
    """A call while its fragments arrive."""

    index: Any
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    fields: Json = field(default_factory=dict)

    def read(self, was_cut: bool) -> list[Json]:
        """The `args` of each call that it holds, with an `error` if they are not whole."""
        raw = _rejoined("".join(self.pieces))
        if was_cut and not self.is_whole():
            return [{"args": raw, "error": CUT_OFF}]
        try:
            return [{"args": args} for args in self.arguments()]
        except ValueError as error:
            fault = f"The arguments are not a JSON object ({error}): {raw[:200]}\nCall again with valid JSON."
            return [{"args": raw, "error": fault}]

    def arguments(self) -> list[Json]:
        """One object, or several from a server that runs calls together. Raises ValueError unless all are whole."""
        try:
            found = _objects("".join(self.pieces))
        except ValueError:
            if not all(later.startswith(earlier) for earlier, later in pairwise(self.pieces)):
                raise
            found = _objects(self.pieces[-1])  # each piece held all the arguments so far
        if self.id:  # under one id, the same arguments again are an echo
            found = [args for place, args in enumerate(found) if args not in found[:place]]
        return [args for args in found if args] or [{}]  # an empty object beside others only held their place

    def is_whole(self) -> bool:
        if not self.pieces or not self.pieces[-1].rstrip().endswith(("}", '}"')):
            return False
        try:
            self.arguments()
        except ValueError:
            return False
        return True


def _objects(raw: str) -> list[Json]:
    found, rest = [], _rejoined(raw).strip()
    while rest:
        value, end = JSON_DECODER.raw_decode(rest)
        found.append(parse_arguments(value))
        rest = rest[end:].lstrip()
    return found
