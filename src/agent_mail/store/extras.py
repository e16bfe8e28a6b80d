"""What is known about a message beyond the shared table. Plain mail has no row."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from typing_extensions import Unpack

    from agent_mail.model.records import Role
    from agent_mail.store.db import Database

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

    class Delivery(TypedDict):
        """One copy of the mail that delivers a question or task."""

        id: str
        recipient: str
        batch: str  # The first copy of the same call.
        is_withheld: bool
        is_unread: bool  # It will be delivered as it stands.
        was_shown: bool  # It has been read, or is being handed over.


def get(db: Database, message_id: str) -> Extras:
    row = db.execute("SELECT * FROM extras WHERE id = ?", (message_id,)).fetchone()
    return dict(row) if row else {}  # type: ignore[return-value]


def update(db: Database, message_id: str, **values: Unpack[Extras]) -> None:
    db.execute(
        f"""INSERT INTO extras (id, {", ".join(values)}) VALUES (?{", ?" * len(values)})
        ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in values)}""",
        (message_id, *values.values()),
    )


def copies(db: Database, message_id: str) -> list[str]:
    """Every message that one call stored with this one, and those that deliver the same task or question again."""
    return db.column(
        """SELECT id FROM messages WHERE id IN (SELECT :id UNION SELECT id FROM extras WHERE first = :id
        UNION SELECT id FROM extras WHERE about = :id AND role IS NULL) ORDER BY rowid""",
        {"id": message_id},
    )


def deliveries(db: Database, obligation_id: str, now: int) -> list[Delivery]:
    """Oldest first, without the copies of --cc."""
    rows = db.execute(
        """SELECT m.id, recipient, coalesce(first, m.id) AS batch, withheld IS NOT NULL AS is_withheld,
        read_at IS NULL AS is_unread, (read_at IS NOT NULL AND withheld IS NULL)
            OR EXISTS (SELECT 1 FROM leases WHERE agent = recipient AND item = m.id AND until > :now)
            OR EXISTS (SELECT 1 FROM parts p WHERE agent = recipient AND p.id = m.id) AS was_shown
        FROM messages m LEFT JOIN extras x ON x.id = m.id WHERE m.id IN
        (SELECT :id UNION SELECT id FROM extras WHERE about = :id AND role IS NULL) ORDER BY m.rowid""",
        {"id": obligation_id, "now": now},
    )
    return [dict(row) for row in rows]  # type: ignore[misc]


def repliers(db: Database, copy_id: str, first_id: str) -> list[str]:
    """Who has replied to a copy or to the first one. A report that was passed on from another task is no reply."""
    return db.column(
        """SELECT DISTINCT sender FROM messages m INDEXED BY replies LEFT JOIN extras x ON x.id = m.id
        WHERE lower(reply_to) IN (?, ?) AND reply_to IS NOT NULL AND (role IS NOT 'report' OR about = reply_to)""",
        (copy_id, first_id),
    )


def last_report(db: Database, task_id: str) -> str | None:
    """The id of the newest report that its assignee made. Copies that were passed on reply to another task."""
    found: str | None = db.value(
        """SELECT id FROM extras x CROSS JOIN messages m USING (id)
        WHERE about = :id AND role = 'report' AND reply_to = :id ORDER BY m.rowid DESC LIMIT 1""",
        {"id": task_id},
    )
    return found


def passed_reports(db: Database, task_id: str) -> list[str]:
    """The copies of its reports that went to those who wait for it."""
    return db.column(
        """SELECT id FROM extras x CROSS JOIN messages m USING (id)
        WHERE about = :id AND role = 'report' AND reply_to <> :id""",
        {"id": task_id},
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
        return bool(get(db, message_id).get("withheld"))
    db.executemany("UPDATE agents SET active = ? WHERE agent = ?", was_active)  # The mark is no act of the agent's.
    update(db, message_id, withheld=1)
    return True


def let_through(db: Database, message_id: str) -> None:
    if get(db, message_id).get("withheld"):
        db.execute("UPDATE messages SET read_at = NULL, acked_at = NULL WHERE id = ?", (message_id,))
        update(db, message_id, withheld=None)
