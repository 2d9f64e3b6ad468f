"""The public API for tool authors. All of it is optional: a documented function is already a tool."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from agentcli import tables
from agentcli.events import Chart, Checklist, Code, Diff, Display, Table
from agentcli.media import image_type
from agentcli.processes import end_tree, find_shell, supervised
from agentcli.streams import output_of

if TYPE_CHECKING:
    import httpx2

__all__ = [
    "Chart", "Checklist", "Code", "Context", "Diff", "Display", "Excerpt", "Findings", "Refused", "Result", "Table",
    "ToolError", "agent", "chart_image", "decode", "encode_like", "end_tree", "find_shell", "http_client",
    "image_type", "is_binary_document", "output_of", "read_document", "supervised", "tables", "tool", "uv_settings",
]  # fmt: skip

Function = TypeVar("Function", bound=Callable[..., Any])


class ToolError(Exception):
    """An expected failure. The model gets its text, and no file and line are shown."""


class Refused(ToolError):
    """The user, or a rule, did not allow the call."""


@dataclass(frozen=True)
class Result:
    """`text` is what the model gets. The user sees `display` and the one-line `summary`, if there is either."""

    text: str
    display: Display | None = None
    summary: str = ""


@dataclass(frozen=True)
class Excerpt:
    """A passage of one of the user's documents."""

    path: Path
    place: str  # its page, headings or line, in words
    text: str


@dataclass(frozen=True)
class Findings:
    excerpts: list[Excerpt]  # the best first
    notes: list[str]  # what limited the search


@dataclass(frozen=True)
class Traits:
    """What a tool says of itself: as keywords of `tool`, or in a LangChain tool's `metadata`."""

    # True: it runs alone and in order, and is not offered in plan mode. False: it only reads. None: it does not say.
    changes: bool | None = None
    approval: bool = False  # asks before it runs
    reads: tuple[str, ...] = ()  # parameters that hold paths it reads
    writes: tuple[str, ...] = ()  # parameters that hold paths it writes
    command: str = ""  # the parameter that holds a shell command
    timeout: float | None = None  # seconds, in place of the configured limit; 0 is no limit
    return_direct: bool = False  # its result is the turn's answer
    agent: bool = False  # it takes a task, and can be named wherever a configured agent can
    needs: tuple[str, ...] = ()  # modules without which it is not offered
    extra: str = ""  # the agentcli extra that installs those modules

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Traits:
        """Takes the keys that are traits. One name may stand for a list of one, as in `reads="path"`."""
        known = {name: value for name, value in values.items() if name in cls.__dataclass_fields__}
        for name in known.keys() & {"reads", "writes", "needs"}:
            known[name] = (known[name],) if isinstance(known[name], str) else tuple(known[name])
        # Other frameworks' words for it. Ignoring one would run, unasked, a tool whose author wanted a question.
        if any(value and re.fullmatch(r"(require|need)s?_(approval|confirm.*)", key) for key, value in values.items()):
            known["approval"] = True
        return cls(**known)


@dataclass(frozen=True)
class Declaration:
    """What `tool` leaves on a function, as its `__agentcli__` attribute."""

    name: str | None
    description: str | None
    preview: Callable[..., Display | None] | None
    traits: Traits
    graph: tuple[Any, str, str] | None = None  # from `agent`: the graph, its input key and its output key


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    preview: Callable[..., Display | None] | None = None,
    **traits: Any,
) -> Callable[[Function], Function]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    preview: Callable[..., Display | None] | None = None,
    **traits: Any,
) -> Function | Callable[[Function], Function]:
    """Declares a function as a tool, and leaves it callable as before.

    `traits` are the fields of `Traits`. `preview` takes the tool's own arguments and returns what the approval
    prompt shows; if it raises `ToolError`, the call fails without asking.
    """

    def declare(declared: Function) -> Function:
        declared.__dict__["__agentcli__"] = Declaration(name, description, preview, Traits(**traits))
        return declared

    return declare(function) if function else declare


