"""Draws Markdown blocks. A block's look never depends on what follows it, which is what lets an answer stream."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node
from rich.segment import Segment

from agentcli.render import code, inline, tables, theme
from agentcli.render.lines import Line, chop, clip, indent, width_of, wrap
from agentcli.render.text import printable

_CELL_BREAK = re.compile(r"<br ?/?>")
_CELL_EDGE = re.compile(r"(?<!\\)\|")


class Resume(NamedTuple):
    """How a source that starts in the middle of an answer joins on to what is drawn already."""

    after_block: bool = False
    inside_block: bool = False  # a fence's first line, or a list's first item, is there only as context
    number: int | None = None  # of that item


def render(text: str, width: int) -> list[Line]:
    return Blocks(printable(text).removesuffix("\n").split("\n"), width).draw()


def span(node: Node) -> tuple[int, int]:
    """The source lines of a block."""
    return node.map or (0, 0)


def code_lines(node: Node) -> list[str]:
    return node.content.split("\n")[:-1]


class Blocks:
    def __init__(self, source: Sequence[str], width: int, resume: Resume = Resume()) -> None:  # noqa: B008
        """`source` is clean lines."""
        tokens: list[Token] = []
        inline.parser().block.parse("\n".join(source) + "\n", inline.parser(), {}, tokens)
        self.blocks = Node(tokens).children
        self._source, self._width, self._resume = source, width, resume

    def draw(self) -> list[Line]:
        return [line for index in range(len(self.blocks)) for line in self.block(index)]

    def block(self, index: int, until: int | None = None) -> list[Line]:
        """A top-level block. With `until`, only that many items of a list or lines of a fence."""
        node, resumed = self.blocks[index], self._resume.inside_block and not index
        if node.type == "fence":  # not wrapped, so that it copies as it was written
            lines = self._fence(node, self._width, resumed, until)
        elif node.type.endswith("_list"):
            lines = self._list(node, self._width, self.first_number(index), int(resumed), until)
        else:
            lines = self._inner(node, self._width)
        return [[], *lines] if (index or self._resume.after_block) and not resumed else lines

    def first_number(self, index: int) -> int | None:
        return self._resume.number if self._resume.inside_block and not index else _start(self.blocks[index])

    def _inner(self, node: Node, width: int) -> list[Line]:
        match node.type:
            case "paragraph":
                return wrap(inline.styled(node.children[0].content), width)
            case "heading":
                return wrap(inline.styled(node.children[0].content, theme.HEADINGS.get(node.tag, theme.BOLD)), width)
            case "fence":
                return chop(self._fence(node, width), width)
            case "code_block":
                return indent(chop(code.highlight(code_lines(node), "text"), width - 4), Segment("    "))
            case "blockquote":
                bar = Segment("▌ ", theme.DIM)
                return indent(self._children(node, width - 2), bar, bar)
            case "bullet_list" | "ordered_list":
                return self._list(node, width, _start(node))
            case "table":
                return self._table(node, width)
        return [_rule("", width)]

    def _children(self, parent: Node, width: int) -> list[Line]:
        lines: list[Line] = []
        for node in parent.children:
            lines += [*self._gap(node), *self._inner(node, width)] if lines else self._inner(node, width)
        return lines or [[]]

    def _gap(self, node: Node) -> list[Line]:
        """A blank line where the source has one."""
        return [] if self._source[span(node)[0] - 1].strip("> \t") else [[]]

    def _list(self, node: Node, width: int, number: int | None, skip: int = 0, until: int | None = None) -> list[Line]:
        lines: list[Line] = []
        for index, item in enumerate(node.children[skip:until], skip):
            marker = "• " if number is None else f"{number + index}{item.markup} "
            lines += self._gap(item) if index else []
            lines += indent(self._children(item, width - len(marker)), Segment(marker, theme.ACCENT))
        return lines

    def _fence(self, node: Node, width: int, resumed: bool = False, until: int | None = None) -> list[Line]:
        label = " ".join(node.info.split())
        body = code.highlight(code_lines(node)[:until], label.partition(" ")[0])
        return [*[_rule(label, width)] * (not resumed), *body, *[_rule("", width)] * (until is None)]

    def _table(self, node: Node, width: int) -> list[Line]:
        rows = [row for part in node.children for row in part.children]
        sides = [str(cell.attrs.get("style", "")).partition(":")[2] for cell in rows[0].children]
        texts = [[cell.children[0].content for cell in row.children] for row in rows]
        for row, cells in zip(rows[1:], texts[1:], strict=True):  # the parser drops cells that have no column
            written = self._source[span(row)[0]].lstrip("> \t").rstrip().removeprefix("|").removesuffix("|")
            if surplus := _CELL_EDGE.split(written)[len(sides) :]:
                cells[-1] = " | ".join(map(str.strip, [cells[-1], *surplus]))
        head, *body = [[inline.styled(_CELL_BREAK.sub("\n", text)) for text in row] for row in texts]
        return tables.table(head, body, sides, width)


def _start(node: Node) -> int | None:
    return int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None


def _rule(label: str, width: int) -> Line:
    start = clip([Segment(f"── {label} " if label else "", theme.DIM)], width)
    return [*start, Segment("─" * (min(width, theme.WIDEST) - width_of(start)), theme.DIM)]
