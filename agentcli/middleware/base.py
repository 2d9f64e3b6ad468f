"""What our middleware share, and how a middleware that is written one way, async or blocking, runs both ways."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent import futures
from itertools import groupby
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command

from agentcli.loops import in_thread, run_sync
from agentcli.messages import is_reply

AnyMiddleware = AgentMiddleware[Any, Any, Any]
ModelHandler = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
ToolResult = ToolMessage | Command[Any]
ToolHandler = Callable[[ToolCallRequest], Awaitable[ToolResult]]

_WRAPS = ("wrap_model_call", "wrap_tool_call")
_NODES = ("before_agent", "before_model", "after_model", "after_agent")


class Middleware(AgentMiddleware[Any, Any, Any]):
    """Ours. One graph serves many turns at once, so whatever belongs to a turn is kept in `TURN`."""


class Stack(Middleware):
    """Several of ours as one, the first being the outermost. Only one of them may return a `Command` for a model call.

    LangChain's tracing costs each hook two trips to a thread, even when it is off, so fewer hooks make a step quicker.
    It also gives the blocking hooks that `graph.invoke` needs.
    """

    def __init__(self, *parts: AnyMiddleware) -> None:
        self._name = "agentcli." + "+".join(type(part).__name__ for part in parts)  # a user's may have any plain name
        self._hooks = {
            hook: [getattr(part, hook) for part in reversed(parts) if _overrides(type(part), hook)]
            for hook in ("awrap_model_call", "awrap_tool_call")
        }

    @property
    def name(self) -> str:
        return self._name

    async def awrap_model_call(self, request: ModelRequest[Any], handler: ModelHandler) -> Any:
        return await self._through("awrap_model_call", handler)(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> Any:
        return await self._through("awrap_tool_call", handler)(request)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return run_sync(self.awrap_model_call(request, lambda changed: in_thread(lambda: handler(changed))))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return run_sync(self.awrap_tool_call(request, lambda changed: in_thread(lambda: handler(changed))))

    def _through(self, hook: str, handler: Callable[[Any], Any]) -> Callable[[Any], Any]:
        for wrap in self._hooks[hook]:
            handler = functools.partial(wrap, handler=handler)
        return handler


def stacked(middleware: Iterable[AnyMiddleware]) -> Iterator[AnyMiddleware]:
    """Those of ours that follow each other become one."""
    for is_ours, group in groupby(middleware, lambda each: isinstance(each, Middleware)):
        parts = list(group)
        yield from [Stack(*parts)] if is_ours else parts


def reply_in(response: Any) -> AIMessage:
    """Of a `ModelResponse`, or of one that also has a `Command`."""
    return next(filter(is_reply, getattr(response, "model_response", response).result))


class Callback(BaseCallbackHandler):
    """Ours. They hear only of models and tools."""

    ignore_chain = True

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        """Without this, LangChain writes out the whole conversation as one text, for `on_llm_start`."""


def with_async_hooks(middleware: AnyMiddleware) -> AnyMiddleware:
    """A user's middleware, whose blocking hooks run in threads. It shares its attributes with the one given."""
    kind = type(middleware)
    own = {name for hook in (*_WRAPS, *_NODES) for name in (hook, f"a{hook}") if _overrides(kind, name)}
    added = {
        f"a{hook}": (_async_wrap if hook in _WRAPS else _async_node)(getattr(middleware, hook))
        for hook in (*_WRAPS, *_NODES)
        if hook in own and f"a{hook}" not in own
    }
    if not added:
        return middleware
    adapted: AnyMiddleware = object.__new__(type(kind.__name__, (kind,), added))
    adapted.__dict__ = middleware.__dict__
    return adapted


def _overrides(kind: type, hook: str) -> bool:
    return getattr(kind, hook) is not getattr(AgentMiddleware, hook)


def _async_node(hook: Callable[..., Any]) -> Callable[..., Any]:
    async def node(self: AnyMiddleware, state: Any, **injected: Any) -> Any:  # what the blocking hook's signature names
        return await in_thread(lambda: hook(state, **injected))

    return node


def _async_wrap(hook: Callable[..., Any]) -> Callable[..., Any]:
    async def wrap(self: AnyMiddleware, request: Any, handler: Callable[[Any], Any]) -> Any:
        loop, started, is_over = asyncio.get_running_loop(), list[futures.Future[Any]](), False

        def blocking_handler(changed: Any) -> Any:
            if not is_over:
                started.append(future := asyncio.run_coroutine_threadsafe(handler(changed), loop))
                try:
                    return future.result()
                except futures.CancelledError:
                    pass
            raise asyncio.CancelledError  # which the hook's `except Exception` does not catch

        try:
            return await in_thread(lambda: hook(request, blocking_handler))
        finally:
            is_over = True
            for future in started:
                future.cancel()

    return wrap