def agent(
    graph: Any, *, name: str, description: str, input_key: str = "messages", output_key: str = "messages", **traits: Any
) -> Callable[..., Any]:
    """Makes an agent of a compiled LangGraph graph. Assign the result to a name in the plugin's file.

    The task goes into the graph's state at `input_key`, and the answer comes from `output_key`.
    """
    if not hasattr(graph, "ainvoke"):
        raise TypeError(f"agent() takes a compiled graph, not a {type(graph).__name__}. Call its compile() first")

    async def run(task: str) -> Any:
        """For use outside agentcli, which runs the graph itself."""
        config = {"configurable": {"thread_id": os.urandom(8).hex()}}
        given = [{"role": "user", "content": task}] if input_key == "messages" else task
        state = await graph.ainvoke({input_key: given}, config)
        if "__interrupt__" in state:
            raise ToolError("The graph stopped at an interrupt, so it did not finish.")
        if output_key not in state:
            raise ToolError(f"The graph's state has no '{output_key}', only: {', '.join(state)}. Set output_key.")
        if output_key != "messages":
            return state[output_key]
        last = state["messages"][-1]
        return last["content"] if isinstance(last, dict) else str(getattr(last, "text", last))

    parts = graph, input_key, output_key
    run.__dict__["__agentcli__"] = Declaration(name, description, None, Traits(agent=True, **traits), parts)
    return run


class Host(Protocol):
    """The running agent's side of a `Context`. Its methods may be called from any thread but the agent's own."""

    def write(self, text: str) -> None: ...
    def approve(self, reason: str, preview: Display | None, pattern: str) -> None: ...
    def may_read(self, path: Path) -> bool: ...
    def protected(self) -> list[Path]: ...
    def record_undo(self, path: Path) -> None: ...
    def has_seen(self, text: str) -> bool: ...
    def last_used(self, path: Path) -> float | None: ...
    def search_documents(self, query: str, limit: int) -> Findings: ...
    def hold(self) -> AbstractContextManager[None]: ...  # stops the time limit meanwhile


@dataclass(frozen=True)
class Context:
    """Annotate a parameter with this class to get one. The model never sees that parameter."""

    host: Host = field(repr=False)
    folder: Path  # the working folder
    data_folder: Path  # where agentcli stores data for this user
    config: dict[str, Any] = field(default_factory=dict)  # the table [tools.FILE], FILE being the plugin's name
    state: dict[str, Any] = field(default_factory=dict, repr=False)  # shared by all calls of this run or chat
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # known keys, by variable name
    sandbox: bool = False  # the user asked for --sandbox
    cancelled: threading.Event = field(default_factory=threading.Event)  # set on Ctrl-C or time-out
    dotenv: dict[str, str] = field(default_factory=dict, repr=False)  # the variables that come from .env files
    for_model: bool = True  # if not, a program reads the result: give all of it, with no remarks, or fail

    @property
    def config_folder(self) -> Path:
        """Where the files that the user edits are."""
        from agentcli.config.paths import config_folder

        return config_folder()

    def path(self, name: str) -> Path:
        """The absolute path that the approval gate judged for this argument."""
        return resolve_path(self.folder, name)

    def write(self, text: str) -> None:
        """Shows text live in the call's panel, as `print` does. The model does not get it."""
        self.host.write(text)

    def approve(self, reason: str, preview: Display | None = None, pattern: str = "") -> None:
        """Asks the user, and raises `Refused` on a no. With a `pattern`, "always" stops this tool asking for it."""
        self.host.approve(reason, preview, pattern)

    def may_read(self, path: Path) -> bool:
        """Whether a file found inside an approved folder may be read: secrets and links that lead out may not."""
        return self.host.may_read(path)

    def protected(self) -> list[Path]:
        """The files and folders that agentcli or git will later run or obey, whether they exist yet or not."""
        return self.host.protected()

    def mask(self, text: str) -> str:
        """Hides known keys. Results are masked anyway; call this before cutting text, which could split a key."""
        from agentcli.secrets import mask

        return mask(text, self.secrets)

    def save(self, path: Path, data: bytes) -> None:
        """Writes a file whole or not at all, keeps its permissions, and lets /undo restore it."""
        from agentcli.saving import save

        self.record_undo(path)
        try:
            save(path, data)
        except OSError as error:
            raise ToolError(f"Cannot write {path}: {error.strerror}. It is unchanged.") from None

    def record_undo(self, path: Path) -> None:
        """Call before changing or creating a file, so that /undo can restore it."""
        self.host.record_undo(path)

    def has_seen(self, text: str) -> bool:
        """Whether this text, such as an address, came from the user or from an earlier tool result."""
        return self.host.has_seen(text)

    def last_used(self, path: Path) -> float | None:
        """The time at which a call in this session last succeeded with this file as its `path`, in any run."""
        return self.host.last_used(path)

    def search_documents(self, query: str, limit: int = 5) -> Findings:
        """Searches what `agentcli index` has read for this folder."""
        return self.host.search_documents(query, limit)


