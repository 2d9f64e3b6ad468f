"""The allow rules that the user has saved for a project, from the approval prompt.

They are kept among the user's own data and not in the project, so they need no trust, and no clone brings any along.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from agentcli.approvals.rules import Rule
from agentcli.config import paths, trust
from agentcli.errors import UsageError
from agentcli.saving import make_private, save
from agentcli.text import read_text


def file_of(root: Path) -> Path:
    """Like trust, it is lost on a folder that takes the project's place."""
    return paths.data_folder() / "allowed" / f"{trust.fingerprint(root)}.json"


def read(root: Path) -> list[Rule]:
    if not (paths.data_folder() / "allowed").is_dir() or not (file := file_of(root)).exists():
        return []
    try:
        entries = json.loads(read_text(file))["allow"]
        return [Rule(root, str(each["tool"]), pattern=str(each["pattern"])) for each in entries]
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{file}, which holds this project's saved approvals, is damaged. Delete it.") from None


def add(root: Path, rules: Iterable[Rule]) -> Path:
    entries = [{"tool": rule.tool, "pattern": rule.pattern} for rule in dict.fromkeys([*read(root), *rules])]
    make_private(paths.data_folder())
    make_private((file := file_of(root)).parent)
    save(file, json.dumps({"project": str(root), "allow": entries}, indent=1).encode())
    return file
