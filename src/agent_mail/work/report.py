"""`report`, and the checks on a task that it shares with `assign`."""

from __future__ import annotations

from agent_mail.base import arguments, limits, names, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.session import Session, Step
from agent_mail.mail import messages, notices, visibility
from agent_mail.mail.leases import acted_on, mark_read
from agent_mail.mail.outgoing import Draft, once
from agent_mail.team import conversations, states
from agent_mail.team.events import Act, excerpt
from agent_mail.work import changes, claims, jobs, store, task_mail
from agent_mail.work.obligations import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import Unpack

    from agent_mail.base.records import Content, Receipt, ReportState, TaskState


def find_task(act: Act, given: str) -> Task:
    message_id = visibility.find(act.session, given, act.now)["id"]
    task_id, _, _ = store.behind(act.db, message_id)
    task = store.task(act.db, task_id, act.now) if task_id else None
    if task is None:
        see = act.session.word(Step("tasks"))
        raise MailError("not_a_task", f"{message_id} is no task. See the open ones: {see}")
    return task


def refuse_ring(act: Act, task: Task, waits_for: list[str]) -> None:
    from agent_mail.work.stalls import Stalls, in_words

    waits = Stalls(act.session, act.now).fixed_waits
    for other in waits_for:
        if ring := waits.through(task.id, other):
            raise MailError("cycle", f"The task would wait for itself: {in_words(ring)}. Nothing was changed.")


def note_link(act: Act, task: Task) -> None:
    """The task now waits for other work, whose reports will follow it. See `visibility.may_pass_on`."""
    task.key_names = task.key_names or act.session.allowed or ()


def _require_assignee(task: Task, agent: str, state: ReportState) -> None:
    task.require_open()
    if not names.matches(agent, [task.assignee]) or agent == task.sender:
        is_teammate = names.project_of(agent) == names.project_of(task.assignee) and agent != task.sender
        if is_teammate and task.was_pool:
            raise MailError("taken", f"{task.assignee} has taken {task.id}. Leave it to them.", assignee=task.assignee)
        message = f"{agent} may not report on this task. Only its assignee, {task.assignee}, may."
        raise MailError("not_allowed", message, allowed=[task.assignee])
    if task.state == "waiting" and state != "declined":
        raise MailError("not_allowed", f"{task.id} still waits for other tasks. It is delivered once they are done.")


def _require_its_time(act: Act, task: Task, state: ReportState) -> None:
    """A job ends after its parts. And work that is done in another task's turn would land with that task."""
    if state == "done" and (why := jobs.why_not_done(act.db, task, act.now)):
        raise MailError("unfinished_parts", why)
    turn = conversations.turn_in(act.db, act.session.caller["conversations"])
    is_begun_now = task.state == "offered" and state in ("working", "done")
    if is_begun_now and turn and turn["task"] != task.id and jobs.checker(act.session, task):
        message = f"{task.id[:8]} gets a turn of its own. Do no work on it now: it is delivered when you are free."
        raise MailError("not_allowed", message)


def _is_claim(act: Act, task: Task) -> bool:
    """Whether `run` checks its `done` report. That holds too in a turn whose `run` has just been killed."""
    is_from_turn = jobs.checker(act.session, task) in act.session.caller["conversations"]
    return is_from_turn or jobs.has_live_checker(act.session, task, act.now)


def _claim(draft: Draft, before: Task, after: Task, copied: list[str]) -> TaskState:
    """The report is held back until `run` has checked it."""
    act = draft.act
    after.enter("checking", act.now)
    claim_id = task_mail.post_report(draft, before, "checking", cc=" ".join(copied))
    messages.withhold(act.db, claim_id, times.iso(act.now))
    changes.commit(act, before, after, "reported", None, claim_id, has_heard=[before.sender])
    task_mail.withhold(act, after)
    message = "End your turn now. agent-mail then checks your work, and wakes you only if it refuses it."
    draft.notices.append(notices.notice("end_turn", message))
    turn = conversations.turn_in(act.db, act.session.caller["conversations"])
    if turn and turn["task"] != after.id and jobs.branch(act.db, after.job_id):
        why = "You reported in a turn that was not for this task, so that turn's edits are not in it."
        claims.refuse(act, after, f"{why} Look at your files, and report again.", counts=False)
        return "offered"
    return "checking"


