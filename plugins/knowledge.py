"""Searches the documents that `agentcli index` has read."""

from agentcli.plugin import Context, Excerpt, tool


@tool(changes=False)
def search_knowledge(query: str, ctx: Context) -> str:
    """Search the user's documents, such as policies, manuals and notes. Cite the file in your answer."""
    found = ctx.search_documents(query, ctx.config["results"])
    parts = [f"[{number}] {_source(each, ctx)}\n{each.text}" for number, each in enumerate(found.excerpts, 1)]
    parts = parts or ["No passage matches. Try other words, or the documents' own language."]
    return "\n\n".join([*parts, *(f"[{note}]" for note in found.notes)])


def _source(excerpt: Excerpt, ctx: Context) -> str:
    path = excerpt.path.relative_to(ctx.folder) if excerpt.path.is_relative_to(ctx.folder) else excerpt.path
    name = path.as_posix().encode(errors="surrogateescape").decode(errors="replace")  # a name may be any bytes
    return f"{name}, {excerpt.place}" if excerpt.place else name
