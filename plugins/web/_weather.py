"""The weather from Open-Meteo, or from OpenWeather where the user has its key. Both give the same lines."""

import os
import re
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from agentcli.plugin import Context, ToolError

from . import _http
from ._language import language_of

# By WMO code.
_SKIES = {
    0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "freezing fog",
    51: "light drizzle", 53: "drizzle", 55: "dense drizzle", 56: "light freezing drizzle", 57: "freezing drizzle",
    61: "light rain", 63: "rain", 65: "heavy rain", 66: "light freezing rain", 67: "freezing rain",
    71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains", 80: "light rain showers", 81: "rain showers",
    82: "violent rain showers", 85: "light snow showers", 86: "heavy snow showers", 95: "thunderstorm",
    96: "thunderstorm with hail", 99: "thunderstorm with heavy hail",
}  # fmt: skip
_NOW = ("temperature_2m", "apparent_temperature", "weather_code", "relative_humidity_2m", "wind_speed_10m")
_DAILY = ("weather_code", "temperature_2m_min", "temperature_2m_max", "precipitation_probability_max")
_SHORT_NAMES = {"usa": "us", "uk": "gb", "uae": "ae"}


def report(ctx: Context, city: str, days: int) -> str:
    name, *regions = (part.strip() for part in re.split("[,，]", city))
    if not name:
        raise ToolError("Give the name of a city.")
    # Not ctx.secrets, which also holds the keys of a project that is not trusted.
    key = (ctx.dotenv | dict(os.environ)).get("OPENWEATHER_API_KEY", "").strip()
    service, most = ("OpenWeather", 5) if key else ("Open-Meteo", 16)
    regions, shown = [_SHORT_NAMES.get(each.lower(), each) for each in regions if each], max(1, min(days, most))
    with _http.documented_reply(service):
        lines = _open_weather(ctx, key, name, regions, shown) if key else _open_meteo(ctx, name, regions, shown)
    return "\n".join([*lines, f"Source: {service}" + f", which forecasts {most} days at most" * (days > most)])


def _open_meteo(ctx: Context, name: str, regions: list[str], days: int) -> list[str]:
    place = _find_place(ctx, name, regions)
    reply = _http.get_json(
        ctx, "Open-Meteo", ctx.config["forecast_url"], latitude=place["latitude"], longitude=place["longitude"],
        current=",".join(_NOW), daily=",".join(_DAILY), forecast_days=days, timezone="auto",
    )  # fmt: skip
    degrees, feels, code, humidity, wind = (reply["current"][each] for each in _NOW)
    daily = zip(*(reply["daily"][each] for each in ("time", *_DAILY)), strict=True)
    return [
        _label(place),
        _now(datetime.fromisoformat(reply["current"]["time"]), degrees, feels, _SKIES.get(code), humidity, wind),
        *(_day(day, _SKIES.get(code), *rest) for day, code, *rest in daily),
    ]


def _find_place(ctx: Context, name: str, regions: list[str]) -> dict[str, Any]:
    language = language_of(name)
    # The index may list a Chinese city only with 市, or only without. Plain 北京 has found villages of that name.
    bare = name.removesuffix("市") if len(name) > 2 else name
    spellings = [bare, f"{bare}市"] if language == "zh" else [name]
    places = []
    for spelling in spellings:
        query: dict[str, Any] = {"name": spelling, "language": language, "count": 100 if regions else 10}
        places += _http.get_json(ctx, "Open-Meteo", ctx.config["geocoding_url"], **query).get("results", [])
    if not places:
        raise ToolError(f'No place named "{name}" was found. Give only the city, or try its English name.')
    if language == "zh":
        places.sort(key=lambda place: -(place.get("population") or 0))
    if inside := [place for place in places if all(_lies_in(place, region) for region in regions)]:
        return dict(inside[0])
    # The service knows more names of regions than its replies show, such as those of US states in short.
    query = {"name": f"{name}, {regions[0]}", "language": language, "count": 1}
    if inside := _http.get_json(ctx, "Open-Meteo", ctx.config["geocoding_url"], **query).get("results"):
        return dict(inside[0])
    known = "; ".join(list(dict.fromkeys(map(_label, places)))[:5])
    raise ToolError(f'No "{name}" was found in {", ".join(regions)}. Call again with one of: {known}')


def _lies_in(place: dict[str, Any], region: str) -> bool:
    names = (place.get(key, "") for key in ("country", "country_code", "admin1", "admin2"))
    return region.casefold().rstrip("省市") in {name.casefold().rstrip("省市") for name in names}


def _open_weather(ctx: Context, key: str, name: str, regions: list[str], days: int) -> list[str]:
    def get(path: str, **params: Any) -> Any:
        try:
            url = ctx.config["openweather_url"].rstrip("/") + path
            return _http.get_json(ctx, "OpenWeather", url, secret=key, appid=key, **params)
        except ToolError as error:
            remedy = " Correct OPENWEATHER_API_KEY, or unset it to use Open-Meteo." * ("HTTP 401" in str(error))
            raise ToolError(f"{error}{remedy}") from None

    if (places := get("/geo/1.0/direct", q=",".join([name, *regions]), limit=1)) == []:
        raise ToolError(f'No place named "{name}" was found. Try its English name and country code: "Paris, FR".')
    place = places[0]
    where = {"lat": place["lat"], "lon": place["lon"], "units": "metric"}
    now, forecast = get("/data/2.5/weather", **where), get("/data/2.5/forecast", **where)

    def local(step: dict[str, Any]) -> datetime:
        return datetime.fromtimestamp(step["dt"], UTC) + timedelta(seconds=now["timezone"])

    local_name = place.get("local_names", {}).get(language_of(name), place["name"])
    main, wind = now["main"], round(now["wind"]["speed"] * 3.6, 1)  # from m/s
    lines = [
        _label({"name": local_name, "admin1": place.get("state"), "country": place.get("country")}),
        _now(local(now), main["temp"], main["feels_like"], now["weather"][0]["description"], main["humidity"], wind),
    ]
    by_day = defaultdict(list)
    for step in [now, *forecast["list"]]:  # the steps are three hours apart
        by_day[local(step).date().isoformat()].append(step)
    for number, (day, steps) in enumerate(list(by_day.items())[:days]):
        [(sky, _)] = Counter(step["weather"][0]["description"] for step in steps).most_common(1)
        degrees, chance = [step["main"]["temp"] for step in steps], max(step.get("pop", 0) for step in steps)
        lines.append(_day(day, sky, min(degrees), max(degrees), round(chance * 100)) + " (from now on)" * (not number))
    return lines


def _label(place: dict[str, Any]) -> str:
    return ", ".join(dict.fromkeys(place[key] for key in ("name", "admin1", "country") if place.get(key)))


def _now(time: datetime, degrees: float, feels: Any, sky: str | None, humidity: Any, wind: Any) -> str:
    details = _known(("{}", sky), ("feels like {}°C", feels), ("humidity {}%", humidity), ("wind {} km/h", wind))
    return f"Now ({time:%Y-%m-%d %H:%M} local time): {degrees:g}°C, {details}"


def _day(day: str, sky: str | None, low: Any, high: Any, chance: Any) -> str:
    details = _known(("{}", sky), ("low {}°C", low), ("high {}°C", high), ("{}% chance of precipitation", chance))
    return f"{day} {datetime.fromisoformat(day):%a}: {details or 'no forecast'}"


def _known(*parts: tuple[str, Any]) -> str:
    """Open-Meteo gives null for what its model lacks."""
    return ", ".join(form.format(value) for form, value in parts if value is not None)
