"""What a turn looks like so far: lines that are finished, and the work under way. It writes nothing itself."""

import math
import time
from dataclasses import replace

from agentcli import events
from agentcli.events import Checklist, Diff, Event
from agentcli.render import panels, theme, wording
from agentcli.render.displays import checklist_line
from agentcli.render.lines import Line, chop, clip, text_lines
from agentcli.render.running import Running, RunningCalls
from agentcli.render.streaming import StreamedReply

_DRAFT_KEPT = 2000  # characters


class Scene:
    def __init__(self, width: int, fold_lines: int, with_answer: bool, live: bool, compact: bool = True) -> None:
        """With `compact`, a step's panels are joined, and a summary stands for a result."""
        self.width = width
        self._fold, self._with_answer, self._live, self._compact = fold_lines, with_answer, live, compact
        self._open: tuple[str | None, Line] | None = None  # the parent and bottom of a panel that the next may join
        self._draft = "", "", 0  # of the call that is being written: its tool, its end and its size
        self._typing: events.Typing | None = None
        self._finished: list[Line] = []
        self._last = ""  # the kind of the last finished part, which decides whether a blank line follows
        self._replies: dict[str | None, StreamedReply] = {}  # by parent
        self._running = RunningCalls()
        self._plan: Checklist | None = None  # the latest, whose current step stays in sight
        self._progress: dict[str, events.Progress] = {}
        self._waiting: float | None = time.monotonic()  # since when the model has been awaited
        self._next_try = 0.0
        self._failed = False

    def add(self, event: Event) -> None:
        parent = event.parent
        if isinstance(event, events.Delta):
            if parent not in self._replies:
                self._replies[parent] = StreamedReply()
            self._replies[parent].add(event.text, event.reasoning)
            if parent and (running := self._running.find(parent)):
                running.add(event.text)
            return
        if isinstance(event, events.Draft):
            tool, tail, size = self._draft if self._draft[0] == event.tool else (event.tool, "", 0)
            if parent is None:
                self._draft = tool, (tail + event.text)[-_DRAFT_KEPT:], size + len(event.text)
            return
        if isinstance(event, events.Typing):
            self._typing = event
            return
        if isinstance(event, events.Step | events.Action | events.Answer | events.Retry):
            self._draft = "", "", 0
        if parent and (owner := self._running.find(parent)):
            self._release(owner)
        width = self._panel_width(parent)
        match event:
            case events.Question():
                self._put("question", panels.question(event.text, self.width, self._fold), parent)
            case events.Step():
                self._end_reply(parent, cut_off=False)
                self._waiting = time.monotonic() if parent is None else self._waiting
                if running := self._running.find(parent):
                    running.output = ""
            case events.Thought():
                self._thought(event)
            case events.Action():
                self._end_reply(parent, cut_off=False)
                self._waiting = None if parent is None else self._waiting
                running = self._running.start(event)
                if not self._compact:
                    self._release(running)
            case events.Approval():
                self._approval(event)
            case events.Confirm() | events.Input() | events.Handover():
                self._release(*self._running)
            case events.Output():
                self._running.write(event)
            case events.Observation():
                self._observation(event)
            case events.Answer():
                self._answer(event)
            case events.Retry():
                self._end_reply(parent, cut_off=True)
                self._next_try = time.monotonic() + event.seconds
                self._put("step", panels.marked("! ", event.text, theme.WARNING, width), parent)
            case events.Notice():
                mark, style = ("! ", theme.WARNING) if event.warning else ("· ", theme.DIM)
                self._put("step", panels.marked(mark, event.text, style, width), parent)
            case events.Progress():
                self._advance(event)
            case events.Failure():
                self._end_reply(parent, cut_off=True)
                if parent is None:
                    self._failed = True
                    self.end()
                style = theme.WARNING if event.exit_code == 130 else theme.FAILURE
                self._put("step", panels.marked("✗ ", event.text, style, width), parent)
            case events.Done() if parent is None:
                self.end()
                if event.steps:
                    self._put("footer", text_lines(wording.footer(event), self.width, theme.DIM))

    def end(self) -> None:
        """Settles whatever is still under way."""
        for parent in list(self._replies):
            self._end_reply(parent, cut_off=True)
        self._release(*(() if self._failed else self._running))
        for running in self._running if self._failed else ():
            note = text_lines("Stopped before it gave a result.", self._panel_width(running.call.parent) - panels.FRAME)
            self._put("step", running.panel(self.width, 8, note), running.call.parent, joins=running.is_held)
        if self._running and self._live and not self._failed:
            self._put("step", panels.marked("· ", "Proposed only: nothing was run.", theme.DIM, self.width))
        self._running, self._progress, self._waiting, self._next_try = RunningCalls(), {}, None, 0.0
        self._draft, self._typing = ("", "", 0), None
        self.close_panel()

    def close_panel(self) -> None:
        if self._open:
            self._finished.append(self._open[1])
            self._open = None

    def skip(self, seconds: float) -> None:
        """Leaves time that the user took out of the clocks."""
        for running in self._running:
            running.started += seconds

    def take_finished(self, height: int) -> list[Line]:
        """The lines finished since the last call. A reply may keep `height` lines in the live region."""
        if not self._live:  # with no live region, a call that waited would be out of sight while it runs
            self._release(*self._running)
        if self._with_answer and (reply := self._replies.get(None)):
            self._put("answer", reply.advance(self.width, height))
        lines, self._finished = self._finished, []
        return lines

    def under_way(self, height: int) -> list[Line]:
        now = time.monotonic()
        typing = panels.typing(self._typing, self.width) if self._typing else []
        height = max(height - len(typing[1:]), 3)
        lines = self._running.draw(self.width, height)
        if reply := self._replies.get(None):
            if reply.reasoning:
                width = self._panel_width(None)
                body = panels.thought_body(reply.tail(reasoning=True), True, width)[-max(height - 2, 1) :]
                lines += panels.panel("Thought", "", body, theme.THOUGHT, width)
            if text := chop(reply.preview(self.width), self.width):
                lines += [[]] * (self._last not in ("", "answer")) + text[-height:]
        if self._draft[1]:
            lines += panels.draft(*self._draft, self._panel_width(None), height - 2)
        lines = lines[-height - 1 :]
        if self._open:
            joins = self._open[0] is None and lines and lines[0] and lines[0][0].text.startswith("╭")
            lines = panels.continued(lines) if joins else [self._open[1], *lines]
        lines += [panels.progress(work, self.width - 1) for work in self._progress.values()]
        lines += checklist_line(self._plan) if self._plan else []
        if self._next_try > now:
            lines.append(panels.spinning(f"Trying again in {math.ceil(self._next_try - now)}s"))
        elif self._waiting is not None and not self._progress:
            doing = "Writing" if self._draft[1] or (reply and not reply.reasoning) else "Thinking"
            lines.append(panels.spinning(f"{doing} {wording.duration(now - self._waiting)}"))
        return [clip(line, self.width) for line in lines] + typing

    def _thought(self, event: events.Thought) -> None:
        reply = self._replies.get(event.parent)
        # Reasoning with no opening tag streams as plain text.
        if reply and event.reasoning and (reply.reasoning or event.text.strip()[:40] not in reply.text):
            reply.take_reasoning()
        elif reply:
            self._flush_reasoning(event.parent)
            del self._replies[event.parent]
            if reply.spilled:  # most of it is in the scrollback already
                self._put("answer", reply.finish(self.width))
                self._last = "whole answer"
                return
        self._thought_panel(event.text, event.reasoning, event.parent)

    def _thought_panel(self, text: str, reasoning: bool, parent: str | None, status: str = "") -> None:
        if text.strip():
            width = self._panel_width(parent)
            body = panels.thought_body(text, reasoning, width)
            about = self._running.owner(parent)
            self._put("step", panels.panel("Thought", about, body, theme.THOUGHT, width, status), parent, True)
            if self._compact and not status:
                self._open = parent, self._finished.pop()

    def _flush_reasoning(self, parent: str | None, status: str = "") -> None:
        if reply := self._replies.get(parent):
            self._thought_panel(reply.take_reasoning(), True, parent, status)

    def _answer(self, event: events.Answer) -> None:
        self._flush_reasoning(event.parent)
        reply = self._replies.pop(event.parent, StreamedReply())
        if event.parent is None:
            self._waiting = None
            if self._with_answer:
                self._put("answer", reply.finish(self.width, event.text, event.literal))
                self._last = self._last and "whole answer"
        elif not self._running.find(event.parent):  # a call's own Observation shows it otherwise
            width = self._panel_width(event.parent)
            body = panels.thought_body(event.text, False, width)
            self._put("step", panels.panel("Answer", "", body, theme.SUCCESS, width), event.parent)

    def _end_reply(self, parent: str | None, cut_off: bool) -> None:
        """For a reply that ended with no `Thought` or `Answer`."""
        self._flush_reasoning(parent, "interrupted" * cut_off)
        reply = self._replies.pop(parent, None)
        if reply is None or not reply.text.strip():
            return
        if parent is None and self._with_answer and (cut_off or reply.spilled):
            lines = reply.finish(self.width)
            self._put("answer", lines + text_lines(wording.INCOMPLETE, self.width, theme.WARNING) * cut_off)
        else:
            self._thought_panel(reply.text, False, parent, "interrupted" * cut_off)

    def _observation(self, event: events.Observation) -> None:
        self._flush_reasoning(event.id)
        self._replies.pop(event.id, None)  # a specialist's answer, which the result repeats if it stands
        running = self._running.finish(event.parent, event.id)
        parent, width, shown = event.parent, self._panel_width(event.parent), event
        if not (self._compact and self._fold and event.ok):
            shown = replace(event, summary="")
        elif running and isinstance(event.display, Diff) and event.display == running.preview:
            shown = replace(event, display=None)
        if running and running.is_held:
            diff = event.display if self._fold else None
            call = panels.action(running.call, self._running.owner(parent), width, self._fold, diff)
            self._put("step", panels.step(call, shown, width, self._fold), parent, joins=True)
        else:
            tool = event.tool or (running.call.tool if running else "")
            about = " · ".join(filter(None, [tool, self._running.owner(parent)]))
            self._put("step", panels.observation(shown, about, width, self._fold), parent)
        if isinstance(event.display, Checklist) and event.ok and event.parent is None:
            self._plan = event.display

    def _approval(self, event: events.Approval) -> None:
        """It names no call, and its arguments may have been converted or edited."""
        alike = [each for each in self._running if (each.call.parent, each.call.tool) == (event.parent, event.tool)]
        if running := next((each for each in alike if each.call.args == event.args), alike[0] if alike else None):
            running.preview = event.preview if self._fold else None
            self._release(running)

    def _release(self, *calls: Running) -> None:
        """Prints the Actions that cannot wait for their results."""
        for running in calls:
            if running.is_held:
                running.is_held, parent = False, running.call.parent
                about, width = self._running.owner(parent), self._panel_width(parent)
                self._put("step", panels.action(running.call, about, width, self._fold, running.preview), parent, True)

    def _advance(self, work: events.Progress) -> None:
        if work.done >= work.total:
            self._progress.pop(work.text, None)
            return
        if not self._live and work.text not in self._progress:
            self._put("step", panels.marked("· ", work.text, theme.DIM, self.width))
        self._progress[work.text] = work

    def _put(self, kind: str, lines: list[Line], parent: str | None = None, joins: bool = False) -> None:
        if not lines:
            return
        if joins and self._open and self._open[0] == parent:
            lines, self._open = panels.continued(lines), None
        self.close_panel()
        if self._last and (kind != self._last or kind == "question") and (self._last, kind) != ("step", "footer"):
            self._finished.append([])
        self._last = kind
        self._finished += panels.nested(lines, self._running.depth(parent))

    def _panel_width(self, parent: str | None) -> int:
        return panels.width_at(self.width, self._running.depth(parent))
