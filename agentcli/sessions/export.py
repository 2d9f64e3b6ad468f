"""A session as Markdown, JSON lines or one HTML page. What a user, model or tool wrote never becomes markup."""

import base64
import html
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentcli import charts
from agentcli.errors import UsageError, suggestion
from agentcli.events import Action, Answer, Chart, Json, Notice, Observation, Question, Thought
from agentcli.messages import images_of, is_question
from agentcli.sessions.format import dump, to_json
from agentcli.sessions.replay import events_of
from agentcli.sessions.session import Session

_FORMATS = {"md": "markdown", "markdown": "markdown", "jsonl": "jsonl", "html": "html", "htm": "html"}
_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_PAGE_START = """<!doctype html>
<html><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ max-width: 52rem; margin: 2rem auto; padding: 0 1rem; font: 16px/1.5 system-ui, sans-serif }}
details {{ margin: .6rem 0; padding: .3rem .8rem; border-left: 4px solid #888; background: #8881 }}
summary {{ font-weight: 600; cursor: pointer }}
pre {{ margin: .3rem 0; white-space: pre-wrap; overflow-wrap: anywhere; font: inherit }}
img {{ max-width: 100% }}
.question {{ border-color: #38d; margin-top: 2rem }} .thought {{ border-color: #a6d }} .answer {{ border-color: #3a6 }}
.action {{ border-color: #d92 }} .failure {{ border-color: #d44 }}
.action pre, .observation pre, .failure pre {{ font: 14px/1.4 ui-monospace, monospace }}
</style></head><body>
<h1>{name}</h1>
"""


class _Part(NamedTuple):
    kind: str
    title: str
    text: str
    chart: Chart | None = None
    images: Sequence[str] = ()


def format_of(name: str | None, file: Path | None) -> str:
    """The named format, or else the one that the file's ending names."""
    wanted = (name or (file and file.suffix[1:]) or "markdown").lower()
    if wanted not in _FORMATS:
        raise UsageError(f"There is no export format '{wanted}'.{suggestion(wanted, ['md', 'jsonl', 'html'])}")
    return _FORMATS[wanted]


def render(session: Session, format: str) -> str:
    if format == "jsonl":  # these characters are valid in JSON, but some readers end a line there, or act on them
        lines = "".join(dump(record) + "\n" for record in _records(session))
        return re.sub("[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", lines)
    text = "".join(_html(session) if format == "html" else _markdown(session)).replace("\r\n", "\n")
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def write(text: str, file: Path, replace: bool = False) -> None:
    """A new file is as private as the store."""
    try:
        with open(file, "wb" if replace else "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
            out.write(text.encode("utf-8"))
    except FileExistsError:
        raise UsageError(f"{file} exists already. Name another file.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from None


def _records(session: Session) -> Iterator[Json]:
    for record in map(to_json, session.messages):
        for call in record.get("calls", ()):
            call["number"] = session.numbers[call["id"]]
        yield record


def _parts(session: Session) -> Iterator[_Part]:
    attached = map(images_of, filter(is_question, session.messages))
    for event in events_of(session.messages, session.numbers):
        match event:
            case Question():
                yield _Part("question", "Question", event.text, images=next(attached))
            case Thought():
                yield _Part("thought", "Reasoning" if event.reasoning else "Thought", event.text)
            case Action():
                yield _Part("action", f"Action: {event.tool}", json.dumps(event.args, ensure_ascii=False, indent=2))
            case Observation():
                if event.printed:
                    yield _Part("observation", f"Printed by {event.tool}", event.printed)
                kind = "observation" if event.ok else "failure"
                chart = event.display if isinstance(event.display, Chart) else None
                yield _Part(kind, f"{kind.title()}: {event.tool}", event.text, chart, event.images)
            case Answer():
                yield _Part("answer", "Answer", event.text)
            case Notice():
                yield _Part("note", "Note", event.text)


def _markdown(session: Session) -> Iterator[str]:
    yield f"# {_literal(session.name)}\n"
    for kind, title, text, *_ in _parts(session):
        if kind in ("action", "observation", "failure") or _is_more_than_prose(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            text = f"{fence}{'json' if kind == 'action' else 'text'}\n{text}\n{fence}"
        yield f"\n{'##' if kind == 'question' else '###'} {_literal(title)}\n\n{text}\n"


def _is_more_than_prose(text: str) -> bool:
    """Whether, as Markdown, it would hold HTML, load an image, define a link or swallow what follows it."""
    if not re.search(r"<|!\[|\]:|```|~~~", text):
        return False
    from markdown_it import MarkdownIt

    found: dict[str, object] = {}
    blocks = MarkdownIt().parse(f"{text}\n\n---", found)
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    return bool(kinds & {"html_block", "html_inline", "image"} or found) or blocks[-1].type != "hr"


def _literal(line: str) -> str:
    return re.sub(r"[\\`*\[\]<>&#~]|(?<![^\W_])_", r"\\\g<0>", " ".join(line.split()))


def _html(session: Session) -> Iterator[str]:
    yield _PAGE_START.format(name=html.escape(session.name))
    for kind, title, text, chart, images in _parts(session):
        is_folded = kind in ("thought", "observation") and (len(text) > 1500 or text.count("\n") > 15)
        yield f'<details class="{kind}"{"" if is_folded else " open"}><summary>{html.escape(title)}</summary>'
        yield f"<pre>\n{html.escape(text)}</pre>"
        yield from (f'<img src="{image}" alt="Image">' for image in images if _IMAGE.fullmatch(image))
        yield "</details>\n"
        if chart:
            with suppress(UsageError):  # without the data extra, the rows above stand for it
                picture = base64.b64encode(charts.image(chart, "svg")).decode()
                yield f'<img src="data:image/svg+xml;base64,{picture}" alt="{html.escape(chart.title)}">\n'
    yield "</body></html>\n"
