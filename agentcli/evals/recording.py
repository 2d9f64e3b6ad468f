"""Makes the text of a case from a session's messages."""

import re
from collections.abc import Collection, Sequence
from itertools import islice, takewhile
from pathlib import Path

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage

from agentcli.errors import UsageError
from agentcli.evals.case import VERSION, Placeholders
from agentcli.evals.document import dump
from agentcli.events import Json
from agentcli.messages import calls_of, images_of, is_question, is_reply, is_result, results_in, starts_turn, text_of

_RUN_COMMENT = "# These tools really run. Every other call gets its recorded result.\n"
_SERVER = re.compile(r"^(\[.*?]|[^:]*):(\d+:)?")  # the preset, or host and port, before a model's name
_NUMBER = re.compile(r"(?<![\d.:-])\d+(?:\.\d+)?(?![\d:-])")  # but not a part of a date or time


class Recording:
    """Compaction keeps every message, so the summaries are left out, like agentcli's own notes to the model."""

    def __init__(self, messages: Sequence[BaseMessage], folder: Path) -> None:
        providers = (message.response_metadata.get("provider", "") for message in messages)
        self._models = list(dict.fromkeys(_SERVER.sub("", provider) for provider in providers))
        self._places = Placeholders({"FOLDER": folder})
        self.has_images = any(map(images_of, filter(is_question, messages)))
        self.calls: list[Json] = []
        starts = [n for n, message in enumerate(messages) if starts_turn(message)]
        if not starts:
            raise UsageError("There is nothing to save yet. Ask a question first.")
        self._turns = [self._turn(messages[a:b]) for a, b in zip(starts, [*starts[1:], len(messages)], strict=True)]

    def runnable(self, agents: Collection[str]) -> dict[str, list[Json]]:
        """The arguments of the calls that a replay could repeat, by tool."""
        found: dict[str, list[Json]] = {}
        for call in self.calls:
            if "run" not in call and call["tool"] not in agents:
                found.setdefault(call["tool"], []).append(call["args"])
        return found

    def text(self, run: Sequence[str], settings: Json) -> str:
        source = f"Recorded from {', '.join(filter(None, self._models)) or 'a session'}."
        head = dump({"version": VERSION, "source": source, **settings})
        return head + _RUN_COMMENT + dump({"run": list(run), "turns": self._places.blanked(self._turns)})

    def _turn(self, messages: Sequence[BaseMessage]) -> Json:
        turn: Json = {"user": "\n\n".join(map(text_of, filter(is_question, messages))), "steps": []}
        replies = list(filter(is_reply, messages))
        for place, reply in enumerate(messages):
            results = results_in(takewhile(is_result, islice(messages, place + 1, None))) if calls_of(reply) else {}
            ran = {key for key, each in results.items() if not {"invalid", "answer"} & each.response_metadata.keys()}
            # read_result only pages through an earlier result, by an id that a case does not keep.
            made = [c for c in calls_of(reply) if c["id"] in ran and c["name"] != "read_result"]
            if calls := [self._call(call, results[call["id"]]) for call in made]:
                turn["steps"].append(({"thought": text_of(reply)} if text_of(reply).strip() else {}) | {"calls": calls})
                self.calls += calls
        if replies and not replies[-1].tool_calls:
            turn["answer"] = text_of(replies[-1])
            last = [call.get("result", "") for step in turn["steps"][-1:] for call in step["calls"]]
            turn["answer_has"] = [fact for result in last for fact in _facts(result, turn["answer"])]
        return {name: value for name, value in turn.items() if value != []}

    def _call(self, call: ToolCall, result: ToolMessage) -> Json:
        """What the user refused, or ran only with other arguments, must not run at a replay."""
        ok = result.status != "error"
        written: Json = {"tool": call["name"], "args": call["args"], "result" if ok else "error": text_of(result)}
        if {"stopped", "edited"} & result.response_metadata.keys():
            written["run"] = False
        return written if ok else written | {"optional": True}


def _facts(result: str, answer: str) -> list[str]:
    """What the answer took from a result, as patterns. Another model's answer should hold that too."""
    said = set(_NUMBER.findall(answer.replace(",", "")))
    numbers = list(dict.fromkeys(number for number in _NUMBER.findall(result) if number in said))[:3]
    whole = [result.strip()] if 0 < len(result.strip()) <= 30 and result.strip() in answer else []
    return [re.escape(fact).replace("\\ ", " ") for fact in numbers or whole]
