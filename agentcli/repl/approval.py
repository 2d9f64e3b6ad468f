"""The approval prompt. Only a line typed after the question shows can answer it."""

import asyncio
import json
import os
import re
import unicodedata
from typing import Literal

from prompt_toolkit import PromptSession
from prompt_toolkit.input import Input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from rich.segment import Segment

from agentcli import streams
from agentcli.events import Approval, Code, Decision, Json
from agentcli.render import panels, theme, wording
from agentcli.render.displays import display_lines
from agentcli.render.lines import Line, chop, indent, split, text_lines
from agentcli.render.terminal import Terminal
from agentcli.render.text import revealed
from agentcli.repl.questions import set_aside, terminal_session

_QUIET_SECONDS = 0.3  # longer than the gap between two keys of someone who is typing
_CHOICES: dict[str, Literal["once", "always", "project", "edit"]] = {
    "y": "once", "yes": "once", "是": "once", "a": "always", "always": "always", "e": "edit", "edit": "edit",
    "p": "project", "project": "project",
}  # fmt: skip
_NO = re.compile(r"\s*(?:no?|ｎ|否)(?:[\s,:，：]+(.*))?", re.I | re.S)


async def ask(event: Approval) -> Decision:
    """Ctrl-D is a no, and Ctrl-C raises `KeyboardInterrupt`."""
    offered = {"once": "allow once"}
    if event.pattern:
        offered["always"] = f"always allow {_start_of(event.pattern)}, in this chat"
        offered["project"] = "the same, and save it for this project"
    if event.editable and event.args:
        offered["edit"] = "edit first"
    with terminal_session() as session:
        terminal = Terminal(session.output.stdout or streams.claim().err)
        await _until_quiet(session.input)
        terminal.write(_panel(event, panels.width_at(terminal.size[0], 0)) + _menu(offered, terminal.size[0]))
        letters = "/".join(_letter(choice) for choice in (*offered, "no"))
        while True:
            try:
                reply = await PromptSession[str](f"Allow? [{letters}] ", key_bindings=_answer_keys()).prompt_async()
                if refusal := _NO.fullmatch(reply):
                    return Decision("no", (refusal[1] or "").strip())
                choice = _CHOICES.get(unicodedata.normalize("NFKC", reply).strip().lower())
                if choice and choice in offered:
                    return Decision(choice, args=await _edited(event.args, terminal) if choice == "edit" else None)
            except EOFError:
                return Decision("no")
            await _until_quiet(session.input)
            terminal.write(text_lines(f"Type one of {letters}, then Enter.", terminal.size[0], theme.WARNING))


async def _until_quiet(keyboard: Input) -> None:
    """Sets keys aside until they pause, so that the end of a sentence or of a paste is not taken for an answer."""
    with keyboard.raw_mode():
        while True:
            await asyncio.sleep(_QUIET_SECONDS)
            if not (keys := set_aside(keyboard)):
                return
            if any(key.key == Keys.ControlC for key in keys):
                raise KeyboardInterrupt


def _answer_keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add(Keys.BracketedPaste)
    def paste(event: KeyPressEvent) -> None:
        if _NO.fullmatch(event.current_buffer.text):  # a reason may be pasted
            event.current_buffer.insert_text(" ".join(event.data.split()))

    @keys.add("enter")
    def enter(event: KeyPressEvent) -> None:
        # Where the terminal does not mark a paste, it shows in more text arriving together with the line end.
        behind = [key for key in event.key_processor.input_queue if key.key != Keys.CPRResponse and key.data.strip()]
        if behind and not _NO.fullmatch(event.current_buffer.text):
            event.current_buffer.text = ""
        event.current_buffer.validate_and_handle()

    return keys


def _panel(event: Approval, width: int) -> list[Line]:
    inner = width - panels.FRAME
    body = [] if event.preview is None else display_lines(event.preview, inner)[0]
    for name, value in event.args.items():
        # A command is not the whole call: another argument may say where it runs.
        if event.preview is None or (isinstance(event.preview, Code) and value != event.preview.text):
            text = revealed(wording.value_text(value)).expandtabs(4)
            body += chop(split([Segment(f"{revealed(name)}: ", theme.DIM), Segment(text)]), inner)
    # The reason comes last, so that it is in view under a long diff.
    body += [[]] * bool(body) + text_lines(f"Asked because: {revealed(event.reason)}", inner, theme.WARNING)
    return panels.panel("Approval", event.tool, body, theme.WARNING, width)


def _menu(offered: dict[str, str], width: int) -> list[Line]:
    rows = offered | {"no": "refuse; add a reason for the model, as in: n use a copy"}
    return [
        line
        for choice, words in rows.items()
        for line in indent(text_lines(words, width - 5), Segment(f"  {_letter(choice)}  ", theme.BOLD))
    ]


def _letter(choice: str) -> str:
    return "y" if choice == "once" else choice[0]


def _start_of(pattern: str) -> str:
    """A long pattern repeats the command that the panel shows whole."""
    text = revealed(pattern).replace("\n", "\\n")
    return text if len(text) <= 200 else f"exactly this: {text[:60]}…"


async def _edited(args: Json, terminal: Terminal) -> Json:
    """Each argument in turn: text as it is, and anything else as JSON."""
    has_editor = os.isatty(0) and os.isatty(1)  # the editor inherits these
    hint = "Enter keeps the text as it stands. Alt-Enter starts a line." + " Ctrl-G opens $EDITOR." * has_editor
    terminal.write(text_lines(hint, terminal.size[0], theme.DIM))
    keys = KeyBindings()
    keys.add("enter")(lambda event: event.current_buffer.validate_and_handle())
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    if has_editor:
        keys.add("c-g")(lambda event: event.current_buffer.open_in_editor())
    edited: Json = {}
    for name, value in args.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        while name not in edited:
            prompt = PromptSession[str](f"{revealed(name)}: ", multiline=True, key_bindings=keys)
            text = await prompt.prompt_async(default=text)
            try:
                edited[name] = text if isinstance(value, str) else json.loads(text)
            except ValueError as error:
                terminal.write(text_lines(f"That is not JSON: {error}.", terminal.size[0], theme.WARNING))
    return edited
