"""Scripted replies for the constrained protocol, with the probabilities that llama.cpp sends."""

import json
import math

from support.model import end, say
from support.turn import converse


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
