"""Runs a command in PowerShell or cmd, on a Windows that has no bash."""

import re

from agentcli.plugin import Context, ToolError

_START = (
    "$ProgressPreference = 'SilentlyContinue'; "
    "try { $OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false) } catch {}; "
)
_END = "\n\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }"  # or each failure would give 1


def words_for(name: str, program: str, command: str, ctx: Context) -> list[str]:
    if name != "cmd":
        return [program, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", _START + command + _END]
    if re.search("[\r\n]", command.strip()):
        raise ToolError("Nothing was run: cmd takes one line. Join the commands with &&, or write a .bat file.")
    if ctx.folder.drive.startswith("\\\\"):  # it would run the command in C:\Windows instead
        raise ToolError("Nothing was run: cmd cannot work in a network folder. Give that folder a drive letter.")
    return [program, "/d", "/v:off", "/s", "/c", command.strip()]
