"""/agent and /plan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agentcli.agent import planning
from agentcli.agent.roster import DEFAULT, Member
from agentcli.errors import AgentError
from agentcli.messages import calls_of, is_reply
from agentcli.render.listing import print_table

if TYPE_CHECKING:
    from agentcli.repl.chat import Chat

_NEXT = "Say what to change, or /plan go to carry it out, or /plan off to leave."


async def agent(chat: Chat, argument: str) -> None:
    await chat.preload.everything()  # a plugin may import LangChain
    roster = chat.agent.roster
    if argument:
        chat.agent.use_agent(argument)
        chat.say(f"Now talking to the agent {roster.name}.")
    elif members := chat.agent.team.members():
        print_agents(members)
        chat.say(f"\nTalking to {roster.name}. Switch with /agent NAME, and back with /agent {DEFAULT}.")
    else:
        chat.say("There are no agents. Add [agents.NAME] to config.toml.")


def agent_names(chat: Chat) -> list[str]:
    return [*chat.agent.roster.members, DEFAULT]


def print_agents(members: Sequence[Member]) -> None:
    rows = [(m.name, m.description, m.url or m.model, ", ".join(m.tools), ", ".join(m.agents)) for m in members]
    print_table(["Agent", "Description", "Model or URL", "Tools", "Calls"], rows)


async def plan(chat: Chat, argument: str) -> None:
    roster, word = chat.agent.roster, argument.lower()
    if word == "go":
        await _carry_out(chat)
    elif word == "off" or (roster.planning and not word):
        roster.planning = False
        chat.say("Left plan mode.")
    else:
        roster.planning = True
        chat.say("Plan mode: the model can only read, and ends with a plan for you to approve.")
        if word not in ("", "on"):
            await chat.send_with_files(argument)


def plan_words(chat: Chat) -> list[str]:
    return ["go", "off"]


async def offer(chat: Chat) -> None:
    """After an answer in plan mode. --yes does not answer this, as the user asked to see the plan first."""
    from agentcli.repl.questions import confirm_async

    try:
        approved = chat.agent.options.interactive and await confirm_async("Carry out this plan?", default=False)
    except KeyboardInterrupt:
        approved = False
    if approved:
        await _carry_out(chat)
    else:
        chat.say(_NEXT)


async def _carry_out(chat: Chat) -> None:
    roster, messages = chat.agent.roster, chat.agent.session.messages
    if not (roster.planning and messages and is_reply(messages[-1]) and not calls_of(messages[-1])):
        raise AgentError("There is no plan to carry out. Ask for one with /plan TASK.")
    roster.planning, roster.follows_plan = False, True
    has_checklist = planning.NAME in chat.agent.tools()
    await chat.send(planning.APPROVED + planning.KEEP_CHECKLIST * has_checklist)
