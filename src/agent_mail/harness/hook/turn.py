"""An event that changes something: what it says of the conversation, and what the conversation is told in return."""

from __future__ import annotations

from agent_mail.harness.activity import Activity, record_stalls
from agent_mail.inbox import identity
from agent_mail.mail.waiting import Inbox
from agent_mail.team import agents, conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agent_mail.base.records import HookEvent, HookKind, Told, Via
    from agent_mail.base.session import Session
    from agent_mail.team.conversations import Conversation

# Claude Code ignores a stop hook after a few blocks in a row. Past this many, the waiting hook takes over.
_MOST_BLOCKS = 5
# For a stop with no watch armed. It is our own count, since Codex has no cap and Gemini CLI resets its own.
_MOST_UNARMED_BLOCKS = 3
# A greeting takes most of the harness's cap on an answer, and leaves this many bytes for mail.
_BESIDE_A_GREETING = 3000
# The events whose kind says all.
_PLAIN_EVENTS: dict[HookKind, Callable[[Activity], None]] = {
    "prompt": Activity.busy,
    "batch": Activity.ended_round,
    "spawn": Activity.working,
    "asking": Activity.asking,
    "compact": Activity.compacted,
    "end": Activity.end,
}


def _is_of_subagent(event: HookEvent, own: Conversation) -> bool:
    """Where the harness does not say so, a sub-agent's tool calls are those inside the call that runs it."""
    if event.get("subagent"):
        return True
    still_running = own["subagents"]
    if event.get("spawned"):
        still_running -= 1
    return event["kind"] == "tool" and still_running > 0


def _note_subagent(session: Session, event: HookEvent, own: Conversation, now: int) -> None:
    """It may run in the background while its parent is idle, so only its prompts show in the activity."""
    key = event["key"]
    conversations.update(session.db, key, now, wanted=None, active_at=now)
    if event["kind"] == "asking":
        Activity(session, key, now).asking(for_subagent=True)
    elif own["activity"] == "asking":
        conversations.update(session.db, key, now, activity="busy")


def _count_subagents(session: Session, event: HookEvent, own: Conversation, now: int) -> None:
    if event["kind"] == "spawn":
        conversations.update(session.db, own["id"], now, subagents=own["subagents"] + 1)
    elif event["kind"] == "tool" and event.get("spawned"):
        conversations.update(session.db, own["id"], now, subagents=0)


def _note(activity: Activity, event: HookEvent) -> None:
    kind, failure = event["kind"], event.get("failure", "failed")
    if kind == "start":
        activity.begin(in_turn=event.get("mid_turn", False))
    elif kind == "tool":
        activity.used_tool()
        if event.get("ends_round"):
            activity.ended_round()
    elif kind == "stop":
        activity.idle(has_background_job=event.get("background", False))
    elif kind != "failure":
        _PLAIN_EVENTS[kind](activity)
    elif failure == "paused" or failure == "interrupted":
        activity.interrupted(waits_for_user=failure == "paused")
    else:
        activity.failed(failure)


def _may_wake(inbox: Inbox) -> bool:
    return bool(inbox.loud(braked=True) or inbox.merged_knocks())


def mail(inbox: Inbox, budget: int, via: Via, with_rests: bool = True) -> Told:
    from agent_mail.inbox.delivery import deliver

    delivery, holder = deliver(inbox, budget, unasked=True, with_rests=with_rests)
    if holder is None:
        return {}
    return {"delivery": delivery, "holder": holder, "via": via}


def _via(event: HookEvent, may_wake: bool) -> Via:
    if event["kind"] == "start":
        needs_a_wake = may_wake and not event.get("mid_turn")
        return "start" if needs_a_wake else "ahead"
    if event["kind"] == "tool" and not event.get("ends_round"):
        return "tool"
    return "turn"


