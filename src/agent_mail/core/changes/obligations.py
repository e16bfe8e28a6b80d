"""The one way to change a question or a task: store it, record the event, tell whom it concerns, and wake them.

A caller loads one, changes a copy, and hands both to `commit`.
"""

from __future__ import annotations

from agent_mail.core.changes import news, record, task_flow
from agent_mail.core.state import liveness
from agent_mail.model import limits, names, times
from agent_mail.model.obligations import Task
from agent_mail.store import agents, extras, messages, obligations, running, tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import TypeVar

    from agent_mail.core.changes.letter import Letter
    from agent_mail.core.changes.record import Act
    from agent_mail.core.state.obligations import Obligations
    from agent_mail.model.obligations import Escalation, Obligation
    from agent_mail.model.records import Blocks, EventKind

    Kind = TypeVar("Kind", bound=Obligation)


def _other_side(act: Act, obligation: Obligation) -> str:
    if not isinstance(obligation, Task):
        return obligation.recipient if act.agent == obligation.sender else obligation.sender
    return obligation.sender if act.agent == obligation.assignee else obligation.assignee


def _wake(act: Act, obligation: Obligation) -> None:
    """Whoever may now be knocked has a new time to wake at. Other watches learn of it within a second."""
    act.session.wake(obligation.sender, obligation.recipient)
    if isinstance(obligation, Task) and not obligation.is_pool:
        act.session.wake(obligation.assignee)


def _today(act: Act) -> Obligations:
    """A quick report needs no ladder, and is spared its import."""
    from agent_mail.core.state.obligations import Obligations

    return Obligations(act.session, act.now)


def _record_stall(act: Act, obligation: Obligation) -> None:
    today = _today(act)
    record.record_stall(today, today.of(obligation))


def draft(kind: type[Kind], letter: Letter, blocks: Blocks) -> Kind:
    """The question or task for a letter's first copy, not yet stored."""
    from agent_mail.model.ladder import default_delegate

    head, intervals = letter.stored[0], limits.intervals(letter.session.caller["intervals"])
    made = kind(
        id=head["id"],
        sender=letter.sender,
        recipient=head["recipient"],
        subject=letter.subject,
        blocks=blocks,
        default_action=None,
        delegate=default_delegate(letter.sender, head["recipient"], agents.coordinators(letter.session.db)),
        created=head["created"],
        asked=letter.now,
        interval=intervals[blocks],
    )
    made.via, made.halted_interval = letter.via, intervals["halted"]
    return made


def begin(act: Act, obligation: Obligation) -> None:
    obligations.insert(act.db, obligation)
    if isinstance(obligation, Task):
        act.record("assigned", obligation, obligation.assignee, message=obligation.id, **obligation.facts())
    else:
        act.record("asked", obligation, obligation.recipient, message=obligation.id)
    _wake(act, obligation)


def commit(
    act: Act,
    before: Obligation,
    after: Obligation,
    kind: EventKind,
    note: str | None = None,
    message: str | None = None,
    has_heard: Collection[str] = (),
) -> None:
    """`message` is the mail that came with the change, and `has_heard` are those who got it."""
    is_own_fresh_work = act.agent == before.whose_turn and act.now - before.asked < before.halted_interval
    if not is_own_fresh_work:  # That cannot have stalled yet.
        _record_stall(act, before)
    obligations.update(act.db, before, after)
    if after.asked != before.asked:
        obligations.clear_ladder(act.db, after.id)
    word = news.News(act, before, after, note, has_heard)
    if isinstance(before, Task) and isinstance(after, Task):
        act.record(kind, after, _other_side(act, after), note, message, state=after.shown_state, **after.facts(before))
        word.of_task(before, after, task_flow.who_has(act, before))
        _end_turn(act, before, after)
        _free_queue(act, before, after)
        _review_followers(act, before, after)
    else:
        act.record(kind, after, _other_side(act, after), note, message)
        word.of_question()
    _wake(act, after)


