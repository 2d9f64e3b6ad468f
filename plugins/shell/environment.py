"""What a command inherits: the user's own environment, without keys and without what the .env files set."""

import os
import re

from agentcli.plugin import Context

# These would make bash run something other than the command that was judged.
_BASH_SETTINGS = ("BASH_ENV", "BASHOPTS", "SHELLOPTS", "CDPATH", "GLOBIGNORE", "POSIXLY_CORRECT")
# Nobody can answer an editor or a pager. The text is accepted as it is, which `git rebase --continue` needs.
_STAND_INS = {"EDITOR": "true", "VISUAL": "true", "PAGER": "cat"}
_GIT_EDITOR = "echo '[There is no editor here, so the text stays as it is. Give a message with -m.]' >&2; :"


def environment(ctx: Context) -> dict[str, str]:
    withheld = {*_withheld(ctx), *_BASH_SETTINGS}
    kept = {
        name: value
        for name, value in (ctx.dotenv | dict(os.environ)).items()
        if name not in withheld and not name.startswith("BASH_FUNC_")
    }
    names = (*kept, *_STAND_INS, "GIT_PAGER", "MANPAGER", "HGEDITOR")  # the last beat their programs' config files
    kept |= {name: program for name in names for ending, program in _STAND_INS.items() if name.endswith(ending)}
    git = {"GIT_EDITOR": _GIT_EDITOR, "GIT_SEQUENCE_EDITOR": _GIT_EDITOR, "GIT_TERMINAL_PROMPT": "0"}
    if os.name == "nt":  # where Python fails to print what the code page lacks
        kept.setdefault("PYTHONIOENCODING", "utf-8")
    return kept | git | {"PWD": str(ctx.folder)}


def withheld_note(ctx: Context, command: str, output: str, failed: bool) -> str:
    """Names a withheld variable where it is mentioned, and the others at the first failure, which they may explain."""
    withheld = _withheld(ctx)
    if failed:
        names = withheld & set(re.findall(r"\w+", f"{command} {output}", re.A))
        told = ctx.state.setdefault("seen.withheld", set())
        names |= {name for name in withheld - told if not name.startswith("AGENTCLI_")}
        told |= names
    else:  # the user's own shell lacks those of .env too, so a success without them is no surprise
        names = (withheld - ctx.dotenv.keys()) & set(re.findall(r"\w+", command, re.A))
    if not names:
        return ""
    return (
        f"\n[Withheld from commands, because they are keys or come from .env: {', '.join(sorted(names))}. "
        "If one is needed, the user can add it to pass_variables under [tools.shell] in config.toml.]"
    )


def _withheld(ctx: Context) -> set[str]:
    # An address with a password stays: without its proxy or package index, a program would use another one.
    keys = [value for name, value in ctx.secrets.items() if name.isidentifier()]
    return {
        name
        for name, value in (ctx.dotenv | dict(os.environ)).items()
        if ctx.dotenv.get(name) == value
        or name in ctx.secrets
        or name.upper().endswith("API_KEY")
        or (name not in ("PATH", "HOME") and any(key in value for key in keys))  # a password may name a folder too
    } - set(ctx.config["pass_variables"])
