"""Who holds a question or task, and which knock is due: a pure function of the stored facts and `now`.

Whether anything was read, acked or replied to is no input to a rung's schedule.
"""

from __future__ import annotations

from agent_mail.base.names import OPERATOR, is_person
from agent_mail.base.times import earliest
from agent_mail.mail.leases import KNOCK
from agent_mail.team.agents import chain
from agent_mail.work.obligations import Escalation, Obligation, Question, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from agent_mail.base.records import KnockType
    from agent_mail.work.stalls import Stall

    Ticks = tuple[int | None, int | None]  # Of a series of knocks: the last that has fallen due, and the next.

# A rung has three returns; the fourth interval reaches the next one.
INTERVALS_PER_RUNG = 4
THE_PERSON = -1  # As a rung's number: the last one.


class Start:
    """When the ladder begins, and at which `rung`. The first knock comes then if `at_once`, else one interval later.

    `why` is the trouble that brings a task back. It is empty where the task's state says all.
    """

    def __init__(self, at: int, why: str = "", *, at_once: bool = False, rung: int = 0) -> None:
        self.at = at
        self.why = why
        self.at_once = at_once
        self.rung = rung

    def first_knock(self, interval: int) -> int:
        return self.at if self.at_once else self.at + interval


class Knock:
    """It `is_news` if the agent cannot know of it yet. Then it is never held back to be merged with others."""

    reminder: Stall | None = None  # With that, it goes to the agent whose work has stalled, and not up the ladder.

    def __init__(self, climb: Climb, agent: str, kind: KnockType, due: int, is_news: bool = False) -> None:
        self.climb = climb
        self.obligation = climb.obligation
        self.agent = agent
        self.kind = kind
        self.due = due
        self.is_news = is_news
        self.item = KNOCK + self.obligation.id


def _ticks(first: int, interval: int | None, now: int) -> Ticks:
    """Of the knocks from `first` on. With no interval there is only that one."""
    if now < first:
        return None, first
    if interval is None:
        return first, None
    last = now - (now - first) % interval
    return last, last + interval


def rungs(recipient: str, coordinators: dict[str, str], left: Collection[str] = ()) -> list[str]:
    """Up to the first person, skipping those who have left."""
    ladder = []
    for agent in chain(recipient, coordinators):
        if agent not in left:
            ladder.append(agent)
            if is_person(agent):
                return ladder
    return [*ladder, OPERATOR]


def default_delegate(asker: str, recipient: str, coordinators: dict[str, str]) -> str | None:
    return next((agent for agent in chain(asker, coordinators)[1:] if agent != recipient), None)


