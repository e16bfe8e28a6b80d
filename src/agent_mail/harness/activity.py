"""What a conversation is doing, and what that means for the mail that it carries. Hooks and `run` both call these.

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
from agent_mail.mail.leases import arrived, give_back
from agent_mail.team import conversations, events
from agent_mail.team.states import STATES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import EventKind, Via
    from agent_mail.base.session import Session
    from agent_mail.mail.leases import Lease
    from agent_mail.team.conversations import Conversation, Failure

LONGEST_BACKOFF = 10 * times.MINUTE


def _held_name(own: Conversation) -> str | None:
    return own["agent"] if own["holds"] else None


def _record(session: Session, own: Conversation, kind: EventKind, now: int, note: str | None = None) -> None:
    if agent := _held_name(own):
        events.Act(session, now, agent).record(kind, note=note)


def _carried(session: Session, own: Conversation, *vias: Via) -> list[Lease]:
    agent = _held_name(own)
    if agent is None:
        return []
    return [lease for lease in leases.of(session.db, agent, own["id"]) if lease["via"] in vias]


def _mark_read(session: Session, own: Conversation, now: int, *vias: Via) -> None:
    if agent := _held_name(own):
        arrived(session, agent, _carried(session, own, *vias), now)


def _take_into_turn(session: Session, own: Conversation, now: int, *vias: Via) -> None:
    leases.carry(session.db, _carried(session, own, *vias), own["id"], "turn", now)


def _give_back(session: Session, own: Conversation, *vias: Via) -> None:
    if agent := _held_name(own):
        give_back(session, agent, _carried(session, own, *vias))


def _ring(session: Session, own: Conversation) -> None:
    """Whatever waits for the conversation acts only while it is idle."""
    if agent := _held_name(own):
        session.wake(agent)


def _give_all_back(session: Session, own: Conversation) -> None:
    _give_back(session, own, "start", "ahead", "turn", "tool")
    _ring(session, own)


def record_stalls(session: Session, agent: str, now: int) -> None:
    """For just before a change that may end a stall which nobody has seen, such as a start in the morning."""
    if not leases.has_work(session.db, agent):
        return
    from agent_mail.work.today import Obligations

    today = Obligations(session, now)
    for work in today.open("both", agent):
        if work.obligation.whose_turn == agent:
            events.record_stall(today, work)


def alive(session: Session, key: str, now: int) -> None:
    """It has shown a sign of life."""
    conversations.update(session.db, key, now, active_at=now, woken=0)


def begin(session: Session, key: str, now: int, *, in_turn: bool = False) -> None:
    """It has started, or has been resumed or compacted."""
    db, own = session.db, conversations.get(session.db, key)
    was_busy = own["activity"] == "busy"
    conversations.update(db, key, now, activity="busy" if in_turn else "idle", compacted=0, subagents=0, background=0)
    # Neither our own wake nor a compaction is a word from the user.
    if not own["woken"]:
        alive(session, key, now)
        if not was_busy:
            conversations.update(db, key, now, interrupted=0)
    is_compaction = in_turn and was_busy
    if not is_compaction:
        _record(session, own, "started", now)
    _give_all_back(session, own)


def busy(session: Session, key: str, now: int) -> None:
    """A turn begins. Mail that an earlier turn still carries was never answered for."""
    db, own = session.db, conversations.get(session.db, key)
    conversations.update(db, key, now, activity="busy", blocks=0, subagents=0)
    if not own["woken"]:
        conversations.update(db, key, now, active_at=now, interrupted=0)
    _give_back(session, own, "turn", "tool")
    _take_into_turn(session, own, now, "start", "ahead")


def working(session: Session, key: str, now: int) -> None:
    """A request of its turn has gone well."""
    conversations.update(session.db, key, now, activity="busy", failing_since=None, active_at=now, woken=0)


def used_tool(session: Session, key: str, now: int) -> None:
    """The model has called a tool, so it has seen what came before this round of calls."""
    working(session, key, now)
    conversations.update(session.db, key, now, blocks=0)
    _mark_read(session, conversations.get(session.db, key), now, "start", "ahead", "turn")


def ended_round(session: Session, key: str, now: int) -> None:
    """All the tool calls that the model made at once have ended, so its next request has what followed them."""
    working(session, key, now)
    _take_into_turn(session, conversations.get(session.db, key), now, "tool")


def compacted(session: Session, key: str, now: int) -> None:
    """Its history is being shortened, so it is greeted again at its next event."""
    alive(session, key, now)
    conversations.update(session.db, key, now, compacted=1)


def asking(session: Session, key: str, now: int, *, for_subagent: bool = False) -> None:
    """It sits at a permission prompt. A sub-agent's prompt says nothing about how its parent's last turn ended."""
    db, own = session.db, conversations.get(session.db, key)
    conversations.update(db, key, now, activity="asking", active_at=now)
    if not for_subagent:
        conversations.update(db, key, now, failing_since=None, interrupted=0, woken=0)
    if own["activity"] != "asking":
        _record(session, own, "prompted", now)


def idle(session: Session, key: str, now: int, *, has_background_job: bool = False) -> None:
    """Its turn has ended well."""
    db, own = session.db, conversations.get(session.db, key)
    alive(session, key, now)
    conversations.update(db, key, now, activity="idle", subagents=0, told="", background=has_background_job)
    conversations.update(db, key, now, failures=0, failing_since=None, retry_at=0)
    _mark_read(session, own, now, "start", "ahead", "turn", "tool")
    _ring(session, own)


def backoff(failures: int) -> int:
    """The wait after a failed turn that follows this many others. A wake at once would fail at once too."""
    seconds: int = 4 ** min(failures, 10)
    return min(seconds * times.SECOND, LONGEST_BACKOFF)


def _back_off(session: Session, own: Conversation, now: int) -> None:
    failures, retry_at = own["failures"] + 1, now + backoff(own["failures"])
    conversations.update(session.db, own["id"], now, activity="idle", subagents=0, failures=failures, retry_at=retry_at)


def backs_off_until(own: Conversation, now: int) -> int | None:
    """When it may be woken again after a failure, if that is still to come."""
    if now < own["retry_at"] <= now + LONGEST_BACKOFF:  # A later time comes from a wrong clock.
        return own["retry_at"]
    return None


def failed(session: Session, key: str, now: int, failure: Failure = "failed") -> None:
    """Its turn has ended with an error."""
    db, own = session.db, conversations.get(session.db, key)
    alive(session, key, now)
    _back_off(session, own, now)
    conversations.update(db, key, now, told="", failure=failure, failing_since=own["failing_since"] or now)
    note = None if failure == "failed" else f"It {STATES[failure].reason}."
    _record(session, own, "failed", now, note)
    _give_all_back(session, own)


def interrupted(session: Session, key: str, now: int, *, waits_for_user: bool = False) -> None:
    """Its user has ended its turn. With `waits_for_user`, the harness lets nobody else start the next."""
    db, own = session.db, conversations.get(session.db, key)
    alive(session, key, now)
    if waits_for_user:
        conversations.update(db, key, now, activity="asking", waiter=None)
    else:
        _back_off(session, own, now)
    conversations.update(db, key, now, interrupted=1, failing_since=None, told="")
    _record(session, own, "interrupted", now)
    agent = _held_name(own)
    if agent and leases.has_work(db, agent):
        # A wake with this mail would undo the interrupt. The open work climbs, so the mail cannot be forgotten.
        items = [lease["item"] for lease in leases.of(db, agent, key)]
        conversations.update(db, key, now, told=" ".join(items))
    _give_all_back(session, own)


def cut_short(session: Session, key: str, now: int) -> None:
    """Its turn is over with no result, through no fault of its own."""
    conversations.update(session.db, key, now, activity="idle", subagents=0)
    _give_all_back(session, conversations.get(session.db, key))


def end(session: Session, key: str, now: int) -> None:
    """Its harness has closed it."""
    own = conversations.get(session.db, key)
    alive(session, key, now)
    conversations.update(session.db, key, now, activity="ended", waiter=None, watched_for=None)
    if own["activity"] != "ended":
        _record(session, own, "ended", now)
    _give_all_back(session, own)
