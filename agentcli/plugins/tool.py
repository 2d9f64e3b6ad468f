"""The `BaseTool` that stands for a plugin's tool. It is made from the description alone, and runs it in a thread."""

import asyncio
import contextvars
import functools
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

from langchain_core.runnables import ensure_config
from langchain_core.tools import InjectedToolArg
from pydantic import BaseModel, ConfigDict, Field, create_model

from agentcli.config import paths
from agentcli.events import Display, Emit, Json
from agentcli.loops import run_sync
from agentcli.plugin import Context, Findings, Refused, ToolError
from agentcli.plugins import capture
from agentcli.plugins.console import BorrowedTerminal
from agentcli.plugins.running import Request
from agentcli.plugins.spec import ToolSpec
from agentcli.plugins.threads import Call, start
from agentcli.schemas import check
from agentcli.tools import CONTEXT, SUPPLIED, Tool

Job = Callable[[Call, Request], tuple[Any, Any]]  # blocks, and gives the content and the artifact
_FROM_THE_CALLER = ("ToolRuntime", "InjectedState", "InjectedStore", "InjectedToolArg")
_state: Json = {}  # `Context.state` outside agentcli


class PluginTool(Tool):
    spec: Any = Field(exclude=True, repr=False)
    function: Callable[..., Awaitable[Any]] = Field(exclude=True, repr=False)  # also takes the call's id
    graph: Callable[[], Any] = Field(exclude=True, repr=False)  # imports the plugin

    def get_input_schema(self, config: Any = None) -> type[BaseModel]:
        return self._injection or super().get_input_schema(config)

    @functools.cached_property
    def _injection(self) -> type[BaseModel] | None:
        """The plugin's injected parameters, marked as its code marks them, so that ToolNode fills them in."""
        if not (injected := _given_by_the_caller(self.spec)):
            return None
        from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime

        fields: Json = {}
        for name, (mark, key, is_required) in injected.items():
            marker = {"InjectedState": InjectedState(key), "InjectedStore": InjectedStore()}.get(mark, InjectedToolArg)
            fields[name] = (
                ToolRuntime if mark == "ToolRuntime" else Annotated[Any, marker],
                ... if is_required else None,
            )
        return create_model("Injected", __config__=ConfigDict(arbitrary_types_allowed=True), **fields)

    @functools.cached_property
    def _injected_args_keys(self) -> frozenset[str]:
        """LangChain keeps these from callbacks, and so from traces."""
        return frozenset(self.spec.injected)

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[Any, Json]:
        """The only place where LangChain tells a tool its call's id."""
        if isinstance(tool_input, str):
            tool_input = dict.fromkeys(list(self.args)[:1], tool_input)
        return (tool_input, tool_call_id), {}

    async def _arun(self, args: Json, call_id: str | None) -> Any:  # type: ignore[override]
        return await self.function(args, call_id)

    def _run(self, args: Json, call_id: str | None) -> Any:  # type: ignore[override]
        return run_sync(self._arun(args, call_id))


def plugin_tool(
    spec: ToolSpec, job: Job, graph: Callable[[], Any], emit: Emit | None = None, pdb: bool = False
) -> PluginTool:
    """With `emit`, a debugger can ask for the terminal."""

    async def run(args: Json, call_id: str | None, part: Any = "run") -> tuple[Any, Any]:
        context = CONTEXT.get(None) or Context(_NoHost(), Path.cwd(), paths.data_folder(), state=_state)
        is_outside = isinstance(context.host, _NoHost)
        terminal = BorrowedTerminal(emit, context) if emit and capture.is_installed() and not is_outside else None
        # Outside agentcli, async code runs on the caller's loop, as LangChain would run it.
        call = Call(context.write, spec.name, terminal, pdb, asyncio.get_running_loop() if is_outside else None)
        plain = {key: each for key, each in ensure_config()["configurable"].items() if key == "thread_id"}
        supplied = {key: each for key, each in SUPPLIED.get({}).items() if key in metadata["injected"]}
        request = Request(part, supplied | args, context, call_id, context.config | plain)

        def work() -> tuple[Any, Any] | Exception:
            try:
                return job(call, request)
            except Exception as error:  # as a value, since asyncio would replace some kinds with its own
                return error

        try:
            result = await asyncio.wrap_future(start(functools.partial(contextvars.copy_context().run, work)))
        except asyncio.CancelledError:
            call.abandon()
            context.cancelled.set()
            raise
        if isinstance(result, Exception):
            raise result
        return result

    async def preview(args: Json) -> Display | None:
        display: Display | None = (await run(args, None, "preview"))[1]
        return display

    metadata = (spec.fields.get("metadata") or {}) | asdict(spec.traits)
    metadata |= {"kind": "built-in" if spec.is_shipped else "plugin", "injected": list(_given_by_the_caller(spec))}
    metadata |= {"source": spec.source, "plugin": spec.plugin, "location": spec.location}
    return PluginTool(
        name=spec.name, description=spec.description, args_schema=spec.parameters, metadata=metadata,
        tags=spec.fields.get("tags"), extras=spec.fields.get("extras"), return_direct=spec.traits.return_direct,
        function=run, preview=preview if spec.has_preview else None, spec=spec, graph=graph,
    )  # fmt: skip


def checked(spec: ToolSpec, request: Request) -> Request:
    """With the arguments that the tool's code gets. Raises `ToolError`."""
    context, wanted = request.context, _given_by_the_caller(spec)
    args = check(spec.parameters, {key: each for key, each in request.args.items() if key not in wanted})
    if context.folder != Path.cwd() and not any(mark == "Context" for mark, _, _ in spec.injected.values()):
        for key in args.keys() & {*spec.traits.reads, *spec.traits.writes}:  # so it opens what the gate judged
            each = args[key]
            args[key] = (
                [str(context.path(p)) for p in each] if isinstance(each, list) else each and str(context.path(each))
            )
    for key, (mark, _, is_required) in wanted.items():
        if key in request.args:
            args[key] = value = request.args[key]
            if mark == "ToolRuntime" and context.config:
                configurable = context.config | value.config.get("configurable", {})
                args[key] = replace(value, config=value.config | {"configurable": configurable})
        elif is_required and request.part == "run":
            giver = "Set it in a middleware's wrap_tool_call" if mark == "InjectedToolArg" else "Only an agent gives it"
            raise ToolError(f"{spec.name} did not get '{key}', which is marked {mark}. {giver}.")
        elif is_required:
            args[key] = None
    return replace(request, args=args)


def _given_by_the_caller(spec: ToolSpec) -> dict[str, tuple[str, str | None, bool]]:
    return {key: each for key, each in spec.injected.items() if each[0] in _FROM_THE_CALLER}


class _NoHost:
    """For a tool that runs outside agentcli. There is nobody to ask, no session, and no panel."""

    def write(self, text: str) -> None: ...

    def record_undo(self, path: Path) -> None: ...

    def last_used(self, path: Path) -> None: ...

    def approve(self, reason: str, preview: Display | None, pattern: str) -> None:
        raise Refused(f"Not run, as it needs approval and there is nobody to ask: {reason}")

    def may_read(self, path: Path) -> bool:
        from agentcli.approvals.secrets import is_secret

        return path.resolve().is_relative_to(Path.cwd()) and not is_secret(Path(str(path.resolve()).lower()).parts)

    def protected(self) -> list[Path]:
        return []

    def has_seen(self, text: str) -> bool:
        return False

    def search_documents(self, query: str, limit: int) -> Findings:
        raise ToolError("Documents can be searched only from an agentcli Agent.")

    def hold(self) -> AbstractContextManager[None]:
        return nullcontext()
