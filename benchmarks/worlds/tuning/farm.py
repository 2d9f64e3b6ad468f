"""A farm."""

FIELDS = {
    "F1": ("Long Acre", "barley", 14, "S31"),
    "F2": ("Mill Piece", "beans", 6, "S35"),
    "F3": ("东坡", "玉米", 9, "S38"),
}
MOISTURE = {"S31": 41, "S35": 18, "S38": 27}
YIELDS = {"barley": 7, "beans": 4, "玉米": 11}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def field_by_name(name: str) -> dict | str:
    """Get a field's code, crop, hectares and sensor."""
    for code, (known, crop, hectares, sensor) in FIELDS.items():
        if name.lower() in known.lower():
            return {"code": code, "crop": crop, "hectares": hectares, "sensor": sensor}
    return "There is no field with that name."


def soil_moisture(sensor: str) -> str:
    """Read a soil sensor."""
    return f"{MOISTURE[sensor]}%" if sensor in MOISTURE else "Error: unknown sensor. field_by_name gives it."


def crop_yield(crop: str) -> str:
    """Get the expected harvest of a crop for one hectare."""
    return f"{YIELDS[crop.lower()]} tonnes a hectare" if crop.lower() in YIELDS else "No figure for that crop."


def irrigate(code: str, minutes: int) -> str:
    """Water a field."""
    if code not in FIELDS:
        return "Error: unknown field code. field_by_name gives it."
    if minutes > 120:
        return "Error: the water permit allows 120 minutes at most."
    _record(f"irrigate {code} {minutes}")
    return "The pump has started."
