"""Downloads files from the Hugging Face hub into its cache. It needs an extra that brings the hub's client."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import huggingface_hub
from tqdm import tqdm  # type: ignore[import-untyped]

_REPORT_SECONDS = 0.1


def download(repository: str, names: Iterable[str], report: Callable[[int, int], None]) -> list[Path]:
    """Calls `report(bytes written, bytes of the files begun)` as it goes, and at the end of each file."""
    done, total, reported = 0, 0, 0.0

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, **options: Any) -> None:
            nonlocal done, total
            super().__init__(disable=True)
            done, total = done + options.get("initial", 0), total + (options.get("total") or 0)

        def update(self, n: float | None = 1) -> None:
            nonlocal done, reported
            done += int(n or 0)
            if done >= total or time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                report(done, total)

        def update_transfer(self, n: float | None = 1) -> None:
            """Bytes on the wire, which `update` counts again once they are written."""

    return [Path(str(huggingface_hub.hf_hub_download(repository, name, tqdm_class=Bar))) for name in names]
