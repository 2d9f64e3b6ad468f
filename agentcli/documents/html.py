"""The text that a page shows, without its menus."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lxml import etree  # type: ignore[import-untyped]

from agentcli.documents.markup import Cell, Row, shifted, table, tick_box
from agentcli.documents.outline import Document, Heading, Part, Unreadable
from agentcli.documents.text import decoded

Element = Any

_MOST_ELEMENTS = 100_000  # of a fetched page; reading cannot be interrupted
_MOST_CELLS = 2_000_000
_HEADINGS = {"h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6}
_LEFT_OUT = {"title", "script", "style", "template", "nav", "svg", "datalist", "rt", "annotation"}
_LINE, _BLANK = "\v", "\f"  # breaks that merge with those beside them
_BREAKS = dict.fromkeys(("li", "tr", "td", "th", "dt", "dd", "div", "summary", "caption", "figcaption"), _LINE)
_BREAKS |= dict.fromkeys(("p", "table", "ul", "ol", "dl", "blockquote", "section", "article", "aside"), _BLANK)
_BREAKS |= dict.fromkeys(("main", "header", "footer", "form", "fieldset", "address", "center", "hr"), _BLANK)
_AROUND_CONTENT = """
    .//*[self::header or self::footer or self::aside][not(.//h1)]
        [not(ancestor::main or ancestor::article or ancestor::*[@role='main'])]
    | .//*[@role='navigation' or @role='banner' or @role='contentinfo' or @role='search' or @role='dialog']
    | .//button[not(ancestor::h2 or ancestor::h3 or ancestor::th)] | .//dialog
"""
_NAV = re.compile(r"<nav(?=[\s>])", re.I)
_KEPT_SPACE = "\0"  # stands for a space that tidying must leave


def read_html(data: bytes, main_text: bool) -> Document:
    text, notes = _decoded(data)
    if len(_NAV.findall(text)) > text.lower().count("</nav"):  # a menu left open would hide the rest of the page
        text = _NAV.sub("<div", text)
    text = re.sub(r"(?i)</(body|html)\s*>", "", text)  # browsers read on after these
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    if (root := etree.fromstring(text.encode(), parser)) is None:
        return Document([], notes)
    if parser.error_log.filter_from_fatals():
        notes.append("The end of the page was not read, as its HTML is broken.")
    title = Heading(0, root.findtext("head/title") or "")
    content = _main_content(root) if main_text else root
    parts = [_tidy(part) if isinstance(part, str) else part for part in _parts(content)]
    is_empty = not Document(parts).markdown().strip()  # as when a script draws the page
    return Document([] if main_text and is_empty else [title, *parts], notes)


def _decoded(data: bytes) -> tuple[str, list[str]]:
    """A page that was saved again as UTF-8 may still declare its old encoding."""
    with suppress(UnicodeError):
        if b"\0" not in data:
            return data.decode("utf_8_sig"), []
    declared = re.search(rb"""(?i)<meta[^>]+charset\s*=\s*["']?([\w-]+)""", data[:4096])
    name = declared[1].decode().lower() if declared else ""
    name = {"gb2312": "gb18030", "gbk": "gb18030", "iso-8859-1": "cp1252"}.get(name, name)  # as browsers read them
    with suppress(LookupError, UnicodeError):
        text = data.decode(name, "replace")
        if text.count("\ufffd") * 20 <= sum(not each.isascii() for each in text) and "<" in text:
            return text, []
    try:
        return decoded(data)
    except Unreadable:
        if b"\0" in data:
            raise
        return data.decode(errors="replace"), ["Some characters were not read, as their bytes are invalid."]


def _main_content(root: Element) -> Element:
    """By the page's own landmarks. Where it has none, a block that is nearly all links is a menu."""
    if root.xpath("count(//*)") > _MOST_ELEMENTS:
        raise Unreadable(f"it has over {_MOST_ELEMENTS:,} elements, which is too many")
    etree.strip_elements(root, *_LEFT_OUT, with_tail=False)
    marked = [each for each in root.xpath("//main | //*[@role='main']") if _size(each)]
    content = max(marked, key=_size, default=root)
    noise = content.xpath(_AROUND_CONTENT)
    if not marked:
        menus = [each for each in content.xpath("//ul | //div[count(.//a) > 2]") if _is_menu(each)]
        if not _is_menu(content):  # or else the links are what the page is for
            noise += menus
    for element in noise:
        element.clear(keep_tail=True)
    return content


def _size(element: Element) -> int:
    return len("".join(element.xpath("string()").split()))


def _is_menu(element: Element) -> bool:
    links = element.findall(".//a[@href]")
    return len(links) > 2 and sum(map(_size, links)) > 0.9 * _size(element)


