"""Cuts long results in the model's copy alone, and then offers a tool that pages through the rest."""

from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, ToolMessage

from agentcli.events import Json
from agentcli.messages import is_result, results_in, text_of
from agentcli.middleware.base import Middleware, ModelHandler
from agentcli.middleware.incremental import Incremental
from agentcli.middleware.turn import TURN, Turn
from agentcli.models import tokens
from agentcli.plugin import ToolError
from agentcli.tools import make_tool

_SMALLEST_PAGE = 500


def stated_window(turn: Turn, model: BaseChatModel) -> int:
    """In tokens, as config, the server or the model's profile gives it; 0 is unknown."""
    return int(turn.settings["agentcli.context_window"] or (model.profile or {}).get("max_input_tokens") or 0)


def window_of(turn: Turn, model: BaseChatModel) -> int:
    return turn.windows.get(id(model)) or stated_window(turn, model)


@dataclass
class Pages:
    turn: Turn
    window: int

    def cut(self, message: AnyMessage) -> AnyMessage:
        if not is_result(message) or len(text := text_of(message)) <= _SMALLEST_PAGE or len(text) <= self.size(text):
            return message
        page = _page(message, 0, self.size(text))
        parts = [] if isinstance(message.content, str) else message.content
        blocks = [each for each in parts if isinstance(each, dict) and each.get("type") != "text"]
        return message.model_copy(update={"content": [{"type": "text", "text": page}, *blocks] if blocks else page})

    def size(self, text: str) -> int:
        most = self.turn.settings["agentcli.result_characters"]
        fitting = tokens.characters_within(text[:most], self.window // 5) if self.window else len(text)
        return int(min(most, max(fitting, _SMALLEST_PAGE)))


class LongResults(Middleware):
    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> ModelResponse[Any]:
        turn = TURN.get()
        pages = Pages(turn, window_of(turn, request.model))
        turn.kept(PAGER.name, list[Pages])[:] = [pages]
        key = Pages, pages.window, turn.settings["agentcli.result_characters"]
        cache = turn.conversation.cached(key, Incremental)
        if (messages := cache.map(pages.cut, request.messages)) is not request.messages:
            # The tool costs no prompt tokens until a result is cut.
            request = request.override(messages=messages, tools=[*request.tools, PAGER])
        return await handler(request)


async def _read_on(args: Json) -> str:
    turn, start = TURN.get(), args["offset"]
    if (result := results_in(turn.conversation.messages).get(args["id"])) is None:
        raise ToolError("No result has that id. Use the id that the cut result names.")
    if not 0 <= start < len(text := text_of(result)):
        raise ToolError(f"offset must be a whole number below {len(text)}.")
    pages = next(iter(turn.kept(PAGER.name, list[Pages])), Pages(turn, 0))
    # Leaves room for the closing line, or this page would be cut in its turn.
    return _page(result, start, max(1, pages.size(text[start:]) * 9 // 10 - 130))


def _page(result: ToolMessage, start: int, size: int) -> str:
    text = text_of(result)
    if (end := start + size) >= len(text):
        return text[start:]
    more = f'{PAGER.name}(id="{result.tool_call_id}", offset={end}) gives more'
    return f"{text[start:end]}\n[Cut at character {end} of {len(text)}; {more}.]"


PAGER = make_tool(
    "read_result",
    "Read more of a tool result that was cut.",
    {
        "type": "object",
        "properties": {"id": {"type": "string"}, "offset": {"type": "integer"}},
        "required": ["id", "offset"],
    },
    _read_on,
    kind="internal",
    source="built-in",
    changes=False,
)
