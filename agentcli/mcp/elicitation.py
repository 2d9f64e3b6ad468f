"""Asks the user what a server wants to know in the middle of a request. The model never answers for them."""

import re
from typing import Any

import mcp_types as types

from agentcli.events import Json
from agentcli.mcp.user import User
from agentcli.network import is_web_address
from agentcli.plugin import ToolError
from agentcli.schemas import check

_TRIES = 3  # for each field
_BOOLEANS = {"y": True, "yes": True, "是": True, "n": False, "no": False, "否": False}


async def answer(user: User, server: str, request: types.ElicitRequestParams) -> types.ElicitResult:
    asks = f"The MCP server '{server}' asks: {request.message}"
    async with user.attending():
        if isinstance(request, types.ElicitRequestURLParams):
            return await _visit(user, asks, request.url)
        return await _form(user, asks, request.requested_schema)


async def _visit(user: User, asks: str, url: str) -> types.ElicitResult:
    """A server chooses the address, so not even --yes opens it unseen."""
    if not (user.can_ask and is_web_address(url)):
        user.warn(f"{asks}\nIts page was not opened: {url}")
        return types.ElicitResult(action="cancel")
    if not await user.confirm(f"{asks}\nOpen {url} in your browser?", False):
        return types.ElicitResult(action="decline")
    user.browse(url)
    return types.ElicitResult(action="accept")


async def _form(user: User, asks: str, schema: Json) -> types.ElicitResult:
    fields: dict[str, Json] = schema.get("properties") or {}
    required = schema.get("required") or ()
    values = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
    if user.yes and not (user.can_ask and fields) and values.keys() >= set(required):
        return types.ElicitResult(action="accept", content=values)
    if not user.can_ask:
        user.warn(f"{asks}\nThere is no terminal to answer on.")
        return types.ElicitResult(action="cancel")
    if not await user.confirm(f"{asks}\n{'Answer it?' if fields else 'Accept?'}", bool(fields)):
        return types.ElicitResult(action="decline")
    for name, field in fields.items():
        if (given := await _field(user, name, field, name in required and name not in values)) is None:
            return types.ElicitResult(action="cancel")
        values |= given
    return types.ElicitResult(action="accept", content=values)


async def _field(user: User, name: str, field: Json, is_needed: bool) -> Json | None:
    """Empty if it is left as it is, and None if the user gives up."""
    choices, problem = _choices(field), ""
    for _ in range(_TRIES):
        if (line := await user.type_in(problem + _question(name, field, choices, is_needed))) is None:
            break
        if not line and not is_needed:
            return {}
        try:
            return check({"properties": {name: field}, "required": [name]}, {name: _value(line, field, choices)})
        except ToolError as error:
            problem = f"{error}\n"
    return None


def _choices(field: Json) -> dict[Any, str]:
    """Each value with its title, in any of the forms that MCP has had."""
    inner = field.get("items") or field
    plain = {value: str(value) for value in inner.get("enum", ())}
    titled = {
        each["const"]: each.get("title", "")
        for each in inner.get("oneOf") or inner.get("anyOf") or ()
        if "const" in each
    }
    return plain | dict(zip(plain, inner.get("enumNames", ()), strict=False)) | titled


def _question(name: str, field: Json, choices: dict[Any, str], is_needed: bool) -> str:
    kind, default = field.get("type"), field.get("default")
    form = {"boolean": "y or n", "array": "with commas between"}.get(str(kind)) or field.get("format")
    enter = "" if is_needed else "Enter skips it" if default is None else f"Enter gives {default}"
    hints = "; ".join(filter(None, [form, enter]))
    head = ": ".join(filter(None, [field.get("title") or name, field.get("description")]))
    rows = (f"  {number}. {title or value}" for number, (value, title) in enumerate(choices.items(), 1))
    return "\n".join([f"{head} ({hints})" if hints else head, *rows])


def _value(line: str, field: Json, choices: dict[Any, str]) -> Any:
    """A choice may be typed as its value, its title or its number."""
    if not line:
        raise ToolError("This one is needed.")
    known = {str(number): value for number, value in enumerate(choices, 1)}
    known |= {title.casefold(): value for value, title in choices.items()} | {str(v).casefold(): v for v in choices}
    if field.get("type") == "array":
        return [known.get(word.casefold(), word) for word in re.split(r"\s*[,，]\s*", line) if word]
    return (_BOOLEANS if field.get("type") == "boolean" else known).get(line.casefold(), line)
