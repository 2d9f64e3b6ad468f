"""A mobile phone company."""

LINES = {
    "L-105": ("Hugo Brandt", "PL-A", 7, 12),
    "L-230": ("Yara Fenwick", "PL-C", 46, 63),
    "L-377": ("沈清和", "PL-B", 18, 9),
    "L-492": ("方知夏", "PL-C", 61, 87),
}
PLANS = {"PL-A": ("Pebble", 15, 10), "PL-B": ("畅享版", 29, 40), "PL-C": ("Summit", 48, 120)}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def search_subscribers(name: str) -> list[dict]:
    """Find subscribers by name, with their line id."""
    return [{"name": row[0], "line_id": key} for key, row in LINES.items() if name.lower() in row[0].lower()]


def line_status(line_id: str) -> dict:
    """Give a line's subscriber, plan id, gigabytes used this month and balance."""
    if line_id not in LINES:
        return {"error": "Unknown line id. Look it up with search_subscribers."}
    return dict(zip(["subscriber", "plan_id", "used_gb", "balance"], LINES[line_id], strict=True))


def plan_terms(plan_id: str) -> str:
    """Give a plan's name, its monthly fee and the gigabytes it includes."""
    return "{}: fee {} a month, includes {} GB".format(*PLANS[plan_id]) if plan_id in PLANS else "Error: unknown plan."


def top_up(line_id: str, amount: int) -> str:
    """Add money to a line's balance."""
    if line_id not in LINES:
        return "Error: unknown line id. Look it up with search_subscribers."
    if line_id == "L-230":
        return "Error: this line is frozen because its SIM was reported lost."
    _record(f"top up {line_id} {amount}")
    return "Topped up. The receipt is R-3815."
