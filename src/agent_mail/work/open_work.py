"""Questions and tasks as they stand now: the stored facts, put through the ladder."""

from __future__ import annotations

from agent_mail.base import names, times
from agent_mail.base.errors import MailError
from agent_mail.base.session import Session, Step
from agent_mail.mail import leases, messages, visibility
from agent_mail.team import agents, events
from agent_mail.team.agents import Pauses
from agent_mail.work import ladder, store
from agent_mail.work.caching import remembered
from agent_mail.work.ladder import Climb, Knock, Start
from agent_mail.work.obligations import Obligation, Question, Task
from agent_mail.work.queue import Queue
from agent_mail.work.stalls import Rings, Stalls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


# Nothing rings when an assignee is killed, so a watch that could be knocked for that looks this often.
LOOK_AGAIN = 2 * times.SECOND


class LastWord:
    """Where the exchange under a question stands. With neither set, it is a rung's turn to answer."""

    def __init__(self, answered_at: int | None = None, asked_back: bool = False, sender: str = "") -> None:
        self.answered_at = answered_at
        self.asked_back = asked_back
        self.sender = sender

    @property
    def is_unanswered(self) -> bool:
        return self.answered_at is None and not self.asked_back


class Trouble:
    """Why open work is not moving, and since when. It `is_stall` if its agent has stopped."""

    def __init__(self, why: str, since: int, is_stall: bool) -> None:
        self.why = why
        self.since = since
        self.is_stall = is_stall


