"""Times `tools list`, a reload and a call, in process and in a worker, with 1, 50 and 500 plugin files.

Run it as `python benchmarks/tools.py [PATH_OF_LLM]`. Given the `llm` program, it times `llm tools list` beside ours.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agentcli.agent.agent import Agent, RunOptions
from agentcli.config import settings
from agentcli.events import Observation

PLUGIN = '''
def tool_{number}(city: str, days: int = 1) -> int:
    """Look up number {number}.

    Args:
        city: Where.
        days: How long.
    """
    return {value}
'''


def seconds_of(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - started


def report(what: str, seconds: list[float]) -> None:
    print(f"{what:<58}{statistics.median(seconds) * 1000:9.2f} ms", flush=True)


def fresh_home(scratch: str, files: int) -> Path:
    """Gives its plugin folder."""
    os.environ["AGENTCLI_HOME"] = tempfile.mkdtemp(dir=scratch)
    folder = Path(os.environ["AGENTCLI_HOME"], "plugins")
    folder.mkdir()
    for number in range(files):
        (folder / f"plugin_{number}.py").write_text(PLUGIN.format(number=number, value=0))
    return folder


def time_listing(label: str, peer: list[str]) -> None:
    command = [str(Path(sys.executable).with_name("agentcli")), "tools", "list"]
    report(f"tools list, {label}, empty cache", [seconds_of(command)])
    pairs = [(seconds_of(command), seconds_of(peer) if peer else 0.0) for _ in range(7)]
    report(f"tools list, {label}", [ours for ours, _ in pairs])
    if peer:
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        report(f"llm tools list (ours is {ratio:.2f} of it)", [theirs for _, theirs in pairs])


async def time_running(label: str, folder: Path) -> None:
    async with Agent(settings=settings.load(), options=RunOptions(no_save=True)) as agent:

        async def call(expected: int) -> tuple[float, float]:
            """All of it, with the look for edits, and the tool's run alone."""
            started = time.perf_counter()
            [result] = [e async for e in agent.call("tool_0", {"city": "北京"}) if isinstance(e, Observation)]
            assert result.text == str(expected), result
            return time.perf_counter() - started, result.seconds

        await call(0)
        report(f"a call's run, {label}", [(await call(0))[1] for _ in range(50)])
        looks = []
        for _ in range(20):
            started = time.perf_counter()
            agent.toolbox.refresh()
            looks.append(time.perf_counter() - started)
        report(f"the look for edits at each step, {label}", looks)
        reloads = []
        for value in range(1, 8):
            (folder / "plugin_0.py").write_text(PLUGIN.format(number=0, value=value))
            reloads.append((await call(value))[0])
        report(f"a reload and its first call, {label}", reloads)


def main() -> None:
    peer = [sys.argv[1], "tools", "list"] if len(sys.argv) > 1 else []
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["LLM_USER_PATH"] = scratch
        for files in (1, 50, 500):
            folder = fresh_home(scratch, files)
            time_listing(f"{files} files", peer if files == 1 else [])
            time.sleep(2)  # a file that has just been saved is read again at each look
            asyncio.run(time_running(f"{files} files", folder))
        folder = fresh_home(scratch, 1)
        (folder / "plugins.toml").write_text(f"python = '{sys.executable}'")
        asyncio.run(time_running("in a worker", folder))


if __name__ == "__main__":
    main()
