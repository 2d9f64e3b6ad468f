"""A harbour. Sixteen small tools that pass numeric ids."""


def find_ship(name: str) -> int:
    """Get the id of the ship with this name."""
    return {"Petrel": 14, "Marlin": 27, "Osprey": 33}[name]


def ship_name(ship_id: int) -> str:
    """Get a ship's name."""
    return {14: "Petrel", 27: "Marlin", 33: "Osprey"}[ship_id]


def ship_captain(ship_id: int) -> int:
    """Get the person id of a ship's captain."""
    return {14: 502, 27: 517, 33: 540}[ship_id]


def ship_port(ship_id: int) -> int:
    """Get the id of a ship's home port."""
    return {14: 3, 27: 8, 33: 6}[ship_id]


def ship_cargo_ids(ship_id: int) -> list[int]:
    """Get the ids of the cargo on a ship."""
    return {14: [71, 75], 27: [72, 78, 79], 33: [74]}[ship_id]


def find_person(name: str) -> int:
    """Get the id of the person with this name."""
    return {"Nora": 502, "Idris": 517, "Wen": 540}[name]


def person_name(person_id: int) -> str:
    """Get a person's name."""
    return {502: "Nora", 517: "Idris", 540: "Wen"}[person_id]


def person_age(person_id: int) -> int:
    """Get a person's age."""
    return {502: 47, 517: 39, 540: 58}[person_id]


def person_birth_port(person_id: int) -> int:
    """Get the id of the port where a person was born."""
    return {502: 8, 517: 6, 540: 3}[person_id]


def person_ship(person_id: int) -> int:
    """Get the id of the ship that a person commands."""
    return {502: 14, 517: 27, 540: 33}[person_id]


def port_name(port_id: int) -> str:
    """Get a port's name."""
    return {3: "Varde", 6: "Kessel", 8: "Lumo"}[port_id]


def port_fee(port_id: int) -> int:
    """Get a port's daily fee."""
    return {3: 210, 6: 345, 8: 180}[port_id]


def port_depth(port_id: int) -> int:
    """Get a port's depth in metres."""
    return {3: 11, 6: 17, 8: 9}[port_id]


def cargo_name(cargo_id: int) -> str:
    """Get what a cargo is."""
    return {71: "timber", 72: "salt", 74: "wool", 75: "copper", 78: "rice", 79: "glass"}[cargo_id]


def cargo_tonnes(cargo_id: int) -> int:
    """Get a cargo's weight."""
    return {71: 120, 72: 45, 74: 18, 75: 260, 78: 310, 79: 22}[cargo_id]


def cargo_destination(cargo_id: int) -> int:
    """Get the id of the port that a cargo goes to."""
    return {71: 6, 72: 3, 74: 8, 75: 8, 78: 6, 79: 3}[cargo_id]
