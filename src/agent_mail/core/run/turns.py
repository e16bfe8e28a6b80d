"""Holding the names, and the beginning, life and end of a turn. Each is told as the event that a hook would send.

An operation's `event` stands for the whole `run`: its `key` and its `process`.
"""

from __future__ import annotations

from agent_mail.core.changes import conversations as naming
from agent_mail.core.changes import parcel
from agent_mail.core.changes.leases import give_back, lease
from agent_mail.core.changes.record import Act
from agent_mail.core.hooks import turn
from agent_mail.core.state.inbox import Inbox
from agent_mail.model import ladder, names, times
from agent_mail.model.errors import MailError
from agent_mail.store import agents as roster
from agent_mail.store import conversations, events, knocks, leases, messages, presence
from agent_mail.system import clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.model.records import Delivery, EventDetails, HookEvent, HookKind
    from agent_mail.model.runs import Begun, Outcome, Seat
    from agent_mail.store.conversations import Conversation

# Far more events than an agent has in an hour.
_AN_HOURS_EVENTS = 100_000


def key_of(event: HookEvent, agent: str) -> str:
    return names.seat(event["key"], agent)


def require_own(session: Session, agents: list[str]) -> None:
    """A limited key's check looks at one name, and these operations take several."""
    if foreign := [agent for agent in agents if not session.may_be(agent)]:
        message = f"This key may act only as {', '.join(session.allowed or ())}, not as {foreign[0]}."
        raise MailError("not_allowed", message, allowed=session.allowed)


def _tell(session: Session, event: HookEvent, agent: str, kind: HookKind, now: int) -> None:
    turn.handle(session, {**event, "kind": kind, "key": key_of(event, agent), "agent": agent}, now)


def _held(session: Session, event: HookEvent, agent: str) -> Conversation | None:
    own = conversations.get(session.db, key_of(event, agent))
    return own if own["holds"] and own["activity"] != "ended" else None


def arm(session: Session, key: str, agent: str, watch: str, now: int) -> None:
    """The conversation's one watch takes the place of its last. It stays armed between two waits."""
    if before := conversations.get(session.db, key)["waiter"]:
        presence.forget(session.db, before)
    presence.beat(session.db, watch, agent, now, clock.uptime())
    conversations.update(session.db, key, now, waiter=watch, watched_for=agent)


def _refuse_held(session: Session, event: HookEvent, agents: list[str], now: int) -> None:
    for agent in agents:
        if other := naming.rival(session, key_of(event, agent), agent, now):
            message = f"{agent} is held by {naming.where(other)}, which is still running. End it, or use another name."
            raise MailError("name_held", message)


def _take_up(session: Session, key: str, agent: str, before: Conversation | None, now: int) -> None:
    """Work whose turn was cut short goes on at once, as after any failed turn."""
    if before is None or before["id"] == key:
        return
    if before["waiter"]:
        presence.forget(session.db, before["waiter"])
    was_cut_short = before["activity"] == "busy" or before["failing_since"] is not None
    if was_cut_short and knocks.has_work(session.db, agent):
        conversations.update(session.db, key, now, failing_since=now, failure="failed")


def _seat(session: Session, agent: str, now: int) -> Seat:
    db = session.db
    lately = events.latest(db, now - times.HOUR, now + 1, _AN_HOURS_EVENTS, party=agent)
    return {
        "person": ladder.rungs(agent, roster.coordinators(db), roster.left(db))[-1],
        "turn_ages": [(now - each["at"]) / times.SECOND for each in lately if each["kind"] == "turn"],
    }


def start(session: Session, *, event: HookEvent, agents: list[str]) -> dict[str, Seat]:
    """Hold all of the names, or none. The further ones report to the first, unless they have a coordinator."""
    require_own(session, agents)
    db = session.db
    with session.writing() as now:
        _refuse_held(session, event, agents, now)
        for agent in agents:
            coordinators, key, before = roster.coordinators(db), key_of(event, agent), conversations.holder(db, agent)
            if agent in coordinators or agent in ladder.chain(agents[0], coordinators):
                Act(session, now, agent).join()
            else:
                Act(session, now, agent).join(coordinator=agents[0])
            _tell(session, event, agent, "start", now)
            _take_up(session, key, agent, before, now)
            arm(session, key, agent, names.new_id(), now)
        return {agent: _seat(session, agent, now) for agent in agents}


