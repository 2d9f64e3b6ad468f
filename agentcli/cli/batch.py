"""`agentcli batch`: one prompt for each row of a table."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from agentcli.cli.options import Flags, with_flags
from agentcli.errors import UsageError


@with_flags(*(name for name in Flags._fields if name not in ("session", "resume", "no_save", "debug")))
def batch(
    flags: Flags,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .csv, .xlsx or .jsonl file.")],
    rows: Annotated[Path | None, typer.Argument(metavar="ROWS", help="A CSV, Excel or JSON Lines file.")] = None,
    prompt: Annotated[str | None, Option(metavar="TEXT", help="The question, with {{COLUMN}} for a cell.")] = None,
    schema: Annotated[
        str | None, Option(metavar="SCHEMA", help="Answer in JSON, as for ask. Its fields become columns.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="By default, the first.")] = None,
    jobs: Annotated[int, Option("--jobs", "-j", min=1, max=256, metavar="N", help="Rows at once.")] = 4,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Only the first N rows.")] = None,
    max_cost: Annotated[float | None, Option(min=0, metavar="USD", help="Stop once the batch has cost this.")] = None,
    restart: Annotated[bool, Option("--restart", help="Forget earlier runs, and ask every row again.")] = False,
    repeat_interrupted: Annotated[
        bool, Option("--repeat-interrupted", help="Run calls again that were interrupted, and may have had an effect.")
    ] = False,
    show: Annotated[int | None, Option(min=1, metavar="ROW", help="Only show the steps of this row.")] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only errors.")] = False,
) -> None:
    """Run one prompt for each row of a table. After a stop, the same command continues.

    Example: agentcli batch reviews.csv --prompt "Is this positive? {{text}}" -o labels.csv
    """
    from agentcli.batch.job import Job, steps_of
    from agentcli.cli.ask import decoded
    from agentcli.render.views import draw

    output = output.expanduser().resolve()
    if show is not None:
        return draw(list(steps_of(output, show)), fold_lines=0)
    if rows is None or prompt is None:
        raise UsageError('Give the rows and a prompt, as in: agentcli batch rows.csv --prompt "{{text}}" -o out.csv')
    job = Job(
        rows.expanduser(), decoded(prompt), output, sheet, jobs, limit, max_cost, restart, repeat_interrupted, quiet
    )
    raise typer.Exit(job.run(flags.settings(may_ask=True), flags.options(schema=schema)))
