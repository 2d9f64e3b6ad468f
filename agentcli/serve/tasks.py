"""An A2A server's tasks. The SDK's store answers from memory, and a file brings them back after a restart."""

from pathlib import Path
from typing import Self

from a2a import types
from a2a.helpers import new_text_part
from a2a.server.context import ServerCallContext
from a2a.server.tasks import InMemoryTaskStore
from a2a.utils.errors import InvalidParamsError

from agentcli.database import Database, Format

_MOST_TASKS = 1000  # that can still be fetched
_SCHEMA = "CREATE TABLE tasks (owner TEXT NOT NULL, id TEXT NOT NULL, task BLOB NOT NULL, PRIMARY KEY (owner, id));"
_FORMAT = Format(int.from_bytes(b"agct"), 1, _SCHEMA, "Move or rename it to start over.")
_UNDER_WAY = (types.TaskState.TASK_STATE_SUBMITTED, types.TaskState.TASK_STATE_WORKING)
_CUT_SHORT = "The server stopped during this task. Its calls may or may not have taken effect."


class StoredTasks(InMemoryTaskStore):
    def __init__(self, path: Path) -> None:
        super().__init__(_owner_of)
        self._database = Database(path, _FORMAT)
        self._states: dict[tuple[str, str], int] = {}  # as stored, oldest first

    @classmethod
    async def open(cls, path: Path) -> Self:
        tasks = cls(path)
        for owner, data in tasks._database.rows("SELECT owner, task FROM tasks ORDER BY rowid"):
            task = types.Task.FromString(data)
            if task.status.state in _UNDER_WAY:
                message = types.Message(message_id=task.id, role="ROLE_AGENT", parts=[new_text_part(_CUT_SHORT)])
                task.status.CopyFrom(types.TaskStatus(state="TASK_STATE_FAILED", message=message))
            tasks._states[owner, task.id] = task.status.state
            await tasks.save(task, _context_of(owner))
        return tasks

    async def save(self, task: types.Task, context: ServerCallContext) -> None:
        """The file is written only when a task's state changes, and not for each piece of streamed text."""
        key = _owner_of(context), task.id
        if self._states.get(key) != task.status.state:
            self._states[key] = task.status.state
            finished = (each for each, state in self._states.items() if state not in _UNDER_WAY)
            oldest = next(finished, None) if len(self._states) > _MOST_TASKS else None
            with self._database.transaction() as connection:
                connection.execute("REPLACE INTO tasks VALUES (?, ?, ?)", [*key, task.SerializeToString()])
                connection.execute("DELETE FROM tasks WHERE (owner, id) = (?, ?)", oldest or (None, None))
            if oldest:
                del self._states[oldest]
                await self.delete(oldest[1], _context_of(oldest[0]))
        await super().save(task, context)

    async def list(self, params: types.ListTasksRequest, context: ServerCallContext) -> types.ListTasksResponse:
        # Callers may share a token, and a list of everything would hand each the others' conversations.
        if not params.context_id:
            raise InvalidParamsError("Give a contextId: tasks are listed for one conversation at a time.")
        return await super().list(params, context)


def _owner_of(context: ServerCallContext) -> str:
    return context.state.get("owner") or context.user.user_name


def _context_of(owner: str) -> ServerCallContext:
    return ServerCallContext(state={"owner": owner})
