"""Every style. Only the terminal's own sixteen colours are used, so light and dark themes both work."""

from rich.style import Style

DIM = Style(dim=True)
BOLD = Style(bold=True)
ITALIC = Style(italic=True)
STRIKE = Style(strike=True)
CURSOR = Style(reverse=True)

THOUGHT = Style(color="magenta")
ACTION = Style(color="blue")
RUNNING = Style(color="yellow")
SUCCESS = Style(color="green")
FAILURE = Style(color="red")
WARNING = Style(color="yellow")
ACCENT = Style(color="cyan")
LINK = Style(color="blue", underline=True)

WIDEST = 100  # columns of a panel or a rule
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
HEADINGS = {"h1": Style(bold=True, underline=True, color="cyan"), "h2": Style(bold=True, color="cyan")}
SERIES = ["cyan", "magenta", "green", "blue", "red"]  # names that Rich and plotext share
