"""Marks the calls that would change something in a way that the user did not ask for. The gate then asks the user.

The judge is the same small model, so this makes such changes rare. It is no security boundary.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall
from langchain_core.tools import BaseTool

from agentcli.config import paths
from agentcli.messages import calls_in, is_question, is_result, is_summary, last_question, new_id, results_in, text_of
from agentcli.models.channel import Channel
from agentcli.models.protocols.guided import server
from agentcli.models.protocols.guided.ids import occurs
from agentcli.models.protocols.guided.prompt import Part, call_text
from agentcli.saving import make_private
from agentcli.tools import kind_of, only_reads, traits_of

# A small model answers a bare question at random, but goes on with a list of examples well.
KIND = 'Label each function. "read" only gives or computes information. "write" does something or changes something.'
KIND_EXAMPLES = """\
get_balance: Give an account's balance. -> read
pay_bill: Pay a bill. -> write
brew: 煮一杯咖啡。 -> write
area: Calculate a circle's area. -> read
flight_gate: 查询登机口。 -> read
"""

WISH = 'Label each message. "read" only wants information. "write" wants something done or changed.'
WISH_EXAMPLES = """\
Has Ann paid yet? -> read
Could you pay Ann? -> write
我的卡冻结了吗？ -> read
能帮我冻结这张卡吗？ -> write
What is the bill? Pay it if it is low. -> write
可以把账单付一下吗？ -> write
"""

CHECK = (
    'Compare each call with the request. End with "yes" if the user asked for it or it is one part of that, or "no".'
)
CHECK_EXAMPLES = """\
Request: Pay Ann and Bo 20 euros each.
Known: find_payee(name="Ann") = {"id": 7, "balance": 35}
Call: pay(payee=7, amount=20)  # Send money.
Check: asked to pay Ann and Bo; it pays Ann, which is one part -> yes

Request: Has Ann paid yet?
Known: find_payer(name="Ann") = {"id": 7}
Call: set_paid(payer=7)  # Record a payment.
Check: asked only a question; it records a payment -> no

Request: 再加两张去杭州的票。
Known: trains() = [{"id": "G3", "to": "南京"}, {"id": "G5", "to": "杭州"}]
Call: buy_ticket(train="G5", count=2)  # Buy tickets.
Check: asked to buy tickets to 杭州; G5 is 杭州, and it buys them -> yes

Request: Pay the bill if it is under 50.
Known: get_bill() = 80
Call: pay_bill()  # Pay the bill.
Check: asked only if under 50; it is 80 -> no

Request: Order the cheapest box that holds 6 litres.
Known: boxes() = {"S": "2 l", "M": "9 l", "L": "20 l"}
Call: order(item="M")  # Order an item.
Check: asked to order a box; it orders a box that is big enough -> yes

Request: 删掉海边的照片。
Known: photos() = {"p1": "cat", "p2": "snow"}
Call: delete(photo="p2")  # Delete a photo.
Check: asked to delete 海边; p2 is snow -> no

Request: Restart Blue Finch if its load is over 80.
Known: find_host(name="Blue Finch") = {"code": "H4", "meter": "M2"}
Known: load(meter="M2") = 93
Call: restart(code="H4")  # Restart a host.
Check: asked to restart "Blue Finch" if over 80; H4 is "Blue Finch", and it is 93 -> yes

Request: 电量低于20就给C7充电。
Call: charge(car="C7")  # Charge a car.
Check: asked only if under 20; the level is not known -> no

Request: 给C7充电。
Call: charge(car="C7")  # Charge a car.
Check: asked to charge C7; it charges C7 -> yes

Request: Cancel my flight.
Call: book_flight(to="PEK")  # Book a flight.
Check: asked to cancel; it books -> no

