"""LangGraph's checkpointer and store, over a conversation.

The stock checkpointers store the whole state at each step. This one keeps the latest checkpoint in memory, which is all
that `interrupt()` needs, and appends only what has changed, whichever node, tool or middleware changed it.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    copy_checkpoint,
    empty_checkpoint,
)
from langgraph.errors import InvalidUpdateError
from langgraph.store.base import Op, PutOp, Result
from langgraph.store.memory import InMemoryStore

from agentcli.errors import AgentError
from agentcli.messages import is_result
from agentcli.secrets import mask_json, mask_of
from agentcli.sessions.conversation import Conversation

_STATE, _STORE, _SUBGRAPH = "state ", "store ", "subgraph {} "


class Checkpointer(BaseCheckpointSaver[int]):
    """For one run. It starts from `messages` and the conversation's values, and gives each new message to `record`.

    With `messages` None, the graph's own are no part of the conversation, but a value like any other.
    """

    def __init__(
        self,
        conversation: Conversation,
        messages: list[BaseMessage] | None,
        channels: Mapping[str, Any],
        record: Callable[[BaseMessage], None],
        secrets: dict[str, str],
    ) -> None:
        super().__init__()
        self._conversation, self._channels, self._record = conversation, channels, record
        self._secrets = secrets
        self._has_messages = messages is not None
        self._seen: list[Any] = messages or []
        self._latest: dict[str, CheckpointTuple] = {}  # by namespace, as each subgraph has its own
        self._writes: dict[str, dict[tuple[str, int], tuple[str, str, Any]]] = {}  # by checkpoint
        values = {key: value for key, value in conversation.values(_STATE, secrets).items() if key in channels}
        self._begin("", values if messages is None else values | {"messages": list(messages)})

    @property
    def state(self) -> dict[str, Any]:
        return self._latest[""].checkpoint["channel_values"]

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        namespace = config["configurable"].get("checkpoint_ns", "")
        prefix = _SUBGRAPH.format(namespace)
        if namespace not in self._latest and (values := self._conversation.values(prefix, self._secrets)):
            self._begin(namespace, values)
        if (found := self._latest.get(namespace)) is None:
            return None
        writes = list(self._writes.get(found.checkpoint["id"], {}).values())
        config = {"configurable": config["configurable"] | found.config["configurable"]}
        return found._replace(config=config, checkpoint=copy_checkpoint(found.checkpoint), pending_writes=writes)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        namespace = config["configurable"].get("checkpoint_ns", "")
        for key, value in checkpoint["channel_values"].items():
            if key not in new_versions:
                continue
            if not namespace and key == "messages" and self._has_messages:
                self._save_messages(value)
            elif not namespace and key in self._channels:
                _set(self._conversation, _STATE + key, value, self._secrets, f"The state's '{key}'")
            # A subgraph with `checkpointer=True` has no task's id in its namespace. Its inner channels are no state.
            elif namespace and ":" not in namespace and ":" not in key and not key.startswith("__"):
                _set(
                    self._conversation, _SUBGRAPH.format(namespace) + key, value, self._secrets, f"The state's '{key}'"
                )
        return self._keep(config, checkpoint, metadata)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """A result is stored as soon as its call ends, though other calls of its step may still be running."""
        kept = self._writes.setdefault(config["configurable"]["checkpoint_id"], {})
        for index, (channel, value) in enumerate(writes):
            kept[task_id, WRITES_IDX_MAP.get(channel, index)] = task_id, channel, value
        if self._has_messages and not config["configurable"].get("checkpoint_ns"):
            written = [each for key, value in writes if key == "messages" for each in _listed(value)]
            is_current = config["configurable"]["checkpoint_id"] == self._latest[""].checkpoint["id"]
            if is_current and any(isinstance(each, ToolMessage) for each in written):
                self._save_updates(list(kept.values()))
            self._save_early(written)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def aput(self, *args: Any, **more: Any) -> RunnableConfig:
        return self.put(*args, **more)

    async def aput_writes(self, *args: Any, **more: Any) -> None:
        self.put_writes(*args, **more)

    def _save_updates(self, writes: Sequence[tuple[str, str, Any]]) -> None:
        """What the calls that have ended did to the state, so that a result is never stored without its effect."""
        for key in {key for _, key, _ in writes if key in self._channels and key != "messages"}:
            with suppress(InvalidUpdateError, TypeError):  # the step's end reports it
                channel = self._channels[key]
                # A copy, since a reducer may change the value in place, and will get these writes again.
                channel = channel.from_checkpoint(deepcopy(self.state[key])) if key in self.state else deepcopy(channel)
                channel.update(deepcopy([value for _, name, value in writes if name == key]))
                if not isinstance(channel, UntrackedValue | EphemeralValue):
                    self._conversation.set_value(_STATE + key, channel.get(), self._secrets)

    def _save_early(self, written: list[Any]) -> None:
        """Results, unless their call is new too. Also what is written again, as it may have been changed in place."""
        messages = [each for each in written if isinstance(each, BaseMessage) and not isinstance(each, RemoveMessage)]
        only_results = all(is_result(each) or self._conversation.has(each) for each in messages)
        for message in messages:
            if only_results or self._conversation.has(message):
                self._record(message)

    def _save_messages(self, now: list[Any]) -> None:
        before, self._seen = self._seen, list(now)
        has_grown = now[: len(before)] == before  # quick, as Python compares identities first
        unchanged = set() if has_grown else set(map(id, before))
        messages = convert_to_messages(now[len(before) :] if has_grown else now)
        for message in messages:
            if id(message) not in unchanged and not (has_grown and self._conversation.holds(message)):
                self._record(message)
        if not has_grown:
            self._conversation.set_current(messages)

    def _begin(self, namespace: str, values: dict[str, Any]) -> None:
        first = empty_checkpoint()
        first["channel_values"], first["channel_versions"] = values, dict.fromkeys(values, 1)
        self._keep({"configurable": {"checkpoint_ns": namespace}}, first, {"source": "loop", "step": -1, "parents": {}})

    def _keep(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> RunnableConfig:
        given = config["configurable"]
        place = {"checkpoint_ns": given.get("checkpoint_ns", ""), "checkpoint_id": checkpoint["id"]}
        self._writes.pop(given.get("checkpoint_id", ""), None)
        self._latest[place["checkpoint_ns"]] = CheckpointTuple({"configurable": place}, checkpoint, metadata)
        return {"configurable": {"thread_id": given.get("thread_id"), **place}}


class ConversationStore(InMemoryStore):
    def __init__(self, conversation: Conversation, secrets: dict[str, str]) -> None:
        super().__init__()
        self._conversation, self._secrets = conversation, secrets
        items = ((self._path(key), value) for key, value in conversation.values(_STORE, secrets).items())
        super().batch([PutOp(tuple(path[:-1]), path[-1], value) for path, value in items])

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        for op in (ops := list(ops)):
            if isinstance(op, PutOp):
                key = _STORE + json.dumps(mask_json([*op.namespace, op.key], self._secrets))
                _set(self._conversation, key, op.value, self._secrets, f"The store's '{op.key}'")
        return super().batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return self.batch(ops)

    def _path(self, stored: str) -> list[str]:
        """An item's namespace and key, of which an API key may be a part."""
        path: list[str] = json.loads(stored)
        for name, value in self._secrets.items():
            path = [part.replace(mask_of(name), value) for part in path]
        return path


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _set(conversation: Conversation, key: str, value: Any, secrets: dict[str, str], name: str) -> None:
    try:
        conversation.set_value(key, value, secrets)
    except TypeError as error:
        raise AgentError(
            f"{name} cannot be stored: {error}. Use plain values, dataclasses or pydantic models."
        ) from None
