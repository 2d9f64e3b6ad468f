"""A terminal chat agent that runs the Python tools you drop in a folder."""

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from agentcli.agent.agent import Agent
    from agentcli.errors import AgentError
    from agentcli.plugins.toolbox import load_tools

__version__ = "0.2.0"
__all__ = ["Agent", "AgentError", "load_tools"]

_HOMES = {"Agent": "agent.agent", "AgentError": "errors", "load_tools": "plugins.toolbox"}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'agentcli' has no attribute '{name}'")
    return getattr(import_module(f"agentcli.{_HOMES[name]}"), name)
