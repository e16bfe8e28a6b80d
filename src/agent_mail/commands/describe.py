from __future__ import annotations

import os
import sqlite3
from argparse import Namespace

from agent_mail import arguments, environment, manual, output
from agent_mail.contract import COMMANDS
from agent_mail.errors import MailError
from agent_mail.store.probe import probe


def _storage() -> dict[str, object]:
    path, default = environment.mailbox(), environment.default_mailbox()
    return {
        "path": path,
        "source": "AGENT_MAIL_DB" if os.environ.get("AGENT_MAIL_DB") else "default",
        "default": default,
        "exists": os.path.exists(path),
        "default_exists": os.path.exists(default),
        **probe(path),
        "sqlite_version": sqlite3.sqlite_version,
    }


def run(args: Namespace) -> None:
    name = args.command
    if not name:
        output.emit({**manual.ABOUT, "storage": _storage(), **manual.RULES, "commands": manual.overview()})
    elif name in COMMANDS:
        output.emit({name: manual.in_full(name)})
    else:
        message = f"Unknown command: {output.cut(name, 80)!r}. {arguments.suggestion(name, COMMANDS)}"
        raise MailError("unknown_command", message)
