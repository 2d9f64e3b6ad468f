"""Kills the real CLI with SIGKILL at seeded random points of a twelve-call turn, and resumes each session.

After each kill: the store passes SQLite's integrity check, no tool started before its call was stored, no result
that was shown is lost, a strict provider accepts the history, open calls are marked, and no call runs again.

Run: python benchmarks/kills.py [KILLS] [SEED]    (a kill takes about two seconds)
The run that is killed is a whole process of its own. The one that resumes it uses the warm helper.
"""

import random
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import kills
from support.model import ScriptedModel
from support.program import Program


def main(count=200, seed=0):
    choose, outcomes = random.Random(seed), Counter()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ScriptedModel() as model,
        closing(Program(Path(scratch).resolve(), model.url, {"AGENTCLI_WARM_SECONDS": "0"})) as cli,
    ):
        kills.prepare(cli, model)
        warm = {"AGENTCLI_WARM_SECONDS": "60", "XDG_RUNTIME_DIR": scratch}
        for number in range(count):
            try:
                outcomes[kills.kill_and_resume(cli, model, f"run{number}", choose, resume_env=warm)] += 1
            except AssertionError:
                outcomes["FAILED"] += 1
                traceback.print_exc()
                model.faults.clear()
            if number % 20 == 19:
                print(f"{number + 1} of {count}", file=sys.stderr)
        cli("stop", env=warm)
    print(f"{count - outcomes['FAILED']} of {count} sessions resumed whole (seed {seed}). Where the kills fell:")
    for outcome, times in outcomes.most_common():
        print(f"{times:>5}  {outcome}")
    return outcomes["FAILED"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
