"""Reads a column of text as numbers, dates or labels. How depends on its values, and on what the query does with it."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from agentcli.plugin import ToolError

from ._layout import compiled, kind, unit
from ._spellings import CODE, DIGIT_DATE, MONTH, MONTH_NAMES, NATIVE, NUMBER, narrow
from ._sql import Uses, identifier, literal

# What DuckDB's own cast reads right.
PLAIN = {
    "BIGINT": r"-?(?:0|[1-9]\d{0,14})",
    "DECIMAL(18,2)": r"-?(?:0|[1-9]\d{0,14})(?:\.\d\d?)?",  # so that sums of money are exact
    "DOUBLE": r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?",
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMP": r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?)?",
}


@dataclass
class Column:
    readings: dict[str, str]  # SQL, by what the user writes to choose that reading; one, unless there is a doubt
    note: str = ""  # with two readings, the cause
    plain: str = ""  # "VARCHAR" for mere text, or the type that a cast gives all its values
    other: str = ""  # SQL to try if the query fails with this one


def text(cell: str) -> str:
    is_trim = rf"regexp_full_match({cell}, '[!-~\p{{Han}}](?:\PM*[!-~\p{{Han}}])?')"  # far cheaper than trimming
    return f"if({is_trim}, {cell}, _text({cell}))"


def number(cell: str, mark: str, type_: str = "DOUBLE") -> str:
    plain = PLAIN[type_ if mark == "point" else "BIGINT"]
    careful = f"try_cast(_{mark}({cell}) AS {type_})"
    return f"CASE WHEN regexp_full_match({cell}, '{plain}') THEN {cell}::{type_} WHEN {cell} <> '' THEN {careful} END"


def marks(cells: list[str]) -> set[str]:
    """The decimal marks that some of these numbers cannot do without."""
    texts = [narrow(cell) for cell in cells if ("." in cell or "," in cell) and kind(cell) == "number"]
    fits = [{mark for mark in NUMBER if compiled(NUMBER[mark]).fullmatch(each)} for each in texts]
    return {
        min(each) for each, written in zip(fits, texts, strict=True) if len(each) == 1 and not _all(MONTH, [written])
    }


def _all(pattern: str, texts: list[str]) -> bool:
    return all(map(re.compile(pattern).fullmatch, texts))


def _shape(value: str) -> str:
    return re.sub(r"\d+", "9", value)


def _is_month(value: str) -> bool:
    for form in MONTH_NAMES if re.search("[A-Za-z]{3}", value) else []:
        with suppress(ValueError):
            return bool(datetime.strptime(f"{value} 2000" if "%d" in form else value, form + " %Y" * ("%d" in form)))
    return False


@dataclass
class Reader:
    run: Callable[[str], list[Any]]
    rows: str  # the relation that holds the cells
    cell: str  # their field
    name: str
    uses: Uses
    mark: str  # the decimal mark that the rest of the file suggests
    enums: list[str] = field(default_factory=list)  # the types made so far, for the whole database

    def read(self, cells: list[str]) -> Column:
        """`cells` has an example of every shape of value in the column."""
        self.roles, self.shown = self.uses.of(self.name), identifier(self.name)
        self.is_computed = bool(self.roles & {"computed", "summed"})
        self.is_measured = self.is_computed or "ordered" in self.roles
        self.text = text(self.cell)
        seen = sorted({narrow(cell) for cell in cells} - {""})
        numbers, dates, words = ([each for each in seen if kind(each) == k] for k in ("number", "date", "word"))
        if not seen:
            return Column({"": self.text}, f"{self.shown} has no values.", other="NULL::DOUBLE")
        if formula := next((each for each in words if re.match(r"=($|.*[A-Z]\$?\d)", each)), None):
            return self._refused(f"it has formulas with no saved value, such as {formula!r}", "Open and save the file")
        if _all("(?i)true|false", seen):
            return Column({"": f"{self.text}::BOOLEAN"})
        odd = [each for each in words if any(map(str.isnumeric, each))]
        blanks = [each for each in seen if kind(each) in ("", "word") and (each not in odd or each.startswith("#"))]
        odd = [each for each in odd if each not in blanks] + min(dates, numbers, key=len)
        most = max(numbers, dates, key=len)
        if not most or len(most) * 2 < len({*words, *numbers, *dates}) or any(_all(CODE, [each]) for each in numbers):
            return self._labels(seen)
        if odd and len({*map(_shape, seen)}) < 6 and _all(r"\d+(\.\d+)*", seen):
            return self._labels(seen)  # 1, 1.1, 1.1.1
        if odd:
            noun, reader = ("numbers", "point_number") if most is numbers else ("dates", "day_first")
            how = f"{reader}({self.shown}) gives its {noun}, and NULL for the rest"
            return self._refused(f"some values are not {noun}, such as {odd[0][:40]!r}", how)
        self.has_blanks = bool(blanks)
        column = self._numbers(numbers) if most is numbers else self._dates(dates)
        if blanks and column.readings != {"": self.text}:
            column.plain, names = "", ", ".join(repr(each[:20]) for each in blanks[:5])
            column.note += f" {self.shown}: cells such as {names} are NULL, which sums and averages skip."
            if self.roles <= {"shown"}:  # the words stay in sight
                value, tag = column.readings[""], "DOUBLE" if most is numbers else "VARCHAR"
                both = f"UNION(value {tag}, text VARCHAR)"
                typed = f"union_value(value := ({value})::{tag})::{both}"
                word = f"union_value(text := {self.text})::{both}"
                column.readings = {
                    "": f"CASE WHEN ({value}) IS NOT NULL THEN {typed} WHEN {self.text} <> '' THEN {word} END"
                }
        column.other = column.other or self.text * (not self.is_measured)
        column.note = column.note.strip()
        return column

    def _refused(self, cause: str, remedy: str) -> Column:
        if self.is_measured:
            raise ToolError(
                f"{self.shown} cannot be summed, sorted or compared, as {cause}. {remedy}. "
                f"To use it as text, write {self.shown}::VARCHAR."
            )
        return Column({"": self.text}, f"{self.shown} is text, as {cause}.")

    def _labels(self, seen: list[str]) -> Column:
        folded: dict[str, str] = {}
        twin = next((each for each in seen if folded.setdefault(each.casefold().rstrip(".。"), each) != each), "")
        both = f"{folded.get(twin.casefold().rstrip('.。'), '')[:40]!r} and {twin[:40]!r}"
        note = f"{self.shown} has both {both}, which GROUP BY and = keep apart." * bool(twin)
        if "ordered" in self.roles:
            counted = [each for each in seen if re.match(r"\D{0,2}\d", each)]
            is_counted = len(counted) * 2 > len(seen) and len({*map(_shape, counted)}) < 6
            if is_counted and any(
                re.match(r"\W?\d.*\d", each) and unit(each) and kind(each) == "word" and "." in each for each in counted
            ):
                return self._refused(f"it holds values such as {counted[0]!r}", "Take out the number first")
            is_padded = len({re.sub(r"\d", "9", each) for each in seen}) == 1 and not re.search(r"\D\d{4}$", seen[0])
            if (is_counted and (not is_padded or self.uses.bounds[self.name.casefold()])) or all(map(_is_month, seen)):
                return Column({"": self._ordered("_natural(v)", seen)}, note)
        return Column({"": self.text}, note, "VARCHAR")

    def _ordered(self, key: str, seen: list[str]) -> str:
        """The text as it is written, in a type that sorts by `key`."""
        bounds = self.uses.bounds[self.name.casefold()]
        if odd := [each for each in bounds if _shape(each) not in map(_shape, seen) and not _is_month(each)]:
            raise ToolError(f"Compare {self.shown} with a value in its own form, such as {seen[0]!r}, not {odd[0]!r}.")
        labels = " UNION ".join(
            [f"SELECT {self.text} AS v FROM {self.rows}", *(f"SELECT {literal(b)}" for b in bounds)]
        )
        self.enums.append(name := f"labels{len(self.enums)}")
        self.run(f"CREATE TYPE {name} AS ENUM (SELECT DISTINCT v FROM ({labels}) WHERE v <> '' ORDER BY {key}, v)")
        return f"({self.text})::{name}"

    def _numbers(self, seen: list[str]) -> Column:
        units, own, shown = (
            {unit(each) for each in seen},
            marks([each for each in seen if NATIVE not in each]),
            self.shown,
        )
        is_money = all(compiled(r".*\p{Sc}|").fullmatch(each) for each in units)
        if len(units - {""} if is_money else units) > 1:
            mixed = " and ".join(each or "plain numbers" for each in sorted(units)[:5])
            return self._refused(f"it mixes {mixed}", f"Filter by unit with LIKE, and use point_number({shown})")
        if len(own) > 1:
            return self._refused("it mixes decimal points and decimal commas", "Correct the file")
        two_ways = (
            "" if own else next((each for each in seen if re.search(r"\d[.,]\d", each) and NATIVE not in each), "")
        )
        if _all(MONTH, seen) and not self.is_computed:
            return self._labels(seen)
        mark, sign = min(own, default=self.mark or "point"), max(units)
        if two_ways and not self.mark and not _all(MONTH, seen):
            cause = f"{shown}: {two_ways!r} is ambiguous. Which is the decimal mark?"
            ways = {f"{mark}_number({shown})": number(self.cell, mark) for mark in NUMBER}
            return Column(ways if self.is_measured else {"": self.text}, cause)
        point = "." if mark == "point" else ","
        places = max(
            len(found[1]) if (found := re.search(rf"[{'.' if NATIVE in e else point}](\d+)", e)) else 0 for e in seen
        )
        is_free = sign == "%" or any(re.search(r"\d[eE][-+]?\d|[万亿]|\d{15}", each) for each in seen)
        type_ = "DOUBLE" if is_free or places > 2 else "DECIMAL(18,2)" if places else "BIGINT"
        is_plain = mark == "point" and _all(PLAIN[type_], seen)
        cast = f"try_cast({self.cell} AS {type_})"
        value = f"coalesce({cast}, {cast.replace(self.cell, f'_ascii({self.cell})', 1)})"
        value = value if is_plain and not self.has_blanks else number(self.cell, mark, type_)
        role = "decimal mark" if point in two_ways else "thousands separator"
        note = f"{shown}: {two_ways!r} was read as having a {role}, to suit the file. " * bool(
            (two_ways and not _all(PLAIN["DOUBLE"], seen)) or (two_ways and mark == "comma")
        )
        note += (
            f"{shown} holds percentages as fractions: 12% is 0.12."
            if sign == "%"
            else f"{shown} is in {sign}." * bool(sign)
        )
        # 3.10 beside 3.9 may number a section, 101,102 may be a list, and 3月 is a label as much as a number.
        is_section = _all(r"\d+(\.[1-9]\d?)?", seen) and {2, 1} == {len(e.partition(".")[2]) for e in seen if "." in e}
        is_section = is_section and any(re.search(r"\.\d0$", each) for each in seen)
        is_list = _all(r"\d{3}(,\d{3})*", seen) and any("," in each for each in seen)
        if not self.is_computed and (is_section or is_list or (not is_money and sign != "%")):
            if "ordered" not in self.roles:
                return Column({"": self.text})
            ways = {f"point_number({shown})": self._ordered(f"_{mark}(v)::DOUBLE", seen)}
            if not is_section:
                return Column({"": ways.popitem()[1]})
            ways[f"string_split({shown}::VARCHAR, '.')::INT[]"] = self._ordered("_natural(v)", seen)
            return Column(ways, f"{shown} may hold decimals, or numbers of sections, where 3.10 comes after 3.9.")
        as_dates = f"day_first({self.cell})::DATE" * _all(DIGIT_DATE, seen)
        if self.roles == {"raw"} and not _all(PLAIN[type_], seen):
            return Column({"": self.text})
        return Column({"": value}, note, type_ * is_plain, as_dates)

    def _dates(self, seen: list[str]) -> Column:
        cell, shown = self.cell, self.shown
        for type_ in ("DATE", "TIMESTAMP"):
            invalid = f"SELECT 1 FROM {self.rows} WHERE {cell} BETWEEN '0' AND ':' AND try_cast({cell} AS DATE) IS NULL"
            if _all(PLAIN[type_], seen) and ("read_csv" in self.rows or not self.run(f"{invalid} LIMIT 1")):
                return Column({"": f"try_cast({self.text} AS {type_})"}, plain=type_)
        [(not_day_first, not_month_first, two_ways, has_time, zones, short_year)] = self.run(rf"""
            WITH cells AS (SELECT DISTINCT _ascii({cell}) AS v FROM {self.rows}),
            read AS (SELECT v, day_first(v) AS d, month_first(v) AS m FROM cells WHERE _part(v, 1) <> '')
            SELECT min(v) FILTER (d IS NULL), min(v) FILTER (m IS NULL), min(v) FILTER (d <> m),
                bool_or(coalesce(d, m)::TIME <> TIME '00:00'), count(DISTINCT _part(v, 3)),
                min(v) FILTER (regexp_full_match(_part(v, 1), '\d\d\D\d\d?\D\d\d')) FROM read
        """)
        if not_day_first and not_month_first:
            odd = " and ".join(map(repr, sorted({not_day_first, not_month_first})))
            return self._refused(f"no one date format fits all its values, such as {odd}", "Use try_strptime")
        if zones > 1:
            return self._refused("it mixes time zones", f"Use {shown}::VARCHAR::TIMESTAMPTZ")
        type_ = "TIMESTAMP" if has_time else "DATE"
        ways = {f"{order}({shown})": f"{order}({cell})::{type_}" for order in ("day_first", "month_first")}
        ways = dict(
            list(ways.items())[1:]
            if not_day_first
            else list(ways.items())[: 1 + bool(two_ways and not not_month_first)]
        )
        if short_year:
            ways[f"strptime({shown}, '{re.findall('[-/.]', short_year)[0].join(['%y', '%m', '%d'])}')"] = year_first = (
                f"try_strptime(_day(_ascii({cell})), '%y %m %d')::DATE"
            )
            if self.run(f"SELECT 1 FROM {self.rows} WHERE _part({cell}, 1) <> '' AND {year_first} IS NULL LIMIT 1"):
                ways.popitem()
        if self.roles == {"raw"}:
            return Column({"": self.text})
        if len(ways) == 1:
            return Column({"": ways.popitem()[1]})
        cause = f"{shown}: {two_ways or short_year!r} is ambiguous: {'year, ' * bool(short_year)}day or month first?"
        is_dated = self.is_measured or ("matched" in self.roles and not self.uses.texts & {*seen})
        return Column(ways if is_dated else {"": self.text}, cause)
