"""The conversation as one question, and what it says: the words, numbers and results that an argument may come from."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentcli.config import files, paths
from agentcli.messages import Call, Message
from agentcli.models.protocols.base import Prompt
from agentcli.models.protocols.formats import MOST_CALLS, Format
from agentcli.models.protocols.transcript import BRIEF, last_question, with_calls

Terms = set[str | float]

_EARLIER_MESSAGES = 4
CHARACTERS = 700  # of a result or an earlier message. The request for the answer holds them whole.
_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?")
# Words that may stand for a value that is written otherwise, as "in Japan" does for Asia/Tokyo and "a week" for 7.
_DETAIL = re.compile(r"(?<=[a-z,] )[A-Z]\w+|(?<=\bin )(?!the\b|a\b)\w+|\b(?:week|month|year|dozen|half|tomorrow)")
_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


class Request:
    def __init__(self, prompt: Prompt, form: Format) -> None:
        place = last_question(prompt.messages)
        self.question = prompt.messages[place].text.partition(BRIEF)[0]
        self.instructions = _instructions(prompt)
        self.results = [(call, message) for message, call in with_calls(prompt.messages[place + 1 :]) if call]
        self.done = [call for call, result in self.results if result.ok]
        self.made_before = [call for message in prompt.messages[:place] for call in message.calls]
        self.text = f"{self.instructions}\n\n{self._as_one_question(prompt.messages[: place + 1], form)}".lstrip()
        self.asked, self.known = terms(self.question), terms(self.text)
        self.is_foreign = any(c.isalpha() and not c.isascii() for c in self.question)
        self._details = terms([_NUMBER.findall(self.question), _DETAIL.findall(self.question)])

    def instructs(self, tool: str) -> bool:
        """Whether the user's instructions name the tool."""
        return bool(re.search(rf"\b{re.escape(tool)}\b", self.instructions, re.A))

    def loose_ends(self, calls: Sequence[Call]) -> Terms:
        """The question's numbers, names and other details that no call has used."""
        return self._details - terms([call.args for call in calls])

    def is_all_used(self, calls: Sequence[Call]) -> bool:
        """If not, an argument that seems to have no source may be a detail in other words, or a translation."""
        # A word such as "year" in "the year 2020" is spent on the name of the tool, or of an argument with a source.
        spent = terms([call.name for call in calls])
        spent |= terms([name for call in calls for name, value in call.args.items() if terms(value) & self.asked])
        return not self.is_foreign and self.loose_ends(calls) <= spent

    def times_asked(self, calls: Sequence[Call]) -> float:
        """How often the question may want one call made: a count that is no argument, as in "roll two dice"."""
        counts = [each for each in self.asked - terms([call.args for call in calls]) if not isinstance(each, str)]
        return max(1, 2 * ("twice" in self.question), *(count for count in counts if count <= MOST_CALLS))

    def _as_one_question(self, messages: Sequence[Message], form: Format) -> str:
        *earlier, last = messages
        said = [m for m in earlier if m.role in ("user", "summary", "assistant") and not m.calls][-_EARLIER_MESSAGES:]
        lines = [f"{'You' if m.role == 'assistant' else 'I'} said: {m.text[:CHARACTERS]}" for m in said]
        parts = ["\n".join(lines), f"My next question: {last.text}"] if lines else [last.text]
        if self.results:
            parts.append("\n".join(form.result_text(call, result.text[:CHARACTERS]) for call, result in self.results))
            parts.append("Make the next call." if self.results[-1][1].ok else "That call failed. Correct it.")
        return "\n\n".join(parts)


def terms(value: Any) -> Terms:
    """The numbers, starts of words and Chinese characters in a text or in any JSON value."""
    found: Terms = set()
    for text in map(str, leaves(value)):
        words = re.findall(r"[^\W\d_\u3400-\u9fff]+|[\u3400-\u9fff]", text.lower())
        found.update(_SPELLED.index(word) if word in _SPELLED else word[:5] for word in words)
        found.update(float(number.replace(",", "")) for number in _NUMBER.findall(text))
    return found


def leaves(value: Any) -> Iterator[str | float]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    elif value is not None and not isinstance(value, bool):
        yield value


def _instructions(prompt: Prompt) -> str:
    """The user's own. The default prompt and the line that asks for a schema are about the answer, not the calls."""
    own = prompt.system.rpartition("\n\n")[0] if prompt.schema else prompt.system
    return own.removeprefix(_default_system()).strip()


@functools.cache
def _default_system() -> str:
    return str(files.parse(paths.SHIPPED / "config.toml")["agentcli"]["system"])
