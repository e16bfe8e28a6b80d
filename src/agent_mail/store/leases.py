"""Short claims on what a `read` is printing. Redelivery is a comparison of times, with no daemon."""

from __future__ import annotations

from agent_mail import clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.store.db import Database

# Leaves a margin inside the promised 30 s.
LENGTH = 25 * clock.SECOND


def held(db: Database, agent: str, now: int) -> dict[str, int]:
    """Each claimed item with its expiry. A clock set back must not hide mail for hours."""
    rows = db.execute(
        "SELECT item, until FROM leases WHERE agent = ? AND until > ? AND until <= ?",
        (agent, now, now + LENGTH + 5 * clock.SECOND),
    )
    return {row[0]: row[1] for row in rows}


def claim(db: Database, agent: str, items: list[str], holder: str, now: int) -> None:
    db.execute("DELETE FROM leases WHERE agent = ? AND until <= ?", (agent, now))
    db.executemany(
        "INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?)",
        [(agent, item, holder, now + LENGTH) for item in items],
    )


def release(db: Database, agent: str, holder: str) -> None:
    db.execute("DELETE FROM leases WHERE agent = ? AND holder = ?", (agent, holder))
