import pytest

from support.raw_mcp import RawServer
from support.servers import configure


@pytest.fixture
def raw(cli):
    """The server "shop", whose tools need no approval."""
    with RawServer() as server:
        configure(cli, shop={"url": server.url, "autoApprove": ["*"]})
        yield server
