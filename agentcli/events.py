"""What a turn tells its consumers. Panels, `--json`, replay, tests and the servers all read these and nothing else.

One model call gives `Step`, any number of `Delta`, then either `Answer`, or an optional `Thought` and its `Action`s.
A specialist gives no `Answer`: the `Observation` of the call to it carries that.
Each `Action` later gets one `Observation`, unless the run is dry or cancelled. A turn's last event is `Done`.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Any]]  # JSON values
    caption: str = ""


@dataclass(frozen=True)
class Diff:
    text: str  # in unified format


@dataclass(frozen=True)
class Code:
    text: str
    language: str = "text"


@dataclass(frozen=True)
class Chart:
    style: Literal["bar", "line", "scatter"]
    x: list[Any]  # labels or numbers
    series: dict[str, list[float | None]]
    title: str = ""


@dataclass(frozen=True)
class Checklist:
    items: list[str]
    done: int = 0  # how many are finished; the next one is under way


Display = Table | Diff | Code | Chart | Checklist
_DISPLAYS: dict[str, type[Display]] = {kind.__name__.lower(): kind for kind in (Table, Diff, Code, Chart, Checklist)}


def display_to_json(display: Display) -> Json:
    return {"kind": type(display).__name__.lower(), **asdict(display)}


def display_from_json(data: Json) -> Display:
    return _DISPLAYS[data["kind"]](**{name: value for name, value in data.items() if name != "kind"})


@dataclass(frozen=True)
class Event:
    parent: str | None = field(default=None, kw_only=True)  # id of the call whose sub-agent or workflow gave this

    @property
    def type(self) -> str:
        return self.__class__.__name__.lower()

    def to_json(self) -> Json:
        data: Json = {"type": self.type}
        for name in (each.name for each in fields(self) if each.repr):
            if (value := getattr(self, name)) is not None and not callable(value):
                data[name] = display_to_json(value) if isinstance(value, Display) else value
        return data


Emit = Callable[[Event], None]
LISTENER: ContextVar[Emit | None] = ContextVar("listener", default=None)  # that of the turn which this code runs for


def emit(event: Event) -> None:
    """For parts that several turns share, such as a model. Outside a turn, the event is dropped."""
    if listener := LISTENER.get():
        listener(event)


async def confirm(text: str) -> bool:
    """Asks the turn's consumer, with yes as the default. Outside a turn nobody can be asked, so it is no."""
    import asyncio
    from concurrent.futures import Future

    if not LISTENER.get():
        return False
    answer: Future[bool] = Future()
    answer.set_running_or_notify_cancel()
    emit(Confirm(text, True, answer.set_result))
    return await asyncio.wrap_future(answer)


@dataclass(frozen=True)
class Question(Event):
    """The user's message, in a replay, or when it was typed during the turn."""

    text: str


@dataclass(frozen=True)
class Typing(Event):
    """The line that the user is typing during a turn, and those that wait. A chat gives it to its own view."""

    text: str
    waiting: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step(Event):
    """A request went to the model."""

    number: int


@dataclass(frozen=True)
class Delta(Event):
    """A piece of the reply. Whether plain text is a thought or the answer is known only when the reply ends."""

    text: str
    reasoning: bool = False


@dataclass(frozen=True)
class Draft(Event):
    """A piece of the JSON of a call's arguments, which the model is still writing. Only an interactive run gives it."""

    tool: str
    text: str


@dataclass(frozen=True)
class Thought(Event):
    """The model's reasoning, or what it said before a call. It repeats, whole, what came as `Delta`s.

    Reasoning that leads straight to the answer arrives as a `Thought` before the answer's first `Delta`.
    """

    text: str
    reasoning: bool = False


@dataclass(frozen=True)
class Action(Event):
    id: str
    tool: str
    args: Json
    number: int = 0  # counts the session's calls from 1, for /show N; 0 for a call outside the conversation
    recovered: bool = False  # the model wrote this call as text


@dataclass(frozen=True)
class Output(Event):
    """Text that a running tool printed."""

    id: str
    text: str


@dataclass(frozen=True)
class Observation(Event):
    id: str
    text: str
    ok: bool
    tool: str = ""
    number: int = 0
    seconds: float = 0.0
    printed: str = ""  # repeats what came as `Output`, without the lines that were drawn over
    location: str = ""  # of an exception: "file:line in function", then that line of source on a second line
    display: Display | None = None
    summary: str = ""  # one line that can stand for `text`, such as "Read 580 lines"
    images: tuple[str, ...] = field(default=(), repr=False)  # as URLs; `text` ends in a line "[image]" for each


@dataclass(frozen=True)
class Answer(Event):
    """The whole answer. What has not come as `Delta`s (all of it, for `return_direct`) is yet to be drawn."""

    text: str
    literal: bool = False  # not Markdown: JSON for --schema, or a tool's own result


@dataclass(frozen=True)
class Retry(Event):
    """The reply so far is invalid. The next try starts after `seconds`."""

    text: str
    seconds: float = 0.0


@dataclass(frozen=True)
class Notice(Event):
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Progress(Event):
    """Long work outside the model. It is over when `done` reaches `total`."""

    text: str
    done: int
    total: int
    unit: Literal["bytes", "items"] = "items"


@dataclass(frozen=True)
class Exchange(Event):
    """One request to a model and all that came back. The turn keeps it for --debug and /inspect, and no consumer."""

    describe: Callable[[], str]


@dataclass(frozen=True)
class Decision:
    choice: Literal["once", "always", "project", "edit", "no"]  # "project" is "always", and saved
    reason: str = ""  # with "no"
    args: Json | None = None  # with "edit"

    @property
    def lasts(self) -> bool:
        return self.choice in ("always", "project")


@dataclass(frozen=True)
class Approval(Event):
    """A call waits until the consumer calls `respond`. Only an interactive run gives it."""

    tool: str
    args: Json
    reason: str
    preview: Display | None
    pattern: str  # what "always" would allow, in words; empty where "always" is not offered
    editable: bool
    respond: Callable[[Decision], None]


@dataclass(frozen=True)
class Confirm(Event):
    """A yes-or-no question that waits until the consumer calls `respond`. Only an interactive run gives it."""

    text: str
    default: bool
    respond: Callable[[bool], None]


@dataclass(frozen=True)
class Input(Event):
    """A question from `interrupt()` or an MCP server. It waits for `respond`, which takes None for no answer."""

    text: str
    respond: Callable[[str | None], None]
    needs_text: bool = False  # a mere yes or no does not answer it


@dataclass(frozen=True)
class Handover(Event):
    """A debugger wants the terminal. The consumer frees it, and awaits `use`, which returns when that is over."""

    use: Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Failure(Event):
    """The turn ends without an answer. Text that streamed since the last `Step` is not whole."""

    text: str
    exit_code: int = 1
    kind: str | None = None  # such as "key" or "billing", where the cause is known


@dataclass(frozen=True)
class Done(Event):
    steps: int
    seconds: float
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # US dollars, where the price is known
