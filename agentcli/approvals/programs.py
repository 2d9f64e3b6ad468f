"""The programs that only read, each with the options under which that holds on both GNU and BSD systems.

An option is left out if it writes, runs another program, follows links, names a further file or never ends.
"""

import re
from typing import Literal, NamedTuple


class Syntax(NamedTuple):
    switches: str = ""  # single letters
    valued: str = ""  # single letters that take a value
    long: str = ""  # a name that ends in = takes a value in the same word
    # What its operands are: mere text, paths of which it shows the names, or files or whole trees that it reads.
    operands: Literal["none", "text", "names", "files", "trees"] = "files"
    most: int | None = None  # operands
    counts: bool = False  # takes -NUMBER


_SEARCH = "ignore-case line-number count files-with-matches fixed-strings word-regexp invert-match only-matching color="
_SUMMARY = "stat shortstat numstat name-only name-status"
PROGRAMS = {
    "pwd": Syntax("LP", operands="none"),
    "true": Syntax(operands="none"),
    "whoami": Syntax(operands="none"),
    "nproc": Syntax(operands="none"),
    "id": Syntax("ugn", operands="none"),
    "uname": Syntax("amnprsv", operands="none"),
    "date": Syntax("uR", operands="none"),
    "echo": Syntax("neE", operands="text"),
    "basename": Syntax(operands="text"),
    "dirname": Syntax(operands="text"),
    "which": Syntax("a", operands="text"),
    "tr": Syntax("cds", operands="text"),
    "ls": Syntax("1AFRSacdhilnprstu", long="all almost-all human-readable color=", operands="names"),
    "du": Syntax("achkms", "d", "max-depth=", "names"),
    "df": Syntax("hk", operands="names"),
    "stat": Syntax(operands="names"),
    "cat": Syntax("AETbensv"),
    "head": Syntax("qv", "cn", "lines= bytes=", counts=True),
    "tail": Syntax("qv", "cn", "lines= bytes=", counts=True),
    "wc": Syntax("Lclmw", long="lines words bytes chars"),
    "nl": Syntax(valued="b"),
    "file": Syntax("b", long="mime mime-type"),
    "cut": Syntax("s", "bcdf"),
    "sort": Syntax("Vbfghnrsu", "kt", "reverse unique numeric-sort"),
    "uniq": Syntax("cdiu", most=1),  # a second operand is written to
    "cmp": Syntax("ls", most=2),
    "diff": Syntax("Bbiquw", "U", "brief", most=2),
    "md5sum": Syntax(),
    "sha256sum": Syntax(),
    "grep": Syntax("EFHILPchilnoqrsvwx", "ABCem", f"{_SEARCH} recursive include= exclude= exclude-dir=", "trees"),
    "rg": Syntax("FHNScilnoqsvwx", "ABCegmt", f"{_SEARCH} no-heading glob= type=", "trees"),
    "git status": Syntax("bs", long="short branch porcelain", operands="names"),
    "git log": Syntax("", "n", f"{_SUMMARY} oneline graph decorate all reverse author= since=", "names", counts=True),
    "git diff": Syntax(long=f"{_SUMMARY} cached staged", operands="names"),
    "git branch": Syntax("arv", long="all list show-current", operands="none"),
    "git ls-files": Syntax("cmo", long="cached modified others exclude-standard", operands="names"),
    "git rev-parse": Syntax(long="abbrev-ref short show-toplevel", operands="names"),
}
_FIND_SWITCHES = {"-print", "-print0", "-empty", "-prune", "-not", "-o", "-a", "-or", "-and", "!", "(", ")"}
_FIND_VALUED = {"-name", "-iname", "-path", "-ipath", "-type", "-maxdepth", "-mindepth", "-size", "-mtime", "-mmin"}


class Reading(NamedTuple):
    kind: str  # as `Syntax.operands`
    paths: list[str]


def reading_of(words: list[str]) -> Reading | None:
    """What a command reads, or None if it may do anything else."""
    name, arguments = (" ".join(words[:2]), words[2:]) if words[0] == "git" else (words[0], words[1:])
    if name == "find":
        return _find(arguments)
    if name == "sed":
        prints_lines = arguments[1:] and arguments[0] == "-n" and re.fullmatch(r"\d+(,(\d+|\$))?p", arguments[1])
        return (
            reading_of(["cmp", *arguments[2:]]) if prints_lines and "-" not in {a[:1] for a in arguments[2:]} else None
        )
    if name == "date" and len(arguments) == 1 and arguments[0].startswith("+"):
        return Reading("none", [])
    if name == "echo":
        return Reading("text", [])
    if (program := PROGRAMS.get(name)) is None or (split := _split(program, arguments)) is None:
        return None
    options, operands, late = split
    if len(operands + late) > {"none": 0}.get(program.operands, program.most or len(arguments)):
        return None
    if name == "git diff" and not options.intersection(_SUMMARY.split()):
        return None  # it would show the content of any tracked secret
    if program.operands == "trees":
        operands = operands if "e" in options else operands[1:]
        if name == "grep" and not options & {"r", "recursive"}:
            return Reading("files", operands + late)
        return Reading("trees", (operands or ["."]) + late)
    return Reading(program.operands, [] if program.operands == "text" else operands + late)


def _split(program: Syntax, arguments: list[str]) -> tuple[set[str], list[str], list[str]] | None:
    """The options, the operands, and the options that follow an operand, which BSD programs take for files."""
    options: set[str] = set()
    operands: list[str] = []
    late: list[str] = []
    rest = iter(arguments)
    for word in rest:
        taken = [word]
        if word == "--":
            operands += rest
        elif word == "-" or not word.startswith("-"):
            operands.append(word)
            continue
        elif word.startswith("--"):
            name, equals, _ = word[2:].partition("=")
            if name + equals not in program.long.split():
                return None
            options.add(name)
        elif not (program.counts and word[1:].isdecimal()):
            valued = word[1:].lstrip(program.switches)
            if valued and valued[0] not in program.valued:
                return None
            options.update(word[1 : len(word) - len(valued) + 1])
            if len(valued) == 1:
                taken.append(next(rest, ""))
        if operands and word != "--":
            late += taken
    return options, operands, late


def _find(arguments: list[str]) -> Reading | None:
    count = next((at for at, word in enumerate(arguments) if word[:1] in "-!(),"), len(arguments))
    rest = iter(arguments[count:])
    if all(word in _FIND_SWITCHES or (word in _FIND_VALUED and next(rest, None)) for word in rest):
        return Reading("names", arguments[:count])
    return None
