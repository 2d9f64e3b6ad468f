"""Files to rows of cells, and rows to CSV or xlsx files.

Reading decides nothing about headers, totals or types. It keeps every row, and what the file says about its cells.
"""

from __future__ import annotations

import codecs
import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from agentcli.errors import UsageError
from agentcli.text import read_bytes

Row = list[Any]  # text, numbers, booleans, dates, times and None; from JSON, lists too
Position = tuple[int, int]  # row and column, from 0
Warn = Callable[[str], object]

_PEEK_BYTES = 1 << 18
_LARGEST_CELL = 1 << 24
_LARGEST_IN_MEMORY = 1 << 30
_MOST_KEYS = 2000
_MOST_EMPTY_CELLS = 5_000_000  # about 160 MB; a larger sheet may have so many for each cell that is filled:
_EMPTY_FOR_EACH_FILLED = 50
_FORMULA_START = r"\s*[=+\-@＝＋－＠]"


class TableError(UsageError):
    """The file cannot be read or written as a table. The message gives the cause and the remedy."""


@dataclass
class Sheet:
    rows: Iterable[Row]  # from row 1, empty ones too; they may differ in length
    has_names: bool = False  # the format says that the first row is the header
    merges: list[tuple[Position, Position]] = field(default_factory=list)  # first and last cell
    formulas: dict[Position, str] = field(default_factory=dict)  # with no saved value, this is the cell's text too
    units: dict[Position, str] = field(default_factory=dict)  # what a number's format adds, such as $
    indents: dict[Position, int] = field(default_factory=dict)
    bold: set[int] = field(default_factory=set)  # rows with a number in bold

    def formatted(self, at: Position, value: Any, number_format: str, indent: int = 0, is_bold: bool = False) -> Any:
        """Records a cell's format, and returns its value."""
        if indent:
            self.indents[at] = indent
        if type(value) not in (int, float):
            return value
        if is_bold:
            self.bold.add(at[0])
        if re.fullmatch("00+", number_format) and value == int(value):
            return str(int(value)).zfill(len(number_format))
        shown = re.sub(r"[_*].|\[\$([^]-]*)[^]]*]|\[.*?]", r"\1", number_format.partition(";")[0])
        if unit := re.sub(r'General|E[-+]|[-+\d#?.,%@!/()\\"\s]', "", shown, flags=re.I):
            self.units[at] = unit
        return value if isinstance(value, int) else float(f"{value:.15g}")  # beyond 15 digits is binary noise


def read_sheets(path: Path, warn: Warn = lambda _: None) -> dict[str, Callable[[], Sheet]]:
    """The file's sheets by name, visible ones first, each read when called. The content tells the format."""
    with path.open("rb") as file:
        start = file.read(1024)
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        with _workbook_errors(path):
            sheets = _zipped_sheets(path) if start.startswith(b"PK") else _xls_sheets(path)
        return {name: _workbook_errors(path)(read) for name, read in sheets.items()}
    bare = start.translate(None, b"\0\xef\xbb\xbf\xff\xfe").lstrip()
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(rb'(\[\s*)?\{\s*"', bare):
        return _json_sheets(path, warn)
    if re.match(rb"<(!|\?xml|(html|head|meta|body|style|div|table)\b)", bare, re.I):
        return _html_sheets(path, warn)
    return {"data": lambda: Sheet(Delimited(path, warn))}


def write_table(suffix: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """The bytes of a ".csv" or ".xlsx" file in which no text becomes a formula."""
    if suffix.lower() == ".xlsx":
        return _xlsx_bytes(columns, rows)
    if suffix.lower() != ".csv":
        raise TableError(f"A table is saved as .csv or .xlsx, not as {suffix or 'a name with no ending'}.")

    def cell(value: Any) -> str:
        # A spreadsheet runs such text, quoted or not. Reading the file here takes the apostrophe off again.
        is_risky = isinstance(value, str) and re.match(f"'*{_FORMULA_START}", value)
        return f"'{value}" if is_risky and not re.fullmatch(r"-[\d.]*", value) else cell_text(value)

    writer = csv.writer(out := io.StringIO())
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)
    return out.getvalue().encode("utf-8-sig", "replace")  # without the mark, Excel misreads Chinese


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and 1e-20 < abs(value) < 1e30:
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    return "" if value is None else "0" if value == 0 else str(value)


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def column_index(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper()))) - 1


