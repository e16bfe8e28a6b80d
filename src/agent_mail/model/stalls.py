"""When an agent's work has stalled, who is reminded, and when it goes to others. docs/tasks.md has the table."""

from __future__ import annotations

from agent_mail.model.ladder import THE_PERSON, Start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.model.obligations import Obligation, Task
    from agent_mail.model.verdict import Verdict

REMINDERS = 3
# In a task's own intervals. With the usual ones that is an hour.
SILENT_INTERVALS = 4


class Reminder:
    """A knock on the agent whose turn it is, before anyone else is troubled. A retry uses up no reminder."""

    def __init__(self, agent: str, at: int, is_retry: bool) -> None:
        self.agent = agent
        self.at = at
        self.is_retry = is_retry


class Stall:
    """From `at` on the work lies still, unless its agent stirs. `start` is when others hear of it."""

    def __init__(self, at: int, start: Start, reminder: Reminder | None = None) -> None:
        self.at = at
        self.start = start
        self.reminder = reminder

    @property
    def needs_person(self) -> bool:
        return self.start.rung == THE_PERSON


def _retry(verdict: Verdict) -> Reminder | None:
    """It is due at once. The hook that wakes the agent holds it for as long as it would hold mail."""
    return None if verdict.failed_at is None else Reminder(verdict.agent, verdict.failed_at, is_retry=True)


def _why(verdict: Verdict) -> str:
    return f"has stalled: {verdict.why}"


def of_turn(obligation: Obligation, verdict: Verdict) -> Stall | None:
    """For any open work whose turn is this agent's: a prompt that it sits at, or requests that fail."""
    if not verdict.state.needs_person:
        return None
    if verdict.state.may_pass:
        at = max(verdict.since, obligation.asked) + obligation.halted_interval
        return Stall(at, Start(at + REMINDERS * obligation.halted_interval, True, _why(verdict)), _retry(verdict))
    at = max(verdict.since + obligation.halted_interval, obligation.asked)
    return Stall(at, Start(at, True, _why(verdict), THE_PERSON), _retry(verdict))


def of_absent_assigner(task: Obligation, verdict: Verdict) -> Stall:
    """A report that nobody is there to read. It climbs as it would anyway, but says why."""
    why = f"waits for its assigner {verdict.agent}, who {verdict.state.reason}"
    return Stall(max(verdict.since, task.asked), Start(task.asked, why=why))


def _after_reminders(task: Task, at: int, verdict: Verdict) -> Stall:
    """Reminders that nobody takes pass all the same, so an agent that cannot be woken delays nothing."""
    left = max(REMINDERS - task.reminders, 0)
    reminder = Reminder(verdict.agent, at, is_retry=False) if left else None
    return Stall(at, Start(at + left * task.halted_interval, True, _why(verdict)), reminder)


def of_task(task: Task, verdict: Verdict, waits_on_own: bool) -> Stall | None:
    """For a task in `working`. With `waits_on_own`, its assignee has asked or assigned something that is open."""
    since = max(verdict.since, task.asked, task.stall_from)
    silent_at = since + SILENT_INTERVALS * task.interval
    if verdict.is_gone:
        return Stall(since, Start(since, True, "has lost its assignee"))
    if stall := of_turn(task, verdict):
        return stall
    if verdict.name == "interrupted":
        return Stall(silent_at, Start(silent_at, True, _why(verdict), THE_PERSON))
    if waits_on_own and verdict.name != "busy":
        return None
    if verdict.name == "idle":
        return _after_reminders(task, since + task.halted_interval, verdict)
    if not verdict.state.has_hooks and task.due:
        return None  # Nothing can show that it is at work, so the assigner's own limit is the only one.
    return _after_reminders(task, silent_at, verdict)
