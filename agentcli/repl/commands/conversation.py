"""/show, /history, /retry, /compact, /cost and /clear."""

from typing import TYPE_CHECKING

from agentcli.errors import AgentError
from agentcli.events import Action, Observation
from agentcli.messages import calls_of, is_reply, results_in, starts_turn
from agentcli.middleware.turn import Tally
from agentcli.render import wording
from agentcli.render.listing import print_table
from agentcli.render.views import draw
from agentcli.repl.chat import Chat
from agentcli.sessions.replay import events_of

if TYPE_CHECKING:
    from langchain_core.messages import ToolCall


async def show(chat: Chat, argument: str) -> None:
    index, call = find_call(chat, argument)
    session = chat.agent.session
    step, result = session.messages[index], results_in(session.messages[index:]).get(call["id"])
    replayed = events_of([step, result] if result else [step], session.numbers)
    draw((e for e in replayed if isinstance(e, Action | Observation) and e.id == call["id"]), fold_lines=0)


async def history(chat: Chat, argument: str) -> None:
    if messages := chat.agent.session.messages:
        chat.replay(messages)
    else:
        chat.say("Nothing has been said yet.")


async def retry(chat: Chat, argument: str) -> None:
    session = chat.agent.session
    if argument:
        index, call = find_call(chat, argument)
        later = session.messages[index + 1 :]
        session.reopen(index, call["id"])
        if questions := sum(map(starts_turn, later)):
            chat.say(f"Left {wording.counted(questions, 'later turn')} out of the conversation.")
    elif (start := session.last_question()) is not None:
        session.rewind_to(start)
    else:
        raise AgentError("There is no message to answer again yet.")
    await chat.run(chat.agent.proceed(rerun=bool(argument)))


async def compact(chat: Chat, argument: str) -> None:
    await chat.run(chat.agent.compact())


async def cost(chat: Chat, argument: str) -> None:
    """A session stores the usage of its own replies. That of sub-agents and of compaction is known only in this run."""
    replies = [each for each in chat.agent.session.messages if is_reply(each) and each.usage_metadata]
    stored = Tally()
    for reply in replies:
        stored.steps += 1
        stored.add(reply)
    rows = {"Last turn": chat.tallies[-1:], "This chat": chat.tallies, "This session's replies": [stored]}
    print_table(["Of", "Steps", "Tokens in", "Tokens out", "Cost"], [_usage(*row) for row in rows.items()])


def _usage(name: str, tallies: list[Tally]) -> list[str]:
    counts = (sum(getattr(each, key) for each in tallies) for key in ("steps", "input_tokens", "output_tokens"))
    known = [each.cost for each in tallies if each.cost is not None]
    price = wording.dollars(sum(known)) + " or more" * (len(known) < len(tallies)) if known else "unknown"
    return [name, *(f"{count:,}" for count in counts), price]


async def clear(chat: Chat, argument: str) -> None:
    agent, old = chat.agent, chat.agent.session
    agent.use_session(agent.store.open(None, agent.settings.folder))
    chat.say("Started a fresh session." + f" /resume {old.name} goes back." * bool(old.messages))


def find_call(chat: Chat, argument: str) -> tuple[int, "ToolCall"]:
    """The call of that number, or with none the last, and the index of the message that holds it."""
    session = chat.agent.session
    calls = {str(session.numbers[c["id"]]): (n, c) for n, each in enumerate(session.messages) for c in calls_of(each)}
    if not calls:
        raise AgentError("No tool has been called in this session.")
    last = next(reversed(calls))
    if found := calls.get(argument.removeprefix("#") or last):
        return found
    raise AgentError(f"There is no call {argument}. Give a number from 1 to {last}.")
