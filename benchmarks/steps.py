"""Times a step early and late in a session, through `Agent`. Run: python benchmarks/steps.py

The model is in another process and answers at once. The figure is this process's CPU time for one model call and one
tool call, which is what agentcli adds to a step.
"""

import json
import multiprocessing
import os
import tempfile
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agentcli import Agent
from agentcli.sessions.store import Store

STEPS = 100
WORDS = "the weather report shows sales by city 北京 天气 销售 报告 "


class Model(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, requests = "HTTP/1.1", True, 0

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        delta = {"content": "done"}
        if b'"tools"' in body:  # and not a request for a summary
            Model.requests += 1
            if Model.requests % (STEPS + 1):
                function = {"name": "note", "arguments": json.dumps({"n": Model.requests})}
                delta = {"tool_calls": [{"index": 0, "id": f"s{Model.requests}", "function": function}]}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 10}
        chunk = json.dumps({"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": usage})
        reply = f"data: {chunk}\n\ndata: [DONE]\n\n".encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply))

    def log_message(self, *_):
        pass


def note(n: int) -> str:
    """Keep a number."""
    times.append(time.process_time())
    return WORDS * 2


def step_milliseconds(home, messages, window):
    """The median, in a turn that starts after so many messages."""
    (home / "config.toml").write_text(f"[agentcli]\nmax_steps = 1000\ncontext_window = {window}")
    session = Store.default().open(f"{messages}-{window}", home)
    with session.turn():
        for n in range(messages // 4):
            session.put(HumanMessage(WORDS))
            session.put(AIMessage("", tool_calls=[{"id": f"c{n}", "name": "note", "args": {"n": n}}]))
            session.put(ToolMessage(WORDS * 2, tool_call_id=f"c{n}"))
            session.put(AIMessage(WORDS))
    times.clear()
    with Agent(tools=[note], session=session.name) as agent:
        agent.ask("Go on.")
    assert len(times) == STEPS
    return sorted(b - a for a, b in pairwise(times))[STEPS // 2] * 1000


times = []
if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        url = f"http://127.0.0.1:{server.server_port}/v1"
        os.environ |= {"AGENTCLI_HOME": folder, "AGENTCLI_BASE_URL": url, "AGENTCLI_MODEL": "scripted"}
        early = step_milliseconds(Path(folder), 0, 128_000)
        print(f"{'A new session':<58}{early:>7.1f} ms")
        for label, window in (("a window of 128,000 tokens", 128_000), ("no limit, so all are sent", 0)):
            late = step_milliseconds(Path(folder), 10_000, window)
            print(f"{f'After 10,000 messages, with {label}':<58}{late:>7.1f} ms  {late / early:.1f} times")