def resolve_path(folder: Path, name: str) -> Path:
    path = os.path.join(folder, os.path.expanduser(name))
    if os.name == "nt":
        # One spelling for each file, so that no rule misses \\?\C:\notes.
        path = re.sub(r"^\\\\[?.]\\(?=\w:)", "", os.path.abspath(path))
        if is_remote(Path(path), folder):
            return Path(path)
    return Path(os.path.realpath(path))


def is_remote(path: Path, folder: Path) -> bool:
    """Whether it is on a Windows share other than the folder's. A mere look would sign the user in to that machine."""
    return path.drive.startswith("\\\\") and path.drive.lower() != folder.drive.lower()


def decode(data: bytes, warn: Callable[[str], object] | None = None) -> str:
    """The text of a file's bytes. `warn` is told if their encoding is a guess. Raises `ToolError` for binary data."""
    from agentcli.text import read_bytes

    if (decoded := read_bytes(data)) is None:
        raise ToolError("this is binary data, not text")
    if warn and decoded.warning:
        warn(decoded.warning)
    return decoded.text


def is_binary_document(data: bytes, name: str = "") -> bool:
    """Whether a file's bytes are a PDF or an Office file, which `read_document` reads and `decode` does not."""
    from agentcli import documents

    return documents.is_binary_document(data, name)


def read_document(
    data: bytes, name: str, warn: Callable[[str], object] | None = None, *, main_text: bool = False
) -> str:
    """A PDF, Office or HTML file as Markdown. `warn` is told what is unread or uncertain. Raises `ToolError`.

    The ending of `name` tells HTML from text. `main_text` leaves out what surrounds a web page's content.
    """
    from agentcli import documents

    try:
        document = documents.read(data, name, main_text=main_text)
    except documents.Unreadable as error:
        raise ToolError(f"Cannot read {name}: {error}.") from None
    if warn:
        for note in document.notes:
            warn(note)
    return document.markdown()


def encode_like(text: str, original: bytes) -> bytes:
    """`text` in the encoding of a file's `original` bytes, with its byte-order mark. It never writes on a guess."""
    from agentcli.text import read_bytes, write_like

    if (decoded := read_bytes(original)) is None:
        raise ToolError("this is binary data, not text")
    try:
        return write_like(text, decoded, original.startswith(b"\xfe\xff"))
    except ValueError as error:
        raise ToolError(str(error)) from None


def chart_image(chart: Chart, format: str) -> bytes:
    """The chart as a "png" or "svg" picture. It needs the data extra."""
    from agentcli.charts import image
    from agentcli.errors import UsageError

    try:
        return image(chart, format)
    except UsageError as error:
        raise ToolError(str(error)) from None


def uv_settings(folder: Path) -> tuple[dict[str, str], list[str]]:
    """Variables and options that make a uv in `folder` use the package mirror that the user set up for pip."""
    from agentcli.mirror import mirror_settings

    return mirror_settings(folder)


def http_client(url: str, **options: Any) -> httpx2.Client:
    """A client for `url` that uses the user's HTTP or SOCKS proxy, unless `url` is on this machine."""
    import httpx2

    from agentcli.network import proxy_for

    return httpx2.Client(transport=httpx2.HTTPTransport(proxy=proxy_for(url)), **options)
