"""The commands for which "always" covers any arguments, as in `pytest *`.

They are listed, since nothing in a command's text tells whether its arguments are code, as those of `awk`, `make` and
`sudo` are. For any other, "always" means that exact line.
"""

import os
import re

# Each with the options that would run or install another program, destroy work or print a tracked secret.
_PREFIXES = dict.fromkeys(("unittest", "ruff check", "ruff format", "black", "isort", "flake8", "mkdir", "touch"), "")
_PREFIXES |= dict.fromkeys(("tsc", "eslint", "prettier", "jest", "gofmt", "cargo fmt", "git add"), "")
_PREFIXES |= dict.fromkeys(("cargo build", "cargo check", "cargo test"), "config")
_PREFIXES |= dict.fromkeys(
    ("go build", "go test", "go vet"), "exec toolexec vettool ldflags gccgoflags compiler asmflags gcflags"
)
_PREFIXES |= dict.fromkeys(("npm test", "pnpm test", "yarn test"), "script-shell node-options config import loader")
_PREFIXES |= {"pytest": "basetemp tx override-ini", "mypy": "python-executable install-types"}
_PREFIXES |= {"git commit": "amend dry-run long"}
_LAUNCHER = re.compile(r"(?:(?:uv|poetry|pdm) run |npx )?(?:(?:\S*/)?python[\d.]* -m )?")


def prefix_of(words: list[str]) -> list[str]:
    """The first words of a listed command, with any launcher before them. Empty for any other."""
    return _listed(words)[0]


def risky_options(words: list[str]) -> list[str]:
    """The arguments of a listed command that a wildcard does not stand for. An option's name may be cut short."""
    prefix, risky = _listed(words)
    dashes = "--" if "commit" in prefix else "-"  # to git, -am is two letters and no short form of --amend
    names = {word: re.split("[=.]", word.lstrip("-"))[0] for word in words[len(prefix) :] if word.startswith(dashes)}
    found = [word for word, name in names.items() if name[1:] and any(each.startswith(name) for each in risky)]
    if "override-ini" in risky:  # pytest also takes options from these
        found += [word for word in words[len(prefix) :] if word.startswith("@") or "addopts" in word]
    # Where Node takes a module's name, it also takes the code itself.
    return found + [word for word in words if prefix and re.search("data:[^,]*,", word, re.I)]


def _listed(words: list[str]) -> tuple[list[str], list[str]]:
    launcher = _LAUNCHER.match(" ".join(words))
    start = launcher[0].count(" ") if launcher else 0
    for end in (start + 1, start + 2):
        name = " ".join([*map(os.path.basename, words[start : start + 1]), *words[start + 1 : end]])
        if name in _PREFIXES and all(re.fullmatch(r"[\w./+-]+", word) for word in words[:end]):
            return words[:end], _PREFIXES[name].split()
    return [], []
