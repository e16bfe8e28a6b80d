"""The SQL behind a person's views: the mail, and what took time."""

from __future__ import annotations

from collections.abc import Sequence
from sqlite3 import Row

from agent_mail.base import times
from agent_mail.base.db import Database
from agent_mail.base.records import EventKind
from agent_mail.team import agents

# Each copy `c` of a message that is still stored.
_COPIES = """FROM extras x CROSS JOIN messages c ON c.id = x.id CROSS JOIN messages f ON f.id = x.first
    WHERE x.first IS NOT NULL"""
_IS_FIRST_COPY = "NOT EXISTS (SELECT 1 FROM extras x CROSS JOIN messages f ON f.id = x.first WHERE x.id = m.id)"


def version(db: Database) -> str:
    return ".".join(str(db.value(f"SELECT max(rowid) FROM {table}")) for table in ("messages", "events"))


def first_copy(db: Database, message_id: str) -> str:
    """The id that stands for the message and all its copies."""
    sql = "SELECT f.id FROM extras x CROSS JOIN messages f ON f.id = x.first WHERE x.id = ?"
    return str(db.value(sql, (message_id,)) or message_id)


def parent(db: Database, message_id: str) -> str | None:
    """The message that this one replies to, if that is still stored."""
    sql = "SELECT p.id FROM messages m CROSS JOIN messages p ON p.id = lower(m.reply_to) WHERE m.id = ?"
    found = db.value(sql, (message_id,))
    return found and first_copy(db, found)


def copies(db: Database, first_id: str) -> list[Row]:
    """The id, recipient and `read_at` of each copy of a message."""
    return db.execute(
        """SELECT id, recipient, read_at FROM messages
        WHERE id IN (SELECT :id UNION ALL SELECT id FROM extras WHERE first = :id) ORDER BY rowid""",
        {"id": first_id},
    ).fetchall()


def delivers_task(db: Database, message_id: str) -> bool:
    sql = """SELECT 1 FROM obligations WHERE state IS NOT NULL
        AND id = coalesce((SELECT about FROM extras WHERE id = :id AND role IS NULL), :id)"""
    return bool(db.value(sql, {"id": message_id}))


def last_choice(db: Database, question_id: str, person: str) -> int | None:
    choice: int | None = db.value(
        """SELECT CAST(detail AS INTEGER) FROM messages m INDEXED BY replies CROSS JOIN extras x ON x.id = m.id
        WHERE lower(reply_to) = ? AND reply_to IS NOT NULL AND sender = ?
        AND role IS NULL AND detail IS NOT NULL AND retracted_at IS NULL ORDER BY m.rowid DESC""",
        (question_id, person),
    )
    return choice


def people_wrote(db: Database, agent: str, since: int) -> list[Row]:
    """The id and time of each reply that a person has sent the agent since then, the newest first."""
    return db.execute(
        """SELECT m.id, created FROM messages m LEFT JOIN extras x ON x.id = m.id
        WHERE recipient = ? AND +sender GLOB 'human:*' AND reply_to IS NOT NULL AND julianday(created) >= julianday(?)
        AND coalesce(role, about, via, retracted_at) IS NULL ORDER BY m.rowid DESC""",
        (agent, times.iso(since)),
    ).fetchall()


def with_unread_from_people(db: Database) -> list[str]:
    """Those who have plain mail of a person's to read."""
    return db.column(
        """SELECT DISTINCT recipient FROM messages m INDEXED BY idx_messages_sender LEFT JOIN extras x ON x.id = m.id
        WHERE sender > 'human:' AND sender < 'human;' AND recipient <> '*'
        AND coalesce(read_at, acked_at, quiet, about, role) IS NULL
        AND NOT EXISTS (SELECT 1 FROM obligations o WHERE o.id = m.id)"""
    )


