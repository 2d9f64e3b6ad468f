"""LangSmith gets a whole trace, with no key in it, and only when the user has turned it on."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.model import call, say
from support.program import KEY


@pytest.fixture
def langsmith():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.received.append(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

        do_POST = do_PATCH = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_trace_is_sent_only_when_asked_for_and_is_whole_and_masked(cli, model, langsmith):
    env = {"LANGSMITH_ENDPOINT": f"http://127.0.0.1:{langsmith.server_port}", "LANGSMITH_API_KEY": "lsv2-0123456789"}
    model.script(say("untraced"), call("calculator", expression="6*7"), say(f"The last word, and {KEY}"))
    cli("ask", "q", env=env)
    assert not langsmith.received
    cli("ask", "--system", "Be exact.", "q", env=env | {"LANGSMITH_TRACING": "true"})
    trace = "".join(langsmith.received)
    assert all(part in trace for part in ("Be exact.", '{"expression":"6*7"}', '"content":"42"', "The last word"))
    assert {"llm", "tool"} <= set(re.findall(r'"run_type":"(\w+)"', trace))
    assert KEY not in trace and env["LANGSMITH_API_KEY"] not in trace
