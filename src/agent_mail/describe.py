"""`describe`: the overview, and each command in full."""

from __future__ import annotations

import os
import time

from agent_mail import harness
from agent_mail.base import arguments, environment, limits, operation, output
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.names import suggestion
from agent_mail.base.operation import Arg, Command, Manual, command
from agent_mail.base.text import cut, shown
from agent_mail.care.doctor import storage
from agent_mail.harness import lesson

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
_REMOTE_SECONDS = 5


def _rules(intervals: str) -> dict[str, object]:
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


def declared(name: str) -> tuple[Command, Manual]:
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
    return {name: _in_brief(*declared(name)) for name in COMMANDS}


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
    command, manual = declared(name)
    extras = {"message_fields": manual.item_fields, "conditional_fields": manual.sometimes, "field_notes": manual.notes}
    return {
        "description": f"{manual.brief} {manual.detail}",
        "mutating": manual.mutating,
        "args": {arg.name: _arg_in_full(command, arg) for arg in command.args},
        "output_fields": manual.prints,
        **{key: value for key, value in extras.items() if value},
        "examples": examples(manual),
    }


def _source() -> str:
    for variable in ("AGENT_MAIL_REMOTE", "AGENT_MAIL_DB"):
        if os.environ.get(variable):
            return variable
    return "default"


def _storage(box: Connection) -> dict[str, object]:
    default, remote = environment.default_mailbox(), environment.remote()
    unknown = dict.fromkeys(("messages", "size_bytes", "schema_version", "journal_mode", "sqlite_version"))
    facts = {
        "path": None,
        "source": _source(),
        "default": default,
        "exists": None,
        "default_exists": os.path.exists(default),
        **unknown,
    }
    if not remote:
        return {**facts, **box.call(storage)}
    try:
        box.hurry(time.monotonic() + _REMOTE_SECONDS)
        return {**facts, **box.call(storage), "remote": remote}
    except MailError as error:
        return {**facts, "remote": remote, "remote_error": cut(error.message, 300)}


@command(
    Arg("command", limits.text, "optional", "Prints this command alone, under its name.", dest="name"),
    Arg("--short", limits.switch, "the loop alone", "All that an agent needs to work in a team, in 2,500 bytes."),
    exclusive=(("name", "short"),),
    manual=Manual(
        "This manual, or one command in full.",
        "Creates and changes nothing. A storage value that cannot be learnt is null.",
        "name description usage storage agent_identity content_routing invariants commands",
        ("describe send", "describe"),
    ),
)
def describe(name: str | None = None, *, short: bool = False) -> int:
    setting = environment.caller()["intervals"]
    if short:
        here_documents = all(harness.load(name).takes_here_documents for name in environment.shells())
        in_run, command = environment.is_model_in_run(), environment.command()
        output.emit(lesson.lesson(setting, in_run=in_run, here_documents=here_documents, command=command))
    elif not name:
        rules = _rules(lesson.intervals_in_force(setting))
        with Connection() as box:
            output.emit({**ABOUT, "storage": _storage(box), **rules, "commands": overview()})
    elif name in COMMANDS:
        output.emit({name: in_full(name)})
    else:
        raise MailError("unknown_command", f"Unknown command: {shown(name)}. {suggestion(name, COMMANDS)}")
    return 0
