from __future__ import annotations

import os
import time

from agent_mail import environment, harness, operations
from agent_mail.console import arguments, manual, output
from agent_mail.console.call import Call
from agent_mail.console.table import COMMANDS
from agent_mail.model import lesson
from agent_mail.model.errors import MailError
from agent_mail.model.text import cut, shown

_REMOTE_SECONDS = 5


def _source() -> str:
    for variable in ("AGENT_MAIL_REMOTE", "AGENT_MAIL_DB"):
        if os.environ.get(variable):
            return variable
    return "default"


def _storage(call: Call) -> dict[str, object]:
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
        return {**facts, **call.box.call(operations.STORAGE)}
    try:
        call.box.hurry(time.monotonic() + _REMOTE_SECONDS)
        return {**facts, **call.box.call(operations.STORAGE), "remote": remote}
    except MailError as error:
        return {**facts, "remote": remote, "remote_error": cut(error.message, 300)}


def run(call: Call) -> None:
    call.problems.raise_any()
    name, setting = call.args.command, environment.caller()["intervals"]
    if call.args.short:
        here_documents = all(harness.load(name).takes_here_documents for name in harness.shells())
        output.emit(lesson.lesson(setting, here_documents=here_documents, command=environment.command()))
    elif not name:
        rules = manual.rules(lesson.intervals_in_force(setting))
        output.emit({**manual.ABOUT, "storage": _storage(call), **rules, "commands": manual.overview()})
    elif name in COMMANDS:
        output.emit({name: manual.in_full(name)})
    else:
        raise MailError("unknown_command", f"Unknown command: {shown(name)}. {arguments.suggestion(name, COMMANDS)}")
