"""Questions and tasks. Both are obligations: they come back on a ladder until the side that asked closes them."""

from __future__ import annotations

from agent_mail.base.arguments import TASK_FACTS
from agent_mail.base.errors import MailError
from agent_mail.base.text import counted, usage
from agent_mail.team.states import Look

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, TypeVar

    from typing_extensions import Self

    from agent_mail.base.records import Blocks, OpenState, Result, TaskFacts, TaskState

    Kind = TypeVar("Kind", bound="Obligation")

# By what its question blocks.
ASKER_LOOKS = {"halted": Look("halted", "bad"), "degraded": Look("degraded", "warn"), "none": Look("waiting", "plain")}
# The most pressing first.
TASK_LOOKS = {
    "declined": Look("declined", "bad"),
    "blocked": Look("blocked", "bad"),
    "done": Look("done", "good"),
    "offered": Look("offered", "plain"),
    "working": Look("working", "info"),
    "checking": Look("checking", "info"),
    "waiting": Look("waiting", "plain"),
    "resolved": Look("accepted", "good"),
    "retracted": Look("cancelled", "plain"),
}
CHECK_LOOKS = {
    "passed": Look("check passed", "good"),
    "failed before": Look("check failed, as it did before", "bad"),
    "none": Look("not checked", "warn"),
}


def result_in_words(result: Result, with_commit: bool = True) -> str:
    parts = [CHECK_LOOKS[result["check"]].label]
    if "note" in result:
        parts = [result["note"].rstrip(".")]
    elif result.get("files"):
        files = counted(result.get("files_total", len(result["files"])), "file")
        parts.insert(0, f"{files}, +{result.get('added')} -{result.get('removed')}")
    elif "files" in result:
        parts.insert(0, "No changes")
    if with_commit and "commit" in result:
        parts.append(f"{result['commit'][:7]} on {result.get('branch')}")
    if "merged" in result:
        parts.append(f"Merged into {result['merged']}")
    if "caution" in result:
        parts.append(result["caution"])
    return "; ".join(parts)


def _in_words(key: str, value: Any) -> str:
    if key == "result":
        return result_in_words(value)
    if key == "job":
        return str(value[:8])
    if key == "cost":
        return f"${value:,.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return ", ".join(value) if isinstance(value, list) else str(value)


def usage_in_words(facts: TaskFacts) -> list[str]:
    if "turns" not in facts:
        return []
    return [counted(facts["turns"], "turn"), *usage(facts.get("tokens"), facts.get("cost"))]


def facts_in_words(shown: Mapping[str, Any]) -> list[str]:
    """Those of a task's facts that a row, a delivery, a message or an event holds."""
    return [f"{label}: {_in_words(key, shown[key])}" for key, label in TASK_FACTS.items() if key in shown]


class Escalation:
    """A move by hand to rung number `rung`. `passed` means that `agent` held it, and has stepped aside."""

    def __init__(self, rung: int, at: int, agent: str, passed: bool, note: str | None) -> None:
        self.rung = rung
        self.at = at
        self.agent = agent
        self.passed = passed
        self.note = note


class Obligation:
    """What questions and tasks share. Each field but `escalations` is a column, and has its default until it is set."""

    noun = ""
    id: str
    sender: str
    author: str  # Who wrote its text. A task's `sender` passes to a successor, and this does not.
    via: str | None = None  # The agent that wrote it under a person's name.
    recipient: str  # The first rung of the ladder,
    asked: int  # which began then.
    subject: str
    created: str
    blocks: Blocks
    interval: int
    halted_interval: int  # That of a `halted` question when this was made.
    default_action: str | None = None
    delegate: str | None = None
    escalations: Sequence[Escalation] = ()
    resolved_by: str | None = None
    resolved_at: str | None = None
    note: str | None = None
    retracted = False

    def __init__(self, **fields: object) -> None:
        vars(self).update(fields)

    @property
    def is_open(self) -> bool:
        return self.resolved_at is None

    @property
    def whose_turn(self) -> str:
        """Who must act next, unless it waits behind something else."""
        return self.recipient

    def require_open(self) -> None:
        if not self.is_open:
            raise MailError("resolved", f"{self.id} was closed by {self.resolved_by}. Start anew if need be.")

    def copy(self, **changed: object) -> Self:
        return type(self)(**vars(self) | changed)


class Question(Obligation):
    noun = "question"
    choices: Sequence[str] = ()


class Task(Obligation):
    """Its ladder starts at the assignee while it is offered, and at the assigner in every other state."""

    noun = "task"
    state: OpenState = "offered"  # A closed task keeps its last one.
    assignee = ""
    due: int | None = None
    blocked_on: str | None = None  # If blocked, what it waits for. If waiting, a prerequisite that fell through.
    after: Sequence[str] = ()  # It starts once these are done,
    after_resolved: Sequence[str] = ()  # and once these have been accepted too.
    paths: Sequence[str] = ()
    repository: str | None = None
    was_pool = False
    reminders = 0  # How many its assignee has had.
    stall_from = 0  # A stall counts from this time at the earliest.
    key_names: Sequence[str] = ()  # The names of a limited key that has tied it to other work.
    job: str | None = None  # Of a part.
    refusals: int = 0  # Of its claims, since it was last given to someone.
    result: Result | None = None  # While it is done.
    has_landed = False  # Some of its work is on its job's branch.
    # What the turns of `run` have used for it, and for a job's parts.
    turns: int = 0
    tokens: int = 0
    cost: float = 0

    def facts(self, known: Task | None = None) -> TaskFacts:
        """Those that are set. With the task as it was `known` before, only those that have changed."""
        facts = {key: getattr(self, key) for key in TASK_FACTS}
        return {key: value for key, value in facts.items() if value and value != getattr(known, key, None)}  # type: ignore[return-value]

    @property
    def job_id(self) -> str:
        return self.job or self.id

    @property
    def is_pool(self) -> bool:
        return self.assignee.endswith("*")

    @property
    def whose_turn(self) -> str:
        return self.assignee if self.state in ("working", "checking") else self.recipient

    @property
    def prerequisites(self) -> list[str]:
        return [*self.after, *self.after_resolved]

    @property
    def shown_state(self) -> TaskState:
        if self.is_open:
            return self.state
        return "retracted" if self.retracted else "resolved"

    @property
    def merge_command(self) -> str | None:
        """It names the commit that was checked and shown, since the branch may have moved on or been deleted."""
        result = self.result
        if self.job or self.retracted or not result or not result.get("files") or "merged" in result:
            return None
        from agent_mail.system.command_lines import shell_line

        return shell_line(["git", "merge", result["commit"][:12]])  # A remote `run` may have stored any text.

    @property
    def has_fallen_through(self) -> bool:
        """It will not be done, unless it is reopened or moved. Resolving a declined task does not make it done."""
        return self.retracted or self.state == "declined"

    def is_free_of(self, prerequisite: Task) -> bool:
        if prerequisite.has_fallen_through:
            return False
        if not prerequisite.is_open:
            return True
        return prerequisite.state == "done" and prerequisite.id not in self.after_resolved

    def enter(self, state: OpenState, now: int, blocked_on: str | None = None) -> None:
        """Each new state begins the ladder again."""
        self.state = state
        self.asked = now
        self.blocked_on = blocked_on
        self.result = None
        is_assignees_turn = state == "offered" and not self.is_pool
        self.recipient = self.assignee if is_assignees_turn else self.sender

    def give_to(self, assignee: str) -> None:
        self.assignee = assignee
        self.reminders = self.refusals = 0
