"""For a process that runs are forked from."""

import importlib

_MODULES = (
    "agentcli.plugins.toolbox", "agentcli.plugins.arguments", "agentcli.plugins.console",
    "agentcli.plugins.load.importing",
    "agentcli.plugins.load.scan", "agentcli.plugins.run.perform", "agentcli.plugins.run.threads",
    "agentcli.plugins.run.event_loop", "agentcli.plugins.describe.langchain_tools",
    "langchain.tools", "jsonschema", "decimal", "zoneinfo",
)  # fmt: skip


def warm_up() -> None:
    """Imports the libraries that first calls need. It runs no plugin, starts no thread and reads no setting."""
    for name in _MODULES:
        importlib.import_module(name)
    from langchain_core.tools import tool

    from agentcli.plugins.describe.langchain_tools import from_langchain

    # LangChain and pydantic import and build more of themselves for the first tool that they see.
    from_langchain(tool("sample", description="A sample.")(lambda text: text))
