"""`agentcli test`, and the making of a case for `sessions export --as-test`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentcli import streams
from agentcli.cli.options import TOOL_FLAGS, Flags, with_flags
from agentcli.errors import UsageError

if TYPE_CHECKING:
    from agentcli.config.settings import Settings
    from agentcli.evals.case import CaseResult
    from agentcli.sessions.session import Session

_LIVE_FLAGS = ("base_url", "protocol", "temperature", "reasoning", "max_steps", "tools", "agent")


@with_flags(*TOOL_FLAGS, "context", "sandbox", "pdb", *_LIVE_FLAGS)
def test(
    flags: Flags,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Case files or folders; by default, cases/.")
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Accept results that have changed.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Ask a real model, in place of the recorded turns.")] = False,
    models: Annotated[
        list[str] | None, typer.Option("--model", "-m", metavar="NAME", help="With --live. May repeat.")
    ] = None,
    systems: Annotated[
        list[str] | None, typer.Option("--system", metavar="TEXT", help="With --live: a prompt, or @FILE. May repeat.")
    ] = None,
    times: Annotated[int, typer.Option("--times", "-n", min=1, max=1000, metavar="N", help="Runs of each case.")] = 1,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show each step on stderr.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write JUnit XML.")] = None,
) -> None:
    """Replay saved conversations against today's tools, with no model. Exits 1 if any fails.

    Example: agentcli test --live --model qwen --model deepseek
    """
    import asyncio

    from agentcli.evals import reading, report
    from agentcli.evals.suite import Suite
    from agentcli.render.plain import PlainView
    from agentcli.repl.driver import drive

    if live and update:
        raise UsageError("--update accepts a replay's results, so it cannot go with --live.")
    if (models or len(systems or ()) > 1) and not live:
        raise UsageError("A replay asks no model. Add --live to run the cases on one.")
    files, (out, err) = reading.find(paths or ()), streams.claim()
    runs = _live_runs(flags, models or [], systems or []) if live else {"": flags.settings(may_ask=True)}
    outcomes: list[CaseResult] = []

    def show(outcome: "CaseResult") -> None:
        outcomes.append(outcome)
        print(report.lines(outcome, colour=out.isatty() and not os.environ.get("NO_COLOR")), file=out, flush=True)

    suite = Suite([file for file in files for _ in range(times)], flags.options(), show, update, verbose)

    # Not asyncio.run, which would wait for threads that an abandoned call still holds.
    code = asyncio.new_event_loop().run_until_complete(drive(suite.events(runs), PlainView(err, 8, with_answer=False)))
    _conclude(outcomes, live, junit)
    raise typer.Exit(code or max(2 if outcome.broken else int(not outcome.passed) for outcome in outcomes))


def case_from(session: "Session", run: str | None, output: Path | None) -> str:
    """The case's text. The folder of `output` is made."""
    import asyncio

    from agentcli.config.settings import load
    from agentcli.evals.recording import Recording
    from agentcli.render.text import printable
    from agentcli.repl.run_list import choose

    def say(text: str) -> None:
        print(printable(text), file=streams.claim().err, flush=True)

    recording = Recording(session.messages, session.folder)
    text = recording.text(asyncio.run(choose(recording, run, load().table("agents"), say)), {})
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
    return text


def _live_runs(flags: Flags, models: list[str], systems: list[str]) -> "dict[str, Settings]":
    """The settings of each model with each prompt. A wrong name or a missing key is found before any model is paid."""
    from agentcli.config.endpoint import resolve

    runs, systems = {}, list(dict.fromkeys(systems))
    for model in models or [""]:
        for number, system in enumerate(systems or [""], 1):
            settings = flags._replace(model=model or None, system=system if systems else None).settings(may_ask=True)
            label, start = resolve(settings).label, " ".join(system.split())
            prompt = f" with prompt {number} ({start[:24]}{'…' * (len(start) > 24)})" * (len(systems) > 1)
            runs[(model or label) + prompt] = settings
    return runs


def _conclude(outcomes: "list[CaseResult]", live: bool, junit: Path | None) -> None:
    from agentcli.evals import report
    from agentcli.render.listing import print_table
    from agentcli.saving import save

    if outcomes:
        print(f"\n{report.summary(outcomes)}", file=streams.claim().out, flush=True)
    if outcomes and live:
        print_table(report.COLUMNS, report.rows(outcomes))
    if live and (differences := report.differences(outcomes))[1]:
        print("\nThey differ on:", file=streams.claim().out, flush=True)
        print_table(*differences)
    if junit and junit.exists() and not junit.is_file():  # a device or a pipe must not be replaced
        junit.write_bytes(report.junit(outcomes))
    elif junit:
        save(junit.expanduser().resolve(), report.junit(outcomes))
