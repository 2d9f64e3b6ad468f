"""A veterinary clinic."""

from typing import Literal

PETS = {"A12": ("Biscuit", "dog", 18.5, "O4"), "A19": ("Mochi", "cat", 4.0, "O6"), "A23": ("豆豆", "dog", 7.5, "O8")}
OWNERS = {"O4": ("Greta Holm", 0), "O6": ("Yusuf Kaya", 135), "O8": ("马丽", 60)}
VACCINATED = {"A12": 2026, "A19": 2023, "A23": 2025}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def lookup_pet(name: str) -> dict | str:
    """Look up a pet by its name."""
    for key, (known, species, kg, owner) in PETS.items():
        if known.lower() == name.lower():
            return {"pet_id": key, "species": species, "kg": kg, "owner_id": owner}
    return "No pet of that name is registered."


def owner_account(owner_id: str) -> dict | str:
    """Give an owner's name and what they owe."""
    return dict(zip(["name", "owes"], OWNERS[owner_id], strict=True)) if owner_id in OWNERS else "Error: bad owner id."


def last_vaccination(pet_id: str) -> int | str:
    """Give the year of a pet's last vaccination."""
    return VACCINATED.get(pet_id, "Error: bad pet id. Use lookup_pet.")


def make_appointment(pet_id: str, weekday: Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat"]) -> str:
    """Make an appointment for a pet."""
    if pet_id not in PETS:
        return "Error: bad pet id. Use lookup_pet."
    if weekday == "Sat":
        return "Error: Saturdays are for emergencies only."
    _record(f"appointment {pet_id} {weekday}")
    return "Confirmed, ticket 9057."
