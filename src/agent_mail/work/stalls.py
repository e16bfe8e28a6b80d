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
from agent_mail.work.caching import remembered
from agent_mail.work.ladder import THE_PERSON, Start
from agent_mail.work.obligations import Task
from agent_mail.work.queue import Queue

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from agent_mail.base.session import Session
    from agent_mail.team.states import Verdict
    from agent_mail.work.obligations import Kind, Obligation

REMINDERS = 3
# In a task's own intervals. With the usual ones that is an hour.
SILENT_INTERVALS = 4


class Rings:
    """`waits_on` gives what each thing waits for.

    No ring lies ahead of what is in `clear`, so a long chain is walked once, however many of its links ask.
    """

    def __init__(self, waits_on: Callable[[str], Sequence[str]], clear: set[str]) -> None:
        self._waits_on = waits_on
        self._clear = clear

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


class Stall:
    """From `at` on the work lies still, unless its agent stirs. It goes up the ladder then, or else at `climbs_at`."""

    # Before anyone else is troubled, the agent whose turn it is may be knocked. A retry uses up no reminder.
    remind_at: int | None = None
    is_retry = False
    knocks_at_once = True

    def __init__(self, why: str, at: int, *, climbs_at: int | None = None, needs_person: bool = False) -> None:
        self.why = why
        self.at = at
        self.climbs_at = at if climbs_at is None else climbs_at
        self.needs_person = needs_person

    def start(self, rung: int = 0) -> Start:
        rung = THE_PERSON if self.needs_person else rung
        return Start(self.climbs_at, self.why, at_once=self.knocks_at_once, rung=rung)


def in_words(ring: list[str]) -> str:
    return " -> ".join(each[:8] for each in [*ring, ring[0]])


def _why(verdict: Verdict) -> str:
    return f"has stalled: {verdict.why}"


def of_turn(obligation: Obligation, verdict: Verdict) -> Stall | None:
    """For any open work whose turn is this agent's: a prompt that it sits at, or requests that fail."""
    if not verdict.state.needs_person:
        return None
    patience = obligation.halted_interval
    if verdict.state.may_pass:
        at = max(verdict.since, obligation.asked) + patience
        stall = Stall(_why(verdict), at, climbs_at=at + REMINDERS * patience)
    else:
        stall = Stall(_why(verdict), max(verdict.since + patience, obligation.asked), needs_person=True)
    # A retry is due at once. The hook that wakes the agent holds it for as long as it would hold mail.
    stall.remind_at, stall.is_retry = verdict.failed_at, True
    return stall


def of_absent_assigner(task: Obligation, verdict: Verdict) -> Stall:
    """A report that nobody is there to read. It climbs as it would anyway, but says why."""
    why = f"waits for its assigner {verdict.agent}, who {verdict.state.reason}"
    stall = Stall(why, max(verdict.since, task.asked), climbs_at=task.asked)
    stall.knocks_at_once = False
    return stall


def _after_reminders(task: Task, at: int, verdict: Verdict) -> Stall:
    """Reminders that nobody takes pass all the same, so an agent that cannot be woken delays nothing."""
    left = max(REMINDERS - task.reminders, 0)
    stall = Stall(_why(verdict), at, climbs_at=at + left * task.halted_interval)
    stall.remind_at = at if left else None
    return stall


def of_task(task: Task, verdict: Verdict, waits_on_own: bool) -> Stall | None:
    """For a task in `working`. With `waits_on_own`, its assignee has asked or assigned something that is open."""
    since = max(verdict.since, task.asked, task.stall_from)
    silent_at = since + SILENT_INTERVALS * task.interval
    if verdict.is_gone:
        return Stall("has lost its assignee", since)
    if stall := of_turn(task, verdict):
        return stall
    if verdict.name == "interrupted":
        return Stall(_why(verdict), silent_at, needs_person=True)
    if waits_on_own and verdict.name != "busy":
        return None
    if verdict.name == "idle":
        return _after_reminders(task, since + task.halted_interval, verdict)
    if not verdict.state.has_hooks and task.due:
        return None  # Nothing can show that it is at work, so the assigner's own limit is the only one.
    return _after_reminders(task, silent_at, verdict)


