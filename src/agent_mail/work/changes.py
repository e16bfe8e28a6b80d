"""The one way to change a question or a task: store it, record the event, and tell those who must hear.

It is decided here alone, from the state before and after, and not by each command.

A caller loads one, changes a copy, and hands both to `commit`.
"""

from __future__ import annotations

from agent_mail.base import limits, names, times
from agent_mail.base.errors import MailError
from agent_mail.base.session import Step
from agent_mail.mail import leases, messages, outgoing, visibility
from agent_mail.team import agents, conversations, states
from agent_mail.work import jobs, store, task_mail
from agent_mail.work.obligations import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from agent_mail.base.records import Blocks, EventKind
    from agent_mail.mail.outgoing import Draft
    from agent_mail.team.events import Act
    from agent_mail.work.obligations import Kind, Obligation
    from agent_mail.work.open_work import OpenWork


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


class ChangeNotices:
    """Who is told of one change, each of them once. Those in `has_heard` get word of it from the command itself."""

    def __init__(self, act: Act, changed: Obligation, note: str | None, has_heard: Collection[str]) -> None:
        self._act = act
        self._changed = changed
        self._note = note
        self._heard = {act.agent, *has_heard}
        self._closing = note or f"{act.agent} has {'retracted' if changed.retracted else 'resolved'} it."

    def _tell(self, agent: str, prefix: str, body: str, quiet: bool = False, under: str | None = None) -> None:
        if agent not in self._heard:
            self._heard.add(agent)
            subject = outgoing.titled(prefix, self._changed.subject)
            outgoing.tell(self._act, agent, subject, body, under or self._changed.id, quiet)

    def of_closed_question(self) -> None:
        act, question = self._act, self._changed
        last = messages.last_word(act.db, question.id)
        has_answer = last is not None and last["sender"] != question.sender and not last["asks"]
        is_no_news = has_answer and not self._note and not question.retracted
        self._tell(agents.heir(act.db, question.sender), messages.CLOSED, self._closing, quiet=is_no_news)
        was_shown = any(each["was_shown"] for each in messages.deliveries(act.db, question.id, act.now))
        if self._note and was_shown and not names.is_person(question.recipient):
            self._tell(question.recipient, messages.CLOSED, self._note, quiet=True)
        self._to_the_blocked(messages.CLOSED, "is closed", quiet=is_no_news)

    def _to_the_blocked(self, prefix: str, what: str, quiet: bool = False) -> None:
        act, obstacle = self._act, self._changed
        parties = [obstacle.sender, obstacle.assignee if isinstance(obstacle, Task) else obstacle.recipient]
        for task in store.blocked_on(act.db, obstacle.id, act.now):
            if isinstance(obstacle, Task) and obstacle.is_open and task_mail.pass_report(act, obstacle, task):
                continue
            body = f"Your task {task.id[:8]} is blocked on {obstacle.id[:8]}, which {what}."
            if self._note and visibility.may_pass_on(task, parties):
                body += f" {self._note}"
            self._tell(task.assignee, prefix, body, quiet, under=task.id)

    def _tell_of_close(self, agent: str, before: Task, is_at_work: bool) -> None:
        body = self._note or "No more work is needed."
        if is_at_work and self._changed.retracted:
            body = f"It is cancelled. Stop work on it. {self._note or ''}".strip()
        if is_at_work or self._note:
            self._tell(agent, messages.CLOSED, body, quiet=before.is_pool or not is_at_work)

    def _to_those_who_had_it(self, before: Task, after: Task) -> None:
        is_at_work = before.state in ("offered", "working", "checking", "blocked")
        for agent in task_mail.who_has(self._act, before):
            if not after.is_open:
                self._tell_of_close(agent, before, is_at_work)
            elif after.assignee not in (agent, before.assignee):
                # A pool's other members have not begun, and would be refused if they tried.
                if before.state != "declined" and not before.is_pool:
                    self._tell(agent, "Moved: ", f"It is now {after.assignee}'s. Stop work on it.")
            elif after.state == "waiting" and is_at_work:
                body = "What it comes after is not finished. Stop work on it; it will be delivered again."
                self._tell(agent, "Held: ", body)

    def _to_the_assigner(self, before: Task, after: Task) -> None:
        if not after.is_open:
            self._tell(after.sender, messages.CLOSED, self._closing)
        elif after.assignee != before.assignee and self._act.agent != after.assignee:
            self._tell(after.sender, "Moved: ", f"It is now {after.assignee}'s. {self._note or ''}".strip(), quiet=True)
        elif after.state == "offered" and before.state not in ("offered", "waiting"):
            self._tell(after.sender, "Reopened: ", self._note or f"It is back with {after.assignee}.", quiet=True)

    def of_task(self, before: Task, after: Task) -> None:
        self._to_those_who_had_it(before, after)
        self._to_the_assigner(before, after)
        if not after.is_open and before.state != "done":
            self._to_the_blocked(messages.CLOSED, f"was {after.shown_state} though it was not done")
        elif after.state != before.state and after.state in ("done", "declined"):
            self._to_the_blocked(f"{after.state.capitalize()}: ", f"is {after.state}")