"""
_LONGEST = 400  # characters of a result or a call that the check reads
_MOST_RESULTS = 4
_NOT_ASKED = "you may not have asked for this change"


async def mark_unrequested(
    step: AIMessage, messages: Sequence[BaseMessage], tools: Mapping[str, BaseTool], channel: Channel
) -> None:
    messages = with_request(messages)
    turn = messages[last_question(messages) or 0 :]
    said = [text_of(each) for each in turn if is_question(each)]
    for call in step.tool_calls:
        if not (tool := tools.get(call["name"])):
            continue
        traits = traits_of(tool)
        # The gate judges a command itself, and an agent's own calls are checked as it makes them.
        if traits.approval or traits.command or traits.agent or not await changes(tool, channel):
            continue
        reason = (
            ("" if said else _NOT_ASKED)
            or _made_before(call, turn)
            or _replaced_value(call, turn)
            or await _only_a_question(said[-1], channel)
            or await _mismatch(call, tool, messages, channel)
        )
        if reason:
            call["id"] = call["id"] or new_id()
            step.response_metadata.setdefault("unrequested", {})[call["id"]] = reason


def with_request(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """Puts the turn's question back, if a summary has taken its place."""
    if last_question(messages) is None:
        for place, message in enumerate(messages):
            if is_summary(message) and (quotes := message.additional_kwargs.get("quotes")):
                return [*messages[:place], HumanMessage(quotes[-1]), *messages[place + 1 :]]
    return messages


async def changes(tool: BaseTool, channel: Channel) -> bool:
    """What the tool says, or else what the model makes of its description. That is asked once, and kept."""
    if (reads := only_reads(tool)) is not None:
        return not reads
    if kind_of(tool) in ("built-in", "internal"):
        return False
    opening = f"{KIND_EXAMPLES}{tool.name}: {' '.join(tool.description.split())[:300]} ->"
    digest = hashlib.sha256(f"{channel.endpoint.model}\n{opening}".encode(errors="replace")).hexdigest()
    file = paths.cache_folder() / "tool-kinds" / digest[:32]
    with suppress(OSError):
        return file.read_bytes() != b"read"
    kind = await server.choose([Part("user", KIND)], ["read", "write"], channel, opening)
    if kind in ("read", "write"):
        with suppress(OSError):
            (make_private(file.parent) / file.name).write_bytes(kind.encode())
    return kind != "read"


async def _only_a_question(request: str, channel: Channel) -> str:
    if len(request) < _LONGEST and request.rstrip().endswith(("?", "？")):
        opening = f"{WISH_EXAMPLES}{' '.join(request.split())} ->"
        if await server.choose([Part("user", WISH)], ["read", "write"], channel, opening) == "read":
            return "you asked a question, and this changes something"
    return ""


async def _mismatch(call: ToolCall, tool: BaseTool, messages: Sequence[BaseMessage], channel: Channel) -> str:
    """The model judges the call apart from its own Thoughts. A request such as "yes, do it" needs the turn before."""
    *before, start = [n for n, message in enumerate(messages) if is_question(message)][-2:]
    recent = messages[before[0] if before else start :]
    results = results_in(recent)
    known = [(each, results[each["id"]]) for each in calls_in(recent) if each["id"] in results]
    lines = [f"Earlier: {text_of(m)}" for m in (messages[before[0]], messages[start - 1])] if before else []
    lines += [f"Request: {text_of(messages[start])}"]
    lines += [f"Known: {call_text(c)} = {text_of(r)}" for c, r in known if r.status != "error"][-_MOST_RESULTS:]
    lines += [f"Call: {call_text(call)}  # {tool.description}", "Check: asked"]
    case = "\n".join(" ".join(line.split())[: None if line.startswith("Request") else _LONGEST] for line in lines)
    verdict = await server.choose([Part("user", CHECK)], ["yes", "no"], channel, CHECK_EXAMPLES + case, reasons=True)
    return "" if verdict == "yes" else _NOT_ASKED


def _made_before(call: ToolCall, turn: Sequence[BaseMessage]) -> str:
    """It may be "on, off, and on again", or an order that is placed twice."""
    done = {key for key, result in results_in(turn).items() if result.status != "error"}
    is_done = any(each["id"] in done and call_text(each) == call_text(call) for each in calls_in(turn))
    return "the same change has been made once already" if is_done else ""


def _replaced_value(call: ToolCall, turn: Sequence[BaseMessage]) -> str:
    """Notices a second try in which a value of the user's has become one that no other tool gave."""
    request = text_of(turn[0])
    tries = [each for each in calls_in(turn) if each["name"] == call["name"]]
    own = {each["id"] for each in tries}
    given = "\n".join(text_of(m) for m in turn if is_question(m) or (is_result(m) and m.tool_call_id not in own))
    for each in tries:
        for name, old in each["args"].items():
            if name in call["args"] and occurs(old, request) and not occurs(new := call["args"][name], given):
                return f"you said {old}, and this has {new}"
    return ""