def oldest_unread(db: Database, agent: str) -> Row | None:
    """Of the plain mail that should have woken the agent. Questions and tasks climb by themselves."""
    row: Row | None = db.execute(
        """SELECT subject, created FROM messages m INDEXED BY unread_mail LEFT JOIN extras x ON x.id = m.id
        WHERE recipient = ? AND read_at IS NULL AND recipient <> '*' AND sender <> recipient
        AND coalesce(acked_at, quiet, about) IS NULL AND NOT EXISTS (SELECT 1 FROM obligations o WHERE o.id = m.id)
        ORDER BY m.rowid LIMIT 1""",
        (agent,),
    ).fetchone()
    return row


def unread(db: Database, recipients: Sequence[str], untold_to: str | None = None) -> list[Row]:
    """Direct mail that has been neither opened nor answered, oldest first. `is_linked` if it may share a thread.

    A report is left out if it says only that the task was begun, or if the reader has closed that task since. Mail
    `is_news` unless it is quiet, or delivers a question or task. With `untold_to`, it is only the news that that
    person's phone has yet to tell of.
    """
    if not recipients:
        return []  # SQLite finds no way to use the index for an empty list.
    untold = """AND is_news AND NOT EXISTS (SELECT 1 FROM alerts a
        WHERE a.about = m.id AND channel = ? AND sent_at IS NOT NULL)"""
    return db.execute(
        f"""SELECT m.id, sender, recipient, subject, created, via, first, about,
        coalesce(reply_to, first, about) IS NOT NULL AS is_linked,
        quiet IS NULL AND (about IS NULL OR role IS NOT NULL)
            AND NOT EXISTS (SELECT 1 FROM obligations o WHERE o.id = m.id) AS is_news
        FROM messages m INDEXED BY unread_mail LEFT JOIN extras x ON x.id = m.id
        WHERE recipient IN ({", ".join("?" for _ in recipients)}) AND read_at IS NULL AND recipient <> '*'
        AND sender <> recipient AND acked_at IS NULL AND NOT (role IS 'report' AND (detail IS 'working'
            OR EXISTS (SELECT 1 FROM obligations o WHERE o.id = x.about AND resolved_by = m.recipient)))
        {untold if untold_to else ""} ORDER BY m.rowid""",
        [*recipients, untold_to] if untold_to else recipients,
    ).fetchall()


def thread(db: Database, root_id: str) -> list[str]:
    """The messages at and below the root, in order. A reply to any copy of a message belongs to it."""
    return db.column(
        f"""WITH RECURSIVE below (id) AS (
            SELECT ? UNION SELECT r.id FROM below CROSS JOIN messages r WHERE r.rowid IN (
                SELECT m.rowid FROM messages m INDEXED BY replies
                    WHERE lower(m.reply_to) = +below.id AND m.reply_to IS NOT NULL
                UNION ALL SELECT m.rowid FROM extras x CROSS JOIN messages m ON m.id = x.id WHERE x.first = +below.id))
        SELECT m.id FROM below CROSS JOIN messages m ON m.id = below.id WHERE {_IS_FIRST_COPY} ORDER BY m.rowid""",
        (root_id,),
    )


def sent(db: Database, parties: Sequence[str], before: int) -> list[int]:
    """The rowid of each message that concerns all the parties, newest first, without its copies.

    A party is a name or `project:*`. A broadcast concerns those to whom it was delivered, or for whom it waits.
    """
    concerns = f"""AND (sender GLOB :party OR recipient GLOB :party
        OR id IN (SELECT first {_COPIES} AND c.recipient GLOB :party)
        OR recipient = '*' AND (
            EXISTS (SELECT 1 FROM broadcast_acks WHERE message_id = m.id AND agent GLOB :party)
            OR EXISTS (SELECT 1 FROM broadcasts b, agents
                WHERE b.id = m.id AND agent GLOB :party AND {agents.BROADCAST_COUNTS})))"""
    conditions = " ".join(concerns.replace(":party", f"?{number}") for number, _ in enumerate(parties, 2))
    sql = f"SELECT rowid FROM messages m WHERE rowid < ?1 AND rowid NOT IN (SELECT c.rowid {_COPIES}) {conditions}"
    return db.column(f"{sql} ORDER BY rowid DESC", (before, *parties))


