"""The script that a worker's Python runs. It lends that Python agentcli's code, but none of agentcli's libraries."""

import importlib.util
import os
import sys


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036  this is another Python
        sys.exit("Tools need Python 3.10 or later, and this is " + sys.version.split()[0])
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = sys.argv[2:] + [folder for folder in sys.path if os.path.realpath(folder) != here]
    package = os.path.dirname(os.path.dirname(here))
    spec = importlib.util.spec_from_file_location("agentcli", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.modules["agentcli"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["agentcli"])
    from agentcli.plugins.worker.server import Worker

    Worker(sys.argv[1]).serve()


if __name__ == "__main__":
    main()
