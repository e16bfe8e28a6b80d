"""Looking at a mailbox without creating, migrating or changing anything."""

from __future__ import annotations

import os
import sqlite3
from pathlib import Path

from agent_mail.store.db import VERSION, connect

_PATIENCE = 0.2


def _journal_mode(path: str) -> str | None:
    """From the header, before any connection exists whose locks this close could drop."""
    with open(path, "rb") as file:
        header = file.read(20)
    if len(header) < 20 or not header.startswith(b"SQLite format 3\0"):
        return None
    return "wal" if header[18] == 2 else "delete"


def probe(path: str) -> dict[str, object]:
    """What can be learnt about the file; the rest is None."""
    facts: dict[str, object] = dict.fromkeys(("messages", "size_bytes", "schema_version", "journal_mode"))
    if not os.path.isfile(path):
        return facts
    try:
        facts["size_bytes"] = os.path.getsize(path)
        facts["journal_mode"] = mode = _journal_mode(path)
        if mode is None:
            return facts
        # Even a read-only open creates a WAL's side files. With none there, the main file is whole.
        at_rest = mode == "wal" and not os.path.exists(os.path.realpath(path) + "-wal")
        db = connect(path, Path(path).as_uri() + ("?immutable=1" if at_rest else "?mode=ro"), _PATIENCE)
        try:
            db.execute("BEGIN")
            facts["schema_version"] = version = db.patiently("PRAGMA user_version")
            counted = "SELECT messages FROM totals" if version == VERSION else "SELECT count(*) FROM messages"
            facts["messages"] = db.value(counted)
        finally:
            db.close()
    except (OSError, sqlite3.Error):
        pass
    return facts
