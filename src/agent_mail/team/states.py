"""The one table of an agent's states, and which of them an agent is in."""

from __future__ import annotations

from agent_mail.base import names, times
from agent_mail.base.errors import MailError
from agent_mail.base.session import Session, Step
from agent_mail.team import agents, conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Activity, Notice, Tone
    from agent_mail.base.watches import Watches
    from agent_mail.team.conversations import Conversation


_ANSWER_IT = "It waits at a prompt in its own terminal. Only an answer there lets it go on."
_START_IT = "Start it again in its terminal, or retire its name with agent-mail leave."

# How long a conversation counts as live, and keeps what it carries, if no process or watch can tell.
UNPROVEN_LIFE = times.HOUR


class Look:
    """How a state is drawn."""

    def __init__(self, label: str, tone: Tone) -> None:
        self.label = label
        self.tone = tone


class AgentState(Look):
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


STATES = {
    "busy": AgentState("busy", "info", "is in a turn that shows no sign of life", activity="busy"),
    "idle": AgentState("listening", "good", "has ended its turn without a report"),
    "background": AgentState("waits for a job", "info", "waits for a job that shows no sign of life"),
    "interrupted": AgentState("interrupted", "warn", "was interrupted by its user"),
    "prompt": AgentState(
        "at a prompt", "bad", "sits at a prompt", activity="waiting_on_person", needs_person=True, advice=_ANSWER_IT
    ),
    "unauthorized": AgentState("cannot log in", "bad", "is refused for its login or billing", needs_person=True),
    "rate_limited": AgentState("at a limit", "bad", "is at a rate or usage limit", needs_person=True, may_pass=True),
    "failed": AgentState("failing", "bad", "has turns that keep failing", needs_person=True, may_pass=True),
    # What holds back the work of an agent under `run`. Where a person is needed, `run` asks them itself.
    "queued": AgentState("queued", "info", "waits for other agents' turns to end"),
    "checking": AgentState("being checked", "info", "waits for the check of its work"),
    "unprepared": AgentState("has no worktree", "bad", "has no worktree that is ready for work"),
    "slowed": AgentState("slowed", "warn", "is slowed, since the agents only wake each other with plain mail"),
    "limited": AgentState("at a limit", "bad", "waits for its harness's account"),
    "at_max_turns": AgentState("at --max-turns", "warn", "has had as many turns as --max-turns allows"),
    "at_cap": AgentState("at its cap", "bad", "has reached the limit in its harness's flags"),
    "over_budget": AgentState("over budget", "bad", "is held back by the budget"),
    "watching": AgentState("listening", "good", "has run no mail command", has_hooks=False),
    "not_listening": AgentState("not listening", "plain", "has run no mail command", activity=None, has_hooks=False),
    "ended": AgentState("gone", "warn", "has no conversation any more", activity="gone", advice=_START_IT),
    "killed": AgentState(
        "watch killed", "bad", "has a watch that was killed", activity="gone", has_hooks=False, advice=_START_IT
    ),
    "left": AgentState("left", "plain", "has left", activity="gone", has_hooks=False),
    "person": AgentState("person", "plain", activity=None, has_hooks=False),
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


def is_live(session: Session, conversation: Conversation, now: int) -> bool:
    """By its process where that can be seen, else by its waiting hook, else by its last event."""
    from agent_mail.system import process

    if conversation["activity"] == "ended":
        return False
    if conversation["process"] and (lives := process.lives(conversation["process"])) is not None:
        return lives
    if conversation["agent"] and (waiter := conversation["waiter"]):
        watches = session.watches(conversation["agent"], now)
        if waiter in watches.living or watches.was_killed(waiter):
            return waiter in watches.living
    return abs(now - conversation["seen"]) < UNPROVEN_LIFE


def _past(instant: int, now: int) -> int:
    """A sign of life that is dated in the future was made under a wrong clock, and proves nothing."""
    return instant if instant <= now else 0


def _with_approval(conversation: Conversation, now: int) -> Conversation:
    """No hook fires when a prompt is approved. Where no waiting hook can tell either, the command's process does."""
    is_unobserved = conversation["activity"] == "asking" and not (conversation["waiter"] or conversation["interrupted"])
    if not (is_unobserved and conversation["process"]):
        return conversation
    from agent_mail.system import process

    started = round((process.newest_start(conversation["process"]) or 0) * times.SECOND)
    if started <= conversation["active_at"]:
        return conversation
    return {**conversation, "activity": "busy", "active_at": min(started, now)}


def _by_hooks(agent: str, conversation: Conversation, last_command: int, now: int) -> Verdict:
    last_event = _past(conversation["active_at"], now)
    last_sign = max(last_event, last_command)
    # A wake is no turn yet: what it was woken for must still be due when the turn's first hook asks.
    is_in_turn = conversation["activity"] in ("busy", "asking") and not conversation["woken"]
    if conversation["interrupted"] and not (is_in_turn and conversation["activity"] == "busy"):
        verdict = Verdict(agent, "interrupted", last_sign)
    elif conversation["activity"] == "asking":
        verdict = Verdict(agent, "prompt", last_event)
    elif (failing_since := conversation["failing_since"]) is not None:
        verdict = Verdict(agent, conversation["failure"] or "failed", _past(failing_since, now))
        verdict.failed_at = None if is_in_turn else last_event
    elif is_in_turn:
        verdict = Verdict(agent, "busy", last_sign)
    elif conversation["background"]:
        verdict = Verdict(agent, "background", last_sign)
    else:
        verdict = Verdict(agent, "idle", last_sign)
    if conversation["activity"] == "busy":
        verdict.activity = "busy"
    elif conversation["activity"] == "asking":
        verdict.activity = "waiting_on_person"
    return verdict


def verdict(session: Session, agent: str, now: int, watches: Watches | None = None) -> Verdict:
    """A wait is no sign of work: an agent that only waits for mail has stopped like any other."""
    facts = agents.get(session.db, agent)
    if facts.get("left_at"):
        return Verdict(agent, "left", min(times.parse(facts["left_at"]) or 0, now))
    last_command = _past(facts.get("seen", 0), now)
    conversation = conversations.holder(session.db, agent)
    if conversation and conversation["activity"] is None:
        conversation = None  # It has no hooks.
    if conversation and is_live(session, conversation, now):
        found = _by_hooks(agent, _with_approval(conversation, now), last_command, now)
        held, found.until = conversations.state_in_run(session.db, agent, conversation["id"]) or ("idle", None)
        is_own_failure = held == "limited" and found.name in ("rate_limited", "unauthorized")
        if held in STATES and held not in ("idle", "left") and not is_own_failure:
            found.shown = held
        return found
    watches = watches or session.watches(agent, now)
    if watches.living:
        return Verdict(agent, "watching", last_command)
    gone_at, how = watches.killed_at, "killed"
    if conversation:
        gone_at, how = max(gone_at or 0, min(conversation["seen"], now)), "ended"
    if gone_at is None or gone_at < facts.get("survived", 0) <= now:
        return Verdict(agent, "not_listening", last_command)
    return Verdict(agent, how, gone_at)


def has_turn(session: Session, agent: str, now: int) -> bool:
    """Whether a `run` that lives has a turn of the agent under way."""
    db = session.db
    holder = conversations.holder(db, agent) if conversations.turn_of(db, agent) else None
    return bool(holder and conversations.state_in_run(db, agent, holder["id"]) and is_live(session, holder, now))


def own_conversations(session: Session) -> list[Conversation]:
    """Those that the caller's shell runs under. A harness that gives its shells no id is known by its process."""
    db, given = session.db, session.caller["conversations"]
    found = [conversations.get(db, key) for key in given if not key.startswith("@")]
    for key in given:
        if key.startswith("@") and (last := conversations.last_in(db, key[1:])):
            return [last, *(each for each in found if each["id"] != last["id"])]
    return found


def calling_conversation(session: Session) -> Conversation | None:
    """With nested harnesses the newest is the one that is calling. One with no hooks yet is the newest of all."""
    return max(own_conversations(session), key=lambda each: each["started"] or 1 << 62, default=None)


def require_person_present(session: Session, name: str, verb: str) -> None:
    """An agent under hooks may act for the person at its terminal. In a turn of `run`, nobody has told it to."""
    if not names.is_person(name):
        return
    for own in own_conversations(session):
        if own["agent"] and conversations.state_in_run(session.db, own["agent"], own["id"]):
            message = f"Only {name} may {verb}, and you are {own['agent']}. Nothing was changed. Ask them by mail."
            raise MailError("not_allowed", message, allowed=[name])


def true_author(session: Session, sender: str) -> str | None:
    """The agent that is calling, if it signs as a person."""
    if not names.is_person(sender):
        return None
    known = [own["agent"] for own in own_conversations(session)]
    return next((name for name in (*known, session.caller["identity"]) if name and not names.is_person(name)), None)


def hook_watches(session: Session, agent: str) -> bool:
    """Whether the calling conversation's hook keeps this agent's watch, or has promised to."""
    for own in own_conversations(session):
        holds_it = own["holds"] and own["agent"] == agent
        if own["watched_for"] and (holds_it or own["wanted"] == agent):
            return True
    return False


def has_gone_deaf(session: Session, agent: str, now: int) -> bool:
    """The caller has watched before, and nothing will wake it now."""
    return session.watches(agent, now).state in ("released", "stale") and not hook_watches(session, agent)


def way_to_wait(session: Session, agent: str) -> Step:
    """In the loop that the agent already uses."""
    if agents.get(session.db, agent).get("receives"):
        return Step("receive", agent, wait=True)
    return Step("watch", agent)


def caution(session: Session, agent: str) -> Notice | None:
    """What to tell a caller under hooks or `run` if this mail is a person's, or another live conversation's."""
    if not session.caller["conversations"]:
        return None
    with session.reading() as now:
        own, holder = own_conversations(session), conversations.holder(session.db, agent)
        if holder in own or not any(each["activity"] for each in own):
            return None
        if not (names.is_person(agent) or (holder and is_live(session, holder, now))):
            return None
    return {"code": "not_your_mail", "message": f"This mail is for {agent}, and not for you. Nothing was marked read."}
