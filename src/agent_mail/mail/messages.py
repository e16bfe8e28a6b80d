"""Single messages and threads, and the extras that are known of a message beyond the shared table.

Rowids give the order of commits, whatever the senders' clocks said.
"""

from __future__ import annotations

import json

from agent_mail.base.errors import MailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Row
    from typing import Any, Literal, TypedDict

    from typing_extensions import Unpack

    from agent_mail.base.db import Database
    from agent_mail.base.records import Envelope, Message, Receipt, Role

    Mark = Literal["read_at", "acked_at"]

    class Header(TypedDict):
        id: str
        sender: str
        recipient: str
        subject: str

    class Extras(TypedDict, total=False):
        first: str | None  # The first copy of the same call.
        about: str | None  # The question or task that it delivers or reports on.
        role: Role | None
        detail: str | None  # A report's state, or the number of a choice.
        quiet: int | None
        cc: str | None
        hold_until: int | None  # Hooks wake nobody for it until then.
        withheld: int | None  # Marked as read so that no program delivers it, though nobody has read it.
        retracted_at: str | None
        note: str | None
        replaces: str | None
        via: str | None  # The agent that wrote it under a person's name.
        meant_for: str | None  # To whom it was written, if another has inherited it.
        task: str | None  # In whose thread or turn it was sent.

    class TaskDelivery(TypedDict):
        """One copy of the mail that delivers a question or task."""

        id: str
        recipient: str
        batch: str  # The first copy of the same call.
        is_withheld: bool
        is_unread: bool  # It will be delivered as it stands.
        was_shown: bool  # It has been read, or is being handed over.


# A broadcast's marks are the reader's own.
_AS_SEEN = """SELECT m.id, m.sender, m.recipient, m.subject, m.body, m.refs, m.reply_to, m.type, m.created,
    CASE WHEN m.recipient = '*' THEN k.read_at WHEN withheld IS NULL THEN m.read_at END AS read_at,
    CASE WHEN m.recipient = '*' THEN k.acked_at WHEN withheld IS NULL THEN m.acked_at END AS acked_at,
    CASE WHEN retracted_at IS NOT NULL THEN coalesce(note, '') END AS retracted, via, meant_for
    FROM messages m LEFT JOIN broadcast_acks k ON k.message_id = m.id AND k.agent = ?
    LEFT JOIN extras x ON x.id = m.id WHERE m.rowid = ?"""
# UNION, so that a loop of replies written by another program still ends.
_BELOW = """WITH RECURSIVE below (id) AS (
    SELECT ? UNION SELECT m.id FROM below CROSS JOIN messages m INDEXED BY replies
    ON lower(m.reply_to) = +below.id AND m.reply_to IS NOT NULL)"""
NO_COPY = "NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND role = 'copy')"
_TASK = """coalesce((SELECT id FROM obligations WHERE id IN (m.id, CASE WHEN role IS NULL THEN about END)
    AND state IS NOT NULL), x.task)"""
_JOB_AND_TASK = f"""LEFT JOIN extras x ON x.id = m.id CROSS JOIN obligations t ON t.id = {_TASK}
    CROSS JOIN obligations j ON j.id = coalesce(t.job, t.id) AND j.resolved_at IS NULL"""
# Those on one task. A copy that was passed on replies to another task.
_REPORTS = "SELECT id FROM extras x CROSS JOIN messages m USING (id) WHERE about = ? AND role = 'report'"

# The `detail` of mail that the mailbox has written in an agent's name.
NOTICE = "notice"
CLOSED = "Closed: "  # How the subject of a notice begins when its question or task has ended.


def insert(db: Database, head: Receipt, body: str, refs: str | None, reply_to: str | None) -> None:
    db.insert("messages", {**head, "body": body, "refs": refs, "reply_to": reply_to})


def _as_shown(row: Row) -> Any:
    """Without the extras that are unset. Another program may have stored bytes."""
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value
        for name, value in dict(row).items()
        if value is not None or name not in ("retracted", "via", "meant_for")
    }


def load(db: Database, agent: str, rowid: int) -> Message:
    """The message as `agent` sees it."""
    message: Message = _as_shown(db.execute(_AS_SEEN, (agent, rowid)).fetchone())
    return message


