"""Scores a real model on GSM8K word problems, with the calculator and without.

Usage: python benchmarks/gsm8k.py PROBLEMS.jsonl COUNT [OPTION...]      the options go to `agentcli ask`
Example: python benchmarks/gsm8k.py test.jsonl 30 --model local:HuggingFaceTB/SmolLM3-3B

The problems are those of github.com/openai/grade-school-math (MIT). An answer is right if its last number is the
expected one, and a run that fails counts as wrong.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

MODES = {"with the calculator": "calculator", "without": "none"}


def last_number(text):
    numbers = re.findall(r"(?<![\d)])-?\d+(?:\.\d+)?", text.replace(",", ""))
    return float(numbers[-1]) if numbers else None


def ask(question, tools, options, folder):
    """The answer, and how many calls led to it."""
    command = [sys.executable, "-m", "agentcli", "ask", "--json", "--no-save", "--tools", tools, *options, question]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=folder)
    if ran.returncode == 2:
        sys.exit((ran.stderr + ran.stdout).decode())
    events = [json.loads(line) for line in ran.stdout.splitlines()]
    answer = "".join(event["text"] for event in events if event["type"] == "answer")
    return answer, sum(event["type"] == "action" for event in events)


def main(path, count, *options):
    problems = [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()[: int(count)]]
    with tempfile.TemporaryDirectory() as folder:
        for mode, tools in MODES.items():
            right = called = 0
            for problem in problems:
                answer, calls = ask(problem["question"], tools, options, folder)
                right += last_number(answer) == last_number(problem["answer"])
                called += calls > 0
            print(f"{mode}: {right} of {len(problems)} right; a tool was called in {called}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