def close(
    act: Act, before: Obligation, note: str | None, retracted: bool = False, has_heard: Collection[str] = ()
) -> Obligation:
    after = before.copy()
    after.resolved_by, after.resolved_at = act.agent, times.iso(act.now)
    after.note, after.retracted = note, retracted
    commit(act, before, after, "retracted" if retracted else "resolved", note, has_heard=has_heard)
    for each in extras.copies(act.db, after.id):
        message = messages.by_id(act.db, "", each)
        if message and not message["read_at"] and not extras.get(act.db, each).get("withheld"):
            extras.update(act.db, each, quiet=1)
            if names.is_person(message["recipient"]):
                extras.withhold(act.db, each, after.resolved_at)
    # Its sender may have been idle only because it waited for this.
    for task in tasks.in_working(act.db, act.now, after.sender):
        _restart_stall(act, task, task.reminders)
    return after


def escalate(act: Act, obligation: Obligation, step: Escalation, to: str) -> None:
    obligations.escalate(act.db, obligation.id, step)
    act.record("escalated", obligation, to, step.note)
    act.session.wake("*")  # Any watch may be the one to alert a person.


def note_answer(act: Act, question: Obligation, message_id: str, body: str) -> None:
    act.record("answered", question, question.sender, record.excerpt(body), message_id)


def _restart_stall(act: Act, task: Task, reminders: int) -> None:
    after = task.copy()
    after.stall_from, after.reminders = act.now, reminders
    obligations.update(act.db, task, after)


def renew_reminders(act: Act, task: Task) -> None:
    _record_stall(act, task)
    _restart_stall(act, task, 0)


def count_reminder(act: Act, task_id: str) -> None:
    task = tasks.get(act.db, task_id, act.now)
    if task and task.is_open and task.assignee == act.agent:
        _restart_stall(act, task, task.reminders + 1)
        act.record("reminded", task, task.sender)


def _end_turn(act: Act, before: Task, after: Task) -> None:
    """A turn of `run` hears nothing while it works, so it is ended when its task is taken away."""
    agent = before.assignee
    is_taken_away = not after.is_open or after.assignee != agent
    was_at_work = before.state == "working" and act.agent != agent
    if is_taken_away and was_at_work and liveness.has_turn(act.session, agent, act.now):
        how = "moved" if after.is_open else "closed"
        running.stop(act.db, agent, f"its task {before.id[:8]} was {how}", act.now)
        act.session.wake(agent)


def _free_queue(act: Act, before: Task, after: Task) -> None:
    """The time that a queue spent behind a task in `working` does not count towards a climb."""
    if before.state != "working" or tasks.in_working(act.db, act.now, before.assignee):
        return
    for task in tasks.open_now(act.db, act.now, before.assignee):
        if task.state == "offered" and task.id != after.id and task.asked < act.now - task.interval:
            freed = task.copy()
            freed.asked = act.now - task.interval
            obligations.update(act.db, task, freed)
            obligations.clear_ladder(act.db, task.id)
    act.session.wake(before.assignee)


def _review_waiting(act: Act, task: Task) -> None:
    after = task.copy()
    task_flow.settle_start(act, after)
    if after.state == "offered":
        commit(act, task, after, "released")
        task_flow.release(act, after)
    elif after.blocked_on != task.blocked_on:
        commit(act, task, after, "held")


def _review_begun(act: Act, task: Task, needed: Task) -> None:
    """`needed` was done when the task was delivered, and is no longer."""
    # If `needed` now waits for this very task, holding it back would close a ring.
    would_wait_for_itself = _today(act).stalls.fixed_waits.through(task.id, needed.id)
    if task.state != "offered" or would_wait_for_itself:
        news.of_undone_prerequisite(act, needed, task)
        return
    after = task.copy()
    task_flow.settle_start(act, after)
    commit(act, task, after, "held")
    task_flow.withhold(act, after)


def _review_followers(act: Act, before: Task, after: Task) -> None:
    """Deliver each task that can now start, and hold back or warn each that no longer can."""
    if before.state == "done" and (after.state != "done" or after.retracted):
        task_flow.withhold_reports(act, after)
    for task in tasks.coming_after(act.db, after.id, act.now):
        was_free, is_free = task.is_free_of(before), task.is_free_of(after)
        if task.state == "waiting":
            _review_waiting(act, task)
        elif was_free and not is_free:
            _review_begun(act, task, after)
        elif is_free and not was_free and task.state == "working":
            task_flow.pass_report(act, after, task, quiet=False)
