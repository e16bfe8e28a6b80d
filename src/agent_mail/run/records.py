"""What passes between `run` and the mailbox, which may be on another machine."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, TypeVar, get_args, get_origin, get_type_hints

from agent_mail.base import limits
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, operation
from agent_mail.base.records import Delivery, Result, TaskFacts, TaskState
from agent_mail.base.session import Session

if TYPE_CHECKING:
    from agent_mail.team.events import EventRow

Function = TypeVar("Function", bound=Callable[..., Any])
Name = Annotated[str, limits.identity]
Id = Annotated[str, limits.message_id]
Body = Annotated[str, limits.body]
Count = Annotated[int, limits.count]

# `brakes` says what keeps a member from a turn.
MemberState = Literal[
    "idle", "working", "lingering", "checking",
    "unprepared", "retrying", "slowed", "queued", "limited", "at_max_turns", "at_cap", "over_budget",
    "left", "taken_over",
]  # fmt: skip
GONE = ("left", "taken_over")
# A turn is `lost` if `run` was killed. One that was `stopped`, or `capped` at its share of a budget, has not failed.
Outcome = Literal["ok", "failed", "timeout", "lost", "stopped", "capped"]
# Those that an adapter can tell, and two that `run` sees for itself.
Failure = Literal["limit", "bill", "login", "open_elsewhere", "cap", "own_cap", "error", "no_result", "not_started"]
# These are the fault of the harness's account, so all of its agents wait.
ACCOUNT_FAILURES = ("limit", "bill", "login")
# These say nothing against the turn's mail, nor against its conversation.
BLAMELESS_FAILURES = (*ACCOUNT_FAILURES, "open_elsewhere", "not_started", "cap", "own_cap")
# What only a person can get out of the way: of a claim, and for `no_worktree`, of a turn.
Obstacle = Literal["checked_out", "unsaved", "base_unsaved", "unwanted", "broken", "no_worktree"]

_AMOUNT = limits.between(0, 1 << 60)
_PLAIN_CHECKS: dict[type, limits.Check] = {str: limits.line, bool: limits.switch, int: _AMOUNT, float: _AMOUNT}


class RunTerms(TypedDict):
    """One `run` and its limits."""

    id: str
    process: str
    max_turns: Count
    max_parallel: Count
    budget: float | None
    is_daily: bool  # The budget is the default one, for any 24 hours.
    purse: str  # The name under which the spending is counted.
    goal: str | None  # The task of `--task`.
    checks: Literal["tasks", "jobs"] | None  # Whose `done` is a claim: all with `--worktrees`, and jobs with `--check`.
    repository: str | None  # With `--worktrees`.


class Enrolment(TypedDict):
    agent: Name
    harness: str | None
    reports_cost: bool
    own_cap: float | None  # The dollars to which the harness's flags limit a turn.
    log: str
    note: str | None
    coordinator: Name | None
    takes_pool: bool


class History(TypedDict):
    """A conversation in a harness, which one turn after another continues."""

    id: str
    is_greeted: bool
    failed_resumes: int
    tokens: int
    cost: float | None


class JobFacts(TypedDict):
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
    job: JobFacts
    message: str  # For its commit.
    answers: dict[str, str]  # What a person has chosen, by the obstacle.


class ClaimResult(TypedDict, total=False):
    """A claim has a `result`, or waits for an `obstacle`, or else is refused."""

    result: Result
    patch: Body
    is_cut: bool
    obstacle: Obstacle
    why: Body
    counts: bool  # The refusal is its author's fault.


class Leftovers(TypedDict):
    dropped: dict[str, str]  # Tasks that were closed without being done, each with its job.
    finished: list[str]  # Jobs that are done or closed.
    unmerged: list[str]  # Jobs that are done, and not known to be merged.
    unwanted: list[str]  # Jobs that are cancelled or not done.


class Order(TypedDict):
    """A turn that has been counted and has not ended."""

    id: str
    agent: str
    stop: str | None  # Why it must end now.
    job: JobFacts | None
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
    final_text: Body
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


class ForPerson(TypedDict):
    """A question or task that has reached a person."""

    id: str
    person: str
    subject: str
    why: str
    is_question: bool
    is_done: bool
    merge: str | None  # The command, for a job whose base lacks its result.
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


class RunNews(TypedDict):
    """How things stand. Only `happened` is told just once, so a lost answer loses no order."""

    members: dict[str, MemberNews]
    turns: list[Order]
    claims: dict[str, Claim]  # By agent.
    for_people: list[ForPerson]
    goal: Goal | None
    happened: list[EventRow]  # The members' reports and questions.
    since: int  # For the next wait.


def is_id(text: object) -> bool:
    """It goes on a command line, so it must not pass for a flag."""
    return isinstance(text, str) and re.fullmatch(r"\w[\w-]{0,99}", text, re.ASCII) is not None


def new_history(conversation: str) -> History:
    return {"id": conversation, "is_greeted": False, "failed_resumes": 0, "tokens": 0, "cost": 0}


def require_own(session: Session, agent: str) -> None:
    if not session.may_be(agent):
        message = f"This key may act only as {', '.join(session.allowed or ())}, not as {agent}."
        raise MailError("not_allowed", message, allowed=session.allowed)


def run_id(session: Session, terms: RunTerms) -> str:
    return session.scope + terms["id"]


def conversation_key(run: str, agent: str) -> str:
    """A `run` is the conversation of each of its agents."""
    return f"{run}/{agent}"


@functools.cache
def _hints(typed: Any) -> dict[str, Any]:
    return get_type_hints(typed, include_extras=True)


def _check(hint: Any, label: str, value: object) -> object:
    """The check that follows from a type, for a value that a remote `run` sends."""
    kind, parts = get_origin(hint), get_args(hint)
    if kind is Annotated:
        return parts[1](label, value)
    if kind is Literal:
        return limits.one_of(*parts)(label, value)
    if kind in (list, Sequence):
        return limits.Each(functools.partial(_check, parts[0]), 1000)(label, value)
    if type(None) in parts:
        return None if value is None else _check(parts[0], label, value)
    if hint in _PLAIN_CHECKS:
        return _PLAIN_CHECKS[hint](label, value)
    if not isinstance(value, dict):
        raise MailError("invalid_value", f"{label} must be an object.")
    given = {*hint.__required_keys__, *value}
    return {key: _check(each, key, value.get(key)) for key, each in _hints(hint).items() if key in given}


TERMS = Arg("terms", functools.partial(_check, RunTerms))


def run_operation(function: Function) -> Function:
    """Declares one that only `run` calls, and may repeat. Its arguments are checked by their types."""
    hints = {name: hint for name, hint in _hints(function).items() if name not in ("session", "return")}
    args = [Arg(name, functools.partial(_check, hint)) for name, hint in hints.items()]
    return operation(*args, retry="safe", callers=("key",))(function)
