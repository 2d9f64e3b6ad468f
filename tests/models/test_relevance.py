"""Which tools a small model is offered."""

from dataclasses import replace

import pytest

from agentcli.messages import Call, Message
from agentcli.models.protocols.base import Prompt
from agentcli.models.relevance import narrowed
from agentcli.plugins.base import ToolSpec
from support.turn import converse

OFFERS = {
    "Hello, how are you today?": "",
    "你好，你是谁？": "",
    "What is the capital of France?": "",
    "Write a haiku about rain": "",
    "What is (23 + 17) * 5?": "calculator",
    "帮我求 2 ×（100 - 50）": "calculator",
    "What time is it, and what is 2+2?": "calculator current_time",
    "北京和上海哪个更热？": "weather",
    "Who was Ada Lovelace?": "wikipedia",
    "What is new in robotics?": "web_search",
    "Summarise https://example.com/a": "fetch_url",
    "What's in notes.txt?": "read_file",
    "看看notes.txt里有什么": "read_file",
    "Save that to out.md": "read_file write_file",
    "Plot sales.csv": "describe_data plot_data query_data",
    "What is the company's annual leave policy?": "search_knowledge",
    "Remember that I like tea": "remember",
    "How much disk space is free?": "shell",
}


@pytest.fixture
def built_in(here):
    found = []
    converse(lambda runtime: found.extend(tool.spec for tool in runtime.tools().values()))
    return found


def offered(tools, *messages, system=""):
    messages = [Message("user", each) if isinstance(each, str) else each for each in messages]
    return [tool.name for tool in narrowed(Prompt(system, messages, tools)).tools]


def own(name, description):
    return ToolSpec(name, description, {}, source="user")


def test_a_question_gets_the_built_in_tools_that_it_is_about(built_in):
    assert {question: " ".join(sorted(offered(built_in, question))) for question in OFFERS} == OFFERS


def test_the_list_only_grows_at_its_end(built_in):
    conversation = ["Is it raining in Oslo?", "What is 2+2?", "thanks", "And the weather in Rome?"]
    lists = [offered(built_in, *conversation[:n]) for n in range(1, 5)]
    assert lists == [["weather"], *[["weather", "calculator"]] * 3]


def test_a_few_of_the_users_tools_are_always_offered_and_many_are_ranked(built_in):
    assert offered([*built_in, own("zap", "Zaps.")], "hello") == ["zap"]
    many = [own(f"tool{n}", f"Handles widget {n}.") for n in range(200)]
    many += [own("sendInvoice", "Mails a bill."), own("查询气温", "查询城市的天气")]
    assert offered(many, "Send the invoices") == ["sendInvoice"]
    assert offered(many, "Will it snow?") == ["查询气温"]


def test_a_tool_that_replaces_a_built_in_one_is_not_held_to_its_cue(built_in):
    tools = [replace(tool, source="user") if tool.name == "weather" else tool for tool in built_in]
    assert offered(tools, "hello") == ["weather"]


def test_a_tool_that_was_used_or_named_is_offered(built_in):
    called = Message("assistant", calls=[Call("1", "shell", {})])
    result = Message("tool", "Try list_files.", call_id="1")
    assert offered(built_in, "go", called, result, system="Use query_data.") == ["query_data", "shell", "list_files"]
