"""How a tool's result has changed."""

import difflib
import json
from contextlib import suppress

_MOST_LINES = 2000  # compared in detail, as that can cost the square of their number
_AROUND = 3


def difference(before: str, after: str) -> str:
    """The lines of a unified diff, or "" for equal texts. JSON is laid out first, so that the changed value shows."""
    if before == after:
        return ""
    old, new = _lines(before), _lines(after)
    if old == new:
        old, new = before.split("\n"), after.split("\n")
    shorter = min(len(old), len(new))
    start = max(next((n for n in range(shorter) if old[n] != new[n]), shorter) - _AROUND, 0)
    end = start + _MOST_LINES
    lines = difflib.unified_diff(old[start:end], new[start:end], "before", "now", lineterm="", n=_AROUND)
    # Their line numbers would be those of the window.
    shown = ["@@" if line.startswith("@@") else line for line in lines]
    return "\n".join(shown + ["@@ later lines were not compared"] * (old[end:] != new[end:]))


def _lines(text: str) -> list[str]:
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    return text.split("\n")
