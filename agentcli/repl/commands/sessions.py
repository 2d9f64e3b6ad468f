"""/sessions, /resume, /fork, /undo and /export."""

import re
from typing import TYPE_CHECKING

from agentcli.errors import AgentError
from agentcli.messages import text_of
from agentcli.plugin import resolve_path
from agentcli.render.listing import print_table
from agentcli.render.text import one_line
from agentcli.sessions import export as exports
from agentcli.sessions.overview import overviews, table_of

if TYPE_CHECKING:
    from agentcli.repl.chat import Chat

_LISTED = 20


async def sessions(chat: "Chat", argument: str) -> None:
    if found := overviews(chat.agent.store, _LISTED, argument or None):
        print_table(*table_of(found, argument))
    else:
        chat.say("No session has those words." if argument else "There are no sessions yet.")
    chat.say(f"This session is '{chat.agent.session.name}'.")


async def resume(chat: "Chat", argument: str) -> None:
    agent = chat.agent
    store, settings = agent.store, agent.settings
    session = (
        store.existing(argument, settings.folder) if argument else store.latest(settings.folder, agent.session.name)
    )
    if session is None:
        raise AgentError("No other session was used in this folder. Name one of those in /sessions.")
    agent.use_session(session)
    agent.resume_agent()
    chat.replay(session.messages[session.last_question() or 0 :])
    chat.say(f"Resumed '{session.name}'. /history draws all {len(session.messages)} messages.")


async def fork(chat: "Chat", argument: str) -> None:
    original = chat.agent.session
    chat.agent.use_session(chat.agent.store.fork(original, argument or None))
    chat.say(f"Now in the fork '{chat.agent.session.name}'. /resume {original.name} goes back.")


async def undo(chat: "Chat", argument: str) -> None:
    if argument:
        raise AgentError("/undo takes back one turn, and has no argument. Repeat it to go further.")
    question, files, unrecorded = chat.agent.session.undo()
    chat.agent.forget_seen()
    text, folder = one_line(text_of(question)), chat.agent.settings.folder
    chat.say(f"Took back: {text[:60]}{'…' * (len(text) > 60)}")
    for path, outcome in files:
        chat.say(f"{path.relative_to(folder) if path.is_relative_to(folder) else path}: {outcome}")
    if unrecorded:
        chat.say(f"Not undone: any changes made by {', '.join(unrecorded)} remain.")


async def export(chat: "Chat", argument: str) -> None:
    session = chat.agent.session
    if not session.messages:
        raise AgentError("There is nothing to export yet.")
    stem = re.sub(r"[^\w-]+", "-", session.name)[:60]
    if (ending := argument or "md") in ("md", "markdown", "jsonl", "html"):
        argument = f"{stem}.{ending}"
    file = resolve_path(chat.agent.settings.folder, argument.strip("'\""))
    exports.write(exports.render(session, exports.format_of(None, file)), file)
    chat.say(f"Wrote {file}")


def session_names(chat: "Chat") -> list[str]:
    return chat.agent.store.names()
