"""Answering a harness's event. Most events follow a tool call and change nothing, so those take no write lock."""

from __future__ import annotations

from agent_mail.base import limits, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, operation
from agent_mail.team import agents, conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.connection import Connection
    from agent_mail.base.records import HookEvent, Told, Via
    from agent_mail.base.session import Session
    from agent_mail.team.conversations import Conversation

EVENT = Arg("event", limits.hook_event)
_DURING_A_TURN = ("tool", "batch")


def has_mailbox(session: Session) -> bool:
    """Whether there is one to look into. A hook with no name to give must not create or upgrade it."""
    return session.home.was_used() and session.exists()


def _has_shown_life(session: Session, own: Conversation, now: int) -> bool:
    """Recently enough that one more tool call need not be written down."""
    return abs(now - own["active_at"]) <= min(times.MINUTE, session.halted_interval() // 2)


def _is_news_of_subagent(session: Session, event: HookEvent, own: Conversation, now: int) -> bool:
    if own["activity"] is None:
        return False
    is_asking, was_asking = event["kind"] == "asking", own["activity"] == "asking"
    if own["wanted"] or is_asking != was_asking:
        return True
    return not _has_shown_life(session, own, now)


def _is_news_of_nameless(event: HookEvent, own: Conversation) -> bool:
    if event.get("agent") or own["wanted"]:
        return True
    if event["kind"] in _DURING_A_TURN:
        return False
    return any((event.get("may_name"), event.get("continues"), own["activity"]))


def _is_steady(session: Session, event: HookEvent, own: Conversation, now: int) -> bool:
    """Whether the conversation is in the middle of a turn, and the event tells nothing new of it."""
    if event["kind"] not in _DURING_A_TURN or event.get("spawned"):
        return False
    if not own["holds"] or event.get("agent") not in (None, own["agent"]):
        return False
    has_loose_ends = any((own["wanted"], own["compacted"], own["blocks"], own["woken"], own["failing_since"]))
    if has_loose_ends or own["activity"] != "busy":
        return False
    return _has_shown_life(session, own, now)


def _has_nothing_waiting(session: Session, agent: str) -> bool:
    """The usual case, for which nothing about mail need be loaded. If in doubt it says no."""
    sql = """SELECT EXISTS (SELECT 1 FROM leases WHERE agent = :agent)
        OR EXISTS (SELECT 1 FROM messages INDEXED BY unread_mail
            WHERE recipient = :agent AND read_at IS NULL AND recipient <> '*' AND sender <> recipient)
        OR NOT EXISTS (SELECT 1 FROM totals, agents WHERE agent = :agent AND broadcasts_read = broadcasts)"""
    return not (session.db.has(sql, {"agent": agent}) or agents.may_have_knocks(session.db, agent))


def _has_mail_to_settle_or_bring(session: Session, event: HookEvent, agent: str, can_show: bool, now: int) -> bool:
    """Mail that followed one tool call waits for the end of the round. Any other is settled by the next call."""
    from agent_mail.mail import leases
    from agent_mail.mail.waiting import Inbox

    carried = [lease["via"] for lease in leases.of(session.db, agent, event["key"])]
    if event["kind"] == "batch":
        return "tool" in carried
    if any(via != "tool" or event.get("ends_round") for via in carried):
        return True
    if not can_show:
        return False
    inbox = Inbox(session, agent, now)
    return inbox.has_mail_to_bring() or bool(inbox.merged_knocks())


def _is_news(session: Session, event: HookEvent, now: int) -> bool:
    own = conversations.get(session.db, event["key"])
    agent = own["agent"]
    if event.get("subagent"):
        return _is_news_of_subagent(session, event, own, now)
    if agent is None:
        return _is_news_of_nameless(event, own)
    if not _is_steady(session, event, own, now):
        return True
    if _has_nothing_waiting(session, agent):
        return False
    return _has_mail_to_settle_or_bring(session, event, agent, not own["subagents"], now)


@operation(EVENT, retry="safe", callers=("key",), pace="quick")
def hook_event(session: Session, *, event: HookEvent) -> Told:
    makes_name = event.get("may_name") and not event.get("only_if_used")
    if not (event.get("agent") or makes_name or has_mailbox(session)):
        return {}
    if event.get("in_run"):  # So that it brings only the mail of the turn's job.
        session.caller["conversations"] = [event["key"]]
    with session.reading() as now:
        if not _is_news(session, event, now):
            return {}
    from agent_mail.harness.hook import turn

    with session.writing() as now:
        return turn.handle(session, event, now)


@operation(
    Arg("agent", limits.identity),
    Arg("holder", limits.message_id),
    EVENT,
    Arg("via", limits.one_of("start", "ahead", "turn", "tool")),
    retry="safe",
    callers=("key",),
    pace="quick",
)
def hook_carry(session: Session, *, agent: str, holder: str, event: HookEvent, via: Via) -> None:
    """The harness has the answer, so the lease now lasts until the conversation shows what became of it."""
    from agent_mail.mail import leases

    with session.writing() as now:
        leases.carry(session.db, leases.of(session.db, agent, holder), event["key"], via, now)
        if via == "start":
            session.wake(agent)


def hand_over(box: Connection, event: HookEvent, told: Told, is_shown: bool) -> None:
    """Only once the harness has been shown the mail does its lease pass to the conversation."""
    if "holder" not in told:
        return
    try:
        if is_shown:
            box.call(hook_carry, agent=told["agent"], holder=told["holder"], event=event, via=told["via"])
        else:
            from agent_mail.inbox.ack import release

            box.call(release, agent=told["agent"], holder=told["holder"])
    except MailError:
        pass  # The answer is out already. The lease runs out, and the mail comes again.
