"""`--exit-if-stuck`: whether only a person can move the job of `--task`."""

from __future__ import annotations

from agent_mail.base.operation import operation
from agent_mail.base.session import Session
from agent_mail.person import alerts
from agent_mail.run import lookout, news, records, rows, schedule, turns
from agent_mail.run.records import ForPerson, Terms
from agent_mail.run.rows import Member
from agent_mail.work import jobs, queue, store
from agent_mail.work.obligations import Task
from agent_mail.work.open_work import OpenWork

# In these `run` has asked the person.
_ASKS_PERSON = ("over_budget", "at_cap", "unprepared")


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


@operation(records.TERMS, retry="safe", callers=("key",))
def run_stuck(session: Session, *, terms: Terms) -> list[ForPerson] | None:
    """If it is, all that waits for a person."""
    run = turns.run_id(session, terms)
    with session.reading() as now:
        members = [member for member in rows.members(session.db, run) if member.state not in lookout.GONE]
        job, agents = store.task(session.db, terms["goal"] or "", now), [member.agent for member in members]
        if not (job and job.assignee in agents and jobs.is_under_way(session.db, job.id, now)):
            return None
        if not _is_stuck(session, job, members, now):
            return None
        waiting, _ = news.for_people(session, run, agents, now)
    if session.has_alerts():  # No later look would.
        alerts.raise_due(session)
    return waiting
