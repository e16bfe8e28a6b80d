"""The formats of the file. Each has one frozen script, which starts from the format before it."""

from __future__ import annotations

import sqlite3

from agent_mail.base.db import Database
from agent_mail.base.migrations import format_1, format_2, format_3, format_4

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


def run_after(db: Database, version: int) -> None:
    """Run the scripts of the formats that follow the file's own, inside the caller's transaction."""
    signs = [_SIGNS.get(name, 0) for name in db.column("SELECT name FROM sqlite_master")]
    for script in _SCRIPTS[max([version, *signs]) :]:
        _run(db, script)
