"""When each open task comes back. It is moving, or waits behind something that is, or is on its way to a person.

Whatever waits has something open to wait for. If such waits form a ring, nobody in it may rely on the others.
"""

from __future__ import annotations

from agent_mail.base import names, times
from agent_mail.base.text import one_line
from agent_mail.mail import messages, visibility
from agent_mail.team import conversations, states
from agent_mail.team.agents import Pauses
from agent_mail.work import jobs, store
from agent_mail.work.ladder import THE_PERSON, Start
from agent_mail.work.obligations import Question, Task
from agent_mail.work.queue import Queue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from agent_mail.base.session import Session
    from agent_mail.team.states import Verdict
    from agent_mail.work.obligations import Obligation


REMINDERS = 3
# In a task's own intervals. With the usual ones that is an hour.
SILENT_INTERVALS = 4


class Rings:
    """`waits_on` gives what each thing waits for. A long chain is walked once, however many of its links ask."""

    def __init__(self, waits_on: Callable[[str], Sequence[str]]) -> None:
        self._waits_on = waits_on
        self._clear: set[str] = set()  # No ring lies ahead of these.

    def through(self, start: str, first_step: str) -> list[str]:
        """The shortest ring that leads from `start` through `first_step` and back; empty if there is none."""
        came_from, reached = {first_step: start}, [first_step]
        for each in reached:
            if each == start:
                ring = [came_from[start]]
                while ring[-1] != start:
                    ring.append(came_from[ring[-1]])
                return ring[::-1]
            for following in self._waits_on(each):
                if following not in came_from:
                    came_from[following] = each
                    reached.append(following)
        return []

    def lie_ahead_of(self, start: str) -> bool:
        path = {start: iter(self._waits_on(start))}
        while path:
            last = next(reversed(path))
            following = next(path[last], None)
            if following is None:
                self._clear.add(last)
                del path[last]
            elif following in path:
                return True
            elif following not in self._clear:
                path[following] = iter(self._waits_on(following))
        return False

    def around(self, start: str) -> list[str]:
        """A ring that `start` is part of; empty if there is none."""
        if self.lie_ahead_of(start):
            for first_step in self._waits_on(start):
                if ring := self.through(start, first_step):
                    return ring
        return []


class Reminder:
    """A knock on the agent whose turn it is, before anyone else is troubled. A retry uses up no reminder."""

    def __init__(self, agent: str, at: int, is_retry: bool) -> None:
        self.agent = agent
        self.at = at
        self.is_retry = is_retry


class Stall:
    """From `at` on the work lies still, unless its agent stirs. `start` is when others hear of it."""

    def __init__(self, at: int, start: Start, reminder: Reminder | None = None) -> None:
        self.at = at
        self.start = start
        self.reminder = reminder

    @property
    def needs_person(self) -> bool:
        return self.start.rung == THE_PERSON


def _retry(verdict: Verdict) -> Reminder | None:
    """It is due at once. The hook that wakes the agent holds it for as long as it would hold mail."""
    return None if verdict.failed_at is None else Reminder(verdict.agent, verdict.failed_at, is_retry=True)


def _in_words(ring: list[str]) -> str:
    return " -> ".join(each[:8] for each in [*ring, ring[0]])


def _why(verdict: Verdict) -> str:
    return f"has stalled: {verdict.why}"


def of_turn(obligation: Obligation, verdict: Verdict) -> Stall | None:
    """For any open work whose turn is this agent's: a prompt that it sits at, or requests that fail."""
    if not verdict.state.needs_person:
        return None
    if verdict.state.may_pass:
        at = max(verdict.since, obligation.asked) + obligation.halted_interval
        return Stall(at, Start(at + REMINDERS * obligation.halted_interval, True, _why(verdict)), _retry(verdict))
    at = max(verdict.since + obligation.halted_interval, obligation.asked)
    return Stall(at, Start(at, True, _why(verdict), THE_PERSON), _retry(verdict))


def of_absent_assigner(task: Obligation, verdict: Verdict) -> Stall:
    """A report that nobody is there to read. It climbs as it would anyway, but says why."""
    why = f"waits for its assigner {verdict.agent}, who {verdict.state.reason}"
    return Stall(max(verdict.since, task.asked), Start(task.asked, why=why))


def _after_reminders(task: Task, at: int, verdict: Verdict) -> Stall:
    """Reminders that nobody takes pass all the same, so an agent that cannot be woken delays nothing."""
    left = max(REMINDERS - task.reminders, 0)
    reminder = Reminder(verdict.agent, at, is_retry=False) if left else None
    return Stall(at, Start(at + left * task.halted_interval, True, _why(verdict)), reminder)


