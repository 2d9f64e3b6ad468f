"""Long-term memory: a Markdown list, in a file that the user can edit, which every conversation starts with."""

from collections.abc import Callable
from pathlib import Path

from agentcli.plugin import Context, Diff, ToolError, decode, encode_like, tool

_LARGEST = 20_000  # characters; all of it goes into every request


def _file(ctx: Context) -> Path:
    return ctx.path(str(ctx.config_folder / "memory.md"))


def _load(ctx: Context) -> tuple[bytes, list[str]]:
    try:
        data = _file(ctx).read_bytes() if _file(ctx).exists() else b""
        return data, decode(data).splitlines(keepends=True)
    except (OSError, ToolError) as error:
        raise ToolError(f"Cannot read {_file(ctx)}: {error}.") from None


def _fact_in(line: str) -> str:
    return " ".join(line.split()).removeprefix("- ").removeprefix("* ")


def _adding(lines: list[str], fact: str, ctx: Context) -> list[str]:
    if not (fact := _fact_in(fact)):
        raise ToolError("Give the fact to remember.")
    if ctx.mask(fact) != fact:
        raise ToolError("That holds a key, which is never stored. Keys belong in .env.")
    if fact in map(_fact_in, lines):
        return lines
    if sum(map(len, lines)) + len(fact) > _LARGEST:
        raise ToolError(f"The memory is limited to {_LARGEST:,} characters. Forget something first.")
    end = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    return [*lines, end * bool(lines and not lines[-1].endswith(("\n", "\r"))) + f"- {fact}{end}"]


def _removing(lines: list[str], fact: str) -> list[str]:
    wanted = _fact_in(fact).casefold()
    found = [line for line in lines if wanted and wanted in _fact_in(line).casefold()]
    found = [line for line in found if _fact_in(line).casefold() == wanted] or found
    if not found:
        raise ToolError("No remembered line has those words.")
    if len(set(map(_fact_in, found))) > 1:
        raise ToolError(f"Several lines have those words. Give one whole:\n{''.join(found)}")
    return [line for line in lines if line not in found]


def _preview(ctx: Context, change: Callable[[list[str]], list[str]]) -> Diff:
    after = change(before := _load(ctx)[1])
    lines = [f"-{line.strip()}" for line in before if line not in after]
    lines += [f"+{line.strip()}" for line in after if line not in before]
    return Diff("\n".join([f"--- {_file(ctx)}", f"+++ {_file(ctx)}", "@@ @@", *lines, ""]))


def _change(ctx: Context, change: Callable[[list[str]], list[str]]) -> None:
    from filelock import FileLock

    ctx.data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(ctx.data_folder / "memory.lock", timeout=30):  # other chats write here too
        data, lines = _load(ctx)
        ctx.save(_file(ctx), encode_like("".join(change(lines)), data))


def _preview_remember(ctx: Context, fact: str) -> Diff:
    return _preview(ctx, lambda lines: _adding(lines, fact, ctx))


def _preview_forget(ctx: Context, fact: str) -> Diff | None:
    try:
        return _preview(ctx, lambda lines: _removing(lines, fact))
    except ToolError:  # it tells what the memory holds, so the model gets it only once the call is approved
        return None


@tool(changes=True, approval=True, preview=_preview_remember)
def remember(ctx: Context, fact: str) -> str:
    """Save one lasting fact or preference for future conversations, when the user asks you to."""
    _change(ctx, lambda lines: _adding(lines, fact, ctx))
    return "Remembered."


@tool(changes=True, approval=True, preview=_preview_forget)
def forget(ctx: Context, fact: str) -> str:
    """Remove the saved fact that has these words."""
    _change(ctx, lambda lines: _removing(lines, fact))
    return "Forgotten."
