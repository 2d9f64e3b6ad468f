"""Rewrites as ordinary text what anydoc would leave out of an Office file.

That is raised and lowered text, page headers and footers, form fields, comments, Chinese clause numbers, the start of
each slide, hidden rows, and formulas with no saved value. Tags match in any namespace, as formats have several.
"""

import io
import posixpath
import re
import struct
import zipfile
from typing import Any

from lxml import etree  # type: ignore[import-untyped]

from agentcli.documents.markup import shifted, tick_box
from agentcli.documents.outline import Unreadable

Element = Any

NEW_SLIDE = "\ue000new slide"
_LARGEST_BYTES = 200_000_000  # of the XML, once unpacked
_OFF = ("0", "false", "off")
_PICTURE = re.compile(r"/(media|embeddings)/")
_NEEDS_WORK = re.compile(rb"hidden|Hidden|vertAlign|(f>|<(\w+:)?f\b[^>]*/>)\s*(<(\w+:)?v\s*(/>|></)|</)")


def spelled_out(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = [each for each in archive.infolist() if not _PICTURE.search(each.filename)]
        if sum(each.file_size for each in entries) > _LARGEST_BYTES:
            raise Unreadable(f"it unpacks to over {_LARGEST_BYTES // 10**6} MB; split it")
        parts = dict.fromkeys(archive.namelist(), b"") | {each.filename: archive.read(each) for each in entries}
    parser = etree.XMLParser(resolve_entities=False)
    comments = {name: found for name in parts if (found := _comments(name, parts, parser))}
    trees = {
        name: etree.fromstring(part, parser)
        for name, part in parts.items()
        if re.fullmatch(r"(word|ppt/(slides|notesSlides))/[^/]+\.xml|content\.xml", name)
        or name in comments
        or (re.fullmatch(r"xl/(worksheets/[^/]+|workbook|sharedStrings)\.xml", name) and _NEEDS_WORK.search(part))
    }
    styles = trees.get("word/styles.xml", ())
    shifts = {_value(style, "styleId"): _shift(style) for style in styles if isinstance(style.tag, str)}
    for name, tree in trees.items():
        for run in tree.iter("{*}r"):
            _spell_run(run, shifts)
        if name.startswith("xl/"):
            _spell_cells(tree)
        elif name.startswith("ppt/slides/"):
            _mark_slide(tree)
        elif name == "content.xml":
            _spell_open_document(tree)
        elif name == "word/numbering.xml":
            _mark_numbers(tree)
        _add_comments(tree, comments.get(name, {}))
    _add_margins(trees)
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, etree.tostring(trees[name], encoding="utf-8") if name in trees else part)
    return result.getvalue()


def _spell_run(run: Element, shifts: dict[str, str]) -> None:
    shift = _shift(run) or shifts.get(_value(run.find("{*}rPr/{*}rStyle")))
    if shift in ("superscript", "subscript"):
        for text in run.iterfind("{*}t"):
            text.text = shifted(text.text or "", shift == "superscript")
    if (field := run.find("{*}fldChar/{*}ffData")) is not None and (value := _field_value(field)):
        run.addprevious(new := run.makeelement(run.tag))
        _add(new, "t").text = value


def _shift(element: Element) -> str:
    """Of a run or a style."""
    if (properties := element.find("{*}rPr")) is None:
        return ""
    if (baseline := properties.get("baseline", "0")).strip("0%"):  # PowerPoint's
        return "subscript" if baseline.startswith("-") else "superscript"
    return _value(properties.find("{*}vertAlign"))


def _field_value(field: Element) -> str:
    """What was typed into a text field is ordinary text already."""
    if (box := field.find("{*}checkBox")) is not None:
        state = [*box.iterfind("{*}checked"), *box.iterfind("{*}default")]
        return tick_box(bool(state) and _value(state[0]) not in _OFF)
    chosen = _value(field.find("{*}ddList/{*}result")) or _value(field.find("{*}ddList/{*}default")) or "0"
    return "".join(map(_value, field.findall("{*}ddList/{*}listEntry")[int(chosen) : int(chosen) + 1]))


def _mark_numbers(numbering: Element) -> None:
    """Marks the numbers that Word shows in Chinese, as in 第三条, since anydoc writes them in digits."""
    for level in numbering.iter("{*}lvl"):
        if (label := level.find("{*}lvlText")) is None or level.find("{*}isLgl") is not None:  # always in digits
            continue
        for other in level.getparent().iterfind("{*}lvl"):
            if re.match("(chinese|japanese|taiwanese)Counting", _value(other.find("{*}numFmt"))):
                field = f"%{int(_value(other, 'ilvl')) + 1}"
                for key, value in label.items():
                    label.set(key, value.replace(field, f"\ue001{field}\ue001"))


def with_chinese_numbers(text: str) -> str:
    """Writes out the numbers that `_mark_numbers` has marked."""

    def chinese(found: re.Match[str]) -> str:
        pairs = zip(found[1], ("千", "百", "十", "")[-len(found[1]) :], strict=True)
        spelled = "".join("零一二三四五六七八九"[int(digit)] + unit * (digit != "0") for digit, unit in pairs)
        return re.sub("^一(?=十)|(?<=.)零+$|(?<=零)零", "", spelled)

    return re.sub("\ue001([0-9]{1,4})\ue001", chinese, text).replace("\ue001", "")


