"""What passes between `run` and the mailbox, which may be on another machine."""

from __future__ import annotations

from typing import Literal, TypedDict, get_args

from agent_mail.base import limits
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg
from agent_mail.base.records import Delivery, TaskState

# `brakes.hold` says what keeps a member from a turn.
MemberState = Literal[
    "idle", "working", "lingering",
    "retrying", "slowed", "queued", "limited", "at_max_turns", "at_cap", "over_budget",
    "left", "taken_over",
]  # fmt: skip
# A turn is `lost` if `run` was killed. One that was `stopped`, or `capped` at its share of a budget, has not failed.
Outcome = Literal["ok", "failed", "timeout", "lost", "stopped", "capped"]
# Those that an adapter can tell, and two that `run` sees for itself.
Failure = Literal["limit", "bill", "login", "open_elsewhere", "cap", "own_cap", "error", "no_result", "not_started"]


class Terms(TypedDict):
    """One `run` and its limits."""

    id: str
    process: str
    max_turns: int
    max_parallel: int
    budget: float | None
    is_daily: bool  # The budget is the default one, for any 24 hours.
    purse: str  # The name under which the spending is counted.
    goal: str | None  # The task of `--task`.


class Enrolment(TypedDict):
    agent: str
    harness: str | None
    reports_cost: bool
    own_cap: float | None  # The dollars to which the harness's flags limit a turn.
    log: str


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


class Order(TypedDict):
    """A turn that has been counted and has not ended."""

    id: str
    agent: str
    stop: str | None  # Why it must end now.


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
    final_text: str
    tokens: int | None
    cost: float | None
    is_notional: bool


class Ending(TypedDict, total=False):
    outcome: Outcome
    status: int | None  # Negative for a signal.
    failure: Failure | None
    resets_at: int | None
    note: str
    denied: list[str]


class Happening(TypedDict):
    agent: str
    what: TaskState | Literal["asked"]
    to: str
    id: str
    subject: str
    note: str


class ForPerson(TypedDict):
    """A question or task that has reached a person."""

    id: str
    person: str
    subject: str
    why: str
    is_question: bool
    is_runs_own: bool
    body: str
    choices: list[str]


class Goal(TypedDict):
    """The end of the task that `--task` assigned."""

    state: TaskState
    is_done: bool
    report: str
    report_id: str | None


class MemberNews(TypedDict):
    state: MemberState
    until: int | None


class News(TypedDict):
    """How things stand. Only `happened` is told just once, so a lost answer loses no order."""

    members: dict[str, MemberNews]
    turns: list[Order]
    for_people: list[ForPerson]
    goal: Goal | None
    happened: list[Happening]
    since: int  # For the next wait.


def _record(*, optional: dict[str, limits.Check], **required: limits.Check) -> limits.Check:
    """The check of an object. An optional key that is left out becomes None."""

    def check(label: str, value: object) -> dict[str, object]:
        if not isinstance(value, dict):
            raise MailError("invalid_value", f"{label} must be an object.")
        checked = {key: each(key, value.get(key)) for key, each in required.items()}
        for key, each in optional.items():
            checked[key] = None if value.get(key) is None else each(key, value[key])
        return checked

    return check


amount = limits.between(0, 1 << 60)
history = _record(
    id=limits.word, is_greeted=limits.switch, failed_resumes=amount, tokens=amount, optional={"cost": amount}
)
enrolment = _record(
    agent=limits.identity,
    reports_cost=limits.switch,
    log=limits.line,
    optional={"harness": limits.word, "own_cap": amount},
)
TERMS = Arg(
    "terms",
    _record(
        id=limits.word,
        process=limits.word,
        max_turns=limits.count,
        max_parallel=limits.count,
        is_daily=limits.switch,
        purse=limits.word,
        optional={"budget": amount, "goal": limits.message_id},
    ),
)
PROGRESS = Arg(
    "progress",
    _record(
        optional={
            "process": limits.word,
            "history": history,
            "prompted": limits.word,
            "has_answer": limits.switch,
            "good_results": amount,
            "final_text": limits.body,
            "tokens": amount,
            "cost": amount,
            "is_notional": limits.switch,
        }
    ),
)
ENDING = Arg(
    "ending",
    _record(
        outcome=limits.one_of(*get_args(Outcome)),
        optional={
            "status": limits.between(-1 << 32, 1 << 32),
            "failure": limits.one_of(*get_args(Failure)),
            "resets_at": amount,
            "note": limits.line,
            "denied": limits.Each(limits.line, 100),
        },
    ),
)
