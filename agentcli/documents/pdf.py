"""A PDF's text, page by page, with its tables, filled form fields and scanned pages."""

import ctypes
import math
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from agentcli.documents import ocr
from agentcli.documents.layout import Box, PageTable, PageWord, around, blocks
from agentcli.documents.markup import has_figures, header_size, shifted, table, tick_box
from agentcli.documents.outline import UNREAD, Document, Page, Part, Unreadable
from agentcli.errors import install_hint

raw = pdfium.raw

_ONE_AT_A_TIME = threading.Lock()  # PDFium is not thread-safe
_SOFT_HYPHENS = (0x02, 0xFFFE)  # its marks for a word that was split at a line's end
_UNKNOWN = re.compile("[\0-\x08\ue000-\uf8ff\ufffd]")  # from a font that does not say which characters it draws
_OCR_PIXELS = 2000  # along the longer side
_MOST_SEGMENTS = 5000  # of a path that may hold a table's rules


class _Piece(NamedTuple):
    """Characters of one size and baseline, with no space between them."""

    text: str
    box: Box
    baseline: float
    before: str
    angle: int


class _Sheet(NamedTuple):
    """A page that has been read."""

    blocks: list[PageTable | str]
    bounds: Box


def read_pdf(data: bytes, most_scans: int | None) -> Document:
    sheets, unread = [], []
    recognised: list[int] = []
    try:
        with _ONE_AT_A_TIME, closing(pdfium.PdfDocument(data)) as document:
            document.init_forms()
            for number, page in enumerate(document, 1):
                with closing(page):
                    reader = _PageReader(page)
                    if reader.is_scan() and ocr.is_installed() and len(recognised) != most_scans:
                        recognised += [number] * reader.add_scanned_words()
                    elif reader.is_scan():
                        unread.append(number)
                    sheets.append(reader.sheet())
    except pdfium.PdfiumError as error:
        is_locked = error.err_code == raw.FPDF_ERR_PASSWORD
        raise Unreadable("it needs a password" if is_locked else "it is damaged, or not a PDF") from None
    notes = []
    if recognised:
        notes.append(f"OCR read {_pages(recognised)}, so a character or a figure there may be wrong.")
    if unread:
        remedy = f"OCR needs an extra: {install_hint('ocr')}"
        if ocr.is_installed():
            remedy = f"OCR stops after {most_scans} pages here, but `agentcli index` reads them all"
        if not any(sheet.blocks for sheet in sheets):
            raise Unreadable(f"it is a scan, so {_pages(unread)} stayed unread. {remedy}")
        notes.append(f"{UNREAD} the scan or picture on {_pages(unread)}. {remedy}.")
    return Document(list(_parts(sheets, unread)), notes)


