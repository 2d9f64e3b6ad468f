"""The form of one step: the grammar that holds a model to it, and how its text is read.

A small model hardly follows rules or examples, but it goes on well from words that it is made to write.
"""

import re
from collections.abc import Collection, Mapping

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool

from agentcli.events import Json
from agentcli.messages import text_of
from agentcli.models.channel import Channel
from agentcli.models.parsing import JSON_DECODER, StopReading
from agentcli.models.protocols import text_calls
from agentcli.models.protocols.grammar import Grammar, literal
from agentcli.models.protocols.guided import ids
from agentcli.tools import kind_of, only_reads, parameters_of

_CORRECTION = "Failed. I correct my call:"
_OTHER_WAY = "Not found. Another tool that may find it is"
_MOST_CALLS = 8  # in one step
_LONGEST_THOUGHT = 900  # characters
_LONGEST_ADVICE = 300  # characters of an error
_ERROR = re.compile(r'Error:|\{"error": "')  # how a tool that does not raise says that it failed
_LABEL = re.compile(r"^(?:Action: *|(?P<answer>Answer(?: in (?P<language>[^:\n]+))?: ?))", re.M)
_UNMISTAKABLE = re.compile(r"Answer in |Action: *\[?[\w.-]+\(")
_CALL = re.compile(r"(?:[\[,]\s*)?([^\n(\[\]]+?) *\(")
# After a formula's own brackets, a model may leave out the closing quote. The grammar then keeps it in the string.
_UNCLOSED = re.compile(r'(="[-+*/^%().,\d ]{1,380})\)\]\s*$')
_KEY = re.compile(r"\s*([^=(),\n]+?) *= *")
_END = re.compile(r"\s*\)")


class Form:
    """Each method gives a grammar for what follows the opening of a Thought."""

    def __init__(self, tools: Mapping[str, BaseTool], schema: Json | None, request: str) -> None:
        self._tools, self._grammar = tools, Grammar()
        self._may_have_id = any(map(str.isdigit, request))
        rule = self._grammar.rule
        # The model names its language first, since that keeps it to the user's. It drifts to those of the worked
        # example, so "Chinese" is ruled out after a request in Latin letters, and "English" after any other.
        initial = '([ABD-Z] | "C" [a-gi-z])' if _is_latin(request) else "[A-DF-Z]"
        text = self._grammar.value(schema) if schema else r"[^\x00]+"
        answer = rf'"\nAnswer in " {initial} [a-z]{{2,12}} ": " {text}'
        # A call to another tool would guess at a result, so its name ends the list. The line break belongs here,
        # since it is one token with the bracket, and a model that may not write that token goes on with the list.
        end = rule(" | ".join([r'"]\n"', *(literal(f", {name}(") for name in tools)]))
        self._actions = {}
        for name, tool in tools.items():
            # A model goes on with a list far more readily than with a second Action line.
            call = rule(f'{literal(f"{name}(")} {self._grammar.arguments(parameters_of(tool))} ")"')
            self._actions[name] = rule(rf'"\nAction: [" {call} (", " {call}){{0,{_MOST_CALLS - 1}}} {end}')
        self._rest = rule(rf'(" " [^\n]{{1,{_LONGEST_THOUGHT}}})? ({" | ".join([answer, *self._actions.values()])})')

    def free(self) -> str:
        return self._grammar.text(self._rest)

    def with_call(self, name: str) -> str:
        """The Thought is whole already."""
        return self._grammar.text(self._actions[name])

    def with_plan(self) -> str:
        """One sentence, and then a plan. Without one, the model goes astray far more often."""
        return self._grammar.text(rf'" " ([^\n.] | "." [^ \n]){{1,250}} [."。] " Plan:" {self._rest}')

    def with_judgement(self, result: ToolMessage, last_step: str, called: Collection[str]) -> str:
        """The Thought starts by saying what came of the last call.

        Left alone, a small model gives up at the first call that fails. It is made to look for another way, once.
        """
        if result.response_metadata.get("stopped"):
            return self._grammar.text(f'" Refused." {self._rest}')
        if not (tool := self._tools.get(result.name or "")):
            return self.free()
        names = [] if _OTHER_WAY in last_step else [name for name in self._similar_to(tool) if name not in called]
        text = text_of(result)[:_LONGEST_ADVICE]
        if result.status != "error" and not _ERROR.match(text):
            words = ["Found.", "Done.", "Refused."]
        elif advised := [name for name in names if name in re.findall(r"[\w-]+", text, re.A)]:
            return self._grammar.text(" | ".join(map(self._other_way, advised)))  # the error says what to call
        elif (only_reads(tool) or kind_of(tool) == "built-in") and _CORRECTION not in last_step:
            words = [_CORRECTION]
        else:
            words = ["Refused."]  # the error of a user's tool may be a rule, which other values must not get round
        words.append(f"{_OTHER_WAY} none." if names else "Not found. I say so.")
        starts = [f"{literal(f' {each}')} {self._rest}" for each in words]
        return self._grammar.text(" | ".join([*starts, *map(self._other_way, names)]))

    def _other_way(self, name: str) -> str:
        return f"{literal(f' {_OTHER_WAY} {name}.')} {self._actions[name]}"

    def _similar_to(self, failed: BaseTool) -> list[str]:
        """The tools that may find what `failed` did not. They are from the same source, and lack no id."""
        similar = [tool for tool in self._tools.values() if kind_of(tool) == kind_of(failed)]
        usable = [tool for tool in similar if self._may_have_id or not ids.needed_by(tool)]
        return [tool.name for tool in usable if only_reads(tool) is not False]


