"""Bringing a file to today's format. Each format has one frozen script; the counts are rebuilt after the last."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable

from agent_mail.base import recount
from agent_mail.base.db import VERSION, Database
from agent_mail.base.errors import MailError
from agent_mail.base.migrations import format_1, format_2, format_3, format_4
from agent_mail.system import mounts

_SCRIPTS = (format_1.SCRIPT, format_2.SCRIPT, format_3.SCRIPT, format_4.SCRIPT)
# A dump carries no format number, so something that each format added tells which one it was.
_SIGNS = {"extras": 2, "events": 3, "agent_added": 4}


def _run(db: Database, script: str) -> None:
    """Statement by statement, since `executescript` would commit."""
    statement = ""
    for line in script.splitlines():
        statement += f"{line}\n"
        if sqlite3.complete_statement(statement):
            db.execute(" ".join(statement.split()).removesuffix(";"))  # Every process parses this text again.
            statement = ""


def upgrade(db: Database, first: Callable[[], None] | None = None) -> None:
    """Bring an empty file, or a mailbox of any earlier format, to this one in one transaction.

    `first` runs under the write lock, before a file that holds mail is changed.
    """
    if sqlite3.sqlite_version_info < (3, 25):
        message = f"This Python has SQLite {sqlite3.sqlite_version}, and agent-mail needs 3.25 or newer."
        raise MailError("no_runtime", message)
    with db.reading():
        is_new = db.value("PRAGMA page_count") == 0
        if db.is_foreign():
            raise db.refusal(0)
    if is_new:
        db.patiently("PRAGMA auto_vacuum = INCREMENTAL")  # Lets `cleanup` give space back in short steps.
        if not mounts.shared_mount(db.path):
            db.patiently("PRAGMA journal_mode = WAL")
    with db.writing():
        # Another process may have done it while this one waited for the lock.
        if (version := db.value("PRAGMA user_version")) == VERSION:
            return
        if first and db.holds_mail():
            first()
        tables = db.column("SELECT name FROM sqlite_master")
        for script in _SCRIPTS[max([version, *(_SIGNS.get(name, 0) for name in tables)]) :]:
            _run(db, script)
        recount.rebuild(db)
        db.execute(f"PRAGMA user_version = {VERSION}")