class OpenWork:
    """Inside one transaction. It remembers what it has looked up, so make a new one after a change."""

    def __init__(self, session: Session, now: int, strict_queues: bool = False) -> None:
        self._session = session
        self.db = session.db
        self.now = now
        self.coordinators = agents.coordinators(session.db)
        self.pauses = Pauses(session.db)
        self.stalls = Stalls(session, now, strict_queues)
        self._left = agents.left(session.db)
        self._climbs: dict[str, Climb] = {}
        self._open_above: dict[str, tuple[str, str | None] | None] = {}

    def queue(self, agent: str) -> Queue:
        return Queue(self._session, agent, self.now)

    def rungs(self, recipient: str) -> list[str]:
        return ladder.rungs(recipient, self.coordinators, self._left)

    def _asker(self, question: Obligation) -> str:
        """A question keeps its sender when that leaves, and the successor becomes its delegate."""
        return agents.heir(self.db, question.sender) if self._left.get(question.sender) else question.sender

    def ladder_of(self, obligation: Obligation) -> list[str]:
        *agent_rungs, person = self.rungs(obligation.recipient)
        if names.is_person(obligation.recipient) and not agent_rungs:
            return [person]
        if names.is_person(obligation.sender) and obligation.sender not in self._left:
            return [*agent_rungs, obligation.sender]  # A person's own question or task ends at that person.
        if isinstance(obligation, Task):
            assigner = self.rungs(obligation.sender)[0]
            if assigner not in agent_rungs and not names.is_person(assigner):
                agent_rungs.insert(1, assigner)  # It waits for the task, whomever the assignee reports to.
            if person == names.OPERATOR and not obligation.is_pool:
                person = self._named_person(obligation)
        return [*agent_rungs, person]

    def _named_person(self, task: Task) -> str:
        tops = (self.rungs(agent)[-1] for agent in (task.sender, task.assignee) if not names.is_person(agent))
        return next((person for person in tops if person != names.OPERATOR), names.OPERATOR)

    def paused_at(self, obligation: Obligation) -> int | None:
        """A question of an agent that is not paused goes on climbing, since that agent still waits."""
        if isinstance(obligation, Task):
            is_assignees = obligation.state in ("waiting", "offered", "working", "checking")
            return self.pauses.since(obligation.assignee if is_assignees else obligation.sender)
        if names.is_person(obligation.sender) or self.pauses.since(self._asker(obligation)) is not None:
            return self.pauses.since(obligation.recipient)
        return None

    def of(self, obligation: Obligation) -> Climb:
        if obligation.id not in self._climbs:
            self._climbs[obligation.id] = self._find_climb(obligation)
        return self._climbs[obligation.id]

    def _find_climb(self, obligation: Obligation) -> Climb:
        rungs, paused_at = self.ladder_of(obligation), self.paused_at(obligation)
        if isinstance(obligation, Task):
            assigner = self.rungs(obligation.sender)[0]
            assigners_rung = rungs.index(assigner) if assigner in rungs else ladder.THE_PERSON
            starts = self.stalls.starts(obligation, assigners_rung, is_paused=paused_at is not None)
            excused = self.stalls.excused_from(obligation)
            return Climb(obligation, rungs, self.now, *starts, excused=excused, paused_at=paused_at)
        asked, asker = Start(obligation.asked), self._asker(obligation)
        climb = Climb(obligation, rungs, self.now, asked, asker=asker, paused_at=paused_at)
        stall = None if climb.is_paused else self.stalls.of(obligation)
        if stall and stall.needs_person and self.last_word(climb).is_unanswered:
            return Climb(obligation, rungs, self.now, stall.start(), asked, asker=asker)
        return climb

    def trouble(self, climb: Climb) -> Trouble | None:
        """Why it is not moving, where its state does not say so."""
        obligation = climb.obligation
        if not obligation.is_open:
            return None
        if not climb.is_paused:
            stall = self.stalls.of(obligation) or self.stalls.ahead_of(obligation)
            if stall and stall.at <= self.now and self.last_word(climb).is_unanswered:
                return Trouble(stall.why, stall.at, is_stall=True)
        if cause := climb.cause:
            return Trouble(cause.why, cause.at, is_stall=False)
        return None

    def stalled_agent(self, climb: Climb) -> str | None:
        """The agent whose turn it is, if the work lies still because that agent does."""
        trouble = self.trouble(climb)
        if trouble and trouble.is_stall and self.stalls.of(climb.obligation):
            return climb.obligation.whose_turn
        return None

    def stall_event(self, climb: Climb) -> events.EventRow | None:
        """Nothing runs when work stalls, so this is worked out later. None if there is no stall, or it is on record."""
        obligation, trouble = climb.obligation, self.trouble(climb)
        if not (trouble and self.stalled_agent(climb)) or events.has(self.db, "stalled", obligation.id, trouble.since):
            return None
        return {
            "at": trouble.since,
            "kind": "stalled",
            "agent": obligation.whose_turn,
            "other": obligation.sender,
            "about": obligation.id,
            "subject": obligation.subject,
            "note": f"It {trouble.why}.",
            "message": None,
            "details": {},
        }

    def record_stall(self, climb: Climb) -> None:
        """For whoever first sees a stall while it holds the write lock, so that the stall outlasts its own end."""
        if event := self.stall_event(climb):
            events.add(self.db, event)

    def get(self, message_id: str) -> Climb | None:
        """The question or task that this message is, or delivers again."""
        obligation_id, _, _ = store.behind(self.db, message_id)
        found = self.stalls.stored(obligation_id) if obligation_id else None
        return self.of(found) if found else None

    def above(self, message_id: str) -> Iterator[Climb]:
        """The questions and tasks that the message is or replies to, the nearest first."""
        return filter(None, map(self.get, messages.ancestors(self.db, message_id)))

    def _nearest_open(self, message_id: str | None) -> tuple[str, str | None] | None:
        """The first open one from here upward, and the parent of its message. Each link is followed only once."""
        walked: dict[str, None] = {}
        found = None
        while message_id and message_id not in walked:
            if message_id in self._open_above:
                found = self._open_above[message_id]
                break
            walked[message_id] = None
            obligation_id, is_open, message_id = store.behind(self.db, message_id)
            if obligation_id and is_open:
                found = obligation_id, message_id
                break
        self._open_above.update(dict.fromkeys(walked, found))
        return found

    def open_above(self, message_id: str) -> Iterator[Climb]:
        """As `above`, but only the open ones. It suits a call that asks this of many messages in one thread."""
        found, passed = self._nearest_open(message_id), set()
        while found and found not in passed:
            passed.add(found)
            obligation_id, parent = found
            if obligation := self.stalls.stored(obligation_id):
                yield self.of(obligation)
            found = self._nearest_open(parent)

    def answered_by(self, message_id: str, sender: str) -> Iterator[Climb]:
        """The open questions that this message answers. A counter-question or an interim reply answers none."""
        more = messages.extras(self.db, message_id)
        if more.get("role") or more.get("retracted_at") or store.behind(self.db, message_id)[0]:
            return
        for climb in self.open_above(message_id):
            if isinstance(climb.obligation, Question) and sender != climb.asker and climb.is_rung(sender):
                yield climb

    def own_question_answered(self, agent: str, message_id: str, sender: str) -> Obligation | None:
        return next((each.obligation for each in self.answered_by(message_id, sender) if each.asker == agent), None)

    def require(self, given: str) -> Climb:
        message_id = visibility.find(self._session, given, self.now)["id"]
        if climb := self.get(message_id):
            return climb
        fix = f"See the open ones: {self._session.word(Step('open'))}"
        if parent := next(self.above(message_id), None):
            fix = f"It replies to the {parent.obligation.noun} {parent.obligation.id}: use that id."
        raise MailError("not_a_question", f"{message_id} is no task, and was sent without --blocks. {fix}")

    def open(self, sort: store.Sort, agent: str | None = None) -> list[Climb]:
        return [self.of(each) for each in self.stalls.remember(store.open_now(self.db, self.now, sort, agent))]

    def owed_and_awaited(self, agent: str) -> tuple[list[Climb], list[Climb]]:
        found = self.open("questions", agent)
        return [each for each in found if each.is_held_by(agent)], [each for each in found if agent in each.askers()]

    @remembered
    def last_word(self, climb: Climb) -> LastWord:
        question = climb.obligation
        last = messages.last_word(self.db, question.id) if isinstance(question, Question) else None
        if last is None or not climb.is_rung(last["sender"]) or last["sender"] in (question.sender, climb.asker):
            return LastWord()
        if last["asks"]:
            return LastWord(asked_back=not last["resolved_at"])
        at = times.parse(last["created"]) or question.asked
        return LastWord(at if at <= self.now else question.asked, sender=last["sender"])

    def has_stepped_aside(self, climb: Climb) -> bool:
        """A person has answered, or someone has asked back, so it is the asker's turn."""
        last_word = self.last_word(climb)
        return names.is_person(last_word.sender) or (last_word.asked_back and not names.is_person(climb.asker))

    @remembered
    def _halted(self) -> Rings:
        halted_on: dict[str, list[str]] = {}
        for question in store.halted(self.db, self.now):
            if self.last_word(self.of(question)).is_unanswered:
                halted_on.setdefault(question.sender, []).append(question.recipient)
        return Rings(lambda agent: halted_on.get(agent, ()), clear=set())

    def deadlock(self, climb: Climb) -> list[str]:
        """The ring of halted agents that this question is part of, starting with its asker."""
        question = climb.obligation
        if not (isinstance(question, Question) and question.blocks == "halted" and question.is_open):
            return []
        ring = self._halted().through(question.sender, question.recipient)
        return ring if ring and self.last_word(climb).is_unanswered else []

    def _knock(self, climb: Climb, agent: str) -> tuple[Knock | None, int | None]:
        """The knock that is due for the agent, and when the next may be."""
        obligation = climb.obligation
        taken, was_rung = leases.knock_taken(self.db, agent, obligation.id) or (0, False)
        is_its_turn = agent == obligation.whose_turn and not climb.is_paused
        stall = self.stalls.of(obligation) if is_its_turn else None
        remind_at = stall.remind_at if stall else None
        if remind_at and taken < remind_at <= self.now and self.last_word(climb).is_unanswered:
            reminder = Knock(climb, agent, "return", remind_at, is_news=True)
            reminder.reminder = stall
            return reminder, None
        replied = self.last_word(climb).answered_at if agent in climb.askers() else None
        knock, coming = climb.knock(agent, taken, was_rung, replied)
        if remind_at and remind_at > self.now:
            coming = times.earliest(coming, remind_at)
        if isinstance(obligation, Task) and obligation.state in ("working", "checking") and agent == climb.ladder[0]:
            coming = times.earliest(coming, self.now + LOOK_AGAIN)
        return knock, coming

    def knocks(self, agent: str) -> tuple[list[Knock], int | None, int]:
        """The agent's due knocks, worst first; when the next falls due; and the shortest interval that it holds."""
        may_rest = agent not in self.stalls.held_up()
        candidates, soonest, shortest = store.that_may_knock(self.db, self.now, agent, may_rest)
        due = []
        for climb in map(self.of, self.stalls.remember(candidates)):
            knock, coming = self._knock(climb, agent)
            if knock:
                due.append(knock)
            if knock or climb.is_held_by(agent):
                shortest = times.earliest(shortest, climb.obligation.interval)
            soonest = times.earliest(soonest, coming)
        return due, soonest, shortest or 0
