"""What took time: waits for answers, stalls and turns."""

from __future__ import annotations

from sqlite3 import Row

from agent_mail.model import times
from agent_mail.store.db import Database


def questions_open_after(db: Database, since: int) -> list[Row]:
    """Each with the time of its first answer."""
    return db.execute(
        """SELECT id, sender, recipient, subject, blocks, created, resolved_at, (SELECT min(at) FROM events
            INDEXED BY events_by_subject WHERE about = o.id AND kind = 'answered') AS answered_at FROM obligations o
        WHERE state IS NULL AND (resolved_at IS NULL OR julianday(resolved_at) > julianday(?))""",
        (times.iso(since),),
    ).fetchall()


def stalls(db: Database) -> list[Row]:
    """When each began, whose it was, and the id and subject of the work."""
    return db.execute("SELECT at, agent, about, subject FROM events WHERE kind = 'stalled'").fetchall()


def turns(db: Database, since: int) -> list[Row]:
    return db.execute("SELECT at, agent, details FROM events WHERE at >= ? AND kind = 'turn'", (since,)).fetchall()


def next_change(db: Database, about: str, agent: str, after: int) -> int | None:
    """When the work next changed, or the agent next did something that is recorded."""
    first = """SELECT at FROM events WHERE {} AND at > :after
        AND kind NOT IN ('stalled', 'reminded', 'escalated', 'failed', 'ended') ORDER BY at LIMIT 1"""
    parameters = {"about": about, "agent": agent, "after": after}
    return times.earliest(*(db.value(first.format(each), parameters) for each in ("about = :about", "agent = :agent")))
