"""The calls that have no result yet, and how deep each is nested in sub-agents."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from agentcli.events import Action, Display, Output
from agentcli.render import panels, theme, wording
from agentcli.render.lines import Line, clip, text_lines
from agentcli.text import overwritten

_OUTPUT_KEPT = 4000  # characters


@dataclass
class Running:
    call: Action
    depth: int
    is_held: bool  # its Action is not printed yet, as it waits to be joined to its result
    started: float = field(default_factory=time.monotonic)
    output: str = ""  # the end of what it printed, or of what its sub-agent is writing
    preview: Display | None = None  # what its approval has shown

    def add(self, text: str) -> None:
        self.output = (self.output + text)[-_OUTPUT_KEPT:]

    def panel(self, columns: int, room: int, last: list[Line]) -> list[Line]:
        """Up to `room` lines of its output, or of its arguments, and then `last`."""
        width, text = panels.width_at(columns, self.depth), overwritten(self.output).rstrip()
        call = panels.action(self.call, "", width, 3)[:-1][: 2 + room // 2] if self.is_held else []
        room -= max(len(call) - 2, 0)
        body = []
        if room and text:
            body = text_lines("\n".join(text.split("\n")[-room:]), width - panels.FRAME, theme.DIM)[-room:]
        title = wording.numbered("Observation", self.call)
        result = panels.panel(title, "" if call else self.call.tool, body + last, theme.RUNNING, width)
        return call + panels.continued(result) if call else result


class RunningCalls:
    def __init__(self) -> None:
        self._calls: dict[tuple[str | None, str], Running] = {}  # by parent and id

    def __iter__(self) -> Iterator[Running]:
        return iter(self._calls.values())

    def __len__(self) -> int:
        return len(self._calls)

    def start(self, call: Action) -> Running:
        self._calls[call.parent, call.id] = running = Running(call, self.depth(call.parent), is_held=True)
        return running

    def write(self, output: Output) -> None:
        if running := self._calls.get((output.parent, output.id)) or self.find(output.id):
            running.add(output.text)

    def finish(self, parent: str | None, call_id: str) -> Running | None:
        """Also drops the calls that a sub-agent which timed out has left without a result."""
        finished = self._calls.pop((parent, call_id), None)
        for key in [key for key in self._calls if finished and key[0] == call_id]:
            self.finish(*key)
        return finished

    def find(self, call_id: str | None) -> Running | None:
        return next((running for running in self if running.call.id == call_id), None)

    def depth(self, parent: str | None) -> int:
        if parent is None:
            return 0
        return running.depth + 1 if (running := self.find(parent)) else 1

    def owner(self, parent: str | None) -> str:
        """Names the call that an event is nested in, as several may be running."""
        running = self.find(parent)
        return f"in {wording.numbered(running.call.tool, running.call)}" if running else ""

    def draw(self, columns: int, height: int) -> list[Line]:
        """A panel for each if they fit. Else, and for a call whose sub-agent is running tools, a line."""
        parents = {running.call.parent for running in self}
        leaves = sum(running.call.id not in parents for running in self)
        held = sum(running.is_held for running in self)
        room = (height - len(self) + leaves - 2 * held) // max(leaves, 1) - 3
        lines: list[Line] = []
        for running in self._under(None):
            elapsed = wording.duration(time.monotonic() - running.started)
            if room >= 0 and running.call.id not in parents:
                part = running.panel(columns, room, [panels.spinning(f"Running {elapsed}")])
            else:
                first = str(next(iter(running.call.args.values()), ""))[:columns] * running.is_held
                part = [panels.spinning(f"{wording.numbered(running.call.tool, running.call)} · {elapsed} {first}")]
            lines += [clip(line, columns) for line in panels.nested(part, running.depth)]
        if len(lines) > height:
            lines[height - 1 :] = text_lines(f"… and {len(lines) - height + 1} more", columns, theme.DIM)
        return lines

    def _under(self, above: Running | None) -> Iterator[Running]:
        """Each call, followed by those nested in it."""
        for running in self:
            owner = self.find(running.call.parent) if running.depth else None
            if (owner if owner and owner.depth < running.depth else None) is above:
                yield running
                yield from self._under(running)
