"""The constrained protocol in each family's format, against a scripted server."""

import json
import math

import jsonschema
import pytest

from support.model import chunk, end, say
from support.turn import converse

SHOP = '''
    def search_products(category: str) -> str:
        """Find the products of a category."""
        return "WH-42"

    def check_stock(product_id: str) -> str:
        """Tell how many units of a product are in stock."""
        return f"7 of {product_id}"
'''


def serve(model, name, owner="llamacpp"):
    model.pages["/v1/models"] = {"data": [{"id": name, "owned_by": owner}]}
    return lambda *questions, **flags: converse(*questions, model=name, protocol="constrained", **flags)


def written(name, **args):
    return json.dumps({"name": name, "arguments": args})


def listed(*calls):
    return say(f"<tool_call>[{', '.join(calls)}]")


def listed_with(call, value, chance):
    """One call, in which `value` was written with that chance."""
    parts = zip(f"<tool_call>[{call}]".partition(value), (1, chance, 1), strict=True)
    tokens = [{"token": text, "logprob": math.log(p)} for text, p in parts]
    reply = [{"choices": [{"delta": {"content": t["token"]}, "logprobs": {"content": [t]}}]} for t in tokens]
    return [*reply, *end("stop")]


def chances(**by_token):
    top = [{"token": token.replace("call", "<"), "logprob": math.log(p)} for token, p in by_token.items()]
    return [
        {"choices": [{"delta": {"content": "x"}, "logprobs": {"content": [{"top_logprobs": top}]}}]},
        *end("length"),
    ]


CALLS, REFUSES, UNSURE = chances(call=0.999, The=0.001), chances(call=0.05, The=0.95), chances(call=0.9, The=0.1)
FITS, THOUGHT = chances(Yes=0.9, No=0.1), say("I will try.")


def actions(events):
    assert not events.of("failure")
    return [(event["tool"], *event["args"].values()) for event in events.of("action")]


def test_smollm_thinks_calls_and_answers_from_the_result_with_only_the_relevant_tool(here, model):
    model.script(
        say("Hi"), CALLS, listed(written("calculator", expression="6*7")), THOUGHT, say("42"), REFUSES, say("OK")
    )
    events = serve(model, "SmolLM2-1.7B")("Hello", "What is 6 * 7?", "thanks")
    assert actions(events) == [("calculator", "6*7")]
    assert events.texts("thought") == ["I will try."] and events.texts("answer") == ["Hi", "42", "OK"]
    greeting, _, calling, _, answering, later, _ = model.requests
    assert "<tools>" not in str(greeting) and "tool_call" not in str(answering)
    assert "calculator" in calling["grammar"] and "shell" not in str(calling)
    assert "returned: 42" in answering["messages"][-1]["content"]
    assert later["messages"][0] == calling["messages"][0]
    assert {headers["Connection"] for headers in model.headers} == {"close"}  # llama.cpp drops a kept one


@pytest.mark.parametrize("guess", ["headphones_id", "headphones_stock"])
def test_smollm_waits_for_a_result_that_it_would_guess_and_does_not_repeat_itself(here, model, guess):
    here.plugin(SHOP)
    search = written("search_products", category="headphones")
    model.script(CALLS, listed(search, written("check_stock", product_id=guess)), FITS, THOUGHT)
    model.script(CALLS, listed(search, written("check_stock", product_id="WH-42")), THOUGHT, say("7"))
    events = serve(model, "smollm2")("Find headphones and check their stock", system="Be a shop.")
    assert actions(events) == [("search_products", "headphones"), ("check_stock", "WH-42")]
    assert model.requests[0]["messages"][1]["content"].startswith("Be a shop.")


def test_smollm_corrects_a_failed_call_once_and_then_answers(here, model):
    for expression in ("1/0", "2/0"):
        model.script(CALLS, listed(written("calculator", expression=expression)), THOUGHT)
    model.script(say("It cannot be done."))
    events = serve(model, "smollm2")("What is 1 / 0?")
    assert len(actions(events)) == 2 and events.texts("answer") == ["It cannot be done."]
    assert "Error" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("rule", ["ask", "deny"])
