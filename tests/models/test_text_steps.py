"""Which text is a call, in the native protocol and in ReAct."""

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from agentcli.models.protocols import react, text_calls

PARAMETERS = {"properties": {"text": {"type": "string"}}, "required": ["text"]}
NOTE = StructuredTool(name="note", description="", args_schema=PARAMETERS)
FORMS = [
    '<tool_call>{"name": "note", "arguments": {"text": "a"}}</tool_call>',
    '<tool_call>\n{"name": "note", "arguments": {"text": "a"}}\n</tool_call>',
    "<tool_call>\n<function=note>\n<parameter=text>\na\n</parameter>\n</function>\n</tool_call>",
]


def recovered(text):
    text_calls.recover(reply := AIMessage(text), {"note": NOTE}, bare=True)
    return [call["args"] for call in reply.tool_calls], "fault" in reply.response_metadata


@pytest.mark.parametrize("form", FORMS)
def test_a_call_after_any_lead_in_is_recovered(form):
    for lead in (
        "Let me note it: ",
        "好的，我来记录",
        "我来转换格式：\n",
        "I'll open example.txt.\n",
        "Noting it:\n\n",
    ):
        assert recovered(lead + form) == ([{"text": "a"}], False), lead
    assert recovered(f"{form}\n{form}") == ([{"text": "a"}] * 2, False)
    assert recovered(f"{form}\nAnd then\n{form}") == ([], True)  # rather than only the last


@pytest.mark.parametrize("form", FORMS)
def test_no_part_of_an_example_is_run(form):
    for text in (
        "For example:\n@", "Here is an example.\n\n@", "例如：\n@\n@", "For example:\n@\nor\n@", "To call it, write @",
        "You can call it with:\n@", "Let me show an example: @", "The syntax:\n@", "<tool_call> is a tag of Qwen's.",
    ):  # fmt: skip
        assert recovered(text.replace("@", form)) == ([], False), text


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ('```\nThought: t\nAction: note\nAction Input: {"text": "a"}\n```', {"text": "a"}),
        ('Action: note\nAction Input: "{\\"text\\": \\"a\\"}"', {"text": "a"}),
        ('Action: note\nAction Input: "a\\nb"', {"text": "a\nb"}),
        ("Action: note\nAction Input: 'a'", {"text": "a"}),
        ("Action: note\nAction Input: text", {"text": "text"}),
        ('Action: note\nAction Input: text="a"', "malformed"),
        ("Thought: easy\nAction: None", "malformed"),
        ("Thought: easy\nAction: None\nAction Input: None\nFinal Answer: hi", "hi"),
    ],
)
def test_a_react_step_is_read_as_it_was_meant(text, meant):
    react.read(reply := AIMessage(text), [NOTE])
    read = reply.tool_calls[0]["args"] if reply.tool_calls else reply.content
    assert ("malformed" if "fault" in reply.response_metadata else read) == meant
