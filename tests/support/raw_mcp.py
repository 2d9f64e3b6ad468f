"""An MCP server on loopback that sends just what a test gives it, valid or not. It can stand behind OAuth."""

import base64
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


def tool(name, **schema):
    return {"name": name, "inputSchema": {"type": "object", "properties": {}, **schema}}


def text(words):
    return {"type": "text", "text": words}


class RawServer(ThreadingHTTPServer):
    """`replies` has a result for each method, or a function of the parameters. `scopes` has those that methods need."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url, self.replies, self.instructions, self.calls = f"{self.root}/mcp", {}, None, []
        self.issuer = self.root
        self.scopes, self.tokens, self.grants, self.revoked = {}, {}, [], []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, body=None, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            self.send(200, {"resource": server.url, "authorization_servers": [server.root]})
        elif url.path == "/.well-known/oauth-authorization-server":
            paths = {"authorization": "authorize", "token": "token", "registration": "register", "revocation": "revoke"}
            places = {f"{name}_endpoint": f"{server.root}/{path}" for name, path in paths.items()}
            self.send(200, places | {"issuer": server.issuer, "code_challenge_methods_supported": ["S256"]})
        elif url.path == "/authorize":
            server.asked = asked = dict(parse_qsl(url.query))
            self.send(302, Location=f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}")
        else:
            self.send(405)

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/register":
            self.send(201, json.loads(body) | {"client_id": "client"})
        elif self.path == "/token":
            self.token(dict(parse_qsl(body)))
        elif self.path == "/revoke":
            server.revoked.append(dict(parse_qsl(body))["token"])
            self.send(200, {})
        else:
            self.message(json.loads(body))

    def token(self, form):
        server = self.server
        if form["grant_type"] == "authorization_code":
            digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            assert digest.decode().rstrip("=") == server.asked["code_challenge"]
        server.grants.append(form["grant_type"])
        token = f"access-token-{len(server.grants)}"
        server.tokens[token] = (form if form["grant_type"] == "client_credentials" else server.asked)["scope"].split()
        self.send(200, {"access_token": token, "token_type": "Bearer", "refresh_token": f"refresh-of-{token}"})

    def message(self, sent):
        server, method = self.server, sent.get("method")
        held = server.tokens.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        if (needed := server.scopes.get(method, server.scopes.get("*"))) and needed not in (held or ()):
            error = ', error="insufficient_scope"' * bool(held)
            return self.send(403 if held else 401, {}, WWW_Authenticate=f'Bearer scope="{needed}"{error}')
        if "id" not in sent:
            return self.send(202)
        server.calls.append((method, sent.get("params")))
        start = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "raw", "version": "1"}}
        start |= {
            "capabilities": {name.split("/")[0]: {} for name in server.replies},
            "instructions": server.instructions,
        }
        result = ({"initialize": start} | server.replies).get(method)
        reply = {"result": result(sent.get("params")) if callable(result) else result}
        reply = {"error": {"code": -32601, "message": "unknown method"}} if reply["result"] is None else reply
        self.send(200, {"jsonrpc": "2.0", "id": sent["id"]} | reply)
