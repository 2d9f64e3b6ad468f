"""A home with connected devices."""

DEVICES = {
    "d1": ("kitchen light", "on", 12),
    "d2": ("porch light", "off", 9),
    "d3": ("heater", "on", 1500),
    "d4": ("加湿器", "off", 35),
}
ROOMS = {"kitchen": 23.5, "study": 17.0, "卧室": 19.5}


def _record(line: str) -> None:
    with open("effects.log", "a", encoding="utf-8") as log:
        log.write(line + "\n")


def devices() -> list[dict]:
    """List the devices, with their ids, states and watts."""
    return [{"id": key, "name": n, "state": s, "watts": w} for key, (n, s, w) in DEVICES.items()]


def temperature(room: str) -> str:
    """Read a room's temperature."""
    return f"{ROOMS[room.lower()]} °C" if room.lower() in ROOMS else f"No sensor there. Rooms: {', '.join(ROOMS)}"


def switch(device_id: str, on: bool) -> str:
    """Turn a device on or off."""
    if device_id not in DEVICES:
        return "Error: no such device id"
    _record(f"switch {device_id} {on}")
    return "ok"


def thermostat(degrees: float) -> str:
    """Set the target temperature of the house."""
    if degrees > 26:
        return "Error: the highest setting is 26."
    _record(f"thermostat {degrees:g}")
    return "ok"
