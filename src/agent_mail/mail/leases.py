"""Handing over mail and knocks: a lease first, then a confirmation once they have arrived, or else a release.

Redelivery is a comparison of times, with no daemon. A waiting knock is derived, and only its taking is stored.

A lease names its holder: one hand-over, or the conversation that a hook has carried the mail into.
"""

from __future__ import annotations

import sqlite3

from agent_mail.base import names, times
from agent_mail.mail import messages
from agent_mail.team import agents, events, states

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from agent_mail.base.db import Database
    from agent_mail.base.records import Via
    from agent_mail.base.session import Session
    from agent_mail.mail.waiting import Inbox
    from agent_mail.work.ladder import Knock

    class Leased(TypedDict, total=False):
        """What a lease is on: a message, or a knock if it has a `due` time."""

        item: str
        seen_to: int | None  # Where the part that is handed over ends, if the body goes on.
        ack: bool
        due: int | None
        as_rung: bool
        is_reminder: bool

    class Lease(Leased):
        agent: str
        holder: str
        until: int
        via: Via | None


# Leaves a margin inside the promised 30 s.
LENGTH = 25 * times.SECOND
# A lease on a knock has this before the id of its question or task.
KNOCK = "knock "
_BRIEFLY = 0.1


def held(db: Database, agent: str, now: int) -> list[Lease]:
    """A clock set back must not hide mail for hours."""
    sql = """SELECT * FROM leases WHERE agent = ? AND until > ?
        AND until <= CASE WHEN via IS NULL THEN ? ELSE ? END"""
    start = now + 5 * times.SECOND
    return db.rows(sql, (agent, now, start + LENGTH, start + states.UNPROVEN_LIFE))


def of(db: Database, agent: str, holder: str) -> list[Lease]:
    return db.rows("SELECT * FROM leases WHERE agent = ? AND holder = ?", (agent, holder))


def carry(db: Database, rows: list[Lease], conversation: str, via: str, now: int) -> None:
    db.executemany(
        "UPDATE leases SET holder = ?, via = ?, until = ? WHERE agent = ? AND item = ?",
        [(conversation, via, now + states.UNPROVEN_LIFE, row["agent"], row["item"]) for row in rows],
    )


def release(db: Database, rows: list[Lease]) -> None:
    db.executemany("DELETE FROM leases WHERE agent = ? AND item = ?", [(row["agent"], row["item"]) for row in rows])


def holders_of(db: Database, message_id: str, now: int) -> list[str]:
    """The agents who are being handed this message."""
    return db.column("SELECT agent FROM leases WHERE item = ? AND until > ?", (message_id, now))


def parts_begun(db: Database, agent: str) -> dict[str, int]:
    """For each such message, how many characters the agent has seen."""
    return db.pairs("SELECT id, seen_to FROM parts WHERE agent = ?", (agent,))


def part_readers(db: Database, message_id: str) -> list[str]:
    return db.column("SELECT agent FROM parts WHERE id = ?", (message_id,))


def any_obligation(db: Database) -> bool:
    return db.has("SELECT 1 FROM obligations LIMIT 1")


def has_work(db: Database, agent: str) -> bool:
    """Whether the agent has a task in `working`, or it is its turn with a question or another task."""
    sql = f"""SELECT {agents.HAS_TASK_IN_WORKING} OR EXISTS (SELECT 1 FROM obligations WHERE recipient = :agent
        AND resolved_at IS NULL AND coalesce(state, '') NOT IN ('working', 'checking', 'waiting'))"""
    return db.has(sql, {"agent": agent})


def knock_taken(db: Database, agent: str, question_id: str) -> tuple[int, bool] | None:
    row: tuple[int, bool] | None = db.execute(
        "SELECT due, as_rung FROM knocks WHERE id = ? AND agent = ?", (question_id, agent)
    ).fetchone()
    return row


def last_knock_taken(db: Database, agent: str, now: int) -> int:
    """The latest due time among all the knocks that the agent has taken."""
    return db.value("SELECT max(due) FROM knocks WHERE agent = ? AND due <= ?", (agent, now)) or 0


def acknowledge_knock(db: Database, agent: str, question_id: str, at: str) -> str:
    """Returns the time of the first ack."""
    db.execute(
        """INSERT INTO knocks (id, agent, acked_at) VALUES (?, ?, ?)
        ON CONFLICT (id, agent) DO UPDATE SET acked_at = coalesce(acked_at, excluded.acked_at)""",
        (question_id, agent, at),
    )
    return str(db.value("SELECT acked_at FROM knocks WHERE id = ? AND agent = ?", (question_id, agent)))


