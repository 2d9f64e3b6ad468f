"""The command that was left out: `agentcli` is `agentcli chat`, and `agentcli "a question"` is `agentcli ask`."""

import os
import stat
import sys


def with_command(args: list[str]) -> list[str]:
    """One plain word is taken for a command, so that a mistyped one is never sent to a model."""
    if not args:  # with no input at all, as under cron, the help is all that can be of use
        return [] if sys.stdin is None or (stat.S_ISCHR(os.fstat(0).st_mode) and not os.isatty(0)) else ["chat"]
    if args[0] in ("--help", "--version", "--install-completion", "--show-completion"):
        return args
    words = _words_among_options(args) if args[0].startswith("-") else args
    if not words:
        return ["chat", *args]
    is_one_word = words[0].isascii() and not any(each.isspace() or each in "?@" for each in words[0])
    return args if is_one_word else ["ask", *args]


def _words_among_options(args: list[str]) -> list[str]:
    from typer.main import get_group

    from agentcli.cli.main import build_app

    ask = get_group(build_app(["ask"])).commands["ask"]
    return list(ask.make_context("ask", list(args), resilient_parsing=True).params.get("question") or ())