def _add_margins(trees: dict[str, Element]) -> None:
    """Page headers and footers go first, where no heading will claim them."""
    body = next((body for tree in trees.values() if (body := tree.find("{*}body")) is not None), None)
    if body is None:
        return
    lines: dict[str, None] = {}
    for name, tree in sorted(trees.items(), key=lambda item: "header" not in item[0]):
        if kind := re.match("word/(header|footer)", name):
            etree.strip_elements(tree, "{*}Fallback")  # which repeats a text box
            text = "".join(each.text or " " for each in tree.iter("{*}p", "{*}t", "{*}tab", "{*}br"))
            if text.strip():
                lines[f"Page {kind[1]}: {' '.join(text.split())}"] = None
    for position, line in enumerate(lines):
        paragraph = _add(body, "p")
        _add(_add(paragraph, "r"), "t").text = line
        body.insert(position, paragraph)


def _mark_slide(slide: Element) -> None:
    slide.attrib.pop("show", None)  # a hidden slide has a number too
    if (shapes := slide.find("{*}cSld/{*}spTree")) is not None:
        shapes.insert(0, _text_box(shapes, NEW_SLIDE))


def _text_box(shapes: Element, text: str) -> Element:
    shape, drawing = _add(shapes, "sp"), re.sub("presentationml", "drawingml", etree.QName(shapes).namespace)
    _add(_add(etree.SubElement(_add(shape, "txBody"), f"{{{drawing}}}p"), "r"), "t").text = text
    return shape


def _comments(name: str, parts: dict[str, bytes], parser: Any) -> dict[str, str]:
    """The comments on this part of the file: in Word by their ids, and in a sheet by their cells."""
    folder, file = posixpath.split(name)
    found: dict[str, str] = {}
    if b"/comments" not in (links := parts.get(f"{folder}/_rels/{file}.rels", b"")):
        return found
    for link in etree.fromstring(links, parser).iterfind("{*}Relationship"):
        target = parts.get(posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))[1:])
        if target and link.get("Type", "").endswith("/comments"):
            for number, each in enumerate(etree.fromstring(target, parser).iter("{*}comment", "{*}cm")):
                text = "".join(piece.text or " " for piece in each.iter("{*}p", "{*}t", "{*}text"))
                found[_value(each, "ref") or _value(each, "id") or str(number)] = " ".join(text.split())
    return found


def _add_comments(tree: Element, comments: dict[str, str]) -> None:
    if not comments:
        return
    for mark in list(tree.iter("{*}commentReference")):
        _add(mark.getparent(), "t").text = f" [Comment: {comments.get(_value(mark, 'id'), '')}]"
    for shapes in tree.iterfind("{*}cSld/{*}spTree"):
        for text in comments.values():
            _text_box(shapes, f"[Comment: {text}]")
    for rows in tree.iterfind("{*}sheetData"):  # below the cells, as a number with text in it would lose its format
        last = max((int(row.get("r", 0)) for row in rows.iterfind("{*}row[{*}c]")), default=0) or len(rows)
        rows[:] = rows.findall("{*}row[{*}c]")
        for number, (place, text) in enumerate(comments.items(), last + 2):
            (row := _add(rows, "row")).set("r", str(number))
            _set_text(_add(row, "c"), f"[Comment on {place}: {text}]")


def _spell_open_document(tree: Element) -> None:
    for each in tree.iter("{*}table-row", "{*}table-column", "{*}table-properties"):
        for key in [key for key in each.attrib if key.endswith(("}visibility", "}display"))]:
            del each.attrib[key]
    for note in tree.findall(".//{*}table-cell/{*}annotation"):
        cell, lines = note.getparent(), note.findall("{*}p")
        cell.remove(note)
        if lines:
            text = " ".join("".join(line.itertext()) for line in lines)
            etree.SubElement(cell, lines[0].tag).text = f"[Comment: {text}]"


def unhidden_xls(data: bytes) -> bytes:
    """An old workbook with each sheet, row and column visible."""
    import olefile  # type: ignore[import-untyped]

    flags = {0x85: (4, 0x03), 0x208: (12, 0x20), 0x7D: (8, 0x01)}  # by the type of record: a byte, and its hidden bits
    with olefile.OleFileIO(file := io.BytesIO(data), write_mode=True) as container:
        name = "Workbook" if container.exists("Workbook") else "Book"
        stream, at = bytearray(container.openstream(name).read()), 0
        while at + 4 <= len(stream):
            kind, size = struct.unpack_from("<HH", stream, at)
            if kind in flags and flags[kind][0] < min(size, len(stream) - at - 4):
                stream[at + 4 + flags[kind][0]] &= ~flags[kind][1]
            at += 4 + size
        container.write_stream(name, bytes(stream))
        return file.getvalue()


def _spell_cells(tree: Element) -> None:
    for each in tree.iter("{*}row", "{*}col"):
        each.attrib.pop("hidden", None)  # a filter hides rows too
    for sheet in tree.iter("{*}sheet"):
        if sheet.attrib.pop("state", "visible") != "visible":
            sheet.set("name", f"{sheet.get('name')} (hidden)")
    for formula in list(tree.iterfind("{*}sheetData/{*}row/{*}c/{*}f")):
        cell = formula.getparent()
        if not cell.findtext("{*}v") and cell.get("t") != "str":
            _set_text(cell, f"={formula.text or '…'} (no saved value)")


def _set_text(cell: Element, text: str) -> None:
    cell[:] = []
    cell.set("t", "inlineStr")
    _add(_add(cell, "is"), "t").text = text


def _add(parent: Element, name: str) -> Element:
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name))


def _value(element: Element | None, attribute: str = "val") -> str:
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == attribute), "")
