"""`assign`: handing out a task, sending it back, or giving it to another agent."""

from __future__ import annotations

from agent_mail.base import arguments, limits, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.mail import notices
from agent_mail.mail.outgoing import Draft, once, titled
from agent_mail.team.events import Act, excerpt
from agent_mail.work import asking, changes, jobs, task_mail
from agent_mail.work.obligations import Task
from agent_mail.work.open_work import OpenWork
from agent_mail.work.report import find_task, note_link, refuse_ring
from agent_mail.work.tasks import overlaps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from typing_extensions import Unpack

    from agent_mail.base.connection import Connection
    from agent_mail.base.records import Content, EventKind, Json, Receipt, TaskOptions
    from agent_mail.base.session import Session


def _assignee(sender: str, to: Sequence[str]) -> str:
    if len(set(to)) != 1 or to[0] in ("*", sender):
        raise MailError("invalid_value", "A task needs one assignee other than you, or one pool such as 'web:*'.")
    return to[0]


def _task_ids(act: Act, given: Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(find_task(act, each).id for each in given or ()))


def _apply(act: Act, task: Task, plan: TaskOptions) -> None:
    """What the call leaves out stays as it was."""
    if plan.get("after") or plan.get("after_resolved"):
        task.after, task.after_resolved = _task_ids(act, plan.get("after")), _task_ids(act, plan.get("after_resolved"))
        note_link(act, task)
    if paths := plan.get("paths"):
        task.paths, task.repository = list(paths), plan.get("repository")
    if due := plan.get("due"):
        task.due = act.now + (times.length(due) or 0)
    elif task.due and task.due <= act.now:
        task.due = None
    task_mail.settle_start(act, task)


def _follow_delivery(act: Act, task: Task) -> None:
    """The mail has just been stored. It is held back while the task waits for others."""
    if task.state == "waiting":
        task_mail.withhold(act, task)
    else:
        task_mail.pass_on_context(act, task)


def _new(act: Act, assignee: str, subject: str, plan: TaskOptions) -> tuple[Task, Draft]:
    if not subject.strip():
        raise MailError("invalid_value", "--subject is blank, and a task is listed by it. Say what is to be done.")
    draft = Draft(act, subject, plan.get("body", ""), plan.get("refs"))
    recipients, copied = draft.address([assignee], plan.get("cc"))
    task_id = draft.post(recipients[0])
    for recipient in recipients[1:]:
        draft.post(recipient, about=task_id)
    draft.copy_to(copied)
    task = changes.new(Task, draft, "degraded")
    task.assignee, task.job = assignee, jobs.of_caller(act.session, act.now)
    _apply(act, task, plan)
    changes.begin(act, task)
    if task.job:  # Its job waits for it.
        refuse_ring(act, task, task.prerequisites)
    _follow_delivery(act, task)
    return task, draft


def _drop_what_fell_through(act: Act, task: Task) -> None:
    """A closed prerequisite can never be done, so reopening the task that waits for it means: start all the same."""
    lost = [each.id for each in task_mail.prerequisites(act, task) if each.has_fallen_through and not each.is_open]
    task.after = [each for each in task.after if each not in lost]
    task.after_resolved = [each for each in task.after_resolved if each not in lost]


def _deliver_again(act: Act, before: Task, after: Task, content: Content) -> Draft:
    """The task comes from its author. If another hands it on, what that one says goes beside it."""
    remark, refs, why = content.get("body", ""), content.get("refs"), "Reopened."
    is_moved = after.assignee != before.assignee
    if is_moved:
        why = f"Moved from {before.assignee}. {task_mail.its_thread(act, after, after.assignee)}"
    is_author = act.agent == after.author and Draft(act, "").via == after.via
    if is_author and remark:
        why += f"\n{remark}" if is_moved else f" {remark}"
    draft = task_mail.again(act, after, why)
    if is_author and refs:
        draft.refs = refs
    recipients, copied = draft.address([after.assignee], content.get("cc") if is_author else None)
    for recipient in recipients:
        draft.post(recipient, about=after.id, meant_for=before.assignee if is_moved and not is_author else None)
    draft.copy_to(copied)
    if not is_author and (remark or refs or content.get("cc")):
        beside = Draft(act, titled("Re: ", after.subject), remark, refs, after.id)
        for recipient in recipients:
            beside.post(recipient, role="interim", quiet=after.state == "waiting")
        beside.copy_to(content.get("cc") or [])
    return draft


