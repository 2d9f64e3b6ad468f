"""Each case runs under plain `create_agent` and under agentcli. Both must send the same requests, and end alike."""

import json
import runpy
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from agentcli import Agent, AgentError
from support.model import Plain, chunk, end, fragment, refuse, say, text_of
from support.program import KEY

HEAD = '''
import os
from langchain.agents import AgentState
from langchain.agents.middleware import *
from langchain.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain.tools import ToolException, ToolRuntime, tool
from langchain_core.decisions import BaseDecisionModel, ClassifierResponse
from langchain_openai import ChatOpenAI
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command

def _other():
    return ChatOpenAI(model="other", base_url=os.environ["AGENTCLI_BASE_URL"], api_key="none", streaming=True)

def _classifier(answer):
    class Fixed(BaseDecisionModel):
        _provider = property(lambda self: "fixed")
        def _classify(self, state, questions):
            return ClassifierResponse(model="fixed", answers=dict.fromkeys(questions, answer))
    return Fixed(model="fixed")

@tool
def repeat(text: str) -> str:
    """Repeat a text."""
    return "heard " + text

@tool
def fail() -> str:
    """Never works."""
    raise ValueError("no good")

@tool(return_direct=True)
def final() -> str:
    """Give the last word."""
    return "the last word"

tools = [repeat, fail, final]
'''
A, B, FAIL, FINAL = ("repeat", {"text": "a"}), ("repeat", {"text": "b"}), ("fail", {}), ("final", {})
_CHUNK = {"object": "chat.completion.chunk", "id": "", "created": 1, "model": "m"}  # as the OpenAI SDK wants it
BAD = refuse(400, "bad request")


def listed(*middleware):
    return f"middleware = [{', '.join(middleware)}]"


def hook(decorator, parameters, *lines):
    return "\n    ".join([f"@{decorator}\ndef hook({parameters}):", *lines]) + "\n" + listed("hook")


def node(decorator, *lines):
    return hook(decorator, "state, runtime", *lines)


def model_hook(*lines):
    return hook("wrap_model_call", "request, handler", *lines)


def tool_hook(*lines):
    return hook("wrap_tool_call", "request, handler", *lines)


