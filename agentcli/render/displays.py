"""Draws the typed displays that tools return."""

from collections.abc import Callable
from dataclasses import replace

from rich.segment import Segment

from agentcli.events import Chart, Checklist, Code, Diff, Display, Table
from agentcli.render import charts, code, tables, theme, wording
from agentcli.render.lines import Line, chop, indent, text_lines
from agentcli.render.text import one_line, revealed


def display_lines(display: Display, width: int, limit: int = 0) -> tuple[list[Line], bool]:
    """At most about `limit` rows or lines of it, or all with 0, and whether something was left out."""
    match display:
        case Table():
            rows = display.rows[: limit or None]
            texts = [["" if value is None else wording.value_text(value) for value in row] for row in rows]
            shown = [[_start(text, width if limit else 0) for text in row] for row in texts]
            lines = tables.text_table(list(map(str, display.columns)), shown, width)
            lines += text_lines(display.caption, width, theme.DIM) if display.caption else []
            if more := len(display.rows) - len(rows):
                return _noted(lines, f"… {wording.counted(more, 'more row')}", width)
            return _noted(lines, "" if shown == texts else "… long cells are cut", width)
        case Diff() | Code():
            language = display.language if isinstance(display, Code) else "diff"

            def draw(text: str) -> list[Line]:
                return chop(code.highlight(revealed(text).split("\n"), language), width)

            return folded(display.text.rstrip("\n"), width, limit, draw)
        case Chart():
            count = limit if limit and display.style == "bar" else len(display.x)
            if plotted := charts.plot(replace(display, x=display.x[:count]), width):
                more = len(display.x) - count
                return _noted(plotted, f"… {wording.counted(more, 'more row')}" * (more > 0), width)
            return display_lines(charts.as_table(display), width, limit)
        case Checklist():
            steps = (_step(item, n - display.done, width) for n, item in enumerate(display.items))
            return [line for step in steps for line in step], False


def folded(text: str, width: int, limit: int, draw: Callable[[str], list[Line]]) -> tuple[list[Line], bool]:
    """Its start and its end, and whether there is more between them."""
    start, middle, end = wording.fold(text, limit, width)
    lines, is_cut = _noted(draw(start), middle, width)
    return lines + draw(end) if is_cut else lines, is_cut


def checklist_line(plan: Checklist) -> list[Line]:
    """A mark for each step, and the one that is under way. Nothing once all are done."""
    try:
        current, ahead = one_line(plan.items[plan.done]), len(plan.items) - plan.done - 1
        marks = [Segment("✓" * plan.done, theme.SUCCESS), Segment("▸", theme.RUNNING), Segment("○" * ahead, theme.DIM)]
    except (IndexError, TypeError):
        return []
    return [[*marks, Segment(f" {plan.done + 1}/{len(plan.items)} ", theme.DIM), Segment(current, theme.BOLD)]]


def _noted(lines: list[Line], note: str, width: int) -> tuple[list[Line], bool]:
    return lines + text_lines(note, width, theme.DIM) * bool(note), bool(note)


def _start(text: str, characters: int) -> str:
    start, rest = wording.head(text, 3 if characters else 0, characters // 3)
    return start + "…" * bool(rest)


def _step(item: str, ahead: int, width: int) -> list[Line]:
    if ahead < 0:
        return indent(text_lines(item, width - 2, theme.DIM), Segment("✓ ", theme.SUCCESS))
    if ahead == 0:
        return indent(text_lines(item, width - 2, theme.BOLD), Segment("▸ ", theme.RUNNING))
    return indent(text_lines(item, width - 2), Segment("○ ", theme.DIM))
