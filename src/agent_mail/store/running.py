"""The turns of `run`, as far as the rest of the mailbox knows them: that one is running, and that it must end."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.store.db import Database

PAUSED = "it was paused"
# The turn of a `run` that was killed stays open until the next start, so ask `liveness` too.
_OPEN = "turns INDEXED BY open_turns WHERE ended IS NULL"


def has_turn(db: Database, agent: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM {_OPEN} AND agent = ?", (agent,)))


def agents(db: Database) -> list[str]:
    return db.column(f"SELECT agent FROM {_OPEN} ORDER BY agent")


def stop(db: Database, agent: str, why: str, now: int) -> None:
    """`why` follows "since"."""
    db.execute("UPDATE turns SET stop = ?, stop_at = ? WHERE agent = ? AND ended IS NULL", (why, now, agent))


def stopped_at(db: Database, now: int) -> list[str]:
    """The agents whose turns this transaction has ended."""
    return db.column(f"SELECT agent FROM {_OPEN} AND stop_at = ? ORDER BY agent", (now,))


def state(db: Database, agent: str, conversation: str) -> tuple[str, int | None] | None:
    """The agent's state in `run` and when it ends, if that conversation is a `run`."""
    sql = "SELECT state, until FROM members WHERE agent = ? AND conversation = ?"
    row: tuple[str, int | None] | None = db.execute(sql, (agent, conversation)).fetchone()
    return row