def _leased(inbox: Inbox, knock: Knock, merged: bool) -> Leased:
    """Merged knocks count as taken now, since that is what the next merged item must wait from."""
    asks_to_close_own_question = knock.kind == "confirm" and knock.obligation.noun == "question"
    return {
        "item": knock.item,
        "due": inbox.now if merged else knock.due,
        "as_rung": knock.climb.is_held_by(inbox.agent) and not asks_to_close_own_question,
        "is_reminder": knock.reminder is not None and not knock.reminder.is_retry,
    }


def lease(inbox: Inbox, mail: list[Leased], taken: list[Knock], merged: bool = False) -> str:
    """Returns the holder, under which name the lease is confirmed or released."""
    session = inbox.session
    holder = session.holder or names.new_id()
    for knock in taken:
        inbox.obligations.record_stall(knock.climb)
    session.db.execute("DELETE FROM leases WHERE agent = ? AND until <= ?", (inbox.agent, inbox.now - times.DAY))
    terms = {"agent": inbox.agent, "holder": holder, "until": inbox.now + LENGTH}
    for leased in mail + [_leased(inbox, knock, merged) for knock in taken]:
        session.db.insert("leases", {**terms, **leased}, "INSERT OR REPLACE")
    return holder


def _knock_arrived(session: Session, lease: Lease, now: int) -> None:
    db, obligation_id = session.db, lease["item"].removeprefix(KNOCK)
    taken = {**lease, "id": obligation_id, "now": now}
    # A knock has come of the mended time, so that is the question's time from here on.
    db.execute("UPDATE obligations SET asked = rebased WHERE id = :id AND asked > :now AND rebased <= :now", taken)
    db.execute(
        """INSERT INTO knocks (id, agent, due, as_rung) SELECT id, :agent, :due, :as_rung
        FROM obligations WHERE id = :id AND (state IS NULL OR asked <= :due) ON CONFLICT (id, agent)
        DO UPDATE SET due = CASE WHEN due > :now THEN :due ELSE max(due, :due) END, as_rung = as_rung OR :as_rung""",
        taken,
    )
    if lease["is_reminder"]:
        from agent_mail.work import changes

        changes.count_reminder(events.Act(session, now, lease["agent"]), obligation_id)


def mark_read(session: Session, agent: str, message: messages.Header, now: int) -> None:
    messages.mark(session.db, agent, message, "read_at", times.iso(now))
    session.db.execute("DELETE FROM parts WHERE agent = ? AND id = ?", (agent, message["id"]))


def arrived(session: Session, agent: str, held: list[Lease], now: int) -> None:
    db, has_broadcast = session.db, False
    for lease in held:
        if lease["due"] is not None:
            _knock_arrived(session, lease, now)
        elif lease["seen_to"] is not None:
            sql = """INSERT INTO parts VALUES (:agent, :item, :seen_to)
                ON CONFLICT (agent, id) DO UPDATE SET seen_to = max(seen_to, :seen_to)"""
            db.execute(sql, lease)
            session.wake(agent)  # The rest waits now.
        elif message := messages.header(db, lease["item"]):
            mark_read(session, agent, message, now)
            if lease["ack"]:
                messages.mark(db, agent, message, "acked_at", times.iso(now))
            has_broadcast |= message["recipient"] == "*"
    if has_broadcast:
        agents.advance_broadcasts(db, agent)
    release(db, held)


def give_back(session: Session, agent: str, held: list[Lease]) -> None:
    if held:
        release(session.db, held)
        session.wake(agent)


def acted_on(session: Session, agent: str, message_id: str, now: int) -> None:
    """An agent that answers mail which a hook carried has seen it."""
    sql = "SELECT * FROM leases WHERE agent = ? AND item = ? AND via IS NOT NULL"
    arrived(session, agent, session.db.rows(sql, (agent, message_id)), now)


def note_empty_look(session: Session, agent: str, receives: bool = False) -> None:
    """Even a command that finds nothing shows that an agent with no hooks is at work, and which loop it uses."""
    try:
        with session.reading() as now:
            facts = agents.get(session.db, agent)
            is_first_receive = receives and facts.get("active") and not facts["receives"]
            is_fresh = 0 <= now - facts.get("seen", 0) < times.SECOND
            is_news = not is_fresh and session.db.has(f"SELECT {agents.HAS_TASK_IN_WORKING}", {"agent": agent})
            if not (is_first_receive or is_news):
                return
        with session.writing(patience=_BRIEFLY) as now:
            if is_first_receive:
                agents.update(session.db, agent, receives=1)
            events.Act(session, now, agent).show_life()
    except sqlite3.OperationalError:
        pass  # The answer stands, and the next command will do it.
