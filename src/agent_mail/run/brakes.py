"""Which members with work get a turn now, and what holds the others back. A turn is counted here, before it starts.

A member is `idle` until it has work. It then takes the first state that applies in `Round._admit`, or with none it is
`working`. A good result makes it `lingering`, and the end of its turn's process makes it `idle` again.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from agent_mail.base import names, times
from agent_mail.base.session import Session
from agent_mail.run import ask_person, rows, schedule
from agent_mail.run.records import MemberState, RunTerms
from agent_mail.run.rows import Member, TurnRow
from agent_mail.run.schedule import TurnNeed
from agent_mail.team import states
from agent_mail.team.events import Act

LINGERED = "it lingered after its result"
_AT_WORK = ("working", "lingering", "checking")
# Each step down in rank counts as having come this much later, so mail that has waited longer still goes first.
_HANDICAP = 5 * times.MINUTE
# Less than this is an error of rounding.
_NOTHING = 1e-9


class Budget(NamedTuple):
    """With all that was granted on top. Running turns have `reserved` what they may still spend."""

    allowed: float
    spent: float
    reserved: float = 0

    @property
    def is_spent(self) -> bool:
        return self.allowed - self.spent < _NOTHING

    @property
    def is_reserved(self) -> bool:
        return self.allowed - self.spent - self.reserved < _NOTHING

    def share(self, sharers: int) -> float:
        """For one turn. Shares have a least size, or the end of a budget would go in ever shorter turns."""
        left = self.allowed - self.spent
        fair = max(left, self.allowed / 4) / sharers
        return max(min(fair, left - self.reserved), 0)


class Hold(NamedTuple):
    state: MemberState
    until: int | None = None


def team_budget(session: Session, terms: RunTerms, now: int) -> Budget | None:
    if terms["budget"] is None:
        return None
    name, since = session.scope + terms["purse"], now - times.DAY if terms["is_daily"] else 0
    spent, by_agent = rows.spending(session.db, name, since, with_notional=not terms["is_daily"])
    # The turn of a `run` that was killed stays open until its agent is run again, which may be never.
    reserved = sum(amount for agent, amount in by_agent.items() if states.has_turn(session, agent, now))
    granted, spent_earlier = rows.granted(session.db, name, since)
    return Budget(terms["budget"] + granted, spent + spent_earlier, reserved)


def _own_cap(session: Session, member: Member) -> Budget | None:
    """A cap in the harness's flags is for one piece of work, however many tries that takes."""
    db, name = session.db, ask_person.purse_of("at_cap", member)
    last = rows.last_turn(db, member.agent)
    if last and last.failure == "own_cap" and last.run == member.run and not rows.granted(db, name, last.began)[0]:
        return Budget(0, 0)
    if member.own_cap is None:
        return None
    spent, since = rows.spent_in_vain(db, member.agent)
    granted = rows.granted(db, name, since)[0] if since else 0
    return Budget(member.own_cap + granted, spent)