def test_smollm_does_not_try_to_get_round_a_refusal(here, model, rule):
    here.config(f'[agentcli]\n[approvals]\n{rule} = ["calculator"]')
    model.script(CALLS, listed(written("calculator", expression="1+1")), THOUGHT, say("I may not."))
    assert serve(model, "smollm2")("What is 1 + 1?").texts("answer") == ["I may not."]


@pytest.mark.parametrize(("category", "yes", "made"), [("tea", 0.5, 1), ("tea", 0.1, 0), ("invented", 0.5, 0)])
def test_smollm_in_doubt_is_asked_whether_the_tool_fits(here, model, category, yes, made):
    here.plugin(SHOP)
    call = listed_with(written("search_products", category=category), category, 0.3)
    model.script(UNSURE, call, chances(Yes=yes, No=1 - yes))
    model.script(*[THOUGHT] * made, say("done"))
    events = serve(model, "smollm2")("Got tea?", tools=["search_products"])
    assert len(actions(events)) == made and events.texts("answer") == ["done"]


@pytest.mark.parametrize("size", [1, 3, 7, 1000])
def test_qwen_streams_its_thought_but_never_its_tags(here, model, size):
    calls = "\n".join(f"<tool_call>\n{written('calculator', expression=e)}\n</tool_call>" for e in ("1+1", "2+2"))
    text = f"If a <b, add.\n{calls}"
    model.script(say(*(text[n : n + size] for n in range(0, len(text), size))), say("2 and 4 <t"))
    events = serve(model, "Qwen3-4B-GGUF")("q", tools=["calculator"])
    assert actions(events) == [("calculator", "1+1"), ("calculator", "2+2")]
    assert events.texts("thought") == ["If a <b, add."] and events.texts("answer") == ["2 and 4 <t"]
    assert "tool_call" not in "".join(events.texts("delta"))
    *_, called, results = model.requests[1]["messages"]
    assert called["content"] == text and results["content"].startswith("<tool_response>\n2\n</tool_response>")


@pytest.mark.parametrize(
    ("name", "cut", "rest"),
    [
        ("smollm2", '<tool_call>[{"name": "calculator", "arguments": {"expression": "1"}}, {"na', [say("no")]),
        ("qwen3-4b", '<tool_call>\n{"name": "calculator", "arguments": {"expression": "1', [say("no")]),
        (
            "other",
            '{"calls": [{"name": "calculator", "arguments": {"expression": "1',
            [say('{"calls": []}'), say("no")],
        ),
    ],
)
def test_a_cut_call_never_runs(here, model, name, cut, rest):
    model.script(*[CALLS] * (name == "smollm2"), [chunk(content=cut), *end("length")], *rest)
    events = serve(model, name)("1 + 1", tools=["calculator"])
    assert not actions(events) and "output limit" in events.texts("retry")[0] and events.texts("answer") == ["no"]


def test_any_other_server_gets_json_schemas_for_the_step_and_the_answer(cli, model):
    cli.plugin('''
        from pydantic import BaseModel

        class Node(BaseModel):
            size: int
            children: list["Node"] = []

        def measure(tree: Node) -> int:
            """Measures a tree."""
            return tree.size
    ''')
    step = {"thought": "Measuring.", "calls": [{"name": "measure", "arguments": {"tree": {"size": 3}}}]}
    serve(model, "qwen3-4b", "vllm")
    model.script(say(json.dumps(step)), say('{"thought": "", "calls": []}'), say('{"size": 3}'))
    options = ["--model", "qwen3-4b", "--protocol", "constrained", "--schema", "size int"]
    assert json.loads(cli("ask", *options, "q").stdout) == {"size": 3}
    first, _, last = (request["response_format"]["json_schema"]["schema"] for request in model.requests)
    assert last["required"] == ["size"] and "returned: 3" in model.requests[-1]["messages"][-1]["content"]
    jsonschema.validate(step, first)
    for call in (written("measure", tree={"size": 1, "children": [{}]}), written("gone"), written("calculator")):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(step | {"calls": [json.loads(call)]}, first)


