"""Sorts what providers say when a request fails into the few kinds that call for different handling."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

from langchain_core.exceptions import ContextOverflowError, ModelError

from agentcli.config.endpoint import GENERAL_KEY, Endpoint
from agentcli.config.settings import Settings
from agentcli.errors import AgentError
from agentcli.secrets import mask

Kind = Literal["transient", "key", "billing", "overflow", "unsupported", "unknown model", "schema", "refused"]

_OVERFLOW = re.compile(
    r"range of input length should be|maximum context length|exceeded model token limit|prompt (is )?too long"
    r"|input token count.*exceeds the maximum|exceeds the (available )?context (size|window)"
    r"|greater than the context length|context_length_exceeded|context_window_exceeded|^1261 "
    r"|cannot truncate prompt with n_keep|context length is only|input is too long",
    re.I | re.S,
)
_KEY = re.compile(
    r"(invalid|incorrect|expired|missing)[ _]?api[ _-]?key|api[ _-]?key (is )?(not valid|invalid|expired)"
    r"|authentication_error|无效的 ?(api ?key|令牌)",
    re.I,
)
_BILLING = re.compile(
    r"insufficient[ _](balance|credits?|funds)|credit balance|arrearage|exceeded_current_quota|余额不足|欠费", re.I
)
_IMAGE = re.compile(r"\bimages?(\b|_)|multi-?modal|图片|图像", re.I)
_SCHEMA = re.compile(r"\b(input_?)?schema|\.parameters\b|function_?declarations|\btools(\.|\[)\d", re.I)
_REASONING = re.compile(r"reason|think|思考", re.I)
_FEATURE = r"(tools?|tool[_ ](use|choice|call\w*)|functions?([_ ]call\w*)?|response_format|json_schema|grammar)"
_NO = (
    r"((not|n't) (support|allow|accept|enabled|available|permitted|implemented)\w*|unsupported|unrecognized|disabled"
    r"|(unknown|unexpected) (field|parameter|name|keyword)|no endpoints found|不支持)"
)
_NAMED = rf"(\b{_FEATURE}\b|工具|函数)"
_UNSUPPORTED = re.compile(rf"{_NO}.{{0,40}}{_NAMED}|{_NAMED}.{{0,40}}({_NO}|requires --)", re.I | re.S | re.A)
_UNKNOWN_MODEL = re.compile(
    r"model.{0,120}(not[ _]found|not exist)|(unknown|invalid|no such|not a valid|not found the) model|模型不存在", re.I
)


class ModelFailure(AgentError, ModelError):
    """LangChain's base classes let its own middleware see what to retry, and when to summarize."""

    def __init__(self, kind: Kind, text: str, retry_after: float | None = None) -> None:
        super().__init__(text)
        self.kind = kind
        self.retry_after = retry_after
        self.is_retryable = kind == "transient"


class Overflow(ModelFailure, ContextOverflowError):
    def __init__(self, text: str) -> None:
        super().__init__("overflow", text)


def classify(endpoint: Endpoint, status: int, body: Any, headers: Mapping[str, str] | None = None) -> ModelFailure:
    """`status` is 200 for an error that came inside a successful response."""
    message, codes = _message_and_codes(body)
    if len(endpoint.key) >= 8:  # before the cut, which could leave half of it
        message = mask(message, {endpoint.key_origin.partition(" ")[0] or "key": endpoint.key})
    message = " ".join(message[:600].split())
    if status == 200:
        status = next((int(code) for code in codes if code.isdigit() and 400 <= int(code) < 600), 200)
    words = " ".join([*codes, message])
    said = f"{endpoint.provider or endpoint.host} said: {message or 'nothing'}".rstrip(".")
    said += "." if status == 200 else f" (HTTP {status})."
    if _OVERFLOW.search(words) or status == 413:
        return Overflow(said)
    if status == 402 or set(codes) & set(endpoint.preset["billing_codes"]) or _BILLING.search(words):
        return ModelFailure("billing", f"{said} Top up the account. {_key_source(endpoint)}")
    if status in (401, 403, 434) or _KEY.search(words):
        return ModelFailure("key", f"{said} {_key_source(endpoint)}")
    # Local servers refuse an image with a 500. Neither of these says that the model takes no tools at all.
    if status not in (408, 429) and status <= 500:
        if _SCHEMA.search(message) and not re.search("response_format|grammar", message):
            return ModelFailure("schema", said)
        if _IMAGE.search(message) and not _UNKNOWN_MODEL.search(words):
            return ModelFailure("refused", said)
    if status != 429 and _UNSUPPORTED.search(words):
        return ModelFailure("unsupported", said)
    if status != 429 and status < 500 and _UNKNOWN_MODEL.search(words):
        return ModelFailure("unknown model", said)
    if status in (200, 408, 409, 425, 429) or status >= 500:
        return ModelFailure("transient", said, _retry_after(headers or {}, body))
    if (status in (404, 405) or status < 400) and not endpoint.preset.get("langchain"):
        return ModelFailure("refused", f"{said} Check the base URL, {endpoint.base_url}; most end in /v1.")
    return ModelFailure("refused", said)


def is_reasoning_required(failure: ModelFailure, settings: Settings) -> bool:
    """Whether the model refuses to be told not to reason, because it always does or never does."""
    is_off = settings["agentcli.reasoning"] == "off"
    return is_off and failure.kind in ("refused", "unsupported") and bool(_REASONING.search(str(failure)))


def _message_and_codes(body: Any) -> tuple[str, list[str]]:
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    codes = []
    if isinstance(body, dict):
        codes = [str(body[name]) for name in ("code", "status", "type") if body.get(name)]
        metadata = body.get("metadata")
        upstream = metadata.get("raw", "") if isinstance(metadata, dict) else ""  # OpenRouter
        body = f"{body.get('message') or body.get('msg') or body.get('detail') or body} {upstream}"
    return str(body), codes


def _key_source(endpoint: Endpoint) -> str:
    if endpoint.key:
        return f"The key came from {endpoint.key_origin}."
    if endpoint.preset.get("langchain"):
        return f"Check the credentials that {endpoint.provider}'s own package uses."
    return f"No key was sent. Set {GENERAL_KEY} to give this server one."


def _retry_after(headers: Mapping[str, str], body: Any) -> float | None:
    from email.utils import parsedate_to_datetime

    delay = re.search(r"retryDelay\W+([\d.]+)s", str(body))  # Gemini
    value = headers.get("retry-after") or (delay[1] if delay else "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
