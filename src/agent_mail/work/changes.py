"""The one way to change a question or a task: store it, record the event, and tell those who must hear.

It is decided here alone, from the state before and after, and not by each command.

A caller loads one, changes a copy, and hands both to `commit`.
"""

from __future__ import annotations

from agent_mail.base import limits, names, times
from agent_mail.base.errors import MailError
from agent_mail.base.session import Step
from agent_mail.mail import messages, outgoing, visibility
from agent_mail.team import agents, conversations, events, states
from agent_mail.work import jobs, store, task_mail
from agent_mail.work.obligations import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import TypeVar

    from agent_mail.base.records import Blocks, EventKind
    from agent_mail.mail.outgoing import Draft
    from agent_mail.team.events import Act
    from agent_mail.work.obligations import Escalation, Obligation
    from agent_mail.work.open_work import OpenWork

    Kind = TypeVar("Kind", bound=Obligation)


def reply_recipients(act: Act, original: messages.Header, other_side: str) -> list[str]:
    """Who gets a reply, the one who must act on it first. A reply to a task reaches both sides as they are today."""
    more, recipients = messages.extras(act.db, original["id"]), [other_side]
    task = store.task(act.db, more.get("about") or original["id"], act.now)
    # A report from an earlier assignee, or a copy of one, is answered like any other mail.
    is_current = task and (
        not more.get("role") or (original["sender"], original["recipient"]) == (task.assignee, task.sender)
    )
    if task and is_current:
        is_for_assigner_alone = task.is_pool and act.agent != task.sender
        recipients = [task.sender] if is_for_assigner_alone else [task.assignee, task.sender]
    heirs = dict.fromkeys(agents.heir(act.db, name) for name in recipients)
    return [name for name in heirs if name != act.agent] or [other_side]


def waiting_for(act: Act, question: Obligation, parties: list[str]) -> list[str]:
    """Those whose tasks are blocked on a question, and who may be shown what these parties say of it."""
    blocked = store.blocked_on(act.db, question.id, act.now)
    return [task.assignee for task in blocked if visibility.may_pass_on(task, parties)]


