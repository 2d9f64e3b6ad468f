"""The child process that lists, downloads and converts a model. It reports on stdout, one JSON object a line."""

from __future__ import annotations

import json
import os
import re
import signal
import sys
import threading
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub.constants import ENDPOINT
from huggingface_hub.errors import HfHubHTTPError

from agentcli.errors import UsageError
from agentcli.events import Json
from agentcli.hub import download
from agentcli.models.embedded.obtain import HOSTED
from agentcli.models.embedded.source import CONVERTED, Repository

_CHECKPOINT = re.compile(r"(config|tokenizer|tokenizer_config)\.json|chat_template\.jinja|model[^/]*\.safetensors")
_LISTING_SECONDS = 30
_HUB = ENDPOINT.rpartition("@")[2]  # without any password


def plan(repository: Repository) -> Json:
    # The hub's client puts no time limit on a listing, and a blocked hub often says nothing at all.
    timer = threading.Timer(_LISTING_SECONDS, _fail, [repository, TimeoutError("it did not answer")])
    timer.daemon = True
    timer.start()
    listed = hub.list_repo_tree(repository.id, recursive=True)
    sizes = {entry.path: entry.size for entry in listed if isinstance(entry, hub.RepoFile)}
    timer.cancel()
    files = repository.pick(sizes)
    if not files and (others := sorted(name for name in sizes if name.endswith(".gguf"))):
        raise UsageError(f"{repository.id} has no '{repository.choice}'. It has: {', '.join(others[:30])}.")
    quantisation = "" if files else _quantisation(repository, sizes)
    wanted = {name: sizes[name] for name in files or filter(_CHECKPOINT.fullmatch, sizes)}
    return {"files": wanted, "bytes": sum(wanted.values()), "convert": quantisation, "hub": _HUB}


def _quantisation(repository: Repository, sizes: dict[str, int]) -> str:
    """What a repository with no GGUF file is converted to."""
    from agentcli.models.embedded.convert import family_of

    is_checkpoint = {"config.json", "tokenizer.json"} <= set(sizes) and any(n.endswith(".safetensors") for n in sizes)
    if is_checkpoint and repository.choice.upper() in ("", *CONVERTED):
        config = json.loads(Path(str(hub.hf_hub_download(repository.id, "config.json"))).read_bytes())
        if family := family_of(config):
            return repository.choice.upper() or family.quantisation
    raise UsageError(
        f"{repository.id} has no GGUF file, and only SmolLM2 and SmolLM3 checkpoints are converted, to "
        f"{' or '.join(CONVERTED)}. Name a GGUF repository, which is often called {repository.label}-GGUF."
    )


def fetch(repository: Repository, planned: Json) -> Json:
    text, total = f"Downloading {repository.label}", planned["bytes"]
    _progress(text, 0, total, "bytes")
    files = download(
        repository.id, planned["files"], lambda done, _: _progress(text, min(done, total - 1), total, "bytes")
    )
    _progress(text, total, total, "bytes")
    return {
        "file": str(_converted(repository, files[0].parent, planned["convert"]) if planned["convert"] else files[0])
    }


def _converted(repository: Repository, folder: Path, quantisation: str) -> Path:
    from agentcli.models.embedded.convert import convert

    target, text = repository.converted(quantisation), f"Converting {repository.label}"
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_suffix(".partial")
    _progress(text, 0, 100)
    with FileLock(target.with_suffix(".lock")):
        try:
            if not target.exists():
                convert(folder, partial, quantisation, lambda done, total: _progress(text, 99 * done // total, 100))
                partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    _progress(text, 100, 100)
    return target


def _progress(text: str, done: int, total: int, unit: str = "items") -> None:
    _report({"progress": {"text": text, "done": done, "total": total, "unit": unit}})


def _report(report: Json) -> None:
    print(json.dumps(report), flush=True)


def _fail(repository: Repository, error: Exception) -> None:
    refusal = next((e for e in (error, error.__cause__) if isinstance(e, HfHubHTTPError)), None)
    status = refusal.response.status_code if refusal else 0
    if isinstance(error, UsageError):
        kind, text = "usage", str(error)
    elif status in (403, 404):
        kind, text = "not served", f"{_HUB} does not serve {repository.id} ({status})."
    elif status == 401:
        kind, text = "usage", f"{_HUB} has no public model {repository.id} (401). Check the name, and HF_TOKEN."
    elif isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        kind, text = "failed", f"Cannot store {repository.id}: {error}. Set HF_HOME to a folder that has room."
    else:
        cause = f"it answered {status}" if status else str(error).strip().partition("\n")[0] or type(error).__name__
        kind = "failed"
        text = f"Cannot get {repository.id} from {_HUB}: {cause}. Try again, or set HF_ENDPOINT to a mirror. {HOSTED}"
    _report({"error": text, "kind": kind})
    os._exit(1)


def main(job: str, name: str, choice: str, planned: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that partial files are removed on the way out
    repository = Repository(name, choice)
    try:
        _report(plan(repository) if job == "plan" else fetch(repository, json.loads(planned)))
    except Exception as error:
        _fail(repository, error)


if __name__ == "__main__":
    main(*sys.argv[1:])
