"""Says what went wrong in a plugin's code, and at which of its author's lines."""

from __future__ import annotations

import functools
import linecache
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import FrameType

import agentcli
from agentcli.plugin import ToolError
from agentcli.shutdown import PLUGIN_PACKAGE

# Modules whose package has another name. Installing by the module's name would fetch something else.
_PACKAGES = {
    "PIL": "pillow", "bs4": "beautifulsoup4", "cv2": "opencv-python", "dateutil": "python-dateutil",
    "docx": "python-docx", "dotenv": "python-dotenv", "fitz": "pymupdf", "jwt": "pyjwt", "pptx": "python-pptx",
    "serial": "pyserial", "sklearn": "scikit-learn", "yaml": "pyyaml", "Crypto": "pycryptodome",
}  # fmt: skip
_install_remedy = (
    'Name its package at the top of the plugin file, likely:\n# /// script\n# dependencies = ["{package}"]\n# ///'
)


class Unloadable(ToolError):
    """A plugin cannot be imported. It is worth another try once it, or one of `files`, has changed."""

    def __init__(self, text: str, files: Sequence[str] = ()) -> None:
        super().__init__(text)
        self.files = files


class Crash(Exception):
    """Stands for an error that cannot travel as itself: `SystemExit` and the like, or one raised in a worker.

    Its arguments are what `failure` gives for that error.
    """

    def __str__(self) -> str:
        return str(self.args[0])


def set_install_remedy(text: str) -> None:
    """For a worker, where a missing package is added in another way."""
    global _install_remedy
    _install_remedy = text


def failure(error: BaseException) -> tuple[str, str]:
    """What to tell the model, and the author's file and line. An expected failure has no line."""
    if isinstance(error, Crash):
        return error.args[0], error.args[1]
    if isinstance(error, ToolError) or is_a(error, "langchain_core.tools.base", "ToolException"):
        return str(error), ""
    place = author_line(error)
    location = f"{place[0]}:{place[1]} in {place[2]}\n{linecache.getline(*place[:2]).strip()}" if place else ""
    return reason(error), location


def is_a(value: object, module: str, name: str) -> bool:
    """`isinstance` for a library's class, without importing the library."""
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


def reason(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"SystemExit: it called exit({'' if error.code is None else repr(error.code)})"
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg}"
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if missing and "." not in missing:
        if folder := _folder_with(missing, author_line(error)):
            remedy = (
                f"It is in {folder}. Install your project where agentcli is, with pip install -e, or add that folder "
                "to PYTHONPATH. A plugin with no middleware, state or graph can instead run in your project's own "
                "Python. For that, put this in plugins.toml, beside the plugin"
            )
            return f'ModuleNotFoundError: {error}. {remedy}:\npython = "../.venv"\npaths = ["{folder.as_posix()}"]'
        package = _PACKAGES.get(missing, missing.replace("_", "-"))
        return f"ModuleNotFoundError: {error}. {_install_remedy.replace('{package}', package)}"
    lines = "".join(traceback.format_exception_only(error)).strip()  # copes with a __str__ that raises
    return lines.removeprefix(f"{type(error).__module__}.")


def _folder_with(module: str, place: tuple[str, int, str] | None) -> Path | None:
    """The folder of the user's own project that holds this module, looking up from the file that imports it."""
    parents = Path(place[0]).parents[:3] if place else ()
    for parent in parents[1:]:
        for folder in (parent, parent / "src"):
            if (folder / f"{module}.py").is_file() or any((folder / module).glob("*.py")):
                return folder
    return None


def author_line(error: BaseException) -> tuple[str, int, str] | None:
    """The file, line and function of the deepest frame that is not a library's."""
    if isinstance(error, SyntaxError) and error.filename and os.path.isfile(error.filename):
        return error.filename, error.lineno or 1, "<module>"
    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_authors(frame)]
    return (frames[-1][0].f_code.co_filename, frames[-1][1], frames[-1][0].f_code.co_name) if frames else None


def is_authors(frame: FrameType) -> bool:
    file, scope = frame.f_code.co_filename, frame.f_globals
    is_plugin = str(scope.get("__name__")).startswith(PLUGIN_PACKAGE) or "__agentcli_plugin__" in scope
    return (is_plugin and not file.startswith("<")) or is_editable(file)


def is_editable(file: str) -> bool:
    """Whether a file is neither Python's, an installed package's nor ours."""
    is_installed = f"site-packages{os.sep}" in file  # in any environment, as one can lend its packages to another
    return not is_installed and not file.startswith(("<", *_library_folders(), agentcli.__path__[0] + os.sep))


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), os.path.dirname(os.__file__)]
    return tuple(folder + os.sep for folder in (*folders, *site.getsitepackages()))
