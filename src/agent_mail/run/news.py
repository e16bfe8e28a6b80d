"""What the person at the terminal of `run` is told of the team's work."""

from __future__ import annotations

from collections.abc import Collection

from agent_mail.base import names
from agent_mail.base.session import Session
from agent_mail.mail import messages, visibility
from agent_mail.person import needs
from agent_mail.person.alerts import Reached
from agent_mail.run import ask_person, rows
from agent_mail.run.records import ForPerson
from agent_mail.team import events
from agent_mail.work import questions
from agent_mail.work.ladder import Climb
from agent_mail.work.obligations import Question, Task

MOST_EVENTS = 1000


def events_since(session: Session, since: int) -> list[events.EventRow]:
    return events.latest(session.db, since, events.LATEST, MOST_EVENTS)[::-1]


def _is_taking(event: events.EventRow) -> bool:
    """A turn takes its task with no word from the agent."""
    return event["details"].get("state") == "working" and not event["message"]


def reports_and_questions(found: list[events.EventRow], agents: Collection[str]) -> list[events.EventRow]:
    own = [event for event in found if event["agent"] in agents]
    return [event for event in own if event["kind"] in ("reported", "refused", "asked") and not _is_taking(event)]


def calls_for_person(event: events.EventRow) -> bool:
    is_to_person = names.is_person(event["other"] or "")
    return event["kind"] == "escalated" or (is_to_person and event["kind"] in ("asked", "reported", "refused"))


def _is_answered(reached: Reached, climb: Climb) -> bool:
    if isinstance(climb.obligation, Task):
        return needs.answered_at(reached.obligations, climb.obligation) is not None
    return not reached.obligations.last_word(climb).is_unanswered


def for_people(session: Session, run: str, agents: Collection[str], now: int) -> tuple[list[ForPerson], int | None]:
    """What has reached a person from these agents, or past them; and when time alone may add to it."""
    reached, own = Reached(session, now), {asked.id: asked.cause for asked in rows.questions(session.db, run)}
    found: list[ForPerson] = []
    for climb in reached.all:
        work = climb.obligation
        parties = [climb.asker, work.assignee if isinstance(work, Task) else work.recipient, *climb.ladder]
        if not (any(party in agents for party in parties) and visibility.sees_obligation(session, climb)):
            continue
        # A limit that the person has let wait is still theirs to lift.
        if _is_answered(reached, climb) and own.get(work.id) not in ask_person.LIMITS:
            continue
        message = messages.by_id(session.db, climb.person, work.id) if isinstance(work, Question) else None
        found.append(
            {
                "id": work.id,
                "person": climb.person,
                "subject": work.subject,
                "why": questions.headline(reached.obligations, climb),
                "is_question": isinstance(work, Question),
                "is_done": isinstance(work, Task) and work.state == "done",
                "merge": work.merge_command if isinstance(work, Task) else None,
                "is_runs_own": work.id in own,
                "body": str(message["body"]) if message else "",
                "choices": list(work.choices) if isinstance(work, Question) else [],
            }
        )
    return found, reached.more_at
