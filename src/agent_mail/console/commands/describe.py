from __future__ import annotations

import os
import time

from agent_mail import environment, harness
from agent_mail.connection import Connection
from agent_mail.console import manual, output
from agent_mail.core.operations.doctor import storage
from agent_mail.model import lesson, limits
from agent_mail.model.errors import MailError
from agent_mail.model.spelling import suggestion
from agent_mail.model.text import cut, shown
from agent_mail.operation import Arg, Manual, command

_REMOTE_SECONDS = 5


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
        here_documents = all(harness.load(name).takes_here_documents for name in harness.shells())
        output.emit(lesson.lesson(setting, here_documents=here_documents, command=environment.command()))
    elif not name:
        rules = manual.rules(lesson.intervals_in_force(setting))
        with Connection() as box:
            output.emit({**manual.ABOUT, "storage": _storage(box), **rules, "commands": manual.overview()})
    elif name in manual.COMMANDS:
        output.emit({name: manual.in_full(name)})
    else:
        raise MailError("unknown_command", f"Unknown command: {shown(name)}. {suggestion(name, manual.COMMANDS)}")
    return 0
