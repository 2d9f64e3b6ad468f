"""`agentcli index`: reads a folder of documents for the tool `search_knowledge`."""

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentcli import streams
from agentcli.cli.options import Flags, with_flags
from agentcli.errors import AgentError, UsageError

if TYPE_CHECKING:
    from agentcli.config.settings import Settings
    from agentcli.events import Emit
    from agentcli.knowledge.index import Index, Root
    from agentcli.knowledge.update import Report


@with_flags("config", "base_url")
def index(
    flags: Flags,
    folders: Annotated[list[str] | None, typer.Argument(metavar="[DIR]...", help="With none, list them.")] = None,
    keywords_only: Annotated[bool, typer.Option("--keywords-only", help="Make and use no embeddings.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Drop DIR from the index. Its files stay.")] = False,
) -> None:
    """Index PDF, Office, HTML, Markdown and text files for search_knowledge.

    Example: agentcli index docs
    """
    from agentcli.knowledge.index import Index
    from agentcli.plugin import resolve_path

    paths = list(dict.fromkeys(resolve_path(Path.cwd(), name) for name in folders or ()))
    with closing(Index.default()) as stored:
        if forget:
            _forget(stored, paths)
        elif paths:
            _update(stored, paths, flags.settings(), keywords_only)
        else:
            _list(stored)


def _update(stored: "Index", paths: list[Path], settings: "Settings", keywords_only: bool) -> None:
    from agentcli.approvals.places import Place, Places
    from agentcli.events import Notice
    from agentcli.knowledge import embeddings
    from agentcli.knowledge.update import Updater
    from agentcli.render.views import open_view

    if missing := next((path for path in paths if not os.path.exists(path)), None):
        is_known = missing in [root.path for root in stored.roots()]
        raise UsageError(f"There is no folder {missing}." + " --forget drops it from the index." * is_known)
    model = "" if keywords_only else embeddings.chosen_model(settings)
    is_automatic = not keywords_only and settings["tools.knowledge.embeddings"] == "auto"
    places = Places(settings, ())
    updater = Updater(stored, settings.secrets, lambda path: not places.is_secret(Place(path, path)))
    roots = []
    for path in paths:
        roots.append(root := stored.add_root(path, model, settings.folder))
        with closing(open_view()) as view:
            report = updater.update(root, view.show)
        _summarise(stored, root, report)
    with closing(open_view()) as view:
        if model:
            _embed(stored, roots, settings, view.show, is_automatic)
        elif is_automatic:
            view.show(Notice(f"Keywords are searched. {embeddings.missing_extra()}"))


def _embed(stored: "Index", roots: list["Root"], settings: "Settings", emit: "Emit", is_automatic: bool) -> None:
    from agentcli.events import Notice
    from agentcli.knowledge.embeddings.vectors import embed_missing

    state = "Keyword search works already, and the same command goes on from here."
    try:
        for root in roots:
            embed_missing(stored, root, settings, emit)
    except KeyboardInterrupt:
        emit(Notice(f"Interrupted. {state}"))
        raise
    except AgentError as error:
        if not is_automatic:
            raise type(error)(f"{error} {state}") from None
        emit(Notice(f"{error} {state}", warning=True))  # nobody asked for this model, and the index is usable


def _summarise(stored: "Index", root: "Root", report: "Report") -> None:
    from agentcli.render.text import one_line

    out, err = streams.claim()
    for path, reason in report.skipped:
        print(one_line(f"Skipped {_shown(path)}: {reason}."), file=err, flush=True)
    for path, note in report.notes:
        print(one_line(f"{_shown(path)}: {note}"), file=err, flush=True)
    if others := report.other_kinds:
        kinds = ", ".join(f"{ending} ({count})" for ending, count in others.most_common(8))
        print(
            one_line(f"Left out, as they are not documents: {kinds}{', …' * (len(others) > 8)}"), file=err, flush=True
        )
    files, passages = stored.size(root)
    counts = report.counts + type(report.counts)(skipped=len(report.skipped))
    changes = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    size = f"{files:,} file{'s' * (files != 1)}, {passages:,} passage{'s' * (passages != 1)}"
    found = f"{size} ({changes})" if changes else "no PDF, Office, HTML, Markdown or text files"
    print(one_line(f"{_shown(root.path)}: {found}"), file=out, flush=True)


def _forget(stored: "Index", paths: list[Path]) -> None:
    roots = {root.path: root for root in stored.roots()}
    if not paths or not set(paths) <= set(roots):
        raise UsageError("--forget takes folders that are indexed. `agentcli index` lists them.")
    for path in paths:
        stored.forget(roots[path])
    print(f"Forgot {len(paths)} folder{'s' * (len(paths) > 1)}.", file=streams.claim().out)


def _list(stored: "Index") -> None:
    from agentcli.render.listing import print_table

    here = Path.cwd().resolve()
    rows = [
        [root.path, *stored.size(root), root.model or "none", "yes" if root.serves(here) else "no"]
        for root in stored.roots()
    ]
    if not rows:
        raise UsageError("Nothing is indexed yet. Name a folder of documents, as in: agentcli index docs")
    print_table(["Folder", "Files", "Passages", "Embeddings", "Searched here"], rows)


def _shown(path: Path) -> Path:
    here = Path.cwd().resolve()
    return path.relative_to(here) if here in path.parents else path
