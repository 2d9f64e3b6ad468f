"""Keeps known keys out of the events that are shown and never stored. What is stored is masked where it is made."""

from collections.abc import Iterator
from dataclasses import replace

from agentcli.events import Delta, Event, Failure, Notice, Retry, Thought
from agentcli.secrets import StreamMask, mask


class EventMask:
    def __init__(self, secrets: dict[str, str]) -> None:
        self._secrets = secrets
        self._replies: dict[str | None, tuple[bool, StreamMask]] = {}  # by parent; the flag says it is reasoning

    def passed(self, event: Event) -> Iterator[Event]:
        """The event, after any text that was held back from the reply which it ends."""
        reasoning, reply = self._replies.pop(event.parent, (False, None))
        if reply and not (isinstance(event, Delta) and event.reasoning == reasoning):
            if rest := reply.rest():
                yield Delta(rest, reasoning, parent=event.parent)
            reply = None
        if isinstance(event, Delta):
            reply = reply or StreamMask(self._secrets)
            self._replies[event.parent] = event.reasoning, reply
            if text := reply.feed(event.text):
                yield replace(event, text=text)
        elif isinstance(event, Thought | Notice | Retry | Failure):
            yield replace(event, text=mask(event.text, self._secrets))
        else:
            yield event