class News:
    """Of one change. Those in `has_heard` get word of it from the command itself."""

    def __init__(
        self, act: Act, before: Obligation, after: Obligation, note: str | None, has_heard: Collection[str]
    ) -> None:
        self._act = act
        self._before = before
        self._after = after
        self._note = note
        self._heard = {act.agent, *has_heard}

    def _tell(self, agent: str, prefix: str, body: str, quiet: bool = False, under: str | None = None) -> None:
        if agent not in self._heard:
            self._heard.add(agent)
            subject = outgoing.titled(prefix, self._after.subject)
            outgoing.tell(self._act, agent, subject, body, under or self._after.id, quiet)

    def _closing(self) -> str:
        verb = "retracted" if self._after.retracted else "resolved"
        return self._note or f"{self._act.agent} has {verb} it."

    def _of_closed_question(self) -> None:
        act, question = self._act, self._after
        last = messages.last_word(act.db, question.id)
        has_answer = last is not None and last["sender"] != question.sender and not last["asks"]
        is_no_news = has_answer and not self._note and not question.retracted
        self._tell(agents.heir(act.db, question.sender), "Closed: ", self._closing(), quiet=is_no_news)
        was_shown = any(each["was_shown"] for each in messages.deliveries(act.db, question.id, act.now))
        if self._note and was_shown and not names.is_person(question.recipient):
            self._tell(question.recipient, "Closed: ", self._note, quiet=True)
        self._to_the_blocked("Closed: ", "is closed", quiet=is_no_news)

    def _to_the_blocked(self, prefix: str, what: str, quiet: bool = False) -> None:
        act, obstacle = self._act, self._after
        parties = [obstacle.sender, obstacle.assignee if isinstance(obstacle, Task) else obstacle.recipient]
        for task in store.blocked_on(act.db, obstacle.id, act.now):
            if isinstance(obstacle, Task) and obstacle.is_open and task_mail.pass_report(act, obstacle, task, False):
                continue
            body = f"Your task {task.id[:8]} is blocked on {obstacle.id[:8]}, which {what}."
            if self._note and visibility.may_pass_on(task, parties):
                body += f" {self._note}"
            self._tell(task.assignee, prefix, body, quiet, under=task.id)

    def _to_those_who_had_it(self, before: Task, after: Task, had_it: list[str]) -> None:
        is_at_work = before.state in ("offered", "working", "checking", "blocked")
        for agent in had_it:
            if not after.is_open:
                if is_at_work:
                    self._tell(agent, "Closed: ", self._note or "No more work is needed.", quiet=before.is_pool)
                elif self._note:
                    self._tell(agent, "Closed: ", self._note, quiet=True)
            elif after.assignee not in (agent, before.assignee):
                # A pool's other members have not begun, and would be refused if they tried.
                if before.state != "declined" and not before.is_pool:
                    self._tell(agent, "Moved: ", f"It is now {after.assignee}'s. Stop work on it.")
            elif after.state == "waiting" and is_at_work:
                body = "What it comes after is not finished. Stop work on it; it will be delivered again."
                self._tell(agent, "Held: ", body)

    def _to_the_assigner(self, before: Task, after: Task) -> None:
        if not after.is_open:
            self._tell(after.sender, "Closed: ", self._closing())
        elif after.assignee != before.assignee and self._act.agent != after.assignee:
            self._tell(after.sender, "Moved: ", f"It is now {after.assignee}'s. {self._note or ''}".strip(), quiet=True)
        elif after.state == "offered" and before.state not in ("offered", "waiting"):
            self._tell(after.sender, "Reopened: ", self._note or f"It is back with {after.assignee}.", quiet=True)

    def of_task(self, before: Task, after: Task, had_it: list[str]) -> None:
        self._to_those_who_had_it(before, after, had_it)
        self._to_the_assigner(before, after)
        if not after.is_open and before.state != "done":
            self._to_the_blocked("Closed: ", f"was {after.shown_state} though it was not done")
        elif after.state != before.state and after.state in ("done", "declined"):
            self._to_the_blocked(f"{after.state.capitalize()}: ", f"is {after.state}")

    def of_question(self) -> None:
        if self._before.is_open and not self._after.is_open:
            self._of_closed_question()


def of_undone_prerequisite(act: Act, needed: Task, task: Task) -> None:
    """To the assignee of a task that began when `needed` was done, which it is no longer."""
    body = (
        f"Your task {task.id[:8]} comes after {needed.id[:8]}, which is {needed.shown_state} now, and no longer done."
    )
    for agent in task_mail.who_has(act, task):
        outgoing.tell(act, agent, outgoing.titled("Check: ", task.subject), body, task.id, quiet=task.state == "done")


def _other_side(act: Act, obligation: Obligation) -> str:
    if not isinstance(obligation, Task):
        return obligation.recipient if act.agent == obligation.sender else obligation.sender
    return obligation.sender if act.agent == obligation.assignee else obligation.assignee


def _wake(act: Act, obligation: Obligation) -> None:
    """Whoever may now be knocked has a new time to wake at. Other watches learn of it within a second."""
    act.session.wake(obligation.sender, obligation.recipient)
    if isinstance(obligation, Task) and not obligation.is_pool:
        act.session.wake(obligation.assignee)


def _today(act: Act) -> OpenWork:
    """A quick report needs no ladder, and is spared its import."""
    from agent_mail.work.open_work import OpenWork

    return OpenWork(act.session, act.now)


def _record_stall(act: Act, obligation: Obligation) -> None:
    today = _today(act)
    today.record_stall(today.of(obligation))


