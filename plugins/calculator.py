"""Decimal arithmetic on an expression as people type it. It is parsed here, and never given to eval."""

import math
import re
import unicodedata
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal, localcontext
from fractions import Fraction

from agentcli.plugin import ToolError, tool

LONGEST_EXPRESSION = 10_000
MOST_DIGITS = 4_000
DEEPEST_NESTING = 100
_LIMIT = 10**MOST_DIGITS
_TOO_LARGE = f"A number here has over {MOST_DIGITS} digits."
_SIGNS = str.maketrans("×✕·∙÷−–—[]【】{}。", "****/---()()().")
_NUMBER = r"(?:\d[\d_]*\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)(?:\.\d*)?")
_TOKEN = re.compile(rf"{_NUMBER}|\*\*|//|x(?![a-z])|[a-z][a-z_]*(?:10|2)?|\S")
_UNITS = {"百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_CONSTANTS = {"pi": Fraction("3.14159265358979323846264338327950288419716939937510")}
_CONSTANTS |= {"π": _CONSTANTS["pi"], "e": Fraction("2.71828182845904523536028747135266249775724709369995")}


@tool(changes=False)
def calculator(expression: str) -> str:
    """Evaluate arithmetic exactly, such as (2 + 3) * sqrt(16)."""
    if len(expression) > LONGEST_EXPRESSION:
        raise ToolError(f"The expression is over {LONGEST_EXPRESSION} characters.")
    # Normalising would turn 2² into 22.
    text = re.sub("[⁻⁰¹²³⁴-⁹]+", lambda raised: f"^({raised[0]})", expression)
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS).lower().replace("math.", "")
    text = re.sub(r"\s%\s*(?=-\S)", " mod ", text)  # 10 % -3 is a remainder, though 10% - 3 is a percentage
    try:
        with localcontext(prec=50, Emax=MOST_DIGITS, Emin=-MOST_DIGITS):
            return _Parser(text.rstrip("=? \n\t")).answer()
    except ZeroDivisionError:
        raise ToolError("Division by zero.") from None
    except (ArithmeticError, ValueError):
        raise ToolError("The result is not a real number, or is too large.") from None


def _decimal(value: Fraction) -> Decimal:
    return Decimal(value.numerator) / value.denominator


