"""Adds what the user has typed during the turn to the conversation, before the model's next step."""

from typing import Any

from agentcli.events import Question
from agentcli.messages import question
from agentcli.middleware.base import Middleware
from agentcli.middleware.masking import masked
from agentcli.middleware.turn import TURN


class Steering(Middleware):
    """A node and no wrapper, so that the hooks of a user's middleware, which may redact it, find it in the state."""

    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        turn = TURN.get(None)
        if not turn or not turn.inbox or turn.depth or turn.only_compacts:  # it is for the leader's next step
            return None
        message = masked(question("\n\n".join(turn.inbox)), turn.secrets)
        message.additional_kwargs["steering"] = True
        turn.conversation.put(message)
        turn.inbox.clear()
        turn.emit(Question(message.text))
        return {"messages": [message]}

    async def abefore_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return self.before_model(state, runtime)
