"""A chart as a picture, for a file or a page."""

import io
import math
import threading
import warnings
from contextlib import suppress
from datetime import datetime
from typing import Any

from agentcli.errors import UsageError, install_hint
from agentcli.events import Chart

_MOST_TICKS = 60
_settings_lock = threading.Lock()  # matplotlib's settings belong to the process


def image(chart: Chart, format: str) -> bytes:
    """`format` is "png" or "svg". Raises `UsageError` if it cannot be drawn here."""
    try:
        import matplotlib
        from matplotlib.figure import Figure

        families, missing = _fonts("".join([chart.title, *chart.series, *map(str, chart.x)]))
    except ImportError:
        raise UsageError(f"Pictures of charts need the data extra: {install_hint('data')}") from None
    if missing and format == "png":
        raise UsageError(f"No font here has {missing[:10]!r}. Install one that does, or save the chart as .svg.")
    settings: Any = {
        "font.family": families,
        "text.parse_math": False,  # "$5 to $9" is text
        "svg.fonttype": "none" if missing else "path",  # outlines look the same everywhere
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-6, 12),
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with _settings_lock, matplotlib.rc_context(settings), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(max(8, min(len(chart.x), _MOST_TICKS) / 4), 4.5), layout="constrained")
        _draw(figure.subplots(), chart)
        figure.savefig(out := io.BytesIO(), format=format, dpi=150)
    return out.getvalue()


def _draw(axes: Any, chart: Chart) -> None:
    x: list[Any] = []
    if chart.style != "bar":  # numbers and dates keep their distances
        with suppress(ValueError, TypeError):
            x = [each if isinstance(each, int | float) else datetime.fromisoformat(each) for each in chart.x]
    if len({isinstance(each, datetime) for each in x}) != 1:
        x, step = list(range(len(chart.x))), len(chart.x) // (_MOST_TICKS + 1) + 1
        labels = [text if len(text) < 30 else f"{text[:28]}…" for text in map(str, chart.x)][::step]
        is_crowded = max(map(len, labels), default=0) * len(labels) > 48
        axes.set_xticks(x[::step], labels, **({"rotation": 40, "ha": "right"} if is_crowded else {}))
    elif all(isinstance(each, int) for each in x):
        axes.xaxis.get_major_locator().set_params(integer=True)  # no year 2023.5
    elif isinstance(x[0], datetime):
        axes.figure.autofmt_xdate()
    drawn, width = [], 0.8 / max(len(chart.series), 1)
    for number, values in enumerate(chart.series.values()):
        y = [math.nan if value is None else value for value in values]
        if chart.style == "bar":
            drawn.append(axes.bar([at - 0.4 + width * (number + 0.5) for at in x], y, width))
        else:
            drawn += axes.plot(x, y, "o" if chart.style == "scatter" else "o-" if len(x) < 50 else "-", markersize=4)
    axes.set_title(chart.title, wrap=True)
    if len(drawn) > 1:
        axes.legend(drawn, list(chart.series))


def _fonts(text: str) -> tuple[list[str], str]:
    """The families that together have the text's characters, and the characters that none has."""
    from matplotlib import font_manager
    from pylopdf_fonts_zh_cn import sans_path  # servers often have no Chinese font

    families, missing = list[str](), {each for each in text if each.isprintable()} | {"0"}
    own = [font_manager.findfont("DejaVu Sans"), str(sans_path())]
    for path in [*own, *(each.fname for each in font_manager.fontManager.ttflist if each.weight == 400)]:
        with suppress(OSError, RuntimeError):
            font = font_manager.get_font(path)
            has = {each for each in missing if font.get_char_index(ord(each))}
            if has and "Last Resort" not in font.family_name:  # which draws a box for anything
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= has
        if not missing:
            break
    return families, "".join(sorted(missing))
