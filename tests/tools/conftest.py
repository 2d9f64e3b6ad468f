import asyncio

import pytest

from agentcli.plugins import capture
from support.bench import Bench


@pytest.fixture
def new_bench(here):
    """Each is a run of its own, in the same home."""
    capture.install()
    loop, made = asyncio.new_event_loop(), []

    def make(**options):
        made.append(Bench(loop, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()
    loop.close()


@pytest.fixture
def bench(new_bench):
    return new_bench()
