"""The slash commands. Each is `async def name(chat, argument) -> None`, in a module that is imported on first use.

A command may raise `AgentError`, which is shown and ends nothing. A row of `COMPLETIONS` names a function
`(chat) -> Iterable[str]` that gives the words which Tab offers as that command's argument.
"""

import importlib
from typing import Any

# Name: "module:function" in this package, usage, help.
COMMANDS: dict[str, tuple[str, str, str]] = {
    "help": ("basics:show_help", "/help", "Show the commands and keys"),
    "tools": ("basics:tools", "/tools", "List the available tools"),
    "call": ("workbench:call", "/call NAME a=1", "Run a tool yourself, with no model"),
    "rerun": ("workbench:rerun", "/rerun [N]", "Repeat call N on the current code, and show the difference"),
    "save-test": ("testing:save_test", "/save-test [NAME]", "Save this conversation as a case for `agentcli test`"),
    "model": ("basics:model", "/model [NAME]", "Show the model and the presets, or switch"),
    "agent": ("agents:agent", "/agent [NAME]", "List the agents, or talk to another"),
    "plan": ("agents:plan", "/plan [TASK|go|off]", "Plan with tools that only read, then approve the plan"),
    "skills": ("markdown:skills", "/skills", "List the skills"),
    "mcp": ("mcp:mcp", "/mcp [login NAME]", "List the MCP servers' prompts and resources, or sign in"),
    "show": ("conversation:show", "/show [N]", "Print call N and its complete result"),
    "history": ("conversation:history", "/history", "Draw the conversation so far"),
    "retry": ("conversation:retry", "/retry [N]", "Answer the last message again, or continue from call N"),
    "compact": ("conversation:compact", "/compact", "Summarise the conversation to free context"),
    "diff": ("changes:diff", "/diff", "Show what has changed in the files"),
    "cost": ("conversation:cost", "/cost", "Show the tokens used, and their cost"),
    "undo": ("sessions:undo", "/undo", "Undo the last turn, and restore the files it changed"),
    "sessions": ("sessions:sessions", "/sessions [WORDS]", "List the stored sessions, or search them"),
    "resume": ("sessions:resume", "/resume [NAME]", "Switch to a session, or to this folder's last one"),
    "fork": ("sessions:fork", "/fork [NAME]", "Continue in a copy of this session"),
    "export": ("sessions:export", "/export [FILE]", "Write this session as .md, .jsonl or .html"),
    "memory": ("memory:memory", "/memory", "Show what is remembered across sessions"),
    "inspect": ("inspect:inspect", "/inspect", "Show the last request and reply, with keys masked"),
    "clear": ("conversation:clear", "/clear", "Start a fresh session"),
    "exit": ("basics:leave", "/exit", "Leave the chat"),
}

COMPLETIONS: dict[str, str] = {
    "call": "workbench:tool_names",
    "model": "basics:model_names",
    "agent": "agents:agent_names",
    "plan": "agents:plan_words",
    "resume": "sessions:session_names",
}


def load(target: str) -> Any:
    """The function that a row names."""
    module, _, function = target.partition(":")
    return getattr(importlib.import_module(f"{__name__}.{module}"), function)
