"""A person's reply to one message, as the page, the terminal and the phone all send it."""

from __future__ import annotations

from agent_mail.base import arguments, limits, operation, times
from agent_mail.base.db import Database
from agent_mail.base.operation import Arg
from agent_mail.base.records import Receipt
from agent_mail.base.session import Session
from agent_mail.mail import messages, send, visibility
from agent_mail.mail.outgoing import Draft, titled
from agent_mail.person import needs, queries
from agent_mail.person.records import Reply
from agent_mail.team import agents
from agent_mail.team.events import Act
from agent_mail.work import changes

_CORRECTION = "This corrects my earlier answer."


def _as_reply_would(act: Act, original: messages.Header) -> list[str]:
    other_side = original["recipient"] if original["sender"] == act.agent else original["sender"]
    return changes.reply_recipients(act, original, other_side)


def reply_to(act: Act, original: messages.Header) -> Reply:
    """Whom a reply would reach. One to the person's own mail reaches all who got that."""
    db = act.db
    copied = [name for name in Draft(act, "", reply_to=original["id"]).copied_before() if name != act.agent]
    had_it = [copy["recipient"] for copy in queries.copies(db, queries.first_copy(db, original["id"]))]
    others = [agents.heir(db, name) for name in had_it if name not in (*needs.own_names(act.agent), *copied)]
    to = _as_reply_would(act, original)
    if queries.delivers_task(db, original["id"]):
        others = []  # It may have passed to others since.
    elif original["sender"] == act.agent and others:
        to = list(dict.fromkeys(others))
    everyone = ["*"] if "*" in others else list(dict.fromkeys([*to, *others]))
    return {"id": original["id"], "to": to, "copied": copied, "everyone": everyone}


def _with_choice(db: Database, person: str, question_id: str, choice: int, body: str) -> str | None:
    """The text that goes with the choice, or None if the person has just said the same."""
    last = messages.last_word(db, question_id)
    own_last = messages.by_id(db, person, last["id"]) if last and last["sender"] == person else None
    if own_last and messages.extras(db, own_last["id"]).get("detail") == str(choice):
        return None if own_last["body"].endswith(body) else body
    if own_last or queries.last_choice(db, question_id, person) not in (None, choice):
        return f"{_CORRECTION}\n\n{body}".strip()
    return body


@operation.operation(
    arguments.AGENT,
    arguments.ID,
    Arg("to", limits.addressed),
    Arg("body", limits.body),
    Arg("choice", limits.count),
    Arg("key", limits.word),
    retry="keyed",
    callers=("key", "page"),
)
def answer(
    session: Session,
    *,
    agent: str,
    id: str,
    to: list[str] | None = None,
    body: str = "",
    choice: int | None = None,
    key: str | None = None,
) -> Receipt | None:
    """None if the same choice has just been sent. `to` changes the recipients of anything but a choice."""
    with session.reading() as now:
        act, original = Act(session, now, agent), visibility.find(session, id, now)
        to = to or reply_to(act, original)["to"]
        is_plain_reply = choice or to == _as_reply_would(act, original)
        text = _with_choice(act.db, agent, original["id"], choice, body) if choice else body
    if text is None:
        return None
    if is_plain_reply:
        receipt = operation.call(session, send.reply, agent=agent, id=id, choice=choice, body=text, key=key)
    else:
        subject = titled("Re: ", original["subject"])
        receipt = operation.call(
            session, send.send, sender=agent, to=to, subject=subject, reply_to=id, body=text, key=key
        )
    if "via" not in receipt:  # An agent that signs as the person has not shown it to them.
        with session.writing() as now:
            mark_seen(session, agent, original["id"], now)
    return receipt


def mark_seen(session: Session, person: str, message_id: str, now: int) -> None:
    db = session.db
    for copy in queries.copies(db, queries.first_copy(db, message_id)):
        if copy["recipient"] in needs.own_names(person) and session.may_be(copy["recipient"]):
            messages.mark(db, copy["recipient"], messages.find(db, copy["id"]), "read_at", times.iso(now))
