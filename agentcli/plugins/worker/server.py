"""The inside of a worker. It loads and runs plugins as agentcli itself does, and ends when its pipe closes."""

from __future__ import annotations

import functools
import json
import os
import queue
import site
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agentcli import shutdown
from agentcli.events import Display, Json
from agentcli.plugin import Context, Result, ToolError
from agentcli.plugins import capture, failures, threads
from agentcli.plugins.importing import Imported, forget_outside_modules, import_unit
from agentcli.plugins.namespace import Namespace
from agentcli.plugins.running import Request, as_text, perform, plain_display
from agentcli.plugins.threads import Call
from agentcli.plugins.worker import limits
from agentcli.plugins.worker.pipes import Pipes, attempt, settled


class _Agent:
    """Stands for one call's `Host` and `Console`: each of their methods is run by agentcli."""

    def __init__(self, pipes: Pipes, number: int, tool: str, pdb: bool) -> None:
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.cancelled = threading.Event()
        self._pipes, self._number, self._one_question = pipes, number, threading.Lock()
        self.call = Call(self.write, tool, _Console(self), pdb)

    def ask(self, target: str, method: str, *args: Any) -> Any:
        with self._one_question:
            self._pipes.send(self._number, "ask", (target, method, args))
            return settled(self.replies.get())

    def __getattr__(self, method: str) -> Any:
        return functools.partial(self.ask, "host", method)

    def write(self, text: str) -> None:
        self._pipes.send(self._number, "write", str(text))

    def approve(self, reason: str, preview: Display | None, pattern: str) -> None:
        self.ask("host", "approve", reason, plain_display(preview), pattern)

    @contextmanager
    def hold(self) -> Iterator[None]:
        self.ask("hold", "start")
        try:
            yield
        finally:
            self.ask("hold", "end")


class _Console:
    def __init__(self, agent: _Agent) -> None:
        self._agent = agent

    def __getattr__(self, method: str) -> Any:
        return functools.partial(self._agent.ask, "console", method)


class _Context(Context):
    @property
    def config_folder(self) -> Path:
        """Finding it takes a library that this Python may lack."""
        host: Any = self.host
        return Path(host.ask("context", "config_folder"))


class Worker:
    def __init__(self, folder: str) -> None:
        self._pipes = Pipes(open(os.dup(0), "rb"), open(os.dup(1), "wb"))  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        capture.install()
        self._space = Namespace.open(folder)
        self._plugins: dict[int, Imported] = {}
        self._agents: dict[int, _Agent] = {}
        self._state: dict[str, Any] = {}

    def serve(self) -> None:
        shutdown.guard(report_crashes=False)  # agentcli sees them, and goes on
        for number, kind, value in self._pipes:
            if kind == "exit":
                break
            if kind in ("load", "perform"):
                self._agents[number] = _Agent(self._pipes, number, *value[:2])
                work = functools.partial(getattr(self, f"_{kind}"), self._agents[number], *value[2:])
                threads.start(functools.partial(attempt, work)).add_done_callback(functools.partial(self._end, number))
            elif kind == "reset":
                self._reset(value)
            elif (agent := self._agents.get(number)) and kind == "reply":
                agent.replies.put(value)
            elif agent:
                agent.cancelled.set()
                agent.call.abandon()
        shutdown.finish()
        os._exit(0)

    def _reset(self, environment: dict[str, str]) -> None:
        """As a new worker would be, but with its libraries imported."""
        os.environ.clear()
        os.environ.update(environment)
        forget_outside_modules()
        self._space.close()
        self._space, self._plugins, self._state = Namespace.open(self._space.folder), {}, {}

    def _end(self, number: int, done: Any) -> None:
        del self._agents[number]
        if error := attempt(lambda: self._pipes.send(number, "reply", done.result())):
            self._pipes.send(number, "reply", error)

    def _load(self, agent: _Agent, key: int, unit: tuple[Any, ...], remedy: str) -> Json:
        failures.set_install_remedy(remedy)
        packages = [folder for folder in site.getsitepackages() if folder in sys.path]
        try:
            imported = self._plugins[key] = import_unit(agent.call, self._space, *unit)
            limits.check_tools(imported.tools)
            for name in imported.extensions:
                raise limits.refusal(str(imported.module.__file__), f"`{name}`")
        except failures.Unloadable as error:
            raise failures.Unloadable(str(error), [*error.files, *packages]) from None
        return imported.to_json() | {"outside": imported.outside + packages}

    def _perform(self, agent: _Agent, key: int, sent: Json) -> tuple[Any, Any]:
        """Only plain values go back, since agentcli cannot import this plugin's classes."""
        context = _Context(agent, state=self._state, cancelled=agent.cancelled, **sent.pop("context"))
        request = Request(context=context, **sent)
        content, artifact = perform(agent.call, self._plugins[key].tool(agent.call.tool), request)
        if failures.is_a(content, "langchain_core.messages.tool", "ToolMessage"):
            if content.status == "error":
                raise ToolError(str(content.text))
            content, artifact = content.content, content.artifact
        if not all(isinstance(each, str | dict) for each in (content if isinstance(content, list) else [content])):
            raise limits.refusal(agent.call.tool, "a Command")
        is_ours = isinstance(artifact, Result | Display | None)
        return content, artifact if is_ours else json.loads(as_text([artifact]))[0]
