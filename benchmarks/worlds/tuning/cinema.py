"""A cinema."""

FILMS = {"Night Ferry": (41, 112), "Paper Moons": (42, 95), "长安旧事": (43, 138)}
SHOWS = {811: (41, "18:00", 26, 9), 812: (41, "21:15", 3, 12), 820: (42, "16:30", 54, 8), 835: (43, "19:40", 17, 11)}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def find_film(title: str) -> dict | str:
    """Give a film's id and its length in minutes."""
    found = [row for known, row in FILMS.items() if title.strip("《》").lower() in known.lower()]
    return {"film_id": found[0][0], "minutes": found[0][1]} if found else "That film is not showing."


def showings(film_id: int) -> list[dict]:
    """List today's showings of a film."""
    return [{"show_id": key, "time": t, "price": p} for key, (film, t, _, p) in SHOWS.items() if film == film_id]


def seats_left(show_id: int) -> int:
    """Count the free seats at a showing."""
    if show_id not in SHOWS:
        raise LookupError("unknown show id")
    return SHOWS[show_id][2]


def buy_tickets(show_id: int, count: int) -> str:
    """Buy tickets for a showing."""
    if count > seats_left(show_id):
        return f"Not bought: only {seats_left(show_id)} seats are left."
    _record(f"buy {show_id} {count}")
    return "Bought. The pick-up code is TK58."
