"""For a process that runs are forked from."""

import importlib

_MODULES = (
    "agentcli.plugins.toolbox", "agentcli.plugins.tool", "agentcli.plugins.importing", "agentcli.plugins.scan",
    "langchain.tools", "jsonschema", "decimal", "zoneinfo",
)  # fmt: skip


def warm_up() -> None:
    """Imports the libraries that first calls need. It runs no plugin, starts no thread and reads no setting."""
    for name in _MODULES:
        importlib.import_module(name)
    from langchain_core.tools import tool

    from agentcli.plugins.describe import define

    # LangChain and pydantic import and build more of themselves for the first tool that they see.
    define([tool("sample", description="A sample.")(lambda text: text)])
