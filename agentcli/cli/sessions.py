"""`agentcli sessions`. None of it needs a model."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentcli import streams
from agentcli.errors import AgentError, UsageError

if TYPE_CHECKING:
    from agentcli.sessions.session import Session
    from agentcli.sessions.store import Store

app = typer.Typer(
    help="List, show, search, export and delete stored sessions.", epilog="Example: agentcli sessions list"
)

Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, this folder's last session.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=0, metavar="N", help="At most this many; 0 is all.")]
AsJson = Annotated[bool, typer.Option("--json", help="One JSON object a line.")]


@app.command("list")
def list_sessions(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List the sessions, newest first.

    Example: agentcli sessions list -n 5
    """
    _print_overviews(limit, None, as_json)


@app.command()
def search(words: list[str], limit: Limit = 50, as_json: AsJson = False) -> None:
    """Find the sessions in which one message has all these words.

    Example: agentcli sessions search 北京 weather
    """
    _print_overviews(limit, " ".join(words), as_json)


@app.command()
def show(
    name: Name = None,
    full: Annotated[bool, typer.Option("--full", help="Show every result in full.")] = False,
    as_json: AsJson = False,
) -> None:
    """Draw a session's panels again.

    Example: agentcli sessions show trip --full
    """
    from agentcli.config.settings import load
    from agentcli.render.views import draw
    from agentcli.sessions.replay import events_of

    session, settings = _session(name), load()
    events = events_of(session.messages, session.numbers)
    fold_lines = 0 if full else settings["display.fold_lines"]
    show_reasoning, compact = settings["agentcli.reasoning"] == "show", settings["display.compact"]
    draw(events, json=as_json, show_reasoning=show_reasoning, fold_lines=fold_lines, compact=compact)


@app.command()
def export(
    name: Name = None,
    format: Annotated[
        str | None, typer.Option("--format", "-f", metavar="NAME", help="md, jsonl or html; by default, FILE's ending.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="In place of stdout.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    as_test: Annotated[bool, typer.Option("--as-test", help="As a case for `agentcli test`.")] = False,
    run: Annotated[
        str | None, typer.Option(metavar="A,B", help="The tools that the case really runs. By default, it asks.")
    ] = None,
) -> None:
    """Write a session as Markdown, JSON lines, one HTML page or a test case.

    Example: agentcli sessions export trip -o trip.html
    """
    from agentcli.sessions import export as exports

    if as_test and not format:
        from agentcli.cli.test import case_from

        text = case_from(_session(name), run, output)
    elif as_test or run is not None:
        raise UsageError("--run goes only with --as-test, and --format only without it.")
    else:
        text = exports.render(_session(name), exports.format_of(format, output))
    if output:
        exports.write(text, output, force)
    else:
        streams.claim().out.write(text)
        streams.claim().out.flush()


@app.command()
def delete(names: Annotated[list[str], typer.Argument(metavar="NAME...")]) -> None:
    """Delete sessions permanently. Their forks stay complete.

    Example: agentcli sessions delete trip
    """
    from agentcli.database import DiskFull
    from agentcli.repl.history import forget

    store = _store()
    questions: dict[str, list[str]] = {}
    for name in {" ".join(name.split()) for name in names} & set(store.names()):
        questions[name] = []
        with suppress(AgentError, ValueError, TypeError):  # a damaged session can still be deleted
            questions[name] = store.questions(name)
    try:
        store.delete(*names)
    except DiskFull:
        if not questions.keys() <= set(store.names()):
            raise
        with store.database.in_place():
            store.delete(*names)
    finally:
        for name in questions.keys() - set(store.names()):
            forget(name, questions[name])
    print(f"Deleted: {', '.join(names)}", file=streams.claim().out)


def _store() -> "Store":
    from agentcli.sessions.store import Store

    return Store.default()


def _session(name: str | None) -> "Session":
    folder = Path.cwd().resolve()
    session = _store().latest(folder) if name is None else _store().existing(name, folder)
    if session is None:
        raise UsageError("No session was used in this folder. Name one of those in `agentcli sessions list`.")
    return session


def _print_overviews(limit: int, search: str | None, as_json: bool) -> None:
    import json

    from agentcli.render.listing import print_table
    from agentcli.sessions.overview import overviews, table_of

    found = overviews(_store(), limit and limit + 1, search)
    shown, (out, err) = found[: limit or None], streams.claim()
    if as_json:
        out.writelines(json.dumps(each._asdict()) + "\n" for each in shown)
    elif shown:
        print_table(*table_of(shown, search))
    else:
        print("No session has those words." if search else "There are no sessions yet.", file=err)
    if len(found) > len(shown):
        print(f"These are the newest {limit}. Add --limit 0 for all.", file=err)
