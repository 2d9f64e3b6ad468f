import random

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agentcli.messages import calls_of, results_in
from agentcli.middleware.history import INTERRUPTED, repaired
from support.model import history_fault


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
