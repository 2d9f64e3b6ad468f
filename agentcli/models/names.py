"""Tool names as providers accept them."""

import functools
import hashlib
import re


@functools.cache
def alias(name: str) -> str:
    """It depends on the name alone, so it is the same in every request."""
    if re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}", name):
        return name
    readable = re.sub(r"[^a-zA-Z0-9_-]+", "_", name).strip("_")
    readable = (readable if readable[:1].isalpha() else f"tool_{readable}".rstrip("_"))[:56]
    return f"{readable}_{hashlib.sha256(name.encode('utf-8', 'replace')).hexdigest()[:6]}"
