"""Reads the words in a picture of a page, with the models that come in the package rapidocr."""

from functools import cache
from importlib.util import find_spec
from typing import Any

from agentcli.documents.layout import Box, PageWord


def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def recognise(pixels: Any, scale: float) -> list[PageWord]:
    """`pixels` is a BGR array with `scale` pixels to a point. Each `PageWord` is a whole stretch of text."""
    result = _engine()(pixels)
    words = []
    for text, corners in zip(result.txts or (), result.boxes if result.txts else (), strict=True):
        left, top = (corners.min(axis=0) / scale).tolist()
        right, bottom = (corners.max(axis=0) / scale).tolist()
        margin = min(bottom - top, right - left) / 6  # which the detector leaves around the text
        words.append(PageWord(text, Box(left + margin, top + margin, right - margin, bottom - margin), " "))
    return words


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR  # type: ignore[import-untyped, import-not-found, unused-ignore]

    return RapidOCR(params={"Global.log_level": "critical"})
