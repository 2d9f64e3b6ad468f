"""Runs cases one after another. Each run gets an `Agent` of its own, so that no tool's state carries over."""

import asyncio
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, chdir, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agentcli.agent.agent import Agent, RunOptions
from agentcli.agent.streaming import Events, together
from agentcli.config.endpoint import resolve
from agentcli.config.settings import Layer, Settings, Value
from agentcli.errors import AgentError, UsageError, suggestion
from agentcli.evals import reading, update
from agentcli.evals.case import Case, CaseResult, Placeholders
from agentcli.evals.exclusive import Exclusive
from agentcli.evals.live import Live
from agentcli.evals.replay import Replay
from agentcli.events import (
    Action,
    Approval,
    Confirm,
    Emit,
    Failure,
    Handover,
    Input,
    Notice,
    Observation,
    Progress,
    Retry,
    Thought,
)
from agentcli.plugins.importing import forget_outside_modules
from agentcli.plugins.worker.runner import workers_kept

_NEEDED = Approval | Confirm | Input | Handover | Progress
_STEPS = Thought | Action | Observation | Retry


@dataclass
class Suite:
    files: Sequence[Path]
    options: RunOptions
    report: Callable[[CaseResult], None]
    accept: bool = False  # --update
    verbose: bool = False

    async def events(self, runs: Mapping[str, Settings]) -> Events:
        """Gives only the events that the user must see or answer. The run named "" is a replay, and any other is live.

        A case's runs start together, so that a provider's slow hour or an interrupt falls on all of them alike.
        """
        said: set[Notice] = set()
        if any(runs):
            Agent.preload()  # so that the first case's time is the model's
        with workers_kept():
            for path in self.files:
                forget_outside_modules()
                outcomes, lock = [CaseResult(str(path), model) for model in runs], asyncio.Lock()
                jobs = [partial(self._judge, path, runs[each.model], each, lock) for each in outcomes]
                # A tool may change the working folder, which the next case's path is relative to.
                with chdir(os.getcwd()):
                    async with aclosing(together(jobs)) as events:
                        async for event in events:
                            if isinstance(event, _NEEDED | _STEPS if self.verbose else _NEEDED):
                                yield event
                            elif isinstance(event, Notice) and event.warning and event not in said:
                                said.add(event)
                                yield event
                for each in outcomes:
                    self.report(each)

    async def _judge(self, path: Path, settings: Settings, outcome: CaseResult, lock: asyncio.Lock, emit: Emit) -> None:
        started, exclusive = time.monotonic(), Exclusive(lock, settings.folder)
        try:
            case = reading.read(path)
            async with aclosing(self._run(case, settings, outcome, exclusive)) as events:
                async for event in events:
                    if isinstance(event, Failure) and event.parent is None:
                        outcome.problems.insert(0, event.text)
                        outcome.broken = event.exit_code == UsageError.exit_code
                    emit(event)
            if self.accept and outcome.changes and not outcome.problems:
                os.chdir(settings.folder)
                update.accept(case, outcome.changes)
                outcome.updated = True
        except (AgentError, OSError) as error:
            outcome.problems.append(str(error))
            outcome.broken = isinstance(error, UsageError)
        finally:
            exclusive.release()
        outcome.seconds = time.monotonic() - started - exclusive.waited

    async def _run(self, case: Case, settings: Settings, outcome: CaseResult, exclusive: Exclusive) -> Events:
        leader, settings = self.options.agent or case.agent, _settings_for(case, settings)
        options = replace(self.options, no_save=True, agent=leader, plugin_scope=outcome.model)
        if case.schema and outcome.model:
            options = replace(options, schema=json.dumps(case.schema))
        # Runs of the embedded model would slow each other down, and the steps of several could not be told apart.
        if case.env or self.verbose or (outcome.model and resolve(settings).provider == "local"):
            await exclusive.acquire()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            places = Placeholders({"FOLDER": settings.folder, "SCRATCH": Path(scratch).resolve()})
            with _environment(case, settings, places):
                async with Agent(middleware=[exclusive], settings=settings, options=options) as agent:
                    _check_list(case, agent)
                    if outcome.model:
                        await exclusive.guard(case.run, agent)
                        stream = Live(case, agent, places, outcome).events()
                    else:
                        stream = agent.run(Replay(case, agent, places, outcome).work)
                    async with aclosing(stream) as events:
                        async for event in events:
                            yield event


def _settings_for(case: Case, settings: Settings) -> Settings:
    """The case stands in for the flags of its session, and real flags beat it. No fallback answers for a model."""
    values = dict(settings.values)
    for name, value in (case.settings | {"fallback_model": ""}).items():
        if value is not None and values["agentcli", name].layer < Layer.FLAG:
            values["agentcli", name] = Value(value, str(case.path), Layer.FLAG)
    return replace(settings, values=values)


def _check_list(case: Case, agent: Agent) -> None:
    """A misspelt name would leave a tool untested, with the case passing."""
    called = {call.tool for call in case.calls}
    for name in case.run:
        if name not in called and name not in agent.roster.members and name not in agent.catalog.all():
            raise UsageError(f"'run' lists '{name}', which the case never calls.{suggestion(name, called)}")


@contextmanager
def _environment(case: Case, settings: Settings, places: Placeholders) -> Iterator[None]:
    """A variable such as PATH can run code, so setting one takes the same trust as a .env file."""
    if case.env and not (settings.trusted and case.path.resolve().is_relative_to(settings.folder)):
        raise UsageError("This case sets 'env', so it must be inside a trusted working folder. See `agentcli trust`.")
    before = {name: os.environ.get(name) for name in case.env}
    os.environ.update(places.filled(case.env))
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
