"""The job of `--task` in the mailbox: whether it was given before, has ended, or waits only for a person."""

from __future__ import annotations

from typing import TypedDict

from agent_mail.base import names, times
from agent_mail.base.session import Session
from agent_mail.mail import messages, visibility
from agent_mail.person import alerts
from agent_mail.run import news, records, rows, schedule
from agent_mail.run.records import ForPerson, Goal, Name, RunTerms, run_operation
from agent_mail.run.rows import Member
from agent_mail.team import events
from agent_mail.work import jobs, queue, store
from agent_mail.work.obligations import Task
from agent_mail.work.open_work import OpenWork

_BY_KEY = "send_keys WHERE sender = 'human:operator' AND key = ?"
_UNFINISHED = """SELECT key, o.id FROM send_keys k CROSS JOIN obligations o ON o.id = message_id
    WHERE k.sender = 'human:operator' AND key GLOB 'run-*' AND length(key) = 36
    AND assignee = ? AND resolved_at IS NULL AND state NOT IN ('done', 'declined')"""
# In these `run` has asked the person.
_ASKS_PERSON = ("over_budget", "at_cap", "unprepared")


class Earlier(TypedDict, total=False):
    finished_at: int | None  # Of the `--task` with the same words.
    unfinished: tuple[str, str, str]  # The id, subject and text of another one, which stands in its way.


@run_operation
def run_earlier_goal(session: Session, *, agent: Name, goal_key: str, again: bool) -> Earlier:
    """To be done `again`, a finished one gives up its key and its budget."""
    db = session.db
    records.require_own(session, names.OPERATOR)
    with session.writing() as now:
        unfinished = db.pairs(_UNFINISHED, (agent,))
        if unfinished and goal_key not in unfinished and (other := messages.by_id(db, "", min(unfinished.values()))):
            return {"unfinished": (other["id"], other["subject"], str(other["body"]))}
        task = store.task(db, db.value(f"SELECT message_id FROM {_BY_KEY}", (goal_key,)) or "", now)
        if task is None or jobs.is_under_way(db, task.id, now):
            return {}
        if again:
            db.execute(f"DELETE FROM {_BY_KEY}", (goal_key,))
            rows.empty_purse(db, session.scope + goal_key)
            return {}
    return {"finished_at": task.asked if task.state in ("done", "declined") else times.parse(task.resolved_at)}


def ending(session: Session, task_id: str, now: int) -> Goal | None:
    """How the task has ended, if it has."""
    task = store.task(session.db, visibility.find(session, task_id, now)["id"], now)
    if task is None or (task.is_open and task.state not in ("done", "declined")):
        return None
    history = events.latest(session.db, 0, events.LATEST, news.MOST_EVENTS, about=task.id)
    report_id = next((event["message"] for event in history if event["kind"] == "reported"), None)
    ended: Goal = {
        "state": task.shown_state,
        "is_done": task.state == "done" and not task.retracted,
        "report": "",
        "report_id": None,
        "facts": task.facts(),
    }
    if rowid := messages.rowid_of(session.db, report_id or ""):
        ended["report_id"] = report_id
        ended["report"] = str(visibility.load(session, task.sender, rowid, now)["body"])
    return ended


def _goes_on(session: Session, today: OpenWork, member: Member, has_stalled: bool) -> bool:
    """Whether it will have a turn by itself. Turns that keep failing count only until that has reached a person."""
    if member.state in _ASKS_PERSON or schedule.need_of(session, member, today.now)[0] is None:
        return False
    if today.stalls.verdict(member.agent).name == "rate_limited":
        return True
    return not (has_stalled and member.state in ("retrying", "limited"))


def _needs_person(session: Session, today: OpenWork, task: Task) -> bool:
    climb, member = today.of(task), rows.member(session.db, task.assignee)
    if climb.at_person or climb.is_paused or queue.waits_for_person(today, task):
        return True
    if member is None:
        return False
    # A claim that `run` is not checking waits for an answer.
    is_claim_held = task.state == "checking" and member.state != "checking"
    return is_claim_held or member.state in _ASKS_PERSON


def _has_stalled(today: OpenWork, task: Task) -> bool:
    climb = today.of(task)
    return queue.keeps_failing(today, task) or (climb.at_person and today.trouble(climb) is not None)


def _is_stuck(session: Session, job: Task, members: list[Member], now: int) -> bool:
    today, parts = OpenWork(session, now), jobs.unfinished_parts(session.db, job.id, now)
    held = [task for task in (job, *parts) if _needs_person(session, today, task)]
    if not held:
        return False
    if any(member.state in _ASKS_PERSON for member in members):
        parts = []  # They may all wait for that member.
    # Work that would climb if nothing happened is in the hands of an agent.
    at_work = [part for part in parts if part.state in ("offered", "working", "checking") and part not in held]
    if not today.of(job).at_person and any(today.of(part).reaches_person for part in at_work):
        return False
    has_stalled = any(_has_stalled(today, task) for task in held)
    return not any(_goes_on(session, today, member, has_stalled) for member in members)


@run_operation
def run_stuck(session: Session, *, terms: RunTerms) -> list[ForPerson] | None:
    """If only a person can move the job, all that waits for one."""
    run = records.run_id(session, terms)
    with session.reading() as now:
        members = rows.present_members(session.db, run)
        job, agents = store.task(session.db, terms["goal"] or "", now), [member.agent for member in members]
        if not (job and job.assignee in agents and jobs.is_under_way(session.db, job.id, now)):
            return None
        if not _is_stuck(session, job, members, now):
            return None
        waiting, _ = news.for_people(session, run, agents, now)
    if session.has_alerts():  # No later look would.
        alerts.raise_due(session)
    return waiting