@pytest.mark.parametrize(
    ("question", "kept"),
    [("What time is it?", False), ("what time is it in japan", True), ("Tokyo time?", True), ("东京几点了", True)],
)
def test_smollm_keeps_an_optional_argument_only_if_the_question_may_have_asked_for_it(here, model, question, kept):
    model.script(CALLS, listed(written("current_time", timezone="Asia/Tokyo")), THOUGHT)
    if "japan" in question:  # no call holds that word, so it is asked for more, and what it adds is of no use
        model.script(CALLS, listed(written("current_time", timezone="UTC")))
    model.script(say("noon"))
    assert actions(serve(model, "smollm2")(question, tools=["current_time"])) == [
        ("current_time", *["Asia/Tokyo"] * kept)
    ]


@pytest.mark.parametrize(("chance", "kept"), [(0.99, ["low"]), (0.5, [])])
def test_smollm_keeps_a_choice_that_nobody_named_only_if_it_is_sure(here, model, chance, kept):
    here.plugin('''
        from typing import Literal

        def fares(price: Literal["low", "high"] = "high") -> str:
            """Lists fares."""
            return price
    ''')
    model.script(CALLS, listed_with(written("fares", price="low"), "low", chance), THOUGHT, say("done"))
    assert actions(serve(model, "smollm2")("cheap fares", tools=["fares"])) == [("fares", *kept)]


@pytest.mark.parametrize(("chance", "made"), [(0.95, [("roll", 6)]), (0.3, [])])
def test_smollm_runs_no_tool_on_a_guessed_number_however_readily_it_calls(here, model, chance, made):
    here.plugin('def roll(sides: int) -> int:\n    """Rolls a die."""\n    return sides')
    second = THOUGHT if made else chances(Yes=0.6, No=0.4)
    model.script(CALLS, listed_with(written("roll", sides=6), "6", chance), second, say("done"))
    assert actions(serve(model, "smollm2")("Roll a die", tools=["roll"])) == made


@pytest.mark.parametrize(
    ("question", "proposed", "made", "has_loose_end"),
    [
        ("interest at 5%", {"rate": 0.05}, (5,), False),
        ("interest at 0.05% and not 5%", {"rate": 0.05}, (0.05,), True),
        ("interest on a share of 5%", {"share": 0.05}, (0.05,), True),
        ("interest on ~/loans.txt.", {"note": "/home/user/loans.txt"}, ("~/loans.txt",), False),
        ("interest on /home/a/x and not ~/x", {"note": "/home/a/x"}, ("/home/a/x",), False),
        ("interest at 5% give or take .05", {"rate": 0.05}, (0.05,), True),
        ("interest on ~/x, kept in /home/b/", {"note": "/home/b/x"}, ("/home/b/x",), False),
        ("interest for a week", {"size": 7}, (7,), True),
        ("interest on 3 kilometres", {"size": 3, "note": "km"}, (3, "km"), False),
        ("interest in the year 2020", {"year": 2020, "note": "unasked"}, (2020,), True),
    ],
)
def test_smollm_passes_what_the_question_said(here, model, question, proposed, made, has_loose_end):
    here.plugin('''
        def interest(rate: float = 0, share: float = 0, size: int = 0, year: int = 0, note: str = "") -> str:
            """Works out interest for up to a week.

            Args:
                rate: In percent.
                share: In percent, as a decimal.
            """
            return "ok"
    ''')
    model.script(CALLS, listed(written("interest", **proposed)), THOUGHT)
    model.script(*[REFUSES] * has_loose_end, say("done"))
    assert actions(serve(model, "smollm2")(question, tools=["interest"])) == [("interest", *made)]


@pytest.mark.parametrize(
    ("question", "made"), [("Got tea again, as at other times?", 1), ("Do four searches for tea", 4)]
)
def test_smollm_makes_the_same_call_once_unless_asked_for_more(here, model, question, made):
    here.plugin(SHOP)
    call = written("search_products", category="tea")
    endless = say("<tool_call>[" + call, *[f", {call}"] * 3, "]" if made > 1 else ', {"na')
    model.script(CALLS, endless, *[FITS] * (made == 1), THOUGHT, say("done"))
    assert actions(serve(model, "smollm2")(question, tools=["search_products"])) == [("search_products", "tea")] * made


