"""The look of each step."""

import json
import re
import time

from rich import box
from rich.panel import Panel
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from agentcli.events import Action, Diff, Display, Observation, Progress, Typing
from agentcli.render import markdown, theme, wording
from agentcli.render.displays import display_lines, folded
from agentcli.render.lines import Line, chop, clip, indent, lay_out, text_lines, width_of, wrap
from agentcli.render.text import one_line, printable, revealed
from agentcli.text import overwritten

FRAME = 4  # columns that a panel's border and padding take
_DISPLAY_FOLD = 3  # a table, diff or listing is made to be looked at, so it folds this many times later
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def panel(title: str, about: str, body: list[Line], colour: Style, width: int, status: str = "") -> list[Line]:
    heading = Text.assemble((title, theme.BOLD + Style(dim=False)), about and f" · {one_line(about)}")
    heading.truncate(max(width - 6, 1), overflow="ellipsis")
    frame = Panel(
        "", box.ROUNDED, title=heading, title_align="left", border_style=colour,
        subtitle=Text(status) if status else None, subtitle_align="right",
    )  # fmt: skip
    top, *_, bottom = lay_out(frame, width)
    # The body is wrapped already, and Rich would take seconds to lay a large one out again.
    left, right, inner = Segment("│ ", colour), Segment(" │", colour), width - FRAME
    rows = ([left, *Segment.adjust_line_length(line, inner), right] for line in body or [[]])
    return [top, *rows, bottom]


def continued(lines: list[Line], corners: str = "├┤") -> list[Line]:
    """A panel whose top takes the place of the bottom of the one above."""
    first, *middle, last = lines[0]
    top = [Segment(corners[0] + first.text[1:], first.style), *middle, Segment(last.text[:-1] + corners[1], last.style)]
    return [top, *lines[1:]]


def question(text: str, width: int, fold: int) -> list[Line]:
    """Folded, since it holds the files that were attached."""
    return indent(_folded(text, width - 2, fold * _DISPLAY_FOLD)[0], Segment("> ", theme.ACCENT + theme.BOLD))


def typing(typed: Typing, width: int) -> list[Line]:
    starts = (clip([Segment(f"> {one_line(text[:width])}", theme.DIM)], width - 10) for text in typed.waiting[-2:])
    lines = [[*start, Segment(" (waiting)", theme.DIM)] for start in starts]
    if not typed.text:
        return [*lines, clip([Segment("  Type to steer · Esc stops", theme.DIM)], width)]
    *rows, last = chop(text_lines(typed.text[-3 * width :], 3 * width), width - 3)[-3:]
    return lines + indent([*rows, [*last, Segment(" ", theme.CURSOR)]], Segment("> ", theme.ACCENT + theme.BOLD))


def thought_body(text: str, reasoning: bool, width: int) -> list[Line]:
    if reasoning:
        return text_lines(text.strip(), width - FRAME, theme.DIM + theme.ITALIC)
    return chop(markdown.render(text.strip(), width - FRAME), width - FRAME)


def action(call: Action, about: str, width: int, fold: int, shown: Display | None = None) -> list[Line]:
    """Without the arguments that a diff, which is `shown` elsewhere, stands for."""
    inner = width - FRAME
    name = Segment(one_line(call.tool), theme.BOLD)
    arguments, cut = [], False
    for key, value in call.args.items():
        if isinstance(shown, Diff) and _stands_for(shown, value):
            cut = True
            continue
        start, middle, end = wording.fold(wording.value_text(value).rstrip("\n"), fold, inner)
        cut |= bool(middle)
        label = Segment(f"{one_line(revealed(key))}: ", theme.DIM)
        rest = [Segment(f"\n{middle}\n", theme.DIM), Segment(revealed(end).expandtabs(4))] if middle else []
        arguments.append([label, Segment("\n" * ("\n" in start) + revealed(start).expandtabs(4)), *rest])
    together = [name, *(segment for argument in arguments for segment in (Segment("  "), *argument))]
    if width_of(together) <= inner and not any("\n" in segment.text for segment in together):
        body = [together]
    else:
        body = wrap([name], inner)
        for argument in arguments:
            body += indent(wrap(argument, inner - 4), Segment("  "), Segment("    "))
    about = _dotted(about, wording.RECOVERED * call.recovered, f"/show {call.number}" * bool(cut and call.number))
    return panel(wording.numbered("Action", call), about, body, theme.ACTION, width)


def draft(tool: str, tail: str, size: int, width: int, height: int) -> list[Line]:
    """The end of a call's arguments, while they are being written."""
    text = _JSON_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), tail)
    body = text_lines("\n".join(text.split("\n")[-height:]), width - FRAME, theme.DIM)[-height:]
    return panel("Action", tool, body, theme.ACTION, width, wording.counted(size, "character"))