def refs_of(message: Message) -> list[str]:
    """Another program may have stored something that is no JSON array."""
    if not message["refs"]:
        return []
    stored = str(message["refs"])
    try:
        refs = json.loads(stored)
    except (ValueError, RecursionError):
        return [stored]
    return [str(ref) for ref in refs] if isinstance(refs, list) else [stored]


def rowid_of(db: Database, message_id: str) -> int | None:
    rowid: int | None = db.value("SELECT rowid FROM messages WHERE id = ?", (message_id,))
    return rowid


def by_id(db: Database, agent: str, message_id: str) -> Message | None:
    rowid = rowid_of(db, message_id)
    return None if rowid is None else load(db, agent, rowid)


def exists(db: Database, message_id: str) -> bool:
    return db.has("SELECT 1 FROM messages WHERE id = ?", (message_id,))


def envelopes(db: Database, rowids: list[int]) -> list[Envelope]:
    sql = """SELECT m.id, sender, subject, type, created, via, meant_for
        FROM messages m LEFT JOIN extras x ON x.id = m.id WHERE m.rowid = ?"""
    return [_as_shown(db.execute(sql, (rowid,)).fetchone()) for rowid in rowids]


def recent(db: Database, project: str | None, limit: int) -> list[int]:
    """Rowids, newest first, without the copies of --cc. A quiet project is looked for in the last 20,000 only."""
    return db.column(
        f"""SELECT rowid FROM messages m NOT INDEXED WHERE rowid > (SELECT max(rowid) FROM messages) - 20000
        AND (:names IS NULL OR sender GLOB :names OR recipient GLOB :names) AND {NO_COPY}
        ORDER BY rowid DESC LIMIT :limit""",
        {"names": project and f"{project}:*", "limit": limit},
    )


def short_id(db: Database, message_id: str) -> str:
    """The shortest start of the id that is accepted for it."""
    rivals = "SELECT 1 FROM messages WHERE id >= :start AND id < :start || '~' AND id <> :id LIMIT 1"
    for start in (message_id[:8], message_id[:13]):
        if not db.has(rivals, {"start": start, "id": message_id}):
            return start
    return message_id


def not_found(given: str) -> MailError:
    return MailError("not_found", f"Message not found: {given}")


def whole_id(db: Database, given: str) -> str:
    """Expand a prefix. A whole id is returned as it is, stored or not."""
    if len(given) == 36:
        return given
    found: list[str] = db.column(
        """SELECT id FROM messages WHERE id >= :start AND id < :end
        UNION SELECT id FROM obligations WHERE id >= :start AND id < :end LIMIT 20""",
        {"start": given, "end": given + "~"},
    )
    if not found:
        raise not_found(given)
    if len(found) > 1:
        message = f"{given} starts several ids. Give more of the one you mean: {', '.join(found)}"
        raise MailError("ambiguous_id", message, candidates=found)
    return found[0]


def header(db: Database, message_id: str) -> Header | None:
    """Who wrote what to whom. A question outlives its message if agent-mail-cli cleaned that up."""
    row = db.execute(
        """SELECT id, sender, recipient, subject FROM messages WHERE id = :id
        UNION ALL SELECT id, sender, recipient, subject FROM obligations WHERE id = :id LIMIT 1""",
        {"id": message_id},
    ).fetchone()
    return _as_shown(row) if row else None


def find(db: Database, given: str) -> Header:
    message = header(db, whole_id(db, given))
    if message is None:
        raise not_found(given)
    return message


def ancestors(db: Database, message_id: str) -> list[str]:
    """The id, its parent's, and so on. The last may name a message that is gone."""
    found = {message_id: None}
    while True:
        message_id = db.value("SELECT lower(reply_to) FROM messages WHERE id = ?", (message_id,))
        if message_id is None or message_id in found:
            return list(found)
        found[message_id] = None


def thread(db: Database, message_id: str, reader: str | None = None) -> list[int]:
    """The rowids of the whole thread, in order. A `reader` is spared the copies that --cc sent to others."""
    return db.column(
        f"""{_BELOW} SELECT m.rowid FROM below CROSS JOIN messages m ON m.id = below.id
        WHERE ? IS NULL OR recipient = ? OR {NO_COPY} ORDER BY 1""",
        (ancestors(db, message_id)[-1], reader, reader),
    )


