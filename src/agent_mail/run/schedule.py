"""Which members have work, and which of those get a turn now. A turn is counted here, before anything starts."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal

from agent_mail.base import names, times
from agent_mail.base.session import Session
from agent_mail.harness import activity
from agent_mail.mail import leases, messages
from agent_mail.mail.waiting import EVERYTHING, EXCHANGE_WINDOW, LONG_EXCHANGE, LONGEST_HOLD, Inbox, Mail
from agent_mail.run import ask_person, brakes, rows
from agent_mail.run.brakes import Hold, Need, Purse
from agent_mail.run.records import Terms
from agent_mail.run.rows import Member, Tries, Turn
from agent_mail.team import conversations
from agent_mail.team.agents import Pauses
from agent_mail.work.focus import Desk

# So much of the newest mail decides how pressing a turn is.
_SAMPLE = 20
_AT_WORK = ("working", "lingering", "checking")
LINGERED = "it lingered after its result"


def set_aside(session: Session, agent: str) -> list[Tries]:
    """Mail whose turns keep failing is tried alone, so that the rest goes on.

    It is never given up, since an outage looks the same as a message that breaks its reader.
    """
    failing = [each for each in rows.tries(session.db, agent).values() if each.failures >= brakes.FAILURES_TO_SET_ASIDE]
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


def inbox_for_turn(session: Session, agent: str, now: int, with_knocks: bool = True, turn: Turn | None = None) -> Inbox:
    """What this turn may have, or else what any turn could."""
    aside = [each.message for each in set_aside(session, agent)]
    hidden = [*aside, *(leases.KNOCK + each for each in aside), *_from_before_pause(session, agent)]
    desk, focus = Desk(session, agent, now), (turn.job, turn.task) if turn else None
    return Inbox(session, agent, now, with_knocks=with_knocks, aside=hidden, desk=desk, focus=focus)


def _focus(session: Session, agent: str, need: Need, now: int) -> tuple[str, str] | None:
    """The job and task of the oldest mail, or else of the knock that was taken longest ago. None with neither."""
    db, desk = session.db, Desk(session, agent, now)
    if need.alone:
        return desk.focus_for([need.alone])
    mail = inbox_for_turn(session, agent, now, with_knocks=False).mail
    kind: Literal["people", "unread"] = "unread" if Pauses(db).since(agent) is None else "people"
    if loud := mail.ends(_SAMPLE, False, kind, now, LONGEST_HOLD):
        return desk.focus_for([each["id"] for each in messages.envelopes(db, loud)])
    knocks = [knock.obligation.id for knock in inbox_for_turn(session, agent, now).merged_knocks()]
    if not knocks:
        return None
    return desk.focus_for(sorted(knocks, key=lambda each: (leases.knock_taken(db, agent, each) or [0])[0]))


def _rank(message: rows.Waiting) -> int:
    if message.is_from_person:
        return brakes.FROM_PERSON
    if message.is_question:
        return brakes.QUESTION
    return brakes.WORK if message.is_work else brakes.PLAIN


def _for_plain(session: Session, message: rows.Waiting) -> Need:
    """Agents that only wake each other with plain mail would go on for ever, in a pair, a ring or any other pattern."""
    created = times.parse(message.created) or 0
    origin = rows.last_turn(session.db, message.sender, created)
    if origin is None or (origin.ended is not None and origin.ended < created):
        return Need(brakes.PLAIN)
    since = origin.hops_since or origin.began
    if created - since > EXCHANGE_WINDOW:
        return Need(brakes.PLAIN, hops=1, hops_since=created)
    hops = origin.hops + 1
    not_before = created + LONGEST_HOLD if hops >= LONG_EXCHANGE else 0
    return Need(brakes.PLAIN, not_before, "slowed", hops=hops, hops_since=since)


def _for_loud_mail(inbox: Inbox) -> Need | None:
    waiting = rows.mail(inbox.session.db, inbox.loud(_SAMPLE, braked=True))
    if not waiting:
        return None
    rank = min(map(_rank, waiting))
    if rank != brakes.PLAIN:
        return Need(rank)
    return min((_for_plain(inbox.session, each) for each in waiting), key=lambda need: (need.not_before, need.hops))


def _for_usual_turn(session: Session, member: Member, now: int) -> tuple[Need | None, int | None]:
    """Knocks take far longer to work out than mail, so they are looked at only where they can make a difference."""
    inbox = inbox_for_turn(session, member.agent, now, with_knocks=False)
    need = _for_loud_mail(inbox)
    changes_at = inbox.changes_at
    if need is None or need.not_before > now:
        inbox = inbox_for_turn(session, member.agent, now)
        if inbox.merged_knocks():
            need = Need(brakes.WORK)
        changes_at = times.earliest(changes_at, inbox.changes_at)
    if need is None:
        return None, changes_at
    last = rows.last_turn(session.db, member.agent)
    waits_with_account = last is not None and last.failure in brakes.ACCOUNT_FAILURES
    retry_at = activity.backs_off_until(conversations.get(session.db, member.conversation), now)
    if retry_at and retry_at > need.not_before and not waits_with_account:
        need = need._replace(not_before=retry_at, why="retrying")
    return need, changes_at


def _for_try_alone(session: Session, member: Member, now: int) -> Need | None:
    """The one that has failed least, so that a message which only came with a bad one gets through."""
    aside = set_aside(session, member.agent)
    if not aside or Pauses(session.db).since(member.agent) is not None:
        return None
    failures_alone = sum(each.failures - brakes.FAILURES_TO_SET_ASIDE for each in aside)
    failed_at = min(max(each.failed_at for each in aside), now)
    is_since_start = failed_at > conversations.get(session.db, member.conversation)["started"]
    not_before = failed_at + activity.backoff(failures_alone - 1) if failures_alone and is_since_start else 0
    return Need(brakes.PLAIN, not_before, alone=min(aside, key=lambda each: each.failures).message)


def need_of(session: Session, member: Member, now: int) -> tuple[Need | None, int | None]:
    """The turn that the member would have next, and when time alone may change that."""
    usual, changes_at = _for_usual_turn(session, member, now)
    needs = [need for need in (usual, _for_try_alone(session, member, now)) if need]
    return min(needs, key=lambda need: max(need.not_before, now), default=None), changes_at


def purse(session: Session, terms: Terms, now: int) -> Purse | None:
    if terms["budget"] is None:
        return None
    name, since = session.scope + terms["purse"], now - times.DAY if terms["is_daily"] else 0
    spent, reserved = rows.spending(session.db, name, since, with_notional=not terms["is_daily"])
    granted, spent_earlier = rows.granted(session.db, name, since)
    return Purse(terms["budget"] + granted, spent + spent_earlier, reserved)


def _own_cap(session: Session, member: Member) -> Purse | None:
    """A cap in the harness's flags is for one piece of work, however many tries that takes."""
    db, name = session.db, ask_person.purse_of("at_cap", member)
    last = rows.last_turn(db, member.agent)
    if last and last.failure == "own_cap" and last.run == member.run and not rows.granted(db, name, last.began)[0]:
        return Purse(0, 0)
    if member.own_cap is None:
        return None
    spent, since = rows.spent_in_vain(db, member.agent)
    granted = rows.granted(db, name, since)[0] if since else 0
    return Purse(member.own_cap + granted, spent)


