"""Describes a Python function as a tool."""

from __future__ import annotations

import enum
import inspect
import typing
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from agentcli.events import Json
from agentcli.plugin import Context, Declaration, ToolError, Traits
from agentcli.plugins.describe.annotations import shape_of
from agentcli.plugins.describe.definition import Action, Definition, location_of, traits_from
from agentcli.plugins.describe.schema import build_spec


def from_function(function: Callable[..., Any]) -> Definition:
    declared: Declaration = getattr(function, "__agentcli__", None) or Declaration(None, None, None, Traits())
    name = declared.name or function.__name__
    schema: Json = {"type": "object", "properties": {}, "required": []}
    converters: dict[str, Callable[[Any], Any]] = {}
    defaults: dict[str, Any] = {}
    for key, parameter in parameters_of(function).items():
        if parameter.kind is parameter.VAR_KEYWORD:
            schema["additionalProperties"] = True
        elif parameter.kind is not parameter.VAR_POSITIONAL and not is_context(parameter.annotation):
            annotation, default = parameter.annotation, parameter.default
            if type(default).__name__ == "FieldInfo":  # city: str = Field(description=...)
                annotation = Annotated[Any if annotation is parameter.empty else annotation, default]
                default = parameter.empty if default.is_required() else default.get_default(call_default_factory=True)
            try:
                inner, convert = shape_of(annotation)
            except Exception as error:
                reason = str(error).partition(". ")[0]
                raise TypeError(f"a model cannot give '{key}' of {name}: {reason}") from None
            if "$defs" in inner:
                schema.setdefault("$defs", {}).update(inner.pop("$defs"))
            if default is parameter.empty:
                schema["required"].append(key)
            else:
                defaults[key] = default
                shown = default.value if isinstance(default, enum.Enum) else default
                if isinstance(shown, str | int | float) and shown not in ("", float("inf")):
                    inner["default"] = shown
            schema["properties"][key] = inner
            if convert:
                converters[key] = convert

    def action(target: Callable[..., Any]) -> Action:
        wanted = parameters_of(target)
        takes_any = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
        positional = [key for key, each in wanted.items() if each.kind is each.POSITIONAL_ONLY]
        contexts = [key for key, each in wanted.items() if is_context(each.annotation)]

        def call(args: Json, context: Context) -> Any:
            values = defaults | {key: _converted(key, value, converters.get(key)) for key, value in args.items()}
            values = {key: value for key, value in values.items() if takes_any or key in wanted}
            values |= dict.fromkeys(contexts, context)
            return target(*[values.pop(key) for key in positional], **values)

        return call

    text = declared.description or inspect.getdoc(function) or ""
    spec = build_spec(name, text, schema, traits_from(asdict(declared.traits)), location_of(function))
    return Definition(spec, action(function), action(declared.preview) if declared.preview else None)


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """With annotations evaluated. One that cannot be, such as an import under TYPE_CHECKING, counts as none."""
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    found = {}
    for key, parameter in inspect.signature(function).parameters.items():
        holder = type("Holder", (), {"__annotations__": {key: parameter.annotation}})
        try:
            annotation = typing.get_type_hints(holder, scope, scope, include_extras=True)[key]
        except (NameError, AttributeError, SyntaxError, TypeError):
            annotation = Context if parameter.annotation == "Context" else parameter.empty
        found[key] = parameter.replace(annotation=annotation)
    return found


def is_context(annotation: Any) -> bool:
    return any(each is Context for each in (annotation, *typing.get_args(annotation)))


def invalid(error: Exception, *at: str) -> ToolError:
    """Pydantic's complaint about arguments, without its links and type codes."""
    problems: list[Json] = error.errors() if hasattr(error, "errors") else [{"loc": (), "msg": error}]
    return ToolError(
        " ".join(f"'{'.'.join(map(str, (*at, *each['loc']))) or 'arguments'}': {each['msg']}." for each in problems)
    )


def _converted(key: str, value: Any, convert: Callable[[Any], Any] | None) -> Any:
    try:
        return convert(value) if convert and value is not None else value
    except (ValueError, OverflowError) as error:
        raise invalid(error, key) from None
