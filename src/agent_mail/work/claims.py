"""A `done` report that `run` checks is a claim. It becomes a report, or goes back to its author as a refusal."""

from __future__ import annotations

from agent_mail.mail import messages
from agent_mail.mail.outgoing import Draft
from agent_mail.team.events import Act, excerpt
from agent_mail.work import changes, jobs, task_mail
from agent_mail.work.obligations import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Result

MOST_REFUSALS = 3


def accept(act: Act, before: Task, claim_id: str, result: Result, patch: str | None, is_cut: bool) -> None:
    """`act` is the author's. Only now do the others get the report."""
    after = before.copy()
    after.enter("done", act.now)
    after.result, after.has_landed = result, before.has_landed or bool(result.get("files"))
    claim = messages.by_id(act.db, "", claim_id)
    draft = Draft.repeating(act, claim, before.id) if claim else Draft(act, "", reply_to=before.id)
    report_id = task_mail.post_report(draft, before, "done")
    draft.copy_to((messages.extras(act.db, claim_id).get("cc") or "").split())
    for copy in draft.stored[1:]:
        jobs.store_result(act.db, copy["id"], result)
    jobs.store_result(act.db, report_id, result, patch, is_cut)
    changes.commit(act, before, after, "reported", excerpt(draft.body), report_id, has_heard=[before.sender])


def refuse(act: Act, before: Task, why: str, counts: bool) -> None:
    """`act` is the author's. Nobody else hears of it, until it has happened so often that the task is blocked."""
    after = before.copy(refusals=before.refusals + counts)
    is_blocked = counts and after.refusals >= MOST_REFUSALS
    after.enter("blocked" if is_blocked else "offered", act.now)
    report_id = None
    if is_blocked:
        body = f"agent-mail has refused this work {after.refusals} times. The last time it said: {why}"
        report_id = task_mail.post_report(Draft(act, "", body, reply_to=before.id), before, "blocked")
    changes.commit(act, before, after, "refused", why, report_id, has_heard=[before.sender])
    again = task_mail.again(act, after, f"Refused by agent-mail: {why}\n\nThe task:")
    again.via = act.agent  # What a check prints comes from the author's code, and is no word of the assigner's.
    again.post(act.agent, about=after.id, quiet=is_blocked)
