"""Draws events in the test's own process."""

from rich.cells import cell_len

from agentcli.render.scene import Scene


def texts(lines):
    return ["".join(segment.text for segment in line) for line in lines]


def scene_of(*events, width=60, fold=8, compact=True):
    scene = Scene(width, fold, with_answer=True, live=True, compact=compact)
    for event in events:
        scene.add(event)
    return scene


def drawn(*events, width=60, fold=8, compact=True):
    """The finished lines."""
    return texts(scene_of(*events, width=width, fold=fold, compact=compact).take_finished(10))


def inside(lines):
    """The text in the panels, without their frames."""
    return [line[2:-2].rstrip() for line in lines if line.startswith("│")]


def widths(lines):
    return set(map(cell_len, lines))
