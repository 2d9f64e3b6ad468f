"""A campsite."""

PITCHES = {"Fern": (2, 17), "Heron": (4, 26), "Juniper": (6, 39), "Quarry": (9, 54)}
STAYS = {
    "S-21": ("Lotte Varga", "Heron", 3),
    "S-34": ("Emeka Strand", "Quarry", 7),
    "S-47": ("唐雨桐", "Juniper", 5),
    "S-58": ("贺子谦", "Fern", 13),
}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def list_pitches() -> list[dict]:
    """Give each pitch, how many people it sleeps and its price per night."""
    return [{"pitch": name, "sleeps": sleeps, "price": price} for name, (sleeps, price) in PITCHES.items()]


def lookup_guest(name: str) -> str:
    """Give the id of a guest's stay."""
    return next((key for key, row in STAYS.items() if name.lower() in row[0].lower()), "No guest has that name.")


def stay_summary(stay_id: str) -> dict | str:
    """Give a stay's guest, pitch and number of nights."""
    if stay_id not in STAYS:
        return "Error: unknown stay id. lookup_guest gives ids."
    return dict(zip(["guest", "pitch", "nights"], STAYS[stay_id], strict=True))


def extend_stay(stay_id: str, extra_nights: int) -> str:
    """Add nights to a stay."""
    if stay_id not in STAYS:
        return "Error: unknown stay id. lookup_guest gives ids."
    if STAYS[stay_id][2] + extra_nights > 14:
        return "Error: a stay may last 14 nights at most."
    _record(f"extend {stay_id} {extra_nights}")
    return "Extended. The confirmation number is 7763."


def send_firewood(pitch: str, bundles: int) -> str:
    """Send bundles of firewood to a pitch."""
    if pitch.title() not in PITCHES:
        return "Error: unknown pitch. See list_pitches."
    _record(f"firewood {pitch.title()} {bundles}")
    return "Sent. It arrives in 25 minutes."
