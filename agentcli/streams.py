"""The process's real output streams and terminal, kept apart from whatever tools do to `sys.stdout`."""

import functools
import os
import sys
from collections.abc import Callable
from typing import NamedTuple, TextIO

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