def _parts(root: Element) -> Iterator[Part]:
    """It walks without recursion, since tags that are never closed nest very deeply."""
    body: list[str] = []
    numbers: dict[Element, int] = {}  # the last of each list
    walker = etree.iterwalk(root, events=("start", "end"))
    for event, element in walker:
        tag, is_inner = element.tag, element is not root
        if event == "end":
            body += [_BREAKS.get(tag, ""), _spaced(element.tail) * is_inner]
        elif is_inner and tag in _HEADINGS and element.find(".//p") is None:
            yield from ("".join(body), Heading(_HEADINGS[tag], _text(element)))
            body = []
            walker.skip_subtree()
        elif is_inner and (whole := _whole(element)) is not None:
            body.append(whole)
            walker.skip_subtree()
        else:
            body += [
                _gap(element) if is_inner else "",
                _marker(element, numbers) if tag == "li" else "",
                _spaced(element.text),
            ]
    yield "".join(body)


def _gap(element: Element) -> str:
    """The break before an element. An item's first paragraph stays beside its number."""
    is_first_in_item = element.getprevious() is None and element.getparent().tag == "li"
    return "" if is_first_in_item and element.tag in ("p", "div") else _BREAKS.get(element.tag, "")


def _whole(element: Element) -> str | None:
    """The text of an element that is not read piece by piece."""
    match element.tag:
        case tag if tag in _LEFT_OUT:
            return ""
        case "br":
            return "\n"
        case "sup" | "sub":
            return shifted(_text(element), element.tag == "sup")
        case "del" | "s" | "strike":
            return f"~~{text}~~" if (text := _text(element)) else ""
        case "pre":
            for each in element.iter("br", "div"):
                each.text = "\n" + (each.text or "")
            code = element.xpath("string()").strip("\r\n").replace("\r\n", "\n")
            return f"\n\n```\n{code.replace(' ', _KEPT_SPACE)}\n```\n\n"
        case "input":
            if (kind := element.get("type", "").lower()) in ("checkbox", "radio"):
                return f" {tick_box('checked' in element.attrib)} "
            is_shown = kind not in ("hidden", "password", "submit", "button", "reset")
            return f" {element.get('value', '')} " * is_shown
        case "select":
            return f" {', '.join(map(_text, element.iterfind('.//option[@selected]')))} "
        case "table":
            return _table(element)
    return None


def _marker(item: Element, numbers: dict[Element, int]) -> str:
    parent = item.getparent()
    indent = _KEPT_SPACE * 2 * sum(1 for _ in item.iterancestors("li"))
    if parent.tag != "ol":
        return f"{indent}-{_KEPT_SPACE}"
    following = numbers[parent] + 1 if parent in numbers else _whole_number(parent, "start")
    numbers[parent] = _whole_number(item, "value", following)
    return f"{indent}{numbers[parent]}.{_KEPT_SPACE}"


def _table(element: Element) -> str | None:
    """None for a table that only lays out the page."""
    lines = element.xpath("tr | */tr")
    if len(lines) < 2 or element.xpath("@role='presentation' or .//table//tr[2] or .//h1 or .//h2 or .//pre"):
        return None
    grid: list[dict[int, Cell]] = [{} for _ in lines]
    size = 0
    for number, line in enumerate(lines):
        column = 0
        for each in line.xpath("td | th"):
            while column in grid[number]:
                column += 1
            cell, width = Cell(_text(each)), min(_whole_number(each, "colspan") or 1, 1000)
            for row in grid[number : number + (_whole_number(each, "rowspan") or len(grid))]:
                row.update(dict.fromkeys(range(column, column + width), cell))
                if (size := size + width) > _MOST_CELLS:
                    raise Unreadable(f"a table in it has over {_MOST_CELLS:,} cells")
    rows: list[Row] = [[row.get(n) or Cell() for n in range(max(row, default=-1) + 1)] for row in grid]
    if max(map(len, rows)) < 2:
        return None
    return "".join(f"\n\n{_text(each)}" for each in element.iterfind("caption")) + table(rows).replace(" ", _KEPT_SPACE)


def _whole_number(element: Element, attribute: str, default: int = 1) -> int:
    value = element.get(attribute, "").strip()
    return int(value) if value.isdecimal() and len(value) < 9 else default


def _text(element: Element) -> str:
    text = " ".join(part if isinstance(part, str) else part[-1] for part in _parts(element))
    return " ".join(text.replace(_KEPT_SPACE, " ").split())


def _spaced(text: str | None) -> str:
    return re.sub(r"\s+", " ", text or "")


def _tidy(text: str) -> str:
    text = re.sub(f"[{_LINE}{_BLANK}][ {_LINE}{_BLANK}]*", lambda gap: "\n\n" if _BLANK in gap[0] else "\n", text)
    text = re.sub(" +", " ", text).replace(" \n", "\n").replace("\n ", "\n").replace(_KEPT_SPACE + " ", _KEPT_SPACE)
    return re.sub("\n{3,}", "\n\n", text.strip(" ")).replace(_KEPT_SPACE, " ")
