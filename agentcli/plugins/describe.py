"""Finds the tools in an imported plugin, and describes each function or LangChain tool as a `Definition`.

A worker runs this too, so it imports LangChain only for a plugin that has already done so.
"""

from __future__ import annotations

import inspect
import json
import os
import re
import traceback
import typing
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from types import ModuleType
from typing import Any

from agentcli import plugin
from agentcli.events import Json
from agentcli.plugin import Context, Declaration, Traits
from agentcli.plugins import docstrings
from agentcli.plugins.failures import Unloadable, is_a
from agentcli.plugins.running import Action, Definition, Request
from agentcli.plugins.signature import Signature, invalid
from agentcli.plugins.spec import EXTENSIONS, ToolSpec
from agentcli.schemas import parameters_from, schema_of

_MARKS = ("ToolRuntime", "InjectedState", "InjectedStore", "InjectedToolCallId", "InjectedToolArg", "RunnableConfig")


def collect(module: ModuleType, plugins: Iterable[ModuleType] = ()) -> list[Definition]:
    """The tools that a module declares or, if it has none, its public documented functions.

    `plugins` are the others that it imports, which offer their own tools themselves.
    """
    theirs = {id(each) for other in plugins for each in _declared(other) if _was_made_in(other, each)}
    declared = define((each for each in _declared(module) if id(each) not in theirs), module)
    return [each for each in declared if not each.spec.name.startswith("_")] or define(
        function for name, function in dict(vars(module)).items()
        if not name.startswith("_") and _is_own(name, function, module) and inspect.getdoc(function)
    )  # fmt: skip


def extensions_in(module: ModuleType) -> dict[str, list[Any]]:
    found = {}
    for name in EXTENSIONS:
        if (value := vars(module).get(name)) is None or isinstance(value, ModuleType):
            continue
        found[name] = list(value) if isinstance(value, list | tuple) else [value]
        if name != "middleware" and not isinstance(value, type):
            raise Unloadable(f"{module.__file__}: `{name}` must be a class. Rename it if it is something else")
    for each in found.get("middleware", ()):
        if not is_a(each, "langchain.agents.middleware.types", "AgentMiddleware"):
            remedy = "Give instances, as in [TodoListMiddleware()], or rename it if it is something else"
            raise Unloadable(f"{module.__file__}: `middleware` holds {each!r:.80}, which is no middleware. {remedy}")
    return found


def define(tools: Iterable[Any], module: ModuleType | None = None) -> list[Definition]:
    """Raises `Unloadable`, which names the file and line."""
    definitions = []
    fallback = f"{module.__file__}:1" if module else ""
    for each in {id(each): each for each in tools}.values():
        try:
            definition = _describe(each)
        except Exception as error:
            location = _location(getattr(each, "func", each)) or fallback
            raise Unloadable(f"{location}: {error}".partition("\n")[0].removeprefix(": ")) from error
        if module and definition.spec.file in ("", plugin.__file__):
            definition = replace(definition, spec=replace(definition.spec, location=fallback))
        definitions.append(definition)
    return definitions


def _declared(module: ModuleType) -> list[Any]:
    found: list[Any] = []
    offered: list[list[Any]] = []  # by toolkits that stand alone
    for name, value in (members := dict(vars(module))).items():
        if type(value) in (list, tuple) and name[0] != "_":
            for each in value if value and (name == "tools" or _is_declared(value[0])) else ():
                if _is_toolkit(each):
                    found += each.get_tools()
                elif _is_declared(each) or (name == "tools" and inspect.isroutine(each)):
                    found.append(each)
        elif _is_toolkit(value):
            offered += [value.get_tools()] if name[0] != "_" and "tools" not in members.keys() - {name} else []
        elif _is_declared(value):
            found.append(value)
        elif issubclass(type(value), type) and value.__module__ == module.__name__:
            found += filter(_is_langchain, vars(value).values())  # @tool in a class
    # A file that takes some tools out of a toolkit has chosen not to offer the rest.
    names = {each.name for each in found if _is_langchain(each)}
    return found + [each for kit in offered if names.isdisjoint(tool.name for tool in kit) for each in kit]


def _was_made_in(module: ModuleType, tool: Any) -> bool:
    """Two plugins may import each other's tools, and each must keep its own."""
    code = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool
    return f"{getattr(code, '__module__', '')}.".startswith(f"{module.__name__}.")


def _is_langchain(value: Any) -> bool:
    return is_a(value, "langchain_core.tools.base", "BaseTool")


def _is_toolkit(value: Any) -> bool:
    return is_a(value, "langchain_core.tools.base", "BaseToolkit")


