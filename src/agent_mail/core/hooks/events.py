"""What a harness's event means for its conversation's mail.

A hook's answer carries mail into the conversation under a lease. The mail becomes read at the first event
which shows that the model has taken a turn since. After a failure, an interrupt or an end, it comes again.
"""

from __future__ import annotations

from agent_mail.core.state.inbox import Inbox
from agent_mail.model import limits, times
from agent_mail.model.errors import MailError
from agent_mail.model.fates import fate
from agent_mail.store import conversations, leases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.model.records import HookEvent, Told, Via
    from agent_mail.store.conversations import Conversation


def halted_interval(session: Session) -> int:
    try:
        return limits.intervals(session.caller["intervals"])["halted"]
    except MailError:
        return limits.intervals(limits.DEFAULT_INTERVALS)["halted"]  # A bad setting must not silence the hooks.


def _has_shown_life(session: Session, own: Conversation, now: int) -> bool:
    """Recently enough that one more tool call need not be written down."""
    return abs(now - own["active_at"]) <= min(times.MINUTE, halted_interval(session) // 2)


def _is_quiet_subagent(session: Session, event: HookEvent, own: Conversation, now: int) -> bool:
    if not own["activity"]:
        return True
    changes_prompt = (event["kind"] == "asking") != (own["activity"] == "asking")
    return not (own["wanted"] or changes_prompt) and _has_shown_life(session, own, now)


def _is_steady(session: Session, event: HookEvent, own: Conversation, now: int) -> bool:
    """Whether the conversation is in the middle of a turn, and the event tells nothing new of it."""
    is_settled = own["holds"] and event.get("agent") in (None, own["agent"]) and own["activity"] == "busy"
    is_mid_turn = event["kind"] in ("tool", "batch") and not event.get("spawned")
    has_loose_ends = own["wanted"] or own["compacted"] or own["blocks"] or own["woken"] or own["failing_since"]
    return bool(is_settled and is_mid_turn and not has_loose_ends and _has_shown_life(session, own, now))


def _has_nothing_to_do(session: Session, event: HookEvent, now: int) -> bool:
    """The usual case after a tool call, which must take no write lock."""
    own, kind = conversations.get(session.db, event["key"]), event["kind"]
    agent = own["agent"]
    if event.get("subagent"):
        return _is_quiet_subagent(session, event, own, now)
    if not (agent or event.get("agent") or own["wanted"]):
        may_get_a_name = event.get("may_name") or event.get("continues") or own["activity"]
        return kind in ("tool", "batch") or not may_get_a_name
    if not (agent and _is_steady(session, event, own, now)):
        return False
    proven, moved, _ = fate(event)
    if any(lease["via"] in proven + moved for lease in leases.of(session.db, agent, own["id"])):
        return False
    if kind != "tool" or own["subagents"]:
        return True
    inbox = Inbox(session, agent, now)
    return not (inbox.has_mail_to_bring() or inbox.merged_knocks())


def answer(session: Session, *, event: HookEvent) -> Told:
    if not event.get("delivers"):
        from agent_mail.core.hooks import release_0_6

        return release_0_6.answer(session, event)
    makes_name = event.get("may_name") and not event.get("only_if_used")
    has_mailbox = session.home.was_used() and session.exists()
    if not (event.get("agent") or makes_name or has_mailbox):
        return {}
    with session.reading() as now:
        if _has_nothing_to_do(session, event, now):
            return {}
    from agent_mail.core.hooks import turn

    with session.writing() as now:
        return turn.handle(session, event, now)


def carry(session: Session, *, agent: str, holder: str, event: HookEvent, via: Via) -> None:
    """The harness has the answer, so the lease now lasts until the conversation shows what became of it."""
    with session.writing() as now:
        leases.carry(session.db, leases.of(session.db, agent, holder), event["key"], via, now)
        if via == "start":
            session.wake(agent)
