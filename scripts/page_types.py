"""The types of what the page's server answers, for tsc. They follow from the operations' signatures."""

from __future__ import annotations

import json
import sys
import types
import typing

from environments import ROOT

sys.path.insert(0, str(ROOT / "src"))
from agent_mail.base import operation, records

FILE = ROOT / "build" / "page" / "types.d.ts"
# Bytes are printed as text.
_PLAIN = {str: "string", bytes: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}


def _written(hint, interfaces):
    """The type in TypeScript. Each record that it names is added to `interfaces`."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return " | ".join(map(json.dumps, parts))
    if origin in (typing.Union, types.UnionType):
        return " | ".join(_written(part, interfaces) for part in parts)
    if origin is list:
        return f"Array<{_written(parts[0], interfaces)}>"
    if origin is dict:
        return f"Record<string, {_written(parts[1], interfaces)}>"
    if not typing.is_typeddict(hint):
        return _PLAIN[hint]
    fields = [
        f"  {key}{'' if key in hint.__required_keys__ else '?'}: {_written(value, interfaces)};"
        for key, value in typing.get_type_hints(hint).items()
    ]
    interfaces[hint.__name__] = fields
    return hint.__name__


def _result_of(function):
    # An operation that must start quickly imports its records only for type checking.
    return eval(function.__annotations__["return"], {**vars(records), **function.__globals__}) or type(None)


def write() -> None:
    interfaces, routes = {}, []
    for name in operation._MODULE_OF:
        found = operation.find_operation(name)
        if found and "page" in found.callers and found.retry != "leased":
            routes.append(f"  {name}: {_written(_result_of(found.function), interfaces)};")
    interfaces["Routes"] = routes
    FILE.parent.mkdir(parents=True, exist_ok=True)
    declarations = ["\n".join([f"export interface {name} {{", *lines, "}\n"]) for name, lines in interfaces.items()]
    FILE.write_text("\n".join(declarations), encoding="utf-8")