def _again(act: Act, before: Task, to: Sequence[str] | None, plan: TaskOptions) -> tuple[Task, Draft]:
    """Send a task back to its assignee, or with `to`, hand it to another."""
    climb = OpenWork(act.session, act.now).of(before)
    assignee = _assignee(act.agent, to) if to else before.assignee
    before.require_open()
    asking.require(climb, act.agent, asking.may_hand_on(climb), "move" if to else "reopen")
    if _assignee(act.agent, [assignee]) in (before.sender, before.author):
        raise MailError("invalid_value", f"{assignee} assigned this task, so it cannot take it. Resolve it instead.")
    after = before.copy()
    after.give_to(assignee)
    if not to:
        _drop_what_fell_through(act, after)
    _apply(act, after, plan)
    refuse_ring(act, after, after.prerequisites)
    kind: EventKind = "reopened" if assignee == before.assignee else "moved"
    changes.commit(act, before, after, kind, excerpt(plan.get("body", "")))
    task_mail.withhold(act, after)
    draft = _deliver_again(act, before, after, plan)
    _follow_delivery(act, after)
    return after, draft


def _locate_paths(box: Connection, given: Json) -> None:
    if given.get("paths"):
        from agent_mail.system import worktree

        given["paths"] = [worktree.from_root(each) for each in given["paths"]]
        given["repository"], _ = box.place()


@operation(
    arguments.FROM,
    Arg("--to", limits.addressed, "AGENT", "One assignee, or 'project:*' to offer it to the first who takes it."),
    Arg("--subject", limits.line, "TEXT", "Required for a new task."),
    *arguments.CONTENT,
    Arg("--after", limits.task_ids, "ID", "Delivers it once that task is done, with its report. Repeats."),
    Arg(
        "--after-resolved",
        limits.task_ids,
        "ID",
        "Delivers it only once that task has been accepted with `resolve`. Repeats.",
    ),
    Arg("--due", limits.duration, "45m", "How long from now until it is overdue: 90s, 45m, 2h, 3d."),
    Arg("--path", limits.paths, "GLOB", "Files that it touches. An overlap gives a notice. Repeats.", dest="paths"),
    Arg("--reopen", limits.message_id, "ID", "Sends that task back to its assignee, with --body as the remark."),
    Arg("--move", limits.message_id, "ID", "Hands that task to --to, with its thread."),
    *arguments.THEN_WAIT,
    Arg("repository", limits.string),
    retry="keyed",
    callers=("key", "model", "page"),
    exclusive=(("reopen", "move"), ("reopen", "subject"), ("move", "subject"), ("reopen", "to")),
    prepare=_locate_paths,
    manual=Manual(
        "Hand out a task. It comes back until you resolve it.",
        "It is delivered as mail. An offered task knocks on its assignee; one that is overdue, blocked, declined, "
        "done or has stalled knocks on you.",
        f"{arguments.RECEIPT} state",
        ("assign --from web:lead --to web:api --subject 'Add paging' --due 45m",),
        sometimes=arguments.RECEIPT_SOMETIMES,
        mutating=True,
        terse=True,
    ),
)
def assign(
    session: Session,
    *,
    sender: str,
    to: Sequence[str] | None = None,
    subject: str | None = None,
    reopen: str | None = None,
    move: str | None = None,
    **plan: Unpack[TaskOptions],
) -> Receipt:
    if not (reopen or to):
        raise MailError("usage", "Missing --to. It is required.")
    if not (reopen or move) and subject is None:
        raise MailError("usage", "Missing --subject. It is required.")

    def store() -> Receipt:
        if given := reopen or move:
            task, draft = _again(act, find_task(act, given), to, plan)
        else:
            task, draft = _new(act, _assignee(sender, to or []), subject or "", plan)
        if to and not task.is_pool:
            draft.notices += notices.about_stranger(session.db, task.assignee, sender)
        draft.notices += overlaps(session, task, now)
        receipt = draft.receipt(task.is_pool)
        receipt.update({"id": task.id, "sender": sender, "state": task.state})
        if task.state == "waiting":
            receipt["waits_for"] = [each.id for each in task_mail.unmet(act, task)]
        return draft.finish(receipt)

    with session.writing() as now:
        act = Act(session, now, sender)
        return once(act, store)
