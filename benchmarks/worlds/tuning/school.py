"""A school."""

from typing import Literal

PUPILS = {301: ("Amara Osei", "7B"), 302: ("Leo Brandt", "7A"), 303: ("陈小雨", "7B"), 304: ("赵天", "7A")}
MARKS = {301: (88, 71), 302: (54, 93), 303: (97, 82), 304: (61, 45)}
CLASSES = {"7A": ("Mr Quill", "R12"), "7B": ("林老师", "R30")}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def search_pupil(name: str) -> list[dict]:
    """Search for pupils by name."""
    return [{"pupil_id": key, "name": n, "class": c} for key, (n, c) in PUPILS.items() if name.lower() in n.lower()]


def get_mark(pupil_id: int, subject: Literal["maths", "history"]) -> int:
    """Get a pupil's mark out of 100."""
    if pupil_id not in MARKS:
        raise ValueError("no pupil has that id")
    return MARKS[pupil_id][subject == "history"]


def class_info(class_name: str) -> str:
    """Get a class's teacher and room."""
    return "teacher {}, room {}".format(*CLASSES[class_name]) if class_name in CLASSES else "Unknown class."


def mark_absent(pupil_id: int) -> str:
    """Record that a pupil is absent today."""
    if pupil_id not in PUPILS:
        raise ValueError("no pupil has that id")
    _record(f"absent {pupil_id}")
    return "Recorded."


def enrol_tutoring(pupil_id: int, subject: Literal["maths", "history"]) -> str:
    """Sign a pupil up for extra lessons."""
    if subject == "history":
        return "Refused: the history group has no places left. Only maths has."
    _record(f"tutor {pupil_id} {subject}")
    return "Enrolled. Lessons are on Thursdays."
