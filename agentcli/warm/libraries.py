"""What the helper loads before it forks. None of it may keep anything of the environment, or start a thread."""

from contextlib import suppress
from importlib import import_module

_MODULES = (
    "agentcli.cli.ask", "agentcli.cli.project", "agentcli.agent.agent", "agentcli.agent.team",
    "agentcli.repl.attachments", "agentcli.repl.driver", "agentcli.repl.questions",
    "agentcli.models.prices", "agentcli.models.protocols.native", "agentcli.models.protocols.react",
    "agentcli.cli.main", "typer._click.decorators", "chardet", "dotenv", "platformdirs",
    "httpcore2", "anyio._backends._asyncio", "langchain_core.tracers.context", "langchain_core.tracers.run_collector",
    "langchain_core.tracers.stdout", "langchain_core.messages.block_translators.langchain_v0", "genai_prices.data",
    "agentcli.mcp.convert", "ctypes", "agentcli.plugins.tool", "agentcli.plugins.importing", "agentcli.plugins.scan",
    "langchain.tools", "jsonschema", "decimal", "zoneinfo",
)  # fmt: skip


def load_libraries() -> None:
    for name in _MODULES:
        with suppress(ModuleNotFoundError):  # a library's inner modules may move; a run then imports them itself
            import_module(name)
    from langchain_core.tools import tool

    from agentcli.plugins.describe import define
    from agentcli.render.live import warm_up

    warm_up()
    # LangChain and pydantic import and build more of themselves for the first tool that they see.
    define([tool("sample", description="A sample.")(lambda text: text)])