def _is_latin(text: str) -> bool:
    """Latin words are counted against other letters, since names and codes are Latin in any language."""
    return len(re.findall("[A-Za-z]+", text)) >= len(re.findall(r"[^\W\d\x00-\u024f]", text))


def split(text: str) -> tuple[str, re.Match[str] | None]:
    """The Thought, and the label after it. An Answer's label has the groups "answer" and "language"."""
    label = _LABEL.search(text)
    if label and label.start() and not (text.startswith("Thought:") or _UNMISTAKABLE.match(text, label.start())):
        label = None  # a line of a plain answer, from a server with no grammar
    return text[: label.start() if label else None].removeprefix("Thought:").strip(), label


def read_calls(text: str, place: int) -> list[ToolCall]:
    """Reads `[name(key=JSON, ...), ...]` up to a call that is to another tool, a repeat, or is malformed."""
    calls: list[ToolCall] = []
    text = _UNCLOSED.sub(r'\1")]', text)
    while (name := _CALL.match(text, place)) and (not calls or name[1] == calls[0]["name"]):
        args, place = {}, name.end()
        while not (end := _END.match(text, place)):
            if not (key := _KEY.match(text, place)):
                return calls
            try:
                args[key[1]], place = JSON_DECODER.raw_decode(text, key.end())
            except ValueError:
                return calls
            place += text.startswith(",", place)
        if any(call["args"] == args for call in calls):
            break
        calls.append(text_calls.new_call(name[1], args))
        place = end.end()
    return calls


class Stream:
    """Shows the Answer as it comes, and hangs up on a model that starts to write an Observation.

    The Thought is held until it is known what follows it. So are `held` characters of the Answer, which may be refused.
    """

    def __init__(self, channel: Channel, held: int) -> None:
        self._channel, self._held, self._text, self.is_shown = channel, held, "", False

    def feed(self, piece: str) -> None:
        if self.is_shown:
            return self._channel.show(piece)
        self._text += piece
        if label := split(self._text)[1]:
            rest = self._text[label.end() :]
            if not label["answer"] and ("\nObservation:" in rest or _UNCLOSED.search(rest[-400:])):
                raise StopReading
            if len(rest) > self._held:
                self.show()
        return None

    def show(self) -> None:
        thought, label = split(self._text)
        if label and label["answer"] and not self.is_shown:
            self.is_shown = True
            self._channel.think(thought)
            self._channel.show(self._text[label.end() :])
