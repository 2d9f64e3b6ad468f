"""/inspect."""

from agentcli.errors import AgentError
from agentcli.repl.chat import Chat
from agentcli.secrets import mask


async def inspect(chat: Chat, argument: str) -> None:
    if not (exchanges := chat.agent.tally.exchanges):
        raise AgentError("No request has been sent yet. Ask a question first.")
    chat.say(mask("\n\n".join(each.describe() for each in exchanges), chat.agent.settings.secrets))
