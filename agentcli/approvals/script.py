"""Reads a shell command line with tree-sitter-bash.

The grammar differs from bash in corners, so a script counts as plain only if it keeps to a small part of the
language, on which the tests compare the two.
"""

from __future__ import annotations

import functools
import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_PLAIN_NODES = {"program", "list", "pipeline", "redirected_statement", "command", "command_name", "concatenation"}
_PLAIN_NODES |= {"word", "number", "raw_string", "string", "string_content", '"', "&&", "||", "|", ";"}
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|[12]?> ?/dev/null")
_BARE = re.compile(r"(?:[\w@%+=:,./^*-]|(?<=\w)~|[^\x00-\x7f])+")
_DOUBLE_QUOTED = re.compile(r'"(?:[^"$`\\]|\\[^"$`\\\n])*"')
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|[^\S \t\n]|[\ufeff\u200b\u2060\ud800-\udfff]")
_LONGEST = 20_000  # characters; the parser is quadratic on some input


class Word(NamedTuple):
    text: str  # without its quotes. Unless literal, a glob, in which a star also stands for each expansion.
    literal: bool = True


UNKNOWN = Word("*", False)


@dataclass
class Script:
    commands: list[list[Word]] = field(default_factory=list)  # at any depth, in the order written
    targets: list[Word] = field(default_factory=list)  # of redirections
    plain: bool = True  # nothing but commands, quotes, stars and `; && || |`


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def syntax_tree(source: bytes) -> Node:
    return Parser(_language()).parse(source).root_node


def parse(text: str) -> Script:
    if len(text) > _LONGEST:
        return Script([[UNKNOWN]], plain=False)
    source = text.replace("\\\n", "").encode("utf-8", "replace")
    root = syntax_tree(source)
    script = Script(plain=not (root.has_error or "\\\n" in text or _CONTROL.search(text)))
    if root.has_error:
        script.commands.append([UNKNOWN])
    for node in _nodes(root):
        if node.type == "file_redirect":
            if not _HARMLESS_REDIRECT.fullmatch(_text(node)):
                script.plain = False
                script.targets += map(_word, node.children_by_field_name("destination"))
            script.plain &= source[node.end_byte : node.end_byte + 1] in b" \t\n;&|"
        elif node.type == "command":
            script.commands += _commands(node, source)
            script.plain &= _is_spaced(node, source)
        if node.type == "redirected_statement":
            script.plain &= node.child_by_field_name("body") is not None and _is_spaced(node, source)
        script.plain &= _is_plain(node, source)
    # The grammar skips an escaped space, which to bash is a word.
    start, end = (root.children[0].start_byte, root.children[-1].end_byte) if root.children else (0, 0)
    script.plain &= not (source[:start] + source[end:]).strip()
    return script


def _nodes(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        if node.type != "file_redirect" or not _HARMLESS_REDIRECT.fullmatch(_text(node)):
            waiting += reversed(node.children)


def _text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


def _gaps(node: Node, source: bytes) -> list[bytes]:
    children = node.children
    return [source[one.end_byte : other.start_byte] for one, other in pairwise(children)]


def _is_spaced(node: Node, source: bytes) -> bool:
    """The grammar sometimes reads on past the end of a line, or splits a word that bash keeps whole."""
    return all(gap and not gap.strip(b" \t") for gap in _gaps(node, source))


def _is_plain(node: Node, source: bytes) -> bool:
    if node.type in ("word", "number"):
        return bool(_BARE.fullmatch(_text(node))) and not re.search(r"[=:]~", _text(node))
    if node.type == "string":
        return bool(_DOUBLE_QUOTED.fullmatch(_text(node)))
    if node.type == "concatenation":
        return not any(_gaps(node, source)) and _word(node) != UNKNOWN  # its text is lost, options included
    if node.type == "command_name":
        return bool(re.fullmatch(r"[\w./+-]+", _text(node))) and _text(node) not in _KEYWORDS
    known = node.type in _PLAIN_NODES or node.type == "file_redirect"
    return known and not b"".join(_gaps(node, source)).strip()


_KEYWORDS = {"time", "coproc", "if", "then", "elif", "else", "fi", "do", "done", "esac", "in", "function", "select"}


def _commands(node: Node, source: bytes) -> list[list[Word]]:
    """One command, unless the grammar joined several lines."""
    parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    last = node
    while last.parent and last.parent.type in ("list", "pipeline") and last.next_sibling is None:
        last = last.parent
    for holder in (node, last.parent):
        # In `git >log push`, the grammar takes `push` for a second destination.
        if holder and holder.type in ("command", "redirected_statement"):
            for redirect in holder.children_by_field_name("redirect"):
                parts += redirect.children_by_field_name("destination")[1:]
                parts += redirect.children_by_field_name("argument")
    commands: list[list[Word]] = []
    for before, part in zip([None, *parts], parts, strict=False):
        gap = source[before.end_byte : part.start_byte] if before else b"\n"
        if b"\n" in gap or _text(part).startswith("\n"):
            commands.append([])
        commands[-1].append(_word(part) if gap or not commands[-1] else _joined([commands[-1].pop(), _word(part)]))
    return commands


def _word(node: Node) -> Word:
    text = _text(node)
    if node.type == "raw_string":
        return Word(text[1:-1])
    if node.type == "string" and all(child.type == "string_content" for child in node.named_children):
        return Word(re.sub(r'\\(["$`\\])', r"\1", text[1:-1]))
    if node.type in ("word", "number") and not node.children:
        unescaped = re.sub(r"\\(.)", r"\1", text.lstrip("\n"))
        return Word(unescaped, not re.search(r"[*?]", text))
    if node.type == "command_name" and node.children:
        return _word(node.children[0])
    if node.type == "concatenation":
        pieces = [_word(child) for child in node.children]
        bare = "".join(_text(child) for child in node.children if child.type == "word")
        if (UNKNOWN in pieces and "$" in text) or re.search(r"\{.*(,|\.\.)", bare) or "`" in text:
            return UNKNOWN  # it may expand to several words
        return Word("".join(piece.text for piece in pieces), False) if "[" in bare else _joined(pieces)
    return Word(text) if text in ("==", "=~", "$") else UNKNOWN


def _joined(pieces: list[Word]) -> Word:
    if all(piece.literal for piece in pieces):
        return Word("".join(piece.text for piece in pieces))
    return Word("".join(glob.escape(piece.text) if piece.literal else piece.text for piece in pieces), False)
