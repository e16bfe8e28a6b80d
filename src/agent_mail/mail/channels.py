"""The channels that alert a person, which are the notify command and their phone: what each has told, and who hears."""

from __future__ import annotations

from agent_mail.base import names
from agent_mail.base.db import Database
from agent_mail.base.session import Session, Step
from agent_mail.base.text import counted
from agent_mail.mail.notices import notice
from agent_mail.system import process
from agent_mail.team import agents, states

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    from typing_extensions import Unpack

    from agent_mail.base.records import Finding, Notice

    class AlertRow(TypedDict, total=False):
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


def alert(db: Database, channel: str, about: str) -> AlertRow:
    stored: AlertRow | None = db.row("SELECT * FROM alerts WHERE about = ? AND channel = ?", (about, channel))
    return stored or {"sent_at": None, "not_before": 0, "failure": None, "secret": None}


def update_alert(db: Database, channel: str, about: str, **values: Unpack[AlertRow]) -> None:
    db.execute("INSERT OR IGNORE INTO alerts (about, channel) VALUES (?, ?)", (about, channel))
    db.update("alerts", values, about=about, channel=channel)


def forget_alerts(db: Database, channel: str) -> None:
    """All is pushed again, and the buttons of earlier pushes stop working."""
    db.execute("DELETE FROM alerts WHERE channel = ?", (channel,))


def phones(db: Database) -> dict[str, PhoneRow]:
    return {row["person"]: row for row in db.rows("SELECT * FROM phones")}


def has_alarm(phone: PhoneRow, now: int) -> bool:
    """Whether the server holds a message that will say that the team has gone silent."""
    return now < (phone["alarm_at"] or 0)


def set_phone(db: Database, person: str, url: str | None, typed: bool, cursor: str) -> None:
    db.execute("DELETE FROM phones WHERE person = ?", (person,))
    if url:
        db.execute("INSERT INTO phones (person, url, typed, cursor) VALUES (?, ?, ?, ?)", (person, url, typed, cursor))


def update_phone(db: Database, whose: str, **values: Unpack[PhoneRow]) -> None:
    db.update("phones", values, person=whose)


def token_servers(db: Database) -> dict[str, str]:
    """By the digest of each ntfy token, the server that it was set up with."""
    return db.pairs("SELECT digest, server FROM ntfy_tokens")


def bind_token(db: Database, digest: str, server: str) -> None:
    db.execute("INSERT OR IGNORE INTO ntfy_tokens (digest, server) VALUES (?, ?)", (digest, server))


def _phones_of(session: Session, person: str) -> list[PhoneRow]:
    """Any phone serves the operator."""
    return [phone for owner, phone in phones(session.db).items() if person in (owner, names.OPERATOR)]


def _is_served(session: Session, phone: PhoneRow, now: int) -> bool:
    """Its relay runs, or a watch does that will start one, or the caller's hook is about to keep a watch."""
    if phone["courier"] and now < phone["claimed_until"] and process.lives(phone["courier"]) is not False:
        return True
    caller = states.calling_conversation(session)
    if caller and states.hook_watches(session, caller["agent"] or ""):
        return True
    return any(session.watches(agent, now).living for agent in agents.active(session.db))


def _is_alerted(session: Session, person: str, now: int) -> bool:
    """A person hears through a notify command, a phone that is served, or a watch of their own.

    A watch that returned a moment ago counts, since a loop starts the next.
    """
    watches = session.watches(person, now)
    is_between_watches = watches.state == "released" and watches.describe()["watching"]
    if session.caller["notify"] or watches.living or is_between_watches:
        return True
    return any(not phone["failure"] and _is_served(session, phone, now) for phone in _phones_of(session, person))


def about_person(session: Session, person: str, now: int) -> list[Notice]:
    if _is_alerted(session, person, now):
        return []
    phones = _phones_of(session, person)
    if not phones:
        fix = session.word(Step("phone", person, "URL"))
        return [notice("person_unreachable", f"Nothing alerts {person}, the last rung. A person can fix that: {fix}")]
    if all(phone["failure"] for phone in phones):
        return [notice("person_unreachable", f"The phone of {person} cannot be reached: {phones[0]['failure']}.")]
    fix = session.word(Step("receive", "NAME", wait=True))
    message = f"Nothing is running to push to the phone of {person}. Any agent's wait does that: {fix}"
    return [{**notice("person_unreachable", message), "needs_watch": True}]


def failures(session: Session, db: Database) -> list[Finding]:
    found: list[Finding] = []
    sql = """SELECT failure FROM obligations o INDEXED BY open_by_sender CROSS JOIN alerts
        ON about = o.id AND channel = ? WHERE resolved_at IS NULL AND failure IS NOT NULL"""
    if reasons := db.column(sql, (NOTIFY,)):
        untold = counted(len(reasons), "open question or task", "open questions or tasks")
        message = f"AGENT_MAIL_NOTIFY {reasons[0]}, so no person was told of {untold}."
        fix = "Mend the command where the watches run. It is retried."
        found.append({"code": "notify_failed", "message": message, "fix": fix})
    for person, phone in phones(db).items():
        if phone["failure"]:
            message = f"The phone of {person} cannot be reached: {phone['failure']}."
            fix = session.word(Step("phone", person, test=True))
            found.append({"code": "push_failed", "message": message, "fix": fix})
    return found
