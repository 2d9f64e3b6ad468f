"""Bytes to text and back, for every file that people save."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentcli.errors import UsageError

# Those that people save in, each as its widest form. The first two win where others fit about as well.
_ENCODINGS = [
    "gb18030", "cp1252", "big5hkscs", "cp932", "euc_jis_2004", "cp949", "cp1251", "koi8-r", "cp1250", "cp1253",
    "cp1254", "cp1255", "cp1256", "cp874", "utf-8",
]  # fmt: skip
_CLEAR_LEAD = 2  # times the confidence in the next encoding
_NOISE = 0.01  # a confidence that any bytes may reach
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be"]  # kept apart, as almost any GBK text would pass for one
_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")


class Decoded(NamedTuple):
    text: str  # without a byte-order mark
    encoding: str
    bom: bool
    rivals: tuple[str, ...] = ()  # other encodings that the bytes may as well be in
    warning: str = ""  # for the reader, if one of those gives another text


def read_bytes(data: bytes) -> Decoded | None:
    """None for data that is no text."""
    is_wide = b"\0" in data or data.startswith(_MARKS)
    if not is_wide:
        with suppress(UnicodeDecodeError):  # most files: spare start-up the import
            return Decoded(data.decode("utf_8_sig"), "utf_8", data.startswith(codecs.BOM_UTF8))
    import chardet

    # The library looks at the start only, which could miss the one Chinese line of a long file.
    telling = data if is_wide else b"\n".join(line for line in data.split(b"\n") if not line.isascii())
    encodings = _WIDE_ENCODINGS if is_wide else _ENCODINGS
    fallback = None if is_wide else "cp1252"  # the library warns of one that is not among the encodings
    guesses = chardet.detect_all(
        telling, ignore_threshold=True, include_encodings=encodings, no_match_encoding=fallback, compat_names=False
    )
    scores = {name: each["confidence"] for each in guesses if (name := each["encoding"]) and _fits(data, name)}
    if guesses[0]["encoding"] not in scores:  # text with invalid bytes, which a worse guess would only hide
        return None
    best = max(scores.values())
    close = [name for name, score in scores.items() if score * _CLEAR_LEAD >= best]
    encoding = next((name for name in _ENCODINGS[:2] if name in close), close[0])
    rivals = tuple(name for name, score in scores.items() if name != encoding and score * _CLEAR_LEAD + _NOISE >= best)
    text = data.decode(encoding)
    other = next((name for name in rivals if data.decode(name) != text), None)
    warning = f"The encoding is a guess: read as {encoding}, but it may be {other}. Save the file as UTF-8 to be sure."
    name, bom = encoding.replace("-", "_"), data.startswith(_MARKS)
    return Decoded(text.removeprefix("\ufeff"), name, bom, rivals, warning if other else "")


def _fits(data: bytes, encoding: str) -> bool:
    try:
        return "\0" not in data.decode(encoding)
    except UnicodeDecodeError:
        return False


def write_like(text: str, original: Decoded, is_big_endian: bool) -> bytes:
    """Raises `ValueError`, with the reason, unless the bytes are right in every encoding that the file may be in."""
    encoding = original.encoding
    if encoding == "utf_16":
        encoding += "_be" if is_big_endian else "_le"
    try:
        data = ("\ufeff" * original.bom + text.removeprefix("\ufeff")).encode(encoding)
    except UnicodeEncodeError as error:
        raise ValueError(f"the file's encoding, {encoding}, cannot hold {error.object[error.start]!a}") from None
    if original.rivals:
        # ASCII is the same in all of them, and a stretch that the file had gets its own bytes back.
        new = "".join(set(_NOT_ASCII.findall(text)) - set(_NOT_ASCII.findall(original.text)))
        for rival in original.rivals:
            if new.encode(encoding).decode(rival, "replace") != new:
                raise ValueError(f"the file may be in {encoding} or in {rival}. Convert it to UTF-8 first")
    return data


def read_text(path: Path) -> str:
    """The text of a file that the user named, with plain line ends."""
    try:
        decoded = read_bytes(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if decoded is None:
        raise UsageError(f"{path} is not a text file. Save it as UTF-8.")
    return decoded.text.replace("\r\n", "\n").replace("\r", "\n")


def lines_of(path: Path) -> Iterator[str]:
    """As `read_text`, but a large UTF-8 file is never in memory whole."""
    with path.open(encoding="utf_8_sig") as file:
        try:
            is_utf8 = not any("\0" in line for line in file)
        except UnicodeDecodeError:
            is_utf8 = False
        file.seek(0)
        yield from file if is_utf8 else read_text(path).split("\n")


def overwritten(output: str) -> str:
    """What is left of a program's output once each carriage return has started its line again."""
    if "\r" not in output:
        return output
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