def _is_declared(value: Any) -> bool:
    function = value.__func__ if inspect.ismethod(value) else value
    is_ours = isinstance(inspect.getattr_static(function, "__agentcli__", None), Declaration)
    return is_ours or _is_langchain(value) or _is_toolkit(value)


def _is_own(name: str, value: Any, module: ModuleType) -> bool:
    """A decorator such as functools.cache may wrap it. A package names those of its other files in `__all__`."""
    if not inspect.isroutine(value):
        return False
    home = getattr(value, "__module__", None) or ""
    exported = name in getattr(module, "__all__", ()) and home.startswith(f"{module.__name__}.")
    return getattr(value, "__name__", "") == name and (home == module.__name__ or exported)


def _describe(tool: Any) -> Definition:
    """The two forms differ only in where their schema comes from, and in how they are called."""
    form = _from_langchain(tool) if _is_langchain(tool) else _from_function(tool)
    spec, full = form.spec, json.loads(json.dumps(form.spec.parameters, default=str))
    parameters = parameters_from(full)
    for key in spec.injected:
        parameters["properties"].pop(key, None)
    if "required" in parameters:
        parameters["required"] = [key for key in parameters["required"] if key not in spec.injected]
    properties = parameters["properties"]
    # The approval gate would check nothing for a misspelt name.
    for key in (*spec.traits.reads, *spec.traits.writes, *filter(None, [spec.traits.command])):
        if key not in properties:
            raise TypeError(f"the traits of {spec.name} name '{key}', which is not one of its parameters")
    for key, inner in (*properties.items(), *full.get("properties", {}).items()):
        if isinstance(inner, dict) and _may_be_secret(key, inner.get("default")):
            del inner["default"]
    description = docstrings.move_into(properties, spec.description)
    spec = replace(spec, description=description, parameters=parameters, location=_location(form.function))
    return replace(form, spec=replace(spec, full_parameters=_unshortened(full, parameters)))


def _unshortened(full: Json, parameters: Json) -> Json:
    if not full.keys() & {"$schema", "$defs", "definitions"}:
        return {}
    given = {name: each for name, each in full.get("properties", {}).items() if name in parameters["properties"]}
    rest = {key: value for key, value in parameters.items() if key in ("type", "required")}
    whole = {key: value for key, value in full.items() if key not in ("description", "required")}
    return whole | rest | {"properties": given}


def _from_function(function: Callable[..., Any]) -> Definition:
    declared: Declaration = getattr(function, "__agentcli__", None) or Declaration(None, None, None, Traits())
    name, parameters = declared.name or function.__name__, _parameters(function)
    injected = _injected(parameters)
    signature = Signature(name, [each for key, each in parameters.items() if key not in injected])

    def action(target: Callable[..., Any], wanted: dict[str, inspect.Parameter]) -> Action:
        takes_any = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
        positional = [key for key, each in wanted.items() if each.kind is each.POSITIONAL_ONLY]
        marks = _injected(wanted)

        def call(request: Request) -> Any:
            values = {key: each for key, each in signature.values(request.args).items() if takes_any or key in wanted}
            for key, (mark, _, _) in marks.items():
                if mark in ("Context", "InjectedToolCallId"):
                    values[key] = request.context if mark == "Context" else request.call_id
                elif mark == "RunnableConfig":
                    values[key] = _config(request)
            return target(*[values.pop(key) for key in positional], **values)

        return call

    spec = ToolSpec(
        name, declared.description or inspect.getdoc(function) or "", signature.schema,
        Traits.of(asdict(declared.traits)),
        injected=injected, has_preview=bool(declared.preview), is_graph=bool(declared.graph),
    )  # fmt: skip
    preview = declared.preview and action(declared.preview, _parameters(declared.preview))
    return Definition(spec, function, action(function, parameters), preview, declared.graph)