def new(kind: type[Kind], draft: Draft, blocks: Blocks) -> Kind:
    """The question or task for a message's first copy, not yet stored."""
    from agent_mail.work.ladder import default_delegate

    head, intervals = draft.stored[0], limits.intervals(draft.session.caller["intervals"])
    made = kind(
        id=head["id"],
        sender=draft.sender,
        recipient=head["recipient"],
        subject=draft.subject,
        blocks=blocks,
        default_action=None,
        delegate=default_delegate(draft.sender, head["recipient"], agents.coordinators(draft.session.db)),
        created=head["created"],
        asked=draft.now,
        interval=intervals[blocks],
    )
    made.via, made.halted_interval = draft.via, intervals["halted"]
    return made


def begin(act: Act, obligation: Obligation) -> None:
    store.insert(act.db, obligation)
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
    store.update(act.db, before, after)
    if after.asked != before.asked:
        store.clear_ladder(act.db, after.id)
    word = News(act, before, after, note, has_heard)
    if isinstance(before, Task) and isinstance(after, Task):
        act.record(kind, after, _other_side(act, after), note, message, state=after.shown_state, **after.facts(before))
        word.of_task(before, after, task_mail.who_has(act, before))
        _end_turn(act, before, after)
        _free_queue(act, before, after)
        _review_followers(act, before, after)
        _close_parts(act, after)
    else:
        act.record(kind, after, _other_side(act, after), note, message)
        word.of_question()
    if not after.is_open or (isinstance(after, Task) and jobs.rests_with_job(act.db, after, act.now)):
        # Its sender may have been idle only because it waited for this.
        for task in store.in_working(act.db, act.now, after.sender):
            _restart_stall(act, task, task.reminders)
    _wake(act, after)
    call_off_alarms(act)


def _close_parts(act: Act, job: Task) -> None:
    """They end with their job. The last is closed first, so that none is released or held on the way."""
    if job.job or (job.is_open and job.state != "done"):
        return
    note = None if job.is_open else f"Its job {job.id[:8]} was {job.shown_state}."
    for each in reversed(jobs.parts(act.db, job.id, act.now)):
        part = store.task(act.db, each.id, act.now)
        if part and part.is_open:
            is_done = part.state == "done"
            _close(act, part, None if is_done else note, job.retracted or not is_done, has_heard=[part.sender])


def _require_may_end(act: Act, task: Task, retracted: bool) -> None:
    if retracted and task.job and task.has_landed:
        back = act.session.word(Step("assign", sender=act.agent, reopen=task.id[:8], body="TEXT"))
        message = f"{task.id[:8]} has landed on its job's branch, so it cannot be cancelled. To have it undone: {back}"
        raise MailError("not_allowed", message)
    if task.state == "checking" and not retracted:
        raise MailError("not_allowed", f"{task.id[:8]} is being checked, and is not done yet. Its report will follow.")


def close(
    act: Act, before: Obligation, note: str | None, retracted: bool = False, has_heard: Collection[str] = ()
) -> Obligation:
    if isinstance(before, Task):
        _require_may_end(act, before, retracted)
    return _close(act, before, note, retracted, has_heard)


def _close(act: Act, before: Obligation, note: str | None, retracted: bool, has_heard: Collection[str]) -> Obligation:
    after = before.copy()
    after.resolved_by, after.resolved_at = act.agent, times.iso(act.now)
    after.note, after.retracted = note, retracted
    commit(act, before, after, "retracted" if retracted else "resolved", note, has_heard=has_heard)
    for each in messages.copies(act.db, after.id):
        message = messages.by_id(act.db, "", each)
        if message and not message["read_at"] and not messages.extras(act.db, each).get("withheld"):
            messages.set_extras(act.db, each, quiet=1)
            if names.is_person(message["recipient"]):
                messages.withhold(act.db, each, after.resolved_at)
    for each in messages.unread_reports(act.db, after.id, act.agent):
        messages.set_extras(act.db, each, quiet=1)
    return after


