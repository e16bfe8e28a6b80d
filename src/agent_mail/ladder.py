"""Who holds a question and which knock is due: a pure function of the stored facts and `now`.

Whether anything was read, acked or replied to is no input to a rung's schedule.
"""

from __future__ import annotations

from agent_mail.names import OPERATOR, is_person

# A rung has three returns; the fourth interval reaches the next one.
INTERVALS_PER_RUNG = 4
BLOCKS = ("halted", "degraded", "none")


class Escalation:
    """A move by hand to rung number `rung`. `passed` means that the rung below handed it on."""

    def __init__(self, rung: int, at: int, agent: str, passed: bool, note: str | None) -> None:
        self.rung = rung
        self.at = at
        self.agent = agent
        self.passed = passed
        self.note = note


class Question:
    def __init__(
        self,
        id: str,
        sender: str,
        recipient: str,
        subject: str,
        blocks: str,
        default_action: str | None,
        delegate: str | None,
        created: str,
        asked: int,
        interval: int,
        resolved_by: str | None = None,
        resolved_at: str | None = None,
    ) -> None:
        self.id = id
        self.sender = sender
        self.recipient = recipient
        self.subject = subject
        self.blocks = blocks
        self.default_action = default_action
        self.delegate = delegate
        self.created = created
        self.asked = asked
        self.interval = interval
        self.resolved_by = resolved_by
        self.resolved_at = resolved_at
        self.escalations: list[Escalation] = []


def chain(agent: str, coordinators: dict[str, str]) -> list[str]:
    """The agent, its coordinator, that one's coordinator, and so on."""
    found = [agent]
    while found[-1] in coordinators and coordinators[found[-1]] not in found:
        found.append(coordinators[found[-1]])
    return found


def rungs(recipient: str, coordinators: dict[str, str]) -> list[str]:
    ladder = []
    for agent in chain(recipient, coordinators):
        ladder.append(agent)
        if is_person(agent):
            return ladder
    return [*ladder, OPERATOR]


def default_delegate(asker: str, recipient: str, coordinators: dict[str, str]) -> str | None:
    return next((agent for agent in chain(asker, coordinators)[1:] if agent != recipient), None)


def _ticks(first: int, interval: int, now: int) -> tuple[int | None, int]:
    """Of first, first + interval, ...: the last that has come, and the next."""
    if now < first:
        return None, first
    last = now - (now - first) % interval
    return last, last + interval


class Standing:
    """Where a question stands at `now`, under today's coordinators."""

    def __init__(self, question: Question, coordinators: dict[str, str], now: int) -> None:
        self.question = question
        self.now = now
        self.ladder = rungs(question.recipient, coordinators)
        self.reached = [question.asked]
        for rung in range(1, len(self.ladder)):
            by_hand = [step.at for step in question.escalations if step.rung >= rung]
            self.reached.append(min([self.reached[-1] + INTERVALS_PER_RUNG * question.interval, *by_hand]))
        self.holders = self.ladder[: 1 + sum(at <= now for at in self.reached[1:])]

    @property
    def at_person(self) -> bool:
        return len(self.holders) == len(self.ladder)

    @property
    def returns(self) -> int:
        return max(self.now - self.question.asked, 0) // self.question.interval

    @property
    def next_return(self) -> int | None:
        coming = [self._rung_ticks(agent)[1] for agent in self.ladder]
        return min((at for at in coming if at is not None), default=None)

    def askers(self) -> list[str]:
        return _distinct(self.question.sender, self.question.delegate)

    def may_resolve(self) -> list[str]:
        return _distinct(*self.askers(), self.ladder[-1] if self.at_person else None)

    def may_escalate(self) -> list[str]:
        return _distinct(*self.askers(), self.holders[-1])

    def _rung_ticks(self, agent: str) -> tuple[int | None, int | None]:
        """The agent's last and next knock as a rung."""
        question = self.question
        if agent not in self.ladder or any(s.passed and s.agent == agent for s in question.escalations):
            return None, None
        rung = self.ladder.index(agent)
        first = self.reached[rung] if rung else question.asked + question.interval
        if is_person(agent):
            return (first, None) if first <= self.now else (None, first)
        return _ticks(first, question.interval, self.now)

    def _confirm_ticks(self, agent: str, replied: int | None) -> tuple[int | None, int | None]:
        """The agent's last and next reminder to resolve. They fall on the recipient's intervals."""
        question = self.question
        if replied is None or agent not in self.askers():
            return None, None
        first = _ticks(question.asked, question.interval, max(replied, question.asked))[1]
        if agent != question.sender:
            if len(self.ladder) == 1:
                return None, None
            first = max(first, _ticks(question.asked, question.interval, self.reached[1] - 1)[1])
        return _ticks(first, question.interval, self.now)

    def knock(
        self, agent: str, taken: int, taken_as_rung: bool, replied: int | None
    ) -> tuple[tuple[str, int] | None, int | None]:
        """The one knock that waits for `agent`, as (type, due), and when the next falls due.

        `taken` is the due time of the last knock it took, and `replied` the time of a rung's reply
        that is still the last word.
        """
        rung_due, rung_next = self._rung_ticks(agent)
        confirm_due, confirm_next = self._confirm_ticks(agent, replied)
        kind = "return" if agent == self.question.recipient else "escalation"
        if rung_due is not None and not taken_as_rung:
            return (kind, rung_due), rung_next
        if rung_due is not None and rung_next is not None:
            # A rung that may also close it gets one knock per interval: the more useful one.
            kind = kind if confirm_due is None else "confirm"
            return ((kind, rung_due) if rung_due > taken else None), rung_next
        coming = min((at for at in (rung_next, confirm_next) if at is not None), default=None)
        return (("confirm", confirm_due) if confirm_due and confirm_due > taken else None), coming


def _distinct(*agents: str | None) -> list[str]:
    return [agent for agent in dict.fromkeys(agents) if agent]