class Round:
    """One pass over the members of a `run`, inside a write transaction."""

    def __init__(self, session: Session, terms: Terms, members: list[Member], now: int) -> None:
        self._session = session
        self._terms = terms
        self._members = members
        self._now = now
        self._purse = purse(session, terms, now)
        self._open = rows.open_turns(session.db, members[0].run) if members else []

    def _purse_of(self, member: Member) -> Purse | None:
        if member.purse is None or (self._terms["is_daily"] and rows.is_notional(self._session.db, member.agent)):
            return None
        return self._purse

    def _facts(self, member: Member, need: Need) -> brakes.Facts:
        db, now = self._session.db, self._now
        account = rows.account(db, member.run, member.harness)
        trying = [turn.began for turn in self._open if turn.harness == member.harness]
        more_turns, _ = rows.granted(db, ask_person.purse_of("at_max_turns", member), now - times.HOUR)
        return brakes.Facts(
            need=need,
            hour=rows.beginnings(db, member.agent, now - times.HOUR, now),
            max_turns=self._terms["max_turns"] + int(more_turns),
            account=account,
            is_probed=account is not None and any(began >= account.since for began in trying),
            own_cap=_own_cap(self._session, member),
            purse=self._purse_of(member),
            has_room=len(self._open) < self._terms["max_parallel"],
        )

    def share(self, member: Member) -> float | None:
        """Of what is left of the budget."""
        own = self._purse_of(member)
        sharers = min(sum(each.purse is not None for each in self._members), self._terms["max_parallel"])
        return own.share(sharers) if own else None

    def _begin(self, member: Member, facts: brakes.Facts) -> Hold:
        focus = _focus(self._session, member.agent, facts.need, self._now)
        if focus is None:  # Another member has just got the pool's task.
            return Hold("idle")
        job, task = focus
        caps = [self.share(member), facts.own_cap.share(1) if facts.own_cap else None]
        turn = Turn(
            id=names.new_id(),
            agent=member.agent,
            run=member.run,
            conversation=member.conversation,
            harness=member.harness,
            began=self._now,
            seen=self._now,
            job=job,
            task=task,
            alone=facts.need.alone,
            hops=facts.need.hops,
            hops_since=facts.need.hops_since,
            purse=member.purse,
            cap=min((cap for cap in caps if cap is not None), default=None),
        )
        rows.save(self._session.db, turn)
        self._open.append(turn)
        self._purse = purse(self._session, self._terms, self._now)
        return Hold("working")

    def _move(self, member: Member, to: Hold) -> Member:
        if (member.state, member.until) == to:
            return member
        has_waited = member.state not in ("idle", *_AT_WORK)
        moved = member._replace(state=to.state, until=to.until, since=member.since if has_waited else self._now)
        rows.save(self._session.db, moved)
        return moved

    def _admit(self, member: Member, need: Need) -> Hold:
        obstacles = rows.obstacles(self._session.db, member.agent, ask_person.WORKTREE)
        if until := ask_person.waits_until(self._session, obstacles, self._now):
            return Hold("unprepared", until)
        facts = self._facts(member, need)
        hold = brakes.hold(facts, self._now)
        if hold is None:
            return self._begin(member, facts)
        ask_person.about_limit(self._session, self._terms, member, hold, facts, self._now)
        return hold

    def _place(self, member: Member, need: Need) -> int:
        return brakes.place_in_queue(need, self._now if member.state == "idle" else member.since)

    def play(self, needs: dict[str, Need], claimants: Collection[str], is_closed: bool) -> list[Member]:
        """Returns the members in their new states. Once it `is_closed`, no further turn begins."""
        in_turn, moved, waiting = {turn.agent: turn for turn in self._open}, [], []
        for member in self._members:
            if turn := in_turn.get(member.agent):
                moved.append(self._move(member, Hold("lingering" if turn.good_results else "working")))
            elif member.agent in claimants:
                moved.append(self._move(member, Hold("checking")))
            elif member.agent in needs and not is_closed:
                waiting.append(member._replace(since=self._now) if member.state in _AT_WORK else member)
            else:
                moved.append(self._move(member, Hold("idle")))
        waiting.sort(key=lambda member: self._place(member, needs[member.agent]))
        moved += [self._move(member, self._admit(member, needs[member.agent])) for member in waiting]
        is_room_needed = is_closed or any(member.state == "queued" for member in moved)
        for turn in in_turn.values():
            has_mail = turn.agent in needs and needs[turn.agent].not_before <= self._now
            if turn.good_results and not turn.stop and (has_mail or is_room_needed or turn.agent in claimants):
                rows.save(self._session.db, turn._replace(stop=LINGERED))
        return moved
