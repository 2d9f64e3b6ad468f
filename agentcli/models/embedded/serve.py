"""The detached process that runs llama.cpp's server. It exits `idle_seconds` after its last user has."""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from pathlib import Path

from filelock import Timeout

from agentcli.events import Json
from agentcli.models.embedded.engines import Program, Wheel, measure, request
from agentcli.models.embedded.state import State

_POLL_SECONDS = 0.2


def main(folder: str, written: str) -> None:
    state, options = State(Path(folder)), json.loads(written)
    try:
        state.lock.acquire(timeout=1)  # others hold it for an instant, to see whether a server does
    except Timeout:
        return
    state.write({})
    os.ftruncate(sys.stderr.fileno(), 0)
    # OpenMP's threads spin while they wait for each other, which starves the one they wait for on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    engine = _faster(options) if options["program"] else Wheel(options)
    try:
        # May be less than was asked for, since the model has its own limit.
        window = request(engine.address, engine.key, "/props")["default_generation_settings"]["n_ctx"]
        found = {"url": f"{engine.address}/v1", "key": engine.key, "context_window": window, "engine": engine.name}
        found["pid"] = os.getpid()
        if state.file.exists():
            state.write(found)
            _wait_until_unwanted(state, engine, found, options["idle_seconds"])
    finally:
        engine.stop()
    if not options["idle_seconds"] and not state.is_leased():
        shutil.rmtree(state.folder, ignore_errors=True)
    os._exit(0)


def _faster(options: Json) -> Wheel | Program:
    """Both are timed once for each model and program. A program that cannot run the model loses."""
    record = Path(options["race"])
    try:
        if record.exists():
            return Program(options) if json.loads(record.read_bytes())["program_wins"] else Wheel(options)
        program = Program(options)
        try:
            speeds = {"program": measure(program.address, program.key)}
        finally:
            program.stop()
    except (OSError, ValueError, KeyError):
        return Wheel(options)
    wheel = Wheel(options)
    speeds["wheel"] = measure(wheel.address, wheel.key)
    # A step reads about as many new tokens as it writes.
    seconds = {name: 1 / speed["reading"] + 1 / speed["writing"] for name, speed in speeds.items()}
    wins = seconds["program"] < seconds["wheel"]
    record.write_text(json.dumps(speeds | {"program_wins": wins}))
    if wins:
        os._exit(0)  # only this unloads the wheel's copy. The run that waits starts another server.
    return wheel


def _wait_until_unwanted(state: State, engine: Wheel | Program, found: Json, idle_seconds: float) -> None:
    used = time.monotonic()
    while state.file.exists() and engine.is_alive():
        if state.is_leased():
            used = time.monotonic()
        elif time.monotonic() - used >= idle_seconds:
            state.file.unlink(missing_ok=True)
            if not state.is_leased():
                return
            state.write(found)  # a user came in between, and may have read the address
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
