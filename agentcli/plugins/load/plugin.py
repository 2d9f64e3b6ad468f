"""One version of one plugin: described from the cache where it can be, and loaded when it is first called."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from agentcli.events import Emit, Json
from agentcli.plugin import Context, ToolError
from agentcli.plugins.base import Outcome, Tool
from agentcli.plugins.describe.definition import spec_from
from agentcli.plugins.functions import Part, threaded
from agentcli.plugins.load.cache import Cache
from agentcli.plugins.load.contents import Contents
from agentcli.plugins.load.runners import Runner
from agentcli.plugins.run.call import Call

IMPORT_SECONDS = 60.0


@dataclass
class Shared:
    """What all plugins of one source have in common."""

    source: str
    cache: Cache
    contents: Contents
    emit: Emit
    pdb: bool
    build: bool


class Plugin:
    def __init__(self, name: str, path: str, version: str, runner: Runner, shared: Shared) -> None:
        """Raises `ToolError` if it cannot be described."""
        self.name, self.path, self.version, self.runner, self._shared = name, path, version, runner, shared
        self.tools: list[Tool] = []
        self.outside: dict[str, str] = {}  # files beyond its folder that it imports, and their digests
        self._read: dict[str, str] = {}  # data files: an edit voids the cache, but reloads nothing, as tools write them
        self._described: list[Json] = []
        self._loaded: Json | None = None
        cached = None if shared.build and not runner.is_ready() else shared.cache.get(f"tools of {name}", version)
        if cached and shared.contents.digests(files := cached["outside"] | cached["read"]) == files:
            self.outside, self._read = cached["outside"], cached["read"]
            self._offer(cached["tools"])
        elif (outline := runner.outline()) is not None:
            self._offer(outline)
        else:
            self._learn(self._load_unseen())

    def _load_unseen(self) -> Json:
        from agentcli.plugins.run.threads import result_of, start

        call = Call(lambda text: None)
        try:
            return result_of(start(lambda: self.runner.load(call, None)), IMPORT_SECONDS)
        except TimeoutError:
            call.abandon()
            raise ToolError(
                f"{self.path}: importing it took over {IMPORT_SECONDS:g} s. Do slow work inside a tool"
            ) from None

    def _learn(self, loaded: Json) -> None:
        """What the code says of itself replaces what the cache or its source said."""
        if loaded is not self._loaded:
            self._loaded = loaded
            self.outside = self._shared.contents.digests(loaded["outside"])
            if loaded["read"] is not None:
                self._read = self._shared.contents.digests(loaded["read"])
            entry = loaded | {"outside": self.outside, "read": self._read}
            self._shared.cache.put(f"tools of {self.name}", self.version, entry)
            self._offer(loaded["tools"])

    def _offer(self, described: list[Json]) -> None:
        if described != self._described:
            self._described, self.tools = described, list(map(self._tool, described))

    def _tool(self, described: Json) -> Tool:
        shared = self._shared
        spec = spec_from(described, shared.source, self.name)
        return threaded(spec, functools.partial(self._job, described), described["preview"], shared.emit, shared.pdb)

    def _job(self, offered: Json, call: Call, part: Part, args: Json, context: Context) -> Outcome:
        from agentcli.plugins.arguments import check

        name = offered["name"]
        if part == "preview" and not self.runner.is_ready():  # the gate cannot ask a second question meanwhile
            return Outcome("")
        self._learn(loaded := self.runner.load(call, context))
        self._shared.cache.save()
        actual = next((each for each in reversed(loaded["tools"]) if each["name"] == name), None)
        if actual is None:
            raise ToolError(f"{self.path} no longer has a tool named {name}.")
        if (actual["traits"], actual["preview"]) != (offered["traits"], offered["preview"]):  # the gate judged those
            raise ToolError(f"{name} was not run, as its description changed when it was loaded. Call it again.")
        if call.abandoned:  # while it was being imported
            raise ToolError(f"{name} was not run.")
        return self.runner.perform(call, name, part, check(actual["parameters"], args), context)
