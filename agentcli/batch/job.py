"""One run of `agentcli batch`, from its checks to its output file."""

import asyncio
import hashlib
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from agentcli import streams
from agentcli.agent.agent import Agent, RunOptions
from agentcli.batch import files, run
from agentcli.batch.ledger import Ledger
from agentcli.batch.pace import Pace
from agentcli.batch.progress import BatchView, spending
from agentcli.config.settings import Settings
from agentcli.errors import AgentError, UsageError
from agentcli.events import Event, Json, Notice
from agentcli.plugin import resolve_path
from agentcli.render.text import printable
from agentcli.repl.attachments import mentioned, with_attachments
from agentcli.repl.driver import drive
from agentcli.sessions.replay import events_of
from agentcli.tables import TableError


@dataclass(frozen=True)
class Job:
    rows: Path
    prompt: str
    output: Path
    sheet: str | None
    jobs: int
    limit: int | None
    max_cost: float | None
    restart: bool
    repeat_interrupted: bool
    quiet: bool

    def run(self, settings: Settings, options: RunOptions) -> int:
        """The exit code."""
        if self.output.suffix.lower() not in files.OUTPUTS:
            raise UsageError(f"The output's name must end in {', '.join(files.OUTPUTS)}.")
        if self.output.exists() and self.rows.exists() and self.output.samefile(self.rows):
            raise UsageError("The output would replace the rows. Name another file.")
        with closing(Ledger(self.output)) as ledger:
            ledger.hold()
            pace = Pace(self.jobs, self.max_cost)

            def on_cost(row: str, cost: float | None) -> None:
                pace.spend(cost)
                if cost is not None:
                    ledger.add_cost(row, cost)

            options = replace(options, store=ledger.sessions, streams=False, on_cost=on_cost)
            agent = Agent(middleware=[pace], settings=settings, options=options)
            # Not asyncio.run, which would wait for threads that an abandoned call still holds.
            return asyncio.new_event_loop().run_until_complete(self._run(agent, ledger, pace))

    async def _run(self, agent: Agent, ledger: Ledger, pace: Pace) -> int:
        async with agent:
            columns, fields = await self._prepare(agent, ledger)
            start = ledger.totals(self.limit)
            if start.answered:
                self._say(
                    f"{start.answered:,} of {start.rows:,} rows have their answers already. --restart asks again."
                )
            pace.spend(start.cost or 0)
            batch = run.Batch(agent, ledger, pace, self.prompt, self.jobs, self.limit, self.repeat_interrupted)
            view = BatchView(streams.claim().err, start, self.quiet)
            try:
                code = await drive(with_attachments(agent, self.prompt, batch.events), view)
            finally:
                self._write(ledger, columns, fields)
        end = ledger.totals(self.limit)
        self._say(f"Wrote {self.output}: {end.answered:,} answered · {spending(end.failed, end.tokens, end.cost)}")
        if left := end.rows - end.answered:
            self._say(f"The same command asks the other {left:,}. --show ROW gives a row's steps.")
        if pace.stop and (left or isinstance(pace.stop, UsageError)):
            raise pace.stop
        return code or int(left > 0)

    async def _prepare(self, agent: Agent, ledger: Ledger) -> tuple[list[str], list[str] | None]:
        """Finds every mistake that it can before the first request. Gives the input's columns, and the schema's."""
        stand_in = agent.team.stand_in()
        blueprint = None if stand_in else await agent.team.blueprint(agent.session, agent.schema)
        if blueprint:
            agent.team.freeze(blueprint)
        schema = blueprint.schema if blueprint else agent.schema
        folder = agent.settings.folder
        given = {
            "prompt": self.prompt, "schema": schema and schema.json, "agent": agent.roster.name,
            "model": stand_in.name if stand_in else agent.endpoint.identity,
            "system prompt": agent.team.configured_prompt(), "context": sorted(agent.options.context.items()),
            "attached files": [_digest(resolve_path(folder, name)) for name in mentioned(self.prompt, folder)],
            "temperature": agent.settings["agentcli.temperature"],
        }  # fmt: skip
        recipe = {
            name: hashlib.sha256(repr(value).encode(errors="replace")).hexdigest() for name, value in given.items()
        }
        _check_ours(self.output, ledger)
        files.check_writable(self.output)
        changed = [name for name, value in (ledger.fact("recipe") or recipe).items() if value != recipe.get(name)]
        if changed and ledger.has_work() and not self.restart:
            raise UsageError(
                f"The {' and '.join(changed)} changed since rows were asked for {self.output}. "
                "Add --restart to ask every row again, or name another output."
            )
        columns: dict[str, None] = {}
        if gone := ledger.load(
            self._checked(columns), run.columns_in(self.prompt), self.restart or bool(changed), recipe
        ):
            self._say(f"{gone:,} rows that had answers have changed or are gone. Changed rows are asked again.")
        fields = None if schema is None else list(schema.json.get("properties", {}))
        for name in columns:
            if (new := files.renamed(name, columns, files.result_columns(fields))) != name:
                self._say(f"The input's column '{name}' is written as '{new}'.")
        return list(columns), fields

    def _checked(self, columns: dict[str, None]) -> Iterator[Json]:
        """The rows. It raises at their end if the prompt does not fit them, and the ledger is then left as it was."""
        for row in files.read_rows(self.rows, self.sheet, run.columns_in(self.prompt), self._say):
            columns |= dict.fromkeys(row)
            yield row
        if not columns:
            raise UsageError(f"{self.rows} has no rows.")
        run.check_prompt(self.prompt, list(columns))

    def _write(self, ledger: Ledger, columns: list[str], fields: list[str] | None) -> None:
        def write(path: Path) -> None:
            _check_ours(path, ledger)
            ended = (row for row in ledger.rows() if row.answer is not None or row.error is not None)
            ledger.set_fact("writing", path.name)  # so that after a kill just here, the file is still known to be ours
            try:
                files.write_results(path, ended, columns, fields)
                ledger.set_fact(f"stamp of {path.name}", files.stamp(path))
            finally:
                ledger.set_fact("writing", None)

        try:
            write(self.output)
        except TableError:  # under another output's name, every row would be asked again
            write(other := self.output.with_name(f"{self.output.name}.csv"))
            raise AgentError(f"A text is too long for Excel, or the rows too many. They are all in {other}.") from None

    def _say(self, text: str) -> None:
        if not self.quiet:
            print(printable(text), file=sys.stderr, flush=True)


def _check_ours(path: Path, ledger: Ledger) -> None:
    if files.stamp(path) not in (None, ledger.fact(f"stamp of {path.name}")) and ledger.fact("writing") != path.name:
        raise UsageError(f"{path} holds something that this batch did not write. Move it, and run this command again.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def steps_of(output: Path, number: int) -> Iterator[Event]:
    with closing(Ledger(output)) as ledger:
        if (row := next(ledger.rows(number, number), None)) is None:
            raise UsageError(f"No batch that writes {output} has a row {number}.")
        session = ledger.sessions.open(row.key, output.parent)
    if not session.messages and row.error is None:
        raise UsageError(f"Row {number} has not been asked yet.")
    yield from events_of(session.messages, session.numbers)
    if row.error is not None:
        yield Notice(f"It failed: {row.error}", warning=True)
