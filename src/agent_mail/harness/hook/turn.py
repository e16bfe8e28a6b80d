"""An event that changes something: what it says of the conversation, and what the conversation is told in return."""

from __future__ import annotations

from agent_mail.harness import activity
from agent_mail.inbox import naming
from agent_mail.mail.waiting import Inbox
from agent_mail.team import agents, conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agent_mail.base.records import HookEvent, HookFailure, HookKind, Told, Via
    from agent_mail.base.session import Session
    from agent_mail.team.conversations import Conversation

# Claude Code ignores a stop hook after a few blocks in a row. Past this many, the waiting hook takes over.
_MOST_BLOCKS = 5
# For a stop with no watch armed. It is our own count, since Codex has no cap and Gemini CLI resets its own.
_MOST_UNARMED_BLOCKS = 3
# A greeting takes most of the harness's cap on an answer, and leaves this many bytes for mail.
_BESIDE_A_GREETING = 3000
# The events whose kind says all.
_PLAIN_EVENTS: dict[HookKind, Callable[[Session, str, int], None]] = {
    "prompt": activity.busy,
    "batch": activity.ended_round,
    "spawn": activity.working,
    "asking": activity.asking,
    "compact": activity.compacted,
    "end": activity.end,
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
        activity.asking(session, key, now, for_subagent=True)
    elif own["activity"] == "asking":
        conversations.update(session.db, key, now, activity="busy")


def _note_failure(session: Session, key: str, failure: HookFailure, now: int) -> None:
    if failure == "paused":
        activity.interrupted(session, key, now, waits_for_user=True)
    elif failure == "interrupted":
        activity.interrupted(session, key, now)
    else:
        activity.failed(session, key, now, failure)


def _count_subagents(session: Session, event: HookEvent, own: Conversation, now: int) -> None:
    if event["kind"] == "spawn":
        conversations.update(session.db, own["id"], now, subagents=own["subagents"] + 1)
    elif event["kind"] == "tool" and event.get("spawned"):
        conversations.update(session.db, own["id"], now, subagents=0)


def _note(session: Session, event: HookEvent, now: int) -> None:
    key, kind = event["key"], event["kind"]
    if kind == "start":
        activity.begin(session, key, now, in_turn=event.get("mid_turn", False))
    elif kind == "tool":
        activity.used_tool(session, key, now)
        if event.get("ends_round"):
            activity.ended_round(session, key, now)
    elif kind == "stop":
        activity.idle(session, key, now, has_background_job=event.get("background", False))
    elif kind == "failure":
        _note_failure(session, key, event.get("failure", "failed"), now)
    else:
        _PLAIN_EVENTS[kind](session, key, now)


def _may_wake(inbox: Inbox) -> bool:
    return bool(inbox.loud(braked=True) or inbox.merged_knocks())


def _mail(inbox: Inbox, budget: int, via: Via, with_rests: bool = True) -> Told:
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
            told.update(_mail(inbox, min(event["budget"], _BESIDE_A_GREETING), via))
        else:
            # After a tool call the agent may be fetching a long body by its `more`, and would get each part twice.
            told.update(_mail(inbox, event["budget"], via, with_rests=event["kind"] != "tool"))
    if greets:
        told["greet"] = True
        conversations.update(session.db, event["key"], now, compacted=0)
        agents.update(session.db, agent, receives=1)
    return told


def _mail_at_stop(session: Session, event: HookEvent, agent: str, blocks: int, now: int) -> Told:
    if event.get("watched") and blocks >= _MOST_BLOCKS:
        return {}
    inbox = Inbox(session, agent, now)
    if not _may_wake(inbox):
        return {}
    return _mail(inbox, event["budget"], "turn")


def _has_let_watch_lapse(session: Session, event: HookEvent, agent: str, blocks: int, now: int) -> bool:
    if not event.get("needs_watch") or blocks >= _MOST_UNARMED_BLOCKS:
        return False
    return session.watches(agent, now).state in ("released", "stale")


def _at_stop(session: Session, event: HookEvent, agent: str, blocks: int, now: int) -> Told:
    """Any answer blocks the stop, and the turn goes on."""
    reason = _mail_at_stop(session, event, agent, blocks, now)
    if not reason and _has_let_watch_lapse(session, event, agent, blocks, now):
        reason = {"unarmed": True}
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
    return {"agent": agent, "held_by": naming.where(holder)}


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
    activity.alive(session, own["id"], now)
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
        activity.record_stalls(session, agent, now)
    own = naming.identify(session, event, now)
    if not own["seen"]:
        return {}
    _count_subagents(session, event, own, now)
    _note(session, event, now)
    if kind == "start" and event.get("watched") and own["holds"]:
        conversations.update(session.db, key, now, watched_for=own["agent"])
    told = _tell(session, event, before, own, now)
    if kind == "prompt":
        # Not before: where a wake carries nothing, what it was for must still be due when the prompt's hook asks.
        activity.alive(session, key, now)
    return told