def _from_langchain(tool: Any) -> Definition:
    function, is_async = _implementation(tool)
    try:
        parameters = _parameters(function)
    except ValueError:  # a function written in C may have no signature
        parameters = {}
    model_fields = getattr(tool.args_schema, "model_fields", {})
    injected = _injected(_parameters(tool.args_schema) if model_fields else {}) | _injected(parameters)
    if "runtime" in parameters and parameters["runtime"].annotation is inspect.Parameter.empty:  # as ToolNode has it
        injected["runtime"] = "ToolRuntime", None, True
    starred = [key for key, each in parameters.items() if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    schema = schema_of(tool, starred)
    _check_names(tool, parameters, schema.get("properties", {}), injected)
    # LangChain shows a field by its name, but takes it only by its alias.
    aliases = {key: each.validation_alias for key, each in model_fields.items() if type(each.validation_alias) is str}
    # Only a call with an id gets its artifact and status. One without keeps the value from being made a string.
    needs_id = tool.response_format != "content" or tool.handle_tool_error or tool.handle_validation_error
    needs_id = needs_id or any(mark == "InjectedToolCallId" for mark, _, _ in injected.values())

    def run(request: Request) -> Any:
        args = {aliases.get(key, key): value for key, value in request.args.items()}
        args |= {key: request.context for key, (mark, _, _) in injected.items() if mark == "Context"}
        options = {"config": (config := _config(request)), "tool_call_id": request.call_id if needs_id else None}
        if hasattr(manager := config.get("callbacks"), "handlers"):
            # The callbacks have heard of this call from our own tool. They still hear of what happens inside it.
            options |= {"callbacks": (quiet := manager.copy()), "run_id": manager.parent_run_id}
            quiet.handlers = []

        async def run_async() -> Any:
            try:
                return await tool.arun(args, **options)
            except ValueError as error:
                raise _if_invalid(error)  # noqa: B904

        try:
            return run_async() if is_async else tool.run(args, **options)
        except ValueError as error:
            raise _if_invalid(error)  # noqa: B904

    traits = Traits.of({"return_direct": tool.return_direct} | (tool.metadata or {}))
    fields = {"metadata": tool.metadata, "tags": tool.tags, "extras": tool.extras}
    spec = ToolSpec(tool.name, tool.description, schema, traits, injected=injected, fields=fields)
    return Definition(spec, function, run)


def _implementation(tool: Any) -> tuple[Any, bool]:
    """The author's function, and whether to await it."""
    from langchain_core.tools import BaseTool

    if function := getattr(tool, "func", None):
        return function, False
    if function := getattr(tool, "coroutine", None):
        return function, True
    # A class must define _run even when it only raises, so an _arun of its own comes first.
    if type(tool)._arun is not BaseTool._arun and "NotImplementedError" not in tool._arun.__code__.co_names:
        return tool._arun, True
    return tool._run, False


def _check_names(tool: Any, parameters: dict[str, inspect.Parameter], properties: Json, injected: Json) -> None:
    """Refuses the parameters that LangChain takes for its own, since no call could ever pass them."""
    if next(iter(parameters), "") in ("self", "cls"):
        remedy = "Remove @tool, and put the method of an instance in the list `tools`, as in tools = [Shop().order]"
        raise TypeError(f"LangChain's @tool cannot call {tool.name}, which is a method. {remedy}")
    for key in ("args", "kwargs", "config", "self"):
        is_lost = f"v__{key}" in properties
        is_taken = key in ("config", "self") and key in properties and hasattr(tool, "func")
        if key not in injected and (is_lost or is_taken):
            remedy = "Rename it, or use the @tool of agentcli.plugin"
            raise TypeError(f"LangChain cannot pass a parameter named '{key}' to {tool.name}. {remedy}")


def _config(request: Request) -> Any:
    from langchain_core.runnables import ensure_config

    config = ensure_config()
    return {**config, "configurable": request.configurable | config["configurable"]}


def _may_be_secret(name: str, default: Any) -> bool:
    """As in `key=os.getenv("KEY")`. The schema is cached, printed, and sent to the model's provider."""
    if not isinstance(default, str) or len(default) < 8:
        return False
    values = (value for value in os.environ.values() if len(value) >= 8)
    return bool(re.search("key|token|secret|passw", name, re.I)) or any(value in default for value in values)


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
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


def _injected(parameters: dict[str, inspect.Parameter]) -> dict[str, tuple[str, str | None, bool]]:
    marks = ((key, _mark(each.annotation), each.default is each.empty) for key, each in parameters.items())
    return {key: (*mark, is_required) for key, mark, is_required in marks if mark}


def _mark(annotation: Any) -> tuple[str, str | None] | None:
    """The name of the class that marks a parameter as one that a model does not give, and its state key."""
    origin = typing.get_origin(annotation) or annotation
    for each in (origin if isinstance(origin, type) else type(origin)).__mro__:
        if each is Context or each.__name__ in _MARKS:
            return each.__name__, getattr(annotation, "field", None)
    return next(filter(None, map(_mark, typing.get_args(annotation))), None)


def _location(function: Any) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else ""


def _if_invalid(error: Exception) -> Exception:
    """Tells LangChain's refusal of the arguments from an error in the tool's own code."""
    frames = traceback.walk_tb(error.__traceback__)
    return invalid(error) if any(frame.f_code.co_name == "_parse_input" for frame, _ in frames) else error
