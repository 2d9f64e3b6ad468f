"""SmolLM2's calls that need an earlier result: sums, whole results and specialists."""

import pytest

from support.constrained import (
    CALLS,
    REFUSES,
    THOUGHT,
    actions,
    listed,
    serve,
    written,
)
from support.model import say

OPERATIONS = "".join(
    f'def {name}(a: float, b: float):\n    """Does arithmetic."""\n    return a {sign} b\n'
    for name, sign in {"add": "+", "subtract": "-", "multiply": "*"}.items()
)


@pytest.mark.parametrize(
    ("question", "steps"),
    [
        ("帮我求3×(80-25)。", {"Subtract: 80 - 25": ("subtract", 80, 25), "Multiply: 3 * 55": ("multiply", 3, 55)}),
        ("What's -7 + 6 * 1.5?", {"Multiply: 6 * 1.5": ("multiply", 6, 1.5), "Add: -7 + 9": ("add", -7, 9)}),
    ],
)
def test_smollm_is_given_a_sum_one_operation_at_a_time(here, model, question, steps):
    here.plugin(OPERATIONS)
    for name, a, b in steps.values():
        model.script(CALLS, listed(written(name, a=a, b=b)), THOUGHT)
    model.script(say("done"))
    assert actions(serve(model, "smollm2")(question, tools=["add", "subtract", "multiply"])) == [*steps.values()]
    asked = [request["messages"][-1]["content"] for request in model.requests]
    assert [each.removesuffix(".0") for each in asked[:-1:3]] == [*steps] and question in asked[-1]


@pytest.mark.parametrize(
    "question",
    ["What is 2030-10-12?", "(8 / 2) + 1", "2 ^ 3 + 4 * 5", "1,000 + 2 * 3", "−5 + 3 * 2", "2 + 3 * 4 squared"],
)
def test_smollm_is_given_whole_what_is_no_sum_for_its_tools(here, model, question):
    here.plugin(OPERATIONS)
    model.script(REFUSES, say("No."))
    serve(model, "smollm2")(question, tools=["add", "subtract", "multiply"])
    assert model.requests[0]["messages"][-1]["content"] == question


def test_smollm_does_not_build_on_an_operation_whose_numbers_it_swapped(here, model):
    here.plugin(OPERATIONS)
    model.script(CALLS, listed(written("subtract", a=3, b=10)), THOUGHT, REFUSES, say("done"))
    serve(model, "smollm2")("(10 - 3) * 2", tools=["add", "subtract", "multiply"])
    assert model.requests[3]["messages"][-1]["content"].startswith("(10 - 3) * 2")


@pytest.mark.parametrize(("about", "passed"), [("The sky tool's report.", "Monday: rain\nTuesday: sun"), ("", "sun")])
def test_smollm_passes_a_whole_result_to_a_parameter_that_asks_for_it(here, model, about, passed):
    here.plugin(f'''
        def sky() -> str:
            """Reports."""
            return "Monday: rain\\nTuesday: sun"

        def pack(sky: str) -> str:
            """Packs.

            Args:
                sky: {about}
            """
            return "ok"
    ''')
    model.script(CALLS, listed(written("sky")), THOUGHT, CALLS, listed(written("pack", sky="sun")), THOUGHT, say("ok"))
    events = serve(model, "smollm2")("what to bring?", tools=["sky", "pack"], system="Use sky, then pack.")
    assert actions(events) == [("sky",), ("pack", passed)]


def test_smollm_gives_each_specialist_the_request_and_the_results_so_far_and_calls_it_once(here, model):
    here.config("""
        [agentcli]
        agent = "lead"
        [agents]
        lead = { prompt = "Ask routes, then fares.", agents = ["routes", "fares"] }
        routes = { description = "Finds routes.", tools = [] }
        fares = { description = "Finds fares.", tools = [] }
    """)
    model.script(CALLS, listed(written("routes", task="Route"), written("routes", task="Back")), THOUGHT, say("Bus 9"))
    model.script(CALLS, listed(written("fares", task="Price the bus")), THOUGHT, say("FAILED: no list"), say("Bus 9."))
    events = serve(model, "smollm2")("Get me to Bergen")
    (routes, _), (fares, task) = actions(events)
    assert (routes, fares) == ("routes", "fares") and events.texts("answer") == ["Bus 9."]
    assert task == "Price the bus\nIt is one part of this request: Get me to Bergen\nroutes reported: Bus 9"
    assert "one part of" not in str(model.requests[-1])


@pytest.mark.parametrize("own_model", ["", "smollm2"])
def test_a_brief_repeats_no_call_and_reaches_no_specialist_with_its_own_model(here, model, own_model):
    here.plugin('def mail(to: str):\n    """Mails."""\n    return "sent"')
    here.config(f"""
        [agentcli]
        agent = "lead"
        [agents]
        lead = {{ prompt = "Ask clerk.", agents = ["clerk"] }}
        clerk = {{ description = "Mails.", tools = ["mail"], model = "{own_model}" }}
    """)
    model.script(CALLS, listed(written("clerk", task="mail sales")), THOUGHT)
    model.script(CALLS, listed(*[written("mail", to="sales")] * 2), THOUGHT, say("Sent."), say("Sent."))
    (_, task), *inner = actions(serve(model, "smollm2")("mail sales that we need 3 rooms"))
    assert inner == [("mail", "sales")] and ("3 rooms" in task) == (not own_model)


def test_smollm_sees_the_columns_before_it_may_write_a_query(here, model):
    here.plugin('def greet(name: str):\n    """Greets."""')
    here.write("pay.csv", "team,pay\nops,3\n")
    model.script(CALLS, listed(written("describe_data", path="pay.csv")), THOUGHT)
    model.script(CALLS, listed(written("query_data", path="pay.csv", sql="SELECT pay FROM data")), THOUGHT, say("3"))
    assert len(actions(serve(model, "smollm2")("what does pay.csv add up to?"))) == 2
    assert "query_data" not in model.requests[1]["grammar"] and "query_data" in model.requests[4]["grammar"]
    assert "greet" not in model.requests[1]["grammar"]
