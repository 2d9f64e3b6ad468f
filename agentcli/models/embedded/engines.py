"""The two builds of llama.cpp's server that can run a model: the wheel's, and a `llama-server` program."""

from __future__ import annotations

import ctypes
import json
import math
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from typing import Any

from agentcli.events import Json

_CACHE_MIB = 1024  # for the prompts of other conversations; llama.cpp would take 8 GB
_BATCH = 128  # tokens read between two reports of progress, and before Ctrl-C takes effect


def request(address: str, key: str, route: str, body: Json | None = None) -> Any:
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    asked = urllib.request.Request(address + route, json.dumps(body).encode() if body else None, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked, timeout=300) as reply:
        return json.load(reply)


def measure(address: str, key: str) -> Json:
    """Tokens a second, by the server's own clock. The first request only brings the weights into memory."""
    for read, written in ((2, 1), (64, 9)):
        body = {"prompt": [100] * read, "n_predict": written, "ignore_eos": True, "cache_prompt": False}
        timings = request(address, key, "/completion", body | {"grammar": "root ::= [a-z ]+"})["timings"]
    return {"reading": timings["prompt_per_second"], "writing": timings["predicted_per_second"]}


class Wheel:
    """Runs in this process, until it ends."""

    name = "xllamacpp"

    def __init__(self, options: Json) -> None:
        import xllamacpp  # type: ignore[import-untyped]

        self.key = secrets.token_urlsafe(32)
        params = xllamacpp.CommonParams()
        params.model.path = options["file"]
        params.model_alias = {options["label"]}
        params.hostnames = ["127.0.0.1"]
        params.api_keys = [self.key]
        params.n_ctx = options["context_window"]
        params.n_batch = params.n_ubatch = _BATCH
        params.cache_ram_mib = _CACHE_MIB
        params.slot_save_path = options["prompts"] + os.sep
        params.ui = params.endpoint_slots = params.warmup = False
        params.verbosity = 2  # warnings and errors
        params.sleep_idle_seconds = _sleep_seconds(options)
        if threads := _threads(options):
            params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
        self._server = xllamacpp.Server(params)
        self.address: str = self._server.listening_address

    def is_alive(self) -> bool:
        return True

    def stop(self) -> None:
        """An orderly shutdown would wait for a reply that nobody reads."""


class Program:
    """Runs as a child. Raises `OSError` if it does not start."""

    def __init__(self, options: Json) -> None:
        self.name, self.key = options["program"], secrets.token_urlsafe(32)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}"
        values = {
            "--model": options["file"],
            "--alias": options["label"],
            "--host": "127.0.0.1",
            "--port": port,
            "--ctx-size": options["context_window"],
            "--parallel": 1,
            "--batch-size": 2 * _BATCH,  # it may have a GPU
            "--cache-ram": _CACHE_MIB,
            "--slot-save-path": options["prompts"],
            "--sleep-idle-seconds": _sleep_seconds(options),
            "--threads": _threads(options) or -1,
        }
        flags = ["--jinja", "--no-webui", "--no-slots", "--no-warmup"]
        self._child = subprocess.Popen(
            [self.name, *flags, *(str(word) for pair in values.items() for word in pair)],
            env=os.environ | {"LLAMA_API_KEY": self.key},  # other users can read a command line
            preexec_fn=_end_with_parent if sys.platform == "linux" else None,
        )
        deadline = time.monotonic() + 600
        while self.is_alive() and time.monotonic() < deadline:
            with suppress(OSError):
                request(self.address, self.key, "/props")
                return
            time.sleep(0.05)
        self.stop()
        raise OSError(f"{self.name} did not start")

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(1, signal.SIGTERM)  # PR_SET_PDEATHSIG


def _sleep_seconds(options: Json) -> int:
    """A chat that is left open keeps the process, but not the model's memory."""
    return math.ceil(options["idle_seconds"]) if 0 < options["idle_seconds"] < 2**31 else -1


def _threads(options: Json) -> int:
    """0 leaves it to llama.cpp, which counts the machine's cores even inside a container."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return int(options["threads"] or (allowed if allowed < (os.cpu_count() or 0) else 0))
