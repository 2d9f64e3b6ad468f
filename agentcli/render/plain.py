"""Views for files and pipes. They import no Rich, and write each event as it comes."""

import json
import re
from contextlib import AbstractContextManager, nullcontext
from typing import TextIO

from agentcli import events
from agentcli.events import Event
from agentcli.render import wording
from agentcli.render.text import printable, revealed

_WIDTH = 200  # characters that count as one line when a result is folded
# What `json.dumps` leaves raw, though a terminal obeys it or a reader takes it for a line end.
_RAW = re.compile(r"[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class _Writer:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def _write(self, line: str) -> None:
        self._stream.write(line + "\n")
        self._stream.flush()

    def paused(self) -> AbstractContextManager[None]:
        return nullcontext()

    def close(self) -> None:
        pass


class JsonView(_Writer):
    def show(self, event: Event) -> None:
        if not isinstance(event, events.Approval | events.Confirm | events.Input | events.Handover | events.Draft):
            data = event.to_json()
            try:
                line = json.dumps(data, ensure_ascii=False, allow_nan=False, default=str)
            except ValueError:  # JSON has no NaN or Infinity
                data = json.loads(json.dumps(data, default=str), parse_constant=lambda _: None)
                line = json.dumps(data, ensure_ascii=False)
            self._write(_RAW.sub(lambda found: f"\\u{ord(found[0]):04x}", line))


class PlainView(_Writer):
    def __init__(self, stream: TextIO, fold_lines: int, with_answer: bool) -> None:
        super().__init__(stream)
        self._fold_lines, self._with_answer = fold_lines, with_answer
        self._tenths: dict[str, int] = {}  # how far each piece of long work was when it was last shown

    def show(self, event: Event) -> None:
        if text := printable(self._describe(event)):
            self._write(text if event.parent is None else "    " + text.replace("\n", "\n    "))

    def _describe(self, event: Event) -> str:
        match event:
            case events.Question():
                return _labelled("You", event.text)
            case events.Thought() if event.text.strip():
                return _labelled("Thought", event.text)
            case events.Action():
                call = self._folded(revealed(f"{event.tool} {wording.value_text(event.args)}"))
                return _labelled(wording.numbered("Action", event) + f" ({wording.RECOVERED})" * event.recovered, call)
            case events.Observation():
                label = wording.numbered("Observation", event) + " (failed)" * (not event.ok)
                printed = event.printed and _labelled(wording.numbered("Printed", event), self._folded(event.printed))
                body = self._folded(event.text) + (event.location and f"\nat {event.location}")
                return (printed and printed + "\n") + _labelled(label, body)
            case events.Answer() if self._with_answer and event.parent is None:
                return event.text
            case events.Retry():
                return event.text + (f" (next try in {wording.duration(event.seconds)})" if event.seconds else "")
            case events.Notice():
                return "Warning: " * event.warning + event.text
            case events.Progress():
                tenths = 10 * event.done // max(event.total, 1)
                if self._tenths.get(event.text) != tenths:
                    self._tenths[event.text] = tenths
                    return f"{event.text}: {wording.amount(event)}"
            case events.Failure():
                return "Error: " * (event.exit_code != 130) + event.text
            case events.Done() if event.steps and event.parent is None:
                return wording.footer(event)
        return ""

    def _folded(self, text: str) -> str:
        return "\n".join(filter(None, wording.fold(text.rstrip(), self._fold_lines, _WIDTH)))


def _labelled(label: str, text: str) -> str:
    """Later lines are indented, so that a result cannot pass for a step."""
    return f"{label}: " + text.strip("\n").replace("\n", "\n  ")
