"""Reads a file a page at a time."""

import base64

from agentcli.plugin import Context, Result, ToolError, image_type, is_binary_document, tool

from .content import document_text, lines_of, load, note_seen, text_to_show, with_plain_ends

_LARGEST_IMAGE = 10_000_000  # bytes
Blocks = list[dict[str, str]]


@tool(changes=False, reads=("path",))
def read_file(
    ctx: Context, path: str, line: int = 1, count: int = 0, column: int = 1, numbers: bool = False
) -> Result | str | Blocks:
    """Read a text, image, PDF or Office file in pages, or `count` lines from `line`. `numbers` adds line numbers."""
    file = ctx.path(path)
    data = load(file, ctx)
    if ctx.for_model and (kind := image_type(data)):
        note_seen(file, data, ctx)
        return _image(path, kind, data)
    warnings: list[str] = []
    is_document = is_binary_document(data, file.name)
    text = document_text(file, data, ctx, warnings) if is_document else text_to_show(file, data, warnings.append)
    text = ctx.mask(with_plain_ends(text))
    note_seen(file, data, ctx)
    if numbers:
        text = "".join(f"{number}\t{each}" for number, each in enumerate(lines_of(text), 1))
    page = _page(ctx, path, text, line, count, column)
    if ctx.for_model:
        return Result("\n".join([page, *(f"[{each}]" for each in warnings)]), summary=_summary(text, page, warnings))
    ctx.write(" ".join(warnings))
    return page


def _image(path: str, kind: str, data: bytes) -> Blocks:
    if len(data) > _LARGEST_IMAGE:
        raise ToolError(f"{path} is an image of over {_LARGEST_IMAGE // 10**6} MB. Scale it down first.")
    image = {"type": "image", "base64": base64.b64encode(data).decode(), "mime_type": kind}
    return [{"type": "text", "text": f"{path}: {kind}, {len(data):,} bytes"}, image]


def _summary(text: str, page: str, warnings: list[str]) -> str:
    total = text.count("\n") + (text[-1:] not in "\n")
    shown = page.count("\n") + (page[-1:] not in "\n]")  # a note on what follows is no line of the file
    part = f"{max(shown, 1):,} of " if shown < total else ""
    return ". ".join([f"Read {part}{total:,} line{'s' * (total != 1)}", *warnings])


def _page(ctx: Context, path: str, text: str, line: int, count: int, column: int) -> str:
    if not text:
        return "[The file is empty.]" * ctx.for_model
    total = text.count("\n") + (not text.endswith("\n"))
    line, column = max(line, 1), max(column, 1)
    if line > total:
        raise ToolError(f"{path} has only {total} lines.")
    line_start = _after(text, 0, line - 1)
    start = min(line_start + column - 1, _after(text, line_start, 1) - 1)
    wanted_end = _after(text, start, count) if count > 0 else len(text)
    if not ctx.for_model:
        return text[start:wanted_end]
    end = min(wanted_end, start + max(ctx.config["page_characters"], 1))
    if end < wanted_end:
        end = text.rfind("\n", start, end) + 1 or end
    page = text[start:end]
    if end == len(text):
        return page
    if not page.endswith("\n"):
        return f"{page}\n[Line {line} of {total} goes on. For more, use line={line}, column={end - line_start + 1}.]"
    following = line + page.count("\n")
    return f"{page}[Lines {line}-{following - 1} of {total}. For more, use line={following}.]"


def _after(text: str, start: int, lines: int) -> int:
    """The position so many line ends further on."""
    for _ in range(lines):
        if not (start := text.find("\n", start) + 1):
            return len(text)
    return start
