"""Says why an edit's `old` does not fit a file, so that the model's next try can."""

import heapq
import re
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, islice

from .diffs import shared

_MOST_LISTED = 10
_MOST_COMPARED = 2000  # characters; difflib is quadratic
_LEAST_ALIKE = 0.5
_NAMES = {"\t": "tab", "\n": "line end", "\r": "carriage return", "\f": "form feed"}  # Unicode gives them none


def several(text: str, old: str) -> str:
    """The line of each match."""
    starts = [found.start() for found in islice(re.finditer(f"(?={re.escape(old)})", text), _MOST_LISTED + 1)]
    rows = []
    for start in starts[:_MOST_LISTED]:
        start += len(old) - len(old.lstrip("\n"))
        number, left = text.count("\n", 0, start) + 1, max(text.rfind("\n", 0, start) + 1, start - 80)
        rows.append(f"Line {number}: " + text[left : start + 120].partition("\n")[0])
    return "\n".join(rows + ["And more."] * (len(starts) > _MOST_LISTED))


def nearest(text: str, old: str) -> str:
    """The lines that are most like `old`, with the differences that are hard to see. Empty if none is close."""
    lines, wanted = text.split("\n"), old[:_MOST_COMPARED].strip("\n")
    count, squeezed = wanted.count("\n") + 1, _squeezed(wanted)
    best, first, excerpt = _LEAST_ALIKE, 0, ""
    for start, column in _candidates(lines, wanted.split("\n")):
        window = "\n".join(lines[start : start + count])
        if len(window) > len(wanted) + 300:  # of a very long line, only the part around the match
            window = window[max(column - len(wanted) - 100, 0) if count == 1 else 0 :][: 2 * len(wanted) + 300]
        other = _squeezed(window)
        if (alike := 1.0 if squeezed in other else _likeness(squeezed, other)) > best:
            best, first, excerpt = alike, start + 1, window
    if not excerpt:
        return ""
    last = first + excerpt.count("\n")
    place = f"line {first}" if last == first else f"lines {first}-{last}"
    notes = islice(dict.fromkeys(_hidden_differences(excerpt, wanted, first)), _MOST_LISTED)
    return "\n".join([f"The nearest text is at {place}:", excerpt, *notes])


def _squeezed(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())


def _likeness(wanted: str, other: str) -> float:
    """Mostly the share of `wanted` that is found, as it may be only a part of its lines."""
    matcher = SequenceMatcher(None, wanted, other, autojunk=len(wanted) > 500)
    found = sum(block.size for block in matcher.get_matching_blocks() if block.size > 1)
    return max(0.8 * found / len(wanted), matcher.ratio())


def _candidates(lines: list[str], wanted: list[str]) -> Iterator[tuple[int, int]]:
    """The first line of each likely place, and a column in it: where pieces of the longest wanted lines are."""
    for offset in heapq.nlargest(2, range(len(wanted)), key=lambda at: len(wanted[at].strip())):
        anchor = wanted[offset].strip()
        size = 2 if len(anchor) < 12 else 4
        pieces = [anchor[at : at + size] for at in range(0, len(anchor), len(anchor) // 12 + 1)]
        scores = [sum(map(line.__contains__, pieces)) for line in lines]
        for at in heapq.nlargest(_MOST_LISTED, range(len(lines)), key=scores.__getitem__):
            if scores[at]:
                rarest = min((piece for piece in pieces if piece in lines[at]), key=lines[at].count)
                yield max(at - offset, 0), lines[at].find(rarest)


def _hidden_differences(found: str, wanted: str, first: int) -> Iterator[str]:
    # Whole runs of spaces are compared, so that an indent is told as "8 x space" against "4 x space".
    ours, theirs = (re.findall(r"[^\S\n]+|[A-Za-z0-9_]+|.|\n", text) for text in (found, wanted))
    for kind, start, end, left, right in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        has, given = "".join(ours[start:end]), "".join(theirs[left:right])
        # The rest of a line, which `old` need not hold.
        is_around = (left == 0 and has.endswith(given)) or (right == len(theirs) and has.startswith(given))
        if has.strip() and given.strip():  # a word, in which only one sign may differ
            head = shared(has, given)
            tail = shared(has[head:][::-1], given[head:][::-1])
            has, given = has[head : len(has) - tail], given[head : len(given) - tail]
        is_hidden = not (has + given).strip() or not (has + given).isascii() or not (has + given).isprintable()
        if kind != "equal" and is_hidden and not is_around and max(len(_runs(has)), len(_runs(given))) <= 3:
            number = first + ours[:start].count("\n")
            yield f"[Line {number} has {_spelled(has)} where `old` has {_spelled(given)}.]"


def _runs(text: str) -> list[tuple[str, int]]:
    return [(character, len(list(run))) for character, run in groupby(text)]


def _spelled(text: str) -> str:
    words = []
    for character, count in _runs(text):
        name = _NAMES.get(character) or unicodedata.name(character, "").lower()
        name = name if name and character.isascii() else f"U+{ord(character):04X} {name}".strip()
        words.append(f"{count} x {name}" if count > 1 else f"one {name}")
    return ", then ".join(words) or "nothing"
