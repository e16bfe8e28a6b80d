"""The roster: who is known, who reports to whom, who is paused, and each one's counts of mail.

`agents.broadcasts_read` and `broadcasts_acked` include those that do not count, so an agent's unread
broadcasts are the total less that number, even for an agent with no row. `read_up_to` is a sequence
number at or below which nothing is unread.
"""

from __future__ import annotations

from agent_mail.base import names, times

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from typing_extensions import Unpack

    from agent_mail.base.db import Database

    class RosterRow(TypedDict, total=False):
        active: int
        coordinator: str | None
        joined_at: str | None
        seen: int  # When it last sent, read or joined.
        survived: int  # When it last did so although its watch had been killed.
        receives: int  # Whether it gets its mail from `receive` or a hook.
        note: str | None
        left_at: str | None
        successor: str | None
        forgotten: int  # A made name that was replaced before any mail used it.
        pause_notice: str | None  # The mail that told it of a pause.
        messages: int
        unread: int  # Direct mail alone.


# Of broadcast `b` and the row `agents`: not its own, and not already old when it joined.
BROADCAST_COUNTS = "b.sender <> agents.agent AND (b.seq > agents.joined_seq OR b.second >= agents.old_before)"
# A name that has never acted, and whose mail has all been taken back, was a slip.
_LISTED = """(messages > 0 AND (active OR EXISTS (SELECT 1 FROM messages m LEFT JOIN extras x ON x.id = m.id
        WHERE m.recipient = agents.agent AND x.retracted_at IS NULL))
    OR joined_at IS NOT NULL
    OR EXISTS (SELECT 1 FROM watch_sessions w WHERE w.agent = agents.agent))"""


def _marked(column: str) -> str:
    return f"""EXISTS (SELECT 1 FROM broadcast_acks k
        WHERE k.message_id = b.id AND k.agent = agents.agent AND k.{column} IS NOT NULL)"""


UNREAD_BROADCASTS = f"{BROADCAST_COUNTS} AND NOT {_marked('read_at')}"

_RECOUNT = f"""UPDATE agents SET read_up_to = 0,
    broadcasts_read = (SELECT count(*) FROM broadcasts b WHERE NOT ({BROADCAST_COUNTS}) OR {_marked("read_at")}),
    broadcasts_acked = (SELECT count(*) FROM broadcasts b WHERE NOT ({BROADCAST_COUNTS}) OR {_marked("acked_at")})"""

_ADVANCE = f"""UPDATE agents SET read_up_to = coalesce(
    CASE WHEN broadcasts_read < (SELECT broadcasts FROM totals) THEN
        (SELECT b.seq - 1 FROM broadcasts b WHERE b.seq > agents.read_up_to AND {UNREAD_BROADCASTS}
        ORDER BY b.seq LIMIT 1)
    END, (SELECT max(seq) FROM broadcasts), 0)"""
HAS_TASK_IN_WORKING = """EXISTS (SELECT 1 FROM obligations INDEXED BY open_tasks
    WHERE resolved_at IS NULL AND state IS NOT NULL AND assignee = :agent AND state = 'working')"""
# A task in `working` has nothing to say to an agent in the middle of a turn, which is when hooks ask most often.
_MAY_BE_REMINDED = f"""{HAS_TASK_IN_WORKING}
    AND NOT EXISTS (SELECT 1 FROM conversations WHERE agent = :agent AND holds AND activity = 'busy' AND NOT woken)"""


def advance_broadcasts(db: Database, agent: str | None = None) -> None:
    """Move `read_up_to` as far as it goes, for one agent or for all."""
    if agent is None:
        db.execute(_ADVANCE)
    else:
        db.execute(f"{_ADVANCE} WHERE agent = ?", (agent,))


def drop_broadcast(db: Database, message_id: str) -> None:
    """The broadcast stops counting for anyone. Its message stays."""
    db.execute("DELETE FROM broadcasts WHERE id = ?", (message_id,))


def get(db: Database, agent: str) -> RosterRow:
    """Empty for an identity that the mailbox has never seen."""
    found: RosterRow | None = db.row("SELECT * FROM agents WHERE agent = ?", (agent,))
    return found or {}


def update(db: Database, agent: str, **values: Unpack[RosterRow]) -> None:
    db.update("agents", values, agent=agent)


def counts(db: Database, agent: str) -> tuple[int, int]:
    """Unread and unacked, direct and broadcast together."""
    unread, unacked = db.execute(
        """SELECT t.broadcasts + coalesce(unread - broadcasts_read, 0),
            t.broadcasts + coalesce(unacked - broadcasts_acked, 0)
        FROM totals t LEFT JOIN agents ON agent = ?""",
        (agent,),
    ).fetchone() or (0, 0)
    return max(unread, 0), max(unacked, 0)


def may_have_knocks(db: Database, agent: str) -> bool:
    """A cheap first look, which spares most calls the import of the ladder."""
    if not db.has("SELECT 1 FROM obligations INDEXED BY open_by_sender WHERE resolved_at IS NULL LIMIT 1"):
        return False
    sql = f"""SELECT EXISTS (SELECT 1 FROM agents WHERE coordinator = :agent)
        OR EXISTS (SELECT 1 FROM obligations WHERE recipient = :agent AND resolved_at IS NULL)
        OR EXISTS (SELECT 1 FROM obligations WHERE sender = :agent AND resolved_at IS NULL)
        OR EXISTS (SELECT 1 FROM obligations WHERE delegate = :agent AND resolved_at IS NULL)
        OR ({_MAY_BE_REMINDED})"""
    return names.is_person(agent) or db.has(sql, {"agent": agent})