def _pages(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"page{'s' * (len(numbers) > 1)} {ranges}"


def _parts(sheets: list[_Sheet], unread: list[int]) -> Iterator[Part]:
    """A table that goes on from the last page gets its header again."""
    counts = Counter(_without_numbers(each) for sheet in sheets for each in sheet.blocks if isinstance(each, str))
    unfinished = None
    for number, sheet in enumerate(sheets, 1):
        yield Page(f"page {number}")
        if number in unread and sheet.blocks:
            yield "[A scan or picture on this page is unread.]\n"
        for block in sheet.blocks:
            if isinstance(block, str):
                if counts[_without_numbers(block)] < 2 or _without_numbers(block) not in _margins(sheet):
                    unfinished = None
                yield block + "\n"
                continue
            if unfinished and unfinished[0] == number - 1 and _continues(unfinished[1], block):
                block.header = unfinished[1].header or header_size(unfinished[1].rows)
                block.rows[:0] = unfinished[1].rows[: block.header]
            unfinished = (number, block) if block.box.bottom > sheet.bounds.bottom - sheet.bounds.height / 3 else None
            yield table(block.rows, block.header)


def _without_numbers(line: str) -> str:
    return re.sub(r"\d+", "", line)


def _margins(sheet: _Sheet) -> list[str]:
    """The lines that may be the page's own header or footer."""
    return [_without_numbers(each) for each in sheet.blocks[:3] + sheet.blocks[-3:] if isinstance(each, str)]


def _continues(last: PageTable, following: PageTable) -> bool:
    """It has the same columns, and starts with neither the same header nor another."""
    first, header = following.rows[0], last.rows[: header_size(last.rows)]
    return (
        len(last.columns) == len(following.columns)
        and all(a[0] < b[1] and b[0] < a[1] for a, b in zip(last.columns, following.columns, strict=True))
        and all([cell.text for cell in row] != [cell.text for cell in first] for row in header)
        and has_figures(first) >= has_figures(last.rows[-1])
    )


class _PageReader:
    """Everything is measured with the page turned so that most of its text is upright."""

    def __init__(self, page: Any) -> None:
        self._page, self._text = page, page.get_textpage()
        self._objects = list(page.get_objects(max_depth=8))
        count = self._text.count_chars()
        sample = (n for n in range(0, count, count // 100 + 1) if not raw.FPDFText_IsGenerated(self._text.raw, n))
        angles = Counter(self._angle_and_size(index)[0] for index in sample)
        self._turn = next((angle for angle, _ in angles.most_common() if angle % 90 == 0), page.get_rotation())
        self._cos, self._sin = round(math.cos(math.radians(self._turn))), round(math.sin(math.radians(self._turn)))
        self._bounds = self._box(*page.get_bbox())
        pieces = list(self._pieces(count))
        upright = [each for each in pieces if each.angle == self._turn]
        self._words = [word for run in _runs(upright) for word in _words(run)]
        # A watermark or a label on its side must not land in a table.
        self._slanted = "".join(each.before + each.text for each in pieces if each.angle != self._turn)
        for field in self._fields():
            _insert(self._words, field)

    def sheet(self) -> _Sheet:
        found = blocks(self._words, list(self._rules()) if self._words else [])
        return _Sheet([*found, *filter(None, [" ".join(self._slanted.split())])], self._bounds)

    def is_scan(self) -> bool:
        """Whether pictures may hold most of what the page says. A scanner's stamp is real text, but little."""
        text = "".join(word.text for word in self._words) + self._slanted
        if len(_UNKNOWN.findall(text)) * 2 > len(text):
            return True
        kinds = Counter(each.type for each in self._objects)
        if not text:
            return bool(kinds[raw.FPDF_PAGEOBJ_IMAGE]) or kinds[raw.FPDF_PAGEOBJ_PATH] > 20  # letters as outlines
        modes = (
            raw.FPDFTextObj_GetTextRenderMode(each) for each in self._objects if each.type == raw.FPDF_PAGEOBJ_TEXT
        )
        images = (each for each in self._objects if each.type == raw.FPDF_PAGEOBJ_IMAGE)
        pictures = sum(self._box(*_matrix(each).on_rect(0, 0, 1, 1)).area for each in images)
        is_covered = pictures > max(0.1 * self._bounds.area, 10 * sum(word.box.area for word in self._words))
        return is_covered and raw.FPDF_TEXTRENDERMODE_INVISIBLE not in modes  # as earlier OCR leaves its text

    def add_scanned_words(self) -> bool:
        """Whether OCR found any words beside the real ones, which are kept."""
        scale = _OCR_PIXELS / max(self._page.get_size())
        bitmap = self._page.render(scale, rotation=(self._turn - self._page.get_rotation()) % 360)
        real = [word for word in self._words if not _UNKNOWN.search(word.text)]
        x, y = self._bounds[:2]
        found = [
            word._replace(box=Box(word.box.left + x, word.box.top + y, word.box.right + x, word.box.bottom + y))
            for word in ocr.recognise(bitmap.to_numpy()[:, :, :3].copy(), scale)
        ]
        new = [word for word in found if not any(word.box.holds(*each.box.middle) for each in real)]
        self._words = new + real
        return bool(new)

    def _point(self, x: float, y: float) -> tuple[float, float]:
        return x * self._cos + y * self._sin, x * self._sin - y * self._cos

    def _box(self, left: float, bottom: float, right: float, top: float) -> Box:
        (x1, y1), (x2, y2) = self._point(left, bottom), self._point(right, top)
        return Box(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))

    def _angle_and_size(self, index: int) -> tuple[int, float]:
        """Of a character. The angle is to the nearest ten degrees."""
        raw.FPDFText_GetMatrix(self._text.raw, index, matrix := raw.FS_MATRIX())
        size = raw.FPDFText_GetFontSize(self._text.raw, index) * math.hypot(matrix.c, matrix.d)
        return round(math.degrees(math.atan2(matrix.b, matrix.a)) / 10) * 10 % 360, abs(size)

    def _pieces(self, count: int) -> Iterator[_Piece]:
        """Measuring is slow. So a character that touches the last one, with the same top and bottom, joins it."""
        handle, before, half, rect = self._text.raw, "\n", 0, raw.FS_RECTF()
        edges, text, first, start = memoryview(rect).cast("B").cast("f"), "", 0, ""
        left = top = right = bottom = 0.0
        for index in range(count):
            code = raw.FPDFText_GetUnicode(handle, index)
            if 0xD800 <= code < 0xDC00:  # the first half of a surrogate pair
                half = code
                continue
            if 0xDC00 <= code < 0xE000:
                code = 0x10000 + (half - 0xD800 << 10) + code - 0xDC00 if half else 0xFFFD
            character = chr(code) if 0 < code < 0x110000 else "\ufffd"
            if character.isspace():
                before = "\n" if "\n" in (before, character) else " "
            elif code not in _SOFT_HYPHENS:
                raw.FPDFText_GetLooseCharBox(handle, index, rect)
                x1, y1, x2, y2 = edges.tolist()
                if not before and y1 == top and y2 == bottom and abs(x1 - right) < 0.2 * (top - bottom):
                    text, right = text + character, max(right, x2)
                    continue
                if text:
                    yield self._measured(first, text, self._box(left, bottom, right, top), start)
                text, first, start, before, left, top, right, bottom = character, index, before, "", x1, y1, x2, y2
        if text:
            yield self._measured(first, text, self._box(left, bottom, right, top), start)

    def _measured(self, index: int, text: str, box: Box, before: str) -> _Piece:
        raw.FPDFText_GetCharOrigin(self._text.raw, index, x := ctypes.c_double(), y := ctypes.c_double())
        (angle, size), baseline = self._angle_and_size(index), self._point(x.value, y.value)[1]
        if box.height / 7 < size < box.height * 2:  # fonts differ widely in the heights that they claim
            box = Box(box.left, baseline - 0.8 * size, box.right, baseline + 0.2 * size)
        return _Piece(text, box, baseline, before, angle)

    def _rules(self) -> Iterator[Box]:
        """Straight lines, which are drawn as strokes or as thin filled shapes."""
        fill, stroke, x, y = ctypes.c_int(), ctypes.c_int(), ctypes.c_float(), ctypes.c_float()
        for path in (each for each in self._objects if each.type == raw.FPDF_PAGEOBJ_PATH):
            if (count := raw.FPDFPath_CountSegments(path)) > _MOST_SEGMENTS:
                continue
            raw.FPDFPath_GetDrawMode(path, fill, stroke)
            matrix = _matrix(path)
            shapes: list[list[Box]] = []
            for segment in (raw.FPDFPath_GetPathSegment(path, index) for index in range(count)):
                raw.FPDFPathSegment_GetPoint(segment, x, y)
                if not shapes or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
                    shapes.append([])
                shapes[-1].append(self._box(*matrix.on_point(x.value, y.value) * 2))
            for points in shapes:
                yield from map(around, pairwise(points) if stroke.value else [points])

    def _fields(self) -> Iterator[PageWord]:
        """What was entered in a form, or typed onto the page, is stored apart from the page's text."""
        form = self._page.formenv
        for index in range(raw.FPDFPage_GetAnnotCount(self._page)):
            note = raw.FPDFPage_GetAnnot(self._page, index)
            kind, text = raw.FPDFAnnot_GetSubtype(note), ""
            if kind == raw.FPDF_ANNOT_FREETEXT:
                text = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
            elif kind == raw.FPDF_ANNOT_WIDGET and form:
                field = raw.FPDFAnnot_GetFormFieldType(form, note)
                if field in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
                    text = tick_box(raw.FPDFAnnot_IsChecked(form, note))
                else:
                    text = _string(raw.FPDFAnnot_GetFormFieldValue, form, note)
            elif kind == raw.FPDF_ANNOT_WIDGET:  # the file has lost its list of fields, as after merging
                text = _string(raw.FPDFAnnot_GetStringValue, note, b"V")
            raw.FPDFAnnot_GetRect(note, rect := raw.FS_RECTF())
            is_hidden = raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN
            raw.FPDFPage_CloseAnnot(note)
            if text.strip() and not is_hidden:
                yield PageWord(" ".join(text.split()), self._box(rect.left, rect.bottom, rect.right, rect.top), " ")


def _matrix(item: Any) -> Any:
    """From an object's own coordinates to the page's."""
    matrix = item.get_matrix()
    return matrix.multiply(_matrix(item.container)) if item.container else matrix


def _string(get: Callable[..., int], *arguments: Any) -> str:
    size = get(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    get(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")


def _insert(words: list[PageWord], field: PageWord) -> None:
    """Beside the nearest word on its line, or else after the nearest above it."""
    level = [n for n, word in enumerate(words) if word.box.is_level(field.box)]
    if before := [n for n in level if words[n].box.left < field.box.left]:
        position = max(before, key=lambda n: words[n].box.left) + 1
    elif level:
        position = min(level, key=lambda n: words[n].box.left)
    else:
        above = [n for n, word in enumerate(words) if word.box.top < field.box.top]
        position = max(above, key=lambda n: (round(words[n].box.bottom), n), default=-1) + 1
    words.insert(position, field)
    if words[position + 1 :] and not words[position + 1].before:
        words[position + 1] = words[position + 1]._replace(before=" ")


def _runs(pieces: list[_Piece]) -> Iterator[list[_Piece]]:
    """Pieces that follow each other closely on one line."""
    run: list[_Piece] = []
    for each in pieces:
        if run:
            last = run[-1]
            size, step = max(last.box.height, each.box.height), abs(each.baseline - last.baseline)
            is_level = step < 0.8 * min(last.box.height, each.box.height)
            if not is_level or last.box.gap(each.box) > (0.7 if step < 0.05 * size else 0.35) * size:
                yield run
                run = []
                each = each._replace(before=each.before or " " * is_level)
        run.append(each)
    yield from filter(None, [run])


def _words(run: list[_Piece]) -> Iterator[PageWord]:
    """Small characters off the line are superscripts or subscripts."""
    main = max(run, key=lambda each: each.box.height)
    size = max(main.box.height, 0.1)

    def shift(each: _Piece) -> int:
        rise = (main.baseline - each.baseline) / size
        return (rise > 0.15) - (rise < -0.08) if rise and each.box.height < 0.9 * size else 0

    words = [run[:1]]
    for last, each in pairwise(run):
        # PDFium puts a line end before some superscripts.
        if each.before and (shift(each) == shift(last) or last.box.gap(each.box) > 0.1 * size):
            words.append([])
        words[-1].append(each)
    for word in words:
        if len(word) == 1 and not shift(word[0]):  # as most are
            yield PageWord(word[0].text, word[0].box, word[0].before)
            continue
        pieces = ((side, "".join(each.text for each in group)) for side, group in groupby(word, shift))
        text = "".join(shifted(text, side > 0) if side else text for side, text in pieces)
        box = around(each.box for each in word)
        if all(map(shift, word)):
            box = box._replace(top=main.box.top, bottom=main.box.bottom)
        yield PageWord(text, box, word[0].before)
