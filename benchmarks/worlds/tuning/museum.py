"""A museum. Sixteen small tools that pass numeric ids."""


def find_artist(name: str) -> int:
    """Get the id of the artist with this name."""
    return {"Tamm": 61, "Okoro": 64, "Silva": 68}[name]


def artist_name(artist_id: int) -> str:
    """Get an artist's name."""
    return {61: "Tamm", 64: "Okoro", 68: "Silva"}[artist_id]


def artist_birth_year(artist_id: int) -> int:
    """Get the year in which an artist was born."""
    return {61: 1871, 64: 1902, 68: 1935}[artist_id]


def artist_teacher(artist_id: int) -> int:
    """Get the artist id of an artist's teacher."""
    return {64: 61, 68: 64}[artist_id]


def artist_city(artist_id: int) -> int:
    """Get the id of the city where an artist lived."""
    return {61: 2, 64: 5, 68: 9}[artist_id]


def artist_work_ids(artist_id: int) -> list[int]:
    """Get the ids of an artist's works."""
    return {61: [410, 415], 64: [422, 426, 429], 68: [437]}[artist_id]


def find_work(title: str) -> int:
    """Get the id of the work with this title."""
    return {"Thaw": 410, "Reeds": 415, "Market": 422, "Dust": 426, "Drums": 429, "Tide": 437}[title]


def work_title(work_id: int) -> str:
    """Get a work's title."""
    return {410: "Thaw", 415: "Reeds", 422: "Market", 426: "Dust", 429: "Drums", 437: "Tide"}[work_id]


def work_artist(work_id: int) -> int:
    """Get the id of a work's artist."""
    return {410: 61, 415: 61, 422: 64, 426: 64, 429: 64, 437: 68}[work_id]


def work_value(work_id: int) -> int:
    """Get a work's insured value."""
    return {410: 900, 415: 350, 422: 120, 426: 780, 429: 460, 437: 215}[work_id]


def work_room(work_id: int) -> int:
    """Get the id of the room where a work hangs."""
    return {410: 21, 415: 24, 422: 24, 426: 27, 429: 21, 437: 27}[work_id]


def room_name(room_id: int) -> str:
    """Get a room's name."""
    return {21: "Amber", 24: "Slate", 27: "Ivory"}[room_id]


def room_floor(room_id: int) -> int:
    """Get the floor that a room is on."""
    return {21: 1, 24: 4, 27: 3}[room_id]


def room_guard(room_id: int) -> str:
    """Get the name of a room's guard."""
    return {21: "Petra", 24: "Hamid", 27: "Lucie"}[room_id]


def city_name(city_id: int) -> str:
    """Get a city's name."""
    return {2: "Tartu", 5: "Enugu", 9: "Porto"}[city_id]


def city_population(city_id: int) -> int:
    """Get a city's population in thousands."""
    return {2: 97, 5: 820, 9: 232}[city_id]