# A plugin's source, and the model's replies: a text, a call, a list of calls or a refusal. After them, it says "done".
CASES = {
    "model limit ends": (listed("ModelCallLimitMiddleware(run_limit=2)"), A, B),
    "model limit raises": (listed('ModelCallLimitMiddleware(run_limit=1, exit_behavior="error")'), "ok", A),
    "model limit of a thread": (listed("ModelCallLimitMiddleware(thread_limit=2)"), A),
    "tool limit ends": (listed('ToolCallLimitMiddleware(run_limit=1, exit_behavior="end")'), A, B),
    "tool limit in one step": (listed("ToolCallLimitMiddleware(run_limit=0)"), [A, B]),
    "tool limit of a thread": (listed('ToolCallLimitMiddleware(tool_name="repeat", thread_limit=1)'), A, "ok", B),
    "tool retry goes on": (listed("ToolRetryMiddleware(initial_delay=0)"), FAIL),
    "tool retry halts": (listed('ToolRetryMiddleware(initial_delay=0, on_failure="error")'), "ok", FAIL),
    "tool retry of other errors": (listed("ToolRetryMiddleware(retry_on=(OSError,))"), "ok", FAIL),
    "tool error": (listed('ToolErrorMiddleware(lambda error, request: f"Oh: {error!r}")'), FAIL),
    "tool error halts": (listed("ToolErrorMiddleware(lambda error, request: None)"), "ok", FAIL),
    "model retry": (listed("ModelRetryMiddleware(initial_delay=0, retry_on=(Exception,))"), BAD, A),
    "model retry halts": (listed('ModelRetryMiddleware(max_retries=0, on_failure="error")'), "ok", BAD),
    "model fallback": (listed("ModelFallbackMiddleware(_other())"), BAD, A),
    "model router": (
        '_choice = {"type": "choice", "choice": "x", "probabilities": {"x": 1}, "confidence": 1}\n'
        + listed('ModelRouterMiddleware(choices={"x": ModelChoice(_other(), "all")}, instructions="Pick", '
                 "classifier=_classifier(_choice))"),
        A,
    ),
    "auto mode": (listed('AutoModeMiddleware(tools=[repeat], classifier=_classifier({"type": "noul", "noul": 1}))'), A),
    "summarization": (
        listed('SummarizationMiddleware(_other(), trigger=("messages", 5), keep=("messages", 2))'), A, B, "NOTES",
    ),
    "context editing": (listed("ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])"), A, B),
    "pii in results": (
        listed('PIIMiddleware("email", strategy="mask", apply_to_tool_results=True, apply_to_output=True)'),
        ("repeat", {"text": "bob@example.org"}), "Ask eve@example.org",
    ),
    "pii blocks": (listed('PIIMiddleware("word", detector="again", strategy="block")'),),
    "todo list": (listed("TodoListMiddleware()"), ("write_todos", {"todos": [{"content": "x", "status": "pending"}]})),
    "todo list twice": (listed("TodoListMiddleware()"), [("write_todos", {"todos": []})] * 2),
    "emulator": (listed('LLMToolEmulator(tools=["fail"], model=_other())'), FAIL, "it worked", A),
    "selector": (
        listed("LLMToolSelectorMiddleware(model=_other(), max_tools=1)"),
        '{"tools": ["repeat"]}', A, '{"tools": ["fail"]}', "ok", '{"tools": []}',
    ),
    "tool search": (
        listed('ToolSearchMiddleware(searchable_tools=["repeat"])'), ("tool_search", {"query": "repeat"}), A,
    ),
    "tool search by dispatch": (
        listed('ToolSearchMiddleware(searchable_tools=["repeat"], loading="dispatch", '
               "format_results=lambda hits, _: hits[0].tool.name)"),
        ("tool_search", {"query": "repeat"}), ("call_tool", {"name": "repeat", "arguments": {"text": "a"}}),
    ),
    "file search": (listed('FilesystemFileSearchMiddleware(root_path=".")'), ("glob_search", {"pattern": "*"})),
    "shell": (listed('ShellToolMiddleware(".")'), *[("shell", {"command": "echo a"}), "ok"] * 2),
    "direct result": (node("after_agent", 'return {"messages": [AIMessage(state["messages"][-1].text + "!")]}'), FINAL),
    "direct beside another": (listed(), [FINAL, A]),
    "jump to the end": (
        node('before_agent(can_jump_to=["end"])', 'return {"messages": [AIMessage("No.")], "jump_to": "end"}'),
    ),
    "jump to the model": (
        node('after_model(can_jump_to=["model"])', 'if state["messages"][-1].text == "bad":',
             '    return {"messages": [HumanMessage("Better.")], "jump_to": "model"}'),
        "bad",
    ),
    "jump to the model at the end": (
        node('after_agent(can_jump_to=["model"])', 'if state["messages"][-1].text == "bad":',
             '    return {"messages": [RemoveMessage(state["messages"][-1].id)], "jump_to": "model"}'),
        "bad",
    ),
    "jump to the tools": (
        node('before_model(can_jump_to=["tools"])', 'if len(state["messages"]) == 1:',
             '    call = {"name": "repeat", "args": {"text": "x"}, "id": "own"}',
             '    return {"messages": [AIMessage("", tool_calls=[call])], "jump_to": "tools"}'),
    ),
    "trimming": (
        node("before_model", 'return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *state["messages"][-3:]]}'),
        "ok", A,
    ),
    "a question of a hook's": (node("before_agent", 'return {"messages": [("user", "Be brief.")]}'), A),
    "a system message": (node("before_agent", 'return {"messages": [SystemMessage("Be brief.")]}'), A),
    "changed calls": (
        node("after_model", 'last = state["messages"][-1]', "last.tool_calls = last.tool_calls[:1]",
             'return {"messages": [last]}'),
        [A, B],
    ),
    "a count in the state": (
        "class Counted(AgentState):\n    n: int\n"
        + node("before_model(state_schema=Counted)", 'n = state.get("n", 0) + 1',
               'return {"n": n, "messages": [HumanMessage(f"Step {n}")]}'),
        A,
    ),
    "the store": (
        node("before_agent", 'runtime.store.put(("seen",), state["messages"][-1].text, {})',
             'return {"messages": [HumanMessage(str([each.key for each in runtime.store.search(("seen",))]))]}'),
    ),
    "a cached reply": (model_hook('return AIMessage("cached")'),),
    "settings": (model_hook('return handler(request.override(model_settings={"temperature": 1}, tool_choice="any"))'),),
    "a response format": (
        "from langchain.agents.structured_output import ProviderStrategy\n"
        + model_hook('form = ProviderStrategy({"title": "n", "type": "object", "properties": {"n": {}}})',
                     "response = handler(request.override(response_format=form, tools=[]))",
                     'return AIMessage(str(response.structured_response["n"] + 1))'),
        '{"n": 1}', '{"n": 2}',
    ),
    "another model": (model_hook("return handler(request.override(model=_other()))"), A),
    "two requests": (model_hook("handler(request)", "return handler(request)"), A, "second", "third"),
    "a longer prompt": (
        model_hook('blocks = [*request.system_message.content_blocks, {"type": "text", "text": " More."}]',
                   "return handler(request.override(system_message=SystemMessage(blocks)))"),
    ),
    "a passing reminder": (
        model_hook('return handler(request.override(messages=[*request.messages, HumanMessage("Hurry.")]))'), A,
    ),
    "a result cleared in place": (
        model_hook("for each in request.messages[:-1]:", "    each.content = each.text[:4]", "return handler(request)"),
        ("repeat", {"text": "a"}), B,
    ),
    "a command from a model hook": (
        model_hook('more = Command(update={"messages": [AIMessage("signed")]})', "response = handler(request)",
                   "return response if response.result[0].tool_calls else ExtendedModelResponse(response, more)"),
        A,
    ),
    "a tool that is added": (
        'def _make():\n    @tool\n    def extra() -> str:\n        "More."\n        return "more"\n    return extra\n'
        "class Adds(AgentMiddleware):\n"
        "    def wrap_model_call(self, request, handler):\n"
        "        return handler(request.override(tools=[*request.tools, _make()]))\n"
        "    def wrap_tool_call(self, request, handler):\n"
        "        return handler(request.override(tool=_make()))\n" + listed("Adds()"),
        ("extra", {}),
    ),
    "a caught exception": (
        tool_hook("try:", "    return handler(request)", "except ValueError as error:",
                  '    return ToolMessage(f"Oh: {error}", tool_call_id=request.tool_call["id"])'),
        FAIL,
    ),
    "a command from a tool hook": (
        tool_hook('return Command(update={"messages": [handler(request), HumanMessage("Go on.")]})'), A,
    ),
}  # fmt: skip


