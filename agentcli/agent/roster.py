"""The agents that config describes. Who may call whom is checked here, so a run never meets a cycle."""

from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from agentcli.config.settings import Layer, Settings
from agentcli.errors import UsageError
from agentcli.network import is_web_address

DEFAULT = "default"  # the agent that [agentcli] describes
ALL = "*"  # in a list of tools


@dataclass(frozen=True)
class Member:
    """One table under [agents]."""

    name: str
    tools: list[str]
    agents: list[str]
    description: str = ""
    prompt: str = ""
    model: str = ""
    schema: str = ""
    must_call: list[str] = field(default_factory=list)
    url: str = ""
    token_variable: str = ""

    @property
    def about(self) -> str:
        return self.description or f"Give a task to the agent {self.name}."

    @property
    def where(self) -> str:
        """Starts a message about a mistake in it."""
        return "" if self.name == DEFAULT else f"[agents.{self.name}]: "


class Roster:
    """The configured agents, and the user's choices: which one leads, on which model, and in which mode."""

    def __init__(self, settings: Settings) -> None:
        defaults = settings.table("agents", "*")
        self.settings = settings
        self.members = {name: Member(name, **defaults | table) for name, table in settings.table("agents").items()}
        self.name = DEFAULT  # the leader's
        self.model: str | None = None  # as /model chose it
        self.planning = False
        self.follows_plan = False  # a plan was approved, so its checklist is kept up
        for name, member in self.members.items():
            if problem := _problem(member):
                origin = next(found.origin for key, found in settings.values.items() if key[:2] == ("agents", name))
                raise UsageError(f"{origin}: [agents.{name}] {problem}.")
        _check_chains(self.members, settings["agentcli.max_depth"])

    def use(self, name: str) -> None:
        self.name = name
        if self.leader.model:
            self.model = None

    @property
    def leader(self) -> Member:
        """As the flags leave it."""
        wanted = self.settings["agentcli.tools"]
        member = self.members.get(self.name) or Member(DEFAULT, wanted or [ALL], self.settings["agentcli.agents"])
        if self.is_flag("tools"):
            agents = [name for name in wanted if name in member.agents]
            member = replace(member, tools=[name for name in wanted if name not in agents], agents=agents, must_call=[])
        return replace(member, prompt="") if self.is_flag("system") else member

    @property
    def model_name(self) -> str | None:
        """The leader's. None is the one that the settings name."""
        return self.model or ("" if self.is_flag("model") else self.leader.model) or None

    def is_flag(self, name: str) -> bool:
        return self.settings.values["agentcli", name].layer == Layer.FLAG

    def reach(self, member: Member) -> list[Member]:
        """An agent, then every one below it that runs here."""
        found, seen = [member], {member.name}
        for each in found:
            callees = (self.members.get(name) for name in each.agents if name not in seen)
            found += [callee for callee in callees if callee and not callee.url]
            seen.update(each.agents)
        return found


def _problem(member: Member) -> str:
    if member.name == DEFAULT or member.name.split() != [member.name]:
        return f"needs another name: one word, and not '{DEFAULT}'"
    if both := set(member.tools) & set(member.agents):
        return f"has '{min(both)}' in both tools and agents, and a model could not tell them apart"
    if member.url and not is_web_address(member.url):
        return "needs a whole url, like http://localhost:9000"
    if member.token_variable and not member.token_variable.isidentifier():
        return "needs the name of a variable in token_variable, and the token itself in the environment or in .env"
    return ""


def _check_chains(roster: dict[str, Member], most: int) -> None:
    callees = {name: [] if member.url else member.agents for name, member in roster.items()}
    longest: dict[str, list[str]] = {}
    try:
        for name in TopologicalSorter(callees).static_order():
            below: list[str] = max((longest[callee] for callee in callees.get(name, ())), key=len, default=[])
            longest[name] = [name, *below]
            if len(below) > most:
                raise UsageError(
                    f"Agents call each other {len(below)} deep: {' -> '.join(longest[name])}. "
                    f"Shorten that chain, or raise max_depth, which is {most}."
                )
    except CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise UsageError(f"Agents call each other in a cycle: {cycle}. Take one out of an `agents` list.") from None