class Round:
    """One pass over the members of a `run`, inside a write transaction."""

    def __init__(self, session: Session, terms: RunTerms, members: list[Member], now: int) -> None:
        self._session = session
        self._terms = terms
        self._members = members
        self._now = now
        self._budget = team_budget(session, terms, now)
        self._open = rows.open_turns(session.db, members[0].run) if members else []

    def _budget_of(self, member: Member) -> Budget | None:
        if member.purse is None or (self._terms["is_daily"] and rows.is_notional(self._session.db, member.agent)):
            return None
        return self._budget

    def share(self, member: Member) -> float | None:
        """Of what is left of the budget, which other `run`s of the project may spend too."""
        budget, most = self._budget_of(member), self._terms["max_parallel"]
        sharers = sum(min(count, most) for count in rows.sharers(self._session.db, member.purse))
        return budget.share(max(sharers, 1)) if budget else None

    def _limit(self, member: Member, budget: Budget | None, own_cap: Budget | None) -> Hold | None:
        """A person is asked whether to lift it."""
        act, hour_ago = Act(self._session, self._now, member.agent), self._now - times.HOUR
        if budget and budget.is_spent:
            ask_person.about_budget(act, member, self._terms, budget.spent, budget.allowed)
            return Hold("over_budget")
        if own_cap and own_cap.is_spent:
            ask_person.about_own_cap(act, member)
            return Hold("at_cap")
        began = rows.beginnings(act.db, member.agent, hour_ago, self._now)
        granted, _ = rows.granted(act.db, ask_person.purse_of("at_max_turns", member), hour_ago)
        most = self._terms["max_turns"] + int(granted)
        if len(began) >= most:
            until = began[-most] + times.HOUR
            ask_person.about_turns(act, member, self._terms, most, until)
            return Hold("at_max_turns", until)
        return None

    def _account_hold(self, member: Member) -> Hold | None:
        account = rows.account(self._session.db, member.run, member.harness)
        if account is None:
            return None
        if self._now < account.until:
            return Hold("limited", account.until)
        is_probed = any(turn.harness == member.harness and turn.began >= account.since for turn in self._open)
        return Hold("limited") if is_probed and not account.has_reset else None

    def _admit(self, member: Member, need: TurnNeed) -> Hold:
        obstacles = rows.obstacles(self._session.db, member.agent, ask_person.WORKTREE)
        if until := ask_person.waits_until(self._session, obstacles, self._now):
            return Hold("unprepared", until)
        budget, own_cap = self._budget_of(member), _own_cap(self._session, member)
        if hold := self._limit(member, budget, own_cap) or self._account_hold(member):
            return hold
        if self._now < need.not_before:
            return Hold(need.why, need.not_before)
        if len(self._open) >= self._terms["max_parallel"] or (budget and budget.is_reserved):
            return Hold("queued")
        return self._begin(member, need, own_cap)

    def _begin(self, member: Member, need: TurnNeed, own_cap: Budget | None) -> Hold:
        focus = schedule.focus(self._session, member.agent, need, self._now)
        if focus is None:  # Another member has just got the pool's task.
            return Hold("idle")
        job, task = focus
        caps = [self.share(member), own_cap.share(1) if own_cap else None]
        turn = TurnRow(
            id=names.new_id(),
            agent=member.agent,
            run=member.run,
            conversation=member.conversation,
            harness=member.harness,
            began=self._now,
            seen=self._now,
            job=job,
            task=task,
            alone=need.alone,
            hops=need.hops,
            hops_since=need.hops_since,
            purse=member.purse,
            cap=min((cap for cap in caps if cap is not None), default=None),
        )
        rows.save(self._session.db, turn)
        self._open.append(turn)
        self._budget = team_budget(self._session, self._terms, self._now)
        return Hold("working")

    def _move(self, member: Member, to: Hold) -> Member:
        if (member.state, member.until) == to:
            return member
        has_waited = member.state not in ("idle", *_AT_WORK)
        moved = member._replace(state=to.state, until=to.until, since=member.since if has_waited else self._now)
        rows.save(self._session.db, moved)
        return moved

    def _place_in_queue(self, member: Member, need: TurnNeed) -> int:
        """The lowest goes first."""
        waiting_since = self._now if member.state == "idle" else member.since
        return max(waiting_since, need.not_before) + need.rank * _HANDICAP

    def play(self, needs: dict[str, TurnNeed], claimants: Collection[str], is_closed: bool) -> list[Member]:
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
        waiting.sort(key=lambda member: self._place_in_queue(member, needs[member.agent]))
        moved += [self._move(member, self._admit(member, needs[member.agent])) for member in waiting]
        is_room_needed = is_closed or any(member.state == "queued" for member in moved)
        for turn in in_turn.values():
            has_mail = turn.agent in needs and needs[turn.agent].not_before <= self._now
            if turn.good_results and not turn.stop and (has_mail or is_room_needed or turn.agent in claimants):
                rows.save(self._session.db, turn._replace(stop=LINGERED))
        return moved
