"""Bytes to text, for every file that people save."""

import codecs
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentcli.errors import UsageError

# A short list keeps the guess reliable on short files.
# GB18030 covers GBK; with Big5 listed, short GBK files are misread.
_ENCODINGS = ["gb18030", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]  # kept apart, as almost any GBK text would pass for one
_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Decoded(NamedTuple):
    text: str  # without a byte-order mark
    encoding: str
    bom: bool


def read_bytes(data: bytes) -> Decoded | None:
    """None for data that is no text."""
    is_wide = b"\0" in data or data.startswith(_MARKS)
    if not is_wide:
        with suppress(UnicodeDecodeError):  # most files: spare start-up the import
            return Decoded(data.decode("utf_8_sig"), "utf_8", data.startswith(codecs.BOM_UTF8))
    import chardet

    # The library looks at the start only, which could miss the one Chinese line of a long file.
    telling = data if is_wide else b"\n".join(line for line in data.split(b"\n") if not line.isascii())
    encodings, fallback = (_WIDE_ENCODINGS, None) if is_wide else (_ENCODINGS, "cp1252")
    guess = chardet.detect(telling, include_encodings=encodings, no_match_encoding=fallback, compat_names=False)
    with suppress(UnicodeDecodeError):
        if (encoding := guess["encoding"]) and "\0" not in (text := data.decode(encoding)):
            return Decoded(text.removeprefix("\ufeff"), encoding.replace("-", "_"), data.startswith(_MARKS))
    return None


def read_text(path: Path) -> str:
    """The text of a file that the user named, with plain line ends."""
    try:
        decoded = read_bytes(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if decoded is None:
        raise UsageError(f"{path} is not a text file. Save it as UTF-8.")
    return decoded.text.replace("\r\n", "\n").replace("\r", "\n")
