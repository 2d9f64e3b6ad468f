"""The values of a result as JSON and as text."""

import json
import math
from decimal import Decimal
from typing import Any

_LONGEST_CELL = 500


def plain(value: Any, longest: int = _LONGEST_CELL) -> Any:
    """A JSON value."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return int(value)
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, float) and math.isfinite(value):
        rounded = float(f"{value:.15g}")  # 0.1 + 0.2 shows as 0.3
        return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list) else str(value)
    return text if len(text) <= longest else f"{text[:longest]}… ({len(text)} characters)"


def as_text(rows: list[list[Any]]) -> str:
    def cell(value: Any) -> str:
        return "NULL" if value is None else str(value).replace("|", r"\|").replace("\r", "").replace("\n", r"\n")

    return "\n".join(" | ".join(map(cell, row)) for row in rows)
