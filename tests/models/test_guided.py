"""The guided protocol, on scripted servers that answer as llama.cpp and Ollama do."""

import json
import re

import pytest

from support.model import chunk, end, say
from support.turn import converse

TOOLS = '''
def stock(code: str) -> int:
    """Give the stock."""
    return 140


def order(code: str, quantity: int) -> str:
    """Order more."""
    if quantity > 500:
        return "At most 500."
    open("ordered", "a").write(f"{code} {quantity}")
    return "Ordered."
'''

PEOPLE = '''
def find_pet(name: str) -> dict:
    """Find a pet."""
    return {"kg": 4, "owner_id": "O6"}


def owner_of(name: str) -> int:
    """Give the id of a pet's owner."""
    return 6


def person(person_id: str) -> str:
    """Give a person's name."""
    return "Ann"
'''


class Llama:
    """Gives `steps` in order. It labels `order` as a change, and gives `verdict` when asked about a call."""

    def __init__(self, model):
        self.steps, self.asked, self.labelled, self.checks, self.verdict = [], [], [], [], "yes"
        self.caps = {"supports_tools": True, "supports_tool_calls": False}
        model.pages["/v1/models"] = {"data": [{"id": "scripted", "owned_by": "llamacpp"}]}
        model.pages["/props"] = {"default_generation_settings": {"n_ctx": 8192}, "chat_template_caps": self.caps}
        model.pages["/apply-template"] = self.render
        model.respond = self.respond

    def render(self, request):
        return {"prompt": "".join(f"<{m['role']}>{m['content']}" for m in request["messages"]) + "<assistant>"}

    def respond(self, request):
        if "messages" in request:
            self.asked.append(request)
            return say("by chat")
        last = request["prompt"].rpartition("\n")[2]
        if last.endswith("->"):
            self.labelled.append(last.partition(":")[0])
            text = " write" if last.startswith("order") else " read"
        elif last.startswith("Check:"):
            self.checks.append(request["prompt"].rpartition("\n\n")[2])
            text = f" for it -> {self.verdict}"
        else:
            self.asked.append(request)
            text = self.steps.pop(0)
        pieces = [{"content": each} for each in text.removesuffix("…")]
        ending = "limit" if text.endswith("…") else "eos"
        return [*pieces, {"stop": True, "stop_type": ending, "tokens_evaluated": 9, "tokens_predicted": 1}]


def act(*calls):
    return f" it.\nAction: [{', '.join(calls)}]\n"


def answer(text="Done."):
    return f" all.\nAnswer in English: {text}"


def actions(events):
    assert not events.of("failure")
    return [(event["tool"], *event["args"].values()) for event in events.of("action")]


@pytest.fixture
def tools(here):
    (here.home / "plugins").mkdir(exist_ok=True)
    (file := here.home / "plugins" / "shop.py").write_text(TOOLS)
    return file


@pytest.fixture
def llama(model, tools):
    return Llama(model)


def test_auto_guides_a_template_that_drops_calls_and_each_prompt_extends_the_last(llama):
    steps = [act('stock(code="杯\\"), x")'), answer("There are 140.\nAction: none"), answer()]
    llama.steps += steps
    events = converse('How many 杯"), x?', "Thanks")
    assert actions(events) == [("stock", '杯"), x')]
    assert events.texts("thought")[0] == "The user gave it."
    assert events.texts("answer") == ["There are 140.\nAction: none", "Done."]
    first, second, third = (request["prompt"] for request in llama.asked)
    assert second == f"{first}{steps[0]}Observation: 140\nThought:" and third.startswith(second + steps[1])
    assert '"stock("' in llama.asked[0]["grammar"] and llama.asked[0]["temperature"] == 0


def test_auto_is_native_where_the_template_carries_calls(llama):
    llama.caps["supports_tool_calls"] = True
    assert converse("hi").texts("answer") == ["by chat"] and llama.asked[0]["tools"]


def test_the_answer_is_not_in_a_language_of_another_script(llama):
    llama.steps += [answer(), answer()]
    converse("What does 年假 mean?", "P-38 还有多少？")
    assert ["[A-DF-Z]" in request["grammar"] for request in llama.asked] == [False, True]
    assert ['"C" [a-gi-z]' in request["grammar"] for request in llama.asked] == [True, False]