def _xlsx_bytes(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    try:
        import xlsxwriter
    except ImportError:
        raise TableError("Saving as .xlsx needs the data extra. Install it, or save as .csv.") from None

    with xlsxwriter.Workbook(out := io.BytesIO(), {"constant_memory": True, "remove_timezone": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        shapes = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
        formats = {kind: book.add_format({"num_format": shape}) for kind, shape in shapes.items()}
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 19)  # a date that does not fit shows as ####
        for number, row in enumerate([columns, *rows]):
            for at, value in enumerate(row):
                if value is None:
                    continue
                if isinstance(value, bool):
                    failed = sheet.write_boolean(number, at, value)
                elif isinstance(value, int | float | Decimal) and math.isfinite(value) and abs(float(value)) < 1e15:
                    failed = sheet.write_number(number, at, value)
                elif type(value) in formats and getattr(value, "year", 1900) >= 1900:
                    failed = sheet.write_datetime(number, at, value, formats[type(value)])
                elif (text := cell_text(value)).startswith("<r>") and text.endswith("</r>"):
                    failed = sheet.write_rich_string(number, at, *text.partition("r"))  # or it is taken for markup
                else:
                    failed = sheet.write_string(number, at, text, None if number else bold)
                if failed:
                    limits = "1,048,576 rows, 16,384 columns and 32,767 characters in a cell"
                    raise TableError(f"Row {number + 1:,} does not fit: Excel takes {limits}. Save as .csv.")
    return out.getvalue()


class Delimited:
    """The rows of a CSV file, or of one with another separator. UTF-8 is read as it is needed."""

    def __init__(self, path: Path, warn: Warn) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_CELL))
        self.path, self._warn = path, warn
        self.decoded: str | None = None  # all its text, once it is known not to be UTF-8
        self._check_encoding(chunks=1)
        with self._open() as file:
            head = "".join(file.readlines(_PEEK_BYTES)[:1000])
        self._declared = re.match(r'"?sep=(.)"?[,;]*[\r\n]', head)  # Excel's hint
        self.separator = self._declared[1] if self._declared else _separator(head)
        self._skips_spaces = bool(re.search(rf'(^|{re.escape(self.separator)}) +"', head, re.M))

    def __iter__(self) -> Iterator[Row]:
        self._check_encoding(chunks=None)
        return self._rows()

    def head(self, count: int) -> list[Row]:
        return list(islice(self._rows(), count))

    def _open(self) -> io.TextIOBase:
        if self.decoded is not None:
            return io.StringIO(self.decoded, newline="")
        return self.path.open(encoding="utf-8-sig", errors="replace", newline="")

    def _check_encoding(self, chunks: int | None) -> None:
        if self.decoded is None:
            with self.path.open("rb") as file, suppress(UnicodeDecodeError):
                pieces = codecs.iterdecode(iter(lambda: file.read(_PEEK_BYTES), b""), "utf-8")
                if not any("\0" in piece for piece in islice(pieces, chunks)):
                    return
            self.decoded = _whole_text(self.path, self._warn)

    def _rows(self) -> Iterator[Row]:
        mark, taken = re.escape(self.separator), list[str]()
        as_formula = re.compile(rf'(^|{mark})=(?="[^"]*"\s*(?:{mark}|$))')  # ="007", as banks write text
        closed = re.compile(rf'(?:(?: *"(?:[^"]|"")*+"[ \t]*?|(?!")[^{mark}]*+)(?:{mark}|\s*\Z))*+')
        guarded = re.compile(rf"""^="([^"]*)"$|^'(?='*{_FORMULA_START})""")

        def lines(file: Iterable[str]) -> Iterator[str]:
            for line in file:
                taken.append(as_formula.sub(r"\1", line) if '="' in line and not taken else line)
                yield taken[-1]

        with self._open() as file:
            reader = csv.reader(lines(file), delimiter=self.separator, skipinitialspace=self._skips_spaces)
            try:
                for row in reader:
                    text = "".join(taken)
                    if '"' in text and any("\n" in cell or "\r" in cell for cell in row):
                        # Two stray quotes, such as ditto marks, make one cell of all between them.
                        firsts = [cell.partition("\n")[0] for cell in row if "\n" in cell]
                        if any(first.startswith(self.separator) or self.separator == "\t" in first for first in firsts):
                            raise csv.Error("it joins several rows into one")
                        if not closed.fullmatch(text):
                            raise csv.Error("it is not closed")
                    is_hint = self._declared and reader.line_num == 1
                    if is_hint or (len(row) == 1 and text.startswith(("\x1a", "```"))):  # DOS's end mark, a fence
                        row = []
                    yield [guarded.sub(r"\1", cell) for cell in row] if '="' in text or "'" in text else row
                    taken.clear()
            except csv.Error as error:
                line, remedy = reader.line_num - len(taken) + 1, 'Close it, or write it as "" inside quotes.'
                raise TableError(f"Line {line} has a quote out of place ({error}). {remedy}") from None


