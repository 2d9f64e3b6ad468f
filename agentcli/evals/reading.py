"""Finds case files, and reads each into a `Case` or an error that names its line."""

from collections.abc import Sequence
from pathlib import Path

from agentcli.errors import UsageError, suggestion
from agentcli.evals.case import FOLDER, VERSION, Case, CaseTurn, Recorded
from agentcli.evals.document import Mistake, Node, parse
from agentcli.evals.patterns import Pattern
from agentcli.text import read_text

_LARGEST = 50_000_000  # bytes
_CASE = ("version", "source", "agent", "system", "tools", "schema", "env", "run", "volatile", "turns")
_TURN = ("user", "steps", "answer", "answer_has", "never")
_CALL = ("tool", "args", "result", "error", "volatile", "run", "steps", "args_have", "optional")


def find(given: Sequence[Path]) -> list[Path]:
    found: list[Path] = []
    for path in [each.expanduser() for each in given] or [Path(FOLDER)]:
        if given and not path.exists():
            raise UsageError(f"{path} is not there. Name a case file, or a folder of them.")
        inside = (each for each in path.rglob("*") if each.suffix.lower() in (".yaml", ".yml") and each.is_file())
        files = [path] if path.is_file() else sorted(each for each in inside if not each.name.startswith("."))
        if not files:
            raise UsageError(f"There is no case in {path}/. Save a chat as one with /save-test.")
        found += files
    return list({path.resolve(): path for path in found}.values())


def read(path: Path) -> Case:
    if path.stat().st_size > _LARGEST:
        raise UsageError(f"{path} is over {_LARGEST // 10**6} MB. Split it, or shorten its results.")
    return from_text(path, read_text(path))


def from_text(path: Path, text: str) -> Case:
    try:
        return _case(path, text, parse(text))
    except Mistake as mistake:
        raise UsageError(f"{path}, {mistake}") from None


class _Fields:
    def __init__(self, node: Node, what: str, known: Sequence[str] = (), needed: Sequence[str] = ()) -> None:
        if not isinstance(node.value, dict):
            raise Mistake(node.start[0], f"{what} must be lines of 'key: value', with a space after each colon.")
        for name, each in node.value.items():
            if known and name not in known:
                raise Mistake(each.start[0], f"{what} has no key '{name}'.{suggestion(name, known)}")
        if missing := [name for name in needed if name not in node.value]:
            raise Mistake(node.start[0], f"{what} needs '{missing[0]}'.")
        self.nodes = {name: each for name, each in node.value.items() if each.value != "" or not each.bare}

    def text(self, name: str) -> str:
        return _text(self.nodes[name], name) if name in self.nodes else ""

    def items(self, name: str) -> list[Node]:
        """One item may stand without its list."""
        if (node := self.nodes.get(name)) is None:
            return []
        return node.value if isinstance(node.value, list) else [node]

    def names(self, name: str) -> list[str]:
        return [word for item in self.items(name) for word in split_names(_text(item, name))]

    def patterns(self, name: str) -> list[Pattern]:
        return [_pattern(item, name) for item in self.items(name)]

    def table(self, name: str) -> dict[str, Node]:
        if (node := self.nodes.get(name)) is None:
            return {}
        _Fields(node, f"'{name}'")
        assert isinstance(node.value, dict)
        return node.value

    def flag(self, name: str, default: bool) -> bool:
        if not isinstance(value := self.nodes[name].json() if name in self.nodes else default, bool):
            raise Mistake(self.nodes[name].start[0], f"'{name}' must be true or false here.")
        return value


def split_names(text: str) -> list[str]:
    return [name for name in text.replace("，", " ").replace(",", " ").split() if name != "none"]


def _case(path: Path, text: str, root: Node) -> Case:
    version = _Fields(root, "a case", needed=["version"])
    if (written := version.text("version")) != str(VERSION):
        remedy = "Upgrade agentcli." if written.isdecimal() and written > str(VERSION) else f"Write version: {VERSION}"
        raise Mistake(root.start[0], f"this release reads version {VERSION}, not '{written}'. {remedy}")
    fields = _Fields(root, "a case", _CASE, ["run", "turns"])
    turns = [_turn(node, fields.patterns("volatile")) for node in fields.items("turns")]
    if not turns:
        raise Mistake(root.start[0], "'turns' is empty. Each turn starts with '- user: ' and a question.")
    tools = (fields.names("tools") or ["none"]) if "tools" in fields.nodes else None
    if (system := fields.text("system")).startswith("@"):
        raise Mistake(fields.nodes["system"].start[0], "'system' holds the prompt itself here, not @FILE.")
    schema = {name: node.json() for name, node in fields.table("schema").items()}
    env = {name: _text(node, name) for name, node in fields.table("env").items()}
    if any(not name or "=" in name or "\0" in name + value for name, value in env.items()):
        raise Mistake(fields.nodes["env"].start[0], "write each variable of 'env' as NAME: value.")
    settings = {"tools": tools, "system": system or None}
    return Case(path, text, fields.names("run"), turns, fields.text("agent") or None, settings, schema or None, env)


def _turn(node: Node, volatile: list[Pattern]) -> CaseTurn:
    fields = _Fields(node, "a turn", _TURN, ["user"])
    return CaseTurn(fields.text("user"), _steps(fields, volatile), fields.patterns("answer_has"), fields.names("never"))


def _steps(holder: _Fields, volatile: list[Pattern]) -> list[list[Recorded]]:
    steps = (_Fields(node, "a step", ("thought", "calls"), ["calls"]) for node in holder.items("steps"))
    return [[_call(node, volatile) for node in step.items("calls")] for step in steps]


def _call(node: Node, volatile: list[Pattern]) -> Recorded:
    fields = _Fields(node, "a call", _CALL, ["tool"])
    assert isinstance(node.value, dict)
    if (ok := "result" in node.value) == ("error" in node.value):
        raise Mistake(node.start[0], "a call has either 'result' or 'error'. Write result: '' for --update to fill in.")
    return Recorded(
        fields.text("tool"), {name: each.json() for name, each in fields.table("args").items()},
        fields.text("result" if ok else "error"), ok, node, fields.patterns("volatile") + volatile,
        fields.flag("run", True), _steps(fields, volatile),
        {name: _pattern(each, name) for name, each in fields.table("args_have").items()},
        fields.flag("optional", False),
    )  # fmt: skip


def _text(node: Node, name: str) -> str:
    if not isinstance(node.value, str):
        raise Mistake(node.start[0], f"'{name}' takes text. Put it in single quotes if it starts with [ or {{.")
    return node.value


def _pattern(node: Node, name: str) -> Pattern:
    try:
        return Pattern(_text(node, name))
    except ValueError as error:
        raise Mistake(node.start[0], f"'{node.value}' is not a regular expression: {error}.") from None
