"""The order of an agent's tasks under `run`: one at a time, and of its jobs the oldest first."""

from __future__ import annotations

from functools import cached_property

from agent_mail.base import names
from agent_mail.team import conversations
from agent_mail.work import jobs, store
from agent_mail.work.obligations import Obligation, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.session import Session
    from agent_mail.work.open_work import OpenWork


def keeps_failing(today: OpenWork, task: Task) -> bool:
    """Its mail has failed for so long that `run` asks the person about it."""
    return conversations.failing_span(today.db, task.whose_turn, task.job_id) >= task.halted_interval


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
        db, now = self._session.db, self._now
        if _has_come_back(offered):
            return jobs.ahead_of(db, offered, self._in_hand, now)
        next_up = [task for task in self.tasks if _has_come_back(task) and not self.ahead_of(task)]
        ahead = jobs.ahead_of(db, offered, self._in_hand + next_up, now)
        if ahead or offered.job:
            return ahead
        in_line = [task for task in self.tasks if task.state == "offered" and task.job is None]
        oldest = min([offered, *in_line], key=lambda task: task.created)
        return [] if oldest is offered else [oldest]
