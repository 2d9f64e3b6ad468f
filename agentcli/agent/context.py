"""The part of a history that the model is sent: the latest summary, what follows it, and long results cut short."""

from collections.abc import Sequence
from dataclasses import replace

from agentcli.agent.history import History, repaired
from agentcli.config.settings import Settings
from agentcli.events import Json
from agentcli.messages import Message
from agentcli.models import tokens
from agentcli.plugin import Context, ToolError
from agentcli.plugins.base import Outcome, Tool, ToolSpec

_PAGER = ToolSpec(
    "read_result",
    "Read more of a tool result that was cut.",
    {
        "type": "object",
        "properties": {"id": {"type": "string"}, "offset": {"type": "integer"}},
        "required": ["id", "offset"],
    },
    source="built-in",
)


def latest_summary(messages: Sequence[Message]) -> Message | None:
    return next((message for message in reversed(messages) if message.role == "summary"), None)


class View:
    def __init__(self, history: History, settings: Settings, window: int) -> None:
        self._history, self.window = history, window
        self._most_characters = settings["agentcli.result_characters"]
        summary = latest_summary(history.messages)
        rest = [m for m in history.messages[summary.replaces if summary else 0 :] if m.role != "summary"]
        self._was_cut = False
        self.messages = [self.cut(message) for message in repaired([summary, *rest] if summary else rest)]

    def tokens(self) -> int:
        """Of the next request, roughly."""
        messages = self._history.messages
        for place in reversed(range(len(messages))):
            if (last := messages[place]).role == "summary":
                break
            if last.input_tokens:
                since = tokens.estimate_messages(map(self.cut, messages[place + 1 :]))
                return last.input_tokens + last.output_tokens + since
        return tokens.estimate_messages(self.messages)

    def pager(self) -> dict[str, Tool]:
        """The tool for reading on, which costs no prompt tokens until a result is cut."""
        return {_PAGER.name: Tool(_PAGER, self._read_on)} if self._was_cut else {}

    def cut(self, message: Message) -> Message:
        if message.role != "tool" or len(message.text) < 500 or len(message.text) <= self._page_size(message.text):
            return message
        self._was_cut = True
        return replace(message, text=self._page(message, 0, self._page_size(message.text)))

    def _page_size(self, text: str) -> int:
        fitting = (
            tokens.characters_within(text[: self._most_characters], self.window // 5) if self.window else len(text)
        )
        return int(min(self._most_characters, max(fitting, 500)))

    def _page(self, result: Message, start: int, size: int) -> str:
        end, total = min(start + size, len(result.text)), len(result.text)
        if end == total:
            return result.text[start:]
        more = f'read_result(id="{result.call_id}", offset={end}) gives more'
        return f"{result.text[start:end]}\n[Cut at character {end} of {total}; {more}.]"

    async def _read_on(self, args: Json, context: Context) -> Outcome:
        result = next((m for m in self._history.messages if m.role == "tool" and m.call_id == args.get("id")), None)
        if result is None:
            raise ToolError("No result has that id. Use the id that the cut result names.")
        if not str(args.get("offset")).isdecimal() or (start := int(args["offset"])) >= len(result.text):
            raise ToolError(f"offset must be a whole number below {len(result.text)}.")
        # Leaves room for the closing line, or this page would be cut in its turn.
        size = self._page_size(result.text[start : start + self._most_characters + 1])
        return Outcome(self._page(result, start, max(1, size * 9 // 10 - 130)))
