"""Times `agentcli batch` beside plain `create_agent` with `abatch`, and `llm` under xargs. Each row has one tool call.

Run: python benchmarks/batch.py [--rows 1000] [--llm PROGRAM] [--memory ROWS]
`llm` gets 40 rows, and its time is scaled up. The model is a loopback server that answers at once.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOOL = 'def shout(text: str) -> str:\n    """Shout a text."""\n    return text.upper()\n'
STOCK = """
import asyncio, csv, runpy, sys
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
model = ChatOpenAI(model="m", base_url=sys.argv[1], api_key="none")
agent = create_agent(model, [runpy.run_path("tools/shout.py")["shout"]])
rows = [{"messages": [("user", row["text"])]} for row in csv.DictReader(open("rows.csv"))]
for state in asyncio.run(agent.abatch(rows, {"max_concurrency": 8})):
    print(state["messages"][-1].text)
"""


class Model(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        last = request["messages"][-1]
        message = {"role": "assistant", "content": last["content"]}
        if last["role"] != "tool":
            function = {"name": "shout", "arguments": json.dumps({"text": last["content"]})}
            message |= {
                "content": "",
                "tool_calls": [{"index": 0, "id": "c", "type": "function", "function": function}],
            }
        is_stream = request.get("stream")
        choice = {"index": 0, "delta" if is_stream else "message": message, "finish_reason": "stop"}
        body = json.dumps({"id": "r", "model": "m", "created": 1, "choices": [choice]})
        reply = (f"data: {body}\n\ndata: [DONE]\n\n" if is_stream else body).encode()
        kind = b"text/event-stream" if is_stream else b"application/json"
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s" % (kind, len(reply), reply)
        )

    def log_message(self, *_):
        pass


def measure(label, command, rows, scale=1, output=None, with_usage=True):
    Path("rows.csv").write_text("text\n" + "".join(f"row{n}\n" for n in range(rows)))
    started = time.perf_counter()
    with open("printed", "w") as printed:
        usage = os.wait4(subprocess.Popen(command, stdout=printed, stdin=subprocess.DEVNULL).pid, 0)[2]
    seconds, cpu = (time.perf_counter() - started) * scale, (usage.ru_utime + usage.ru_stime) * scale
    assert Path(output or "printed").read_text().count("ROW") == rows, label
    used = f"{cpu:>9.1f} s of CPU{usage.ru_maxrss / 1000:>7.0f} MB" * with_usage
    print(f"{label:<28}{rows * scale:>9,.0f} rows{seconds:>9.1f} s{used}")


def main(options, url):
    Path("tools").mkdir()
    Path("tools/shout.py").write_text(TOOL)
    os.environ |= {"AGENTCLI_HOME": "home", "AGENTCLI_WARM_SECONDS": "0", "LLM_USER_PATH": "."}
    program = [sys.executable, "-m", "agentcli", "batch", "rows.csv", "--prompt", "{{text}}", "--jobs", "8", "-q"]
    program += ["--model", "m", "--base-url", url, "--plugins", "tools"]
    subprocess.run([*program[:3], "tools", "list", "--plugins", "tools"], check=True, capture_output=True)
    for rows in filter(None, [options.rows, options.memory]):
        measure("agentcli batch, cold", [*program, "-o", f"{rows}.jsonl"], rows, output=f"{rows}.jsonl")
    with tempfile.TemporaryDirectory() as sockets:  # a warm run is the helper's child, so only its time is known
        warm = ["env", "AGENTCLI_WARM_SECONDS=60", f"XDG_RUNTIME_DIR={sockets}"]
        subprocess.run([*warm, *program, "--limit", "1", "-o", "first.jsonl"], check=True)
        time.sleep(5)  # the helper starts meanwhile
        measure("agentcli batch, warm", [*warm, *program, "-o", "warm.jsonl"], options.rows, 1, "warm.jsonl", False)
        subprocess.run([*warm, *program[:3], "stop"], check=True, capture_output=True)
    measure("create_agent, abatch", [sys.executable, "-c", STOCK, url], options.rows)
    if options.llm:
        entry = {"model_id": "m", "model_name": "m", "api_base": url, "supports_tools": True}
        Path("extra-openai-models.yaml").write_text(json.dumps([entry]))
        # Eight first runs at once would each create its database.
        subprocess.run(
            [options.llm, "-n", "-m", "m", "--functions", "tools/shout.py", "x"], input=b"", capture_output=True
        )
        line = 'tail -n +2 rows.csv | xargs -P 8 -n 1 "$0" -n -m m --functions tools/shout.py'
        measure("llm, xargs -P 8", ["sh", "-c", line, options.llm], 40, options.rows / 40)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--memory", type=int, help="a second, larger number of rows for agentcli")
    parser.add_argument("--llm", type=os.path.abspath)
    given, server = parser.parse_args(), ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(given, f"http://127.0.0.1:{server.server_port}/v1")