def listed(db: Database, only: str | None = None) -> list[str]:
    """Every identity that has sent, been addressed, watched or joined."""
    wanted = "agent = :only AND" if only else ""
    sql = f"SELECT agent FROM agents WHERE {wanted} {_LISTED} AND (messages OR NOT forgotten) ORDER BY agent"
    return db.column(sql, {"only": only})


def members(db: Database, project: str) -> list[str]:
    """Those of a project who are listed or have read a stored broadcast, and have not left."""
    return db.column(
        f"""SELECT agent FROM agents WHERE agent > :project || ':' AND agent < :project || ';' AND left_at IS NULL
        AND ({_LISTED} OR (active AND broadcasts_read > 0)) ORDER BY agent""",
        {"project": project},
    )


def active(db: Database) -> list[str]:
    """Every identity that has acted (sent, read, watched or joined), and has not left."""
    return db.column("SELECT agent FROM agents WHERE active AND left_at IS NULL ORDER BY agent")


def coordinators(db: Database) -> dict[str, str]:
    return db.pairs("SELECT agent, coordinator FROM agents WHERE coordinator IS NOT NULL")


def chain(agent: str, coordinators: dict[str, str]) -> list[str]:
    """The agent, its coordinator, that one's coordinator, and so on."""
    found = [agent]
    while found[-1] in coordinators and coordinators[found[-1]] not in found:
        found.append(coordinators[found[-1]])
    return found


def left(db: Database) -> dict[str, str | None]:
    """Those who have left, each with its successor."""
    return db.pairs("SELECT agent, successor FROM agents WHERE left_at IS NOT NULL")


def heir(db: Database, agent: str) -> str:
    """Who stands for the agent today: itself, or if it has left, the last of its successors."""
    line = [agent]
    while (successor := get(db, line[-1]).get("successor")) and successor not in line:
        line.append(successor)
    return line[-1]


def matching(db: Database, pattern: str) -> list[str]:
    """Every name that the mailbox has seen, of `project:*` or `*` too."""
    return db.column("SELECT agent FROM agents WHERE agent GLOB ? ORDER BY agent", (pattern,))


def join(db: Database, agent: str, now: int) -> None:
    """The first join sets aside the broadcasts that are already more than a day old."""
    db.execute("INSERT OR IGNORE INTO agents (agent) VALUES (?)", (agent,))
    newest = "(SELECT coalesce(max(seq), 0) FROM broadcasts)"
    db.execute(f"UPDATE agents SET known_after = {newest} WHERE agent = ? AND left_at IS NOT NULL", (agent,))
    update(db, agent, active=1, seen=now, left_at=None, successor=None, forgotten=0)
    first = db.execute(
        f"UPDATE agents SET joined_at = ?, old_before = ?, joined_seq = {newest} WHERE agent = ? AND joined_at IS NULL",
        (times.iso(now), (now - times.DAY) // times.SECOND, agent),
    ).rowcount
    if first:
        db.execute(f"{_RECOUNT} WHERE agent = ?", (agent,))
        advance_broadcasts(db, agent)


def last_acts(db: Database, agent: str) -> list[str]:
    """The times of its last sending and reading, which other programs do not note in `seen`."""
    return db.column(
        """SELECT * FROM (SELECT created FROM messages WHERE sender = :agent ORDER BY rowid DESC LIMIT 1)
        UNION ALL SELECT * FROM (SELECT read_at FROM messages INDEXED BY unacked_mail
        WHERE recipient = :agent AND read_at IS NOT NULL AND acked_at IS NULL ORDER BY rowid DESC LIMIT 1)""",
        {"agent": agent},
    )


class Pauses:
    """A row with no time exempts its target from a wider pause."""

    def __init__(self, db: Database) -> None:
        self._rows: dict[str, int | None] = db.pairs("SELECT target, since FROM pauses")

    def since(self, target: str) -> int | None:
        """When it was paused, or None if it is not. A person never is."""
        if names.is_person(target):
            return None
        narrowest_first = [target, f"{names.project_of(target)}:*", "*"]
        return next((self._rows[each] for each in narrowest_first if each in self._rows), None)

    def targets(self) -> list[str]:
        return sorted(target for target, since in self._rows.items() if since is not None)

    def exempt(self) -> list[str]:
        return sorted(target for target, since in self._rows.items() if since is None)


def pause(db: Database, target: str, now: int) -> None:
    """Whoever is paused already keeps the earlier time."""
    db.execute("DELETE FROM pauses WHERE target GLOB ? AND since IS NULL", (target,))
    if Pauses(db).since(target) is None:
        db.execute("INSERT OR IGNORE INTO pauses VALUES (?, ?)", (target, now))


def resume(db: Database, target: str) -> None:
    db.execute("DELETE FROM pauses WHERE target GLOB ?", (target,))
    if Pauses(db).since(target) is not None:
        db.execute("INSERT INTO pauses VALUES (?, NULL)", (target,))
