"""Loads files, and remembers how each stood when the model last saw it."""

import hashlib
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from agentcli.plugin import Context, ToolError, decode, read_document

_READ_WHOLE, _SAMPLE = 100_000, 8192  # bytes


def load(path: Path, ctx: Context) -> bytes:
    largest = ctx.config["largest_megabytes"]
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{path} is a folder. Use list_files to see what is in it.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{path} is a pipe, socket or device, not an ordinary file.")
        if status.st_size > largest * 1_000_000:
            raise ToolError(f"{path} is over {largest} MB. Use the shell's head, tail or grep on it.")
        return path.read_bytes()
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None


def may_be_text(path: Path) -> bool:
    """Whether it is a file, and not a large one whose start shows that it is binary."""
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            return False
        if status.st_size > _READ_WHOLE:
            with path.open("rb") as file:
                return b"\0\0\0\0" not in file.read(_SAMPLE)  # UTF-16 has nulls too, but no such run
    except OSError:
        return os.path.isfile(path)  # `load` then says what is wrong
    return True


@contextmanager
def locked(path: Path, ctx: Context) -> Iterator[None]:
    """Keeps other runs from changing the file between our reading and our writing it."""
    if sys.platform == "win32":  # where an open file cannot be replaced
        from filelock import FileLock

        ctx.data_folder.mkdir(parents=True, exist_ok=True)
        with FileLock(ctx.data_folder / "files.lock"):
            yield
        return
    import fcntl

    while os.path.isfile(path) and os.access(path, os.R_OK | os.W_OK):
        with open(path, "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if ctx.cancelled.wait(0.01):
                    raise ToolError(f"Another program has locked {path}. Nothing was written.") from None
                continue
            except OSError:  # a file system with no locks
                break
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # else the last holder has replaced it
                yield
                return
    yield


def text_of(path: Path, data: bytes, warn: Callable[[str], object] | None = None) -> str:
    try:
        return decode(data, warn)
    except ToolError:
        raise ToolError(f"{path} holds {len(data):,} bytes of binary data, or of text with invalid bytes.") from None


def text_to_show(path: Path, data: bytes, warn: Callable[[str], object] | None = None) -> str:
    """A log that was cut inside a character can be read, though it could not be written back."""
    try:
        return text_of(path, data, warn)
    except ToolError:
        if b"\0" in data or (text := data.decode("utf-8", "replace")).count("\ufffd") > max(2, len(text) // 100):
            raise
        return text


def document_text(path: Path, data: bytes, ctx: Context, warnings: list[str]) -> str:
    """The last document is kept, so that it is not read again for each page."""
    digest = hashlib.sha256(data).digest()
    last: tuple[bytes, str, list[str]] = ctx.state.get("files.document", (b"", "", []))
    if last[0] != digest:
        notes: list[str] = []
        last = ctx.state["files.document"] = digest, read_document(data, path.name, notes.append), notes
    warnings += last[2]
    return last[1] and last[1] + "\n"


def with_plain_ends(text: str) -> str:
    if "\r" not in text:  # far quicker to find than a pair
        return text
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, it counts as editors and grep do."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + [last] * bool(last)


def note_seen(path: Path, data: bytes, ctx: Context) -> None:
    ctx.state[f"seen.file {path}"] = hashlib.sha256(data).digest()


def require_unchanged(path: Path, data: bytes, ctx: Context) -> None:
    """A file that was never seen counts as seen now, so that a change after its preview is noticed too."""
    key, digest = f"seen.file {path}", hashlib.sha256(data).digest()
    # Of a resumed session's earlier runs, only the time is known. A file moved into place has a new ctime alone.
    seen_at = None if key in ctx.state else ctx.last_used(path)
    is_newer = seen_at is not None and max(path.stat().st_mtime, path.stat().st_ctime) > seen_at
    if is_newer or ctx.state.setdefault(key, digest) != digest:
        raise ToolError(f"{path} has changed since you last saw it, so nothing was written. Read it again first.")
