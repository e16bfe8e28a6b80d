"""Single messages and threads: storing, finding, marking and withdrawing them.

Rowids give the order of commits, whatever the senders' clocks said.
"""

from __future__ import annotations

from agent_mail.errors import MailError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.store.db import Database

Message = dict[str, "Any"]

# A broadcast's marks are the reader's own.
_AS_SEEN = """SELECT m.id, m.sender, m.recipient, m.subject, m.body, m.refs, m.reply_to, m.type, m.created,
    CASE m.recipient WHEN '*' THEN k.read_at ELSE m.read_at END AS read_at,
    CASE m.recipient WHEN '*' THEN k.acked_at ELSE m.acked_at END AS acked_at
    FROM messages m LEFT JOIN broadcast_acks k ON k.message_id = m.id AND k.agent = ? WHERE m.rowid = ?"""

# UNION, so that a loop of replies written by another program still ends.
_BELOW = """WITH RECURSIVE below (id) AS (
    SELECT ? UNION SELECT m.id FROM below CROSS JOIN messages m INDEXED BY replies
    ON lower(m.reply_to) = +below.id AND m.reply_to IS NOT NULL)"""


def insert(db: Database, message: Message) -> None:
    db.execute(
        """INSERT INTO messages (id, sender, recipient, subject, body, refs, reply_to, type, created)
        VALUES (:id, :sender, :recipient, :subject, :body, :refs, :reply_to, :type, :created)""",
        message,
    )


def load(db: Database, agent: str, rowids: list[int]) -> list[Message]:
    """The messages as `agent` sees them."""
    return [dict(db.execute(_AS_SEEN, (agent, rowid)).fetchone()) for rowid in rowids]


def envelopes(db: Database, rowids: list[int]) -> list[Message]:
    sql = "SELECT id, sender, subject, type, created FROM messages WHERE rowid = ?"
    return [dict(db.execute(sql, (rowid,)).fetchone()) for rowid in rowids]


def recent(db: Database, project: str | None, limit: int) -> list[Message]:
    """Newest first, without bodies. A quiet project is looked for in the last 20,000 only."""
    rows = db.execute(
        """SELECT id, sender, recipient, subject, created FROM messages NOT INDEXED
        WHERE rowid > (SELECT max(rowid) FROM messages) - 20000
        AND (:names IS NULL OR sender GLOB :names OR recipient GLOB :names) ORDER BY rowid DESC LIMIT :limit""",
        {"names": project and f"{project}:*", "limit": limit},
    )
    return [dict(row) for row in rows]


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


def header(db: Database, message_id: str) -> Message | None:
    """Who wrote what to whom. A question outlives its message if the reference cleaned that up."""
    row = db.execute(
        """SELECT id, sender, recipient, subject FROM messages WHERE id = :id
        UNION ALL SELECT id, sender, recipient, subject FROM obligations WHERE id = :id LIMIT 1""",
        {"id": message_id},
    ).fetchone()
    return dict(row) if row else None


def find(db: Database, given: str) -> Message:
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


def thread(db: Database, message_id: str) -> list[int]:
    """The rowids of the whole thread, in order."""
    return db.column(
        f"{_BELOW} SELECT m.rowid FROM below CROSS JOIN messages m ON m.id = below.id ORDER BY 1",
        (ancestors(db, message_id)[-1],),
    )


def last_word(db: Database, message_id: str) -> tuple[str, str] | None:
    """Sender and time of the newest reply under a message, at any depth."""
    row = db.execute(
        f"""{_BELOW} SELECT m.sender, m.created FROM below CROSS JOIN messages m ON m.id = below.id
        WHERE m.id <> ? ORDER BY m.rowid DESC LIMIT 1""",
        (message_id, message_id),
    ).fetchone()
    return (row[0], row[1]) if row else None


def _marks_of(message: Message) -> str:
    if message["recipient"] == "*":
        return "broadcast_acks WHERE message_id = :id AND agent = :agent"
    return "messages WHERE id = :id AND recipient = :agent"


def marked_at(db: Database, agent: str, message: Message, column: str) -> str | None:
    at: str | None = db.value(f"SELECT {column} FROM {_marks_of(message)}", {"id": message["id"], "agent": agent})
    return at


def mark(db: Database, agent: str, message: Message, column: str, at: str) -> None:
    """Set `read_at` or `acked_at` for this agent, keeping an earlier time."""
    if message["recipient"] == "*":
        sql = f"""INSERT INTO broadcast_acks (message_id, agent, {column})
            SELECT id, :agent, :at FROM messages WHERE id = :id
            ON CONFLICT (message_id, agent) DO UPDATE SET {column} = :at WHERE {column} IS NULL"""
    else:
        sql = f"UPDATE messages SET {column} = :at WHERE id = :id AND recipient = :agent AND {column} IS NULL"
    db.execute(sql, {"id": message["id"], "agent": agent, "at": at})


def undo_ack(db: Database, agent: str, message: Message, at: str) -> None:
    table, where = _marks_of(message).split(" ", 1)
    db.execute(
        f"UPDATE {table} SET acked_at = NULL {where} AND acked_at = :at",
        {"id": message["id"], "agent": agent, "at": at},
    )


def is_taken(db: Database, message_id: str) -> bool:
    """Whether anyone has acted on the message, or may be printing it right now."""
    return bool(
        db.value(
            """SELECT EXISTS (SELECT 1 FROM messages WHERE id = :id AND coalesce(read_at, acked_at) IS NOT NULL)
            OR EXISTS (SELECT 1 FROM broadcast_acks WHERE message_id = :id)
            OR EXISTS (SELECT 1 FROM leases WHERE item IN (:id, 'knock ' || :id))
            OR EXISTS (SELECT 1 FROM messages WHERE lower(reply_to) = :id AND reply_to IS NOT NULL)
            OR EXISTS (SELECT 1 FROM send_keys WHERE message_id = :id AND repeated)
            OR EXISTS (SELECT 1 FROM knocks WHERE id = :id)
            OR EXISTS (SELECT 1 FROM escalations WHERE id = :id)
            OR EXISTS (SELECT 1 FROM obligations WHERE id = :id AND (resolved_at IS NOT NULL OR notify_after))""",
            {"id": message_id},
        )
    )


def withdraw(db: Database, message_id: str) -> None:
    db.execute("DELETE FROM messages WHERE id = ?", (message_id,))
    db.execute("DELETE FROM obligations WHERE id = ?", (message_id,))
    db.execute("DELETE FROM send_keys WHERE message_id = ?", (message_id,))
