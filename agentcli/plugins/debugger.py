"""pdb inside a tool. It has the terminal from its first prompt until the user continues or the call ends."""

from __future__ import annotations

import bdb
import functools
import os
import pdb
import sys
import traceback
from types import FrameType, SimpleNamespace
from typing import Any

from agentcli.plugins.failures import is_authors, reason
from agentcli.plugins.threads import Call, Console, current

_NO_TERMINAL = "The debugger was skipped, as there is no terminal.\n"


class _Debugger(pdb.Pdb):
    def __init__(self, call: Call, console: Console) -> None:
        stream: Any = SimpleNamespace(readline=console.readline, write=console.write, flush=lambda: None)
        # A .pdbrc in the working folder could be a stranger's.
        super().__init__(stdin=stream, stdout=stream, nosigint=True, readrc=False)
        self.call, self.console = call, console

    def stop_here(self, frame: FrameType) -> bool:
        return not self.call.over and is_authors(frame) and super().stop_here(frame)

    def setup(self, frame: FrameType | None, trace: Any) -> None:
        """Starts at the author's deepest frame, not inside the library that raised."""
        super().setup(frame, trace)
        own = [index for index, (each, _) in enumerate(self.stack) if is_authors(each)]
        if own:
            self.stack = self.stack[own[0] :]
            self.curindex = own[-1] - own[0]
            self.curframe = self.stack[self.curindex][0]
            if "curframe_locals" in vars(self):  # a copy that pdb keeps before Python 3.14
                self.curframe_locals = self.curframe.f_locals

    def interaction(self, frame: FrameType | None, trace: Any) -> None:
        if self.console.take():
            super().interaction(frame, trace)
        else:
            self.set_continue()

    def set_continue(self) -> None:
        super().set_continue()
        self.console.give_back()

    def do_quit(self, arg: str) -> bool:
        self.set_quit()
        return True

    do_q = do_exit = do_EOF = do_quit


def stop_at(call: Call, frame: FrameType) -> None:
    """What breakpoint() does."""
    if os.environ.get("PYTHONBREAKPOINT") != "0" and (debugger := _open(call)):
        call.at_end.append(lambda: sys.settrace(None))
        debugger.set_trace(frame)


@functools.cache
def route_set_trace() -> None:
    """Inside a call, pdb.set_trace() then does as breakpoint() does."""
    usual = pdb.set_trace

    def set_trace(**options: Any) -> None:
        if call := current():
            return stop_at(call, sys._getframe(1))
        usual(**options)

    vars(pdb)["set_trace"] = set_trace


def examine(call: Call, error: BaseException) -> None:
    """What --pdb does."""
    sys.settrace(None)
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    if any(map(is_authors, frames)) and (debugger := _open(call)):
        debugger.message(reason(error))
        debugger.reset()
        try:
            debugger.interaction(None, error.__traceback__)
        except bdb.BdbQuit:
            return


def _open(call: Call) -> _Debugger | None:
    if not call.console or not call.console.take():
        call.write(_NO_TERMINAL)
        return None
    call.at_end.append(call.console.give_back)
    return _Debugger(call, call.console)
