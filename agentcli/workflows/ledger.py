"""What an unfinished run has done. It is kept until the run ends well, so that no finished step runs twice.

A run is known by its folder, its workflow and its inputs. It is a session in a file of its own: the inputs, then a
call and its result for each attempt at a step. Each agent's step has a session too, so that a second attempt knows
which of its calls succeeded.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.messages import ToolCall, ToolMessage

from agentcli.errors import AgentError, UsageError
from agentcli.events import Json
from agentcli.messages import calls_of, results_in, text_of
from agentcli.sessions.session import Session
from agentcli.sessions.store import Store
from agentcli.workflows.definition import Workflow

CUT_SHORT = "was cut short, and may or may not have taken effect"

_QUOTED = 300  # characters of each result in a report


class Attempt(NamedTuple):
    call: ToolCall
    result: ToolMessage | None  # None if it was cut short

    @property
    def is_done(self) -> bool:
        return self.result is not None and self.result.status != "error"


class StepLedger:
    def __init__(self, store: Store, session: Session, workflow: Workflow, inputs: Json, resumed: bool) -> None:
        self.session, self.inputs = session, inputs
        self._store, self._workflow, self._resumed = store, workflow, resumed

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other processes out of this run, and refuses to do again, unasked, what an earlier one did."""
        name = self._workflow.name
        with ExitStack() as stack:
            try:
                stack.enter_context(self.session.turn())
            except AgentError as error:
                if self.session.name not in str(error):
                    raise
                raise AgentError(f"{name} is already running with these inputs. Wait for it to end.") from None
            if not self._resumed and self._has_effects():
                raise UsageError(
                    f"An earlier run of {name} with these inputs did not finish.\n{self._progress()}\n"
                    "Add --resume to go on with it, or --restart to do every step again."
                )
            yield

    def attempts(self) -> dict[str, Attempt]:
        """The last at each step."""
        results = results_in(self.session.messages)
        return {
            each.additional_kwargs["call_fields"][call["id"]]["step"]: Attempt(call, results.get(call["id"]))
            for each in self.session.messages for call in calls_of(each)
        }  # fmt: skip

    def history_of(self, step: str) -> Session:
        return self._store.open(f"{self.session.name}/{_digest(step)}", self.session.folder)

    def report(self) -> str:
        can_resume = self._store.database.path and self.session.messages
        advice = "\nAdd --resume to the same command to go on. No finished step runs again."
        return self._progress() + (advice if can_resume else "")

    def forget(self) -> None:
        if names := [name for name in self._store.names() if name.startswith(self.session.name)]:
            self._store.delete(*names)

    def _has_effects(self) -> bool:
        """A first step that plainly failed has none."""
        for step, attempt in self.attempts().items():
            inner = results_in(self.history_of(step).messages).values()
            if attempt.result is None or attempt.is_done or any(result.status != "error" for result in inner):
                return True
        return False

    def _progress(self) -> str:
        attempts, lines = self.attempts(), []
        for step in self._workflow.steps:
            if step.name not in attempts:
                state = "not started"
            elif (result := attempts[step.name].result) is None:
                state = CUT_SHORT
            else:
                text = " ".join(text_of(result)[:_QUOTED].split()) + "…" * (len(text_of(result)) > _QUOTED)
                state = f"done: {text}" if attempts[step.name].is_done else "failed"
            lines.append(f"  {step.name}: {state}")
        return "\n".join(lines)


def open_run(
    store: Store, folder: Path, workflow: Workflow, words: Sequence[str], resume: bool, restart: bool
) -> StepLedger:
    """`words` give the inputs. With none, `resume` takes the last unfinished run, whatever its inputs were."""
    start = _digest([str(folder), workflow.name])
    latest = next((name for name in store.names() if name.startswith(start) and "/" not in name), None)
    if resume and latest is None:
        raise UsageError(f"No run of {workflow.name} in this folder is unfinished, so there is nothing to resume.")
    if resume and not words:
        session = store.open(latest, folder)
        return StepLedger(
            store, session, workflow, workflow.values([], json.loads(text_of(session.messages[0]))), resume
        )
    inputs = workflow.values(words)
    ledger = StepLedger(store, store.open(f"{start}-{_digest(inputs)}", folder), workflow, inputs, resume)
    if resume and not ledger.session.messages:
        raise UsageError("No unfinished run has these inputs. Leave them out to resume the last one.")
    if restart:
        ledger.forget()
    return ledger


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