def rest(session: Session, key: str, agent: str, now: int) -> None:
    """For a conversation that counts as busy though `run` has no turn in it, as after an answer that was lost."""
    give_back(session, agent, leases.of(session.db, agent, key))
    conversations.update(session.db, key, now, activity="idle")


def _alone(inbox: Inbox, message_id: str, budget: int) -> tuple[Delivery, str | None]:
    one, rowid = parcel.Parcel(inbox, budget), messages.rowid_of(inbox.session.db, message_id)
    one.add_mail([rowid] if rowid else [])
    one.add_rests()
    return {"mail": one.items, "remaining": 0}, lease(inbox, list(one.claims.values()), [])


def begin(
    session: Session, *, event: HookEvent, agent: str, budget: int, aside: list[str], alone: str | None = None
) -> Begun:
    """Lease a turn's mail: one message `alone`, or else the most pressing that is not set `aside`."""
    db, key = session.db, key_of(event, agent)
    with session.writing() as now:
        own = _held(session, event, agent)
        if own is None:
            return {}
        if own["activity"] == "busy":
            rest(session, key, agent, now)
        inbox = Inbox(session, agent, now, aside=aside)
        begun: Begun = {"aside": [each for each in aside if inbox.mail.is_unread(each)]}
        if alone is None:
            delivery, holder = parcel.deliver(inbox, budget, unasked=True)
        elif alone in begun["aside"] and not inbox.is_paused:
            delivery, holder = _alone(inbox, alone, budget)
        else:
            return begun
        if holder is None:
            return begun
        _tell(session, event, agent, "prompt", now)
        # Only a stop proves mail that is carried in this way. A hook's tool event in the turn leaves it unread.
        leases.carry(db, leases.of(db, agent, holder), key, "tool", now)
        return {**begun, "delivery": delivery}


def pulse(session: Session, *, event: HookEvent, agent: str, has_output: bool) -> None:
    """The turn still runs, so it keeps its mail and is not silent. One that prints is not failing either."""
    db, key = session.db, key_of(event, agent)
    with session.writing() as now:
        leases.carry(db, leases.of(db, agent, key), key, "tool", now)
        conversations.update(db, key, now, active_at=now)
        if has_output:
            conversations.update(db, key, now, failing_since=None)


def finish(
    session: Session,
    *,
    event: HookEvent,
    agent: str,
    outcome: Outcome,
    seconds: float,
    tokens: int | None = None,
    cost: float | None = None,
    was_alone: bool = False,
    cause: str | None = None,
) -> list[str]:
    """Record the turn, and settle its mail. Returns the ids of the messages that it carried, oldest first."""
    db, key = session.db, key_of(event, agent)
    details: EventDetails = {"outcome": outcome, "seconds": seconds}
    if tokens is not None:
        details["tokens"] = tokens
    if cost is not None:
        details["cost"] = cost
    with session.writing() as now:
        own = _held(session, event, agent)
        if own and own["activity"] != "busy":
            return []  # This call is a repeat.
        Act(session, now, agent).record("turn", note=cause, **details)
        carried = [each["item"] for each in leases.of(db, agent, key) if each["due"] is None]
        carried.sort(key=lambda each: messages.rowid_of(db, each) or 0)
        if own:
            _tell(session, event, agent, "stop" if outcome == "ok" else "failure", now)
        if own and was_alone and outcome != "ok":
            # Mail that is set aside has its own back-off, which must not hold up the rest.
            conversations.update(db, key, now, retry_at=own["retry_at"], failures=own["failures"])
        session.wake(agent)
        return carried


def end(session: Session, *, event: HookEvent, agents: list[str]) -> None:
    require_own(session, agents)
    with session.writing() as now:
        for agent in agents:
            if waiter := conversations.get(session.db, key_of(event, agent))["waiter"]:
                presence.release(session.db, waiter, "timeout", now)
            if _held(session, event, agent):
                _tell(session, event, agent, "end", now)