def _other_side(act: Act, obligation: Obligation) -> str:
    if isinstance(obligation, Task):
        return obligation.sender if act.agent == obligation.assignee else obligation.assignee
    return obligation.recipient if act.agent == obligation.sender else obligation.sender


def _wake(act: Act, obligation: Obligation) -> None:
    """Whoever may now be knocked has a new time to wake at. Other watches learn of it within a second."""
    act.session.wake(obligation.sender, obligation.recipient)
    if isinstance(obligation, Task) and not obligation.is_pool:
        act.session.wake(obligation.assignee)


def open_work(act: Act) -> OpenWork:
    """A quick report needs no ladder, and is spared its import."""
    from agent_mail.work.open_work import OpenWork

    return OpenWork(act.session, act.now)


def _record_stall(act: Act, obligation: Obligation) -> None:
    today = open_work(act)
    today.record_stall(today.of(obligation))


def new(kind: type[Kind], draft: Draft, blocks: Blocks) -> Kind:
    """The question or task for a message's first copy, not yet stored."""
    from agent_mail.work.ladder import default_delegate

    head, intervals = draft.stored[0], limits.intervals(draft.session.caller["intervals"])
    return kind(
        id=head["id"],
        sender=draft.sender,
        author=draft.sender,
        via=draft.via,
        recipient=head["recipient"],
        asked=draft.now,
        subject=draft.subject,
        created=head["created"],
        blocks=blocks,
        interval=intervals[blocks],
        halted_interval=intervals["halted"],
        delegate=default_delegate(draft.sender, head["recipient"], agents.coordinators(draft.session.db)),
    )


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
    notices = ChangeNotices(act, after, note, has_heard)
    if isinstance(before, Task) and isinstance(after, Task):
        act.record(kind, after, _other_side(act, after), note, message, state=after.shown_state, **after.facts(before))
        notices.of_task(before, after)
        _end_turn(act, before, after)
        _free_queue(act, before, after)
        _review_followers(act, before, after)
        _close_parts(act, after)
    else:
        act.record(kind, after, _other_side(act, after), note, message)
        if not after.is_open:
            notices.of_closed_question()
    if not after.is_open or jobs.rests_with_job(act.db, after, act.now):
        # Its sender may have been idle only because it waited for this.
        for task in store.in_working(act.db, act.now, after.sender):
            if jobs.may_wait_for(act.db, task, after):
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


def close(
    act: Act, before: Obligation, note: str | None, retracted: bool = False, has_heard: Collection[str] = ()
) -> Obligation:
    short_id = before.id[:8]
    if isinstance(before, Task) and retracted and before.job and before.has_landed:
        back = act.session.word(Step("assign", sender=act.agent, reopen=short_id, body="TEXT"))
        message = f"{short_id} has landed on its job's branch, so it cannot be cancelled. To have it undone: {back}"
        raise MailError("not_allowed", message)
    if isinstance(before, Task) and not retracted and before.state == "checking":
        raise MailError("not_allowed", f"{short_id} is being checked, and is not done yet. Its report will follow.")
    return _close(act, before, note, retracted, has_heard)


