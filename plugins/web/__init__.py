"""The weather, web search, Wikipedia and web pages."""

from agentcli.plugin import Context, tool

from . import _pages, _search, _weather


@tool(changes=False)
def weather(city: str, ctx: Context, days: int = 3) -> str:
    """Get the current weather and the forecast for one city, such as "北京" or "Paris, France"."""
    return _weather.report(ctx, city, days)


@tool(changes=False, needs=("ddgs",), extra="web")
def web_search(query: str, ctx: Context) -> str:
    """Search the web for recent facts. Gives titles, URLs and snippets."""
    return _search.web(ctx, query)


@tool(changes=False)
def wikipedia(query: str, ctx: Context, language: str = "") -> str:
    """Look up a person, place or topic on Wikipedia. language is that of the user's question, such as en or zh."""
    return _search.wikipedia(ctx, query, language)


@tool(changes=False)
def fetch_url(url: str, ctx: Context) -> str:
    """Read the main text of a web page or PDF. Give the URL exactly as you saw it."""
    return _pages.read(ctx, url)