def last_word(db: Database, message_id: str) -> Row | None:
    """The id, sender and time of the newest reply under a message, at any depth, and whether that asks back.

    Copies, interim replies and retracted mail say nothing of whose turn it is.
    """
    row: Row | None = db.execute(
        f"""{_BELOW} SELECT m.id, m.sender, m.created, o.id IS NOT NULL AS asks, o.resolved_at
        FROM below CROSS JOIN messages m ON m.id = below.id LEFT JOIN obligations o ON o.id = m.id WHERE m.id <> ?
        AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND coalesce(role, about, retracted_at) IS NOT NULL)
        ORDER BY m.rowid DESC LIMIT 1""",
        (message_id, message_id),
    ).fetchone()
    return row


def readers(db: Database, broadcast_id: str) -> list[str]:
    return db.column("SELECT agent FROM broadcast_acks WHERE message_id = ? AND read_at IS NOT NULL", (broadcast_id,))


def forward_unread(db: Database, agent: str, successor: str) -> list[str]:
    """Readdress an agent's unread direct mail, and the tasks that are held back for it. Returns their ids."""
    ids = db.column(
        """SELECT m.id FROM messages m LEFT JOIN extras x ON x.id = m.id
        WHERE recipient = :agent AND sender NOT IN (:agent, :successor) AND role IS NOT 'pause'
        AND (read_at IS NULL OR (withheld AND retracted_at IS NULL))""",
        {"agent": agent, "successor": successor},
    )
    db.executemany("UPDATE messages SET recipient = ? WHERE id = ?", [(successor, each) for each in ids])
    return ids


def marked_at(db: Database, agent: str, message: Header, column: Mark) -> str | None:
    if message["recipient"] == "*":
        sql = f"SELECT {column} FROM broadcast_acks WHERE message_id = ? AND agent = ?"
    else:
        sql = f"SELECT {column} FROM messages WHERE id = ? AND recipient = ?"
    at: str | None = db.value(sql, (message["id"], agent))
    return at


def mark(db: Database, agent: str, message: Header, column: Mark, at: str) -> None:
    """Set `read_at` or `acked_at` for this agent, keeping an earlier time."""
    if message["recipient"] == "*":
        sql = f"""INSERT INTO broadcast_acks (message_id, agent, {column})
            SELECT id, :agent, :at FROM messages WHERE id = :id
            ON CONFLICT (message_id, agent) DO UPDATE SET {column} = :at WHERE {column} IS NULL"""
    else:
        sql = f"UPDATE messages SET {column} = :at WHERE id = :id AND recipient = :agent AND {column} IS NULL"
    db.execute(sql, {"id": message["id"], "agent": agent, "at": at})


def extras(db: Database, message_id: str) -> Extras:
    found: Extras | None = db.row("SELECT * FROM extras WHERE id = ?", (message_id,))
    return found or {}


def set_extras(db: Database, message_id: str, **values: Unpack[Extras]) -> None:
    db.execute(
        f"""INSERT INTO extras (id, {", ".join(values)}) VALUES (?{", ?" * len(values)})
        ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in values)}""",
        (message_id, *values.values()),
    )


def task_of(db: Database, message_id: str) -> str | None:
    """The task that the message delivers, or else the one in whose thread or turn it was sent."""
    sql = f"SELECT {_TASK} FROM (SELECT ? AS id) m LEFT JOIN extras x ON x.id = m.id"
    found: str | None = db.value(sql, (message_id,))
    return found


def job_and_task(db: Database, message_id: str) -> tuple[str, str] | None:
    """Mail belongs to a job only while that is open."""
    row = db.execute(f"SELECT j.id, t.id FROM (SELECT ? AS id) m {_JOB_AND_TASK}", (message_id,)).fetchone()
    return (row[0], row[1]) if row else None


def unread_of_jobs(db: Database, agent: str) -> dict[str, tuple[str, str]]:
    """The job and the task of each of the agent's unread direct messages that has them."""
    sql = f"""SELECT m.id, j.id, t.id FROM messages m INDEXED BY unread_mail {_JOB_AND_TASK}
        WHERE m.recipient = ? AND read_at IS NULL AND m.recipient <> '*' AND m.sender <> m.recipient"""
    return {message_id: (job, task) for message_id, job, task in db.execute(sql, (agent,))}


