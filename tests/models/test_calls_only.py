"""How SmolLM2's proposals are weighed, against a scripted server."""

import pytest

from support.constrained import (
    CALLS,
    FITS,
    REFUSES,
    THOUGHT,
    UNSURE,
    actions,
    chances,
    listed,
    listed_with,
    serve,
    written,
)
from support.model import say

SHOP = '''
    def search_products(category: str) -> str:
        """Find the products of a category."""
        return "WH-42"

    def check_stock(product_id: str) -> str:
        """Tell how many units of a product are in stock."""
        return f"7 of {product_id}"
'''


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


def test_smollm_makes_one_call_of_two_that_differ_only_in_a_guess(here, model):
    here.plugin('import typing\ndef fares(price: typing.Literal["low", "high"] = "high"):\n    """Lists fares."""')
    both = f"{written('fares')}, {written('fares', price='low')}"
    model.script(CALLS, listed_with(both, "low", 0.3), THOUGHT, say("done"))
    assert actions(serve(model, "smollm2")("fares", tools=["fares"])) == [("fares",)]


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


@pytest.mark.parametrize(
    ("question", "proposed", "made"), [("and jam?", ["tea", "jam"], "jam"), ("again", ["tea"], "tea")]
)
def test_smollm_repeats_an_earlier_questions_call_only_if_that_is_all_it_wants(here, model, question, proposed, made):
    here.plugin(SHOP)
    model.script(CALLS, listed(written("search_products", category="tea")), FITS, THOUGHT, say("Yes."))
    model.script(CALLS, listed(*(written("search_products", category=each) for each in proposed)), THOUGHT, say("Yes."))
    events = serve(model, "smollm2")("Got tea?", question, tools=["search_products"])
    assert [category for _, category in actions(events)] == ["tea", made]


def test_smollm_is_not_asked_about_a_follow_up_that_makes_no_sense_alone(here, model):
    here.plugin(SHOP)
    model.script(CALLS, listed(written("search_products", category="tea")), FITS, THOUGHT, say("Yes."))
    model.script(UNSURE, listed(written("search_products", category="jam")), THOUGHT, say("Yes."))
    assert len(actions(serve(model, "smollm2")("Got tea?", "and jam?", tools=["search_products"]))) == 2


def test_smollm_must_own_up_to_one_failed_change_among_several(here, model):
    here.plugin(DESK.replace('raise ValueError("full")', 'return {"Rome": "booked"}[city]'))
    model.script(CALLS, listed(*(written("book_hotel", city=city) for city in ("Oslo", "Rome"))), THOUGHT)
    model.script(REFUSES, say("Oslo is full."))
    serve(model, "smollm2")("book a hotel in Oslo and in Rome", tools=["book_hotel"])
    assert "book_hotel failed" in model.requests[-1]["grammar"]
