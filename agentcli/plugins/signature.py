"""From a plain function's parameters to a JSON Schema, and from JSON arguments to the parameters' types.

Everyday types are handled here, since a worker's Python may have no pydantic. Pydantic gets all the others.
"""

from __future__ import annotations

import enum
import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from agentcli.events import Json
from agentcli.plugin import ToolError

_SCALARS: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


class Shape(NamedTuple):
    schema: Json
    convert: Callable[[Any], Any] | None = None  # None where the JSON value is already right


class _Unusual(Exception):
    pass


class Signature:
    def __init__(self, tool: str, parameters: Sequence[inspect.Parameter]) -> None:
        self.schema: Json = {"type": "object", "properties": {}, "required": []}
        self._converters: dict[str, Callable[[Any], Any] | None] = {}
        self._defaults: Json = {}
        for parameter in parameters:
            if parameter.kind is parameter.VAR_KEYWORD:
                self.schema["additionalProperties"] = True
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                self._add(tool, parameter)

    def values(self, args: Json) -> Json:
        """To call the function with. Raises `ToolError`."""
        values = self._defaults | args
        for key, value in args.items():
            if (convert := self._converters.get(key)) and value is not None:
                try:
                    values[key] = convert(value)
                except (ValueError, OverflowError) as error:
                    raise invalid(error, key) from None
        return values

    def _add(self, tool: str, parameter: inspect.Parameter) -> None:
        key, annotation, default = parameter.name, parameter.annotation, parameter.default
        if type(default).__name__ == "FieldInfo":  # city: str = Field(description=...)
            annotation = Annotated[Any if annotation is parameter.empty else annotation, default]
            default = parameter.empty if default.is_required() else default.get_default(call_default_factory=True)
        try:
            inner, self._converters[key] = _shape_of(annotation)
        except Exception as error:
            raise TypeError(f"a model cannot give '{key}' of {tool}: {str(error).partition('. ')[0]}") from None
        self.schema["properties"][key] = inner
        if "$defs" in inner:
            self.schema.setdefault("$defs", {}).update(inner.pop("$defs"))
        if default is parameter.empty:
            self.schema["required"].append(key)
            return
        self._defaults[key] = default
        shown = default.value if isinstance(default, enum.Enum) else default
        if isinstance(shown, str | int | float) and shown not in ("", float("inf")):
            inner["default"] = shown


def invalid(error: Exception, *at: str) -> ToolError:
    """Pydantic's complaint about arguments, without its links and type codes."""
    problems: list[Json] = error.errors() if hasattr(error, "errors") else [{"loc": (), "msg": error}]
    return ToolError(
        " ".join(f"'{'.'.join(map(str, (*at, *each['loc']))) or 'arguments'}': {each['msg']}." for each in problems)
    )


def _shape_of(annotation: Any) -> Shape:
    try:
        return _everyday(annotation)
    except _Unusual:
        pass
    try:
        from pydantic import TypeAdapter
    except ImportError:
        raise TypeError(f"the type {annotation} needs pydantic: add it to the plugin's dependencies") from None
    adapter = TypeAdapter(annotation)
    return Shape(adapter.json_schema(), adapter.validate_python)


def _everyday(annotation: Any) -> Shape:
    origin, inner = get_origin(annotation) or annotation, get_args(annotation)
    if annotation in (Any, object, inspect.Parameter.empty):
        return Shape({})
    if origin is Annotated and all(isinstance(each, str) for each in inner[1:]):
        shape = _everyday(inner[0])
        return Shape(shape.schema | {"description": inner[-1]}, shape.convert)
    if origin is Path:
        return Shape({"type": "string"}, Path)
    if isinstance(origin, type) and issubclass(origin, enum.Enum):
        return Shape(_choices([member.value for member in origin]), origin)
    if isinstance(origin, type) and origin in _SCALARS:
        return Shape({"type": _SCALARS[origin]}, float if origin is float else None)
    if origin is Literal:
        return Shape(_choices(list(inner)))
    if origin in (list, Sequence):
        items, convert = _everyday(inner[0] if inner else Any)
        return Shape({"type": "array", "items": items}, functools.partial(_convert_each, convert) if convert else None)
    if origin in (dict, Mapping) and (not inner or inner[0] is str):
        values, convert = _everyday(inner[1] if inner else Any)
        if convert in (None, float):
            return Shape({"type": "object"} | ({"additionalProperties": values} if values else {}))
    if origin in (Union, types.UnionType):
        shapes = [_everyday(each) for each in inner]
        schema = {"anyOf": [shape.schema for shape in shapes]}
        if len(inner) == 2 and inner[1] is type(None):
            return Shape(schema, shapes[0].convert)
        if all(shape.convert in (None, float) for shape in shapes):
            return Shape(schema)
    raise _Unusual


def _convert_each(convert: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]


def _choices(values: list[Any]) -> Json:
    kinds = {_SCALARS.get(type(value)) for value in values}
    if None in kinds:
        raise _Unusual
    return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": values}
