"""Jobs in the mailbox, as `run` needs them: what is to be landed, and how that went. Each call may be repeated."""

from __future__ import annotations

from agent_mail.base import times
from agent_mail.base.errors import MailError
from agent_mail.base.records import Result
from agent_mail.base.session import Session
from agent_mail.base.text import cut, one_line
from agent_mail.mail import messages
from agent_mail.run import ask_person, records, rows
from agent_mail.run.records import Body, Claim, ClaimResult, Id, JobFacts, Leftovers, Name, RunTerms, run_operation
from agent_mail.run.rows import Member
from agent_mail.team import conversations
from agent_mail.team.events import Act
from agent_mail.work import claims, jobs, store, task_mail
from agent_mail.work.obligations import Task, result_in_words

_LONGEST_MESSAGE = 4000


def _repository(session: Session, terms: RunTerms) -> str:
    return f"{session.scope}{terms['repository']}"


def job_for(session: Session, job_id: str, now: int) -> JobFacts | None:
    """None for one that still waits for others, since its branch is to start from their results."""
    job, branch = store.task(session.db, job_id, now), jobs.branch(session.db, job_id)
    if job is None or (job.state == "waiting" and branch is None):
        return None
    earlier = task_mail.prerequisites(Act(session, now, job.assignee), job)
    is_seen = session.is_party(job.sender, job.assignee)
    return {
        "id": job.id,
        "title": job.subject if is_seen else "job",
        "after": [each.job_id for each in earlier if each.state == "done"],
        "has_branch": branch is not None,
        "failure": branch["failure"] if branch and is_seen else "",
    }


def claims_of(session: Session, members: list[Member], now: int) -> dict[str, Task]:
    """The tasks that these members' `run` is to check, by the id of each one's claim."""
    own = {member.conversation for member in members}
    found = store.tasks_where(session.db, f"{store.OPEN_TASKS} AND state = 'checking'", now)
    return {
        messages.last_report(session.db, each.id) or each.id: each
        for each in found
        if jobs.checker(session, each) in own
    }


def due_claims(session: Session, claimed: dict[str, Task], now: int) -> tuple[dict[str, Claim], int | None]:
    """At most one for each member, and when one that waits for a person is next tried."""
    found: dict[str, Claim] = {}
    next_try = None
    for claim_id, task in claimed.items():
        asked, job = rows.obstacles(session.db, task.assignee, claim_id), job_for(session, task.job_id, now)
        if until := ask_person.waits_until(session, asked, now):
            next_try = times.earliest(next_try, until)
        elif job and task.assignee not in found:
            report = messages.by_id(session.db, "", claim_id)
            body = cut(str(report["body"]), _LONGEST_MESSAGE) if report else ""
            found[task.assignee] = {
                "id": claim_id,
                "attempt": f"{claim_id} {max((each.asked_at for each in asked), default=0)}",
                "task": task.id,
                "job": job,
                "message": f"{one_line(task.subject)}\n\n{body}",
                "answers": ask_person.answers(session, asked),
            }
    return found, next_try


def _claimed_task(session: Session, terms: RunTerms, claim_id: str, now: int) -> Task | None:
    """The task, if this is still its claim. A job's claim falls when a part has been added or sent back since."""
    task = claims_of(session, rows.members(session.db, records.run_id(session, terms)), now).get(claim_id)
    if task and (why := jobs.why_not_done(session.db, task, now)):
        claims.refuse(Act(session, now, task.assignee), task, why, counts=False)
        return None
    return task


@run_operation
def run_confirm(session: Session, *, terms: RunTerms, claim_id: Id) -> bool:
    """Whether the work may land now. From then on a part cannot be cancelled."""
    with session.writing() as now:
        task = _claimed_task(session, terms, claim_id, now)
        if task:
            landing = task.copy()
            landing.has_landed = True
            store.update(session.db, task, landing)
        return task is not None


def _with_note(session: Session, terms: RunTerms, task: Task, given: Result) -> Result:
    """What a reader could overlook in the figures is said in words."""
    result, branch = given.copy(), jobs.branch(session.db, task.job_id)
    result.pop("note", None)
    if branch and branch["repository"] != _repository(session, terms):
        result["note"] = "It landed in another repository or under another key, and may not be on the job's branch."
    elif result["check"] == "none" or result.get("files") == []:
        result["note"] = f"{result_in_words(result, with_commit=False)}."
    return result


@run_operation
def run_verdict(session: Session, *, terms: RunTerms, claim_id: Id, verdict: ClaimResult) -> None:
    with session.writing() as now:
        task = _claimed_task(session, terms, claim_id, now)
        if task is None:
            return
        act, why = Act(session, now, task.assignee), verdict.get("why", "")
        if "result" in verdict:
            result = _with_note(session, terms, task, verdict["result"])
            claims.accept(act, task, claim_id, result, verdict.get("patch"), verdict.get("is_cut", False))
        elif "obstacle" in verdict:
            ask_person.about_obstacle(act, verdict["obstacle"], claim_id, f"Task {task.id[:8]} waits to land.", why)
        else:
            claims.refuse(act, task, why, verdict.get("counts", True))
        session.wake(task.assignee)


@run_operation
def run_branch(session: Session, *, terms: RunTerms, agent: Name, job_id: Id, name: str, failure: Body = "") -> None:
    db = session.db
    with session.writing() as now:
        turn = rows.last_turn(db, agent)
        has_task = any(task.job_id == job_id for task in store.open_tasks(db, now, agent))
        if not (has_task or (turn and turn.job == job_id)):
            raise MailError("not_allowed", f"{agent} has no work in the job {job_id}.")
        rows.add_branch(db, job_id, name, _repository(session, terms), failure)


@run_operation
def run_leftovers(session: Session, *, terms: RunTerms) -> Leftovers:
    """Of the jobs in this repository."""
    db, repository = session.db, _repository(session, terms)
    with session.reading():
        in_turns = conversations.tasks_in_turns(db).values()
        dropped = rows.tasks_on_branches(db, repository, "is_closed AND NOT is_done")
        return {
            "dropped": {task: job for task, job in dropped.items() if task not in in_turns},
            "finished": list(rows.tasks_on_branches(db, repository, "is_job AND (is_done OR is_closed)")),
            "unmerged": list(rows.tasks_on_branches(db, repository, "is_job AND is_done AND NOT is_merged")),
            "unwanted": list(rows.tasks_on_branches(db, repository, "is_job AND NOT is_done")),
        }


@run_operation
def run_merged(session: Session, *, terms: RunTerms, job_id: Id, commit: str, base: str) -> None:
    """The base has gained the job's result since that was stored."""
    with session.writing() as now:
        job = store.task(session.db, job_id, now)
        is_own = job_id in rows.tasks_on_branches(session.db, _repository(session, terms), "is_job")
        if is_own and job and job.result and job.result.get("files") and job.result.get("commit") == commit:
            merged = job.copy()
            merged.result = {**job.result, "merged": base}
            store.update(session.db, job, merged)