class Climb:
    """Where a question or task stands at `now`, on today's `ladder`, which always ends at a person.

    Of several `starts`, each rung follows the one that reaches it first. `excused` agents are not knocked. `asker`
    is the sender, or its successor. Nothing climbs after `paused_at`.
    """

    def __init__(
        self,
        obligation: Obligation,
        ladder: list[str],
        now: int,
        *starts: Start,
        excused: Collection[str] = (),
        asker: str | None = None,
        paused_at: int | None = None,
    ) -> None:
        self.obligation = obligation
        self.ladder = ladder
        self.now = now
        self.asker = asker or obligation.sender
        self.is_paused = paused_at is not None
        self._excused = excused
        self._until = now if paused_at is None else min(now, paused_at)
        self._starts = starts
        self.escalations = self._current_escalations()
        self._reached = self._reach_rungs()
        self.holders = [agent for agent in ladder if self._holds(agent)]

    def _current_escalations(self) -> Sequence[Escalation]:
        """A task's trouble can come and go with no change of state. Moves from an earlier spell no longer count."""
        if isinstance(self.obligation, Question):
            return self.obligation.escalations
        began = earliest(*(start.at for start in self._starts))
        if began is None or began > self.now:
            return []
        return [step for step in self.obligation.escalations if step.at >= began]

    def _reach_rungs(self) -> dict[str, Start]:
        """How each rung is reached, where it ever is."""
        reached: dict[str, Start] = {}
        interval, below = self.obligation.interval, None
        for rung, agent in enumerate(self.ladder):
            ways = [start for start in self._starts if start.rung % len(self.ladder) == rung]
            if below:
                ways.append(Start(below.at + INTERVALS_PER_RUNG * interval, at_once=True))
                ways += [Start(self._dated(step), at_once=True) for step in self.escalations if step.rung >= rung]
            if ways:
                reached[agent] = below = min(ways, key=lambda start: start.first_knock(interval))
        return reached

    def _dated(self, step: Escalation) -> int:
        # A move dated in the future was made under a wrong clock, and has happened all the same.
        return step.at if step.at <= self.now else self.obligation.asked

    def _reach_time(self, agent: str) -> int | None:
        start = self._reached.get(agent)
        if start is None:
            return None
        if start.why and is_person(agent) and agent == self.asker:
            return start.first_knock(self.obligation.interval)  # Until then it is no trouble, and no news to them.
        return start.at

    def _holds(self, agent: str) -> bool:
        if isinstance(self.obligation, Question) and agent == self.ladder[0]:
            return True
        at = self._reach_time(agent)
        return at is not None and at <= self._until

    @property
    def person(self) -> str:
        return self.ladder[-1]

    @property
    def at_person(self) -> bool:
        return self.person in self.holders

    @property
    def reaches_person(self) -> int | None:
        """When it reached the person, or will if nothing happens. None if it is not on its way."""
        if self.is_paused and not self.at_person:
            return None
        return self._reach_time(self.person)

    @property
    def cause(self) -> Start | None:
        """The trouble that is bringing it back now."""
        interval = self.obligation.interval
        return next((each for each in self._starts if each.why and each.first_knock(interval) <= self._until), None)

    @property
    def age(self) -> int:
        return max(self.now - self.obligation.asked, 0)

    @property
    def returns(self) -> int:
        return self.age // self.obligation.interval

    @property
    def next_return(self) -> int | None:
        return earliest(*(coming for _, coming in map(self._rung_ticks, self.ladder)))

    def rung_of(self, agent: str) -> str:
        """The name under which the agent stands on this ladder. `human:operator` is whichever person is there."""
        is_own_question = isinstance(self.obligation, Question) and agent == self.asker
        if self.person == OPERATOR and is_person(agent) and not is_own_question:
            return OPERATOR
        return agent

    def is_rung(self, agent: str) -> bool:
        return self.rung_of(agent) in self.ladder

    def is_held_by(self, agent: str) -> bool:
        return self.rung_of(agent) in self.holders

    def is_among(self, agent: str, allowed: list[str]) -> bool:
        """Whether the agent is one of these. Any person counts as `human:operator`."""
        return agent in allowed or (is_person(agent) and OPERATOR in allowed)

    def askers(self) -> list[str]:
        return distinct(self.obligation.sender, self.asker, self.obligation.delegate)

    def may_resolve(self) -> list[str]:
        allowed, task = self.askers(), self.obligation
        if isinstance(task, Task) and task.state == "done":
            allowed.append(self.ladder[0])  # Its assigner, or if that has left, the next above.
        if self.at_person:
            allowed.append(self.person)
        if isinstance(task, Task) and task.assignee != task.sender:
            allowed = [agent for agent in allowed if agent != task.assignee]
        return distinct(*allowed)

    def may_escalate(self) -> list[str]:
        return distinct(*self.askers(), *self.holders[-1:], *self.may_step_aside())

    def may_step_aside(self) -> list[str]:
        """The rungs that it has climbed past, and that are still being knocked."""
        return [agent for agent in self.holders[:-1] if not self.has_passed(agent)]

    def has_passed(self, agent: str) -> bool:
        return any(step.passed and step.agent == agent for step in self.escalations)

    def _rung_ticks(self, agent: str) -> Ticks:
        """A rung is knocked when it is reached and at every interval after; a person only once."""
        if agent not in self._reached or agent in self._excused or self.has_passed(agent):
            return None, None
        if self.is_paused and not (agent == self.person and self.at_person):
            return None, None
        interval = self.obligation.interval
        return _ticks(self._reached[agent].first_knock(interval), None if is_person(agent) else interval, self.now)

    def _confirm_ticks(self, agent: str, replied: int | None) -> Ticks:
        """Reminders to resolve fall on the recipient's intervals. The delegate's begin with the first climb."""
        question, is_delegate = self.obligation, agent != self.asker
        if replied is None or agent not in self.askers() or (is_delegate and len(self.ladder) == 1):
            return None, None
        after = max(replied, question.asked)
        if is_delegate:
            after = max(after, self._reached[self.ladder[1]].at - 1)
        first = after - (after - question.asked) % question.interval + question.interval
        return _ticks(first, question.interval, self.now)

    def _kind_as_rung(self, agent: str) -> KnockType:
        obligation = self.obligation
        if isinstance(obligation, Task) and obligation.state == "done" and agent in self.may_resolve():
            return "confirm"
        return "return" if agent == obligation.recipient else "escalation"

    def knock(self, agent: str, taken: int, was_rung: bool, replied: int | None) -> tuple[Knock | None, int | None]:
        """The one knock that waits for the agent, and when the next falls due.

        `taken` is the due time of the last that it took, and `was_rung` whether it has taken any as a rung. `replied`
        is the time of a rung's answer that is still the last word.
        """
        if taken > self.now:
            taken, was_rung = 0, False  # Taken under a clock that was ahead, which must not silence it.
        (due, coming), (confirm_due, confirm_coming) = self._rung_ticks(agent), self._confirm_ticks(agent, replied)
        if due is not None:
            start, kind = self._reached[agent], self._kind_as_rung(agent)
            # A knock from before this rung was reached belongs to an earlier spell of trouble.
            has_heard = was_rung and taken >= start.first_knock(self.obligation.interval)
            if not has_heard:
                return Knock(self, agent, kind, due, is_news=kind == "escalation" or start.at_once), coming
            if coming is not None:
                # A rung that may also close it gets one knock per interval: the more useful one.
                knock = Knock(self, agent, kind if confirm_due is None else "confirm", due)
                return knock if due > taken else None, coming
        if confirm_due is not None and confirm_due > taken:
            return Knock(self, agent, "confirm", confirm_due), earliest(coming, confirm_coming)
        return None, earliest(coming, confirm_coming)


def distinct(*agents: str | None) -> list[str]:
    return [agent for agent in dict.fromkeys(agents) if agent]