def observation(result: Observation, about: str, width: int, fold: int) -> list[Line]:
    body, cut = _observed(result, width - FRAME, fold)
    colour = theme.SUCCESS if result.ok else theme.FAILURE
    return panel(wording.numbered("Observation", result), about, body, colour, width, _status(result, cut))


def step(call: list[Line], result: Observation, width: int, fold: int) -> list[Line]:
    """The panel of a call, joined to that of its result. A summary with nothing more to show is the bottom line."""
    title = wording.numbered("Observation", result)
    if result.summary and not result.display and not result.printed.strip():
        about = _dotted(one_line(result.summary).removesuffix("."), _status(result, cut=True))
        if width_of([Segment(f"{title} · {about}")]) <= width - 6:
            return call[:-1] + continued(panel(title, about, [], theme.SUCCESS, width), "╰╯")[:1]
    return call[:-1] + continued(observation(result, "", width, fold))


def progress(work: Progress, width: int) -> Line:
    amount = f" {wording.amount(work)}"
    label = clip([Segment(one_line(work.text) + " ")], max(width - len(amount) - 10, 1))
    size = max(min(width - width_of(label) - len(amount), 30), 0)
    full = min(size * max(work.done, 0) // max(work.total, 1), size)
    return [*label, Segment("━" * full, theme.ACCENT), Segment("─" * (size - full) + amount, theme.DIM)]


def spinning(text: str) -> Line:
    frame = theme.SPINNER[int(time.monotonic() * 10) % len(theme.SPINNER)]
    return [Segment(frame + " ", theme.ACCENT), Segment(one_line(text), theme.DIM)]


def width_at(columns: int, depth: int) -> int:
    """Of a panel that is nested so deep."""
    return max(min(columns, theme.WIDEST) - 2 * depth, 12)


def nested(lines: list[Line], depth: int) -> list[Line]:
    return [[Segment("│ " * depth, theme.ACTION), *line] for line in lines] if depth else lines


def marked(mark: str, text: str, style: Style, width: int) -> list[Line]:
    return indent(text_lines(text, width - len(mark), style), Segment(mark, style))


def _dotted(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _status(result: Observation, cut: bool) -> str:
    show, seconds = f"/show {result.number}", wording.duration(result.seconds)
    return _dotted("failed" * (not result.ok), show * bool(cut and result.number), seconds * (result.seconds >= 0.05))


def _stands_for(diff: Diff, value: object) -> bool:
    """A diff's header names the file, and that argument stays."""
    header, _, hunks = str(diff.text).partition("\n@@")
    return isinstance(value, str) and bool(hunks) and ("\n" in value or (value in hunks and value not in header))


def _observed(result: Observation, width: int, fold: int) -> tuple[list[Line], bool]:
    """The panel's body, and whether something was left out."""
    body: list[Line] = []
    printed_cut = False
    if result.printed.strip() and printable(result.printed).strip() not in printable(result.text):
        body, printed_cut = _folded(overwritten(result.printed), width, fold, theme.DIM)
    lines, cut = _result(result, width, fold)
    body += lines
    if result.location:
        place, _, source = result.location.partition("\n")
        body += indent(text_lines(place, width - 3, theme.ACCENT), Segment("at ", theme.DIM))
        body += indent(text_lines(source.strip(), width - 3, theme.BOLD), Segment("   ")) if source else []
    return body, cut or printed_cut


def _result(result: Observation, width: int, fold: int) -> tuple[list[Line], bool]:
    if result.display is not None:
        try:
            lines, cut = display_lines(result.display, width, fold * _DISPLAY_FOLD)
        except (TypeError, ValueError, AttributeError) as error:  # a tool filled it with the wrong kind of value
            lines, cut = _folded(result.text, width, fold)
            return lines + text_lines(f"The tool's display cannot be drawn: {error}", width, theme.WARNING), cut
        if result.ok and fold:
            return lines, cut
        text, text_cut = _folded(result.text, width, fold)
        return [*lines, [], *text], cut or text_cut  # whole, it includes what the model was given
    if result.summary:
        return _folded(result.summary, width, fold)[0], True
    if not result.text.strip():
        return text_lines("(empty)", width, theme.DIM), False
    return _folded(result.text, width, fold)


def _folded(text: str, width: int, fold: int, style: Style | None = None) -> tuple[list[Line], bool]:
    return folded(text.rstrip().lstrip("\n"), width, fold, lambda part: text_lines(part, width, style))
