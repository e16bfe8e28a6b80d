"""Paging through all mail and all tasks, searching, and trying out whom a message would reach."""

from __future__ import annotations

import heapq
import re
from collections.abc import Generator
from contextlib import closing

from agent_mail.base import arguments, limits, names
from agent_mail.base.db import Database
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, operation
from agent_mail.base.records import TaskState
from agent_mail.base.session import Session
from agent_mail.mail import messages, notices, search
from agent_mail.mail.outgoing import Draft
from agent_mail.mail.search import excerpt
from agent_mail.mail.waiting import EVERYTHING
from agent_mail.person import queries
from agent_mail.person.records import MOST_COUNTED, Audience, Board, MailPage
from agent_mail.person.thread import as_sent
from agent_mail.team import agents, states
from agent_mail.team.events import Act
from agent_mail.work import jobs, store, tasks
from agent_mail.work.open_work import OpenWork

_PAGE = 50
# Keyboards that curl quotation marks do so unasked.
_TERM = re.compile(r'["“”„]([^"“”„]*)["“”„]?|([^\s"“”„]+)')
# Newest first: a message's rowid and id, and the note on it if that is what matched.
_Candidates = Generator[tuple[int, str, str | None], None, None]


def terms_of(words: str) -> list[str]:
    """Folded words, and the phrases that were in quotation marks."""
    found = (" ".join((phrase or word).split()) for phrase, word in _TERM.findall(search.fold(words)))
    return [term for term in found if term]


def _matches(session: Session, terms: list[str], party: str | None, before: int) -> _Candidates:
    db, noted = session.db, []
    for rowid, message_id, note in queries.notes(db):
        if rowid < before and (not_in_note := [term for term in terms if not search.holds(note, [term])]) != terms:
            message = messages.load(db, "", rowid)
            if search.holds(f"{message['subject']}\n{message['body']}", not_in_note):
                noted.append((rowid, message_id, note))
    with (
        closing(search.matching(db, terms, before=before, party=party)) as rows,
        closing(search.matching(db, terms, before=before, recipient="*")) as broadcasts,
    ):
        written = (((row["rowid"], row["id"], None) for row in each) for each in (rows, broadcasts))
        yield from heapq.merge(noted, *written, key=lambda match: match[0], reverse=True)


def _all_mail(session: Session, party: str | None, before: int) -> _Candidates:
    parties = [*agents.matching(session.db, party), "*"] if party else None
    with closing(queries.newest_first(session.db, parties, before)) as rows:
        for rowid, message_id in rows:
            yield rowid, message_id, None


def _concerns(db: Database, first_id: str, party: str) -> bool:
    parties = [messages.find(db, first_id)["sender"], *(copy["recipient"] for copy in queries.copies(db, first_id))]
    if any(names.matches(str(name), [party]) for name in parties):
        return True
    return "*" in parties and queries.got_broadcast(db, party, first_id)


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
    party = parties[0] if parties else None
    candidates = _matches(session, terms, party, before) if terms else _all_mail(session, party, before)
    with session.reading() as now, closing(candidates):
        page: MailPage = {"mail": []}
        counted: set[str] = set()
        for rowid, message_id, note in candidates:
            first = queries.first_copy(db, message_id)
            if first in counted or not all(_concerns(db, first, each) for each in parties):
                continue
            counted.add(first)
            if len(counted) > _PAGE:
                page.setdefault("before", rowid + 1)
                page["left"] = len(counted) - _PAGE
                if page["left"] == MOST_COUNTED:
                    break
                continue
            message = as_sent(session, first, now)
            message["body"] = excerpt(str(message["body"]), terms)
            if note:
                message["note"] = note
            page["mail"].append(message)
        return page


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
        return {"tasks": [tasks.row(today, task) for task in listed], "left": max(len(heads) - limit, 0)}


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
