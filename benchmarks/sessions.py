"""Times the session store in this process. Run: python benchmarks/sessions.py"""

import random
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agentcli.sessions.overview import overviews
from agentcli.sessions.store import Store

USAGE = {"input_tokens": 1300, "output_tokens": 100, "total_tokens": 1400}
choose = random.Random(0)
WORDS = "the weather report shows sales by city file result 北京 天气 销售 报告 城市 文件 结果".split()  # noqa: SIM905


def text(words):
    return " ".join(choose.choices(WORDS, k=words))


def turn(n):
    return [
        HumanMessage(text(20)),
        AIMessage(
            text(15), tool_calls=[{"id": f"c{n}", "name": "lookup", "args": {"query": text(5)}}], usage_metadata=USAGE
        ),
        ToolMessage(text(250), tool_call_id=f"c{n}", response_metadata={"seconds": 0.1}),
        AIMessage(text(80), usage_metadata=USAGE),
    ]


def fill(store, name, messages):
    session = store.open(name, Path())
    started = time.perf_counter()
    with session.turn():
        for message in messages:
            session.put(message)
    return time.perf_counter() - started


def measure(label, path, work, expected, target=""):
    """Each run opens the store afresh, as a command does."""
    seconds = []
    for _ in range(7):
        started = time.perf_counter()
        with closing(Store(path)) as store:
            found = len(work(store))
            seconds.append(time.perf_counter() - started)
        assert found == expected, (label, found)
    print(f"{label:<58}{statistics.median(seconds) * 1000:>9.2f} ms  {target}")


def main(folder):
    long, many = folder / "long.db", folder / "many.db"
    messages = [message for n in range(2500) for message in turn(n)]
    with closing(Store(long)) as store:
        print(f"{'Append, mean of 10,000':<58}{fill(store, 'long', messages) / 10:>9.2f} ms  under 1 ms")
    size = sum(len(message.text.encode()) for message in messages)
    print(f"{f'File size for {size / 1e6:.1f} MB of text':<58}{long.stat().st_size / 1e6:>9.2f} MB")
    measure("Open the store", long, lambda store: store.names(), 1)
    measure("Resume 10,000 messages", long, lambda store: store.latest(Path()).messages, 10_000, "under 300 ms")
    with closing(Store(many)) as store:
        for n in range(1000):
            rare = [HumanMessage("京都 travel")] if n == 0 else []
            fill(store, f"session {n}", rare + [message for step in range(5) for message in turn(step)])
    print(f"1,000 sessions of 20 messages, {many.stat().st_size / 1e6:.0f} MB:")
    measure("  list the newest 50", many, lambda store: overviews(store, 50), 50)
    for words, count in (("京都", 1), ("travel", 1), ("天气", 50)):
        label = f"  search for a word in {'the oldest alone' if count == 1 else 'all'} ({words!a})"
        measure(label, many, lambda store, words=words: overviews(store, 50, words), count, "under 100 ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