def _separator(head: str) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def evenness(separator: str) -> int:
        # A tab beside another separator is padding, which keeps a spreadsheet from rounding an id.
        text = re.sub(r'\t(?="?[,;])|(?<=[,;])"?\t', "", head) if separator == "\t" else head
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        return max((count for width, count in Counter(map(len, rows)).items() if width > 1), default=0)

    first, *rest = head.strip().splitlines() or [""]
    is_one_column = "," not in first and all(re.fullmatch(r"-?[\d.]*(,\d+|(,\d{3})+(\.\d+)?)?", line) for line in rest)
    best = max("\t;|,，", key=evenness)  # commas come late, as they also stand inside numbers
    if best == "," and is_one_column:
        return ";"
    if best in ";，" and best not in first:  # either the first line is a title, or this is one column of sentences
        below = [line for line in dropwhile(lambda line: best not in line, rest) if line.strip()]
        return best if best == ";" and evenness(best) > max(1, len(below) / 4) else ","
    return best if evenness(best) > (best in "|，") * len(rest) / 2 else ","


def _whole_text(path: Path, warn: Warn) -> str:
    if path.stat().st_size > _LARGEST_IN_MEMORY:
        raise TableError(f"{path.name} is over 1 GB. Save it as CSV in UTF-8.")
    if (decoded := read_bytes(path.read_bytes())) is None:
        raise TableError(f"{path.name} holds binary data or NUL characters. Save it as CSV, Excel or JSON.")
    if decoded.warning:
        warn(decoded.warning)
    return decoded.text


@contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    except ImportError:
        raise TableError(f"Reading {path.name} needs the data extra. Install it, or save the file as CSV.") from None
    except Exception as error:  # each library has errors of its own, and lets those of zip, zlib and XML through
        raise TableError(
            f"Cannot read {path.name} as a workbook: {error}. Save it as .xlsx with no password."
        ) from None


def _check_extent(name: str, last: Position, filled: int) -> None:
    """Readers take memory for every cell between a sheet's corners."""
    if (last[0] + 1) * (last[1] + 1) - filled > max(_MOST_EMPTY_CELLS, _EMPTY_FOR_EACH_FILLED * filled):
        raise TableError(
            f"The sheet {name} reaches {column_letters(last[1])}{last[0] + 1}, but only {filled:,} cells are filled, "
            f"and the limit is {_MOST_EMPTY_CELLS:,} empty ones. Delete the stray cells in its last row or column."
        )


def _grid(name: str, cells: dict[Position, Any]) -> list[Row]:
    last = max((row for row, _ in cells), default=-1), max((column for _, column in cells), default=-1)
    _check_extent(name, last, len(cells))
    return [[cells.get((row, column)) for column in range(last[1] + 1)] for row in range(last[0] + 1)]


