"""Times the drawing of a turn, on an input and on one ten times as large. Figures are CPU seconds.

Usage: python benchmarks/render.py [WORD...]      runs the rows whose name has one of the words

An answer comes four characters at a time, with a frame after each 200 pieces, as from a model that writes some
4,000 tokens a second.
"""

import os
import sys
import time

from agentcli.events import Action, Answer, Delta, Diff, Observation, Table, Thought
from agentcli.render.live import warm_up
from agentcli.render.scene import Scene
from agentcli.render.terminal import Terminal

SECTION = "## Heading {n}\n\nA **strong** word, a `name` and 汉字.\n\n- first\n- second\n\n```python\ny = {n}\n```\n\n"
CODE = "    total = add(total, {n}, 'row')  # keep a sum\n"


def repeated(pattern, count):
    return "".join(pattern.format(n=n) for n in range(count))


def streamed(text, reasoning=False):
    pieces = [Delta(text[at : at + 4], reasoning) for at in range(0, len(text), 4)]
    return [*pieces, Thought(text, reasoning) if reasoning else Answer(text)]


def result(text, display=None):
    return [Action("a", "tool", {}, 1), Observation("a", text, True, "tool", 1, display=display)]


# Name: the larger size, the events of a size, and the lines at which a result folds.
WORKS = {
    "Markdown sections": (200, lambda n: streamed(repeated(SECTION, n)), 8),
    "code block lines": (5000, lambda n: streamed(f"```python\n{repeated(CODE, n)}```"), 8),
    "list items": (5000, lambda n: streamed(repeated("- item **{n}**\n", n)), 8),
    "table rows": (5000, lambda n: streamed("| a | b |\n|-|-|\n" + repeated("| {n} | 北京 |\n", n)), 8),
    "words in one line": (50_000, lambda n: streamed(repeated("*w{n}* ", n)), 8),
    "reasoning lines": (5000, lambda n: streamed(repeated("Step {n}, 再想一想。\n", n), reasoning=True), 8),
    "tool calls": (200, lambda n: result("done") * n, 8),
    "result bytes, folded": (5_000_000, lambda n: result(repeated("line {n:014}\n", n // 20)), 8),
    "result bytes, /show": (5_000_000, lambda n: result(repeated("line {n:014}\n", n // 20)), 0),
    "one-line bytes, /show": (5_000_000, lambda n: result("a word 字 " * (n // 11)), 0),
    "table rows, /show": (10_000, lambda n: result("", Table(["a", "b"], [[i, "北京"] for i in range(n)])), 0),
    "diff lines, /show": (10_000, lambda n: result("", Diff(repeated("+added {n}\n", n))), 0),
}


def seconds(events, fold_lines):
    with open(os.devnull, "w", encoding="utf-8") as nowhere:
        terminal, scene = Terminal(nowhere), Scene(80, fold_lines, with_answer=True, live=True)
        started = time.process_time()
        for count, event in enumerate(events, 1):
            scene.add(event)
            if count % 200 == 0:
                terminal.write(scene.take_finished(12), scene.under_way(12))
        terminal.write(scene.take_finished(12))
        return time.process_time() - started


if __name__ == "__main__":
    warm_up()
    print(f"{'':24}{'size':>10}{'a tenth':>10}{'whole':>10}")
    for name, (size, events, fold_lines) in WORKS.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            small, large = (seconds(events(count), fold_lines) for count in (size // 10, size))
            print(f"{name:24}{size:10,}{small:10.3f}{large:10.3f}", flush=True)
