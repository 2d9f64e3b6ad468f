"""A record label. Sixteen small tools that pass numeric ids."""


def find_band(name: str) -> int:
    """Get the id of the band with this name."""
    return {"Kestrow": 41, "Vellum": 56, "Dunmoth": 68}[name]


def band_name(band_id: int) -> str:
    """Get a band's name."""
    return {41: "Kestrow", 56: "Vellum", 68: "Dunmoth"}[band_id]


def band_city(band_id: int) -> int:
    """Get the id of a band's home city, where it was formed."""
    return {41: 7, 56: 2, 68: 5}[band_id]


def band_size(band_id: int) -> int:
    """Get the number of people in a band."""
    return {41: 4, 56: 3, 68: 6}[band_id]


def band_album_ids(band_id: int) -> list[int]:
    """Get the ids of a band's albums."""
    return {41: [113, 128], 56: [134], 68: [147]}[band_id]


def find_album(title: str) -> int:
    """Get the id of the album with this title."""
    return {"Saltglass": 113, "Emberline": 128, "Northlight": 134, "Low Orchard": 147}[title]


def album_title(album_id: int) -> str:
    """Get an album's title."""
    return {113: "Saltglass", 128: "Emberline", 134: "Northlight", 147: "Low Orchard"}[album_id]


def album_band(album_id: int) -> int:
    """Get the id of the band that made an album."""
    return {113: 41, 128: 41, 134: 56, 147: 68}[album_id]


def album_year(album_id: int) -> int:
    """Get the year in which an album came out."""
    return {113: 2009, 128: 2014, 134: 1998, 147: 2021}[album_id]


def album_copies_sold(album_id: int) -> int:
    """Get how many copies of an album were sold."""
    return {113: 8200, 128: 15600, 134: 4300, 147: 9700}[album_id]


def album_track_ids(album_id: int) -> list[int]:
    """Get the ids of the tracks on an album."""
    return {113: [901, 904, 906, 909], 128: [912, 915, 917, 918], 134: [923], 147: [931]}[album_id]


def track_title(track_id: int) -> str:
    """Get a track's title."""
    return {
        901: "Brine",
        904: "Shard",
        906: "Ebb",
        909: "Kelp",
        912: "Flint",
        915: "Soot",
        917: "Wick",
        918: "Ash",
        923: "Polar",
        931: "Quince",
    }[track_id]


def track_seconds(track_id: int) -> int:
    """Get a track's length in seconds."""
    return {901: 190, 904: 245, 906: 162, 909: 215, 912: 230, 915: 175, 917: 282, 918: 180, 923: 410, 931: 355}[
        track_id
    ]


def city_name(city_id: int) -> str:
    """Get a city's name."""
    return {2: "Tessaly", 5: "Harnik", 7: "Ombra"}[city_id]


def city_population(city_id: int) -> int:
    """Get a city's population."""
    return {2: 128250, 5: 36900, 7: 73400}[city_id]


def city_venues(city_id: int) -> int:
    """Get the number of concert venues in a city."""
    return {2: 11, 5: 3, 7: 8}[city_id]
