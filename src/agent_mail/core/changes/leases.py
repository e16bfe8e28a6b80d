"""Handing mail over: a lease first, then a confirmation once it has arrived, or a release if it has not."""

from __future__ import annotations

from agent_mail.core.changes import record
from agent_mail.model import names, times
from agent_mail.store import broadcasts, knocks, leases, messages, parts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.core.state.inbox import Inbox
    from agent_mail.core.state.obligations import Knock
    from agent_mail.store.leases import Claim, Lease


def _claim_on(inbox: Inbox, knock: Knock, merged: bool) -> Claim:
    """Merged knocks count as taken now, since that is what the next merged item must wait from."""
    asks_to_close_own_question = knock.kind == "confirm" and knock.obligation.noun == "question"
    return {
        "item": knock.item,
        "due": inbox.now if merged else knock.due,
        "as_rung": knock.climb.is_held_by(inbox.agent) and not asks_to_close_own_question,
        "is_reminder": knock.reminder is not None and not knock.reminder.is_retry,
    }


def lease(inbox: Inbox, mail: list[Claim], taken: list[Knock], merged: bool = False) -> str:
    """Returns the holder, under which name the lease is confirmed or released."""
    session = inbox.session
    holder = session.holder or names.new_id()
    for knock in taken:
        record.record_stall(inbox.obligations, knock.climb)
    claims = mail + [_claim_on(inbox, knock, merged) for knock in taken]
    leases.claim(session.db, inbox.agent, holder, inbox.now, claims)
    return holder


def _knock_arrived(session: Session, lease: Lease, due: int, now: int) -> None:
    obligation_id = lease["item"].removeprefix(leases.KNOCK)
    knocks.take(session.db, lease["agent"], obligation_id, due, lease["as_rung"], now)
    if lease["is_reminder"]:
        from agent_mail.core.changes import obligations

        obligations.count_reminder(record.Act(session, now, lease["agent"]), obligation_id)


def mark_read(session: Session, agent: str, message: messages.Header, now: int) -> None:
    messages.mark(session.db, agent, message, "read_at", times.iso(now))
    parts.finish(session.db, agent, message["id"])


def arrived(session: Session, agent: str, held: list[Lease], now: int) -> None:
    db, has_broadcast = session.db, False
    for lease in held:
        if lease["due"] is not None:
            _knock_arrived(session, lease, lease["due"], now)
        elif lease["seen_to"] is not None:
            parts.advance(db, agent, lease["item"], lease["seen_to"])
            session.wake(agent)  # The rest waits now.
        elif message := messages.header(db, lease["item"]):
            mark_read(session, agent, message, now)
            if lease["ack"]:
                messages.mark(db, agent, message, "acked_at", times.iso(now))
            has_broadcast |= message["recipient"] == "*"
    if has_broadcast:
        broadcasts.advance(db, agent)
    leases.release(db, held)


def give_back(session: Session, agent: str, held: list[Lease]) -> None:
    if held:
        leases.release(session.db, held)
        session.wake(agent)


def acted_on(session: Session, agent: str, message_id: str, now: int) -> None:
    """An agent that answers mail which a hook carried has seen it."""
    arrived(session, agent, leases.carrying(session.db, agent, message_id), now)
