"""Jobs and their parts. A task that a turn of `run` assigns is a part of that turn's job, and any other is a job."""

from __future__ import annotations

import json

from agent_mail.team import conversations, states
from agent_mail.work import store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Row

    from agent_mail.base.db import Database
    from agent_mail.base.records import Result
    from agent_mail.base.session import Session
    from agent_mail.work.obligations import Task


def parts(db: Database, job_id: str, now: int) -> list[Task]:
    """The oldest first."""
    return sorted(store.tasks_where(db, "obligations WHERE job = :id", now, id=job_id), key=lambda part: part.created)


def unfinished_parts(db: Database, job_id: str, now: int) -> list[Task]:
    source = "obligations WHERE job = :id AND resolved_at IS NULL AND state <> 'done'"
    return store.tasks_where(db, source, now, id=job_id)


def is_under_way(db: Database, job_id: str, now: int) -> bool:
    job = store.task(db, job_id, now)
    return job is not None and job.is_open and job.state not in ("done", "declined")


def of_caller(session: Session, now: int) -> str | None:
    """The job of which a task is a part if it is assigned now. One that has ended takes no more parts."""
    turn = conversations.turn_in(session.db, session.caller["conversations"])
    return turn["job"] if turn and is_under_way(session.db, turn["job"], now) else None


def rests_with_job(db: Database, task: Task, now: int) -> bool:
    """A part that is done is accepted with its job, so nobody need act on it unless another task waits for that."""
    if not (task.job and task.state == "done" and is_under_way(db, task.job, now)):
        return False
    return not any(task.id in follower.after_resolved for follower in store.coming_after(db, task.id, now))


def _waits_for_parts(db: Database, task: Task, now: int) -> bool:
    others = [part for part in unfinished_parts(db, task.job_id, now) if part.id != task.id]
    if task.job is None:
        return bool(others)
    return any(part.sender == task.assignee for part in others)


def ahead_of(db: Database, offered: Task, in_hand: list[Task], now: int) -> list[Task]:
    """Those of the tasks in an agent's hands that an offered one is queued behind."""
    if offered.job is None:
        return in_hand
    return [task for task in in_hand if not _waits_for_parts(db, task, now)]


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
