"""A scripted OpenAI-compatible server on loopback, as strict about history as real providers."""

import json
import re
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = "data: [DONE]\n\n"
USAGE = {"choices": []}  # its token counts are filled in from the request
_ROUTES = (
    r"(/(chat/completions|completion|responses|v1/messages|converse(-stream)?|invoke[a-z-]*)|:streamGenerateContent)"
)
_ROUTES += r"(\?|$)"


@dataclass
class Plain:
    """A reply that is one JSON body instead of a stream."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def fragment(arguments, name=None, **fields):
    """One piece of a streamed call; `fields` are its index, id and so on."""
    function = {"arguments": arguments} | ({} if name is None else {"name": name})
    return chunk(tool_calls=[{"type": "function", "function": function, **fields}])


def end(finish):
    return [chunk(finish), USAGE, DONE]


def say(*pieces):
    """An answer. A float among the pieces is a pause in seconds, and a threading.Event is waited for."""
    return [*(chunk(content=piece) if isinstance(piece, str) else piece for piece in pieces), *end("stop")]


def calls(*wanted, thought=""):
    """One step with several calls, each a (name, arguments) pair."""
    pieces = [fragment(json.dumps(args), name, index=n, id=f"call_{n}") for n, (name, args) in enumerate(wanted)]
    return [chunk(role="assistant", content=thought), *pieces, *end("tool_calls")]


def call(name, /, thought="", **args):
    return calls((name, args), thought=thought)


def response_events(*items, text=""):
    """A reply of OpenAI's /responses route."""
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": [], "tools": []}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    events = [{"type": "response.created", "response": response}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        events.append({"type": "response.output_item.added", "item": item | {"arguments": ""}, **at})
        if item["type"] == "function_call":
            events.append({"type": "response.function_call_arguments.delta", "delta": item["arguments"], **at})
        if item["type"] == "message":
            events.append({"type": "response.output_text.delta", "delta": text, "content_index": 0, **at})
        events.append({"type": "response.output_item.done", "item": item, **at})
    usage = {"input_tokens": 5, "output_tokens": 2, "total_tokens": 7}
    ended = response | {"status": "completed", "output": list(items), "usage": usage}
    events.append({"type": "response.completed", "response": ended})
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def refuse(status, message, code=None, headers=None):
    return Plain(status, {"error": {"message": message, "code": code}}, headers or {})


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def results(request):
    """The tool results that a request carries."""
    return [text_of(message) for message in request["messages"] if message["role"] == "tool"]


def echo(request):
    """A scripted reply that answers with the last message it was sent."""
    return say(text_of(request["messages"][-1]))


def history_fault(request):
    """What a strict provider would refuse in this request, if anything."""
    names = [tool["function"]["name"] for tool in request.get("tools") or []]
    waiting = []
    for message in request["messages"]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return "tool message answers no pending tool call"
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            break
        made = message.get("tool_calls") or []
        if message["role"] == "assistant" and not made and not text_of(message).strip():
            return "assistant message must not be empty"
        waiting = [each.get("id") for each in made]
        names += [each["function"]["name"] for each in made]
        if not all(waiting) or len(set(waiting)) < len(waiting):
            return "tool call ids must be present and unique"
        if not all(isinstance(json.loads(each["function"]["arguments"]), dict) for each in made):
            return "function.arguments must be a JSON object"
    if not all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names):
        return "function name must match ^[a-zA-Z0-9_-]+$"
    return "tool calls must be followed by tool messages" if waiting else None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.pages.get(self.path)
        self._plain(refuse(404, f"no such route: {self.path}") if page is None else Plain(200, page))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if callable(page := self.server.pages.get(self.path)):
            return self._plain(Plain(200, page(request)))
        if self.path in self.server.pages or not re.search(_ROUTES, self.path):
            return self.do_GET()
        self.server.paths.append(self.path)
        self.server.headers.append(self.headers)
        self.server.requests.append(request)
        if fault := "/chat/completions" in self.path and history_fault(request):
            self.server.faults.append(fault)
        reply = refuse(400, fault) if fault else self.server.respond(request)
        return self._plain(reply) if isinstance(reply, Plain) else self._stream(reply)

    def _plain(self, reply):
        body = json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, pieces):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in pieces:
            if isinstance(piece, float):
                time.sleep(piece)
            elif isinstance(piece, threading.Event):
                piece.wait(60)
            else:
                if piece is USAGE:
                    read = int(self.headers["Content-Length"]) // 4
                    piece = USAGE | {"usage": {"prompt_tokens": read, "completion_tokens": 10}}
                piece = f"data: {json.dumps(piece)}\n\n" if isinstance(piece, dict | list) else piece
                data = piece if isinstance(piece, bytes) else piece.encode()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


class ScriptedModel(ThreadingHTTPServer):
    """Gives the replies of `script` in order, or whatever `respond` is replaced with, and keeps what it was sent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.pages = {"/v1/models": {"data": [{"id": "scripted"}]}}
        self.replies, self.requests, self.headers, self.paths, self.faults = [], [], [], [], []

    def script(self, *replies):
        """Each reply may be a function of the request."""
        self.replies += replies

    def respond(self, request):
        reply = self.replies.pop(0) if self.replies else refuse(400, "the script has no more replies")
        return reply(request) if callable(reply) else reply

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError | json.JSONDecodeError):  # clients may die at any point
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