@pytest.mark.parametrize(("verdict", "runs"), [("yes", True), ("no", False)])
def test_an_unmarked_change_runs_only_if_it_was_asked_for(llama, here, verdict, runs):
    llama.verdict = verdict
    llama.steps += [act('stock(code="P1")'), act('order(code="P1", quantity=5)'), answer()]
    events = converse("Order 5 of P1 if the stock is low")
    assert (here.folder / "ordered").exists() == events.of("observation")[1]["ok"] == runs
    [check] = llama.checks
    assert "if the stock is low" in check and "= 140" in check and "quantity=5" in check


def test_a_question_changes_nothing(llama, here):
    llama.steps += [act('order(code="P1", quantity=5)')] * 2 + [answer()]
    assert "you asked a question" in json.dumps(converse("Is P1 on order?")) and not (here.folder / "ordered").exists()


def test_a_refused_change_is_not_tried_with_another_value_and_a_tool_is_labelled_once(llama, here):
    llama.steps += [act('order(code="P1", quantity=900)'), act('order(code="P1", quantity=500)'), answer()]
    events = converse("Order 900 of P1")
    assert not (here.folder / "ordered").exists() and llama.labelled == ["order"]
    assert "you said 900, and this has 500" in json.dumps(events)


def test_a_change_may_be_tried_again_with_an_id_that_another_tool_gave(llama, here):
    llama.steps += [act('order(code="cup", quantity=900)'), act('stock(code="cup")')]
    llama.steps += [act('order(code="140", quantity=5)'), answer()]
    converse("Order 900 cup, or else 5")
    assert (here.folder / "ordered").read_text() == "140 5"


def test_a_repeat_runs_only_after_a_change(llama):
    look = act('stock(code="P1")')
    llama.steps += [look, act('order(code="P1", quantity=5)'), look, look, answer()]
    assert [name for name, *_ in actions(converse("Order 5 of P1"))] == ["stock", "order", "stock"]
    assert "Action" not in llama.asked[4]["grammar"] and "Not run again" in llama.asked[4]["prompt"]


def test_a_call_that_guesses_at_a_result_waits(llama):
    llama.steps += [act('stock(code="a")', 'stock(code="z9")', 'order(code="a", quantity=77)'), answer()]
    assert actions(converse("Order as many of a as there are")) == [("stock", "a"), ("stock", "z9")]


def test_a_failed_lookup_is_followed_by_one_try_of_another_tool(llama, tools):
    tools.write_text(PEOPLE)
    other = " Not found. Another tool that may find it is"
    llama.steps += [act('find_pet(name="a")'), other + act('owner_of(name="a")'), answer()]
    llama.steps += [act('find_pet(name="P7")'), answer()]
    converse("Who is a?", "Who is P7?")
    ways = [re.findall(rf"{other} (\w+)", request["grammar"]) for request in llama.asked]
    assert ways == [[], ["none", "owner_of"], [], [], ["none", "owner_of", "person"]]


def test_a_call_that_is_listed_twice_runs_once(llama, here):
    llama.steps += [act(*['order(code="a", quantity=5)'] * 3), answer()]
    assert actions(converse("Order 5 of a")) == [("order", "a", 5)]


def test_an_error_cannot_be_called_a_success_and_is_corrected_once(llama):
    correction = " Failed. I correct my call:"
    llama.steps += [act('stock(code="a")'), act('calculator(expression="1/0")')]
    llama.steps += [correction + act('calculator(expression="2/0")'), answer()]
    converse("How many a?")
    assert ['" Found."' in request["grammar"] for request in llama.asked] == [False, True, False, False]
    assert [correction in request["grammar"] for request in llama.asked] == [False, False, True, False]


def test_a_refused_call_that_is_repeated_is_shown_as_refused_again(llama, here):
    llama.verdict = "no"
    llama.steps += [act('order(code="a", quantity=5)')] * 3 + [answer()]
    converse("Order 5 of b")
    assert llama.asked[3]["prompt"].count("Error: Not run") == 2


def test_an_id_that_nobody_gave_is_looked_up_first(llama, tools):
    tools.write_text(PEOPLE)
    llama.steps += [act('person(person_id="O1")'), act('find_pet(name="Rex")'), act('person(person_id="O6")'), answer()]
    assert actions(converse("Whose is Rex?")) == [("find_pet", "Rex"), ("person", "O6")]