def _bring(session: Session, event: HookEvent, agent: str, greets: bool, now: int) -> Told:
    """At a start, with a prompt or after a tool call, any mail comes along, quiet mail too."""
    inbox = Inbox(session, agent, now)
    told: Told = {"agent": agent}
    may_wake = _may_wake(inbox)
    if may_wake or inbox.has_mail_to_bring():
        via = _via(event, may_wake)
        if greets:
            told.update(mail(inbox, min(event["budget"], _BESIDE_A_GREETING), via))
        else:
            # After a tool call the agent may be fetching a long body by its `more`, and would get each part twice.
            told.update(mail(inbox, event["budget"], via, with_rests=event["kind"] != "tool"))
    if greets:
        told["greet"] = True
        conversations.update(session.db, event["key"], now, compacted=0)
        agents.update(session.db, agent, receives=1)
    return told


def _reason_to_go_on(inbox: Inbox, event: HookEvent, blocks: int) -> Told:
    is_left_to_waiter = event.get("watched") and blocks >= _MOST_BLOCKS
    if not is_left_to_waiter and _may_wake(inbox) and (told := mail(inbox, event["budget"], "turn")):
        return told
    should_watch = event.get("needs_watch") and blocks < _MOST_UNARMED_BLOCKS
    if should_watch and inbox.session.watches(inbox.agent, inbox.now).state in ("released", "stale"):
        return {"unarmed": True}
    return {}


def _at_stop(session: Session, event: HookEvent, agent: str, blocks: int, now: int) -> Told:
    """Any answer blocks the stop, and the turn goes on."""
    reason = _reason_to_go_on(Inbox(session, agent, now), event, blocks)
    if reason:
        conversations.update(session.db, event["key"], now, activity="busy", blocks=blocks + 1)
    elif event.get("watched"):
        conversations.update(session.db, event["key"], now, blocks=0)
    return {"agent": agent, **reason}


def _who_holds(session: Session, event: HookEvent, own: Conversation, agent: str, now: int) -> Told:
    """Another conversation holds the name. This one is told so at its start, and once otherwise."""
    conversations.update(session.db, own["id"], now, told="held")
    holder = conversations.holder(session.db, agent)
    knows_it = own["told"] == "held" and event["kind"] != "start"
    if holder is None or knows_it:
        return {}
    return {"agent": agent, "held_by": identity.where(holder)}


def _needs_greeting(event: HookEvent, before: Conversation) -> bool:
    if event["kind"] == "start" or before["compacted"]:
        return True
    # An agent that has just joined has had its brief from `join`.
    return not (before["holds"] or before["wanted"])


def _tell(session: Session, event: HookEvent, before: Conversation, own: Conversation, now: int) -> Told:
    agent, kind = own["agent"], event["kind"]
    if agent is None or not event.get("budget"):
        return {}
    if own["holds"]:
        session.reader = agent
    if kind == "stop" and own["holds"]:
        return _at_stop(session, event, agent, own["blocks"], now)
    if kind not in ("start", "prompt", "tool"):
        return {}
    if not own["holds"]:
        return _who_holds(session, event, own, agent, now)
    return _bring(session, event, agent, _needs_greeting(event, before), now)


def _in_run(session: Session, event: HookEvent, own: Conversation, now: int) -> Told:
    """Only `run` says how its turn goes, and so when mail is read. The hook brings what has come meanwhile."""
    if not own["holds"] or own["activity"] != "busy":
        return {}
    Activity(session, own["id"], now).alive()
    _count_subagents(session, event, own, now)
    return _tell(session, event, own, own, now)


def handle(session: Session, event: HookEvent, now: int) -> Told:
    key, kind = event["key"], event["kind"]
    before = conversations.get(session.db, key)
    if _is_of_subagent(event, before):
        _note_subagent(session, event, before, now)
        return {}
    if event.get("in_run"):
        return _in_run(session, event, before, now)
    may_end_a_stall = kind in ("start", "prompt") or before["activity"] == "asking"
    agent = event.get("agent") or before["agent"]
    if agent and may_end_a_stall:
        record_stalls(session, agent, now)
    own = identity.identify(session, event, now)
    if not own["seen"]:
        return {}
    _count_subagents(session, event, own, now)
    activity = Activity(session, key, now)
    _note(activity, event)
    if kind == "start" and event.get("watched") and own["holds"]:
        conversations.update(session.db, key, now, watched_for=own["agent"])
    told = _tell(session, event, before, own, now)
    if kind == "prompt":
        # Not before: where a wake carries nothing, what it was for must still be due when the prompt's hook asks.
        activity.alive()
    return told
