"""Finds the running server for a model, or starts one (serve.py) and waits for it."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

from filelock import AsyncFileLock

from agentcli.errors import AgentError
from agentcli.events import Emit, Json, Progress
from agentcli.models.embedded.state import State, servers_folder
from agentcli.saving import make_private


@dataclass(frozen=True)
class EmbeddedServer:
    url: str  # ends in /v1
    key: str = field(repr=False)
    model: str
    context_window: int
    engine: str  # "xllamacpp", or the path of a llama-server
    folder: Path  # this server's
    prompts: Path  # where it saves the prompts that it has read
    weights: str  # tells this model's saved prompts from another's
    idle_seconds: float


async def running(file: Path, label: str, options: Json, idle_seconds: float, emit: Emit) -> EmbeddedServer:
    """`options` are `threads`, `context_window` and `program`, which is "" or a llama-server to try."""
    weights = _digest(str(file), file.stat().st_mtime_ns)
    prompts = make_private(servers_folder() / "prompts")
    options = options | {"file": str(file), "label": label, "prompts": str(prompts)}
    if program := options["program"]:
        options["race"] = str(servers_folder() / f"{_digest(weights, options, os.stat(program).st_mtime_ns)}.json")
    owner = 0 if idle_seconds else os.getpid()  # a server that ends with this run is not shared
    state = State(make_private(servers_folder() / _digest(weights, options, owner)))
    state.lease()
    if not (found := state.read()):
        emit(Progress(f"Loading {label}", 0, 1))
        # One run starts it at a time. A spare server would wait for the lock, and take over after `agentcli stop`.
        async with AsyncFileLock(state.folder / "start.lock", run_in_executor=False):
            found = await _started(state, options | {"idle_seconds": idle_seconds})
        emit(Progress(f"Loading {label}", 1, 1))
    url, key, window, engine = (found[name] for name in ("url", "key", "context_window", "engine"))
    return EmbeddedServer(url, key, label, window, engine, state.folder, prompts, weights, idle_seconds)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


async def _started(state: State, options: Json) -> Json:
    child = None
    while not (found := state.read()):
        if found is None and child and child.returncode:
            lines = state.log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
            cause = "\n".join([line for line in lines if " E " in line][:3] or lines[-3:])
            raise AgentError(
                f"Cannot load {options['file']} (code {child.returncode}). It may be damaged, or too large for this "
                f"machine's memory; a smaller 'local.context_window' needs less. From {state.log}:\n{cause}"
            )
        if found is None and (child is None or child.returncode == 0):  # 0: it gave way to another server
            child = _spawn(state, options)
        await asyncio.sleep(0.05)
    return found


def _spawn(state: State, options: Json) -> subprocess.Popen[bytes]:
    detached = 0
    if sys.platform == "win32":
        detached = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    with state.log.open("ab") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.serve", str(state.folder), json.dumps(options)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=state.folder.parent,
            start_new_session=True,
            creationflags=detached,
        )
    threading.Thread(target=child.wait, daemon=True).start()
    return child
