"""The built-in tools and the gate on Windows."""

import ctypes
import os
import shutil

import psutil
import pytest

from agentcli.processes import find_shell
from support.gate import Tools, other_than, set_rules
from support.program import wait_until

PWSH = os.environ.get("AGENTCLI_TEST_PWSH") or shutil.which("pwsh")
# It leaves a grandchild whose parent has gone.
FAMILY = """
    import subprocess, sys, time
    if sys.argv[1:]:
        print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid, file=open("pid", "w"))
    else:
        subprocess.run([sys.executable, __file__, "child"])
        print("启动了", flush=True)
        time.sleep(600)
"""


def test_the_choice_of_shell(here, monkeypatch):
    here.write("bash.exe", "")  # a stranger's
    wsl = here.write(here.home / "WindowsApps" / "bash.exe", "").parent
    monkeypatch.setenv("PATH", f".;{wsl};{here.home}")
    assert find_shell()[0] == "cmd"
    for program, name in (("powershell", "Windows PowerShell 5.1"), ("pwsh", "PowerShell 7"), ("bash", "bash")):
        path = here.write(here.home / f"{program}.exe", "")
        assert find_shell()[0].startswith(name) and find_shell()[1] == str(path)


def test_cmd(here):
    here.write("my file.txt", "inside")
    with Tools() as tools:
        assert tools("shell", command='type "my file.txt" && echo "a  b"').text.strip() == 'inside"a  b"'
        assert len(tools.asked) == 1
        failed = tools("shell", command="echo bad 1>&2 & exit 3")
        assert not failed.ok and "bad" in failed.text and "Exit code 3" in failed.text
        assert "cmd takes one line" in tools("shell", command="echo a\necho b").text
        assert tools("run_python", code=r'print("中 \"😀\" %PATH% \\")').text == '中 "😀" %PATH% \\\n'


@pytest.mark.skipif(ctypes.windll.kernel32.GetOEMCP() != 936, reason="needs the Chinese code page")
def test_gbk_and_utf8_in_one_output(here):
    here.write("mixed.txt", "").write_bytes("目录\r\n是\r\n".encode("gbk") + "提交 😀\n".encode())
    with Tools() as tools:
        assert tools("shell", command="echo 是").text == "是\n"
        code = "import sys; sys.stdout.buffer.write(open('mixed.txt', 'rb').read())"
        assert tools("run_python", code=code).text == "目录\n是\n提交 😀\n"


@pytest.mark.skipif(not PWSH, reason="needs PowerShell 7")
def test_powershell(here, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(PWSH)};{os.environ['PATH']}")
    script = """$name = "中文 😀"\n"$name `"q`" C:\\a b\\"\npython -c "print('是'); exit(3)" # the end"""
    with Tools() as tools:
        ran = tools("shell", command=script, timeout=300)
        assert not ran.ok and ran.text.startswith('中文 😀 "q" C:\\a b\\\n是\n[Exit code 3.]'), ran.text
        ran = tools("shell", command="[pscustomobject]@{City = '北京'}", timeout=300)
        assert ran.ok and "北京" in ran.text, ran.text
    set_rules(here, deny=["shell(rm *)"])
    assert not other_than("denied", "shell", ["del x", "Remove-Item x"], yes=True)
    assert not other_than("runs", "shell", ["dir x"], yes=True)


def test_a_stop_and_a_time_out_end_every_descendant(here):
    here.write("family.py", FAMILY)
    with Tools() as tools:
        texts = [tools("shell", command="python family.py", background=True).text]
        wait_until(lambda: texts.append(tools("shell_job", job=1).text) or "启动了" in "".join(texts))
        pid = int((here.folder / "pid").read_text())
        assert psutil.pid_exists(pid)
        assert "was stopped" in tools("shell_job", job=1, stop=True).text
        wait_until(lambda: not psutil.pid_exists(pid))
        assert "Timed out" in tools("run_python", code="import time; time.sleep(600)", timeout=1).text


def test_file_tools(here):
    old = "第一行：你好，世界。\r\n第二行：这是一个中文文件。\r\n"
    (file := here.write("文档/说明.txt", "")).write_bytes(old.encode("gbk"))
    with Tools() as tools:
        assert "你好，世界" in tools("read_file", path=r"文档\说明.txt").text
        assert tools("edit_file", path=str(file), old="世界。\n第二", new="北京。\n第二").ok
        assert file.read_bytes() == old.replace("世界", "北京").encode("gbk")
        assert tools("write_file", path=r"a\b\new.py", content="x = 1\n").ok
        assert (here.folder / "a/b/new.py").read_bytes() == b"x = 1\n"
        assert tools("list_files", glob=r"a\**\*.py").text == "a/b/new.py"
        assert tools("search_files", pattern="北京", path=".\\文档\\").text.startswith("文档/说明.txt:1: ")
        with open(file, "rb"):  # as when Excel has it open
            refused = tools("write_file", path=str(file), content="新")
        assert not refused.ok and "Cannot write" in refused.text, refused.text
        assert os.listdir(file.parent) == [file.name]
        assert not tools("read_file", path="NUL").ok
        assert not tools("write_file", path="what?.txt", content="x").ok


def test_each_spelling_of_a_path_is_judged(here, monkeypatch):
    here.write("private/a.txt", "")
    here.write(".env", "")
    set_rules(here, allow=[r"write_file(src\**)"], deny=[r"read_file(private\**)"])
    whole = str(here.folder / "private" / "a.txt")
    spellings = [r"PRIVATE\A.TXT", r"x\..\private\a.txt", r"private.\a.txt", whole, whole[2:], "\\\\?\\" + whole]
    assert not other_than("denied", "read_file", spellings, yes=True)
    assert not other_than("denied", "shell", [f'type "{each}"' for each in spellings], yes=True)
    assert not other_than("asks", "read_file", [".ENV", ".env.", ".env::$DATA", r"..\x", r"C:\x"])
    assert not other_than("runs", "write_file", [r"src\a.py", "src/b/c.py"])
    assert not other_than("asks", "write_file", [r"src\..\a.py", r"Plugins\a.py", r"src\.GIT\config"])

    set_rules(here, allow=["shell(pytest *)"])  # C:\windows is there, but is not named
    assert not other_than("runs", "shell", ["pytest tests/windows /q --url http://localhost/a"])
    assert not other_than("asks", "shell", [r"pytest C:\windows", r"pytest --rootdir=C:\windows", "pytest /windows"])

    looked = []
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: looked.append(str(path)) or os.path.abspath(path))
    assert not other_than("asks", "read_file", [r"\\localhost\share\a.txt"])
    assert not other_than("asks", "shell", [r"type \\localhost\share\plugins\a.py", "curl http://localhost/a/b"])
    assert looked and not [path for path in looked if path.startswith("\\\\")]
