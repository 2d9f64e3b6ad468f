"""Times the approval gate and the file and shell tools, on a small project and on one ten times its size.

Run: python benchmarks/files.py
"""

import asyncio
import os
import shutil
import tempfile
import time
from pathlib import Path

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings
from agentcli.events import Json, Observation

CALLS: dict[str, tuple[str, Json]] = {
    "read_file, last page": ("read_file", {"path": "long.txt", "line": 9_000}),
    "edit_file, one line": ("edit_file", {"path": "long.txt", "old": "line 7 ", "new": "line 7  "}),
    "edit_file, every line": ("edit_file", {"path": "long.txt", "old": "line", "new": "row line", "every": True}),
    "list_files, no match": ("list_files", {"glob": "*.none"}),
    "search_files, no match": ("search_files", {"pattern": "nowhere", "path": "src"}),
    "shell: pwd": ("shell", {"command": "pwd"}),
    "shell: grep -r": ("shell", {"command": "grep -rl nowhere src; true"}),
    "run_python": ("run_python", {"code": "pass"}),
}


def make_project(folder: Path, files: int) -> None:
    """Half of the source files have Chinese comments. long.txt has ten lines for each file."""
    for number in range(files):
        path = folder / "src" / f"part{number // 50}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        comment = "计算这一季度的销售总额" if number % 2 else "the quarter's total"
        path.write_text(f"total = sum(sales[{number}:])  # {comment}\n" * 100, encoding="utf-8")
    (folder / ".gitignore").write_text("*.log\nbuild/\n")
    (folder / "long.txt").write_text("".join(f"line {n} 第{n}行\n" for n in range(files * 10)), encoding="utf-8")


async def milliseconds(name: str, args: Json, sandbox: bool = False) -> float:
    """The better of two calls, so that imports do not count."""
    times = []
    async with Agent(
        settings=settings.load(flags={"sandbox": sandbox}), options=RunOptions(no_save=True, yes=True)
    ) as agent:
        for _ in range(2):
            started = time.perf_counter()
            results = [event async for event in agent.call(name, args) if isinstance(event, Observation)]
            times.append(time.perf_counter() - started)
            assert results[0].ok and "Stopped" not in results[0].text, results[0].text
    return min(times) * 1000


def main() -> None:
    calls = {label: (*call, False) for label, call in CALLS.items()}
    if shutil.which("bwrap"):
        calls["shell: pwd, sandboxed"] = (*CALLS["shell: pwd"], True)
    columns = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["AGENTCLI_HOME"] = os.path.join(scratch, "home")
        for files in (1_000, 10_000):
            make_project(folder := Path(scratch, str(files)), files)
            os.chdir(folder)
            columns.append([asyncio.run(milliseconds(*call)) for call in calls.values()])
    print(f"{'ms':26}{'1,000 files':>14}{'10,000 files':>14}")
    for label, small, large in zip(calls, *columns, strict=True):
        print(f"{label:26}{small:14.0f}{large:14.0f}")


if __name__ == "__main__":
    main()