def _pass_on(draft: Draft, task: Task, copied: list[str]) -> TaskState:
    """One member's no leaves a pool's task open for the others, so its assigner must not take it for declined."""
    act, why = draft.act, excerpt(draft.body)
    draft.body = f"{act.agent} does not take it, and it stays open to the rest of {task.assignee}. {draft.body}".strip()
    report_id = task_mail.post_report(draft, task, task.state, quiet=True)
    draft.copy_to(copied)
    act.record("reported", task, task.sender, why, report_id, state="declined")
    return task.state


def _obstacle(act: Act, task: Task, given: str) -> str:
    obstacle = changes.open_work(act).require(given).obligation
    obstacle.require_open()
    if isinstance(obstacle, Task) and obstacle.state == "done" and obstacle.id != task.id:
        see = act.session.word(Step("read", act.agent, thread=obstacle.id))
        raise MailError("resolved", f"{obstacle.id} is done already, so it blocks nothing. Its report: {see}")
    refuse_ring(act, task, [obstacle.id])
    return obstacle.id


def _tell_assigner(
    draft: Draft, before: Task, after: Task, copied: list[str], state: ReportState, on: str | None
) -> TaskState:
    act = draft.act
    # A turn has taken its task already. Saying so again must not restart the clock of work that keeps failing.
    is_from_turn = state == "working" and states.has_turn(act.session, act.agent, act.now)
    if not (is_from_turn and before.state == "working"):
        after.enter(state, act.now, _obstacle(act, before, on) if on else None)
    if on:
        note_link(act, after)
    report_id = task_mail.post_report(draft, before, state, quiet=state == "working")
    if is_from_turn and names.is_person(before.sender):
        mark_read(act.session, before.sender, messages.find(act.db, report_id), act.now)
    draft.copy_to(copied)
    if state == "done" and jobs.branch(act.db, before.job_id):
        note = "It was done outside `run --worktrees`: not on the job's branch, and not checked."
        after.result = {"check": "none", "note": note}
        jobs.store_result(act.db, report_id, after.result)
    changes.commit(act, before, after, "reported", excerpt(draft.body), report_id, has_heard=[before.sender])
    task_mail.withhold(act, after, but=act.agent)
    if state == "working" and before.state != "working" and after.paths:
        from agent_mail.work.tasks import overlaps

        draft.notices += overlaps(act.session, after, act.now)
    return state


def _report(act: Act, before: Task, state: ReportState, on: str | None, content: Content) -> Receipt:
    _require_assignee(before, act.agent, state)
    is_taken_from_pool = before.was_pool and before.state == "working"
    if state == "declined" and is_taken_from_pool and states.has_turn(act.session, act.agent, act.now):
        before = task_mail.return_to_pool(act, before)
    after = before.copy(assignee=act.agent, was_pool=before.was_pool or before.is_pool)
    _require_its_time(act, after, state)
    for each in messages.copies(act.db, before.id):
        acted_on(act.session, act.agent, each, act.now)
    draft = Draft(act, "", content.get("body", ""), content.get("refs"), before.id)
    _, copied = draft.address([before.sender], content.get("cc"))
    if state == "done" and _is_claim(act, after):
        outcome = _claim(draft, before, after, copied)
    elif state == "declined" and before.is_pool:
        outcome = _pass_on(draft, before, copied)
    else:
        outcome = _tell_assigner(draft, before, after, copied, state, on)
    return draft.finish({**draft.receipt(), "task": before.id, "state": outcome})


@operation(
    arguments.YOU,
    arguments.ID,
    Arg("--state", limits.one_of(*limits.REPORTED), "STATE", f"One of {', '.join(limits.REPORTED)}."),
    Arg("--on", limits.message_id, "ID", "With blocked: the question or task that it waits for."),
    *arguments.CONTENT,
    *arguments.THEN_WAIT,
    retry="keyed",
    callers=("key", "model", "page"),
    manual=Manual(
        "Say where your task stands.",
        "Only the assignee can. `working` takes it, and is quiet; the other states wake the assigner. A job "
        "cannot be done before its parts. Where `run` checks, `done` makes it `checking`, and your turn should end.",
        f"{arguments.RECEIPT} task state",
        ("report web:api ID --state done --body Merged",),
        sometimes=arguments.RECEIPT_SOMETIMES,
        mutating=True,
        terse=True,
    ),
)
def report(
    session: Session, agent: str, id: str, *, state: ReportState, on: str | None = None, **content: Unpack[Content]
) -> Receipt:
    if on and state != "blocked":
        raise MailError("conflict", "--on belongs to --state blocked. Drop one of them.")
    with session.writing() as now:
        act = Act(session, now, agent)
        return once(act, lambda: _report(act, find_task(act, id), state, on, content))
