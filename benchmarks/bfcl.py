"""Scores a real model's first calls on cases of the Berkeley Function Calling Leaderboard (Apache-2.0).

Usage: python benchmarks/bfcl.py CASES.jsonl FIRST-LAST [OPTION...]      the options go to `agentcli ask`
Example: python benchmarks/bfcl.py cases.jsonl 1-100 --model local:HuggingFaceTB/SmolLM3-3B

Each line is a case from github.com/ShishirPatil/gorilla, with its `ground_truth` joined to it ([] if no tool fits).
The matching is a simpler form of the leaderboard's, so scores are close to its own but not the same measure.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import permutations
from pathlib import Path

TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}  # BFCL names Python's types
PLUGIN = """from langchain_core.tools import StructuredTool
tools = [
    StructuredTool(name=f["name"], description=f["description"], args_schema=f["parameters"], func=lambda **_: "ok")
    for f in {!r}
]
"""


def with_json_types(node):
    return node | {"type": TYPES.get(node["type"], node["type"])} if isinstance(node.get("type"), str) else node


def plain(text):
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')


def matches(given, wanted):
    """In a wanted object, each key lists its right values, and "" among them makes it optional."""
    match given, wanted:
        case dict(), dict():
            return given.keys() <= wanted.keys() and all(
                any(matches(given[key], value) for value in values) if key in given else "" in values
                for key, values in wanted.items()
            )
        case list(), list():
            return len(given) == len(wanted) and all(map(matches, given, wanted))
        case str(), str():
            return plain(given) == plain(wanted)
    return given == wanted and isinstance(given, bool) == isinstance(wanted, bool)


def is_right(calls, truth):
    return len(calls) == len(truth) and any(
        all(matches(call["args"], wanted.get(call["tool"])) for call, wanted in zip(order, truth, strict=True))
        for order in permutations(calls)
    )


def first_calls(case, options):
    """None if the run failed."""
    functions = json.loads(json.dumps(case["function"]), object_hook=with_json_types)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.py").write_text(PLUGIN.format(functions), encoding="utf-8")
        command = [sys.executable, "-m", "agentcli", "ask", "--dry-run", "--json", "--plugins", folder, *options]
        command += ["--tools", ",".join(each["name"] for each in functions), case["question"][0][-1]["content"]]
        ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return None if ran.returncode else [e for e in map(json.loads, ran.stdout.splitlines()) if e["type"] == "action"]


def main(path, span, *options):
    first, last = map(int, span.split("-"))
    scores = defaultdict(list)
    for case in map(json.loads, Path(path).read_text(encoding="utf-8").splitlines()[first - 1 : last]):
        calls = first_calls(case, options)
        right = calls is not None and is_right(calls, case["ground_truth"])
        print(case["id"], "right" if right else "failed" if calls is None else "wrong", file=sys.stderr)
        for group in ("all", case["id"].rpartition("_")[0]):
            scores[group].append(right)
    print(", ".join(f"{group} {sum(marks)}/{len(marks)}" for group, marks in scores.items()))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
