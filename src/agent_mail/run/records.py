"""What passes between `run` and the mailbox, which may be on another machine."""

from __future__ import annotations

import functools
from typing import Annotated, Any, Literal, TypedDict, get_args, get_origin, get_type_hints

from agent_mail.base import limits
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg
from agent_mail.base.records import Delivery, Result, TaskFacts, TaskState

# `brakes.hold` says what keeps a member from a turn.
MemberState = Literal[
    "idle", "working", "lingering", "checking",
    "unprepared", "retrying", "slowed", "queued", "limited", "at_max_turns", "at_cap", "over_budget",
    "left", "taken_over",
]  # fmt: skip
# A turn is `lost` if `run` was killed. One that was `stopped`, or `capped` at its share of a budget, has not failed.
Outcome = Literal["ok", "failed", "timeout", "lost", "stopped", "capped"]
# Those that an adapter can tell, and two that `run` sees for itself.
Failure = Literal["limit", "bill", "login", "open_elsewhere", "cap", "own_cap", "error", "no_result", "not_started"]
# What only a person can get out of the way: of a claim, and for `no_worktree`, of a turn.
Obstacle = Literal["checked_out", "unsaved", "base_unsaved", "unwanted", "broken", "no_worktree"]

_AMOUNT = limits.between(0, 1 << 60)
_PLAIN_CHECKS: dict[type, limits.Check] = {str: limits.line, bool: limits.switch, int: _AMOUNT, float: _AMOUNT}


class Terms(TypedDict):
    """One `run` and its limits."""

    id: str
    process: str
    max_turns: Annotated[int, limits.count]
    max_parallel: Annotated[int, limits.count]
    budget: float | None
    is_daily: bool  # The budget is the default one, for any 24 hours.
    purse: str  # The name under which the spending is counted.
    goal: str | None  # The task of `--task`.
    checks: Literal["tasks", "jobs"] | None  # Whose `done` is a claim: all with `--worktrees`, and jobs with `--check`.
    repository: str | None  # With `--worktrees`.


class Enrolment(TypedDict):
    agent: Annotated[str, limits.identity]
    harness: str | None
    reports_cost: bool
    own_cap: float | None  # The dollars to which the harness's flags limit a turn.
    log: str
    note: str | None
    coordinator: Annotated[str, limits.identity] | None
    takes_pool: bool


class Opening(TypedDict):
    conversations: dict[str, str]  # By agent.
    spent: float


class History(TypedDict):
    """A conversation in a harness, which one turn after another continues."""

    id: str
    is_greeted: bool
    failed_resumes: int
    tokens: int
    cost: float | None


class Job(TypedDict):
    id: str
    title: str
    after: list[str]  # The jobs from whose results it starts.
    has_branch: bool
    failure: str  # The output of the check at its start, if that failed.


class Claim(TypedDict):
    """A `done` report that is to be checked now."""

    id: str
    attempt: str  # It changes when a claim that has waited for a person is to be tried again.
    task: str
    job: Job
    message: str  # For its commit.
    answers: dict[str, str]  # What a person has chosen, by the obstacle.


class Verdict(TypedDict, total=False):
    """A claim has a `result`, or waits for an `obstacle`, or else is refused."""

    result: Result
    patch: Annotated[str, limits.body]
    is_cut: bool
    obstacle: Obstacle
    why: Annotated[str, limits.body]
    counts: bool  # The refusal is its author's fault.


class Leftovers(TypedDict):
    dropped: list[str]  # Tasks that were closed without being done.
    finished: list[str]  # Jobs that are done or closed.
    unwanted: list[str]  # Jobs that are cancelled or not done.


class Unfinished(TypedDict):
    """An earlier `--task`."""

    id: str
    subject: str
    body: str


class Order(TypedDict):
    """A turn that has been counted and has not ended."""

    id: str
    agent: str
    stop: str | None  # Why it must end now.
    job: Job | None
    task: str


class Handout(TypedDict):
    """What a turn begins with."""

    delivery: Delivery
    history: History | None
    known: list[str]  # The ids of the mail whose text the history has already.
    is_retry: bool  # This very work has just failed, more than once.
    cap: float | None


class Progress(TypedDict, total=False):
    """All that is known of a turn so far, so that a repeat changes nothing."""

    process: str | None
    history: History | None
    prompted: str | None  # The conversation that holds the turn's prompt.
    has_answer: bool
    good_results: int
    final_text: Annotated[str, limits.body]
    tokens: int | None
    cost: float | None
    is_notional: bool


class Ending(TypedDict, total=False):
    outcome: Outcome
    status: Annotated[int, limits.between(-1 << 32, 1 << 32)] | None  # Negative for a signal.
    failure: Failure | None
    resets_at: int | None
    note: str
    denied: list[str]


class Happening(TypedDict):
    agent: str
    what: TaskState | Literal["asked", "refused"]
    to: str
    id: str
    subject: str
    note: str
    result: Result | None


class ForPerson(TypedDict):
    """A question or task that has reached a person."""

    id: str
    person: str
    subject: str
    why: str
    is_question: bool
    is_done: bool
    is_runs_own: bool
    body: str
    choices: list[str]


class Goal(TypedDict):
    """The end of the task that `--task` assigned."""

    state: TaskState
    is_done: bool
    report: str
    report_id: str | None
    facts: TaskFacts


class MemberNews(TypedDict):
    state: MemberState
    until: int | None


class News(TypedDict):
    """How things stand. Only `happened` is told just once, so a lost answer loses no order."""

    members: dict[str, MemberNews]
    turns: list[Order]
    claims: dict[str, Claim]  # By agent.
    for_people: list[ForPerson]
    goal: Goal | None
    happened: list[Happening]
    since: int  # For the next wait.


def _check_value(hint: Any, label: str, value: object) -> object:
    kind, parts = get_origin(hint), get_args(hint)
    if kind is Annotated:
        return parts[1](label, value)
    if kind is Literal:
        return limits.one_of(*parts)(label, value)
    if kind is list:
        return limits.Each(checked(parts[0]), 1000)(label, value)
    if type(None) in parts:
        return None if value is None else _check_value(parts[0], label, value)
    if hint in _PLAIN_CHECKS:
        return _PLAIN_CHECKS[hint](label, value)
    if not isinstance(value, dict):
        raise MailError("invalid_value", f"{label} must be an object.")
    fields = _fields(hint).items()
    given = {*hint.__required_keys__, *value}
    return {key: _check_value(each, key, value.get(key)) for key, each in fields if key in given}


@functools.cache
def _fields(record: type) -> dict[str, Any]:
    return get_type_hints(record, include_extras=True)


def checked(hint: Any) -> limits.Check:
    """The check that follows from a type, for a value that a remote `run` sends."""
    return functools.partial(_check_value, hint)


TERMS = Arg("terms", checked(Terms))
