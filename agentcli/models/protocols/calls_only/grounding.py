"""Tells arguments that come from the conversation from those that the model made up."""

import re
from dataclasses import dataclass, replace
from typing import Any

from agentcli.messages import Call
from agentcli.models.protocols.calls_only.handing_on import handed_on
from agentcli.models.protocols.calls_only.miscopies import mended
from agentcli.models.protocols.calls_only.request import Request, Terms, leaves, terms
from agentcli.models.relevance import is_cued
from agentcli.plugins.base import ToolSpec

# Below these chances, a value that nobody said is a guess. Above them it is knowledge, such as the six sides of a die.
_SURE_CHOICE = 0.8
_SURE_VALUE = 0.7
_FORCED = 0.1  # the chance of a tool's name, below which the grammar chose it and not the model

_IDENTIFIER = re.compile(r"(^|_)ids?$|Ids?$")
_AMOUNT = re.compile(r"\b(\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|half|noon|midnight)\b")
_COMPOSED = re.compile(r"text|body|message|content|subject|title")  # parameters whose wording is the model's to choose
_CODE = re.compile(r"[A-Z]{2,5}")  # stands for a name, as USD or MSFT does


@dataclass(frozen=True)
class Grounding:
    request: Request
    tools: dict[str, ToolSpec]
    chances: dict[str | float, float]  # of each value that the model wrote

    def worth_making(self, proposed: list[Call]) -> list[Call]:
        proposed = [call for call in proposed if call.name in self.tools and not self._is_forced(call)]
        proposed = [call for call in proposed if not self._is_stale(call)] or proposed  # alone, it may be "again"
        may_prune = self.request.is_all_used([*self.request.done, *proposed])
        calls: list[Call] = []
        for call in proposed:
            call = mended(call, self.tools[call.name], self.request)
            call = self._without_guessed_choices(self._without_unasked(call)) if may_prune else call
            whole = handed_on(call, self.tools[call.name], self.request)
            if not (self._is_repeat(whole, calls) or self._is_too_early(call, calls)):
                calls.append(whole)
        return [call for call in calls if not (self.tools[call.name].traits.changes and self.is_guess(call, calls))]

    def is_guess(self, call: Call, calls: list[Call]) -> bool:
        """Whether `call`, one of `calls`, needs something that nobody said, so that the model had to invent it."""
        request = self.request
        if is_cued(self.tools[call.name], request.question):
            return False
        may_be_worked_out = any(not isinstance(each, str) for each in request.loose_ends(calls))
        may_be_worked_out |= bool(_AMOUNT.search(request.question))

        def is_invented(value: Any) -> bool:
            if not self._has_no_source(value) or _CODE.fullmatch(str(value)):
                return False
            if all(self.chances.get(each, 1) >= _SURE_VALUE for each in leaves(value)):
                return False
            if any(isinstance(each, str) for each in terms(value)):
                return request.is_all_used(calls)
            return not (may_be_worked_out or request.is_foreign)

        return any(is_invented(value) for name, value in self._free(call).items() if not _COMPOSED.search(name))

    def _is_forced(self, call: Call) -> bool:
        """Where the model wanted a tool that it is done with, the grammar made it name another."""
        is_unlikely = self.chances.get(call.name, 1) <= _FORCED
        return bool(self.request.results) and is_unlikely and self._has_no_source(call.name)

    def _is_stale(self, call: Call) -> bool:
        """Whether it was made for an earlier question, and this one does not speak of it."""
        return _is_among(call, self.request.made_before) and not terms([call.name, call.args]) & self.request.asked

    def _is_repeat(self, call: Call, before: list[Call]) -> bool:
        request = self.request
        if self.tools[call.name].source == "agent":  # it is given the whole request, so a second would do it twice
            return any(call.name == each.name for each in before)
        was_used = any(call.name == each.name for each in request.done)
        if was_used and not terms(call.args) & request.loose_ends(request.done):
            return True
        was_made = _is_among(call, [each for each, _ in request.results])
        return was_made or before.count(call) >= request.times_asked([call])

    def _is_too_early(self, call: Call, before: list[Call]) -> bool:
        """Whether it follows a call to another tool, and needs a result that has not come."""
        request = self.request
        if not (before[0].name != call.name if before else request.results and request.results[-1][1].ok):
            return False
        if before and request.instructs(before[0].name) and request.instructs(call.name):  # those describe steps
            return True
        identifiers = leaves([value for name, value in call.args.items() if _IDENTIFIER.search(name)])
        if any(str(each).lower() not in request.text.lower() for each in identifiers):
            return True
        free = list(self._free(call).values())
        # One text with no source is enough for a call that can wait for a result.
        return any(map(self._has_no_source, [free, *(each for each in free if before and isinstance(each, str))]))

    def _without_unasked(self, call: Call) -> Call:
        """Leaves out optional arguments that have no source. A choice from a list is kept, as it is often reworded."""
        tool, known = self.tools[call.name], self.request.known | self._unit_symbols(call)
        kept = {name for name, value in call.args.items() if isinstance(value, bool) or terms(value) & known}
        kept |= {*tool.required, *(name for name in call.args if "enum" in tool.schema_of(name))}
        return replace(call, args={name: value for name, value in call.args.items() if name in kept})

    def _without_guessed_choices(self, call: Call) -> Call:
        """Leaves out a choice from a list that the model was unsure of and nobody named, if the call can spare it."""
        tool, args = self.tools[call.name], {}

        def is_guess(value: Any) -> bool:
            is_unsure = isinstance(value, str) and self.chances.get(value, 1) < _SURE_CHOICE
            return is_unsure and not terms(value) <= self.request.known

        for name, value in call.args.items():
            schema = tool.schema_of(name)
            if isinstance(value, list) and isinstance(schema.get("items"), dict) and "enum" in schema["items"]:
                args[name] = [each for each in value if not is_guess(each)] or value
            elif not ("enum" in schema and is_guess(value)) or name in tool.required:
                args[name] = value
        return replace(call, args=args)

    def _has_no_source(self, value: Any) -> bool:
        given = terms(value)
        return bool(given) and not given & self.request.known

    def _free(self, call: Call) -> dict[str, Any]:
        """The required arguments that are no choice from a list."""
        tool = self.tools[call.name]
        return {n: value for n, value in call.args.items() if n in tool.required and "enum" not in tool.schema_of(n)}

    def _unit_symbols(self, call: Call) -> Terms:
        """The call's short words that may stand for the word after a number, as "km" does in "5 kilometres"."""
        initials = set(re.findall(r"\d[ -]?([a-z])", self.request.question.lower()))
        return {each for each in terms(call.args) if isinstance(each, str) and len(each) <= 3 and each[0] in initials}


def _is_among(call: Call, made: list[Call]) -> bool:
    return any((call.name, call.args) == (each.name, each.args) for each in made)
