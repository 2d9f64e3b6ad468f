import json

from agentcli.events import Decision
from support.gate import Tools
from support.model import call, say, text_of
from support.program import KEY


def test_remembering_and_forgetting_ask_and_keep_what_the_user_wrote(here):
    file = here.home / "memory.md"
    file.write_bytes("# 我的笔记\r\n\r\n- 我喜欢喝绿茶\r\n- 我喜欢用公制单位".encode("gbk"))
    with Tools() as tools:
        assert tools("remember", fact="我住在\n杭州").ok
        assert "+- 我住在 杭州" in tools.asked[0].preview.text
        assert "never stored" in tools("remember", fact=f"my key is {KEY}").text
        assert "limited" in tools("remember", fact="long " * 5000).text
        assert len(tools.asked) == 1
        assert "Several lines" in tools("forget", fact="我喜欢").text
        assert "No remembered line" in tools("forget", fact="咖啡").text
        assert tools("forget", fact="绿茶").ok
        assert tools("remember", fact="我住在 杭州").ok
        tools.decide = lambda approval: Decision("no")
        assert not tools("remember", fact="unwanted").ok
    assert file.read_bytes().decode("gbk") == "# 我的笔记\r\n\r\n- 我喜欢用公制单位\r\n- 我住在 杭州\r\n"


def test_memory_and_a_trusted_agents_file_reach_the_model(cli, model):
    cli.write("AGENTS.md", "Answer in haiku.")
    model.script(call("remember", fact="The user lives in Hangzhou."), say("saved"), say("hello"))
    first = cli("chat", "--yes", stdin="/memory\nremember where I live\n")
    assert "Nothing is remembered" in first.stderr and "AGENTS.md is not used" in first.stderr
    assert "haiku" not in json.dumps(model.requests)
    assert len(json.dumps(model.requests[0], ensure_ascii=False, separators=(",", ":")).encode()) < 9000
    cli("trust")
    second = cli("chat", stdin="hi\n/memory\n")
    for shown in (text_of(model.requests[-1]["messages"][0]), second.stderr):
        assert "Answer in haiku." in shown and "- The user lives in Hangzhou." in shown