class Stalls:
    """Inside one transaction. It looks each thing up once."""

    def __init__(self, session: Session, now: int, strict_queues: bool = False) -> None:
        self._session = session
        self._db = session.db
        self._now = now
        self._strict_queues = strict_queues
        self._stored: dict[str, Obligation | None] = {}
        self._stalls: dict[str, Stall | None] = {}
        self._clear_of_any_ring: set[str] = set()
        self._clear_of_fixed_rings: set[str] = set()

    @remembered
    def verdict(self, agent: str) -> Verdict:
        return states.verdict(self._session, agent, self._now)

    @remembered
    def held_up(self) -> set[str]:
        return conversations.held_up(self._db)

    @remembered
    def _at_work(self) -> set[str]:
        return {agent for agent in store.busy(self._db) if not names.is_person(agent)}

    @remembered
    def _in_working(self, agent: str) -> list[Task]:
        return self.remember(store.in_working(self._db, self._now, agent))

    @property
    def _all_waits(self) -> Rings:
        return Rings(self._waits_on, self._clear_of_any_ring)

    @property
    def fixed_waits(self) -> Rings:
        return Rings(self._cannot_move_before, self._clear_of_fixed_rings)

    def remember(self, found: list[Kind]) -> list[Kind]:
        self._stored.update((each.id, each) for each in found)
        return found

    def stored(self, obligation_id: str) -> Obligation | None:
        if obligation_id not in self._stored:
            self._stored[obligation_id] = store.get(self._db, obligation_id, self._now)
        return self._stored[obligation_id]

    @remembered
    def _queue(self, agent: str) -> Queue | None:
        is_in_run = conversations.is_in_run(self._db, agent)
        return Queue(self._session, agent, self._now, self._strict_queues) if is_in_run else None

    @remembered
    def _awaited_by(self, agent: str) -> list[Obligation]:
        """Its open tasks and questions. One that blocks nothing is no reason to stop."""
        own = self.remember(store.sent_by(self._db, self._now, agent))
        return [each for each in own if each.blocks != "none" and not self.rests(each)]

    def _awaited_for(self, task: Task) -> list[str]:
        return [each.id for each in self._awaited_by(task.assignee) if jobs.may_wait_for(self._db, task, each)]

    def rests(self, obligation: Obligation) -> bool:
        return jobs.rests_with_job(self._db, obligation, self._now)

    def _parts_of(self, task: Task) -> list[str]:
        return [part.id for part in jobs.unfinished_parts(self._db, task.id, self._now)]

    def queued_behind(self, task: Task) -> list[Task]:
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
        if not (isinstance(task, Task) and task.is_open):
            return []
        if task.state == "working":
            return self._awaited_for(task) + self._parts_of(task)
        if task.state == "offered":
            return [each.id for each in self.queued_behind(task)]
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
            return Stall(f"is in a deadlock: {in_words(ring)}", stall.at)
        failing = None if verdict.is_gone else self._of_failing_job(task)
        if failing and (stall is None or failing.climbs_at < stall.climbs_at):
            return failing
        return stall

    def _of_failing_job(self, task: Task) -> Stall | None:
        """The agent's good turns for other jobs are no sign that this one moves."""
        failing = jobs.failing_mail(self._db, task.assignee, task.job_id)
        if not failing:
            return None
        why = f"has stalled: the turns of {task.assignee} for it keep failing"
        at = max(failing[0]["since"], task.asked) + task.halted_interval
        return Stall(why, at, climbs_at=at + REMINDERS * task.halted_interval)

    def _of_claim(self, task: Task) -> Stall | None:
        """A check has a time limit, and `run` asks the person for all else that it waits for."""
        if jobs.has_live_checker(self._session, task, self._now):
            return None
        verdict = self.verdict(task.assignee)
        since = max(verdict.since if verdict.is_gone else 0, task.asked)
        return Stall("was reported done, but no `run` is there to check and land it", since)

    def _has_the_turn(self, obligation: Obligation) -> bool:
        """Whether its first rung is the one who must act next."""
        if not isinstance(obligation, Task):
            return True
        if obligation.state == "offered":
            return not (obligation.is_pool or self.queued_behind(obligation))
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
        agent = obligation.recipient
        is_reported = isinstance(obligation, Task) and obligation.state in ("blocked", "declined", "done")
        may_have_stopped = agent in self.held_up() or (is_reported and not names.is_person(agent))
        if not (may_have_stopped and self._has_the_turn(obligation)):
            return None
        if is_reported and self.verdict(agent).is_gone:
            return of_absent_assigner(obligation, self.verdict(agent))
        return of_turn(obligation, self.verdict(agent))

    def of(self, obligation: Obligation) -> Stall | None:
        """How it will stall, or has, if the agent whose turn it is does nothing more."""
        if obligation.id not in self._stalls:
            self._stalls[obligation.id] = self._find(obligation)
        return self._stalls[obligation.id]

    def _work_ahead(self, task: Task) -> list[Task]:
        """The tasks in `working` that it is queued behind or blocked on."""
        if task.state == "offered":
            return self.queued_behind(task)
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
                why = f"waits behind {ahead.id[:8]}, which {stall.why}"
                at, climbs_at = max(stall.at, task.asked), max(stall.climbs_at, task.asked)
                return Stall(why, at, climbs_at=climbs_at, needs_person=stall.needs_person)
        return None

    def excused_from(self, task: Task) -> set[str]:
        """Nobody at work is knocked for an offered task, except an assigner who must hear of its trouble."""
        if task.state != "offered" or task.is_pool:
            return set()
        is_overdue = task.due is not None and task.due <= self._now
        if is_overdue or self._in_working(task.assignee):
            return self._at_work() - {task.sender}
        return self._at_work()

    def _will_get(self, agent: str, task: Task) -> bool:
        queue = self._queue(agent)
        if queue is None or (task.is_pool and not queue.takes_pool) or Pauses(self._db).since(agent) is not None:
            return False
        if queue.ahead_of(task):
            return True
        if agent in self.held_up() or not self._session.watches(agent, self._now).living:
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
            is_queued = self.queued_behind(task) or self._waits_for_turn(task)
            return None if is_queued else Start(task.asked, "has not been taken")
        if task.state == "waiting" and task.blocked_on:
            return Start(task.asked, f"cannot start: {self._named(task, task.blocked_on)} fell through", at_once=True)
        if task.state != "waiting" and not task.blocked_on:
            return Start(task.asked)
        if ring := self.fixed_waits.around(task.id):
            return Start(task.asked, f"waits for itself: {in_words(ring)}", at_once=True)
        return self._of_blocked(task, task.blocked_on) if task.blocked_on else None

    def _of_blocked(self, task: Task, blocked_on: str) -> Start | None:
        if obstacle := self._obstacle(task):
            # Such a question climbs more slowly than a task may take to reach a person.
            why = f"is blocked on {blocked_on[:8]}, which was asked as blocking nothing"
            return Start(task.asked, why) if obstacle.blocks == "none" else None
        other = self.stored(blocked_on)
        if isinstance(other, Task) and other.state == "done":
            freed_at = other.asked
        else:
            freed_at = min(times.parse(other and other.resolved_at) or task.asked, self._now)
        return Start(max(freed_at, task.asked), f"is still blocked, though {blocked_on[:8]} is settled")

    def starts(self, task: Task, assigners_rung: int, is_paused: bool) -> list[Start]:
        """All that brings the task back, or will, with the cause that says most first.

        A pause explains why an agent does nothing, but not why a task cannot start.
        """
        own = self._by_state(task)
        if is_paused:
            return [own] if own and task.state != "offered" else []
        found = []
        if stall := self.of(task):
            found.append(stall.start(assigners_rung))
        elif (ahead := self.ahead_of(task)) and not (ahead.needs_person or self._only_waits_in_line(task)):
            found.append(ahead.start(assigners_rung))  # Where a person must mend the work ahead, one alert is enough.
        if task.due and task.state != "done":
            found.append(Start(max(task.due, task.asked), "is overdue", at_once=True, rung=assigners_rung))
        return [*found, own] if own else found
