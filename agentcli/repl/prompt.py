"""The line that the user types in, with its keys and its status bar."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Self, TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, get_common_complete_suffix
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from agentcli import shutdown, streams
from agentcli.render import wording
from agentcli.render.text import one_line, printable
from agentcli.render.views import remarks
from agentcli.repl.completion import ChatCompleter, can_complete
from agentcli.repl.history import PromptHistory
from agentcli.repl.keyboard import ListeningView, TypedAhead, open_keyboard
from agentcli.repl.questions import take_typed_ahead
from agentcli.secrets import mask

if TYPE_CHECKING:
    from agentcli.repl.chat import Chat

_LONG_PASTE_LINES, _LONG_PASTE_CHARACTERS = 12, 2000
_PASTE_LABEL = re.compile(r"\[paste \d+: [\d,]+ \w+\]")
_STYLE = {
    "prompt": "ansicyan bold",
    "bottom-toolbar": "noreverse ansibrightblack",
    "bottom-toolbar model": "ansicyan",
    "bottom-toolbar full": "ansiyellow",
    "bottom-toolbar running": "ansigreen",
    "completion-menu": "bg:default default",
    "completion-menu.completion.current": "bg:default ansicyan bold reverse",
    "completion-menu.meta.completion": "bg:default ansibrightblack",
    "completion-menu.meta.completion.current": "bg:default ansicyan",
}


class Entry(NamedTuple):
    text: str
    typed: str  # without long pastes, in which an @path is not the user's own wish


class Prompt:
    def __init__(self, chat: Chat, keyboard: TextIO) -> None:
        self._chat, self._echo = chat, streams.Echo(keyboard)
        self._pastes: dict[str, str] = {}  # by the label that stands for each in the line
        agent = chat.agent
        history = PromptHistory(
            lambda text: mask(self._expanded(text), agent.settings.secrets),
            lambda: chat.agent.session.name,
            save=not agent.options.no_save,
        )
        self._session: PromptSession[str] = PromptSession(
            [("class:prompt", "> ")],
            multiline=True,
            prompt_continuation="  ",
            completer=ChatCompleter(chat),
            # Room for the menu is kept only while there is something to complete.
            complete_while_typing=Condition(lambda: can_complete(self._session.default_buffer.document)),
            reserve_space_for_menu=6,
            history=history,
            enable_suspend=True,
            enable_open_in_editor=True,
            tempfile_suffix=".md",
            key_bindings=self._keys(),
            style=Style.from_dict(_STYLE),
            input=open_keyboard(keyboard),
            output=create_output(remarks()),
        )
        self._session.app.terminal_size_polling_interval = 0.5 if os.name == "nt" else None  # elsewhere, a signal tells
        self._ahead = TypedAhead(self._session.input, agent.inbox, self._pasted, self._as_message)
        self.end_turn = self._ahead.end_turn
        chat.listening = lambda view: ListeningView(view, self._ahead, self._echo)

    def __enter__(self) -> Self:
        """Until the chat ends, the terminal echoes no key. One typed between two prompts would land among our text."""
        self._echo.turn_off()
        shutdown.terminal_restorers.add(self._echo.restore)
        return self

    def __exit__(self, *_: object) -> None:
        shutdown.terminal_restorers.discard(self._echo.restore)
        self._echo.restore()

    async def read(self, once_shown: Callable[[], None]) -> Entry:
        """Raises EOFError at Ctrl-D. Ctrl-C gives an empty entry."""

        def shown(_app: object) -> None:
            once_shown()

        ahead, agent = self._ahead, self._chat.agent
        if is_entered := bool(ahead.entered):
            line = ahead.entered.popleft()
        else:
            line, ahead.line = ahead.line, ""
            store_typeahead(self._session.input, take_typed_ahead())
        self._session.app.after_render += shown
        # A background command may end at any time. With none, an idle chat does no work.
        self._session.app.refresh_interval = 1 if agent.session.tool_state.get("status") else None
        try:
            status = functools.partial(self._status, *agent.context_use)
            typed = await self._session.prompt_async(
                default=line, accept_default=is_entered, bottom_toolbar=status, set_exception_handler=False
            )
        except KeyboardInterrupt:
            if not self._session.default_buffer.text:
                self._chat.say("Press Ctrl-D or type /exit to leave.")
            typed = ""
        finally:
            self._session.app.after_render -= shown
        return Entry(self._expanded(typed), typed)

    @contextmanager
    def away(self) -> Iterator[None]:
        """Pastes are marked meanwhile too, or each line of one would be sent as a message at the next prompt."""
        self._echo.turn_off()  # again, if Ctrl-Z has turned it on
        output = self._session.output
        output.enable_bracketed_paste()
        output.flush()
        try:
            yield
        finally:
            output.disable_bracketed_paste()
            output.flush()

    def _expanded(self, text: str) -> str:
        return _PASTE_LABEL.sub(lambda label: self._pastes.get(label[0], label[0]), text)

    def _pasted(self, data: str) -> str:
        """What stands for a paste in the line."""
        text = printable(data.replace("\r\n", "\n").replace("\r", "\n"))
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _LONG_PASTE_LINES and len(text) <= _LONG_PASTE_CHARACTERS:
            return text
        size = wording.counted(lines, "line") if lines > 1 else wording.counted(len(text), "character")
        self._pastes[label := f"[paste {len(self._pastes) + 1}: {size}]"] = text
        return label

    def _as_message(self, line: str) -> str | None:
        return None if self._chat.is_command(line) else self._expanded(line)

    def _status(self, tokens: int, window: int) -> StyleAndTextTuples:
        agent = self._chat.agent
        use = f"context {tokens / window:.0%} of {window / 1000:,.0f}k" if window else f"context {tokens:,} tokens"
        parts = [("class:full", mode) for mode in self._chat.modes]
        parts.append(("class:full" if window and tokens > 0.8 * window else "", use))
        parts += [("class:running", str(text)) for text in agent.session.tool_state.get("status", [])]
        # A long name loses its start, so that the rest stays in sight.
        name = agent.model_label
        room = max(self._session.output.get_size().columns - 3 - sum(len(text) + 3 for _, text in parts), 8)
        parts.insert(0, ("class:model", name if len(name) <= room else "…" + name[1 - room :]))
        bar: StyleAndTextTuples = []
        for style, text in parts:
            bar += [("", " · " if bar else "  "), (style, one_line(text))]
        return bar

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        in_line = Condition(lambda: self._session.app.current_buffer is self._session.default_buffer)

        @keys.add("enter", filter=in_line)
        def send(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            if buffer.document.text_before_cursor.endswith("\\"):
                buffer.delete_before_cursor()
                buffer.insert_text("\n")
            else:
                buffer.validate_and_handle()

        @keys.add("escape", "enter", filter=in_line)
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("tab", filter=in_line)
        def complete(event: KeyPressEvent) -> None:
            # At once, as the stock Tab is lost when it comes before the menu has caught up with the typing.
            buffer = event.current_buffer
            if buffer.complete_state and len(buffer.complete_state.completions) > 1:
                buffer.complete_next()
                return
            found = list(buffer.completer.get_completions(buffer.document, CompleteEvent()))
            if len(found) == 1:
                buffer.apply_completion(found[0])
            elif found:
                buffer.insert_text(get_common_complete_suffix(buffer.document, found))

        @keys.add("c-x", "c-e", filter=in_line)
        @keys.add("c-g", filter=in_line)
        def edit(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            buffer.text = self._expanded(buffer.text)
            buffer.open_in_editor()

        @keys.add(Keys.BracketedPaste, filter=in_line)
        def paste(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text(self._pasted(event.data))

        return keys
