import gc
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from support.model import ScriptedModel
from support.program import PROGRAM, Program

gc.set_threshold(50_000, 20, 100)  # as the CLI does, for the tests that run it in their own process


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="run the CLI with no warm helper")


@pytest.fixture(scope="session")
def warmth(request):
    """The variables that give the CLI a warm helper of the tests' own, or none."""
    if request.config.option.cold:
        yield {"AGENTCLI_WARM_SECONDS": "0"}
        return
    with tempfile.TemporaryDirectory() as folder:  # short, as a socket's path must be
        env = {"AGENTCLI_WARM_SECONDS": "60", "XDG_RUNTIME_DIR": folder}
        yield env
        subprocess.run([PROGRAM, "stop"], env=env | {"HOME": folder}, check=True, capture_output=True)


@pytest.fixture(scope="session")
def described_tools(tmp_path_factory):
    """The cache of the built-in tools' descriptions, so that not every test has to make it."""
    program = Program(tmp_path_factory.mktemp("described"), "", {})
    program("tools", "list")
    return program.home / "cache"


@pytest.fixture
def model():
    with ScriptedModel() as server:
        yield server
    assert not server.faults


@pytest.fixture
def cli(tmp_path, model, warmth, described_tools):
    program = Program(tmp_path, model.url, warmth)
    shutil.copytree(described_tools, program.home / "cache")
    yield program
    program.close()


@pytest.fixture
def here(cli, monkeypatch):
    """Puts the test's own process in `cli`'s folder and environment, for cases too many to start a process each."""
    outer = dict(os.environ)
    os.environ.clear()
    os.environ.update(cli.env)
    monkeypatch.chdir(cli.folder)
    if hub := sys.modules.get("huggingface_hub.constants"):  # set at import, so they name the developer's models
        for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE"):
            monkeypatch.setattr(hub, name, str(cli.home / name))
    yield cli
    os.environ.clear()
    os.environ.update(outer)
