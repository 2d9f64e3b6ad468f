"""The date and time, here or in another time zone."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from agentcli.plugin import ToolError, tool

# Names that people use, and that the time zone database lacks.
_ALIASES = dict.fromkeys(("beijing", "china", "北京", "上海", "中国", "北京时间"), "Asia/Shanghai")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@tool(changes=False)
def current_time(timezone: str = "") -> str:
    """Get the date and time now.

    Args:
        timezone: Such as Asia/Tokyo; omit for local
    """
    zone = _zone(timezone.strip())
    now = datetime.now(UTC).astimezone(zone)
    offset = f"UTC{now.isoformat()[-6:]}"
    name = getattr(zone, "key", None) or ("" if zone else "local")
    return f"{now:%Y-%m-%d %H:%M:%S} {_DAYS[now.weekday()]} ({f'{name}, ' if name else ''}{offset})"


def _zone(name: str) -> tzinfo | None:
    if name.lower() in ("", "local"):
        return None
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := re.fullmatch(r"(?:UTC|GMT)?\s*([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", name, re.I):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        city = name.rpartition("/")[2].lower().replace(" ", "_")
    known = sorted(each for each in zoneinfo.available_timezones() if each.rpartition("/")[2].lower() == city)
    if found := _ALIASES.get(city) or next(iter(known), None):
        return zoneinfo.ZoneInfo(found)
    raise ToolError(f"Unknown time zone '{name[:60]}'. Give one such as Asia/Shanghai, America/New_York or UTC+8.")
