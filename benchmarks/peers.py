"""Times whole processes beside peers, against a model that answers at once, so that only their own cost shows.

Usage: python benchmarks/peers.py [llm=PROGRAM] [aichat=PROGRAM] [WORK...]

Each program gets the same one tool. `stock` is plain create_agent, as tutorials write it. The programs take turns, and
the figure is the median of five runs after one warm-up. Every run's result is checked.
"""

import fcntl
import json
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.model import ScriptedModel, end, fragment, results, say, text_of
from support.program import KEY, PROGRAM

SECTION = (
    "## Part {n}\n\nSome **bold** text, `code` and 中文, in a sentence.\n\n- one\n- two\n\n```python\nx = {n}\n```\n\n"
)
TOOL = '''
def record(text: str) -> str:
    """Write one note to the log."""
    with open("notes", "a") as log:
        log.write(text + "\\n")
    return "recorded: " + text
'''
STOCK = """
import sys
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from tools import record
agent = create_agent(ChatOpenAI(model="scripted", base_url=sys.argv[1], api_key="none"), [record])
for message, _ in agent.stream({"messages": [("user", sys.argv[2])]}, stream_mode="messages"):
    if message.type != "tool":
        print(message.text, end="", flush=True)
"""


def respond(request: dict) -> list:
    """'steps N' gets N calls in a row, and 'sections N' gets N sections of Markdown, four characters a chunk."""
    kind, count = next(text_of(m) for m in reversed(request["messages"]) if m["role"] == "user").split()[-2:]
    if kind == "sections":
        text = "".join(SECTION.format(n=n) for n in range(int(count)))
        return say(*(text[at : at + 4] for at in range(0, len(text), 4)), "THE-END")
    if (done := len(results(request))) < int(count):
        return [fragment(json.dumps({"text": f"note {done}"}), "record", index=0, id=f"c{done}"), *end("tool_calls")]
    return say("THE-END")