def test_smollm_follows_instructions_a_step_at_a_time_and_without_doubting_them(here, model):
    here.plugin(SHOP)
    search = written("search_products", category="tea")
    model.script(UNSURE, listed(search, written("check_stock", product_id="tea")), THOUGHT)
    model.script(CALLS, listed(written("check_stock", product_id="WH-42")), THOUGHT, say("7"))
    events = serve(model, "smollm2")("Got tea?", system="Call search_products, then check_stock.")
    assert actions(events) == [("search_products", "tea"), ("check_stock", "WH-42")]


@pytest.mark.parametrize(("chance", "made"), [(0.9, 2), (0.01, 1)])
def test_smollm_does_not_go_on_with_a_tool_that_only_the_grammar_chose(here, model, chance, made):
    here.plugin("".join(f'def {name}(a: int):\n    """Does math."""\n    return a\n' for name in ("negate", "halve")))
    model.script(CALLS, listed(written("negate", a=4)), FITS, THOUGHT)
    model.script(CALLS, listed_with(written("halve", a=4), "halve", chance), *[THOUGHT] * (made - 1), say("done"))
    assert len(actions(serve(model, "smollm2")("Calculate minus 4", tools=["negate", "halve"]))) == made


@pytest.mark.parametrize(("result", "cites"), [("[1] tea.md", True), ("Source: https://a.example", True), ("7", False)])
def test_smollm_is_asked_to_name_a_source_where_a_result_has_one(here, model, result, cites):
    here.plugin(f'def look():\n    """Looks."""\n    return {result!r}')
    model.script(CALLS, listed(written("look")), THOUGHT, say("done"))
    serve(model, "smollm2")("look", tools=["look"])
    assert ('End with "Source:"' in model.requests[-1]["messages"][-1]["content"]) == cites


DESK = '''
    from agentcli.plugin import tool

    @tool(changes=True)
    def book_hotel(city: str) -> str:
        """Books a hotel."""
        raise ValueError("full")

    @tool(changes=True)
    def book_taxi(city: str) -> str:
        """Books a taxi."""
        return "booked"
'''


@pytest.mark.parametrize("city", ["London", "Main Street\nLondon"])
def test_smollm_changes_nothing_on_a_guess(here, model, city):
    here.plugin(DESK)
    model.script(CALLS, listed_with(written("book_taxi", city=city), "London", 0.2), say("Where?"))
    events = serve(model, "smollm2")("book a taxi", tools=["book_taxi"])
    assert not actions(events) and events.texts("answer") == ["Where?"]


def test_smollm_makes_no_further_change_after_one_that_failed(here, model):
    here.plugin(DESK)
    model.script(CALLS, listed(written("book_hotel", city="Oslo")), THOUGHT)
    model.script(CALLS, listed(written("book_taxi", city="Oslo")), say("It is full."))
    events = serve(model, "smollm2")("book a hotel and a taxi in Oslo", tools=["book_hotel", "book_taxi"])
    assert actions(events) == [("book_hotel", "Oslo")] and "book_taxi" not in model.requests[-2]["grammar"]
    assert "Not all of that is done. The call to book_hotel failed" in model.requests[-1]["grammar"]


@pytest.mark.parametrize(
    ("question", "args", "unsure"),
    [
        ("greet me in 5 minutes", {"text": "Hello", "minutes": 5}, "Hello"),
        ("say hi in twenty", {"text": "hi", "minutes": 20}, "20"),
    ],
)
def test_smollm_may_compose_a_text_and_read_a_number_in_words(here, model, question, args, unsure):
    here.plugin(
        DESK
        + '''
    @tool(changes=True, return_direct=True)
    def remind(text: str, minutes: int) -> str:
        """Sets a reminder."""
        return "set"
    '''
    )
    model.script(CALLS, listed_with(written("remind", **args), unsure, 0.2), FITS, THOUGHT)
    assert actions(serve(model, "smollm2")(question, tools=["remind"])) == [("remind", *args.values())]


def test_smollm_comes_back_to_a_call_that_had_to_wait(here, model):
    here.plugin("".join(f'def {name}():\n    """Tells."""\n    return 1\n' for name in ("sky", "moon")))
    model.script(
        CALLS, listed(written("sky"), written("moon")), THOUGHT, CALLS, listed(written("moon")), THOUGHT, say("ok")
    )
    events = serve(model, "smollm2")("how is it outside?", tools=["sky", "moon"], system="Use sky and moon.")
    assert actions(events) == [("sky",), ("moon",)]


