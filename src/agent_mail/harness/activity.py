"""What a conversation is doing, and what that means for the mail that it carries. Hooks and `run` both use this.

A conversation is `idle`, `busy`, `asking` its user for a permission, or `ended`.

Mail is carried into it under a lease, whose `via` says at which point:

- `start`: at a start, after which the conversation must still be woken.
- `ahead`: before a turn that is about to begin.
- `turn`: into a turn, so that the model's next request has it.
- `tool`: after one tool call, while others of its round may still run.

The mail is read once the model is known to have seen it. After a failure, an interrupt or an end it comes again.
"""

from __future__ import annotations

from agent_mail.base import times
from agent_mail.mail import leases
from agent_mail.team import conversations, events
from agent_mail.team.states import STATES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import Unpack

    from agent_mail.base.records import EventKind, Via
    from agent_mail.base.session import Session
    from agent_mail.mail.leases import Lease
    from agent_mail.team.conversations import Conversation, Failure

LONGEST_BACKOFF = 10 * times.MINUTE
_ANY_POINT: tuple[Via, ...] = ("start", "ahead", "turn", "tool")


def backoff(failures: int) -> int:
    """The wait after a failed turn that follows this many others. A wake at once would fail at once too."""
    seconds: int = 4 ** min(failures, 10)
    return min(seconds * times.SECOND, LONGEST_BACKOFF)


def backs_off_until(own: Conversation, now: int) -> int | None:
    """When it may be woken again after a failure, if that is still to come."""
    if now < own["retry_at"] <= now + LONGEST_BACKOFF:  # A later time comes from a wrong clock.
        return own["retry_at"]
    return None


def record_stalls(session: Session, agent: str, now: int) -> None:
    """For just before a change that may end a stall which nobody has seen, such as a start in the morning."""
    if not leases.has_work(session.db, agent):
        return
    from agent_mail.work.open_work import OpenWork

    today = OpenWork(session, now)
    for work in today.open("both", agent):
        if work.obligation.whose_turn == agent:
            today.record_stall(work)


class Activity:
    """For one event of a conversation, which it judges by how the conversation stood when this was made."""

    def __init__(self, session: Session, key: str, now: int) -> None:
        self._session = session
        self._key = key
        self._now = now
        self._before = conversations.get(session.db, key)
        self._agent = self._before["agent"] if self._before["holds"] else None

    def _set(self, **values: Unpack[Conversation]) -> None:
        conversations.update(self._session.db, self._key, self._now, **values)

    def _record(self, kind: EventKind, note: str | None = None) -> None:
        if self._agent:
            events.Act(self._session, self._now, self._agent).record(kind, note=note)

    def _carried(self, *vias: Via) -> list[Lease]:
        if self._agent is None:
            return []
        return [lease for lease in leases.of(self._session.db, self._agent, self._key) if lease["via"] in vias]

    def _take_into_turn(self, *vias: Via) -> None:
        leases.carry(self._session.db, self._carried(*vias), self._key, "turn", self._now)

    def _give_all_back(self) -> None:
        """It rings, since whatever waits for the conversation acts only while that is idle."""
        if self._agent:
            leases.give_back(self._session, self._agent, self._carried(*_ANY_POINT))
            self._session.wake(self._agent)

    def _back_off(self) -> None:
        failures = self._before["failures"]
        self._set(activity="idle", subagents=0, failures=failures + 1, retry_at=self._now + backoff(failures))

    def alive(self) -> None:
        """It has shown a sign of life."""
        self._set(active_at=self._now, woken=0)

    def begin(self, *, in_turn: bool = False) -> None:
        """It has started, or has been resumed or compacted."""
        was_busy = self._before["activity"] == "busy"
        self._set(activity="busy" if in_turn else "idle", compacted=0, subagents=0, background=0)
        # Neither our own wake nor a compaction is a word from the user.
        if not self._before["woken"]:
            self.alive()
            if not was_busy:
                self._set(interrupted=0)
        is_compaction = in_turn and was_busy
        if not is_compaction:
            self._record("started")
        self._give_all_back()

    def busy(self) -> None:
        """A turn begins. Mail that an earlier turn still carries was never answered for."""
        self._set(activity="busy", blocks=0, subagents=0)
        if not self._before["woken"]:
            self._set(active_at=self._now, interrupted=0)
        if self._agent:
            leases.give_back(self._session, self._agent, self._carried("turn", "tool"))
        self._take_into_turn("start", "ahead")

    def working(self) -> None:
        """A request of its turn has gone well."""
        self._set(activity="busy", failing_since=None, active_at=self._now, woken=0)

    def used_tool(self) -> None:
        """The model has called a tool, so it has seen what came before this round of calls."""
        self.working()
        self._set(blocks=0)
        if self._agent:
            leases.arrived(self._session, self._agent, self._carried("start", "ahead", "turn"), self._now)

    def ended_round(self) -> None:
        """All the tool calls that the model made at once have ended, so its next request has what followed them."""
        self.working()
        self._take_into_turn("tool")

    def compacted(self) -> None:
        """Its history is being shortened, so it is greeted again at its next event."""
        self.alive()
        self._set(compacted=1)

    def asking(self, *, for_subagent: bool = False) -> None:
        """It sits at a permission prompt. A sub-agent's prompt says nothing about how its parent's last turn ended."""
        self._set(activity="asking", active_at=self._now)
        if not for_subagent:
            self._set(failing_since=None, interrupted=0, woken=0)
        if self._before["activity"] != "asking":
            self._record("prompted")

    def idle(self, *, has_background_job: bool = False) -> None:
        """Its turn has ended well."""
        self.alive()
        self._set(activity="idle", subagents=0, told="", background=has_background_job)
        self._set(failures=0, failing_since=None, retry_at=0)
        if self._agent:
            leases.arrived(self._session, self._agent, self._carried(*_ANY_POINT), self._now)
            self._session.wake(self._agent)

    def failed(self, failure: Failure = "failed") -> None:
        """Its turn has ended with an error."""
        self.alive()
        self._back_off()
        self._set(told="", failure=failure, failing_since=self._before["failing_since"] or self._now)
        self._record("failed", None if failure == "failed" else f"It {STATES[failure].reason}.")
        self._give_all_back()

    def interrupted(self, *, waits_for_user: bool = False) -> None:
        """Its user has ended its turn. With `waits_for_user`, the harness lets nobody else start the next."""
        self.alive()
        if waits_for_user:
            self._set(activity="asking", waiter=None)
        else:
            self._back_off()
        self._set(interrupted=1, failing_since=None, told="")
        self._record("interrupted")
        if self._agent and leases.has_work(self._session.db, self._agent):
            # A wake with this mail would undo the interrupt. The open work climbs, so the mail cannot be forgotten.
            self._set(told=" ".join(lease["item"] for lease in self._carried(*_ANY_POINT)))
        self._give_all_back()

    def cut_short(self) -> None:
        """Its turn is over with no result, through no fault of its own."""
        self._set(activity="idle", subagents=0)
        self._give_all_back()

    def end(self) -> None:
        """Its harness has closed it."""
        self.alive()
        self._set(activity="ended", waiter=None, watched_for=None)
        if self._before["activity"] != "ended":
            self._record("ended")
        self._give_all_back()
