"""How a question is shown: beside its message, and as a row of `open`."""

from __future__ import annotations

from agent_mail.base import times
from agent_mail.mail import channels
from agent_mail.work.obligations import ASKER_LOOKS, Obligation, Question, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base import records
    from agent_mail.base.session import Session
    from agent_mail.work.ladder import Climb
    from agent_mail.work.open_work import OpenWork


def choices(obligation: Obligation) -> list[str]:
    return list(obligation.choices) if isinstance(obligation, Question) else []


def terms(obligation: Obligation) -> records.Obligation:
    shown: records.Obligation = {
        "blocks": obligation.blocks,
        "default_action": obligation.default_action,
        "delegate": obligation.delegate,
        "state": "open" if obligation.is_open else "resolved",
        "return_seconds": times.seconds(obligation.interval),
    }
    if offered := choices(obligation):
        shown["choices"] = offered
    if obligation.note:
        shown["note"] = obligation.note
    return shown


def entry(session: Session, today: OpenWork, climb: Climb) -> records.Entry:
    """A row of `open`."""
    question, next_return = climb.obligation, climb.next_return
    last_word = today.last_word(climb)
    row: records.Entry = {
        "id": question.id,
        "sender": question.author,
        "recipient": question.recipient,
        "subject": question.subject,
        "blocks": question.blocks,
        "default_action": question.default_action,
        "delegate": question.delegate,
        "created": question.created,
        "age_seconds": climb.age // times.SECOND,
        "returns": climb.returns,
        "holders": climb.holders,
        "replied": last_word.answered_at is not None,
        "next_return": None if next_return is None else times.iso(next_return),
    }
    if offered := choices(question):
        row["choices"] = offered
    if last_word.asked_back:
        row["turn"] = climb.asker
    if ring := today.deadlock(climb):
        row["deadlock"] = ring
    if climb.at_person and (failure := channels.alert(session.db, channels.NOTIFY, question.id)["failure"]):
        row["alert_failed"] = f"AGENT_MAIL_NOTIFY {failure}"
    add_marks(row, today, climb)
    return row


def add_marks(row: records.Entry | records.Task, today: OpenWork, climb: Climb) -> None:
    """What the row of a question and that of a task may both have to say."""
    if trouble := today.trouble(climb):
        row["trouble"] = trouble.why
    if climb.is_paused and climb.obligation.is_open:
        row["paused"] = True
    if climb.obligation.via:
        row["via"] = climb.obligation.via


def headline(today: OpenWork, climb: Climb) -> str:
    """Who is stuck, why, and for how long."""
    obligation, trouble = climb.obligation, today.trouble(climb)
    if not isinstance(obligation, Task):
        waiting = f"{climb.asker} is {ASKER_LOOKS[obligation.blocks].label} for {times.span(climb.age)}"
        return f"{waiting}, and its question {trouble.why}" if trouble else waiting
    if trouble:
        state = f"is {obligation.state}, and " if obligation.state in ("declined", "done") else ""
        return f"The task of {obligation.assignee} {state}{trouble.why} ({times.span(climb.now - trouble.since)})"
    return f"The task of {obligation.assignee} is {obligation.state} ({times.span(climb.age)})"
