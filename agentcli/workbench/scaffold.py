"""The files that `agentcli init` and `tools new` write. Neither ever replaces one."""

import keyword
import unicodedata
from pathlib import Path

from agentcli.errors import UsageError

_TOOL = '''\
def {name}(text: str, times: int = 1) -> str:
    """Repeat a text. Replace this line with what {name} does, and when a model should use it.

    Args:
        text: The text to repeat.
        times: How many times.
    """
    return " ".join([text] * times)
'''
_PROJECT = {
    "config.toml": """\
# This project's settings. `agentcli config` shows them all.

[agentcli]
# model = "qwen"  # put its key in .env, as DASHSCOPE_API_KEY=...
# system = "You are ..."
""",
    ".gitignore": ".env\n__pycache__/\n",
}


def tool_name(typed: str) -> str:
    name = unicodedata.normalize("NFKC", typed).strip().removesuffix(".py").replace("-", "_").replace(" ", "_")
    if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_") or len(name) > 64:
        raise UsageError(f"'{typed[:80]}' cannot name a function. Use letters, digits and _, as in get_weather.")
    return name


def new_tool(folder: Path, name: str) -> Path:
    path = folder / f"{name}.py"
    if (folder / name / "__init__.py").exists() or not _create(path, _TOOL.format(name=name)):
        raise UsageError(f"{folder} already has a plugin named {name}. Edit it, or choose another name.")
    return path


def new_project(folder: Path) -> list[str]:
    """Gives the names of what it made."""
    made = [] if (folder / "plugins").is_dir() else ["plugins/"]
    (folder / "plugins").mkdir(parents=True, exist_ok=True)
    return made + [name for name, text in _PROJECT.items() if _create(folder / name, text)]


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
