"""The order of an agent's tasks under `run`: one at a time, and of its jobs the oldest first."""

from __future__ import annotations

from functools import cached_property

from agent_mail.base import names
from agent_mail.team import conversations
from agent_mail.work import jobs, store
from agent_mail.work.obligations import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.session import Session


def waits_for_person(session: Session, task: Task, now: int) -> bool:
    """Whether a person owes an answer or a part to this task, or to a part of it."""
    from agent_mail.work.today import Obligations

    for awaited in store.raised_by(session.db, task.id, now):
        if isinstance(awaited, Task):
            is_owed = names.is_person(awaited.assignee) and awaited.state in ("offered", "working")
        else:
            today = Obligations(session, now)
            climb = today.of(awaited)
            is_owed = climb.at_person and today.last_word(climb).is_unanswered
        if is_owed:
            return True
    return False


def _was_refused(task: Task) -> bool:
    return task.state == "offered" and task.refusals > 0


class Queue:
    """Inside one transaction."""

    def __init__(self, session: Session, agent: str, now: int) -> None:
        self._session = session
        self._now = now
        self.tasks = store.open_tasks(session.db, now, agent)
        self.takes_pool = conversations.takes_pool(session.db, agent)

    @cached_property
    def _in_hand(self) -> list[Task]:
        working = [task for task in self.tasks if task.state == "working"]
        return [task for task in working if not waits_for_person(self._session, task, self._now)]

    def ahead_of(self, offered: Task) -> list[Task]:
        """What an offered task must wait for. One whose claim was refused comes before all that has not begun."""
        db, now = self._session.db, self._now
        if _was_refused(offered):
            return jobs.ahead_of(db, offered, self._in_hand, now)
        ahead = jobs.ahead_of(db, offered, [*self._in_hand, *filter(_was_refused, self.tasks)], now)
        if ahead or offered.job:
            return ahead
        in_line = [task for task in self.tasks if task.state == "offered" and task.job is None]
        oldest = min([offered, *in_line], key=lambda task: task.created)
        return [] if oldest is offered else [oldest]
