"""/help, /tools, /model and /exit."""

from agentcli.config import endpoint
from agentcli.errors import UsageError
from agentcli.render.listing import print_table
from agentcli.repl.chat import Chat

_KEYS = [
    ("Enter", "Send. During a turn, the model gets it at its next step"),
    ("Shift-Enter, Alt-Enter, or \\ Enter", "Start a new line"),
    ("Tab", "Complete a command or an @path"),
    ("@path", "Attach a text file or an image"),
    ("!command", "Run a shell command. Your next message takes its output along"),
    ("Up, Down, Ctrl-R", "Recall or search what you typed"),
    ("Ctrl-G", "Write the message in $EDITOR"),
    ("Esc", "Stop the turn"),
    ("Ctrl-C", "Stop the turn, or drop the line"),
    ("Ctrl-D", "Leave"),
]


async def show_help(chat: Chat, argument: str) -> None:
    print_table(["Command", "What it does"], [(usage, about) for _, usage, about in chat.commands.values()])
    chat.say()
    print_table(["Key", "What it does"], _KEYS)


async def tools(chat: Chat, argument: str) -> None:
    await chat.preload.everything()  # a plugin may import LangChain
    if not (offered := chat.agent.tools().values()):
        chat.say("No tools are on offer.")
        return
    rows = [
        (tool.name, " ".join(tool.description.partition("\n\n")[0].split()), (tool.metadata or {}).get("source", ""))
        for tool in offered
    ]
    print_table(["Tool", "Description", "Source"], rows)


async def model(chat: Chat, argument: str) -> None:
    if argument:
        await chat.preload.everything()
        chat.agent.switch_model(argument)
        chat.say(f"Now using {chat.agent.model_label}.")
        return
    print_table(["Preset", "Model", "Key"], [_preset_row(chat, name) for name in model_names(chat)])
    chat.say(f"\nUsing {chat.agent.model_label}. Switch with /model PRESET or /model PRESET:MODEL.")


async def leave(chat: Chat, argument: str) -> None:
    chat.leaving = True


def model_names(chat: Chat) -> list[str]:
    return [*chat.agent.settings.table("presets"), "local"]


def _preset_row(chat: Chat, name: str) -> tuple[str, str, str]:
    if name == "local":
        return name, "the embedded model", "not needed"
    preset = chat.agent.settings.table("presets", name)
    try:
        key = "set" if endpoint.resolve(chat.agent.settings, name).key else "not needed"
    except UsageError:
        key = "needs " + " or ".join(preset["key_variables"][:1] or ["a base_url"])
    return name, preset["model"] or "the server's first", key
