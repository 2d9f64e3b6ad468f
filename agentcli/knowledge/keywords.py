"""Keyword search with FTS5. Chinese has no spaces, so it is indexed as its characters and their pairs."""

import math
import re
import sqlite3
import unicodedata
from itertools import pairwise

_UNSPACED = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"  # kana, Han and Hangul
_RUN = re.compile(f"[{_UNSPACED}]+")
_GAP = re.compile(rf"(?<=[{_UNSPACED}])[ \n](?=[{_UNSPACED}])")  # left by line wrapping, or by a PDF's letter spacing
_FILLER = re.compile(  # of a question. In capitals or in a code, as in IT or A-7, these are real words.
    r"(?<![\w-])(?![A-Z]{2})(?i:a|an|the|of|to|in|on|at|for|by|with|and|or|is|are|was|were|be|do|does|did|can|i|my|we"
    r"|our|you|it|s|this|that|there|what|which|who|when|where|why|how)(?![\w-])|请问|什么|怎么样?|如何|多少|哪些|[的了吗呢]"
)
_SUPERSCRIPT = re.compile("(?<=[0-9])[⁰¹²³⁴-⁹₀-₉]+|[⁰¹²³⁴-⁹₀-₉]+(?=[0-9])")
_MOST_TERMS = 100
_MOST_POSTINGS = 60_000  # ranking costs time for each, and the commonest terms hardly change the order


def indexed(text: str) -> str:
    """The text as FTS5 gets it. Its tokenizer does the rest: stems, accents and punctuation."""
    return _RUN.sub(lambda run: f" {' '.join([*run[0], *_pairs(run[0])])} ", _GAP.sub("", _plain(text)))


def scores(connection: sqlite3.Connection, query: str, scope: str, limit: int) -> dict[int, float]:
    """BM25 of the best passages in `scope`, on a scale where one that holds every term of the query gets about 1."""
    words, characters = _terms(_plain(_FILLER.sub(" ", query)))
    if not words:
        words, characters = _terms(_plain(query))
    counting = "SELECT count(*) FROM words WHERE words MATCH ?"
    counts = {term: connection.execute(counting, [f'"{term}"']).fetchone()[0] for term in [*words, *characters]}
    chosen: list[str] = []
    room = _MOST_POSTINGS
    for term in sorted(filter(counts.get, counts), key=counts.__getitem__):
        if (room := room - counts[term]) >= 0 or not chosen:
            chosen.append(f'"{term}"')
    if not chosen:
        return {}
    (total,) = connection.execute("SELECT count(*) FROM passages").fetchone()
    ideal = sum(max(math.log((total - count + 0.5) / (count + 0.5)), 1e-6) for count in counts.values())  # as FTS5's
    ranking = f"""
        SELECT rowid, -bm25(words) AS score FROM words WHERE words MATCH ? AND +rowid IN ({scope})
        ORDER BY score DESC LIMIT ?
    """
    return {passage: score / ideal for passage, score in connection.execute(ranking, [" OR ".join(chosen), limit])}


def _terms(text: str) -> tuple[list[str], list[str]]:
    """Words and pairs of characters, then the characters on their own, which find 年休假 for 年假."""
    runs = _RUN.findall(text)
    words = [word for spelling in _RUN.sub(" ", text).split() for word in _words(spelling)]
    words += [pair for run in runs for pair in _pairs(run) or [run]]
    return list(dict.fromkeys(words))[:_MOST_TERMS], list(dict.fromkeys("".join(runs)))[:_MOST_TERMS]


def _words(text: str) -> list[str]:
    """A code such as HR-204 counts as its parts, and also as a phrase."""
    parts = "".join(char if unicodedata.category(char)[0] in "LNM" else " " for char in text).split()
    return [*parts, " ".join(parts)] if len(parts) > 1 else parts


def _pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


def _plain(text: str) -> str:
    """Also folds full-width letters, and the ligatures and radicals that PDFs hold."""
    text = _SUPERSCRIPT.sub(r" \g<0> ", text)  # or 500¹ would become 5001
    return unicodedata.normalize("NFKC", text).casefold().replace("\xad", "")
