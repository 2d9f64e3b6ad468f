"""Which values are keys, and what stands in for one wherever text is shown, stored or sent to the model."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

_SHORTEST = 8  # masking a shorter value would mangle ordinary text
# A name that says that its value is a credential, and one that only may hold one, like SORT_KEY or TOKEN_URL.
_CREDENTIAL = re.compile(r"(SECRET|TOKEN|AUTHORIZATION|(API|ACCESS|PRIVATE|SECRET)_?KEY)$")
_PASSWORD = re.compile(r"(PASS(WORD|WD|PHRASE)|_(PASS|PWD))$")  # people do choose plain words for these
_STOCK_PASSWORDS = ("password", "postgres", "changeme")  # which are no secret, and are common in ordinary text
_HINT = re.compile(r"(^|_)(KEYS?|TOKENS?|SECRETS?|PASS(WORD)?|CREDENTIALS?)(_|\d*$)")
_WORD = r"(?![a-z]*[b-df-hj-np-tv-xz]{5})[a-z]{1,12}"  # short, and can be spoken
_ONE_WORD = re.compile(_WORD)
_FEW_WORDS = re.compile(rf"[-_./~]*{_WORD}\d?([-_./:, ]({_WORD}\d?|\d{{1,4}})){{0,2}}")
_URL_PASSWORD = re.compile(r"://([^\s:/@]*):([^\s/]+)@")
_TOKEN = r"(?=[\w-]*\d)[\w-]{20,}"
_URL_TOKEN = re.compile(rf"://({_TOKEN})@", re.A)  # in place of a user's name
_HOOK_TOKEN = re.compile(rf"://\S+/({_TOKEN})/?(?:\?|$)", re.A)  # whoever has a webhook's address can use it
_FIELD = re.compile(r"(?:^|[?&;\s])([\w-]+)=([^&;\s]+)")  # of a query or a connection string
_HARMLESS = 3  # characters of a key's start. Holding back every final "s", for "sk-", would stall ordinary output.


def find_secrets(variables: Mapping[str, str], named: Collection[str] = ()) -> dict[str, str]:
    """The keys in these variables, by the name that their mask shows. Those `named` are keys whatever they hold."""
    found = {}
    for name, value in variables.items():
        value = value.strip()
        if name in named or _is_key(name, value):
            found[name] = value if len(value) >= _SHORTEST or not value else f"{name}={value}"
        found |= {f"{name} {part}": key for part, key in _keys_inside(name, value)}
    return {name: value for name, value in found.items() if len(value) >= _SHORTEST}


def _is_key(name: str, value: str) -> bool:
    """The less that the name says, the less ordinary the value must look."""
    name = name.upper().replace("-", "_")
    if _PASSWORD.search(name):
        is_ordinary = value.lower() in _STOCK_PASSWORDS
    elif _CREDENTIAL.search(name):
        is_ordinary = _ONE_WORD.fullmatch(_as_words(value)) is not None
    elif _HINT.search(name):
        is_address = "://" in value and not name.endswith("KEY")
        is_ordinary = is_address or _FEW_WORDS.fullmatch(_as_words(value)) is not None
    else:
        return False
    return not is_ordinary and not (os.path.isabs(value) and os.path.exists(value))


def _as_words(value: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", value).lower()


def _keys_inside(name: str, value: str) -> Iterator[tuple[str, str]]:
    if token := _URL_TOKEN.search(value) or ("HOOK" in name.upper() and _HOOK_TOKEN.search(value)):
        yield "URL token", token[1]
    for number, (user, password) in enumerate(_URL_PASSWORD.findall(value)):
        if _is_key("password", password):
            part = f"password {number + 1}" if number else "password"
            yield part, password if len(password) >= _SHORTEST else f"{user}:{password}"
            if unquote(password) != password:
                yield f"{part}, decoded", unquote(password)
    yield from ((field, text) for field, text in _FIELD.findall(value) if _is_key(field, text))


def mask_of(name: str) -> str:
    return f"[masked {name}]"


def mask(text: str, secrets: dict[str, str]) -> str:
    # Longest first, since one key may contain another.
    for name, value in sorted(secrets.items(), key=lambda secret: -len(secret[1])):
        if '"' in value or "\\" in value:  # a tool's dict or list has become JSON by now, which escapes these
            text = text.replace(json.dumps(value, ensure_ascii=False)[1:-1], mask_of(name))
        if value:
            text = text.replace(value, mask_of(name))
    return text


def mask_json(value: Any, secrets: dict[str, str]) -> Any:
    if isinstance(value, str):
        return mask(value, secrets)
    if isinstance(value, dict):
        return {mask_json(name, secrets): mask_json(each, secrets) for name, each in value.items()}
    return [mask_json(each, secrets) for each in value] if isinstance(value, list | tuple) else value


class StreamMask:
    """Masks text that comes in pieces. An ending that may be the start of a key waits for what follows."""

    def __init__(self, secrets: dict[str, str]) -> None:
        self._secrets = secrets
        self._ending = ""
        self._given = 0  # how much of the ending has been let through already

    def feed(self, piece: str) -> str:
        text = mask(self._ending + piece, self._secrets)
        given = self._given if text.startswith(self._ending[: self._given]) else 0
        start = min((_start_of(key, text) for key in self._secrets.values() if key), default=len(text))
        end = len(text) if len(text) - start <= _HARMLESS else max(start, given)
        self._ending, self._given = text[start:], end - start
        return text[given:end]

    def rest(self) -> str:
        rest, self._ending, self._given = self._ending[self._given :], "", 0
        return rest


def _start_of(key: str, text: str) -> int:
    """Where the longest ending of `text` that starts the key begins."""
    at = max(len(text) - len(key), -1)
    while (at := text.find(key[0], at + 1)) >= 0:
        if key.startswith(text[at:]):
            return at
    return len(text)
