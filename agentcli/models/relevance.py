"""Picks the tools that a small model is offered, since it reads slowly and chooses badly among many.

The choice depends only on the conversation so far, and new tools join at the end of the list. So the prompt's start
stays the same from step to step and from turn to turn, and the server's cache holds.
"""

from __future__ import annotations

import functools
import math
import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any

from agentcli.models.protocols.base import Prompt
from agentcli.plugins.base import ToolSpec

_FEW = 5  # so many tools are all offered, and so many of the user's own always are
_PER_MESSAGE = 3
_MOST = 8  # of those picked for earlier messages and never used
_SHARE_OF_BEST = 0.4
_NAME_WEIGHT = 3
_EDGE = 1000  # characters read at each end of a message; the middle of a long one is an attachment


def narrowed(prompt: Prompt, always: Sequence[str] = ()) -> Prompt:
    if len(prompt.tools) <= _FEW:
        return prompt
    by_name = {tool.name: tool for tool in prompt.tools}
    own = [tool.name for tool in prompt.tools if tool.source != "built-in"]
    kept = [name for name in always if name in by_name] + (own if len(own) <= _FEW else [])
    kept += named_in(prompt.tools, prompt.system)
    offered, recent, ranking = list(kept), list[str](), _Ranking(prompt.tools)
    for message in prompt.messages:
        used = [call.name for call in message.calls if call.name in by_name]
        if message.role in ("user", "summary"):
            picked = ranking.best(message.text)
        else:  # a result may point to a tool, as a cut one does to the tool that pages through it
            picked = named_in(prompt.tools, _edges(message.text)) if message.role != "assistant" else []
        offered += used + picked
        kept = kept + used
        recent = picked + recent
    wanted = {*kept, *list(dict.fromkeys(recent))[:_MOST]}
    return replace(prompt, tools=[by_name[name] for name in dict.fromkeys(offered) if name in wanted])


def relevant(tools: Sequence[ToolSpec], text: str) -> list[str]:
    """The names of the tools that have to do with one message."""
    return _Ranking(tools).best(text)


def without_bygones(tools: Sequence[ToolSpec], text: str) -> Sequence[ToolSpec]:
    """Where a message cues a built-in tool, those that were offered for earlier messages are left out."""
    cued = [tool for tool in tools if is_cued(tool, text)]
    return [tool for tool in tools if tool in cued or not _cue(tool)] if cued else tools


def named_in(tools: Sequence[ToolSpec], text: str) -> list[str]:
    """Only names of several words count, since "weather" may be just a word."""
    named = set(re.findall(r"\b[^\W_]+_\w+", text, re.A))
    return [tool.name for tool in tools if tool.name in named][:_FEW]


def is_cued(tool: ToolSpec, text: str) -> bool:
    """Whether this is a built-in tool, and the text is of the kind that it is for."""
    cue, text = _cue(tool), _edges(text)
    return bool(cue and (named_in([tool], text) or re.search(cue, text)))


def is_about_a_file(tools: Sequence[ToolSpec], text: str) -> bool:
    """Whether the text names a file, and a built-in tool that it cues reads one."""
    names = "|".join(_topics()["parts"][kind] for kind in ("text_file", "data_file"))
    return bool(re.search(names, _edges(text), re.A | re.I)) and any(t.traits.reads and is_cued(t, text) for t in tools)


def _edges(text: str) -> str:
    return text if len(text) < 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"


def _cue(tool: ToolSpec) -> str:
    """The pattern of questions that a built-in tool is for, if it has one."""
    cue = _topics()["cues"].get(tool.name) if tool.source == "built-in" else None
    return f"(?aisx){Template(cue).safe_substitute(_topics()['parts'])}" if cue else ""


class _Ranking:
    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self._with_cue = [tool for tool in tools if _cue(tool)]
        self._weights = {
            tool.name: dict.fromkeys(_terms(" ".join([tool.description, *tool.parameters.get("properties", {})])), 1)
            | dict.fromkeys(_terms(tool.name), _NAME_WEIGHT)
            for tool in tools
            if not _cue(tool)
        }
        counts = Counter(term for weights in self._weights.values() for term in weights)
        self._rarity = {term: math.log(1 + len(tools) / count) for term, count in counts.items()}

    def best(self, text: str) -> list[str]:
        return self._by_words(_edges(text)) + [tool.name for tool in self._with_cue if is_cued(tool, text)]

    def _by_words(self, text: str) -> list[str]:
        terms = _terms(text) | {f"#{topic}" for topic, sign in _topics()["signs"].items() if re.search(sign, text)}
        scores = {
            name: sum(weight * self._rarity[term] for term, weight in weights.items() if term in terms)
            for name, weights in self._weights.items()
        }
        least = _SHARE_OF_BEST * max(scores.values(), default=0)
        ranked = sorted(scores, key=lambda name: -scores[name])
        # Each topic of a question that asks several things gets its tool, however much the others outscore it.
        leaders = [
            next((name for name in ranked if self._weights[name].get(term) == _NAME_WEIGHT), "")
            for term in terms
            if term.startswith("#")
        ]
        top = [name for name in ranked[:_PER_MESSAGE] if scores[name] > least]
        return [name for name in ranked if name in top or name in leaders][:_FEW]


@functools.cache
def _topics() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("relevance.toml").read_text(encoding="utf-8"))


@functools.lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    """Word stems, pairs of Chinese characters, and the topics that either belongs to."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    terms = {_stem(word) for word in re.findall(r"[a-z]{2,}", spaced) if word not in _common()}
    terms.update(re.findall(r"(?=([\u3400-\u9fff]{2}))", text))
    topics = {topic for word, topic in _topic_words() if (word in terms if word.isascii() else word in text)}
    return frozenset(terms - _common() | topics)


@functools.cache
def _common() -> frozenset[str]:
    return frozenset(_topics()["common"].split())


@functools.cache
def _topic_words() -> list[tuple[str, str]]:
    return [(_stem(word), f"#{topic}") for topic, words in _topics()["words"].items() for word in words.split()]


def _stem(word: str) -> str:
    return re.sub(r"(?<=[a-z]{3})(ing|ed|es|e|s)$", "", word)
