"""Jobs and their parts. A task that a turn of `run` assigns is a part of that turn's job, and any other is a job."""

from __future__ import annotations

import json

from agent_mail.mail import messages, notices
from agent_mail.team import conversations, states
from agent_mail.work import store
from agent_mail.work.obligations import Obligation, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Row

    from agent_mail.base.db import Database
    from agent_mail.base.records import Result
    from agent_mail.base.session import Session


def parts(db: Database, job_id: str, now: int) -> list[Task]:
    """The oldest first."""
    return sorted(store.tasks_where(db, "obligations WHERE job = :id", now, id=job_id), key=lambda part: part.created)


def unfinished_parts(db: Database, job_id: str, now: int) -> list[Task]:
    source = "obligations WHERE job = :id AND resolved_at IS NULL AND state <> 'done'"
    return store.tasks_where(db, source, now, id=job_id)


def why_not_done(db: Database, job: Task, now: int) -> str | None:
    found = [f"{part.id[:8]} ({part.assignee}, {part.state})" for part in unfinished_parts(db, job.id, now)]
    way_on = "End your turn, since their reports wake you, or retract those that are not needed."
    return f"This job has parts that are not done: {notices.some(found)}. {way_on}" if found else None


def is_under_way(db: Database, job_id: str, now: int) -> bool:
    job = store.task(db, job_id, now)
    return job is not None and job.is_open and job.state not in ("done", "declined")


def of_caller(session: Session, now: int) -> str | None:
    """The job of which a task is a part if it is assigned now. One that has ended takes no more parts."""
    turn = conversations.turn_in(session.db, session.caller["conversations"])
    return turn["job"] if turn and is_under_way(session.db, turn["job"], now) else None


def rests_with_job(db: Database, task: Obligation, now: int) -> bool:
    """A part that is done is accepted with its job, so nobody need act on it unless another task waits for that."""
    if not (isinstance(task, Task) and task.job and task.state == "done" and is_under_way(db, task.job, now)):
        return False
    return not any(task.id in follower.after_resolved for follower in store.coming_after(db, task.id, now))


def may_wait_for(db: Database, task: Task, awaited: Obligation) -> bool:
    """Under `run`, what an agent has asked or assigned for one job is no excuse for another."""
    if isinstance(awaited, Task):
        job = awaited.job
    else:
        job, _ = messages.job_and_task(db, awaited.id) or (None, None)
    return job in (None, task.job_id) or not conversations.is_in_run(db, task.assignee)


def failing_mail(db: Database, agent: str, job: str) -> list[Row]:
    """That of `conversations.failing_mail` which belongs to the job, the longest failing first."""
    found = [(each, messages.job_and_task(db, each["message"])) for each in conversations.failing_mail(db, agent)]
    return [each for each, belongs_to in found if belongs_to and belongs_to[0] == job]


def ahead_of(db: Database, offered: Task, in_hand: list[Task], now: int) -> list[Task]:
    """Those of the tasks in an agent's hands that an offered one is queued behind."""

    def waits_for_parts(task: Task) -> bool:
        others = [part for part in unfinished_parts(db, task.job_id, now) if part.id != task.id]
        return any(task.job is None or part.sender == task.assignee for part in others)

    return in_hand if offered.job is None else [task for task in in_hand if not waits_for_parts(task)]


def branch(db: Database, job_id: str) -> Row | None:
    """Its `name`, its `repository`, and the `failure` of the check at its start, once `run` has made it."""
    row: Row | None = db.execute("SELECT * FROM branches WHERE job = ?", (job_id,)).fetchone()
    return row


def checker(session: Session, task: Task) -> str | None:
    """The conversation of the assignee's `run`, if that turns a `done` report on this task into a fact."""
    row = session.db.execute("SELECT conversation, checks FROM members WHERE agent = ?", (task.assignee,)).fetchone()
    if row is None or row["checks"] is None:
        return None
    is_in_shared_folder = task.job is None and branch(session.db, task.id) is None
    return row["conversation"] if row["checks"] == "tasks" or is_in_shared_folder else None


def has_live_checker(session: Session, task: Task, now: int) -> bool:
    holder = conversations.holder(session.db, task.assignee)
    return holder is not None and holder["id"] == checker(session, task) and states.is_live(session, holder, now)


def store_result(db: Database, report_id: str, result: Result, patch: str | None = None, is_cut: bool = False) -> None:
    db.execute("INSERT INTO results VALUES (?, ?, ?, ?)", (report_id, json.dumps(result), patch, is_cut))


def result_of(db: Database, report_id: str) -> Result | None:
    found: Result | None = json.loads(db.value("SELECT result FROM results WHERE id = ?", (report_id,)) or "null")
    return found


def patch(db: Database, report_id: str) -> tuple[str, bool] | None:
    """What landed with a report, and whether that is cut short."""
    row = db.execute("SELECT patch, is_cut FROM results WHERE id = ? AND patch IS NOT NULL", (report_id,)).fetchone()
    return (row["patch"], bool(row["is_cut"])) if row else None
