"""Results as text, as the table that compares models, and as JUnit XML."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from agentcli.evals.case import CaseResult
from agentcli.evals.replay import describe
from agentcli.render.text import revealed

COLUMNS = ("Model", "Passed", "Pass rate", "95% range", "Steps", "Time", "Tokens", "Cost")
_Z = 1.96
_LONGEST_LINE = 2000
_STYLES = {"PASS": 32, "UPDATED": 33, "FAIL": 31, "ERROR": 31, "+": 32, "-": 31}


def lines(outcome: CaseResult, colour: bool) -> str:
    def painted(text: str, kind: str) -> str:
        return f"\x1b[{_STYLES[kind]}m{text}\x1b[0m" if colour and kind in _STYLES else text

    if outcome.model:
        figures = f"{outcome.model}, {outcome.steps} steps, {outcome.seconds:.1f} s"
    else:
        figures = f"{outcome.ran} run, {outcome.recorded} recorded"
    word = _word(outcome)
    head = f"{painted(word, word)} {revealed(outcome.name)}{f' ({figures})' * (not outcome.broken)}"
    body = "\n".join(painted(line, line[:1]) for line in _details(outcome).splitlines())
    return f"{head}\n{textwrap.indent(body, '    ')}".rstrip("\n")


def summary(outcomes: Sequence[CaseResult]) -> str:
    counts = Counter(map(_word, outcomes))
    words = {"PASS": "passed", "UPDATED": "updated", "FAIL": "failed", "ERROR": "could not run"}
    text = ", ".join(f"{counts[word]} {said}" for word, said in words.items() if counts[word]) + "."
    if any(outcome.changes and not outcome.problems and not outcome.updated for outcome in outcomes):
        text += " If the new results are right, accept them with --update."
    if any(outcome.passed and outcome.recorded and not outcome.ran for outcome in outcomes):
        text += " A case with 0 run tests no tool's code: list tools under its 'run'."
    return text


def rows(outcomes: Sequence[CaseResult]) -> list[tuple[str, ...]]:
    """Steps, time, tokens and cost are means over a model's runs."""
    table: list[tuple[str, ...]] = []
    for model, own in _by_model(outcomes).items():
        passed, count = sum(outcome.passed for outcome in own), len(own)
        steps, seconds, tokens = (sum(getattr(v, name) for v in own) / count for name in ("steps", "seconds", "tokens"))
        low, high = _wilson(passed / count, len({outcome.name for outcome in own}))
        costs = [outcome.cost for outcome in own if outcome.cost is not None]
        table.append((
            model, f"{passed}/{count}", f"{passed / count:.0%}", f"{low:.0%} to {high:.0%}", f"{steps:.1f}",
            f"{seconds:.1f} s", f"{tokens:.0f}", f"${sum(costs) / count:.4f}" if costs else "unknown",
        ))  # fmt: skip
    return table


def differences(outcomes: Sequence[CaseResult]) -> tuple[list[str], list[list[str]]]:
    """The columns and rows of the cases that did not pass equally often for all."""
    groups, table = _by_model(outcomes), []
    for name in dict.fromkeys(outcome.name for outcome in outcomes):
        runs = [[outcome.passed for outcome in own if outcome.name == name] for own in groups.values()]
        if len({sum(passes) / len(passes) for passes in runs if passes}) > 1:
            table.append([name, *(f"{sum(passes)}/{len(passes)}" for passes in runs)])
    return ["Case", *groups], table


def junit(outcomes: Sequence[CaseResult]) -> bytes:
    root = ElementTree.Element("testsuites", _totals(outcomes))
    for model, own in _by_model(outcomes).items():
        group = _for_xml(model) or "replay"
        suite = ElementTree.SubElement(root, "testsuite", _totals(own), name=group)
        for outcome in own:
            name, time = _for_xml(outcome.name), f"{outcome.seconds:.3f}"
            case = ElementTree.SubElement(suite, "testcase", classname=group, name=name, file=name, time=time)
            if not outcome.passed:
                text, kind = _for_xml(_details(outcome)), "error" if outcome.broken else "failure"
                ElementTree.SubElement(case, kind, message=text.partition("\n")[0]).text = text
    ElementTree.indent(root)
    data: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return data


def _wilson(rate: float, cases: int) -> tuple[float, float]:
    """Wilson's interval. Repeats of one case are not independent, so only the cases count."""
    middle, scale = rate + _Z**2 / (2 * cases), 1 + _Z**2 / cases
    half = _Z * (rate * (1 - rate) / cases + _Z**2 / (4 * cases**2)) ** 0.5
    return max(0.0, (middle - half) / scale), min(1.0, (middle + half) / scale)


def _word(outcome: CaseResult) -> str:
    return "ERROR" if outcome.broken else "UPDATED" if outcome.updated else "PASS" if outcome.passed else "FAIL"


def _details(outcome: CaseResult) -> str:
    changes = (f"{describe(change.call)} gives another result:\n{change.difference}" for change in outcome.changes)
    text = revealed("\n".join([*changes, *outcome.problems]).replace("\r", "\\r"))
    return "\n".join(line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in text.split("\n"))


def _by_model(outcomes: Sequence[CaseResult]) -> dict[str, list[CaseResult]]:
    return {model: [v for v in outcomes if v.model == model] for model in dict.fromkeys(v.model for v in outcomes)}


def _totals(outcomes: Sequence[CaseResult]) -> dict[str, str]:
    counts, seconds = Counter(map(_word, outcomes)), sum(outcome.seconds for outcome in outcomes)
    totals = {"tests": len(outcomes), "failures": counts["FAIL"], "errors": counts["ERROR"], "time": f"{seconds:.3f}"}
    return {name: str(value) for name, value in totals.items()}


def _for_xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "?", revealed(text))
