import random

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agentcli import Agent
from agentcli.messages import calls_of, results_in
from agentcli.middleware import incremental
from agentcli.middleware.history import INTERRUPTED, repaired
from agentcli.sessions.conversation import Conversation
from support.model import history_fault, say
from support.program import KEY


def random_history(rng):
    """Turns that may stop at any point, with results in the order in which the calls ended."""
    messages = []
    for _ in range(rng.randint(1, 4)):
        turn = [HumanMessage("question")]
        for _ in range(rng.randint(0, 3)):
            made = [{"id": f"c{rng.getrandbits(40)}", "name": "tool", "args": {}} for _ in range(rng.randint(1, 3))]
            turn.append(AIMessage("", tool_calls=made))
            turn += [
                ToolMessage(f"result {call['id']}", tool_call_id=call["id"]) for call in rng.sample(made, len(made))
            ]
        turn.append(AIMessage(rng.choice(["answer", "", " "])))
        messages += turn[: rng.randint(1, len(turn))]
    return messages


def as_request(messages):
    def sent(message):
        made = [{"id": c["id"], "function": {"name": c["name"], "arguments": "{}"}} for c in calls_of(message)]
        role, answers = (
            {"human": "user", "ai": "assistant"}.get(message.type, "tool"),
            vars(message).get("tool_call_id"),
        )
        return {"role": role, "content": message.text, "tool_call_id": answers, "tool_calls": made}

    return {"messages": [sent(message) for message in messages]}


def test_any_cut_history_becomes_one_that_a_strict_provider_takes():
    rng, mended = random.Random(4), 0
    for _ in range(500):
        stored = random_history(rng)
        whole = repaired(stored)
        mended += history_fault(as_request(stored)) is not None
        assert history_fault(as_request(whole)) is None
        kept, results = results_in(stored), results_in(whole)
        assert all(each.text == (kept[key].text if key in kept else INTERRUPTED) for key, each in results.items())
        assert kept.keys() <= results.keys()
        assert repaired(whole) == whole
    assert mended > 100


@pytest.mark.parametrize("protocol", ["native", "react"])
def test_what_is_kept_from_step_to_step_does_not_change_what_is_sent(here, model, monkeypatch, protocol):
    here.config(f"[agentcli]\nprotocol = '{protocol}'\ntools = ['calculator']")
    rng = random.Random(1)
    stored = [HumanMessage(f"My key is {KEY}"), *(each for _ in range(5) for each in random_history(rng))]
    model.respond = lambda request: say("Final Answer: ok")

    def sent(name):
        model.requests.clear()
        with Agent(session=name) as agent:
            for message in stored:
                agent.session.put(message)
            for number in range(8):
                if number == 6:
                    agent.session.undo()
                agent.ask(f"question {number}")
        return [request["messages"] for request in model.requests]

    monkeypatch.setattr(incremental, "_MOST_LOOSE", 6)
    quick = sent("quick")
    monkeypatch.setattr(incremental, "_MOST_LOOSE", 10_000)
    monkeypatch.setattr(Conversation, "cached", lambda self, key, make: make())
    assert quick == sent("plain") and KEY not in str(quick)
