"""Watch sessions, and what they say about whether an agent can be woken."""

from __future__ import annotations

from agent_mail import clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from sqlite3 import Row

    from agent_mail.store.db import Database

    IsDead = Callable[[str, str], bool | None]

FRESH = 60 * clock.SECOND

_ARMED = """SELECT id, started_at, last_seen FROM watch_sessions INDEXED BY armed_watches
    WHERE agent = ? AND state = 'armed' AND julianday(last_seen) BETWEEN ? AND ?
    ORDER BY julianday(last_seen) DESC"""
_ENDED = """SELECT id, last_seen, coalesce(released_at, last_seen) AS released_at
    FROM watch_sessions INDEXED BY ended_watches
    WHERE agent = ? AND state <> 'armed' AND julianday(coalesce(released_at, last_seen)) <= ?
    ORDER BY julianday(coalesce(released_at, last_seen)) DESC LIMIT 1"""
_FOR_EVER = 1e9


def beat(db: Database, session: str, agent: str, now: int) -> None:
    """Arm the session's own row, or refresh its heartbeat."""
    db.execute(
        """INSERT INTO watch_sessions (id, agent, started_at, last_seen, state)
        VALUES (:id, :agent, :now, :now, 'armed') ON CONFLICT (id) DO UPDATE SET last_seen = :now""",
        {"id": session, "agent": agent, "now": clock.iso(now)},
    )


def living(db: Database, agent: str, now: int, is_dead: IsDead) -> list[str]:
    """The sessions that are armed, fresh and not known to be dead."""
    rows = db.execute(_ARMED, (agent, clock.julian(now - FRESH), clock.julian(now + FRESH))).fetchall()
    return [row["id"] for row in rows if not is_dead(agent, row["id"])]


def release(db: Database, session: str, agent: str, reason: str, now: int, is_dead: IsDead) -> bool:
    """Record a clean exit. True if another watch of the agent is still armed."""
    db.execute(
        """UPDATE watch_sessions SET state = 'released', last_seen = :now, released_at = :now,
            released_reason = :reason WHERE id = :id""",
        {"id": session, "now": clock.iso(now), "reason": reason},
    )
    others = living(db, agent, now, is_dead)
    # If a survivor is killed before its next heartbeat, the times alone would say `released`.
    outlived = session if any(is_dead(agent, other) is False for other in others) else None
    db.execute("UPDATE agents SET outlived = ? WHERE agent = ?", (outlived, agent))
    return bool(others)


def started(db: Database, session: str) -> int:
    return clock.parse(db.value("SELECT started_at FROM watch_sessions WHERE id = ?", (session,))) or 0


def _instant(text: str | None) -> int:
    return clock.parse(text) or 0


def _killed_since(db: Database, agent: str, armed: Row, ended: Row, now: int) -> bool:
    # A heartbeat from the future proves nothing, so such a row is dated by its start.
    believable = [at for at in map(_instant, (armed["last_seen"], armed["started_at"])) if at <= now + FRESH]
    if believable and believable[0] > _instant(ended["released_at"]):
        return True
    return bool(db.value("SELECT outlived = ? FROM agents WHERE agent = ?", (ended["id"], agent)))


def describe(db: Database, agent: str, now: int, is_dead: IsDead) -> dict[str, object]:
    """The presence keys of `status`."""
    horizon = clock.julian(now + FRESH)
    past = db.execute(f"{_ARMED} LIMIT 1", (agent, 0, horizon)).fetchone()
    future = db.execute(f"{_ARMED} LIMIT 1", (agent, horizon, _FOR_EVER)).fetchone()
    ended = db.execute(_ENDED, (agent, horizon)).fetchone()
    if ended is None and past is None:
        ended = db.execute(_ENDED, (agent, _FOR_EVER)).fetchone()
    left_armed = [row for row in (past, future) if row]

    if past and living(db, agent, now, is_dead):
        watch_state = "armed"
    elif any(ended is None or _killed_since(db, agent, row, ended, now) for row in left_armed):
        watch_state = "stale"
    else:
        watch_state = "released" if ended else "never"

    beats = [row["last_seen"] for row in (past, ended) if row] or [row["last_seen"] for row in left_armed]
    last_seen = max(beats, key=_instant, default=None)
    return {
        "watching": last_seen is not None and abs(now - _instant(last_seen)) <= FRESH,
        "last_seen": last_seen,
        "watch_state": watch_state,
        "released_at": ended["released_at"] if ended and watch_state != "armed" else None,
    }


def state(db: Database, agent: str, now: int, is_dead: IsDead) -> str:
    return str(describe(db, agent, now, is_dead)["watch_state"])
