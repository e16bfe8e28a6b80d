"""One thread, with all that a person needs in order to act on it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import cast

from agent_mail.base import arguments, limits
from agent_mail.base.operation import Arg, operation
from agent_mail.base.records import Event, TaskState
from agent_mail.base.session import Session
from agent_mail.mail import messages, visibility
from agent_mail.person import answer, log, needs, queries
from agent_mail.person.needs import task_look
from agent_mail.person.records import (
    Closing,
    Patch,
    QuestionInThread,
    Related,
    Right,
    SentMessage,
    TaskInThread,
    TaskRow,
    Thread,
)
from agent_mail.team import events
from agent_mail.team.events import Act
from agent_mail.team.states import Look
from agent_mail.work import asking, jobs, questions, retract, store, tasks
from agent_mail.work.ladder import Climb
from agent_mail.work.obligations import Obligation, Question, Task
from agent_mail.work.open_work import OpenWork


def as_sent(session: Session, rowid: int, now: int, reader: Collection[str] = ()) -> SentMessage:
    """A message as the dashboards show it: once, with all its recipients."""
    db = session.db
    shown = cast(SentMessage, visibility.load(session, "", rowid, now))
    copies, more = queries.copies(db, shown["id"]), messages.extras(db, shown["id"])
    shown["recipients"] = [copy["recipient"] for copy in copies]
    if more.get("role") == "report":
        shown["reported"] = cast(TaskState, more["detail"])
    if more.get("detail") == messages.NOTICE or more.get("role") in ("retraction", "pause"):
        shown["is_notice"] = True
    if any(copy["recipient"] in reader and not copy["read_at"] for copy in copies):
        shown["own_unread"] = True
    return shown


def _path_up(session: Session, message_id: str) -> list[str]:
    """The message, the one that it replies to, and so on."""
    path = {message_id: None}
    while (above := queries.parent(session.db, message_id)) and above not in path:
        path[above], message_id = None, above
    return list(path)


def _rights(climb: Climb, person: str) -> list[Right]:
    allowed: dict[Right, list[str]] = {
        "resolve": climb.may_resolve(),
        "retract": asking.may_retract(climb),
        "hand_on": asking.may_hand_on(climb),
    }
    return [right for right, agents in allowed.items() if climb.is_among(person, agents)]


def _closing(work: Obligation) -> Closing | None:
    if work.is_open:
        return None
    return {
        "by": work.resolved_by or "",
        "at": work.resolved_at or "",
        "note": work.note,
        "retracted": bool(work.retracted),
    }


def _related(today: OpenWork, work: Obligation) -> Related:
    look, state = Look("question", "plain"), None
    if isinstance(work, Task):
        look, state = task_look(tasks.row(today, work)), work.shown_state
    return {"id": work.id, "subject": work.subject, "state": state, "label": look.label, "tone": look.tone}


def _links(today: OpenWork, others: Iterable[Obligation | None]) -> list[Related]:
    return [_related(today, work) for work in others if work]


def task_row(today: OpenWork, task: Task) -> TaskRow:
    row = tasks.row(today, task)
    behind = today.stalls.queued_behind(task) if "queued" in row else []
    look = task_look(row)
    return {**row, "label": look.label, "tone": look.tone, "behind": _links(today, behind)}


def _task(today: OpenWork, task: Task, person: str) -> TaskInThread:
    obstacles = [task.blocked_on] if task.blocked_on and task.state == "blocked" else []
    is_begun = task.state not in ("waiting", "offered")  # A report from before a move or a reopening no longer holds.
    return {
        **task_row(today, task),
        "may": _rights(today.of(task), person),
        "needs": _links(today, map(today.stalls.stored, task.prerequisites)),
        "obstacles": _links(today, map(today.stalls.stored, obstacles)),
        "followers": _links(today, store.coming_after(today.db, task.id, today.now)),
        "report": messages.last_report(today.db, task.id) if is_begun else None,
        "closed": _closing(task),
        "whole": _links(today, [today.stalls.stored(task.job)] if task.job else []),
        "parts": [task_row(today, part) for part in jobs.parts(today.db, task.id, today.now)],
        "has_landed": bool(task.job and task.has_landed),
        "merge": task.merge_command,
    }


def question(session: Session, today: OpenWork, climb: Climb, person: str) -> QuestionInThread:
    job, _ = messages.job_and_task(session.db, climb.obligation.id) or ("", "")
    return {
        **questions.entry(session, today, climb),
        "may": _rights(climb, person),
        "closed": _closing(climb.obligation),
        "whole": _links(today, [today.stalls.stored(job)]),
        "chosen": queries.last_choice(session.db, climb.obligation.id, person),
    }


def _history(today: OpenWork, climb: Climb) -> list[Event]:
    """Oldest first, with a stall that nobody has recorded yet."""
    found = events.latest(today.db, 0, events.LATEST, events.LATEST, climb.obligation.id)
    if stall := today.stall_event(climb):
        found.append(stall)
    return [log.shown(event) for event in sorted(found, key=lambda event: event["at"])]


def _message(session: Session, today: OpenWork, message_id: str, person: str) -> SentMessage:
    rowid = messages.rowid_of(session.db, message_id)
    if rowid is None:
        raise messages.not_found(message_id)
    shown, work = as_sent(session, rowid, today.now, needs.own_names(person)), today.stalls.stored(message_id)
    if isinstance(work, Question):
        shown["question"] = question(session, today, today.of(work), person)
    elif work is None and shown["sender"] == person and "retracted" not in shown:
        shown["may_retract"] = retract.is_own_writing(messages.extras(session.db, message_id))
    return shown


def _messages(
    session: Session, today: OpenWork, person: str, root: str, kept: set[str | None], limit: int
) -> list[SentMessage]:
    """The last `limit`, the `kept` ones, open questions, and all that the person has not read."""
    own = needs.own_names(person)
    unread = {row["first"] or row["id"] for row in queries.unread(session.db, own)}
    ids = queries.thread(session.db, root)
    wanted, shown, skipped = {*ids[-limit:], *kept, *unread}, [], 0
    for each in ids:
        if each not in wanted and not store.behind(session.db, each)[1]:
            skipped += 1
            continue
        shown.append(_message(session, today, each, person))
        shown[-1]["is_news"] = each in unread
        if skipped:
            shown[-1]["skipped"], skipped = skipped, 0
    return shown


@operation(arguments.AGENT, arguments.ID, Arg("limit", limits.count), retry="safe", callers=("page",))
def thread(session: Session, *, agent: str, id: str, limit: int = 50) -> Thread:
    db = session.db
    with session.reading() as now:
        today = OpenWork(session, now)
        given = messages.find(db, id)
        path = _path_up(session, queries.first_copy(db, given["id"]))
        opened, root = path[0], path[-1]
        climb = next(filter(None, map(today.get, path)), None)
        about = climb.obligation.id if climb else root
        result: Thread = {
            "id": about,
            "opened": opened,
            "subject": str(messages.find(db, about)["subject"]),
            "messages": [],
            "events": [],
            "reply": answer.reply_to(Act(session, now, agent), given),
        }
        kept: set[str | None] = {root, about, opened}
        if climb:
            result["events"] = _history(today, climb)
            if isinstance(climb.obligation, Task):
                result["task"] = _task(today, climb.obligation, agent)
                kept.add(result["task"]["report"])
            else:
                result["question"] = question(session, today, climb, agent)
        result["messages"] = _messages(session, today, agent, root, kept, limit)
        return result


@operation(arguments.ID, retry="safe", callers=("page",))
def patch(session: Session, *, id: str) -> Patch | None:
    """What landed with a report."""
    with session.reading():
        found = jobs.patch(session.db, id)
    return {"text": found[0], "is_cut": found[1]} if found else None
