"""A `done` report that `run` checks is a claim. It becomes a report, or goes back to its author as a refusal."""

from __future__ import annotations

from agent_mail.mail import messages, notices
from agent_mail.mail.outgoing import Draft, titled
from agent_mail.team.events import Act, excerpt
from agent_mail.work import changes, jobs, task_mail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.db import Database
    from agent_mail.base.records import Result
    from agent_mail.work.obligations import Task

MOST_REFUSALS = 3


def unfinished_parts(db: Database, job: Task, now: int) -> str | None:
    """Why the job cannot be done yet, if it cannot."""
    found = [f"{part.id[:8]} ({part.assignee}, {part.state})" for part in jobs.unfinished_parts(db, job.id, now)]
    if not found:
        return None
    way_on = "End your turn, since their reports wake you, or retract those that are not needed."
    return f"This job has parts that are not done: {notices.some(found)}. {way_on}"


def is_claim(act: Act, task: Task) -> bool:
    """Also from a turn whose `run` has just been killed."""
    is_from_turn = jobs.checker(act.session, task) in act.session.caller["conversations"]
    return is_from_turn or jobs.has_live_checker(act.session, task, act.now)


def result_from_outside(act: Act, task: Task) -> Result | None:
    """For a task that is done on its assignee's word alone, although its job has a branch."""
    if jobs.branch(act.db, task.job_id) is None:
        return None
    return {"check": "none", "note": "It was done outside `run --worktrees`: not on the job's branch, and not checked."}


def accept(act: Act, before: Task, claim_id: str, result: Result, patch: str | None, is_cut: bool) -> None:
    """`act` is the author's. Only now do the others get the report."""
    after = before.copy()
    after.enter("done", act.now)
    after.result, after.has_landed = result, before.has_landed or bool(result.get("files"))
    claim = messages.by_id(act.db, "", claim_id)
    draft = Draft.repeating(act, claim, before.id) if claim else Draft(act, "", reply_to=before.id)
    draft.subject = titled("Done: ", before.subject)
    report_id = draft.post(before.sender, role="report", about=before.id, detail="done")
    draft.copy_to((messages.extras(act.db, claim_id).get("cc") or "").split())
    for copy in draft.stored[1:]:
        jobs.store_result(act.db, copy["id"], result)
    jobs.store_result(act.db, report_id, result, patch, is_cut)
    changes.commit(act, before, after, "reported", excerpt(draft.body), report_id, has_heard=[before.sender])


def refuse(act: Act, before: Task, why: str, counts: bool) -> None:
    """`act` is the author's. Nobody else hears of it, until it has happened so often that the task is blocked."""
    after = before.copy()
    after.refusals += counts
    is_blocked = counts and after.refusals >= MOST_REFUSALS
    after.enter("blocked" if is_blocked else "offered", act.now)
    report_id = None
    if is_blocked:
        body = f"agent-mail has refused this work {after.refusals} times. The last time it said: {why}"
        report = Draft(act, titled("Blocked: ", before.subject), body, reply_to=before.id)
        report_id = report.post(before.sender, role="report", about=before.id, detail="blocked")
    changes.commit(act, before, after, "refused", why, report_id, has_heard=[before.sender])
    again = task_mail.again(act, after, f"Refused by agent-mail: {why}\n\nThe task:")
    again.via = act.agent  # What a check prints comes from the author's code, and is no word of the assigner's.
    again.post(act.agent, about=after.id, quiet=is_blocked)
