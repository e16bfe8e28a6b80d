"""Which of its mail an agent under `run` gets in a turn. A turn is for one job, and for at most one task in it.

Mail of no job comes with any turn. An offered task, with its thread, waits until the agent is free for it.
"""

from __future__ import annotations

from agent_mail.base import names
from agent_mail.mail import messages
from agent_mail.team import conversations, states
from agent_mail.work import store
from agent_mail.work.queue import Queue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.session import Session
    from agent_mail.work.obligations import Task

    Focus = tuple[str, str]  # A job and a task, each empty if there is none.

_BEGUN = ("working", "blocked")


class Desk:
    """The tasks that one agent has or may take, inside one transaction."""

    def __init__(self, session: Session, agent: str, now: int) -> None:
        self._session = session
        self._db = db = session.db
        self._agent = agent
        self._now = now
        self._queue = Queue(session, agent, now)
        pool = [task for task in store.open_tasks(db, now, f"{names.project_of(agent)}:*") if task.sender != agent]
        given = self._queue.tasks + pool
        self._own = {task.id: task for task in given if task.state in ("waiting", "offered", *_BEGUN)}
        self._in_other_turns = {
            task: other for other, task in conversations.tasks_in_turns(db).items() if other != agent
        }
        self.unread = messages.unread_of_jobs(db, agent)

    def _must_wait(self, task: Task) -> bool:
        other = self._in_other_turns.get(task.id)
        if other and states.has_turn(self._session, other, self._now):
            return True  # It has just been moved here, or another member of the pool is looking at it.
        if task.state != "offered":
            return task.state == "waiting"
        if task.is_pool and not self._queue.takes_pool:
            return True
        return bool(self._queue.ahead_of(task))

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