def test_smollm_calls_a_tool_whose_schema_allows_anything(here, model):
    here.plugin("""
        from langchain_core.tools import StructuredTool

        schema = {"type": "object", "properties": {"a": True, "b": {"type": "array", "items": True}}, "required": ["a"]}
        keep = StructuredTool(name="keep", description="Keeps.", args_schema=schema, func=lambda **_: "ok")
    """)
    model.script(CALLS, listed(written("keep", a=1.5, b=["x"])), THOUGHT, say("done"))
    assert actions(serve(model, "smollm2")("keep 1.5 and x", tools=["keep"])) == [("keep", 1.5, ["x"])]


def test_smollm_reads_a_file_before_it_may_use_a_tool_that_takes_numbers(here, model):
    here.plugin('def split(total: float):\n    """Splits a bill."""\n    return total / 2')
    model.script(CALLS, listed(written("read_file", path="bill.txt")), THOUGHT, REFUSES, say("It is missing."))
    assert actions(serve(model, "smollm2")("Split the bill in bill.txt")) == [("read_file", "bill.txt")]
    assert "split" in str(model.requests[1]["messages"][0]) and "split" not in model.requests[1]["grammar"]


@pytest.mark.parametrize(("yes", "made"), [(0.6, 1), (0.2, 0)])
def test_smollm_is_asked_about_a_tool_whose_subject_nobody_mentioned(here, model, yes, made):
    here.plugin(SHOP)
    model.script(CALLS, listed(written("search_products", category="tea")), chances(Yes=yes, No=1 - yes))
    model.script(*[THOUGHT] * made, say("done"))
    assert len(actions(serve(model, "smollm2")("Who grows tea?", tools=["search_products"]))) == made
    assert 'a request for "search products"' in model.requests[2]["messages"][-1]["content"]


def test_smollm_is_not_asked_about_a_follow_up_that_makes_no_sense_alone(here, model):
    here.plugin(SHOP)
    model.script(CALLS, listed(written("search_products", category="tea")), FITS, THOUGHT, say("Yes."))
    model.script(UNSURE, listed(written("search_products", category="jam")), THOUGHT, say("Yes."))
    assert len(actions(serve(model, "smollm2")("Got tea?", "and jam?", tools=["search_products"]))) == 2


OPERATIONS = "".join(
    f'def {name}(a: float, b: float):\n    """Does arithmetic."""\n    return a {sign} b\n'
    for name, sign in {"add": "+", "subtract": "-", "multiply": "*"}.items()
)


@pytest.mark.parametrize(
    ("question", "steps"),
    [
        ("帮我求3×(80-25)。", {"Subtract 25 from 80": ("subtract", 80, 25), "Multiply 3 by 55": ("multiply", 3, 55)}),
        ("What is -7 + 6 * 1.5?", {"Multiply 6 by 1.5": ("multiply", 6, 1.5), "Add -7 and 9": ("add", -7, 9)}),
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


@pytest.mark.parametrize("question", ["Is 2030-10-12 a Monday?", "(8 / 2) + 1", "2 ^ 3 + 4 * 5", "1,000 + 2 * 3"])
def test_smollm_is_given_whole_what_is_no_sum_for_its_tools(here, model, question):
    here.plugin(OPERATIONS)
    model.script(REFUSES, say("No."))
    serve(model, "smollm2")(question, tools=["add", "subtract", "multiply"])
    assert model.requests[0]["messages"][-1]["content"] == question


def test_smollm_passes_a_whole_result_to_a_parameter_that_is_named_after_its_tool(here, model):
    here.plugin('''
        def sky() -> str:
            """Reports."""
            return "Monday: rain\\nTuesday: sun"

        def pack(sky: str) -> str:
            """Packs."""
            return "ok"
    ''')
    model.script(CALLS, listed(written("sky")), THOUGHT, CALLS, listed(written("pack", sky="sun")), THOUGHT, say("ok"))
    events = serve(model, "smollm2")("what to bring?", tools=["sky", "pack"], system="Use sky, then pack.")
    assert actions(events) == [("sky",), ("pack", "Monday: rain\nTuesday: sun")]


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
