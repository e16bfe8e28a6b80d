"""Identities: their counts, who reports to whom, and which are known."""

from __future__ import annotations

from agent_mail import clock
from agent_mail.store import broadcasts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Row

    from agent_mail.store.db import Database


def counts(db: Database, agent: str) -> tuple[int, int]:
    """Unread and unacked, direct and broadcast together."""
    unread, unacked = db.execute(
        """SELECT t.broadcasts + coalesce(unread - broadcasts_read, 0),
            t.broadcasts + coalesce(unacked - broadcasts_acked, 0)
        FROM totals t LEFT JOIN agents ON agent = ?""",
        (agent,),
    ).fetchone()
    return unread, unacked


def listed(db: Database, only: str | None = None) -> list[str]:
    """Every identity that has sent, been addressed, watched or joined."""
    return db.column(
        f"""SELECT agent FROM agents WHERE {"agent = :only AND" if only else ""}
            (messages > 0 OR joined_at IS NOT NULL
            OR EXISTS (SELECT 1 FROM watch_sessions w WHERE w.agent = agents.agent)) ORDER BY agent""",
        {"only": only},
    )


def active(db: Database) -> list[str]:
    """Every identity that has acted: sent, read, watched or joined."""
    return db.column("SELECT agent FROM agents WHERE active ORDER BY agent")


def is_active(db: Database, agent: str) -> bool:
    return bool(db.value("SELECT active FROM agents WHERE agent = ?", (agent,)))


def coordinators(db: Database) -> dict[str, str]:
    rows: list[Row] = db.execute("SELECT agent, coordinator FROM agents WHERE coordinator IS NOT NULL").fetchall()
    return {row[0]: row[1] for row in rows}


def set_coordinator(db: Database, agent: str, coordinator: str | None) -> None:
    db.execute("UPDATE agents SET coordinator = ? WHERE agent = ?", (coordinator, agent))


def join(db: Database, agent: str, now: int) -> None:
    """The first join sets aside the broadcasts that are already more than a day old."""
    db.execute("INSERT OR IGNORE INTO agents (agent) VALUES (?)", (agent,))
    first = db.execute(
        """UPDATE agents SET active = 1, joined_at = ?, old_before = ?,
            joined_seq = (SELECT coalesce(max(seq), 0) FROM broadcasts)
        WHERE agent = ? AND joined_at IS NULL""",
        (clock.iso(now), clock.julian(now - clock.DAY), agent),
    ).rowcount
    if first:
        broadcasts.recount(db, agent)