def notes(db: Database) -> list[Row]:
    """The id, subject and body of a message, and the notes that were made on it."""
    return db.execute(
        """SELECT m.id, m.subject, m.body, group_concat(noted.note, ' ') FROM (
            SELECT id, note FROM obligations WHERE note IS NOT NULL
            UNION SELECT about, note FROM events WHERE kind = 'escalated' AND note IS NOT NULL
            UNION SELECT id, note FROM extras WHERE note IS NOT NULL) noted
        CROSS JOIN messages m ON m.id = noted.id GROUP BY m.rowid"""
    ).fetchall()


def questions_open_after(db: Database, since: int) -> list[Row]:
    """Each with the time of its first answer."""
    return db.execute(
        """SELECT id, sender, recipient, subject, blocks, created, resolved_at, (SELECT min(at) FROM events
            INDEXED BY events_by_subject WHERE about = o.id AND kind = 'answered') AS answered_at FROM obligations o
        WHERE state IS NULL AND (resolved_at IS NULL OR julianday(resolved_at) > julianday(?))""",
        (times.iso(since),),
    ).fetchall()


def events_of(db: Database, kind: EventKind, since: int) -> list[Row]:
    return db.execute("SELECT * FROM events WHERE at >= ? AND kind = ?", (since, kind)).fetchall()


def count_events(db: Database, party: str, before: int) -> int:
    """Those by or to a name, `project:*` or `*`."""
    sql = "SELECT count(*) FROM events WHERE at < :before AND (agent GLOB :party OR other GLOB :party)"
    return int(db.value(sql, {"before": before, "party": party}))


def task_of_turn(db: Database, agent: str, ended: int) -> Row | None:
    """The id and subject of the task that the turn was for."""
    row: Row | None = db.execute(
        """SELECT id, subject FROM obligations
        WHERE id = (SELECT task FROM turns WHERE agent = ? AND began < ? ORDER BY began DESC LIMIT 1)""",
        (agent, ended),
    ).fetchone()
    return row


def last_turn(db: Database, agent: str) -> int | None:
    """The time of its event."""
    sql = "SELECT at FROM events WHERE agent = ? AND kind = 'turn' ORDER BY at DESC LIMIT 1"
    at: int | None = db.value(sql, (agent,))
    return at


def was_last_under_run(db: Database, agent: str) -> bool:
    sql = "SELECT 1 FROM members m JOIN conversations c ON c.id = m.conversation WHERE m.agent = ? AND holds"
    return bool(db.value(sql, (agent,)))


def limit_question(db: Database, agent: str) -> str | None:
    """What `run` has asked about the limit that holds the agent. A budget has one question for all who share it."""
    found: str | None = db.value(
        """SELECT q.id FROM members m JOIN run_questions q ON q.cause = m.state
        WHERE m.agent = ? AND q.about IN (m.purse, m.state || ' ' || m.agent) AND NOT is_settled""",
        (agent,),
    )
    return found


def limit_questions(db: Database) -> set[str]:
    """Each agent's latest, and all that were granted."""
    return set(db.column("SELECT id FROM run_questions WHERE amount > 0 UNION SELECT source FROM grants"))


def next_change(db: Database, about: str, agent: str, after: int) -> int | None:
    """When the work next changed, or the agent next did something that is recorded."""
    first = """SELECT at FROM events WHERE {} AND at > :after
        AND kind NOT IN ('stalled', 'reminded', 'escalated', 'failed', 'ended') ORDER BY at LIMIT 1"""
    parameters = {"about": about, "agent": agent, "after": after}
    return times.earliest(*(db.value(first.format(each), parameters) for each in ("about = :about", "agent = :agent")))