def _zipped_sheets(path: Path) -> dict[str, Callable[[], Sheet]]:
    from xml.etree.ElementTree import fromstring
    from zipfile import ZipFile

    with ZipFile(path) as archive:
        if "content.xml" in archive.namelist():
            tables = fromstring(archive.read("content.xml")).iterfind(".//{*}table")
            return {_attributes(table)["name"]: partial(_ods_sheet, table) for table in tables}
        book = fromstring(archive.read("xl/workbook.xml"))
        parts = {
            each.get("Id"): each.attrib["Target"] for each in fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        }
    sheets = sorted(map(_attributes, book.iterfind(".//{*}sheet")), key=lambda each: "idden" in each.get("state", ""))
    is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    return {
        each["name"]: partial(_xlsx_sheet, path, each["name"], parts[each["id"]], is_stale)
        for each in sheets
        if "chartsheets/" not in parts[each["id"]]
    }


def _attributes(element: Any) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _xlsx_sheet(path: Path, name: str, part: str, is_stale: bool) -> Sheet:
    """Calamine gives the values, fast. It gives no formats or formulas, so a pattern finds those."""
    from html import unescape
    from xml.etree.ElementTree import fromstring
    from zipfile import ZipFile

    from python_calamine import CalamineWorkbook, CellError

    with ZipFile(path) as archive:
        styles = fromstring(archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else "<none/>")
        xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    fonts = enumerate(styles.iterfind("{*}fonts/*"))
    bold = {str(n) for n, font in fonts if any(b.get("val") not in ("0", "false") for b in font.iterfind("{*}b"))}
    formats = [
        (codes.get(each.get("numFmtId"), ""), sum(int(e.get("indent", 0)) for e in each), each.get("fontId") in bold)
        for each in styles.iterfind("{*}cellXfs/*")
    ]
    notable = {b"%d" % number: each for number, each in enumerate(formats) if any(each)}
    sheet, styled, columns, bottom, filled = Sheet([]), {}, dict[bytes, int](), 0, 0
    cell = (
        rb'[<:]c(?=[^>]*? r="([A-Z]+)(\d+)")(?=[^>]*? s="(\d+)"|)[^>]*+(?<!/)>\s*+(?!</)(?:<(?:\w+:)?f\b[^>]*>([^<]*))?'
    )
    for found in re.finditer(cell, xml):
        letters, number, style, formula = found.groups()
        if letters not in columns:
            columns[letters] = column_index(letters.decode())
        at = int(number) - 1, columns[letters]
        bottom, filled = max(bottom, at[0]), filled + 1
        if style in notable:
            styled[at] = notable[style]
        if formula is not None:
            is_empty_text = b't="str"' in found[0] and not is_stale
            sheet.formulas |= {} if is_empty_text else {at: "=" + unescape(formula.decode())}
    _check_extent(name, (bottom, max(columns.values(), default=0)), filled)
    with path.open("rb") as file:
        values = CalamineWorkbook.from_filelike(file).get_sheet_by_name(name, load_merged_cells=True)
    grid: list[Row] = values.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    for row in grid:
        row[:] = [float(f"{v:.15g}") if type(v) is float else v.value if type(v) is CellError else v for v in row]
    for top, left in [*styled, *sheet.formulas]:  # a formula with no value may lie beyond the last value
        grid += [[] for _ in range(top + 1 - len(grid))]
        grid[top] += [None] * (left + 1 - len(grid[top]))
    for (top, left), style in styled.items():
        grid[top][left] = sheet.formatted((top, left), grid[top][left], *style)
    # Programs that write formulas save no value for them, or 0 for them all.
    has_values = not is_stale or any(grid[top][left] for top, left in sheet.formulas)
    for (top, left), text in sheet.formulas.items():
        if grid[top][left] is None or not has_values:
            grid[top][left] = text
    sheet.rows, sheet.merges = grid, values.merged_cell_ranges
    return sheet