def of_task(task: Task, verdict: Verdict, waits_on_own: bool) -> Stall | None:
    """For a task in `working`. With `waits_on_own`, its assignee has asked or assigned something that is open."""
    since = max(verdict.since, task.asked, task.stall_from)
    silent_at = since + SILENT_INTERVALS * task.interval
    if verdict.is_gone:
        return Stall(since, Start(since, True, "has lost its assignee"))
    if stall := of_turn(task, verdict):
        return stall
    if verdict.name == "interrupted":
        return Stall(silent_at, Start(silent_at, True, _why(verdict), THE_PERSON))
    if waits_on_own and verdict.name != "busy":
        return None
    if verdict.name == "idle":
        return _after_reminders(task, since + task.halted_interval, verdict)
    if not verdict.state.has_hooks and task.due:
        return None  # Nothing can show that it is at work, so the assigner's own limit is the only one.
    return _after_reminders(task, silent_at, verdict)


class Stalls:
    """Inside one transaction. It looks each thing up once."""

    has_strict_queues = False

    def __init__(self, session: Session, now: int) -> None:
        self._session = session
        self._db = session.db
        self._now = now
        self._stored: dict[str, Obligation | None] = {}
        self._verdicts: dict[str, Verdict] = {}
        self._working: dict[str, list[Task]] = {}
        self._queues: dict[str, Queue | None] = {}
        self._awaited: dict[str, list[str]] = {}
        self._stalls: dict[str, Stall | None] = {}
        self._held_up: set[str] | None = None
        self._busy: set[str] | None = None
        self._all_waits = Rings(self._waits_on)
        self.fixed_waits = Rings(self._cannot_move_before)

    def remember(self, found: Iterable[Obligation]) -> None:
        self._stored.update((each.id, each) for each in found)

    def stored(self, obligation_id: str) -> Obligation | None:
        if obligation_id not in self._stored:
            self._stored[obligation_id] = store.get(self._db, obligation_id, self._now)
        return self._stored[obligation_id]

    def verdict(self, agent: str) -> Verdict:
        if agent not in self._verdicts:
            self._verdicts[agent] = states.verdict(self._session, agent, self._now)
        return self._verdicts[agent]

    def is_held_up(self, agent: str) -> bool:
        if self._held_up is None:
            self._held_up = conversations.held_up(self._session.db)
        return agent in self._held_up

    def _in_working(self, agent: str) -> list[Task]:
        if agent not in self._working:
            self._working[agent] = store.in_working(self._db, self._now, agent)
            self.remember(self._working[agent])
        return self._working[agent]

    def _queue(self, agent: str) -> Queue | None:
        """Of an agent under `run`."""
        if agent not in self._queues:
            self._queues[agent] = None
            if conversations.is_in_run(self._db, agent):
                self._queues[agent] = Queue(self._session, agent, self._now, self.has_strict_queues)
        return self._queues[agent]

    def _awaited_by(self, agent: str) -> list[str]:
        """Its open tasks and questions. One that blocks nothing is no reason to stop."""
        if agent not in self._awaited:
            own = store.sent_by(self._db, self._now, agent)
            self.remember(own)
            self._awaited[agent] = [each.id for each in own if each.blocks != "none" and not self.rests(each)]
        return self._awaited[agent]

    def _is_for_another_job(self, awaited_id: str, task: Task) -> bool:
        awaited = self.stored(awaited_id)
        if isinstance(awaited, Task):
            return awaited.job not in (None, task.job_id)
        found = messages.job_and_task(self._db, awaited_id)
        return found is not None and found[0] != task.job_id

    def _awaited_for(self, task: Task) -> list[str]:
        """Under `run`, what one job waits for is no excuse for another."""
        awaited = self._awaited_by(task.assignee)
        if not (awaited and self._queue(task.assignee)):
            return awaited
        return [each for each in awaited if not self._is_for_another_job(each, task)]

    def rests(self, obligation: Obligation) -> bool:
        return isinstance(obligation, Task) and jobs.rests_with_job(self._db, obligation, self._now)

    def _parts_of(self, task: Task) -> list[str]:
        return [part.id for part in jobs.unfinished_parts(self._db, task.id, self._now)]

    def _queued_behind(self, task: Task) -> list[Task]:
        if queue := self._queue(task.assignee):
            return queue.ahead_of(task)
        return jobs.ahead_of(self._db, task, self._in_working(task.assignee), self._now)

    def _obstacle(self, task: Task) -> Obligation | None:
        """What a blocked task is still blocked on."""
        other = self.stored(task.blocked_on) if task.state == "blocked" and task.blocked_on else None
        is_done = isinstance(other, Task) and other.state == "done"
        return other if other and other.is_open and not is_done else None

    def _cannot_move_before(self, task_id: str) -> list[str]:
        task = self.stored(task_id)
        if not (isinstance(task, Task) and task.is_open):
            return []
        if task.state == "waiting":
            needed = (self.stored(each) for each in task.prerequisites)
            return [each.id for each in needed if isinstance(each, Task) and not task.is_free_of(each)]
        obstacle = self._obstacle(task)
        return ([obstacle.id] if obstacle else []) + self._parts_of(task)

    def _waits_on(self, task_id: str) -> list[str]:
        task = self.stored(task_id)
        if isinstance(task, Task) and task.is_open and task.state == "working":
            return self._awaited_for(task) + self._parts_of(task)
        if isinstance(task, Task) and task.is_open and task.state == "offered":
            return [each.id for each in self._queued_behind(task)]
        return self._cannot_move_before(task_id)

    def _waits_on_own(self, task: Task) -> bool:
        awaited = self._waits_on(task.id)
        if not (awaited and self._all_waits.lie_ahead_of(task.id)):
            return bool(awaited)
        return any(not self._all_waits.through(task.id, each) for each in awaited)

    def ring_of(self, task: Task) -> list[str]:
        return self._all_waits.around(task.id)

    def _verdict_for(self, task: Task) -> Verdict:
        """Once its reminders are used up, turns for other jobs are no sign that it moves."""
        verdict = self.verdict(task.assignee)
        if task.reminders >= REMINDERS and verdict.name in ("idle", "busy", "background"):
            ended = conversations.last_turn_ended(self._db, task.assignee, task.job_id)
            if ended and self._queue(task.assignee):
                return states.Verdict(task.assignee, "idle", ended)
        return verdict

    def _of_working(self, task: Task) -> Stall | None:
        """No reminder can help in a ring of a job's tasks, since `run` gives an agent one at a time."""
        verdict, waits_on_own = self._verdict_for(task), self._waits_on_own(task)
        stall = of_task(task, verdict, waits_on_own)
        is_in_job = task.job is not None or bool(self._parts_of(task))
        if stall and is_in_job and verdict.name == "idle" and (ring := self.ring_of(task)):
            return Stall(stall.at, Start(stall.at, True, f"is in a deadlock: {_in_words(ring)}"))
        return stall

    def _of_claim(self, task: Task) -> Stall | None:
        """A check has a time limit, and `run` asks the person for all else that it waits for."""
        if jobs.has_live_checker(self._session, task, self._now):
            return None
        verdict = self.verdict(task.assignee)
        since = max(verdict.since if verdict.is_gone else 0, task.asked)
        return Stall(since, Start(since, True, "was reported done, but no `run` is there to check and land it"))

    def _has_the_turn(self, obligation: Obligation) -> bool:
        """Whether its first rung is the one who must act next."""
        if not isinstance(obligation, Task):
            return isinstance(obligation, Question)
        if obligation.state == "offered":
            return not (obligation.is_pool or self._queued_behind(obligation))
        if obligation.state == "waiting":
            return obligation.blocked_on is not None
        return self._obstacle(obligation) is None

    def _find(self, obligation: Obligation) -> Stall | None:
        if not obligation.is_open or self.rests(obligation):
            return None
        if isinstance(obligation, Task) and obligation.state == "working":
            return self._of_working(obligation)
        if isinstance(obligation, Task) and obligation.state == "checking":
            return self._of_claim(obligation)
        is_reported = isinstance(obligation, Task) and obligation.state in ("blocked", "declined", "done")
        may_have_stopped = self.is_held_up(obligation.recipient) or (
            is_reported and not names.is_person(obligation.recipient)
        )
        if may_have_stopped and self._has_the_turn(obligation):
            verdict = self.verdict(obligation.recipient)
            if is_reported and verdict.is_gone:
                return of_absent_assigner(obligation, verdict)
            return of_turn(obligation, verdict)
        return None

    def of(self, obligation: Obligation) -> Stall | None:
        """How it will stall, or has, if the agent whose turn it is does nothing more."""
        if obligation.id not in self._stalls:
            self._stalls[obligation.id] = self._find(obligation)
        return self._stalls[obligation.id]

    def _work_ahead(self, task: Task) -> list[Task]:
        """The tasks in `working` that it is queued behind or blocked on."""
        if task.state == "offered":
            return self._queued_behind(task)
        obstacle = self._obstacle(task)
        if not (isinstance(obstacle, Task) and obstacle.state == "working"):
            return []
        is_paused = Pauses(self._db).since(obstacle.assignee) is not None
        return [] if is_paused else [obstacle]

    def ahead_of(self, task: Obligation) -> Stall | None:
        """The stall of the work that it waits behind, as this task's own."""
        if not isinstance(task, Task):
            return None
        for ahead in self._work_ahead(task):
            if stall := self.of(ahead):
                why = f"waits behind {ahead.id[:8]}, which {stall.start.why}"
                start = Start(max(stall.start.at, task.asked), True, why, stall.start.rung)
                return Stall(max(stall.at, task.asked), start)
        return None

    def excused_from(self, task: Task) -> set[str]:
        """Nobody at work is knocked for an offered task, except an assigner who must hear of its trouble."""
        if task.state != "offered" or task.is_pool:
            return set()
        if self._busy is None:
            self._busy = {agent for agent in store.busy(self._db) if not names.is_person(agent)}
        is_overdue = task.due is not None and task.due <= self._now
        if is_overdue or self._in_working(task.assignee):
            return self._busy - {task.sender}
        return self._busy

    def _freed_at(self, task: Task, blocked_on: str) -> int:
        other = self.stored(blocked_on)
        if isinstance(other, Task) and other.state == "done":
            return other.asked
        return min(times.parse(other and other.resolved_at) or task.asked, self._now)

    def _will_get(self, agent: str, task: Task) -> bool:
        queue = self._queue(agent)
        if queue is None or (task.is_pool and not queue.takes_pool) or Pauses(self._db).since(agent) is not None:
            return False
        if queue.ahead_of(task):
            return True
        if self.is_held_up(agent) or not self._session.watches(agent, self._now).living:
            return False
        return self.verdict(agent).shown in ("idle", "queued", "busy", "background", "checking")

    def _waits_for_turn(self, task: Task) -> bool:
        """`run` gives it to one who has yet to read it, after a turn or a check, each of which has a time limit."""
        if not (task.is_pool or self._queue(task.assignee)):
            return False
        unread = [each for each in messages.deliveries(self._db, task.id, self._now) if each["is_unread"]]
        return any(self._will_get(each["recipient"], task) for each in unread)

    def _only_waits_in_line(self, task: Task) -> bool:
        """The trouble of the job ahead is told once, and not for each job in the queue."""
        return task.state == "offered" and task.job is None and self._queue(task.assignee) is not None

    def _named(self, task: Task, needed_id: str) -> str:
        needed = self.stored(needed_id)
        if isinstance(needed, Task) and visibility.may_pass_on(task, [needed.sender, needed.assignee]):
            return f"'{one_line(needed.subject, 60)}' ({needed_id[:8]})"
        return needed_id[:8]

    def _by_state(self, task: Task) -> Start | None:
        if task.state in ("working", "checking") or self.rests(task):
            return None
        if task.state == "offered":
            is_queued = self._queued_behind(task) or self._waits_for_turn(task)
            return None if is_queued else Start(task.asked, why="has not been taken")
        if task.state == "waiting" and task.blocked_on:
            return Start(task.asked, True, f"cannot start: {self._named(task, task.blocked_on)} fell through")
        if task.state != "waiting" and not task.blocked_on:
            return Start(task.asked)
        if ring := self.fixed_waits.around(task.id):
            return Start(task.asked, True, f"waits for itself: {_in_words(ring)}")
        if task.blocked_on and self._obstacle(task) is None:
            freed_at = max(self._freed_at(task, task.blocked_on), task.asked)
            return Start(freed_at, why=f"is still blocked, though {task.blocked_on[:8]} is settled")
        if (obstacle := self._obstacle(task)) and obstacle.blocks == "none":
            # Such a question climbs more slowly than a task may take to reach a person.
            return Start(task.asked, why=f"is blocked on {obstacle.id[:8]}, which was asked as blocking nothing")
        return None

    def starts(self, task: Task, assigners_rung: int, is_paused: bool) -> list[Start]:
        """All that brings the task back, or will, with the cause that says most first.

        A pause explains why an agent does nothing, but not why a task cannot start.
        """
        if is_paused:
            own = None if task.state == "offered" else self._by_state(task)
            return [own] if own else []
        found = []
        if stall := self.of(task):
            is_assigners = task.state in ("working", "offered") and not stall.needs_person
            found.append(Start(stall.start.at, True, stall.start.why, assigners_rung) if is_assigners else stall.start)
        elif (ahead := self.ahead_of(task)) and not (ahead.needs_person or self._only_waits_in_line(task)):
            # Where a person must mend the work ahead, one alert is enough.
            found.append(Start(ahead.start.at, True, ahead.start.why, assigners_rung))
        if task.due and task.state != "done":
            found.append(Start(max(task.due, task.asked), True, "is overdue", assigners_rung))
        if own := self._by_state(task):
            found.append(own)
        return found
