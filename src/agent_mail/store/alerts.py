"""What each channel has told a person, and each person's phone. A channel is the notify command or a phone."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from typing_extensions import Unpack

    from agent_mail.store.db import Database

    class Alert(TypedDict, total=False):
        sent_at: int | None
        not_before: int  # It is claimed, or waits for a retry, until then.
        failure: str | None
        secret: str | None  # What a button must send back.

    class PhoneRow(TypedDict, total=False):
        person: str
        url: str
        typed: int
        cursor: str | None  # From where the topic is read next: a time in seconds, or the id of a message.
        heard: str | None  # The ids of the last messages that were acted on, since a time names several.
        replies: str | None  # A JSON list of what the person has yet to be told about their own messages.
        courier: str | None  # The process that serves it.
        claimed_until: int
        last_push: int  # Of a question or task.
        last_sent: int  # Of anything.
        alarm: str | None  # The sequence id of the message that is scheduled in case all goes silent.
        alarm_at: int | None
        failure: str | None


# The channel of AGENT_MAIL_NOTIFY. That of a phone is its person's name.
NOTIFY = "notify"


def get(db: Database, channel: str, about: str) -> Alert:
    row = db.execute("SELECT * FROM alerts WHERE about = ? AND channel = ?", (about, channel)).fetchone()
    if row is None:
        return {"sent_at": None, "not_before": 0, "failure": None, "secret": None}
    return dict(row)  # type: ignore[return-value]


def update(db: Database, channel: str, about: str, **values: Unpack[Alert]) -> None:
    db.execute("INSERT OR IGNORE INTO alerts (about, channel) VALUES (?, ?)", (about, channel))
    assignments = ", ".join(f"{name} = :{name}" for name in values)
    parameters = {"about": about, "channel": channel, **values}
    db.execute(f"UPDATE alerts SET {assignments} WHERE about = :about AND channel = :channel", parameters)


def failures(db: Database, channel: str) -> list[str]:
    """Why the channel has not told of each open question or task, where it has tried."""
    return db.column(
        """SELECT failure FROM obligations o INDEXED BY open_by_sender CROSS JOIN alerts
        ON about = o.id AND channel = ? WHERE resolved_at IS NULL AND failure IS NOT NULL""",
        (channel,),
    )


def phones(db: Database) -> dict[str, PhoneRow]:
    return {row["person"]: dict(row) for row in db.execute("SELECT * FROM phones")}  # type: ignore[misc]


def set_phone(db: Database, person: str, url: str | None, typed: bool, cursor: str) -> None:
    db.execute("DELETE FROM phones WHERE person = ?", (person,))
    if url:
        db.execute("INSERT INTO phones (person, url, typed, cursor) VALUES (?, ?, ?, ?)", (person, url, typed, cursor))


def update_phone(db: Database, whose: str, **values: Unpack[PhoneRow]) -> None:
    assignments = ", ".join(f"{name} = :{name}" for name in values)
    db.execute(f"UPDATE phones SET {assignments} WHERE person = :whose", {"whose": whose, **values})


def token_servers(db: Database) -> dict[str, str]:
    """By the digest of each ntfy token, the server that it was set up with."""
    return {row["digest"]: row["server"] for row in db.execute("SELECT * FROM ntfy_tokens")}


def bind_token(db: Database, digest: str, server: str) -> None:
    db.execute("INSERT OR IGNORE INTO ntfy_tokens (digest, server) VALUES (?, ?)", (digest, server))


def forget(db: Database, channel: str) -> None:
    """All is pushed again, and the buttons of earlier pushes stop working."""
    db.execute("DELETE FROM alerts WHERE channel = ?", (channel,))