def copies(db: Database, message_id: str) -> list[str]:
    """Every message that one call stored with this one, and those that deliver the same task or question again."""
    return db.column(
        """SELECT id FROM messages WHERE id IN (SELECT :id UNION ALL SELECT id FROM extras WHERE first = :id
        UNION ALL SELECT id FROM extras WHERE about = :id AND role IS NULL) ORDER BY rowid""",
        {"id": message_id},
    )


def deliveries(db: Database, obligation_id: str, now: int) -> list[TaskDelivery]:
    """Oldest first, without the copies of --cc."""
    return db.rows(
        """SELECT m.id, recipient, coalesce(first, m.id) AS batch, withheld IS NOT NULL AS is_withheld,
        read_at IS NULL AS is_unread, (read_at IS NOT NULL AND withheld IS NULL)
            OR EXISTS (SELECT 1 FROM leases WHERE agent = recipient AND item = m.id AND until > :now)
            OR EXISTS (SELECT 1 FROM parts p WHERE agent = recipient AND p.id = m.id) AS was_shown
        FROM messages m LEFT JOIN extras x ON x.id = m.id WHERE m.id IN
        (SELECT :id UNION ALL SELECT id FROM extras WHERE about = :id AND role IS NULL) ORDER BY m.rowid""",
        {"id": obligation_id, "now": now},
    )


def repliers(db: Database, copy_id: str, first_id: str) -> list[str]:
    """Who has replied to a copy or to the first one. A report that was passed on from another task is no reply."""
    return db.column(
        """SELECT DISTINCT sender FROM messages m INDEXED BY replies LEFT JOIN extras x ON x.id = m.id
        WHERE lower(reply_to) IN (?, ?) AND reply_to IS NOT NULL AND (role IS NOT 'report' OR about = reply_to)""",
        (copy_id, first_id),
    )


def last_report(db: Database, task_id: str) -> str | None:
    """The id of the newest report that its assignee made."""
    found: str | None = db.value(f"{_REPORTS} AND reply_to = about ORDER BY m.rowid DESC LIMIT 1", (task_id,))
    return found


def unread_reports(db: Database, task_id: str, agent: str) -> list[str]:
    sql = f"{_REPORTS} AND reply_to = about AND recipient = ? AND read_at IS NULL ORDER BY m.rowid"
    return db.column(sql, (task_id, agent))


def passed_reports(db: Database, task_id: str) -> list[str]:
    """The copies of its reports that went to those who wait for it."""
    return db.column(f"{_REPORTS} AND reply_to <> about", (task_id,))


def held_replies(db: Database, task_id: str, agent: str) -> list[str]:
    """Those that were sent while the task waited, and have not been taken back."""
    return db.column(
        """SELECT m.id FROM messages m INDEXED BY replies JOIN extras x ON x.id = m.id
        WHERE lower(reply_to) = ? AND reply_to IS NOT NULL AND recipient = ?
        AND withheld AND about IS NULL AND retracted_at IS NULL""",
        (task_id, agent),
    )


def cooling(db: Database, now: int, longest: int) -> list[tuple[str, str]]:
    """The pairs whose mail the hooks are holding."""
    return db.execute(
        """SELECT DISTINCT min(sender, recipient), max(sender, recipient) FROM extras x CROSS JOIN messages USING (id)
        WHERE hold_until > ? AND hold_until <= ? LIMIT 20""",
        (now, now + longest),
    ).fetchall()


def withhold(db: Database, message_id: str, at: str) -> bool:
    """Keep unread direct mail from being delivered, by any program. False if it has been read."""
    was_active = db.execute(
        "SELECT active, agent FROM agents WHERE agent = (SELECT recipient FROM messages WHERE id = ?)", (message_id,)
    ).fetchall()
    sql = "UPDATE messages SET read_at = :at, acked_at = :at WHERE id = :id AND read_at IS NULL"
    if not db.execute(sql, {"id": message_id, "at": at}).rowcount:
        return bool(extras(db, message_id).get("withheld"))
    db.executemany("UPDATE agents SET active = ? WHERE agent = ?", was_active)  # The mark is no act of the agent's.
    set_extras(db, message_id, withheld=1)
    return True


def let_through(db: Database, message_id: str) -> None:
    if extras(db, message_id).get("withheld"):
        db.execute("UPDATE messages SET read_at = NULL, acked_at = NULL WHERE id = ?", (message_id,))
        set_extras(db, message_id, withheld=None)