def call_off_alarms(act: Act) -> None:
    """For when the last work may have ended or been paused: a phone must not then say that the team has gone silent."""
    if act.db.value("SELECT 1 FROM phones WHERE alarm_at > ?", (act.now,)):
        from agent_mail.person import alerts

        alerts.call_off_alarms(act.session, act.now)


def escalate(act: Act, obligation: Obligation, step: Escalation, to: str) -> None:
    store.escalate(act.db, obligation.id, step)
    act.record("escalated", obligation, to, step.note)
    act.session.wake("*")  # Any watch may be the one to alert a person.


def note_answer(act: Act, question: Obligation, message_id: str, body: str) -> None:
    act.record("answered", question, question.sender, events.excerpt(body), message_id)


def _restart_stall(act: Act, task: Task, reminders: int) -> None:
    after = task.copy()
    after.stall_from, after.reminders = act.now, reminders
    store.update(act.db, task, after)


def renew_reminders(act: Act, task: Task) -> None:
    _record_stall(act, task)
    _restart_stall(act, task, 0)


def count_reminder(act: Act, task_id: str) -> None:
    task = store.task(act.db, task_id, act.now)
    if task and task.is_open and task.assignee == act.agent:
        _restart_stall(act, task, task.reminders + 1)
        act.record("reminded", task, task.sender)


def _end_turn(act: Act, before: Task, after: Task) -> None:
    """A turn of `run` hears nothing while it works, so it is ended when its task is taken away."""
    agent = before.assignee
    is_taken_away = not after.is_open or after.assignee != agent
    was_at_work = before.state == "working" and act.agent != agent
    if conversations.is_turn_elsewhere(act.db, agent, before.id):
        return
    if is_taken_away and was_at_work and states.has_turn(act.session, agent, act.now):
        how = "moved" if after.is_open else "closed"
        conversations.stop_turn(act.db, agent, f"its task {before.id[:8]} was {how}", act.now)
        act.session.wake(agent)


def _free_queue(act: Act, before: Task, after: Task) -> None:
    """The time that a queue spent behind a task in `working` does not count towards a climb."""
    if before.state != "working" or store.in_working(act.db, act.now, before.assignee):
        return
    for task in store.open_tasks(act.db, act.now, before.assignee):
        if task.state == "offered" and task.id != after.id and task.asked < act.now - task.interval:
            freed = task.copy()
            freed.asked = act.now - task.interval
            store.update(act.db, task, freed)
            store.clear_ladder(act.db, task.id)
    act.session.wake(before.assignee)


def _review_waiting(act: Act, task: Task) -> None:
    after = task.copy()
    task_mail.settle_start(act, after)
    if after.state == "offered":
        commit(act, task, after, "released")
        task_mail.release(act, after)
    elif after.blocked_on != task.blocked_on:
        commit(act, task, after, "held")


def _review_begun(act: Act, task: Task, needed: Task) -> None:
    """`needed` was done when the task was delivered, and is no longer."""
    # If `needed` now waits for this very task, holding it back would close a ring.
    would_wait_for_itself = _today(act).stalls.fixed_waits.through(task.id, needed.id)
    if task.state != "offered" or would_wait_for_itself:
        of_undone_prerequisite(act, needed, task)
        return
    after = task.copy()
    task_mail.settle_start(act, after)
    commit(act, task, after, "held")
    task_mail.withhold(act, after)


def _review_followers(act: Act, before: Task, after: Task) -> None:
    """Deliver each task that can now start, and hold back or warn each that no longer can."""
    if before.state == "done" and (after.state != "done" or after.retracted):
        task_mail.withhold_reports(act, after)
    for task in store.coming_after(act.db, after.id, act.now):
        was_free, is_free = task.is_free_of(before), task.is_free_of(after)
        if task.state == "waiting":
            _review_waiting(act, task)
        elif was_free and not is_free:
            _review_begun(act, task, after)
        elif is_free and not was_free and task.state == "working":
            task_mail.pass_report(act, after, task, quiet=False)