def test_an_id_that_the_model_insists_on_is_used(llama, tools):
    tools.write_text(PEOPLE)
    llama.steps += [act('person(person_id="3")')] * 2 + [answer()]
    assert actions(converse("三号是谁？")) == [("person", "3")]


@pytest.mark.parametrize(("tool", "found"), [("find_pet", "O6"), ("owner_of", "6")])
def test_an_answer_that_is_only_an_id_is_not_shown(llama, tools, tool, found):
    tools.write_text(PEOPLE)
    llama.steps += [act(f'{tool}(name="Rex")'), f" Found. It is {found}.\nAnswer in English: Owner {found}"]
    llama.steps += [act(f'person(person_id="{found}")'), answer("Ann")]
    events = converse("Whose is Rex?")
    assert events.texts("answer") == ["Ann"] and "Owner" not in json.dumps(events)


@pytest.mark.parametrize(("question", "thought"), [("Give the id of Rex's owner", "O6"), ("How heavy is Rex?", "4 kg")])
def test_an_id_that_was_asked_for_or_is_not_used_needs_no_lookup(llama, tools, question, thought):
    tools.write_text(PEOPLE)
    llama.steps += [act('find_pet(name="Rex")'), f" Found. {thought}.\nAnswer in English: {thought}"]
    assert converse(question).texts("answer") == [thought]


def test_a_problem_in_words_is_worked_out_before_its_formula_is_used(llama):
    llama.steps += [act('calculator(expression="7 + 2")'), "Twice 7\nis 14.", act('calculator(expression="7 * 2")')]
    llama.steps += [answer("14"), act('calculator(expression="9 * 2")'), answer("18")]
    events = converse("I have 7 pens. Bo has twice as many. How many has Bo?", "What is 9 doubled?")
    assert actions(events) == [("calculator", "7 * 2"), ("calculator", "9 * 2")]
    assert events.texts("thought")[0].startswith("Twice 7 is 14.") and events.texts("answer") == ["14", "18"]
    assert "Tools:" not in llama.asked[1]["prompt"] and re.match(r"root ::= r\d+\n", llama.asked[2]["grammar"])


def test_a_cut_step_runs_nothing(llama):
    llama.steps += [' it.\nAction: [stock(code="a"), stock(code="b…', answer()]
    assert actions(converse("Order 50 of a")) == []


def test_built_in_tools_are_only_named_beside_the_users_and_are_explained_before_they_run(llama, tools):
    llama.steps += [act('query_data(path="x", sql="y")'), act('calculator(expression="2+3")'), answer(), answer()]
    assert actions(converse("2+3")) == [("calculator", "2+3")]
    assert ["DuckDB" in request["prompt"] for request in llama.asked] == [False, True, False]
    tools.unlink()
    converse("hi")
    assert "DuckDB" in llama.asked[-1]["prompt"]


def test_very_many_tools_fit_the_window_and_can_all_be_called(llama, tools):
    about = "Look up one kind of record in the archive of the firm. " + "It has a long description. " * 20
    tools.write_text("".join(f'def t{n}(a: int, b: int):\n    "{about}"\n    return 1\n' for n in range(150)))
    llama.steps += [act("t149(a=1, b=2)"), act("t149(a=1, b=2)"), answer()]
    assert actions(converse("hi", context_window=10**6)) == [("t149", 1, 2)]
    assert len(llama.asked[0]["prompt"]) < 16_000 and '"t149("' in llama.asked[0]["grammar"]


def test_a_server_with_no_grammar_gets_chat_and_a_schema_for_a_malformed_action(model, tools):
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "owned_by": "library"}]}
    model.pages["/api/show"] = {"capabilities": ["completion"]}
    invented = [chunk(content="Thought: Look.\nAction: stock(P1)\nObservation: 3\nAnswer: 3"), *end("stop")]
    model.script(invented, say('{"answer": "stock"}'), say('{"code": "P1"}'), say('{"answer": "read"}'))
    model.script(say("Thought: Known.\nAnswer in English: 140"))
    events = converse("How many P1?")
    assert actions(events) == [("stock", "P1")] and events.texts("answer") == ["140"]
    assert model.requests[2]["response_format"]["json_schema"]["schema"]["required"] == ["code"]
    assert model.requests[-1]["messages"][-1] == {"role": "user", "content": "Observation: 140"}


