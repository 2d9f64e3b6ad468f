"""A tool, an image or a result that a provider refuses never stops the session."""

import base64
import json

import pytest
from jsonschema import Draft202012Validator

from agentcli.models.portable_schema import portable
from agentcli.schemas import compact
from support.model import call, refuse, results, say
from support.turn import converse

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
SENT = base64.b64encode(PNG).decode()


def reader(refuses, refusal):
    """A model that reads the file that the question names, and answers with what it got."""

    def respond(request):
        if refuses in json.dumps(request["messages"]):
            return refusal
        last = request["messages"][-1]
        if last["role"] == "user" and isinstance(last["content"], str) and "." in last["content"]:
            return call("read_file", path=last["content"])
        return say(f"got {results(request)}")

    return respond


def test_read_file_shows_an_image(here, model):
    (here.folder / "a.dat").write_bytes(PNG)
    model.respond = reader("nothing", None)
    assert converse("a.dat").texts("answer") and f"data:image/png;base64,{SENT}" in str(model.requests[-1])


@pytest.mark.parametrize(
    "refusal",
    [
        refuse(400, "unknown variant `image_url`, expected `text`"),
        refuse(400, "image_url is not supported after a tool message"),
        refuse(404, "No endpoints found that support image input"),
        refuse(500, "image input is not supported"),
        refuse(422, "content must be a string"),
    ],
)
def test_a_model_that_refuses_an_image_is_told_of_it_once(here, model, refusal):
    (here.folder / "a.png").write_bytes(PNG)
    model.respond = reader(SENT, refusal)
    events = converse("a.png", "next")
    assert ["There was an image" in text for text in events.texts("answer")] == [True, True], events
    assert len(events.of("notice")) == 1 and len(model.requests) == 4 and "tools" in model.requests[-1]


def test_a_model_known_to_take_no_images_is_never_sent_one(here, model):
    (here.folder / "a.png").write_bytes(PNG)
    model.pages["/v1/models"] = {"data": [{"id": "scripted", "architecture": {"input_modalities": ["text"]}}]}
    model.respond = reader("nothing", None)
    assert "There was an image" in (events := converse("a.png")).texts("answer")[0] and SENT not in str(model.requests)
    assert "takes no images" in events.texts("notice")[0]


def test_one_bad_image_does_not_hide_the_others(here, model):
    (here.folder / "good.png").write_bytes(PNG)
    (here.folder / "bad.gif").write_bytes(b"GIF89a")
    model.respond = reader("image/gif", refuse(400, "Could not process image"))
    assert len(converse("good.png", "bad.gif", "good.png").texts("answer")) == 3
    assert str(model.requests[-1]).count(SENT) == 2


def test_a_refused_result_stays_out_for_that_model_alone_also_after_a_resume(cli, model):
    cli.write("news.txt", "forbidden")
    model.respond = reader("forbidden", refuse(400, "Content Exists Risk"))
    ran = cli("ask", "--session", "s", "news.txt")
    assert "left out" in ran.stdout and "Content Exists Risk" in ran.stderr
    assert "left out" in cli("ask", "--session", "s", "next").stdout and len(model.requests) == 4
    model.respond = reader("nothing", None)
    assert "forbidden" in cli("ask", "--session", "s", "next", env={"AGENTCLI_MODEL": "another"}).stdout


@pytest.mark.parametrize("status", [400, 403, 451])
def test_a_refused_question_fails_alone(here, model, status):
    model.respond = reader("forbidden", refuse(status, "Your input was flagged"))
    events = converse("forbidden", "next", "more")
    assert len(events.of("failure")) == 1 and len(events.of("answer")) == 2 and len(model.requests) == 4


