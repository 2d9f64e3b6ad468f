"""Word, PowerPoint and workbooks. The library anydoc parses them, and this writes what it finds."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby

import anydoc

from agentcli.documents import office_xml
from agentcli.documents.markup import Cell, Row, has_figures, header_size, table, tick_box
from agentcli.documents.outline import Document, Heading, Page, Part, Unreadable

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5}
_ROMAN |= {"iv": 4, "i": 1}


def read_office(data: bytes) -> Document:
    try:
        kind = anydoc.format_from_bytes(data)
        if data.startswith(b"PK"):
            data = office_xml.spelled_out(data)
        elif kind != "xlsx":  # anydoc would read an old Word file's 10³ as 103
            remedy = "save it as a plain .docx, .pptx or .xlsx"
            raise Unreadable(f"it is in an old Office format or needs a password; {remedy}")
        else:
            data = office_xml.unhidden_xls(data)
        if kind not in ("docx", "pptx", "xlsx", "ods"):
            raise Unreadable("it is damaged, or not a Word, PowerPoint or Excel file")
        parsed = anydoc.to_document(data, kind)  # which never uses the network
    except anydoc.EncryptedError:
        raise Unreadable("it needs a password") from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"it is too large ({error.limit}); split it") from None
    except (anydoc.ConvertError, zipfile.BadZipFile, zlib.error, EOFError, SyntaxError):
        raise Unreadable("it is damaged, or not a Word, PowerPoint or Excel file") from None
    document = Document(list(_Writer(parsed).parts(parsed.blocks)))
    if parsed.assets and not any(document.sections()):
        raise Unreadable("it holds only pictures; save it as a PDF, whose pages OCR can read")
    return document


class _Writer:
    def __init__(self, parsed: anydoc.Document) -> None:
        self._notes = {note.id: note for note in parsed.notes}
        self._numbers: dict[str, int] = {}  # of the notes that were referred to
        self._due: list[str] = []
        self._slides = 0

    def parts(self, blocks: Iterable[anydoc.Block]) -> Iterator[Part]:
        """A footnote comes right after the block that refers to it, so that one passage holds both."""
        for block in blocks:
            yield from self._block(block)
            while self._due:
                note = self._due.pop(0)
                yield f"[^{self._numbers[note]}]: {self._text(self._notes[note].blocks)}\n\n"

    def _block(self, block: anydoc.Block) -> Iterator[Part]:
        text = office_xml.with_chinese_numbers(self._inline(block.content or ())) or block.text or ""
        if text == office_xml.NEW_SLIDE:
            self._slides += 1
            yield Page(f"slide {self._slides}")
        elif block.kind == "heading":
            yield Heading(block.level or 1, text)
        elif block.list:
            for number, item in enumerate(block.list.items, block.list.start):
                marker = office_xml.with_chinese_numbers(item.marker_label or "") or _marker(block.list.marker, number)
                yield f"{marker} " + self._text(item.blocks).replace("\n", "\n  ") + "\n"
            yield "\n"
        elif block.table and any(len(row) > 1 for row in block.table.grid):
            yield from (table(rows).lstrip() for rows in _split(self._rows(block.table)))
        elif block.table:  # a frame around some text
            cells = (slot.cell for row in block.table.grid for slot in row if slot.cell)
            yield from (part for cell in cells for each in cell.blocks for part in self._block(each))
        elif block.blocks:  # a quotation, or a slide's notes
            yield "> " + self._text(block.blocks).replace("\n", "\n> ") + "\n\n"
        elif text.strip():
            yield f"$${text}$$\n\n" if block.kind == "math" else f"{text}\n\n"

    def _rows(self, source: anydoc.Table) -> list[Row]:
        rows: list[Row] = []
        for slots in source.grid:
            rows.append(row := [])
            for slot in slots:
                cell = slot.cell
                row.append(Cell(self._text(cell.blocks)) if cell else rows[slot.origin_row or 0][slot.origin_col or 0])
        return rows

    def _text(self, blocks: Iterable[anydoc.Block]) -> str:
        parts = (part if isinstance(part, str) else part[-1] for block in blocks for part in self._block(block))
        return "\n".join(str(part).strip("\n") for part in parts if str(part).strip())

    def _inline(self, content: Iterable[anydoc.Inline]) -> str:
        return "".join(map(self._piece, content)).replace("~~~~", "")

    def _piece(self, piece: anydoc.Inline) -> str:
        text = piece.text or self._inline(piece.content or ())
        match piece.kind:
            case "note_ref" if (note := piece.note_id or "") in self._notes:
                self._due += [note] * (note not in self._numbers)
                return f"[^{self._numbers.setdefault(note, len(self._numbers) + 1)}]"
            case "link" if piece.target and piece.target.kind == "external" and piece.target.value != text:
                return f"[{text}]({piece.target.value})"
            case "image":
                return f"[Picture: {piece.alt}]" if piece.alt else "[Picture]"
            case "line_break":
                return "\n"
            case "checkbox":
                return tick_box(bool(piece.checked))
            case "math":
                return f"${text}$"
        return f"~~{text}~~" if piece.style and piece.style.strike else text


def _split(rows: list[Row]) -> list[list[Row]]:
    """A sheet may hold several tables. Below a blank row, a header without figures starts the next."""
    tables: list[list[Row]] = []
    for is_filled, group in groupby(rows, lambda row: any(cell.text.strip() for cell in row)):
        if is_filled:
            block = list(group)
            header = [cell for cell in block[header_size(block) - 1] if cell.text.strip()]
            is_header = len(set(header)) > 1 and not has_figures(header)
            if not tables or (is_header and any(map(has_figures, tables[-1][header_size(tables[-1]) :]))):
                tables.append([])
            tables[-1] += block
    return tables


def _marker(kind: str, number: int) -> str:
    if kind == "bullet":
        return "-"
    label = str(number)
    if kind.endswith("alpha"):
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif kind.endswith("roman") and number < 4000:
        label = ""
        for letters, value in _ROMAN.items():
            count, number = divmod(number, value)
            label += letters * count
    return f"{label.upper() if kind.startswith('upper') else label}."
