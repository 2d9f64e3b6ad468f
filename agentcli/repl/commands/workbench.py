"""/call and /rerun. Neither needs a model, and neither changes the conversation."""

from agentcli import streams
from agentcli.errors import AgentError
from agentcli.events import Answer, Event, Observation
from agentcli.messages import results_in, text_of
from agentcli.render import wording
from agentcli.repl.chat import Chat
from agentcli.repl.commands.conversation import find_call
from agentcli.repl.direct_call import call_events
from agentcli.workbench.difference import difference
from agentcli.workbench.typed_arguments import from_line


async def call(chat: Chat, argument: str) -> None:
    if not argument:
        raise AgentError("Name a tool and its arguments, as in: /call calculator expression=2 + 3")
    name, *rest = argument.split(maxsplit=1)
    await chat.run(call_events(chat.agent, name, lambda schema: from_line("".join(rest), schema)))


async def rerun(chat: Chat, argument: str) -> None:
    index, made = find_call(chat, argument)
    session = chat.agent.session
    earlier, number = results_in(session.messages[index:]).get(made["id"]), session.numbers[made["id"]]

    def compare(result: Observation) -> Event:
        changes = difference(text_of(earlier) if earlier else "", result.text)
        if not changes:
            return Answer(f"The result of call {number} is the same as before.")
        if not streams.claim().out.isatty():
            return Answer(changes, literal=True)
        return Answer(f"{wording.fenced(changes, 'diff')}\n\n`/retry {number}` goes on from the new result.")

    await chat.run(call_events(chat.agent, made["name"], lambda schema: made["args"], compare))


def tool_names(chat: Chat) -> list[str]:
    return list(chat.agent.tools())