@pytest.mark.parametrize(
    "message",
    [
        "Invalid schema for function 'odd': 'x' is not allowed",
        "tools.function.parameters is not a valid moonshot flavored json schema",
        "GenerateContentRequest.tools[0].function_declarations[1].parameters: missing field",
    ],
)
def test_a_tool_whose_schema_is_refused_is_left_out_and_named(here, model, message):
    here.plugin('def odd(x: int) -> str:\n    "Odd."\n\ndef plain() -> str:\n    "Plain."')
    model.respond = lambda request: refuse(400, message) if "Odd." in str(request) else say("ok")
    events = converse("a", "b", tools=["calculator", "odd", "plain"])
    assert events.texts("answer") == events.texts("delta") == ["ok", "ok"], events
    assert ["tool odd." in text for text in events.texts("notice")] == [True] and len(model.requests[-1]["tools"]) == 2


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
NODE = {"type": "object", "properties": {"a": {"$ref": "#/definitions/n"}, "b": TEXT}}
VALUES = [
    None,
    1,
    "x",
    "long",
    [],
    [1],
    [1, "x"],
    [1, 2],
    [1, "x", 2],
    {},
    {"b": 1},
    {"b": "x"},
    {"a": {"b": 1}},
    {"c": 1},
]


@pytest.mark.parametrize(
    ("schema", "shared"),
    [
        ({"type": "array"}, {}),
        ({"type": ["array", "null"], "prefixItems": [NUMBER, TEXT], "minItems": 2, "maxItems": 2}, {}),
        ({"type": "array", "prefixItems": [NUMBER]}, {}),
        ({"type": "array", "prefixItems": [NUMBER], "items": False}, {}),
        ({"type": "array", "items": NUMBER, "anyOf": [{"maxItems": 0}, {"minItems": 2}]}, {}),
        ({"$ref": "#/definitions/n"}, {"definitions": {"n": NODE}}),
        ({"$ref": "#/definitions/n/properties/b"}, {"definitions": {"n": NODE}}),
        ({"anyOf": [{"$ref": "#"}, TEXT]}, {}),
        ({"$ref": "#/$defs/a~1b"}, {"$defs": {"a/b": TEXT}}),
        ({"$ref": "#/$defs/t", "maxLength": 9}, {"$defs": {"t": {"maxLength": 1}}}),
        ({"$ref": "#/$defs/t", "properties": {"c": NUMBER}}, {"$defs": {"t": {"additionalProperties": False}}}),
        ({"patternProperties": {".": {"$ref": "#/$defs/t"}}}, {"$defs": {"t": TEXT}}),
        ({"if": TEXT, "then": {"$ref": "#/$defs/t"}}, {"$defs": {"t": {"maxLength": 1}}}),
        ({"$ref": "#/properties/a/$defs/t", "$defs": {"t": TEXT}}, {}),
    ],
)
@pytest.mark.parametrize("change", [portable, lambda schema: portable(compact(schema))])
def test_a_shortened_and_adapted_schema_means_the_same(schema, shared, change):
    whole = {"type": "object", "properties": {"a": schema}, "required": ["a"], **shared}
    before = json.dumps(whole)
    sent = change(whole)

    def verdicts(each):
        return [Draft202012Validator(each).is_valid({"a": value}) for value in VALUES]

    def nodes(value):
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return [value] * isinstance(value, dict) + [node for each in inner for node in nodes(each)]

    assert verdicts(sent) == verdicts(whole) and json.dumps(whole) == before
    for node in nodes(sent):
        assert "array" not in node.get("type", ()) or isinstance(node["items"], dict)
        assert not {"type", "anyOf"} <= node.keys() and node.get("$ref", "#/$defs/").startswith("#/$defs/")


def test_a_choice_at_the_root_is_said_in_words():
    sent = portable({"oneOf": [{"properties": {"a": TEXT}, "required": ["a"]}, {"properties": {"a": NUMBER}}]})
    assert sent.keys() == {"type", "properties", "description"} and '"required": ["a"]' in sent["description"]
    assert sent["properties"] == {"a": {"anyOf": [TEXT, NUMBER]}}