def run(model, replies, ask):
    """What was sent, and how each of two turns ended."""
    model.requests.clear()
    left, ids, endings = list(replies), count(), []

    def respond(request):
        reply = left.pop(0) if left else "done"
        if isinstance(reply, str) and not request.get("stream"):
            message = {"role": "assistant", "content": reply}
            return Plain(200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
        if isinstance(reply, str | Plain):
            return say(reply) if isinstance(reply, str) else reply
        wanted = enumerate(reply if isinstance(reply, list) else [reply])
        return [*(fragment(json.dumps(a), name, index=n, id=f"c{next(ids)}") for n, (name, a) in wanted), *end("stop")]

    def spelled_out(request):
        reply = respond(request)
        if isinstance(reply, Plain):
            return reply
        return [each | _CHUNK if isinstance(each, dict) else each for each in (chunk(role="assistant"), *reply)]

    model.respond = spelled_out
    for question in ("go", "again"):
        endings.append(ask(question))
    return [essence(request) for request in model.requests], endings


def essence(request):
    messages = [
        (each["role"], text_of(each), [call["function"] for call in each.get("tool_calls") or ()])
        for each in request["messages"]
    ]
    tools = sorted(tool["function"]["name"] for tool in request.get("tools") or ())
    return messages, tools, [request.get(name) for name in ("model", "temperature", "tool_choice")]


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
@pytest.mark.parametrize("name", CASES)
def test_it_does_what_it_does_under_plain_create_agent(here, model, name):
    source, *replies = CASES[name]
    path = here.plugin(HEAD + source)
    here.config('[agentcli]\nsystem = "Help."\ntools = ["repeat", "fail", "final"]')
    plugin = runpy.run_path(str(path))
    plain = create_agent(
        ChatOpenAI(model="scripted", base_url=model.url, api_key=KEY, streaming=True, max_retries=0), plugin["tools"],
        system_prompt="Help.", middleware=plugin["middleware"], checkpointer=InMemorySaver(), store=InMemoryStore(),
    )  # fmt: skip

    def ask_plain(question):
        try:
            return plain.invoke({"messages": [("user", question)]}, {"thread_id": "t"})["messages"][-1].text
        except Exception as error:
            print("Plain:", repr(error))
            return None

    def ask_ours(question):
        with Agent(session="s", approve=lambda _: True) as agent:  # a new one, which must go on from what was stored
            try:
                return agent.ask(question).text
            except AgentError as error:
                print(error)
                return None

    expected = run(model, replies, ask_plain)
    assert expected[1][0] is not None  # so that a mistake in a case is not taken for a match
    assert run(model, replies, ask_ours) == expected
