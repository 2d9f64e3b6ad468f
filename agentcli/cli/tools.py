"""`agentcli tools`: the workbench. Only `try` needs a model."""

import json
from typing import Annotated

import typer

from agentcli import streams
from agentcli.cli.options import MODEL_FLAGS, TOOL_FLAGS, Flags, with_flags
from agentcli.errors import UsageError

app = typer.Typer(help="List, write, run and check tools.", epilog="Example: agentcli tools call calculator 2+3")

Name = Annotated[str, typer.Argument(metavar="NAME")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command("list")
@with_flags(*TOOL_FLAGS)
def list_tools(flags: Flags, as_json: AsJson = False) -> None:
    """List each tool's name, parameters, description and source.

    With --yes, plugins' own environments are built first.

    Example: agentcli tools list --plugins ./mine
    """
    from agentcli.cli.catalog import load_catalog, print_tools

    catalog = load_catalog(flags)
    specs = catalog.specs.values()
    if as_json:
        fields = ("name", "description", "parameters", "source", "location")
        _print_json([{field: getattr(spec, field) for field in fields} for spec in specs])
    else:
        print_tools(specs)
    lacking: dict[str, list[str]] = {}
    for spec, remedy in catalog.toolbox.unavailable:
        lacking.setdefault(remedy, []).append(spec.name)
    for remedy, names in lacking.items():
        _say(f"To enable {', '.join(names)}: {remedy}", aside=True)


@app.command()
@with_flags(*TOOL_FLAGS)
def show(flags: Flags, name: Name, as_json: AsJson = False) -> None:
    """Print the schema that the model sees, and its size.

    Example: agentcli tools show calculator
    """
    from agentcli.cli.catalog import load_catalog
    from agentcli.models.names import alias
    from agentcli.models.tokens import estimate

    spec = load_catalog(flags, name).find(name)
    schema = {"name": alias(spec.name), "description": spec.description, "parameters": spec.parameters}
    sent = json.dumps(schema, ensure_ascii=False)
    _print_json(schema)
    _say(f"\nSize: {len(sent):,} characters, about {estimate(sent):,} tokens at each step", aside=as_json)
    _say(f"Source: {spec.source} {spec.location}", aside=as_json)


@app.command()
@with_flags(*TOOL_FLAGS, "context", "pdb", "sandbox")
def call(
    flags: Flags,
    name: Name,
    words: Annotated[list[str] | None, typer.Argument(metavar="[PARAMETER=VALUE]...")] = None,
    args: Annotated[str | None, typer.Option(metavar="JSON", help="The arguments, as one object.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print events, one JSON object a line.")] = False,
) -> None:
    """Run one tool, with no model and no key.

    Example: agentcli tools call calculator expression="2 * (100 - 50)"
    """
    import asyncio

    from agentcli.render.views import open_view
    from agentcli.repl.direct_call import call_events
    from agentcli.repl.driver import drive
    from agentcli.workbench.typed_arguments import from_json, from_words

    given = {} if args is None else from_json(args)
    agent = flags.make_agent(may_ask=True, no_save=True)

    async def run() -> int:
        async with agent:
            view = open_view(json=as_json, fold_lines=0 if streams.claim().out.isatty() else 8)
            return await drive(call_events(agent, name, lambda schema: given | from_words(words or (), schema)), view)

    # Not asyncio.run, which would wait for threads that an abandoned call still holds.
    raise typer.Exit(asyncio.new_event_loop().run_until_complete(run()))


@app.command()
@with_flags(*TOOL_FLAGS)
def new(
    flags: Flags, name: Name, user: Annotated[bool, typer.Option("--user", help="In your own plugin folder.")] = False
) -> None:
    """Write a working tool file to start from.

    It goes in the last --plugins folder, or this project's if it is trusted, or else your own.

    Example: agentcli tools new get_weather
    """
    from agentcli.config import paths
    from agentcli.workbench.scaffold import new_tool, tool_name

    name, settings = tool_name(name), flags.settings()
    in_project = settings.trusted and not user
    default = (settings.root if in_project else paths.config_folder()) / "plugins"
    folder = flags.plugins[-1].expanduser() if flags.plugins else default
    _say(f"Made {new_tool(folder, name)}")
    if not (in_project or user or flags.plugins):
        _say("It is in your own folder, so it is offered everywhere. `agentcli init` makes this folder a project.")
    _say(f"Try it: agentcli tools call {name} text=hello times=2" + f" --plugins {folder}" * bool(flags.plugins))


@app.command()
@with_flags(*TOOL_FLAGS)
def check(
    flags: Flags,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="By default, your own tools.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find what makes models misuse a tool. Exits 1 if there is any.

    Example: agentcli tools check
    """
    from agentcli.cli.catalog import load_catalog
    from agentcli.workbench.checks import file_findings, findings, is_own

    catalog = load_catalog(flags, quiet=True)
    offered = list(catalog.specs.values())
    checked = [catalog.find(name) for name in names] if names else list(filter(is_own, offered))
    found = [] if names else file_findings(catalog.toolbox.problems, catalog.toolbox.idle_files)
    found += findings(checked, offered, catalog.toolbox.clashes)
    if as_json:
        _print_json([each._asdict() for each in found])
    else:
        for each in found:
            _say(": ".join(filter(None, each)))
    _say(f"Tools checked: {len(checked)}. Problems: {len(found) or 'none'}.", aside=as_json)
    raise typer.Exit(bool(found))


@app.command("try")
@with_flags(*dict.fromkeys((*TOOL_FLAGS, *MODEL_FLAGS, "system", "temperature", "tools", "reasoning", "agent")))
def try_question(
    flags: Flags,
    question: Annotated[list[str], typer.Argument(metavar="QUESTION")],
    times: Annotated[int, typer.Option("--times", "-n", min=1, max=1000, metavar="N", help="How often to ask.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Count which tools and arguments a model chooses, and run none.

    Example: agentcli tools try "Is it hot in Beijing?" -n 10
    """
    import asyncio

    from agentcli.render.listing import print_table
    from agentcli.repl.trial import propose
    from agentcli.workbench.trials import count

    if not (text := " ".join(question).strip()):
        raise UsageError("There is no question. Give one that your tool should answer.")
    agent = flags.make_agent(may_ask=True, no_save=True, dry_run=True)
    tries, code = asyncio.new_event_loop().run_until_complete(propose(agent, text, times))
    choices = count(tries, agent.tools())
    if as_json:
        _print_json({"tries": len(tries), "choices": [each._asdict() for each in choices]})
    elif tries:
        rows = [(c.tool, c.argument, f"{c.tries}/{len(tries)}", f"{c.tries / len(tries):.0%}") for c in choices]
        print_table(["Tool", "Argument", "Chosen", "Share"], rows)
    raise typer.Exit(code)


def _print_json(value: object) -> None:
    from agentcli.render.text import revealed

    text = json.dumps(value, ensure_ascii=False, indent=2)
    _say(text if revealed(text) == text else json.dumps(value, indent=2))


def _say(text: str, aside: bool = False) -> None:
    from agentcli.render.text import printable

    out, err = streams.claim()
    print(printable(text), file=err if aside else out, flush=True)
