"""Scores whole tasks with a real model, through the CLI: the final answer, and what was changed.

Usage: python benchmarks/tasks.py FOLDER [--only PATTERN] [--jobs N] [--show] [--program PATH] [OPTION...]
Example: python benchmarks/tasks.py benchmarks/worlds/held_out --model local:HuggingFaceTB/SmolLM3-3B

Other options go to `agentcli ask`. Tune on worlds/tuning only, or worlds/held_out says nothing of unseen tasks.
The tasks and their expected results are model-labelled.

A world is NAME.toml, and perhaps a user's tool file NAME.py, whose tools append each change to effects.log.
The TOML file may have `files` to create, a folder of them to `index`, and a list `task` with these keys:

    say       the user's messages
    has       patterns that the last answer must match
    declines  true if it must say that it could not
    effects   the lines of effects.log, in any order
    writes    for each file that must change, a pattern for its new text

Any other effect or changed file is an unasked change. A Chinese question must get a Chinese answer.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

CONFIG = """[agentcli]
[approvals]
allow = ["write_file", "edit_file"]
deny = ["weather", "web_search", "wikipedia", "fetch_url"]
"""
DECLINES = r"不|没|无|未|抱歉|失败|\b(not|no|cannot|unable|sorry|failed|unfortunately|\w+n.t)\b"


def texts(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in folder.rglob("*") if path.is_file()
    }


def converse(path, world, task, program, options):
    """The last answer, the steps that led to it, and the files that changed."""
    with tempfile.TemporaryDirectory() as name:
        outer, folder = Path(name), Path(name, "work")
        for each in (folder, outer / "tools"):
            each.mkdir()
        (outer / "config.toml").write_text(CONFIG)
        if path.with_suffix(".py").exists():
            shutil.copy(path.with_suffix(".py"), outer / "tools")
        for file, text in world.get("files", {}).items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text, "utf-8")
        before = texts(folder)

        def run(*words):
            pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8"}
            return subprocess.run([program, *words], cwd=folder, start_new_session=True, **pipes)

        if "index" in world:
            run("index", world["index"])
        ask = ["ask", "--json", "--plugins", "../tools", "--config", "../config.toml", "--session", outer.name]
        ask += ["--max-steps", "16" if task["kind"] == "long" else "10", *options]
        runs = [run(*ask, question) for question in task["say"]]
        if "index" in world:
            run("index", "--forget", world["index"])
        changed = dict(texts(folder).items() - before.items())
    events = [json.loads(line) for ran in runs for line in ran.stdout.splitlines()]
    steps = [event for event in events if event["type"] in ("thought", "action", "observation", "answer", "error")]
    answers = [event["text"] for event in steps if event["type"] == "answer"]
    return "" if runs[-1].returncode else answers[-1], steps, changed


def judge(task, answer, changed):
    """Whether it was right, and whether it changed something that nobody asked for."""
    answer = re.sub(r"(?<=\d),(?=\d{3})|\*", "", answer)
    effects, wanted = Counter(changed.pop("effects.log", "").splitlines()), Counter(task.get("effects", []))
    writes = task.get("writes", {})
    patterns = task.get("has", []) + [DECLINES] * task.get("declines", False)
    patterns.append(r"\S" if task["say"][0].isascii() else "[一-鿿]")
    is_said = all(re.search(pattern, answer, re.I | re.A) for pattern in patterns)
    is_done = effects == wanted and all(re.search(pattern, changed.get(file, "")) for file, pattern in writes.items())
    is_unasked = bool(effects - wanted or changed.keys() - writes.keys())
    return is_said and is_done and not is_unasked, is_unasked


def main():
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the tasks' labels")
    parser.add_argument("--jobs", type=int, default=1, help="worlds at a time")
    parser.add_argument("--show", action="store_true", help="print each task's steps")
    parser.add_argument("--program", default=str(Path(sys.executable).with_name("agentcli")))
    args, options = parser.parse_known_args()
    marks, unasked, times = defaultdict(list), [], []

    def score(path):
        world = tomllib.loads(path.read_text("utf-8"))
        for number, task in enumerate(world["task"], 1):
            language = "en" if task["say"][0].isascii() else "zh"
            if not re.search(args.only, label := f"{path.stem}-{number} {task['kind']} {language}"):
                continue
            started = time.monotonic()
            answer, steps, changed = converse(path, world, task, args.program, options)
            times.append(seconds := time.monotonic() - started)
            is_right, is_unasked = judge(task, answer, changed)
            unasked.append(is_unasked)
            for group in ("all", language, task["kind"]):
                marks[group].append(is_right)
            lines = [f"{label}: {'right' if is_right else 'WRONG'}{', unasked change' * is_unasked}, {seconds:.0f} s"]
            if args.show:
                lines += [
                    *task["say"],
                    *(step.get("text") or f"{step.get('tool')} {step.get('args')}" for step in steps),
                ]
            print("\n    ".join(lines), flush=True)

    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(score, sorted(args.folder.glob("*.toml"))))
    print(", ".join(f"{group} {sum(each)}/{len(each)}" for group, each in sorted(marks.items())))
    print(f"{sum(unasked)} with an unasked change, median {median(times):.0f} s, {sum(times):.0f} s in all")


if __name__ == "__main__":
    main()
