"""What `describe` says: the overview, and each command in full."""

from __future__ import annotations

from agent_mail import arguments, operation
from agent_mail.operation import Arg, Command, Manual

# The commands, in the order of the overview.
GROUPS = {
    "mail": ("receive", "send", "reply", "read", "watch", "ack", "retract"),
    "work": ("assign", "report", "resolve", "escalate", "join", "leave", "brief", "describe"),
    "person": ("setup", "run", "doctor", "view", "status", "open", "tasks", "log", "search", "pause", "phone"),
    "care": ("backup", "restore", "cleanup"),
    "programs": ("hook", "serve"),
}
COMMANDS = [name for group in GROUPS.values() for name in group]

ABOUT = {
    "name": "agent-mail",
    "description": "A mailbox for teams of coding agents.",
    "usage": "agent-mail COMMAND [ARGS]. JSON on stdout; errors on stderr as {error, code}, exit 1 or 2. "
    "Start with `describe --short`; `describe COMMAND` has the rest.",
}


def rules(intervals: str) -> dict[str, object]:
    return {
        "agent_identity": {
            "format": "project:name, of a-z 0-9 -",
            "examples": ["web:api", "human:operator"],
            "rule": "No registration. AGENT_MAIL_ID or your hooks stand in for `you`. human:* is a person.",
        },
        "content_routing": {
            "messages": "Coordination",
            "vault_files": "Lasting notes",
            "repo_files": "Code and specs",
            "rule": "Lasting content goes in files; point to them with --ref.",
        },
        "invariants": [
            "The loop is `receive --wait`, then `reply --wait` or `send --wait`. Without hooks, nothing wakes you "
            "between waits. `next` lists the commands due.",
            f"Plain mail can be read and forgotten. A --blocks question knocks again every {intervals}, "
            "then climbs the coordinators to a person.",
            "Reading, acking and replying never close a question or task. Once yours is answered you must resolve "
            "it, or it keeps knocking.",
            "You never see your own mail. Nothing expires.",
            "A receipt means it is stored. An ID may be cut to 8 characters.",
        ],
    }


def of(name: str) -> tuple[Command, Manual]:
    command = operation.find(name)
    assert command and command.manual
    return command, command.manual


def examples(manual: Manual) -> list[str]:
    return [f"agent-mail {example}" for example in manual.examples]


def _in_brief(command: Command, manual: Manual) -> dict[str, object]:
    if manual.terse:
        return {"description": manual.brief}
    return {
        "description": manual.brief,
        "args": {arg.name: arg.brief for arg in command.args},
        "output_fields": manual.prints,
        "examples": examples(manual)[:1],
    }


def overview() -> dict[str, object]:
    return {name: _in_brief(*of(name)) for name in COMMANDS}


def explanation(arg: Arg) -> str:
    return arg.detail or f"{arg.brief[0].upper()}{arg.brief[1:]}."


def _type(arg: Arg) -> str:
    if arg.read is arguments.whole_number:
        return "int"
    return "float" if arg.read is arguments.number or isinstance(arg.default, float) else "str"


def _arg_in_full(command: Command, arg: Arg) -> dict[str, object]:
    if arg.is_switch:
        return {"type": "bool", "default": False, "description": explanation(arg)}
    entry: dict[str, object] = {"type": _type(arg)}
    if arg.is_positional:
        entry["positional"] = True
    entry["required"] = command.requires(arg)
    if default := arg.default or command.defaults.get(arg.dest):
        entry["default"] = default
    return {**entry, "description": explanation(arg)}


def in_full(name: str) -> dict[str, object]:
    command, manual = of(name)
    extras = {"message_fields": manual.item_fields, "conditional_fields": manual.sometimes, "field_notes": manual.notes}
    return {
        "description": f"{manual.brief} {manual.detail}",
        "mutating": manual.mutating,
        "args": {arg.name: _arg_in_full(command, arg) for arg in command.args},
        "output_fields": manual.prints,
        **{key: value for key, value in extras.items() if value},
        "examples": examples(manual),
    }
