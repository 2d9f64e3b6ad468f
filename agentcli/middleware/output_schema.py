"""The schema of an answer, in each form that a user may give it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentcli.config.files import within_limits
from agentcli.errors import UsageError, suggestion
from agentcli.events import Json
from agentcli.models.parsing import JSON_DECODER
from agentcli.text import read_text

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
_TYPES |= {name: name for name in _TYPES.values()}
_FIELD = re.compile(r"([\w-]+)(?:\s+(\w+)(?:\[(\w+)\])?)?\s*(?:[:：]\s*(.*))?", re.S)
_FENCED = re.compile(r"```(?:json)?\s*\n(.*?)```", re.S)


@dataclass(frozen=True)
class OutputSchema:
    json: Json
    own_check: Callable[[str], object] | None = None  # a pydantic class's validators

    @property
    def instruction(self) -> str:
        schema = json.dumps(self.json, ensure_ascii=False)
        return f"Your final answer must be only a JSON value that is valid under this JSON Schema: {schema}"

    def checked(self, answer: str) -> str:
        """The answer as plain JSON. Raises ValueError with what the model must fix."""
        from jsonschema import Draft202012Validator, validators
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        value = _json_in(answer)
        kind = validators.validator_for(self.json, Draft202012Validator)
        # An empty registry, so that a $ref is never fetched from the network.
        validator = kind(self.json, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
        try:
            errors = [f"{error.json_path}: {error.message[:300]}" for error in validator.iter_errors(value)]
        except Unresolvable as error:
            raise UsageError(f"The schema refers to {error.ref}, which is not in it. Put that in its $defs.") from None
        if errors:
            raise ValueError("; ".join(errors[:5]))
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        if self.own_check:
            self.own_check(text)
        return text


def load(given: str, folder: Path) -> OutputSchema:
    """From a JSON Schema or its file, `module.py:Class`, or a short form such as `city, temp float`."""
    file, _, name = given.rpartition(":")
    if file.endswith(".py"):
        return _from_class(folder / Path(file).expanduser(), name)
    if given.lstrip().startswith("{"):
        return _from_json(given, "The schema")
    if given.endswith(".py"):
        raise UsageError(f"Name the class too, as in {given}:MyModel.")
    if len(given) < 250 and ((path := folder / Path(given).expanduser()).is_file() or given.endswith(".json")):
        return _from_json(read_text(path), str(path))
    return _from_short_form(given)


def _from_json(text: str, source: str) -> OutputSchema:
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        schema = within_limits(json.loads, text, Path(source))
        if not isinstance(schema, dict):
            raise UsageError(f"{source} must be a JSON object.")
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except ValueError as error:
        raise UsageError(f"{source} is not valid JSON: {error}.") from None
    except SchemaError as error:
        raise UsageError(f"{source} is not a valid JSON Schema: at {error.json_path}, {error.message}.") from None
    return OutputSchema(schema)


def _from_short_form(text: str) -> OutputSchema:
    properties: Json = {}
    for part in filter(None, (each.strip() for each in re.split(r"[,，\n]", text))):
        if not (found := _FIELD.fullmatch(part)):
            raise UsageError(f"'{part}' is neither a schema file nor a field. Write fields like: city, temp float")
        name, kind, item, description = found.groups()
        if not kind and description in _TYPES:  # "temp: float", as Python spells it
            kind, description = description, None
        for word in (kind, item):
            if word and word not in _TYPES:
                raise UsageError(f"The schema's field '{name}' has an unknown type '{word}'.{suggestion(word, _TYPES)}")
        properties[name] = {"type": _TYPES[kind or "str"]}
        properties[name] |= {"items": {"type": _TYPES[item]}} if item else {}
        properties[name] |= {"description": description} if description else {}
    if not properties:
        raise UsageError("The schema is empty. Write fields like: city, temp float")
    return OutputSchema(
        {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    )


def _from_class(path: Path, name: str) -> OutputSchema:
    from unittest.mock import patch

    import typing_extensions
    from pydantic import TypeAdapter

    from agentcli.plugins.toolbox import import_file

    read_text(path)  # for its message, if there is no such file
    try:
        # Before Python 3.12, pydantic takes only the backport of TypedDict.
        with patch("typing.TypedDict", typing_extensions.TypedDict):
            module = import_file(path)
        classes = {key: value for key, value in vars(module).items() if isinstance(value, type)}
        if name not in classes:
            raise UsageError(f"{path} has no class '{name}'.{suggestion(name, classes)}")
        adapter: TypeAdapter[Any] = TypeAdapter(classes[name])
        return OutputSchema(adapter.json_schema(), adapter.validate_json)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot use {path}:{name} as a schema: {type(error).__name__}: {error}") from None


def _json_in(answer: str) -> Any:
    """Models like to wrap JSON in a fence, or to put a sentence before it."""
    fenced = _FENCED.findall(answer)
    opening = re.search(r"[\[{]", answer)
    for candidate in (answer, *fenced[: len(fenced) == 1], answer[opening.start() :] if opening else ""):
        try:
            return JSON_DECODER.decode(candidate)
        except (ValueError, RecursionError):
            continue
    raise ValueError("it is not one JSON value")
