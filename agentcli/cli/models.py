"""`agentcli models`."""

import sys
from contextlib import aclosing
from typing import TYPE_CHECKING

from agentcli.cli.options import MODEL_FLAGS, Flags, with_flags
from agentcli.errors import AgentError

if TYPE_CHECKING:
    from agentcli.config.endpoint import Endpoint
    from agentcli.config.settings import Settings


@with_flags(*MODEL_FLAGS)
def models(flags: Flags) -> None:
    """List the presets, and the models that the chosen server offers.

    Example: agentcli models --model ollama
    """
    import asyncio

    from agentcli import streams
    from agentcli.config.endpoint import resolve
    from agentcli.render.listing import print_table
    from agentcli.secrets import mask

    settings = flags.settings()
    rows = [_row(settings, name) for name in settings.table("presets")]
    rows.append(["local", ", or else ".join(settings["local.models"]), "none needed", "on this machine"])
    print_table(["Preset", "Model", "Key", "Address"], [[mask(cell, settings.secrets) for cell in row] for row in rows])
    print(f"\nPROVIDER:MODEL also works for {', '.join(settings['providers.langchain'])}.", file=streams.claim().out)
    endpoint = resolve(settings)
    if endpoint.provider == "local" or endpoint.preset["langchain"]:
        return
    try:
        names = asyncio.run(_offered(endpoint, settings))
    except AgentError as error:
        raise AgentError(mask(f"Cannot list the server's models. {error}", settings.secrets)) from None
    print(file=streams.claim().out)
    print_table([f"Offered by {endpoint.host}", ""], [[name, "in use" * (name == endpoint.model)] for name in names])
    if not names:
        print("The server lists no models.", file=sys.stderr)


def _row(settings: "Settings", name: str) -> list[str]:
    preset = settings.table("presets", name)
    variables = preset["key_variables"]
    key = next((f"{each} is set" for each in variables if settings.variable(each)), "")
    key = key or (f"needs {variables[0]}" if variables else "none needed")
    model = preset["model"] or ("you name it" if preset["langchain"] else "from the server")
    return [name, model, key, preset["base_url"] or next(iter(preset["base_url_variables"]), "")]


async def _offered(endpoint: "Endpoint", settings: "Settings") -> list[str]:
    from agentcli.models.chat import chat_model

    async with aclosing(chat_model(endpoint, settings)) as model:
        return sorted(await model.list_models())
