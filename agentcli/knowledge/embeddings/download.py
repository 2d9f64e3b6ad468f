"""Finds a local embedding model on the disk, or fetches it from the Hugging Face hub."""

import logging
import os
from pathlib import Path

import huggingface_hub as hub

from agentcli.errors import AgentError
from agentcli.events import Emit, Progress
from agentcli.hub import download
from agentcli.knowledge.embeddings.encoder import FILES


def model_folder(name: str, emit: Emit | None) -> Path:
    """`name` is a folder or a repository. It is downloaded only with `emit` to show that on."""
    if os.path.isabs(name):
        return Path(name)
    try:
        found = [hub.try_to_load_from_cache(name, file) for file in FILES]
        if all(isinstance(path, str) for path in found):
            return Path(str(found[0])).parent
        if emit:
            hub.logging.set_verbosity(logging.ERROR)

            def report(done: int, total: int) -> None:
                if total > 20_000_000:  # the small files are there at once
                    emit(Progress(f"Downloading {name}", done, total, "bytes"))

            return download(name, FILES, report)[0].parent
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise AgentError(
            f"Cannot get the embedding model {name}: {cause}. "
            "Check that it is a multilingual sentence-transformers model, or set HF_ENDPOINT to a mirror."
        ) from None
    raise AgentError(f"The embedding model {name} is not on this machine. `agentcli index` fetches it.")
