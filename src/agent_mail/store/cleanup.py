"""Finding and deleting old mail, a short batch at a time."""

from __future__ import annotations

from agent_mail import clock
from agent_mail.store import messages
from agent_mail.store.db import Database

_WINDOW = 2000
_OLD = "julianday(created) < :cutoff"


def old_batch(db: Database, cutoff: int, after: int) -> tuple[list[messages.Message], int | None]:
    """The old messages among the next few rows, and where to go on from (None at the end).

    Deleting a broadcast deletes every reader's marks too, so a batch holds only a few of those.
    """
    rows = db.execute(
        f"""SELECT rowid, id, sender, recipient, subject, created, {_OLD} AS old, julianday(created) AS day
        FROM messages WHERE rowid > :after ORDER BY rowid LIMIT {_WINDOW}""",
        {"cutoff": clock.julian(cutoff), "after": after},
    ).fetchall()
    batch, broadcasts = [], 0
    for row in rows:
        if row["old"]:
            batch.append(dict(row))
            broadcasts += row["recipient"] == "*"
            if broadcasts == 100:
                return batch, row["rowid"]
    return batch, rows[-1]["rowid"] if len(rows) == _WINDOW else None


class Spared:
    """The rowids in the threads of open questions, looked up again when mail has come since."""

    def __init__(self) -> None:
        self._rowids: set[int] = set()
        self._newest: str | None = None

    def now(self, db: Database) -> set[int]:
        newest = db.value("SELECT id FROM messages ORDER BY rowid DESC LIMIT 1")
        if newest != self._newest:
            self._newest, self._rowids = newest, set()
            for question_id in db.column("SELECT id FROM obligations WHERE resolved_at IS NULL"):
                self._rowids.update(messages.thread(db, question_id))
        return self._rowids


def delete(db: Database, batch: list[messages.Message]) -> None:
    db.executemany("DELETE FROM messages WHERE rowid = :rowid", batch)


def delete_old_watches(db: Database, cutoff: int) -> bool:
    """True while there may be more."""
    deleted = db.execute(
        f"""DELETE FROM watch_sessions WHERE rowid IN
        (SELECT rowid FROM watch_sessions WHERE julianday(last_seen) < ? LIMIT {_WINDOW})""",
        (clock.julian(cutoff),),
    )
    return deleted.rowcount == _WINDOW


def delete_leftovers(db: Database, cutoff: int) -> None:
    """What belonged to mail that is gone, whichever tool deleted it."""
    for statement in (
        f"""DELETE FROM obligations WHERE resolved_at IS NOT NULL AND {_OLD}
        AND NOT EXISTS (SELECT 1 FROM messages m WHERE m.id = obligations.id)""",
        "DELETE FROM knocks WHERE id NOT IN (SELECT id FROM obligations)",
        "DELETE FROM escalations WHERE id NOT IN (SELECT id FROM obligations)",
        """DELETE FROM send_keys WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = message_id)
        AND NOT EXISTS (SELECT 1 FROM obligations WHERE id = message_id)""",
        "DELETE FROM leases WHERE until < :instant",
        # A binding stays while its identity does: losing it would silence a conversation's hooks.
        """DELETE FROM conversations WHERE seen < :instant AND waiter IS NULL AND NOT EXISTS (
        SELECT 1 FROM agents a WHERE a.agent = conversations.agent AND (messages OR joined_at IS NOT NULL))""",
    ):
        db.execute(statement, {"cutoff": clock.julian(cutoff), "instant": cutoff})
