"""Watch sessions, and what they say about whether an agent can be woken."""

from __future__ import annotations

from agent_mail.base import times
from agent_mail.base.db import Database
from agent_mail.system.doorbell import Doorbells

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Presence, WatchState

FRESH = 60 * times.SECOND


def _instant(text: str | None) -> int:
    return times.parse(text) or 0


def beat(db: Database, watch: str, agent: str, now: int, uptime: int) -> None:
    """Arm the watch's own row, or refresh its heartbeat."""
    db.execute(
        """INSERT INTO watch_sessions (id, agent, started_at, last_seen, state)
        VALUES (:id, :agent, :now, :now, 'armed') ON CONFLICT (id) DO UPDATE SET last_seen = :now""",
        {"id": watch, "agent": agent, "now": times.iso(now)},
    )
    db.execute("INSERT OR REPLACE INTO pulses VALUES (?, ?)", (watch, uptime))


def is_recorded(db: Database, watch: str) -> bool:
    return db.has("SELECT 1 FROM watch_sessions WHERE id = ? AND state = 'armed'", (watch,))


def release(db: Database, watch: str, reason: str, now: int) -> None:
    db.execute(
        """UPDATE watch_sessions SET state = 'released', last_seen = :now, released_at = :now,
            released_reason = :reason WHERE id = :id""",
        {"id": watch, "now": times.iso(now), "reason": reason},
    )
    db.execute("DELETE FROM pulses WHERE id = ?", (watch,))


def forget(db: Database, watch: str) -> None:
    """For an armed watch whose place another takes at once."""
    db.execute("DELETE FROM watch_sessions WHERE id = ? AND state = 'armed'", (watch,))
    db.execute("DELETE FROM pulses WHERE id = ?", (watch,))


def note_outlived(db: Database, agent: str, watch: str | None) -> None:
    """If a survivor is killed before its next heartbeat, the times alone would say `released`."""
    db.execute("UPDATE agents SET outlived = ? WHERE agent = ?", (watch, agent))


class Watches:
    """One agent's watches at `now`. Times are compared here: SQLite's releases round them differently."""

    def __init__(self, db: Database, agent: str, now: int, uptime: int, bells: Doorbells) -> None:
        self._agent, self._now, self._uptime, self._is_dead = agent, now, uptime, bells.is_dead
        self._armed = db.execute(
            """SELECT id, started_at, last_seen, (SELECT uptime FROM pulses p WHERE p.id = w.id) AS uptime
            FROM watch_sessions w INDEXED BY armed_watches WHERE agent = ? AND state = 'armed'
            ORDER BY rowid DESC LIMIT 500""",
            (agent,),
        ).fetchall()
        self._ended = db.execute(
            """SELECT last_seen, coalesce(released_at, last_seen) AS released_at, outlived IS w.id AS outlived
            FROM agents a CROSS JOIN watch_sessions w ON w.id = last_ended WHERE a.agent = ?""",
            (agent,),
        ).fetchone()
        self.living = [row["id"] for row in self._armed if self._lives(row["id"], row["last_seen"], row["uptime"])]
        self.killed_at = self._last_beat_if_killed()

    def _lives(self, watch: str, last_seen: str, pulse: int | None) -> bool:
        # A suspend or a clock change ages the heartbeat but not the pulse. A frozen process ages both.
        if pulse is not None and 0 <= self._uptime - pulse <= FRESH and self._is_dead(self._agent, watch) is False:
            return True
        return abs(self._now - _instant(last_seen)) <= FRESH and not self._is_dead(self._agent, watch)

    def was_killed(self, watch: str | None) -> bool:
        return watch not in self.living and any(row["id"] == watch for row in self._armed)

    def started(self, watch: str) -> int:
        return next(_instant(row["started_at"]) for row in self._armed if row["id"] == watch)

    def _believable(self, *texts: str) -> int:
        """The first of these times that is not in the future, which proves nothing."""
        return next((at for at in map(_instant, texts) if at <= self._now + FRESH), 0)

    def _last_beat_if_killed(self) -> int | None:
        """The last heartbeat of a watch that was left armed after the last clean exit."""
        if self.living or not self._armed:
            return None
        last = max(self._believable(row["last_seen"], row["started_at"]) for row in self._armed)
        if self._ended is None or self._ended["outlived"] or last > self._believable(self._ended["released_at"]):
            return last
        return None

    @property
    def state(self) -> WatchState:
        if self.living:
            return "armed"
        if self.killed_at is not None:
            return "stale"
        return "released" if self._ended else "never"

    def describe(self) -> Presence:
        """The presence keys of `status`."""
        beats = [row["last_seen"] for row in (*self._armed, self._ended) if row]
        last_seen = max(beats, key=self._believable, default=None)
        return {
            "watching": last_seen is not None and abs(self._now - _instant(last_seen)) <= FRESH,
            "last_seen": last_seen,
            "watch_state": self.state,
            "released_at": self._ended["released_at"] if self._ended and not self.living else None,
        }