def _whole(value: Fraction, most: int = _LIMIT) -> int:
    if value.denominator != 1:
        raise ToolError(f"A whole number is needed, not {_decimal(value):.6g}.")
    if abs(value) > most:
        raise ToolError(_TOO_LARGE)
    return int(value)


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as at school."""
    scale = Fraction(10) ** _whole(places, MOST_DIGITS)
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


def _power(base: Fraction, exponent: Fraction) -> Fraction | Decimal:
    size = max(base.numerator.bit_length(), base.denominator.bit_length()) - 1
    if exponent.denominator == 1 and size * abs(exponent) < _LIMIT.bit_length():
        return base ** int(exponent)
    if result := _decimal(base) ** _decimal(exponent):
        return result
    if base:  # too small to hold, which is not the same as 0
        raise ToolError(_TOO_LARGE)
    return result


def _log(value: Fraction, base: Fraction | None = None) -> Decimal:
    return _decimal(value).ln() / (_decimal(base).ln() if base is not None else 1)


def _circular(name: str) -> Callable[[Fraction], float]:
    def function(angle: Fraction) -> float:
        quarters = angle / _CONSTANTS["pi"] * 2
        if abs(angle) > 10**30:
            raise ValueError
        if round(quarters) and abs(quarters - round(quarters)) < 1e-40:  # so that sin(pi) is 0, and tan(pi/2) fails
            sine, cosine = ((0, 1), (1, 0), (0, -1), (-1, 0))[round(quarters) % 4]
            return sine if name == "sin" else cosine if name == "cos" else sine / cosine
        return float(getattr(math, name)(angle - round(quarters / 4) * 2 * _CONSTANTS["pi"]))

    return function


# One that gives a Decimal or a float is approximate.
_FUNCTIONS: dict[str, Callable[..., Fraction | Decimal | float]] = {
    "abs": abs, "round": _round, "floor": math.floor, "ceil": math.ceil, "pow": _power,
    "min": lambda *values: min(values), "max": lambda *values: max(values), "sum": lambda *values: sum(values),
    "mean": lambda *values: sum(values) / len(values),
    "sqrt": lambda value: _decimal(value).sqrt(), "exp": lambda value: _power(_CONSTANTS["e"], value),
    "ln": _log, "log": _log, "log10": lambda value: _decimal(value).log10(),
    "log2": lambda value: _log(value, Fraction(2)), "factorial": lambda value: math.factorial(_whole(value, 1500)),
    "comb": lambda n, k: math.comb(_whole(n, 10**9), _whole(min(k, n - k) if k <= n else k, 10**4)),
    "gcd": lambda *values: math.gcd(*map(_whole, values)), "lcm": lambda a, b: math.lcm(_whole(a), _whole(b)),
    "radians": lambda value: value * _CONSTANTS["pi"] / 180, "degrees": lambda value: value * 180 / _CONSTANTS["pi"],
    "asin": math.asin, "acos": math.acos, "atan": math.atan,
    **{name: _circular(name) for name in ("sin", "cos", "tan")},
}  # fmt: skip
_SEVERAL_ARGUMENTS = {"round", "pow", "min", "max", "sum", "mean", "log", "comb", "gcd", "lcm"}


def _tokens(text: str) -> list[str]:
    tokens: list[str] = []
    in_list = [False]  # for each open bracket, whether a comma in it may separate arguments
    position = 0
    while match := _TOKEN.search(text, position):
        if grouped := _GROUPED.match(text, match.start()):
            if not in_list[-1]:
                match = grouped
            elif ", " in text or re.search(r",0\d\d", grouped[0]):
                raise ToolError(f"{grouped[0]} could be one number or several. Leave out thousands separators.")
        token, position = match[0], match.end()
        if token == "(":
            in_list.append(bool(tokens) and (tokens[-1] in _SEVERAL_ARGUMENTS or (tokens[-1] == "(" and in_list[-1])))
        elif token == ")" and len(in_list) > 1:
            in_list.pop()
        tokens.append(token.replace(",", "") if len(token) > 1 else token)
    return tokens


class _Parser:
    """Works in fractions, so that 1/3*3 is 1. Each method reads one level of precedence."""

    def __init__(self, text: str) -> None:
        self.tokens = ["", "", *reversed(_tokens(text))]
        self.digits = 0  # how many can be trusted, once something was approximate
        self.depth = 0

    def answer(self) -> str:
        value = self.sum()
        if self.tokens[-1]:
            raise self.unexpected()
        places = value.denominator.bit_length()
        is_exact = not self.digits and 10**places % value.denominator == 0
        digits = self.digits or 20 + len(str(abs(int(value))))
        with localcontext(prec=4 * MOST_DIGITS if is_exact else digits, rounding=ROUND_HALF_UP):
            shown = _decimal(value).normalize()
        return f"{shown:f}" if -30 < shown.adjusted() < (30 if self.digits else MOST_DIGITS) else f"{shown:e}"

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens[-1] in wanted else ""

    def unexpected(self) -> ToolError:
        token = self.tokens[-1]
        if token[:1].isalpha():
            return ToolError(
                f"Unknown name '{token[:40]}'. Use numbers, + - * / ^ %, pi, e and {', '.join(_FUNCTIONS)}."
            )
        return ToolError(f"Unexpected '{token[:40]}'." if token else "The expression is incomplete.")

    def checked(self, value: Fraction | Decimal | float) -> Fraction:
        if isinstance(value, float) or (isinstance(value, Decimal) and len(value.as_tuple().digits) > 45):
            self.digits = min(self.digits or 20, 14 if isinstance(value, float) else 20)
        exact = Fraction(value)
        if abs(exact.numerator) >= _LIMIT or exact.denominator >= _LIMIT:
            if not Fraction(1, 10**3000) < abs(exact) < 10**3000:
                raise ToolError(_TOO_LARGE)
            self.digits = self.digits or 20
            return Fraction(_decimal(exact))
        return exact

    def sum(self) -> Fraction:
        value = self.product()
        while sign := self.take("+", "-"):
            value = self.checked(value + self.product() if sign == "+" else value - self.product())
        return value

    def product(self) -> Fraction:
        value = self.signed()
        while (sign := self.take("*", "x", "/", "//", "%", "mod")) or self.tokens[-1] in (
            "(",
            "√",
            *_CONSTANTS,
            *_FUNCTIONS,
        ):
            other = self.signed()
            if sign in ("/", "//"):
                value = self.checked(value / other if sign == "/" else value // other)
            else:
                value = self.checked(value % other if sign in ("%", "mod") else value * other)
        return value

    def signed(self) -> Fraction:
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise ToolError(f"The expression is nested over {DEEPEST_NESTING} deep.")
        if sign := self.take("+", "-", "√"):
            value = self.signed()
            value = self.checked(_decimal(value).sqrt()) if sign == "√" else -value if sign == "-" else value
        else:
            value = self.suffixed()
            if self.take("^", "**"):
                value = self.checked(_power(value, self.signed()))
        self.depth -= 1
        return value

    def suffixed(self) -> Fraction:
        value = self.atom()
        while True:
            # 7 % 2 is a remainder, and 7% with no number after it is a percentage.
            if self.tokens[-1] == "%" and not re.match(r"[\d.(π√]|(?!x$)[a-z]", self.tokens[-2]):
                self.tokens.pop()
                value = self.checked(value / 100)
            elif self.take("!"):
                value = self.checked(_FUNCTIONS["factorial"](value))
                if self.tokens[-1] == "!":
                    raise self.unexpected()
            elif self.take("°"):
                self.digits = self.digits or 20
                value = self.checked(_FUNCTIONS["radians"](value))
            elif unit := self.take(*_UNITS):
                value = self.checked(value * _UNITS[unit])
            else:
                return value

    def atom(self) -> Fraction:
        if re.fullmatch(_NUMBER, self.tokens[-1]):
            number = Decimal(self.tokens.pop())
            if abs(number.adjusted()) >= MOST_DIGITS:
                raise ToolError(_TOO_LARGE)
            return self.checked(Fraction(number))
        if name := self.take(*_CONSTANTS):
            self.digits = self.digits or 20
            return _CONSTANTS[name]
        name = self.take(*_FUNCTIONS)
        is_listed = name in ("min", "max", "sum", "mean") and self.is_one_list() and self.take("(")
        if not self.take("("):
            raise ToolError(f"Write {name} with brackets, as {name}(2).") if name else self.unexpected()
        values = [self.sum()]
        while name and self.take(","):
            values.append(self.sum())
        if not self.take(")") or (is_listed and not self.take(")")):
            raise self.unexpected()
        if name in ("exp", "radians", "degrees"):
            self.digits = self.digits or 20
        try:
            return self.checked(_FUNCTIONS[name](*values)) if name else values[0]
        except TypeError:
            raise ToolError(f"{name} does not take {len(values)} arguments.") from None

    def is_one_list(self) -> bool:
        """Whether the arguments come in brackets of their own, as in sum([1, 2])."""
        depth = 0
        for token in reversed(self.tokens):
            depth += (token == "(") - (token == ")")
            if token == "," or depth == 0:
                return depth == 2 and self.tokens[-2] == "("
        return False
