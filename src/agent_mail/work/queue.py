"""What an agent under `run` gets next: one task at a time, and of its jobs the oldest first.

A turn is for one job, and for at most one task in it. Mail of no job comes with any turn. An offered task, with its
thread, waits until the agent is free for it.
"""

from __future__ import annotations

from functools import cached_property

from agent_mail.base import names
from agent_mail.mail import messages
from agent_mail.team import conversations, states
from agent_mail.work import jobs, store
from agent_mail.work.obligations import Obligation, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.session import Session
    from agent_mail.work.open_work import OpenWork

    Focus = tuple[str, str]  # A job and a task, each empty if there is none.

_BEGUN = ("working", "blocked")


def keeps_failing(today: OpenWork, task: Task) -> bool:
    """Its mail has failed for longer than a short outage would last."""
    failing = jobs.failing_mail(today.db, task.whose_turn, task.job_id)
    return any(each["failed_at"] - each["since"] >= task.halted_interval for each in failing)


def _has_reached_person(today: OpenWork, work: Obligation) -> bool:
    climb = today.of(work)
    if not isinstance(work, Task):
        return climb.at_person and today.last_word(climb).is_unanswered
    if names.is_person(work.assignee) and work.state in ("offered", "working"):
        return True
    if today.stalls.verdict(work.whose_turn).name == "rate_limited":
        return False  # That passes by itself.
    is_only_overdue = work.state == "working" and today.stalled_agent(climb) is None
    return keeps_failing(today, work) or (climb.at_person and not is_only_overdue)


def waits_for_person(today: OpenWork, task: Task) -> bool:
    """Whether it has reached a person, or a question or a part has that came from it."""
    works = [task, *store.raised_by(today.db, task.id, today.now)]
    return any(_has_reached_person(today, work) for work in works)


def _has_come_back(task: Task) -> bool:
    """It was refused, sent back or moved."""
    return task.state == "offered" and bool(task.refusals or task.turns)


class Queue:
    """Inside one transaction. A strict one lets nothing past a task that waits for a person."""

    def __init__(self, session: Session, agent: str, now: int, is_strict: bool = False) -> None:
        self._session = session
        self._db = session.db
        self._agent = agent
        self._is_strict = is_strict
        self._now = now
        self.tasks = store.open_tasks(session.db, now, agent)
        self.takes_pool = conversations.takes_pool(session.db, agent)

    @cached_property
    def _in_hand(self) -> list[Task]:
        working = [task for task in self.tasks if task.state == "working"]
        if self._is_strict or not working:
            return working
        from agent_mail.work.open_work import OpenWork

        # Strict, or what has stalled and what is queued would each ask for the other.
        today = OpenWork(self._session, self._now, strict_queues=True)
        verdict = today.stalls.verdict(self._agent)
        if verdict.is_gone or verdict.name in ("rate_limited", "unauthorized"):
            return working  # The next task would fare no better.
        return [task for task in working if today.stalls.ring_of(task) or not waits_for_person(today, task)]

    def ahead_of(self, offered: Task) -> list[Task]:
        """What an offered task must wait for. One that has come back goes before all that has not begun."""
        db, now = self._db, self._now
        if _has_come_back(offered):
            return jobs.ahead_of(db, offered, self._in_hand, now)
        next_up = [task for task in self.tasks if _has_come_back(task) and not self.ahead_of(task)]
        ahead = jobs.ahead_of(db, offered, self._in_hand + next_up, now)
        if ahead or offered.job:
            return ahead
        in_line = [task for task in self.tasks if task.state == "offered" and task.job is None]
        oldest = min([offered, *in_line], key=lambda task: task.created)
        return [] if oldest is offered else [oldest]

    @cached_property
    def unread(self) -> dict[str, Focus]:
        """The agent's unread mail that belongs to a job."""
        return messages.unread_of_jobs(self._db, self._agent)

    @cached_property
    def _own(self) -> dict[str, Task]:
        """The tasks that the agent has yet to finish, or may take from its pool."""
        pool = store.open_tasks(self._db, self._now, f"{names.project_of(self._agent)}:*")
        given = self.tasks + [task for task in pool if task.sender != self._agent]
        return {task.id: task for task in given if task.state in ("waiting", "offered", *_BEGUN)}

    def _must_wait(self, task: Task) -> bool:
        for other, in_turn in conversations.tasks_in_turns(self._db).items():
            if in_turn == task.id and other != self._agent and states.has_turn(self._session, other, self._now):
                return True  # It has just been moved here, or another member of the pool is looking at it.
        if task.state != "offered":
            return task.state == "waiting"
        if task.is_pool and not self.takes_pool:
            return True
        return bool(self.ahead_of(task))

    def _current(self, job: str | None) -> Task | None:
        """The task with which the agent would go on: a part before a job that waits for it, and then the latest."""
        begun = [task for task in self._own.values() if task.state in _BEGUN and job in (None, task.job_id)]
        return max(begun, key=lambda task: (task.state == "working", task.job is not None, task.asked), default=None)

    def _belongs_to(self, message_id: str) -> Focus | None:
        return self.unread.get(message_id) or messages.job_and_task(self._db, message_id)

    def admits(self, message_id: str, focus: Focus | None) -> bool:
        """Whether a message or a knock may come in a turn with this focus, or with none, in any turn now."""
        found = self._belongs_to(message_id)
        if found is None:
            return True
        job, task = found
        if task not in self._own:
            return focus is None or focus[0] == job
        return focus in (None, found) and not self._must_wait(self._own[task])

    def focus_for(self, message_ids: list[str]) -> Focus:
        """Of a turn for this mail. The first that has a job decides, and else the agent goes on where it was."""
        job, task = next(filter(None, map(self._belongs_to, message_ids)), (None, ""))
        current = self._own.get(task) or self._current(job or conversations.latest_job(self._db, self._agent))
        return (current.job_id, current.id) if current else (job or "", "")