def _xls_sheets(path: Path) -> dict[str, Callable[[], Sheet]]:
    import xlrd

    book = xlrd.open_workbook(path, formatting_info=True, ragged_rows=True, logfile=io.StringIO())

    def read(source: Any) -> Sheet:
        merges = [((top, left), (bottom - 1, right - 1)) for top, bottom, left, right in source.merged_cells]
        sheet, cells = Sheet([], merges=merges), {}
        for number, row in enumerate(source.get_rows()):
            for at, cell in (((number, column), cell) for column, cell in enumerate(row) if cell.value != ""):
                style, value = book.xf_list[cell.xf_index], cell.value
                code = getattr(book.format_map.get(style.format_key), "format_str", "")
                if cell.ctype == xlrd.XL_CELL_DATE and (value < 1 or "[h" in code.lower()):
                    value = timedelta(days=value)
                elif cell.ctype == xlrd.XL_CELL_DATE:
                    value = xlrd.xldate_as_datetime(value, book.datemode)
                elif cell.ctype in (xlrd.XL_CELL_BOOLEAN, xlrd.XL_CELL_ERROR):
                    value = xlrd.error_text_from_code[value] if cell.ctype == xlrd.XL_CELL_ERROR else bool(value)
                is_bold = book.font_list[style.font_index].weight > 400
                cells[at] = sheet.formatted(at, value, code, style.alignment.indent_level, is_bold)
        sheet.rows = _grid(source.name, cells)
        return sheet

    return {each.name: partial(read, each) for each in sorted(book.sheets(), key=lambda each: each.visibility)}


def _ods_sheet(table: Any) -> Sheet:
    """Read here, as the libraries write out each repeated row, and give no merges."""
    sheet, cells, top, name = Sheet([]), dict[Position, Any](), 0, _attributes(table)["name"]
    for row in table.iterfind(".//{*}table-row"):
        height, left = int(_attributes(row).get("number-rows-repeated", 1)), 0
        for cell in row:
            said = _attributes(cell)
            width, formula = int(said.get("number-columns-repeated", 1)), said.get("formula", "")
            formula = re.sub(r"^\w+:|[][]|(?<=[\[:])\.", "", formula)
            text = "\n".join(map(_ods_text, cell.iterfind("{*}p")))
            value: Any = float(said["value"]) if "value" in said else said.get("date-value", text or formula)
            if value != "":
                _check_extent(name, (top + height - 1, left + width - 1), len(cells) + 1)
                value = sheet.formatted((top, left), value, "0" * len(text) if re.fullmatch(r"0\d+", text) else "")
                places = [(top + down, left + across) for down in range(height) for across in range(width)]
                cells |= dict.fromkeys(places, value)
                sheet.units |= dict.fromkeys(places, said["currency"]) if "currency" in said else {}
                sheet.formulas |= {(top, left): formula} if formula else {}
                down, across = (int(said.get(f"number-{way}-spanned", 1)) - 1 for way in ("rows", "columns"))
                sheet.merges += [((top, left), (top + down, left + across))] * bool(down or across)
            left += width
        top += height
    sheet.rows = _grid(name, cells)
    return sheet


def _ods_text(element: Any) -> str:
    own = " " * min(int(_attributes(element).get("c", 1)), 100) if element.tag.endswith("}s") else element.text or ""
    return own + "".join(_ods_text(inner) + (inner.tail or "") for inner in element)


