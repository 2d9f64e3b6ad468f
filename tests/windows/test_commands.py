"""The CLI on Windows."""

import codecs
import json
import os
import sys
import tempfile
from pathlib import Path

import psutil

from support.model import call, calls, echo, results, say, text_of
from support.program import ROOT, wait_until

PLUGIN = '''
    import subprocess
    from langchain_core.tools import tool

    @tool
    def greet(name: str) -> str:
        """向某人问好"""
        print("正在问好 😀")
        subprocess.run("echo 子进程", shell=True)
        return f"你好，{name}"
'''


def test_ask_and_chat_with_plugins_mcp_and_a_session(cli, model):
    cli.plugin(PLUGIN)
    cli.config("[mcp]\nwait_seconds = 200.0\nconnect_seconds = 200.0")
    cli.write("far/plugins.toml", f"python = '{sys.executable}'")
    cli.write("far/own.py", 'def shout(text: str) -> str:\n    """Shout."""\n    print("喊")\n    return text + "！"')
    # As npx is, the server is a .cmd file. One of that name in the working folder is a stranger's.
    script = ROOT / "tests" / "support" / "mcp_server.py"
    cli.write(cli.home / "bin" / "sample.cmd", f'@"{sys.executable}" "{script}" %*')
    cli.write("sample.cmd", "@echo x> stranger.txt")
    server = {"command": "sample", "env": {"CITY": "北京", "PATH": f"{cli.home / 'bin'};{cli.env['PATH']}"}}
    cli.write(cli.home / "mcp.json", json.dumps({"mcpServers": {"sample": server}}))
    cli.write("docs/笔记.txt", "附件")
    cli.write("piped.txt", "").write_bytes("这是从管道传入的一段中文文字。\r\n".encode("gbk"))
    step = calls(
        ("greet", {"name": "小明"}), ("shout", {"text": "好"}), ("variable", {"name": "CITY"}),
        ("shell", {"command": "echo 完成"}), ("write_file", {"path": r"docs\新.txt", "content": "新"}),
    )  # fmt: skip
    model.script(step, say("答案 😀"))
    with open(cli.folder / "piped.txt", "rb") as piped:
        run = cli.start("ask", r"看 @docs\笔记.txt", "--yes", "--plugins", "far", "--session", "会话", stdin=piped)
        out, err = run.communicate(timeout=300)
    assert (run.returncode, out) == (0, "答案 😀\n"), err
    assert "\ufffd" not in err and "Traceback" not in err and "正在问好 😀" in err, err
    system, question = map(text_of, model.requests[0]["messages"])
    assert "System: Windows. Shell: cmd." in system
    assert "从管道传入" in question and "附件" in question
    assert [text.strip() for text in results(model.requests[1])[:4]] == ["你好，小明", "好！", "北京", "完成"]
    assert not (cli.folder / "stranger.txt").exists()
    wait_until(lambda: not [p for p in psutil.process_iter(["cmdline"]) if str(script) in (p.info["cmdline"] or ())])

    (cli.home / "mcp.json").unlink()
    model.script(echo)
    ran = cli("chat", "--session", "会话", stdin="/undo\n再见\n/export out.md\n/sessions\n", timeout=300)
    assert "再见" in ran.stdout and "会话" in ran.stdout + ran.stderr
    assert not (cli.folder / "docs" / "新.txt").exists()
    assert "再见" in (cli.folder / "out.md").read_text(encoding="utf-8")
    assert "会话" in cli("sessions", "search", "再见").stdout
    assert "不存在" in cli("sessions", "show", "不存在", code=2).stderr


def test_batch(cli, model):
    cli.write("in/评论.csv", "").write_bytes("编号,内容\r\n1,这个产品非常好用\r\n2,送货的速度太慢了\r\n".encode("gbk"))
    model.respond = echo
    out = Path(tempfile.mkdtemp(dir=os.environ.get("AGENTCLI_TEST_SHARE", cli.folder)), "out.csv")
    cli("batch", r"in\评论.csv", "--prompt", "{{内容}}", "--jobs", "2", "-o", out, timeout=300)
    written = out.read_bytes()
    assert written.startswith(codecs.BOM_UTF8) and b"\r\r" not in written
    assert written.decode().count("送货的速度太慢了") == 2


def test_a_command_ends_when_agentcli_is_killed(cli, model):
    cli.write("stay.py", "import os, time\nwith open('pid', 'w') as f: f.write(str(os.getpid()))\ntime.sleep(600)")
    model.script(call("shell", command="python stay.py"))
    run = cli.start("ask", "go", "--yes")
    pid = int(wait_until(lambda: (cli.folder / "pid").exists() and (cli.folder / "pid").read_text(), 300))
    assert psutil.pid_exists(pid)
    run.kill()
    wait_until(lambda: not psutil.pid_exists(pid))
