"""Fills the references in a shell command, so that the shell takes each value as text. What is not certain is refused.

Only the template is parsed, with a marker for each reference, so no value can change how another is quoted.
"""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from tree_sitter import Node

from agentcli.approvals.script import syntax_tree
from agentcli.errors import AgentError
from agentcli.workflows.references import REFERENCE, fill

_MARKER = "agentcli_value_{}_"
_PLAIN = re.compile(r"[\w./:+-]+")  # needs no quotes anywhere
# The syntax inside which quotes do their usual job. Arithmetic and ${...} are not among it.
_QUOTABLE = re.compile(
    r"program|list|pipeline|subshell|command|concatenation|array|word|(raw_)?string|string_content|do_group|case_item"
    r"|(if|for|while|case|redirected|compound)_statement|(elif|else)_clause|(unary|binary)_expression|command_name"
    r"|(command|process)_substitution|(file|heredoc|herestring)_redirect|(test|negated|declaration)_command"
    r"|variable_assignments?|function_definition|heredoc_(body|content)"
)
# Of those, the forms in which bash expands a word again, or takes it for arithmetic.
_READ_TWICE = {
    **dict.fromkeys(("command_substitution", "compound_statement", "test_command"), r"\s*\$?(`|\(\()"),
    "file_redirect": r"\d*>&",
    "declaration_command": r"\w+\s+-",
    "command": r"let\s",
    "array": r"(?s).*\[",
}
_JOINS_ON = re.compile(r"(?<!\\)(\\\\)*(\\|\$\w*)\Z")  # would take the start of the value for its own
_CLOSED = re.compile(r"\\.|`[^`]*`|\$\{[^{}]*\}|\$\((?:[^()]|\([^()]*\))*\)")  # an escape, or a whole expansion
_WINDOWS_WORD = r"[\w./\\:+-]*[\w./:+-]"  # a backslash at the end would escape a quote
_WINDOWS_QUOTED = r"([\w./\\:+ ,=@-]*[\w./:+ ,=@-])?"


def fill_command(template: str, known: Mapping[str, Any], is_bash: bool) -> str:
    """A template that is only one reference asks for that value as the command."""
    found = list(REFERENCE.finditer(template))
    if not found or REFERENCE.fullmatch(template.strip()):
        return str(fill(template, known, ["string"]))
    values = {each.start(): fill(each[0], known, ["string"]) for each in found}
    if not is_bash:
        return REFERENCE.sub(lambda each: _for_windows(each, values[each.start()]), template)
    marked = REFERENCE.sub(lambda each: _MARKER.format(each.start()), template)
    bash = _BashCommand(marked)
    return bash.finish(REFERENCE.sub(lambda each: bash.quote(each, values[each.start()]), template))


class _BashCommand:
    def __init__(self, marked: str) -> None:
        self._marked, self._source = marked, marked.encode()
        # The grammar misses the start of a here-document whose first line is like \section.
        self._root = syntax_tree(re.sub(rb"\n\\(?=\w)", b"\n_", self._source))
        self._assignments = ""
        self._delimiters: dict[str, str] = {}  # of the here-documents that hold a value itself, with its reference

    def quote(self, reference: re.Match[str], value: str) -> str:
        marker = _MARKER.format(reference.start())
        start = self._source.index(marker.encode())
        before, after = self._marked.split(marker, 1)
        node = self._root.descendant_for_byte_range(start, start + len(marker))
        path = []  # from the marker up to the root
        while node:
            path.append(node)
            node = node.parent
        kind = path[0].type
        if kind == "comment":
            return reference[0]
        redirect = path[1 + (kind == "heredoc_content")] if kind in ("heredoc_body", "heredoc_content") else None
        heading = _text(_child(redirect, "heredoc_start")) if redirect else ""
        is_literal = kind == "raw_string" or bool(re.search(r"""['"\\]""", heading))
        if not is_literal and _JOINS_ON.search(before):
            raise _refusal(reference[0], "it follows a backslash, $ or $NAME. Write \\\\, \\$ or ${NAME} there")
        # The grammar also misses some expansions in a here-document.
        body = self._source[redirect.start_byte : start].decode() if redirect and not is_literal else ""
        is_expanded = re.search(r"`|\$[({[]", _CLOSED.sub("", body))
        if is_expanded or not (self._is_certain() and all(map(_is_quotable, path))):
            if _PLAIN.fullmatch(value) and not is_literal:
                return value
            raise _refusal(reference[0], "the shell reads that place twice, so it must be a plain word or a number")
        if redirect and is_literal:
            if _child(redirect, "<<-") and re.search(r"^\t", value, re.M):
                raise _refusal(reference[0], "<<- would remove its tabs. Write << there")
            self._delimiters[re.sub(r"""['"\\]""", "", heading)] = reference[0]
            return value
        if redirect:  # a variable's value is not expanded again, and cannot end the document
            self._assignments += f"{marker}={shlex.quote(value)}\n"
            return f"${{{marker}}}"
        if _PLAIN.fullmatch(value) and not after.startswith(("<", ">")):  # in 2>file, the 2 is no word
            return value
        inner = value.replace("'", "'\"'\"'")
        if kind == "raw_string":
            return inner
        if kind in ("string", "string_content"):
            return f"\"'{inner}'\"" if re.search(r'["$`\\!]', value) else value
        return f"'{inner}'"

    def finish(self, command: str) -> str:
        for delimiter, reference in self._delimiters.items():
            ending = re.compile(rf"^\t*{re.escape(delimiter)}", re.M)
            if len(ending.findall(command)) != len(ending.findall(self._marked)):
                raise _refusal(reference, f"a line of it would end the here-document. Use another word for {delimiter}")
        return self._assignments + command

    def _is_certain(self) -> bool:
        """Whether it parsed, and each here-document starts and ends where it does for bash."""
        nodes = [self._root]
        for node in nodes:
            nodes += node.children
            if node.type == "word" and _text(node).startswith("\n"):
                return False
            if node.type == "heredoc_end" and node.parent:
                line = self._source.split(b"\n")[node.start_point.row]
                if (line.lstrip(b"\t") if _child(node.parent, "<<-") else line) != node.text:
                    return False
        return not self._root.has_error


def _is_quotable(node: Node) -> bool:
    text = _text(node)
    if node.type == "test_command" and text.startswith("[["):  # its comparisons of numbers are arithmetic
        return not re.search(r"\s-(eq|ne|[lg][te]|v)\s", text)
    return bool(_QUOTABLE.fullmatch(node.type)) and not re.match(_READ_TWICE.get(node.type, "(?!)"), text)


def _child(node: Node, kind: str) -> Node | None:
    return next((each for each in node.children if each.type == kind), None)


def _text(node: Node | None) -> str:
    return ((node and node.text) or b"").decode()


def _for_windows(reference: re.Match[str], value: str) -> str:
    """PowerShell and cmd are not parsed, and pass quotes on in differing ways, so a value must need no escape."""
    is_quoted = reference.string.count('"', 0, reference.start()) % 2
    if re.fullmatch(_WINDOWS_QUOTED if is_quoted else _WINDOWS_WORD, value):
        return value
    if re.fullmatch(_WINDOWS_QUOTED, value):
        raise _refusal(reference[0], "it is not one plain word. Put the reference in double quotes")
    raise _refusal(reference[0], "PowerShell or cmd could take it for code. Pass it in a file, with a write_file step")


def _refusal(reference: str, reason: str) -> AgentError:
    return AgentError(f"The value of {reference} cannot go into the command: {reason}.")