def test_a_server_with_no_grammar_is_told_of_an_answer_that_is_only_an_id(model, tools):
    tools.write_text(PEOPLE)
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "owned_by": "library"}]}
    model.pages["/api/show"] = {"capabilities": ["completion"]}
    model.script(say('Thought: Look.\nAction: [find_pet(name="Rex")]'), say('{"answer": "read"}'))
    model.script(say("Thought: It is O6.\nAnswer in English: O6"), say("Thought: None.\nAnswer in English: Owner O6"))
    assert converse("Whose is Rex?").texts("answer") == ["Owner O6"]
    assert "O6 is only an id" in model.requests[-1]["messages"][-1]["content"]


def test_a_change_that_is_made_again_after_another_asks_first(llama, here):
    llama.steps += [act(f'order(code="{code}", quantity=5)') for code in "aba"] + [answer()]
    events = converse("Order 5 of a and of b")
    assert "made once already" in events.texts("observation")[2] and (here.folder / "ordered").read_text() == "a 5b 5"


def test_a_summary_in_the_middle_of_a_turn_leaves_the_check_and_the_language(llama, model, tools, here):
    def nearly_full(request):
        chunks = llama.respond(request)
        if llama.asked[2:] == [request]:
            chunks[-1]["tokens_evaluated"] = 7500
        return chunks

    model.respond = nearly_full
    tools.write_text(TOOLS.replace("return 140", 'return "many words here " * 300'))
    llama.steps += [act(f'stock(code="{code}")') for code in "abc"] + [act('order(code="a", quantity=5)'), answer()]
    events = converse("这三个还有多少？")
    assert "Compacting" in events.texts("notice")[0] and "you asked a question" in events.texts("observation")[3]
    assert not (here.folder / "ordered").exists() and "[A-DF-Z]" in llama.asked[-1]["grammar"]


@pytest.mark.parametrize("text", ["Q1. 2+2?\nAnswer: 4\nQ2. 3+3?", "Minutes:\nAction: Bo orders more."])
def test_a_plain_answer_from_a_server_with_no_grammar_stays_whole(model, tools, text):
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "owned_by": "library"}]}
    model.pages["/api/show"] = {"capabilities": ["completion"]}
    model.script(say(text))
    assert converse("Write it").texts("answer") == [text]


def test_a_doubtful_first_change_gives_way_to_a_lookup(llama):
    llama.verdict = "no"
    llama.steps += [act('order(code="a", quantity=5)'), act('stock(code="a")'), answer()]
    assert actions(converse("Order 5 of a if the stock is low")) == [("stock", "a")]


def test_an_error_that_names_a_tool_is_followed_by_that_tool(llama, tools):
    tools.write_text(PEOPLE.replace('return "Ann"', 'return "Error: unknown. See find_pet."'))
    llama.steps += [act('person(person_id="Rex")'), answer()]
    converse("Who is Rex?")
    assert re.fullmatch(r'root ::= "[^|]* is find_pet\." r\d+', llama.asked[1]["grammar"].splitlines()[0])


def test_a_number_that_nobody_gave_has_the_id_looked_up(llama, tools):
    tools.write_text(PEOPLE)
    llama.steps += [act('find_pet(name="Rex")'), " Found. She is 30.\nAnswer in English: 30", answer("Unknown")]
    assert converse("How old is Rex's owner?").texts("answer") == ["Unknown"]


def test_a_long_number_that_was_not_worked_out_is_not_shown(llama, here):
    llama.steps += [act('stock(code="a")', 'stock(code="b")'), answer("290"), act('calculator(expression="140 + 140")')]
    llama.steps += [answer("280")]
    events = converse("How many a and b?")
    assert events.texts("answer") == ["280"] and "290" not in json.dumps([each.get("text") for each in events])
    assert "Working folder: .\n" in llama.asked[0]["prompt"] and str(here.folder) not in llama.asked[0]["prompt"]


def test_a_formula_with_no_closing_quote_ends_with_its_list(llama):
    llama.steps += [' it.\nAction: [calculator(expression="(3 + 4))]' + " and so on" * 50 + "…", answer("7")]
    events = converse("What is 3 and 4?")
    assert actions(events) == [("calculator", "(3 + 4)")] and not events.of("notice")
