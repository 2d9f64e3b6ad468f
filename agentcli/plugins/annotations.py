"""From a type annotation to its JSON Schema, and from a JSON value to that type.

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

_SCALARS: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


class Shape(NamedTuple):
    schema: Json
    convert: Callable[[Any], Any] | None = None  # None where the JSON value is already right


class _Unusual(Exception):
    pass


def shape_of(annotation: Any) -> Shape:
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
