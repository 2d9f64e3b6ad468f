"""Signing in to a server."""

import json
import stat
import sys

import pytest

from agentcli.agent.agent import Agent
from support.model import call, echo, say
from support.raw_mcp import text, tool
from support.servers import configure

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(cli, raw):
    """With a browser whose user agrees at once."""
    browser = cli.write(
        "browser", f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])"
    )
    browser.chmod(0o700)
    cli.env["BROWSER"] = str(browser)
    raw.scopes = {"*": "read"}
    raw.replies = {"tools/list": {"tools": [tool("whoami")]}}
    raw.replies["tools/call"] = lambda _: {"content": [text(f"you hold {list(raw.tokens)[-1]}")]}
    return raw


def test_login_refresh_and_logout(cli, model, shop):
    model.script(say("no tools"))
    assert "agentcli mcp login shop" in cli("ask", "go", "--yes").stderr and not shop.grants
    assert "Signed in" in cli("mcp", "login", "shop").stdout
    shop.tokens.clear()  # it has expired
    assert cli("tools", "call", "whoami").stdout.startswith("you hold [masked OAuth token")
    assert shop.grants == ["authorization_code", "refresh_token"]
    assert not any(b"access-token" in file.read_bytes() for file in cli.home.rglob("*") if file.is_file())
    stored = [cli.home / "secrets", *(cli.home / "secrets").iterdir()]
    assert len(stored) > 2 and not any(stat.S_IMODE(each.stat().st_mode) & 0o077 for each in stored)
    assert "Signed out" in cli("mcp", "logout", "shop").stdout and "refresh-of-access-token-2" in shop.revoked
    assert "needs a sign-in" in json.loads(cli("mcp", "list", "--json").stdout)[0]["status"]


def test_more_rights_are_named_and_can_be_given(cli, shop):
    shop.scopes["tools/call"] = "write"
    cli("mcp", "login", "shop")
    assert "mcp login shop --scope write" in cli("tools", "call", "whoami", code=1).stderr
    cli("mcp", "login", "shop", "--scope", "write")
    assert "you hold" in cli("tools", "call", "whoami").stdout


def test_a_chat_offers_the_sign_in_and_then_more_rights(cli, model, shop):
    shop.scopes["tools/call"] = "write"
    model.script(call("whoami"), lambda request: say("Finished."))
    terminal = cli.terminal("chat", columns=150)
    terminal.expect("/help")
    terminal.send("go\r")
    for question in ("a sign-in. Open your browser for that? [Y/n]", "(write). Open your browser for that? [Y/n]"):
        terminal.expect(question)
        terminal.send("\r")
    terminal.expect("Finished.")
    assert shop.calls[-1][0] == "tools/call"


def test_a_refused_sign_in_is_offered_once(shop, here, model):
    asked = []
    model.script(say("1"), say("2"))
    with Agent(approve=lambda question: asked.append(question.reason)) as agent:
        assert [agent.ask("go").text, agent.ask("go").text] == ["1", "2"]
    assert len(asked) == 1 and not shop.grants


def test_a_machine_needs_no_browser(cli, model, shop):
    options = {"grant": "client_credentials", "clientId": "robot", "clientSecret": "s3cret-0123", "scopes": "read"}
    configure(cli, shop={"url": shop.url, "oauth": options, "autoApprove": ["*"]})
    model.script(call("whoami"), echo)
    assert "masked" in cli("ask", "go").stdout and shop.grants == ["client_credentials"]
    assert "needs no sign-in" in cli("mcp", "login", "shop", code=2).stderr
    assert "Did you mean 'shop'" in cli("mcp", "login", "shpo", code=2).stderr


def test_a_header_of_ones_own_turns_oauth_off(cli, shop):
    shop.tokens["given-by-hand"] = ["read"]
    configure(cli, shop={"url": shop.url, "headers": {"Authorization": "Bearer given-by-hand"}})
    assert json.loads(cli("mcp", "list", "--json").stdout)[0]["tools"] == ["whoami"]


@pytest.mark.parametrize("client", [{}, {"clientId": "mine"}])
def test_metadata_that_names_another_issuer_is_taken_only_if_the_user_says_so(cli, shop, client):
    shop.issuer = f"{shop.root}/tenant"
    configure(cli, shop={"url": shop.url, "oauth": client})
    assert '"checkIssuer": false' in cli("mcp", "login", "shop", code=1).stderr and not shop.grants
    configure(cli, shop={"url": shop.url, "oauth": client | {"checkIssuer": False}})
    assert "Signed in" in cli("mcp", "login", "shop").stdout