class Peer:
    def __init__(self, kind: str, program: str, folder: Path, url: str) -> None:
        self.folder, self.env = folder, {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "xterm-256color"}
        self.help, self.tools, self.chat = [program, "--help"], [], []
        self.write("tools.py", TOOL)
        if kind == "agentcli":
            self.write("home/plugins/notes.py", "from langchain.tools import tool\n@tool" + TOOL)
            self.env |= {"AGENTCLI_HOME": str(folder / "home"), "AGENTCLI_BASE_URL": url, "AGENTCLI_MODEL": "scripted"}
            self.env |= {"AGENTCLI_API_KEY": KEY, "AGENTCLI_WARM_SECONDS": "30"}
            self.ask = [program, "ask", "--max-steps", "1000"]
            self.tools, self.chat = [program, "tools", "list"], [program, "chat"]
        elif kind == "llm":
            model = {"model_id": "s", "model_name": "scripted", "api_base": url, "supports_tools": True}
            self.env["LLM_USER_PATH"] = str(self.write("llm/extra-openai-models.yaml", json.dumps([model])).parent)
            functions = ["--functions", "tools.py"]
            self.ask = [program, "prompt", "-m", "s", "--chain-limit", "1000", *functions]
            self.tools, self.chat = [program, "tools", "list", *functions], [program, "chat", "-m", "s", *functions]
        elif kind == "aichat":
            models = [{"name": "scripted", "supports_function_calling": True}]
            server = {"type": "openai-compatible", "name": "s", "api_base": url, "api_key": KEY, "models": models}
            config = json.dumps({"model": "s:scripted", "use_tools": "all", "clients": [server]})
            self.env["AICHAT_CONFIG_DIR"] = str(self.write("aichat/config.yaml", config).parent)
            schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
            declared = [{"name": "record", "description": "Write one note to the log.", "parameters": schema}]
            self.write("aichat/functions/functions.json", json.dumps(declared))
            main = 'import json, os, sys\nopen(os.environ["LLM_OUTPUT"], "w").write(record(**json.loads(sys.argv[1])))'
            self.write("aichat/functions/bin/record", f"#!{sys.executable}{TOOL}{main}").chmod(0o755)
            self.ask = self.chat = [program]
        else:
            self.help, self.ask = [], [program, str(self.write("stock.py", STOCK)), url]

    def write(self, name: str, text: str) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def piped(self, command: list[str], must_print: str, **env: str) -> float | None:
        if not command:
            return None
        started = time.perf_counter()
        ran = subprocess.run(
            command, env=self.env | env, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert ran.returncode == 0 and must_print.encode() in ran.stdout, ran
        return time.perf_counter() - started

    def steps(self, count: int, **env: str) -> float | None:
        log = self.write("notes", "")
        seconds = self.piped([*self.ask, f"steps {count}"], "THE-END", **env)
        assert len(log.read_text().splitlines()) == count
        return seconds

    def cold_megabytes(self) -> float:
        env, quiet = (
            self.env | {"AGENTCLI_WARM_SECONDS": "0"},
            dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),
        )
        _, status, usage = os.wait4(subprocess.Popen([*self.ask, "steps 1"], env=env, cwd=self.folder, **quiet).pid, 0)
        assert status == 0
        return usage.ru_maxrss / 1024

    def on_terminal(self, command: list[str], must_show: bytes, to_end: bool) -> float | None:
        if not command:
            return None
        started = time.perf_counter()
        pid, terminal = pty.fork()
        if pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 100, 0, 0))
            os.chdir(self.folder)
            os.execve(command[0], command, self.env)
        screen = bytearray()
        with suppress(OSError):  # reading fails once the program has closed its terminal
            while (to_end or not re.search(must_show, screen)) and select.select([terminal], [], [], 60)[0]:
                screen += (data := os.read(terminal, 1 << 16))
                os.write(terminal, b"\x1b[1;1R" * data.count(b"\x1b[6n") + b"\x1b[?62c" * data.count(b"\x1b[c"))
        seconds = time.perf_counter() - started
        os.kill(pid, 9)
        os.waitpid(pid, 0)
        os.close(terminal)
        assert re.search(must_show, screen), screen[-300:]
        return seconds


WORKS: dict[str, Callable[[Peer], float | None]] = {
    "peak-MB": Peer.cold_megabytes,  # first, since a child's peak starts at this growing process's
    "help": lambda peer: peer.piped(peer.help, "sage"),
    "tools-list": lambda peer: peer.piped(peer.tools, "record"),
    "prompt": lambda peer: peer.on_terminal(peer.chat, rb"\x1b\[\?2004h|\n> ", to_end=False),
    "ask-cold": lambda peer: peer.steps(1, AGENTCLI_WARM_SECONDS="0"),
    "ask": lambda peer: peer.steps(1),
    "steps-20": lambda peer: peer.steps(20),
    "steps-200": lambda peer: peer.steps(200),
    "stream-20": lambda peer: peer.on_terminal([*peer.ask, "sections 20"], b"THE-END", to_end=True),
    "stream-200": lambda peer: peer.on_terminal([*peer.ask, "sections 200"], b"THE-END", to_end=True),
}


def main() -> None:
    named = {kind: os.path.abspath(path) for kind, _, path in (word.partition("=") for word in sys.argv[1:]) if path}
    programs = {"agentcli": PROGRAM, **named, "stock": sys.executable}
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as scratch:
        model.respond = respond
        peers = [Peer(kind, program, Path(scratch, kind), model.url) for kind, program in programs.items()]
        print(f"{'':12}" + "".join(f"{kind:>10}" for kind in programs))
        for work in [word for word in sys.argv[1:] if word in WORKS] or WORKS:
            rounds = [[WORKS[work](peer) for peer in peers] for _ in range(6)][1:]
            cells = [f"{statistics.median(times):.3f}" if times[0] else "-" for times in zip(*rounds, strict=True)]
            print(f"{work:12}" + "".join(f"{cell:>10}" for cell in cells), flush=True)
            model.requests.clear()


if __name__ == "__main__":
    main()
