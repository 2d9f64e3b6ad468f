"""The unified diff of a change, in time that stays short for large files."""

import difflib
from collections.abc import Iterator, Sequence

from agentcli.plugin import Diff

from .content import lines_of, with_plain_ends

_CONTEXT = 3
_MOST_COMPARED = 4000  # lines; difflib is quadratic, so a longer changed stretch is compared line against line


def diff(name: str, before: str | None, after: str) -> Diff:
    old, new = lines_of(with_plain_ends(before or "")), lines_of(with_plain_ends(after))
    lines = [f"--- {'/dev/null' if before is None else name}\n", f"+++ {name}\n"]
    for group in _Matcher(old, new).get_grouped_opcodes(_CONTEXT):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        lines.append(f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@\n")
        for kind, old_start, old_end, new_start, new_end in group:
            lines += _marked(" " if kind == "equal" else "-", old[old_start:old_end])
            lines += _marked("+", [] if kind == "equal" else new[new_start:new_end])
    return Diff("".join(lines))


class _Matcher(difflib.SequenceMatcher[str]):
    """Compares only what lies between the lines that both files start and end with."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        head = shared(self.old, self.new)
        tail = shared(self.old[head:][::-1], self.new[head:][::-1])
        old, new = self.old[head : len(self.old) - tail], self.new[head : len(self.new) - tail]
        if len(old) + len(new) <= _MOST_COMPARED:
            middle = [tuple(block) for block in difflib.SequenceMatcher(None, old, new).get_matching_blocks()]
        else:
            middle = [(at, at, 1) for at, (one, other) in enumerate(zip(old, new, strict=False)) if one == other]
        blocks = [difflib.Match(0, 0, head)]
        for old_at, new_at, size in (*middle, (len(old), len(new), tail)):
            last = blocks[-1]
            if (last.a + last.size, last.b + last.size) == (head + old_at, head + new_at):
                blocks[-1] = last._replace(size=last.size + size)
            elif size:
                blocks.append(difflib.Match(head + old_at, head + new_at, size))
        return [*blocks, difflib.Match(len(self.old), len(self.new), 0)]


def shared(old: Sequence[str], new: Sequence[str]) -> int:
    """How much both start with."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line if line.endswith("\n") else f"{mark}{line}\n\\ No newline at end of file\n"
