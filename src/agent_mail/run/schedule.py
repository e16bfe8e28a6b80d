"""Which turn a member would have next, and with which mail."""

from __future__ import annotations

from typing import Literal, NamedTuple

from agent_mail.base import times
from agent_mail.base.session import Session
from agent_mail.harness import activity
from agent_mail.mail import leases, messages
from agent_mail.mail.waiting import EVERYTHING, EXCHANGE_WINDOW, LONG_EXCHANGE, LONGEST_HOLD, Inbox, Mail
from agent_mail.run import rows
from agent_mail.run.records import ACCOUNT_FAILURES, MemberState
from agent_mail.run.rows import Member, Tries, TurnRow
from agent_mail.team import conversations
from agent_mail.team.agents import Pauses
from agent_mail.team.conversations import FAILURES_TO_SET_ASIDE
from agent_mail.work.queue import Queue

# How pressing a turn's mail is.
_FROM_PERSON, _QUESTION, _WORK, _PLAIN = range(4)
# With none from a person, so much of the newest mail decides that.
_SAMPLE = 20


class TurnNeed(NamedTuple):
    """A member has work for a turn."""

    rank: int
    not_before: int = 0
    why: MemberState = "retrying"  # Its state until then.
    alone: str | None = None  # The one message of the turn, if that has been set aside.
    hops: int = 0  # How many turns in a row have woken the next with only plain mail.
    hops_since: int | None = None


def set_aside(session: Session, agent: str) -> list[Tries]:
    """Mail whose turns keep failing is tried alone, so that the rest goes on.

    It is never given up, since an outage looks the same as a message that breaks its reader.
    """
    failing = [each for each in rows.tries(session.db, agent).values() if each.failures >= FAILURES_TO_SET_ASIDE]
    return [each for each in failing if Mail(session.db, agent, ()).is_unread(each.message)]


def _from_before_pause(session: Session, agent: str) -> list[str]:
    """A person's mail that starts no turn, since they have paused the agent or ended its turn after they sent it."""
    db = session.db
    paused_at = Pauses(db).since(agent)
    if paused_at is None:
        return []
    last = rows.last_stopped(db, agent, conversations.STOPPED_BY_PAUSE)
    since = max(paused_at, last or 0)
    waiting = Mail(db, agent, ()).ends(EVERYTHING, False, "people")
    return [each.id for each in rows.mail(db, waiting) if (times.parse(each.created) or 0) < since]


def inbox_for_turn(
    session: Session, agent: str, now: int, with_knocks: bool = True, turn: TurnRow | None = None
) -> Inbox:
    """What this turn may have, or else what any turn could."""
    aside = [each.message for each in set_aside(session, agent)]
    hidden = [*aside, *(leases.KNOCK + each for each in aside), *_from_before_pause(session, agent)]
    queue, focus = Queue(session, agent, now), (turn.job, turn.task) if turn else None
    return Inbox(session, agent, now, with_knocks=with_knocks, aside=hidden, queue=queue, focus=focus)


def focus(session: Session, agent: str, need: TurnNeed, now: int) -> tuple[str, str] | None:
    """The job and task of the oldest mail, or else of the knock that was taken longest ago. None with neither."""
    db, queue = session.db, Queue(session, agent, now)
    if need.alone:
        return queue.focus_for([need.alone])
    mail = inbox_for_turn(session, agent, now, with_knocks=False).mail
    kind: Literal["people", "unread"] = "unread" if Pauses(db).since(agent) is None else "people"
    if loud := mail.ends(_SAMPLE, False, kind, now, LONGEST_HOLD):
        return queue.focus_for([each["id"] for each in messages.envelopes(db, loud)])
    knocks = [knock.obligation.id for knock in inbox_for_turn(session, agent, now).merged_knocks()]
    if not knocks:
        return None
    return queue.focus_for(sorted(knocks, key=lambda each: (leases.knock_taken(db, agent, each) or [0])[0]))


def _rank(message: rows.Waiting) -> int:
    if message.is_from_person:
        return _FROM_PERSON
    if message.is_question:
        return _QUESTION
    return _WORK if message.is_work else _PLAIN


def _for_plain(session: Session, message: rows.Waiting) -> TurnNeed:
    """Agents that only wake each other with plain mail would go on for ever, in a pair, a ring or any other pattern."""
    created = times.parse(message.created) or 0
    origin = rows.last_turn(session.db, message.sender, created)
    if origin is None or (origin.ended is not None and origin.ended < created):
        return TurnNeed(_PLAIN)
    since = origin.hops_since or origin.began
    if created - since > EXCHANGE_WINDOW:
        return TurnNeed(_PLAIN, hops=1, hops_since=created)
    hops = origin.hops + 1
    not_before = created + LONGEST_HOLD if hops >= LONG_EXCHANGE else 0
    return TurnNeed(_PLAIN, not_before, "slowed", hops=hops, hops_since=since)


def _for_loud_mail(inbox: Inbox) -> TurnNeed | None:
    from_people = inbox.mail.ends(1, True, "people", inbox.now, LONGEST_HOLD)
    waiting = rows.mail(inbox.session.db, from_people or inbox.loud(_SAMPLE, braked=True))
    if not waiting:
        return None
    rank = min(map(_rank, waiting))
    if rank != _PLAIN:
        return TurnNeed(rank)
    return min((_for_plain(inbox.session, each) for each in waiting), key=lambda need: (need.not_before, need.hops))


def _for_usual_turn(session: Session, member: Member, now: int) -> tuple[TurnNeed | None, int | None]:
    """Knocks take far longer to work out than mail, so they are looked at only where they can make a difference."""
    inbox = inbox_for_turn(session, member.agent, now, with_knocks=False)
    need = _for_loud_mail(inbox)
    changes_at = inbox.changes_at
    if need is None or need.not_before > now:
        inbox = inbox_for_turn(session, member.agent, now)
        if inbox.merged_knocks():
            need = TurnNeed(_WORK)
        changes_at = times.earliest(changes_at, inbox.changes_at)
    if need is None:
        return None, changes_at
    last = rows.last_turn(session.db, member.agent)
    waits_with_account = last is not None and last.failure in ACCOUNT_FAILURES
    retry_at = activity.backs_off_until(conversations.get(session.db, member.conversation), now)
    if retry_at and retry_at > need.not_before and not waits_with_account:
        need = need._replace(not_before=retry_at, why="retrying")
    return need, changes_at


def _for_try_alone(session: Session, member: Member, now: int) -> TurnNeed | None:
    """The one that has failed least, so that a message which only came with a bad one gets through."""
    aside = set_aside(session, member.agent)
    if not aside or Pauses(session.db).since(member.agent) is not None:
        return None
    failures_alone = sum(each.failures - FAILURES_TO_SET_ASIDE for each in aside)
    failed_at = min(max(each.failed_at for each in aside), now)
    is_since_start = failed_at > conversations.get(session.db, member.conversation)["started"]
    not_before = failed_at + activity.backoff(failures_alone - 1) if failures_alone and is_since_start else 0
    return TurnNeed(_PLAIN, not_before, alone=min(aside, key=lambda each: each.failures).message)


def need_of(session: Session, member: Member, now: int) -> tuple[TurnNeed | None, int | None]:
    """The turn that the member would have next, and when time alone may change that."""
    usual, changes_at = _for_usual_turn(session, member, now)
    needs = [need for need in (usual, _for_try_alone(session, member, now)) if need]
    return min(needs, key=lambda need: max(need.not_before, now), default=None), changes_at
