"""The rules that hold a turn back. They take the time as a value, and look nothing up."""

from __future__ import annotations

from typing import NamedTuple

from agent_mail.base import times
from agent_mail.run.records import MemberState

DAILY_BUDGET = 100.0
# So many failed turns set a message aside.
FAILURES_TO_SET_ASIDE = 3
# These are the fault of the harness's account, so all of its agents wait.
ACCOUNT_FAILURES = ("limit", "bill", "login")
# These say nothing against the turn's mail, nor against its conversation.
BLAMELESS_FAILURES = (*ACCOUNT_FAILURES, "open_elsewhere", "not_started", "cap", "own_cap")

# How pressing a turn's mail is.
FROM_PERSON, QUESTION, WORK, PLAIN = range(4)
# Each step down that list counts as having come this much later, so mail that has waited longer still goes first.
_HANDICAP = 5 * times.MINUTE
# Less than this is an error of rounding.
_NOTHING = 1e-9


class Need(NamedTuple):
    """A member has work for a turn."""

    rank: int
    not_before: int = 0
    why: MemberState = "retrying"  # Its state until then.
    alone: str | None = None  # The one message of the turn, if that has been set aside.
    hops: int = 0  # How many turns in a row have woken the next with only plain mail.
    hops_since: int | None = None


class Purse(NamedTuple):
    """A budget with all that was granted on top. Running turns have `reserved` what they may still spend."""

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


class Account(NamedTuple):
    """A harness's account that has failed. After `until` it is probed by one turn at a time, unless it has a reset."""

    since: int
    until: int
    failures: int
    has_reset: bool


class Facts(NamedTuple):
    """All that decides whether a member with work gets a turn now."""

    need: Need
    hour: list[int]  # When its turns of the last hour began, the oldest first.
    max_turns: int
    account: Account | None
    is_probed: bool  # A turn is trying that account now.
    own_cap: Purse | None
    purse: Purse | None
    has_room: bool  # Under `--max-parallel`.


class Hold(NamedTuple):
    state: MemberState
    until: int | None = None


def hold(facts: Facts, now: int) -> Hold | None:
    """What moves a member between its states.

    It is `idle` until it has work. It then takes the first state below that applies, or with none it is `working`.
    A good result makes it `lingering`, and the end of its turn's process makes it `idle` again.
    """
    account, purse = facts.account, facts.purse
    if purse and purse.is_spent:
        return Hold("over_budget")
    if facts.own_cap and facts.own_cap.is_spent:
        return Hold("at_cap")
    if len(facts.hour) >= facts.max_turns:
        return Hold("at_max_turns", facts.hour[-facts.max_turns] + times.HOUR)
    if account and now < account.until:
        return Hold("limited", account.until)
    if account and facts.is_probed and not account.has_reset:
        return Hold("limited")
    if now < facts.need.not_before:
        return Hold(facts.need.why, facts.need.not_before)
    if not facts.has_room or (purse and purse.is_reserved):
        return Hold("queued")
    return None


def place_in_queue(need: Need, waiting_since: int) -> int:
    """The lowest goes first."""
    return max(waiting_since, need.not_before) + need.rank * _HANDICAP
