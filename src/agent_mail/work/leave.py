"""`leave`: retiring a name, so that nothing is left waiting on it. What a successor inherits keeps its history."""

from __future__ import annotations

from agent_mail.base import arguments, limits, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.records import Left
from agent_mail.base.session import Session, Step
from agent_mail.mail import messages, notices, outgoing
from agent_mail.team import agents
from agent_mail.team.events import Act
from agent_mail.work import changes, store, task_mail
from agent_mail.work.obligations import Obligation, Question, Task


def _deliver(act: Act, obligation: Obligation, successor: str) -> None:
    """Unless it has come along with the unread mail."""
    deliveries = messages.deliveries(act.db, obligation.id, act.now)
    if not any(each["recipient"] == successor and each["is_unread"] for each in deliveries):
        why = f"{act.agent} has left this to you. {task_mail.its_thread(act, obligation, successor)}"
        task_mail.again(act, obligation, why).post(successor, about=obligation.id, meant_for=act.agent)
        if isinstance(obligation, Task):
            task_mail.pass_on_context(act, obligation)


def _forward_unread(act: Act, successor: str) -> int:
    ids = messages.forward_unread(act.db, act.agent, successor)
    for each in ids:
        if not messages.extras(act.db, each).get("meant_for"):
            messages.set_extras(act.db, each, meant_for=act.agent)
    return len(ids)


def _hand_on_question(act: Act, question: Obligation, successor: str) -> None:
    """It keeps its age and its place on the ladder."""
    after = question.copy(recipient=successor)
    if after.delegate == successor:
        after.delegate = None  # A recipient may never close what it owes.
    changes.commit(act, question, after, "moved")
    _deliver(act, after, successor)


def _hand_on_task(act: Act, task: Task, successor: str, is_renamed: bool) -> None:
    after = task.copy()
    after.give_to(successor)
    if task.state == "waiting":
        after.enter("waiting", act.now, task.blocked_on)
    else:
        after.enter("offered", act.now)
    if not is_renamed and task_mail.who_has(act, task):
        # Another may have run `leave` for it, and nobody is shown its own mail.
        author, subject = Act(act.session, act.now, task.author), outgoing.titled("Moved: ", task.subject)
        outgoing.tell(author, act.agent, subject, f"It is now {successor}'s. Stop work on it.", task.id)
    changes.commit(act, task, after, "moved")
    if after.state == "offered":
        _deliver(act, after, successor)


def _hand_on_reports(act: Act, successor: str) -> int:
    coordinators = agents.coordinators(act.db)
    reports = [name for name, coordinator in coordinators.items() if coordinator == act.agent]
    for name in reports:
        # The successor, and whoever it reports to, must not come to stand below it.
        is_above = name in agents.chain(successor, coordinators)
        coordinator = coordinators.get(act.agent) if is_above else successor
        Act(act.session, act.now, name).change_roster("joined", coordinator, coordinator=coordinator)
    return len(reports)


def _hand_on_own(act: Act, successor: str) -> None:
    """What it asked and assigned can still be closed, though never by the one who owes it."""
    for work in store.sent_by(act.db, act.now, act.agent):
        if isinstance(work, Task) and work.assignee != successor:
            first_rung = successor if work.recipient == act.agent else work.recipient
            changes.commit(act, work, work.copy(sender=successor, recipient=first_rung), "inherited")
        elif isinstance(work, Question) and work.recipient != successor:
            changes.commit(act, work, work.copy(delegate=successor), "inherited")


def _leave_behind(act: Act, work: Obligation) -> str:
    """Returns who was told."""
    outcome = "The task needs another assignee." if isinstance(work, Task) else "The question goes to the next rung."
    asker = agents.heir(act.db, work.sender)
    outgoing.tell(act, asker, f"{act.agent} has left: {work.subject}", outcome, work.id)
    return asker


def retire(act: Act, successor: str | None, is_renamed: bool = False) -> Left:
    """The acting agent leaves. If it `is_renamed`, its own conversation goes on as the successor."""
    owed = [each for each in store.open_now(act.db, act.now, "questions", act.agent) if each.recipient == act.agent]
    given = [task for task in store.open_tasks(act.db, act.now, act.agent) if task.state not in ("done", "declined")]
    moved = {"mail": 0, "tasks": 0, "questions": 0, "reports": 0}
    told = set()
    if successor:
        moved["mail"] = _forward_unread(act, successor)
        moved["reports"] = _hand_on_reports(act, successor)
        _hand_on_own(act, successor)
    for obligation in [*owed, *given]:
        if not successor or successor in (obligation.sender, obligation.author):
            told.add(_leave_behind(act, obligation))
        elif isinstance(obligation, Task):
            _hand_on_task(act, obligation, successor, is_renamed)
            moved["tasks"] += 1
        else:
            _hand_on_question(act, obligation, successor)
            moved["questions"] += 1
    act.change_roster("left", successor, left_at=times.iso(act.now), successor=successor)
    return {"agent": act.agent, "successor": successor, "moved": moved, "told": sorted(told)}


def _require_successor(session: Session, agent: str, successor: str) -> None:
    if successor == agent or agents.get(session.db, successor).get("left_at"):
        raise MailError("invalid_value", f"--successor must be another agent that has not left, not {successor}.")
    if alike := notices.meant(session.db, successor, agent, slips_only=True):
        fix = f"Did you mean {alike[0]}? If not: {session.word(Step('join', successor))}"
        raise MailError("invalid_value", f"{successor} has never acted. {fix}")


@operation(
    arguments.YOU,
    Arg("--successor", limits.identity, "AGENT", "Gets its unread mail, tasks, questions owed and reports."),
    retry="never",
    callers=("key",),
    manual=Manual(
        "Retire a name, and pass on its work.",
        "It drops out of 'project:*' and the dashboards. With no successor, those who wait on it are told, and "
        "questions climb past it. A `join` brings it back.",
        "agent successor moved told",
        ("leave web:api --successor web:lead",),
        mutating=True,
        terse=True,
    ),
)
def leave(session: Session, agent: str, *, successor: str | None = None) -> Left:
    with session.writing() as now:
        if not agents.get(session.db, agent):
            see = session.word(Step("status"))
            raise MailError("not_found", f"The mailbox has never seen {agent}. See who is there: {see}")
        if successor:
            _require_successor(session, agent, successor)
        return retire(Act(session, now, agent), successor)
