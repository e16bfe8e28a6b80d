"""Paging through all mail, events and tasks, searching, and trying out whom a message would reach."""

from __future__ import annotations

import re

from agent_mail.base import arguments, limits
from agent_mail.base.db import Database
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, operation
from agent_mail.base.records import TaskState
from agent_mail.base.session import Session
from agent_mail.mail import messages, notices, search
from agent_mail.mail.outgoing import Draft
from agent_mail.mail.waiting import EVERYTHING
from agent_mail.person import log, queries
from agent_mail.person.records import Audience, Board, EventPage, MailPage
from agent_mail.person.thread import as_sent, task_row
from agent_mail.team import agents, events, states
from agent_mail.team.events import Act
from agent_mail.work import jobs, store, tasks
from agent_mail.work.open_work import OpenWork

_PAGE = 50
# Keyboards that curl quotation marks do so unasked.
_TERM = re.compile(r'["“”„]([^"“”„]*)["“”„]?|([^\s"“”„]+)')


def terms_of(words: str) -> list[str]:
    """Folded words, and the phrases that were in quotation marks."""
    found = (" ".join((phrase or word).split()) for phrase, word in _TERM.findall(search.fold(words)))
    return [term for term in found if term]


def _matches(db: Database, terms: list[str], before: int) -> dict[int | None, str | None]:
    """The rowid of each message that holds the terms, with the notes on it if they hold some."""
    found: dict[int | None, str | None] = {row["rowid"]: None for row in search.matching(db, terms, before=before)}
    for message_id, subject, body, note in queries.notes(db):
        not_in_note = [term for term in terms if not search.holds(note, [term])]
        if not_in_note != terms and search.holds(f"{subject}\n{body}", not_in_note):
            found[messages.rowid_of(db, queries.first_copy(db, message_id))] = note
    return found


@operation(
    arguments.AGENT,
    arguments.PROJECT,
    Arg("words", limits.line),
    Arg("before", limits.count),
    retry="safe",
    callers=("page",),
    pace="slow",
)
def mail(
    session: Session, *, words: str = "", agent: str | None = None, project: str | None = None, before: int = EVERYTHING
) -> MailPage:
    db, terms = session.db, terms_of(words)
    parties = [each for each in (agent, project and f"{project}:*") if each]
    with session.reading() as now:
        found, notes = queries.sent(db, parties, before), {}
        if terms:
            notes = _matches(db, terms, before)
            found = [rowid for rowid in found if rowid in notes]
        page: MailPage = {"mail": []}
        for rowid in found[:_PAGE]:
            message = as_sent(session, rowid, now)
            message["body"] = search.excerpt(str(message["body"]), terms)
            if note := notes.get(rowid):
                message["note"] = note
            page["mail"].append(message)
    if len(found) > _PAGE:
        page["before"], page["left"] = found[_PAGE - 1], len(found) - _PAGE
    return page


@operation(arguments.AGENT, arguments.PROJECT, Arg("before", limits.instant), retry="safe", callers=("page",))
def event_page(
    session: Session, *, agent: str | None = None, project: str | None = None, before: int = events.LATEST
) -> EventPage:
    with session.reading() as now:
        query = log.Query(session, now, agent, project, None, before)
        found = query.events(0, _PAGE)
        party = agent or (f"{project}:*" if project else "*")
        total = queries.count_events(session.db, party, before) + len(query.unrecorded_stalls(0))
    return {"events": [log.shown(event) for event in found], "left": total - len(found) if found else 0}


@operation(
    arguments.AGENT,
    arguments.PROJECT,
    Arg("state", limits.one_of("resolved", "retracted")),
    Arg("limit", limits.count),
    retry="safe",
    callers=("page",),
)
def board(
    session: Session,
    *,
    agent: str | None = None,
    project: str | None = None,
    state: TaskState | None = None,
    limit: int = 100,
) -> Board:
    """Open jobs in the order of their queue, or closed ones. An agent's part of another's job stands alone."""
    db = session.db
    with session.reading() as now:
        found = store.closed_tasks(db, now, agent, project, state) if state else store.open_tasks(db, now)
        wanted = {task.id: task for task in found if tasks.concerns(task, agent, project)}
        heads = [task for task in wanted.values() if task.job is None or (agent and task.job not in wanted)]
        if not state:
            heads.sort(key=lambda task: task.created)
        today = OpenWork(session, now)
        listed = [each for head in heads[:limit] for each in (head, *jobs.parts(db, head.id, now))]
        return {"tasks": [task_row(today, task) for task in listed], "left": max(len(heads) - limit, 0)}


def _is_under_run(session: Session, agent: str, now: int) -> bool:
    return queries.was_last_under_run(session.db, agent) and not states.verdict(session, agent, now).is_gone


def _require_fit(kind: str, person: str, to: list[str]) -> None:
    is_one = len(set(to)) == 1 and to[0] not in ("*", person)
    if kind == "question" and (not is_one or to[0].endswith("*")):
        raise MailError("invalid_value", "A question goes to one agent, who must answer it.")
    if kind in ("task", "job") and not is_one:
        raise MailError("invalid_value", "A task goes to one agent, or to the first of a team such as web:*.")
    if "*" in to and len(set(to)) > 1:
        raise MailError("invalid_value", "* reaches everyone already. Write it alone, or list the names.")


@operation(
    arguments.AGENT,
    Arg("to", limits.Each(limits.string, limits.MAX_RECIPIENTS)),
    Arg("kind", limits.one_of("message", "question", "task", "job")),
    retry="safe",
    callers=("page",),
)
def audience(session: Session, *, agent: str, to: list[str], kind: str = "message") -> Audience:
    """Whom mail to these names would reach, and what its receipt would warn of. Nothing is stored."""
    _require_fit(kind, agent, limits.addressed("a recipient", to))
    with session.reading() as now:
        draft = Draft(Act(session, now, agent), "")
        recipients, _ = draft.address(to, None)
        is_warned = any(fact["code"] == "unknown_recipient" for fact in draft.notices)
        # A receipt is silent about a new name that is like no other, since an agent may mean it. A person seldom does.
        new = [name for name in recipients if name != "*" and not agents.get(session.db, name).get("active")]
        if new and not is_warned:
            message = f"Never seen in this mailbox: {notices.some(new)}. The mail would wait until one starts."
            draft.notices.append(notices.notice("unknown_recipient", message))
        if kind == "job" and not any(_is_under_run(session, name, now) for name in recipients):
            message = "No run is working for it now. The job waits until one is started."
            draft.notices.append(notices.notice("no_run", message))
        return {"recipients": recipients, "notices": draft.notices}
