"""The process's real output streams and terminal, kept apart from whatever tools do to `sys.stdout`.

Also the reading of other programs' output.
"""

import functools
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple, TextIO

_MAY_GO_ON = bytes([ord("\r"), *range(0x80, 0x100)])  # may be the start of a line end or of a character
_MOST_HELD = 1_000_000

_lent_terminal: Callable[[], int] | None = None
_lender_in_background: Callable[[], bool] | None = None


class Streams(NamedTuple):
    out: TextIO
    err: TextIO


@functools.cache
def claim() -> Streams:
    """Private copies of stdout and stderr. From now on, anything else written to stdout goes to stderr."""
    sys.stdout.flush()
    out, err = (open(os.dup(fd), "w", encoding=encoding_of(fd), errors="replace") for fd in (1, 2))  # noqa: SIM115
    os.dup2(2, 1)
    return Streams(out, err)


def prepare_windows() -> None:
    """Makes stderr UTF-8 like stdout, and has the older console obey escape codes, as Windows Terminal does."""
    if sys.platform == "win32":
        import ctypes

        if isinstance(sys.stderr, io.TextIOWrapper):
            sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
        kernel, mode = ctypes.WinDLL("kernel32"), ctypes.c_ulong()
        for handle in (ctypes.c_void_p(kernel.GetStdHandle(number)) for number in (-11, -12)):  # stdout and stderr
            if kernel.GetConsoleMode(handle, ctypes.byref(mode)):
                kernel.SetConsoleMode(handle, mode.value | 4)  # ENABLE_VIRTUAL_TERMINAL_PROCESSING


def encoding_of(fd: int) -> str:
    """A terminal has the locale's encoding. Pipes and files get UTF-8, so that no character is lost."""
    if sys.platform == "win32":  # Python takes UTF-8 for a console, whatever its code page
        return "utf-8"
    encoding = os.device_encoding(fd) or "utf-8"
    return "utf-8" if encoding.lower() in ("ascii", "ansi_x3.4-1968") else encoding


def lend_terminal(opener: Callable[[], int], in_background: Callable[[], bool]) -> None:
    """For a process that runs on behalf of another, and so cannot open that one's terminal itself."""
    global _lent_terminal, _lender_in_background
    _lent_terminal, _lender_in_background = opener, in_background


def is_terminal_lent() -> bool:
    """If so, opening /dev/tty fails, here and in every program that is started from here."""
    return _lent_terminal is not None


def in_background(fd: int) -> bool:
    """Whether the terminal is the shell's or another job's for now, so that its keys and modes must be left alone."""
    try:
        if _lender_in_background:
            return _lender_in_background()
        return sys.platform != "win32" and os.tcgetpgrp(fd) != os.getpgrp()
    except OSError:  # not the controlling terminal
        return False


class Echo:
    """The terminal's own showing of typed keys. Only the one who turned it off turns it on again."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._modes: list[Any] | None = None

    def turn_off(self) -> None:
        if sys.platform != "win32" and not in_background(self._stream.fileno()):
            import termios

            with suppress(termios.error):
                if (modes := termios.tcgetattr(self._stream))[3] & termios.ECHO:
                    self._modes = list(modes)
                    modes[3] &= ~(termios.ECHO | termios.ICANON)  # with only echo off, terminals assume a password
                    termios.tcsetattr(self._stream, termios.TCSANOW, modes)

    def restore(self) -> None:
        modes, self._modes = self._modes, None
        if modes is not None and sys.platform != "win32":
            import termios

            with suppress(termios.error):
                termios.tcsetattr(self._stream, termios.TCSANOW, modes)


def open_terminal() -> int | None:
    """A new read-write descriptor of the user's terminal, even when stdin is a pipe. The caller closes it."""
    try:
        if _lent_terminal is not None:
            return _lent_terminal()
        return os.open("CONIN$" if sys.platform == "win32" else "/dev/tty", os.O_RDWR)
    except OSError:
        return None


def has_terminal() -> bool:
    if _lent_terminal:
        return True
    fd = open_terminal()
    if fd is not None:
        os.close(fd)
    return fd is not None


def output_of(pipe: IO[bytes]) -> Iterator[bytes]:
    """What a program writes, as it comes. On Windows, text is turned into UTF-8 with plain line ends."""
    chunks = iter(lambda: os.read(pipe.fileno(), 65536), b"")
    return filter(None, _as_utf8(chunks)) if sys.platform == "win32" else chunks


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Some programs write UTF-8 and others the system's code page, such as GBK, so each line is read by itself."""
    held = b""
    for chunk in chunks:
        data = held + chunk
        if b"\0" in data:  # UTF-16, or no text
            yield data
            yield from chunks
            return
        cut = len(data.rstrip(_MAY_GO_ON)) if len(data) < _MOST_HELD else len(data)
        held = data[cut:]
        yield _converted(data[:cut])
    yield _converted(held)


def _converted(data: bytes) -> bytes:
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8").replace("\r\n", "\n").encode()
    return "\n".join(map(_line, data.replace(b"\r\n", b"\n").split(b"\n"))).encode()


def _line(data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        # A short word in GBK may pass for UTF-8, but seldom with a character of three bytes.
        if max(text := data.decode("utf-8"), default="") >= "\u0800":
            return text
    return data.decode("oem", "replace")
