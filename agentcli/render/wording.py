"""The phrases and the folding that panels and plain lines share."""

import json
import re

from agentcli.events import Action, Done, Observation, Progress
from agentcli.render.text import one_line

INCOMPLETE = "The text above was interrupted."
RECOVERED = "recovered from text"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 60 else f"{int(seconds // 60)}m {int(seconds % 60):02}s"


def dollars(cost: float) -> str:
    return "<$0.0001" if 0 < cost < 0.0001 else f"${cost:.4f}"


def numbered(word: str, call: Action | Observation) -> str:
    return f"{one_line(word)} #{call.number}" if call.number else one_line(word)


def value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def fenced(text: str, language: str) -> str:
    """As a Markdown code block, whatever it holds."""
    fence = "`" * (max(map(len, re.findall("```+", text)), default=2) + 1)
    return "\n".join([fence + language, text.removesuffix("\n"), fence])


def footer(done: Done) -> str:
    parts = [counted(done.steps, "step"), duration(done.seconds)]
    if done.input_tokens or done.output_tokens:
        parts.append(f"{done.input_tokens:,} tokens in, {done.output_tokens:,} out")
    if done.cost is not None:
        parts.append(dollars(done.cost))
    return " · ".join(parts)


def amount(progress: Progress) -> str:
    if progress.unit == "bytes":
        return f"{progress.done / 1e6:,.0f}/{progress.total / 1e6:,.0f} MB"
    return f"{progress.done:,}/{progress.total:,}"


def head(text: str, lines: int, width: int) -> tuple[str, str]:
    """About as much of the start as fills `lines` lines, and the rest. With `lines` 0, nothing is cut."""
    if not lines:
        return text, ""
    start = "\n".join(text[: lines * width].split("\n")[:lines])
    return start, text[len(start) :].removeprefix("\n")


def fold(text: str, lines: int, width: int) -> tuple[str, str, str]:
    """The start, a phrase for the middle, and the end, which gets more room: a command's outcome is there."""
    start, rest = head(text, lines and max(lines * 3 // 8, 1), width)
    last = max(lines - lines * 3 // 8, 1)
    end = "\n".join(rest[-last * width :].split("\n")[-last:])
    middle = rest[: len(rest) - len(end)].removesuffix("\n")
    if (count := middle.count("\n") + 1) == 1 and len(middle) <= width:  # the phrase would take as much room
        return text, "", ""
    return start, "… " + (counted(count, "more line") if count > 1 else counted(len(middle), "more character")), end
