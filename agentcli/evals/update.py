"""Writes new results into a case's file. Only their own lines change, so comments and layout stay."""

import json
import re
from itertools import accumulate

from agentcli.errors import AgentError, UsageError
from agentcli.evals.case import Case, Change
from agentcli.evals.document import dump
from agentcli.evals.reading import from_text
from agentcli.saving import save
from agentcli.text import read_text

_LINE = re.compile("[^\n\x85\u2028\u2029]*(?:[\n\x85\u2028\u2029]|$)")  # as YAML counts them


def accept(case: Case, changes: list[Change]) -> None:
    if read_text(case.path) != case.text:
        raise AgentError(f"{case.path} was edited during the run, so it was not updated. Run this again.")
    new = {change.call: (change.text, change.ok) for change in changes}
    wanted = [new.get(call, (call.text, call.ok)) for call in case.calls]
    # A block reads best, but would swallow a comment beside or under it. Quotes fit anywhere.
    for quoted in (False, True):
        text = _rewritten(case.text, changes, quoted)
        try:
            if [(call.text, call.ok) for call in from_text(case.path, text).calls] == wanted:
                line_end = "\r\n" if b"\r\n" in case.path.read_bytes() else "\n"
                return save(case.path.resolve(), text.replace("\n", line_end).encode())
        except UsageError:
            continue
    raise AgentError(f"The new results do not fit the layout of {case.path}. Put each on a line of its own.")


def _rewritten(text: str, changes: list[Change], quoted: bool) -> str:
    offsets = [0, *accumulate(map(len, _LINE.findall(text)))]
    pieces, done = [], 0
    for change in sorted(changes, key=_place):
        (first, column), (last, end_column) = _place(change)
        start, end = offsets[first] + column, min(offsets[last] + end_column, len(text))
        key = "result" if change.ok else "error"
        if quoted or not change.call.node.bare:
            escaped = re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", _escape, _quote(change.text))
            written = f"{key}: {escaped}"
        else:
            written = re.sub(r"\n(?=[^\n])", "\n" + " " * column, dump({key: change.text}).removesuffix("\n"))
        pieces += [text[done:start], written]
        done = start + len(text[start:end].rstrip("\n"))  # a block's node takes in the line breaks after it
    return "".join([*pieces, text[done:]])


def _place(change: Change) -> tuple[tuple[int, int], tuple[int, int]]:
    fields = change.call.node.value
    assert isinstance(fields, dict)
    node = fields["result" if change.call.ok else "error"]
    return node.start, node.end


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"
