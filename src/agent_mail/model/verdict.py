"""The one table of an agent's states. Stalls, alerts, `status` and the dashboards all follow from its rows."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.model.records import Activity, Tone


class Look:
    """How a state is drawn."""

    def __init__(self, label: str, tone: Tone) -> None:
        self.label = label
        self.tone = tone


class State(Look):
    """`advice` is what a person can do about it.

    `reason` says why work would lie still in it, and follows the agent's name in a sentence. `activity` is the coarser
    word in `status`. A state that `needs_person` is listed for them, is pushed to their phone, and stalls all work
    whose turn is the agent's. That work goes straight to them, unless the state `may_pass` by itself.
    """

    def __init__(
        self,
        label: str,
        tone: Tone,
        reason: str = "",
        *,
        activity: Activity | None = "idle",
        has_hooks: bool = True,
        needs_person: bool = False,
        may_pass: bool = False,
        advice: str = "",
    ) -> None:
        super().__init__(label, tone)
        self.reason = reason
        self.activity = activity
        self.has_hooks = has_hooks
        self.needs_person = needs_person
        self.may_pass = may_pass
        self.advice = advice


_ANSWER_IT = "It waits at a prompt in its own terminal. Only an answer there lets it go on."
_START_IT = "Start it again in its terminal, or retire its name with agent-mail leave."

STATES = {
    "busy": State("busy", "info", "is in a turn that shows no sign of life", activity="busy"),
    "idle": State("listening", "good", "has ended its turn without a report"),
    "background": State("waits for a job", "info", "waits for a job that shows no sign of life"),
    "interrupted": State("interrupted", "warn", "was interrupted by its user"),
    "prompt": State(
        "at a prompt", "bad", "sits at a prompt", activity="waiting_on_person", needs_person=True, advice=_ANSWER_IT
    ),
    "unauthorized": State("cannot log in", "bad", "is refused for its login or billing", needs_person=True),
    "rate_limited": State("at a limit", "bad", "is at a rate or usage limit", needs_person=True, may_pass=True),
    "failed": State("failing", "bad", "has turns that keep failing", needs_person=True, may_pass=True),
    # What holds back the work of an agent under `run`. Where a person is needed, `run` asks them itself.
    "queued": State("queued", "info", "waits for other agents' turns to end"),
    "slowed": State("slowed", "warn", "is slowed, since the agents only wake each other with plain mail"),
    "limited": State("at a limit", "bad", "waits for its harness's account"),
    "at_max_turns": State("at --max-turns", "warn", "has had as many turns as --max-turns allows"),
    "at_cap": State("at its cap", "bad", "has reached the limit in its harness's flags"),
    "over_budget": State("over budget", "bad", "is held back by the budget"),
    "watching": State("listening", "good", "has run no mail command", has_hooks=False),
    "not_listening": State("not listening", "plain", "has run no mail command", activity=None, has_hooks=False),
    "ended": State("gone", "warn", "has no conversation any more", activity="gone", advice=_START_IT),
    "killed": State(
        "watch killed", "bad", "has a watch that was killed", activity="gone", has_hooks=False, advice=_START_IT
    ),
    "left": State("left", "plain", "has left", activity="gone", has_hooks=False),
    "person": State("person", "plain", activity=None, has_hooks=False),
}

# The worst first.
WATCH_LOOKS = {
    "stale": Look("Its watch was killed.", "bad"),
    "released": Look("Its watch has returned.", "warn"),
    "never": Look("It has never watched.", "plain"),
    "armed": Look("Its watch is armed, so mail wakes it.", "good"),
}


class Verdict:
    """The state that an agent is in. `since` is when that began, or where it shows no more than life, the last sign."""

    def __init__(self, agent: str, name: str, since: int) -> None:
        self.agent = agent
        self.name = name
        self.state = STATES[name]
        self.since = since
        self.activity = self.state.activity
        self.failed_at: int | None = None  # When a failure ended its turn, if no other has begun.
        self.shown = name  # Or what holds it back under `run`. That says more, but changes no stall.
        self.until: int | None = None  # When that ends by itself.

    @property
    def is_gone(self) -> bool:
        return self.state.activity == "gone"

    @property
    def why(self) -> str:
        return f"{self.agent} {STATES[self.shown].reason}"
