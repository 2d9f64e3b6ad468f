"""Runs the client scenarios of MCP's conformance suite against agentcli, on loopback. It needs Node 22 or later.

    npm install --prefix DIR @modelcontextprotocol/conformance@0.1.16
    python benchmarks/conformance.py DIR/node_modules/.bin/conformance [SCENARIO]...

The suite starts this file again as its client. That writes an mcp.json, and calls each of the server's tools through
`Agent`, as a user who says yes to each question. A script that follows redirects stands in for the browser.
"""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

BROWSER = f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n"
# The suite's fixed client id. It is only compared, never fetched.
METADATA_URL = "https://conformance-test.local/client-metadata.json"


def oauth_options() -> dict[str, object]:
    """What a user would copy into mcp.json from the server's own instructions."""
    scenario, given = os.environ["MCP_CONFORMANCE_SCENARIO"], json.loads(os.getenv("MCP_CONFORMANCE_CONTEXT", "{}"))
    names = {"client_id": "clientId", "client_secret": "clientSecret"}
    names |= {"private_key_pem": "privateKey", "signing_algorithm": "algorithm"}
    options = {ours: given[theirs] for theirs, ours in names.items() if theirs in given}
    options |= {"grant": "client_credentials"} if "client-credentials" in scenario else {}
    options |= {"checkIssuer": False} if "metadata-backcompat" in scenario else {}  # as agentcli's error suggests
    return options | ({"clientMetadataUrl": METADATA_URL} if "cimd" in scenario else {})


async def be_client(url: str, home: Path) -> None:
    (browser := home / "browser").write_text(BROWSER)
    browser.chmod(0o700)
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"suite": {"url": url, "oauth": oauth_options()}}}))
    (home / "config.toml").write_text("[mcp]\nwait_seconds = 60.0")
    os.environ |= {"AGENTCLI_HOME": str(home), "BROWSER": str(browser)}
    from agentcli import Agent

    async def show(events) -> None:
        async for event in events:
            print(event.to_json(), file=sys.stderr)

    async with Agent(home, approve=lambda _: True) as agent:
        await show(agent.run(lambda _: agent.mcp.start()))
        for name, (_, schema, _) in agent.mcp.described().items():
            await show(agent.call(name, dict.fromkeys(schema.get("required", ()), 1)))


def main(suite: str, scenarios: list[str]) -> None:
    listed = subprocess.run([suite, "list", "--client"], capture_output=True, text=True, check=True).stdout
    scenarios, passed = scenarios or re.findall(r"^ +- (\S+)", listed, re.M), 0
    client = shlex.join([sys.executable, "-P", os.path.abspath(__file__), "--client"])  # or `mcp` is the file beside it
    for scenario in scenarios:
        command = [suite, "client", "--command", client, "--scenario", scenario, "--timeout", "120000"]
        with tempfile.TemporaryDirectory() as folder:
            ran = subprocess.run(command, capture_output=True, text=True, cwd=folder)
        passed += not ran.returncode
        print("FAIL" if ran.returncode else "pass", scenario, flush=True)
        if ran.returncode:
            print(*re.findall(r".*(?:FAILURE|WARNING).*", ran.stdout + ran.stderr), sep="\n", flush=True)
    print(f"{passed} of {len(scenarios)} scenarios pass")


if __name__ == "__main__":
    if sys.argv[1] == "--client":
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(be_client(sys.argv[2], Path(scratch)))
    else:
        main(os.path.abspath(sys.argv[1]), sys.argv[2:])
