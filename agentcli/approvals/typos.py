"""Finds ask and deny rules that match nothing because of a typo."""

from collections.abc import Collection, Iterator, Mapping

from agentcli.approvals.rules import read_rules
from agentcli.config.settings import Settings
from agentcli.errors import UsageError, suggestion


def warnings(settings: Settings, parameters: Mapping[str, Collection[str]]) -> Iterator[str]:
    """`parameters` are each tool's. A wrong one raises; an unknown tool may be another project's, so it only warns."""
    for kind in ("ask", "deny"):
        for rule in {str(rule): rule for rule in read_rules(settings, kind)}.values():
            where = f"approvals.{kind} has the rule {rule}, but"
            if not (tools := [name for name in parameters if rule.restricts_tool(name)]):
                from difflib import get_close_matches

                for near in get_close_matches(rule.tool, parameters, n=1, cutoff=0.8):
                    yield f"{where} there is no tool '{rule.tool}'. Did you mean '{near}'?"
            elif rule.parameter and "*" not in rule.tool:
                known = {parameter for name in tools for parameter in parameters[name]}
                if known and rule.parameter not in known:
                    hint = suggestion(rule.parameter, known)
                    raise UsageError(f"{where} {rule.tool} has no parameter '{rule.parameter}'.{hint}")
