"""The program's entry. It imports as little as it can, since a warm helper may take the run."""

import os
import sys


def main() -> None:
    from agentcli.cli.implied import with_command

    if sys.platform == "linux":
        from agentcli.warm import caller, place

        if sys.argv[1:] == [place.HELPER_ARGUMENT]:
            from agentcli.warm.helper import serve

            serve(_run)
    sys.argv[1:] = with_command(sys.argv[1:])
    if sys.platform == "linux":
        caller.hand_over()
    os._exit(_run())  # without waiting for threads, so that an abandoned tool call cannot hold the process


def _run() -> int:
    from agentcli.cli.main import run

    return run()


if __name__ == "__main__":
    # `python -m` puts the working folder first, where someone else's langchain.py would be imported.
    if not sys.flags.safe_path and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]
    main()
