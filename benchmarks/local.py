"""Times the embedded model, with all built-in tools on: seconds to its first word and to the end of each question.

Usage: python benchmarks/local.py [MODEL]      the default is local:HuggingFaceTB/SmolLM3-3B

The first question includes starting the server and, unless the model is on the disk, its download.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

QUESTIONS = ["What is (23 + 17) * 5?", "What is 144 / 12 + 7?", "Hello!"]


def main(model="local:HuggingFaceTB/SmolLM3-3B"):
    program = [sys.executable, "-m", "agentcli"]
    with tempfile.TemporaryDirectory() as home:
        options = {"env": os.environ | {"AGENTCLI_HOME": home, "XDG_RUNTIME_DIR": home}, "cwd": home}
        try:
            for question in QUESTIONS:
                started, first = time.perf_counter(), 0.0
                command = [*program, "ask", "--json", "--model", model, question]
                with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options) as run:
                    for line in run.stdout:
                        if not first and json.loads(line)["type"] in ("delta", "thought", "answer"):
                            first = time.perf_counter() - started
                if run.returncode:
                    sys.exit(f"'{question}' failed with code {run.returncode}.")
                print(f"{question:25} first word {first:5.1f} s   whole {time.perf_counter() - started:5.1f} s")
        finally:
            subprocess.run([*program, "stop"], capture_output=True, **options)


if __name__ == "__main__":
    main(*sys.argv[1:])