def _close(act: Act, before: Obligation, note: str | None, retracted: bool, has_heard: Collection[str]) -> Obligation:
    at = times.iso(act.now)
    after = before.copy(resolved_by=act.agent, resolved_at=at, note=note, retracted=retracted)
    had_it = task_mail.who_has(act, before) if isinstance(before, Task) else []
    commit(act, before, after, "retracted" if retracted else "resolved", note, has_heard=has_heard)
    for each in messages.copies(act.db, after.id):
        message = messages.by_id(act.db, "", each)
        if message and not message["read_at"] and not messages.extras(act.db, each).get("withheld"):
            messages.set_extras(act.db, each, quiet=1)
            # It would come as one line that says who resolved it. Whoever had the task has just been told that.
            if retracted or message["recipient"] in had_it or names.is_person(message["recipient"]):
                messages.withhold(act.db, each, at)
    for each in messages.unread_reports(act.db, after.id, act.agent):
        messages.set_extras(act.db, each, quiet=1)
    return after


def call_off_alarms(act: Act) -> None:
    """For when the last work may have ended or been paused: a phone must not then say that the team has gone silent."""
    if act.db.has("SELECT 1 FROM phones WHERE alarm_at > ?", (act.now,)):
        from agent_mail.person import alerts

        alerts.call_off_alarms(act.session, act.now)


def _restart_stall(act: Act, task: Task, reminders: int) -> None:
    store.update(act.db, task, task.copy(stall_from=act.now, reminders=reminders))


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
    # A task stays `blocked` through the turn that its assigner's answer begins.
    was_at_work = before.state in ("working", "blocked") and act.agent != agent
    turn = conversations.turn_of(act.db, agent) if is_taken_away and was_at_work else None
    is_for_this_task = turn is not None and (turn["task"] == before.id or not turn["job"])
    if is_for_this_task and states.has_turn(act.session, agent, act.now):
        how = "moved" if after.is_open else "closed"
        conversations.stop_turn(act.db, agent, f"its task {before.id[:8]} was {how}", act.now)
        act.session.wake(agent)
        # The turn's mail comes again, but an order to go on after a pause must not.
        for lease in leases.held(act.db, agent, act.now):
            if messages.extras(act.db, lease["item"]).get("role") == "pause":
                messages.withhold(act.db, lease["item"], times.iso(act.now))


def _free_queue(act: Act, before: Task, after: Task) -> None:
    """The time that a queue spent behind a task in `working` does not count towards a climb."""
    if before.state != "working" or store.in_working(act.db, act.now, before.assignee):
        return
    for task in store.open_tasks(act.db, act.now, before.assignee):
        if task.state == "offered" and task.id != after.id and task.asked < act.now - task.interval:
            store.update(act.db, task, task.copy(asked=act.now - task.interval))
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
    would_wait_for_itself = open_work(act).stalls.fixed_waits.through(task.id, needed.id)
    if task.state == "offered" and not would_wait_for_itself:
        after = task.copy()
        task_mail.settle_start(act, after)
        commit(act, task, after, "held")
        task_mail.withhold(act, after)
        return
    subject = outgoing.titled("Check: ", task.subject)
    body = f"Your task {task.id[:8]} comes after {needed.id[:8]}, which is {needed.shown_state} now"
    for agent in task_mail.who_has(act, task):
        outgoing.tell(act, agent, subject, f"{body}, and no longer done.", task.id, quiet=task.state == "done")


def _review_followers(act: Act, before: Task, after: Task) -> None:
    """Deliver each task that can now start, and hold back or warn each that no longer can."""
    if before.state == "done" and (after.state != "done" or after.retracted):
        for each in messages.passed_reports(act.db, after.id):  # Those that are still unread would now mislead.
            messages.withhold(act.db, each, times.iso(act.now))
    for task in store.coming_after(act.db, after.id, act.now):
        was_free, is_free = task.is_free_of(before), task.is_free_of(after)
        if task.state == "waiting":
            _review_waiting(act, task)
        elif was_free and not is_free:
            _review_begun(act, task, after)
        elif is_free and not was_free and task.state == "working":
            task_mail.pass_report(act, after, task)