def _html_sheets(path: Path, warn: Warn) -> dict[str, Callable[[], Sheet]]:
    """One sheet, as a spreadsheet shows the page: its tables one below another, and other text in rows of its own."""
    from html.parser import HTMLParser

    sheet, cells = Sheet([]), dict[Position, str]()

    class Parser(HTMLParser):
        top, left, is_in_cell = 0, 0, False

        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            if tag in ("tr", "table"):
                self.top, self.left, self.is_in_cell = self.top + ((self.top, 0) in cells or tag == "table"), 0, False
            elif tag in ("td", "th"):
                while (self.top, self.left) in cells:
                    self.left += 1
                spans = (re.match(r"[1-9]\d{0,2}", dict(attrs).get(way) or "") for way in ("rowspan", "colspan"))
                down, across = (int(span[0]) if span else 1 for span in spans)
                cells.update({(self.top + y, self.left + x): "" for y in range(down) for x in range(across)})
                last = self.top + down - 1, self.left + across - 1
                sheet.merges += [((self.top, self.left), last)] * (down * across > 1)
                self.is_in_cell = True
            elif tag == "br":
                self.handle_data(" ")

        def handle_endtag(self, tag: str) -> None:
            self.is_in_cell &= tag not in ("td", "th", "table")

        def handle_data(self, data: str) -> None:
            if self.cdata_elem or not (self.is_in_cell or data.strip()):
                return
            if self.is_in_cell:
                cells[self.top, self.left] = re.sub(r"[ \t\r\n]+", " ", cells[self.top, self.left] + data).lstrip(" ")
            else:
                self.top += (self.top, 0) in cells
                cells[self.top, 0] = data.strip()

    text = _whole_text(path, warn)
    if not re.search(r"<t[dh]\b", text, re.I):
        raise TableError(
            f"{path.name} holds HTML or XML with no table. Open it in a spreadsheet, and save it as .xlsx."
        )
    Parser().feed(text)
    sheet.rows = _grid(path.name, cells)
    return {"data": lambda: sheet}


def _json_sheets(path: Path, warn: Warn) -> dict[str, Callable[[], Sheet]]:
    text, values, at = _whole_text(path, warn), [], 0
    decoder, gap = json.JSONDecoder(), re.compile(r"\s*")
    try:
        while (space := gap.match(text, at)) and space.end() < len(text):  # one value, or one a line
            value, at = decoder.raw_decode(text, space.end())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise TableError(f"{path.name} is not valid JSON: {error}.") from None
    is_one_value = len(values) == 1 and (path.suffix.lower() != ".jsonl" or isinstance(values[0], list))
    tables = _record_lists(values[0]) if is_one_value else {"data": values}
    return {name: partial(_record_sheet, records) for name, records in tables.items() if records}


def _record_lists(value: Any) -> dict[str, list[Any]]:
    if not isinstance(value, dict):
        return {"data": value if isinstance(value, list) else [value]}
    flat = _flat(value)
    lists = {name: each for name, each in flat.items() if isinstance(each, list) and each}
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return {"data": [value["columns"], *value["data"]]}
    if records := {name: each for name, each in lists.items() if isinstance(each[0], dict | list)}:
        return dict(sorted(records.items(), key=lambda item: -len(item[1])))
    if len(lists) == len(flat) and len(set(map(len, lists.values()))) == 1:  # a list for each column
        return {"data": [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]}
    if len(value) > 1 and all(isinstance(each, dict) for each in value.values()):
        if all("0" in each for each in value.values()):  # the same, keyed by row number, as pandas writes it
            keys = dict.fromkeys(key for each in value.values() for key in each)
            return {"data": [{name: each.get(key) for name, each in value.items()} for key in keys]}
        return {"data": [{"key": key} | each for key, each in value.items()]}
    return {"data": [value]}


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        for name, inner in (
            _flat(value, f"{prefix}{key}_") if isinstance(value, dict) else {prefix + key: value}
        ).items():
            while name in flat:
                name += "_"
            flat[name] = inner
    return flat


def _record_sheet(records: list[Any]) -> Sheet:
    if all(isinstance(record, list) for record in records):
        return Sheet(records)
    flat = [_flat(each) if isinstance(each, dict) else {"value": each} for each in records if each is not None]
    names = list(dict.fromkeys(name for record in flat for name in record))
    if len(names) > _MOST_KEYS:
        raise TableError(f"The records have over {_MOST_KEYS} different keys, which is too many for a table.")
    return Sheet([names, *([record.get(name) for name in names] for record in flat)], has_names=True)
