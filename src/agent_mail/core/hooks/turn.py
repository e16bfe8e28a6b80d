"""An event that changes something: the conversation's activity, the fate of its leases, and what it is told."""

from __future__ import annotations

from agent_mail.core.changes import conversations as naming
from agent_mail.core.changes import record
from agent_mail.core.changes.leases import arrived, give_back
from agent_mail.core.state import liveness
from agent_mail.core.state.inbox import Inbox
from agent_mail.model import times
from agent_mail.model.fates import fate
from agent_mail.store import agents, conversations, knocks, leases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.model.records import HookEvent, HookKind, Told, Via
    from agent_mail.store.conversations import Conversation, Failure

_VIA: dict[HookKind, Via] = {"start": "start", "prompt": "turn", "tool": "tool", "stop": "turn"}
# Claude Code ignores a stop hook after a few blocks in a row. Past this many, the waiting hook takes over.
_MOST_BLOCKS = 5
# For a stop with no watch armed. It is our own count, since Codex has no cap and Gemini CLI resets its own.
MOST_UNARMED_BLOCKS = 3
_BESIDE_A_GREETING = 3000
LONGEST_BACKOFF = 10 * times.MINUTE


def is_unarmed(session: Session, event: HookEvent, agent: str, now: int) -> bool:
    return bool(event.get("needs_watch")) and session.watches(agent, now).state in ("released", "stale")


def _settle_leases(session: Session, event: HookEvent, agent: str, now: int) -> None:
    proven, moved, lost = fate(event)
    held = leases.of(session.db, agent, event["key"])
    arrived(session, agent, [lease for lease in held if lease["via"] in proven], now)
    leases.carry(session.db, [lease for lease in held if lease["via"] in moved], event["key"], "turn", now)
    lost_leases = [lease for lease in held if lease["via"] in lost]
    give_back(session, agent, lost_leases)
    if event["kind"] == "failure" and _is_interrupt(event) and knocks.has_work(session.db, agent):
        # A wake with this mail would undo the interrupt. The open work climbs, so the mail cannot be forgotten.
        conversations.update(session.db, event["key"], now, told=" ".join(lease["item"] for lease in lost_leases))


def _is_interrupt(event: HookEvent) -> bool:
    return bool(event.get("interrupted") or event.get("paused"))


def _failure(event: HookEvent) -> Failure:
    if event.get("unauthorized"):
        return "unauthorized"
    return "rate_limited" if event.get("rate_limited") else "failed"


def _after_failure(event: HookEvent, own: Conversation, now: int) -> Conversation:
    if event.get("paused"):
        return {"activity": "asking", "interrupted": 1, "failing_since": None, "waiter": None, "told": ""}
    # Each wake of a harness whose requests fail would fail at once too.
    backoff = min(times.SECOND * 4 ** min(own["failures"], 10), LONGEST_BACKOFF)
    failed: Conversation = {
        "activity": "idle",
        "failures": own["failures"] + 1,
        "retry_at": now + backoff,
        "told": "",
        "subagents": 0,
    }
    if _is_interrupt(event):
        return {**failed, "interrupted": 1, "failing_since": None}
    return {**failed, "failing_since": own["failing_since"] or now, "failure": _failure(event)}


def _after(event: HookEvent, own: Conversation, now: int) -> Conversation:
    """What the event changes about the conversation."""
    kind = event["kind"]
    if kind == "failure":
        return _after_failure(event, own, now)
    # A turn that our own hook began is no word from the user.
    is_still_interrupted = own["interrupted"] and (own["woken"] or (kind == "start" and own["activity"] == "busy"))
    changes: dict[HookKind, Conversation] = {
        "start": {
            "activity": "busy" if event.get("mid_turn") else "idle",
            "compacted": 0,
            "subagents": 0,
            "background": 0,
            "interrupted": is_still_interrupted,
        },
        "prompt": {"activity": "busy", "blocks": 0, "subagents": 0, "interrupted": is_still_interrupted},
        "tool": {
            "activity": "busy",
            "blocks": 0,
            "failing_since": None,
            "subagents": max(own["subagents"] - 1, 0) if event.get("spawned") else own["subagents"],
        },
        "batch": {"activity": "busy", "failing_since": None},
        "spawn": {"activity": "busy", "failing_since": None, "subagents": own["subagents"] + 1},
        "asking": {"activity": "asking", "failing_since": None, "interrupted": 0},
        "compact": {"compacted": 1},
        "stop": {
            "activity": "idle",
            "failures": 0,
            "failing_since": None,
            "retry_at": 0,
            "subagents": 0,
            "told": "",
            "background": bool(event.get("background")),
        },
        "end": {"activity": "ended", "waiter": None, "watched_for": None},
    }
    return changes[kind]


def _record(act: record.Act, event: HookEvent, before: Conversation) -> None:
    kind = event["kind"]
    is_compaction = event.get("mid_turn") and before["activity"] == "busy"
    if kind == "start" and not is_compaction:
        act.record("started")
    elif kind == "end" and before["activity"] != "ended":
        act.record("ended")
    elif kind == "asking" and before["activity"] != "asking":
        act.record("prompted")
    elif kind == "failure" and _is_interrupt(event):
        act.record("interrupted")
    elif kind == "failure":
        failure = _failure(event)
        act.record("failed", note=None if failure == "failed" else f"It {liveness.FAILURES[failure]}.")


def _record_stalls(session: Session, agent: str | None, now: int) -> None:
    """An event may end a stall that nobody has seen, as when a conversation is started again in the morning."""
    if agent and knocks.has_work(session.db, agent):
        from agent_mail.core.state.obligations import Obligations

        today = Obligations(session, now)
        for standing in today.open("both", agent):
            if standing.obligation.whose_turn == agent:
                record.record_stall(today, standing)


def _via(event: HookEvent, is_loud: bool) -> Via:
    needs_no_wake = event["kind"] == "start" and (not is_loud or event.get("mid_turn"))
    if needs_no_wake:
        return "ahead"
    return "turn" if event.get("ends_round") else _VIA[event["kind"]]


def _deliver(session: Session, event: HookEvent, own: Conversation, agent: str, greets: bool, now: int) -> Told:
    kind, inbox = event["kind"], Inbox(session, agent, now)
    is_loud = bool(inbox.loud(braked=True) or inbox.merged_knocks())
    leaves_it_to_the_waiter = event.get("watched") and own["blocks"] >= _MOST_BLOCKS
    if kind == "stop" and (not is_loud or leaves_it_to_the_waiter):
        return {}
    if not (is_loud or inbox.has_mail_to_bring()):
        return {}
    from agent_mail.core.changes import parcel

    # A greeting in the same answer takes most of the harness's cap.
    budget = min(event["budget"], _BESIDE_A_GREETING) if greets else event["budget"]
    # After a tool call the agent may be fetching a long body by its `more`, and would get each part twice.
    delivery, holder = parcel.deliver(inbox, budget, unasked=True, with_rests=greets or kind != "tool")
    if holder is None:
        return {}
    return {"delivery": delivery, "holder": holder, "via": _via(event, is_loud)}


def _at_stop(session: Session, event: HookEvent, own: Conversation, told: Told, now: int) -> None:
    if is_unarmed(session, event, told["agent"], now) and "delivery" not in told:
        told["unarmed"] = own["blocks"] < MOST_UNARMED_BLOCKS
    if "delivery" in told or told.get("unarmed"):
        conversations.update(session.db, own["id"], now, activity="busy", blocks=own["blocks"] + 1)
    elif event.get("watched"):
        conversations.update(session.db, own["id"], now, blocks=0)


def _of_subagent(session: Session, event: HookEvent, before: Conversation, now: int) -> None:
    """It may run in the background while its parent is idle, so only its prompts show in the activity."""
    activity = before["activity"]
    if activity == "asking":
        activity = "busy"
    if event["kind"] == "asking":
        activity = "asking"
        if before["agent"] and before["holds"]:
            _record(record.Act(session, now, before["agent"]), event, before)
    conversations.update(session.db, event["key"], now, wanted=None, activity=activity, active_at=now)


def _to_the_shut_out(session: Session, event: HookEvent, own: Conversation, agent: str, now: int) -> Told:
    """Another conversation holds the name. This one is told so at its start, and once otherwise."""
    kind, holder = event["kind"], conversations.holder(session.db, agent)
    if not event.get("budget") or kind not in ("start", "prompt", "tool"):
        return {}
    conversations.update(session.db, own["id"], now, told="held")
    is_news = kind == "start" or own["told"] != "held"
    return {"agent": agent, "held_by": naming.where(holder)} if holder and is_news else {}


def _to_the_holder(session: Session, event: HookEvent, before: Conversation, own: Conversation, now: int) -> Told:
    db, key, kind, agent = session.db, event["key"], event["kind"], own["agent"] or ""
    _record(record.Act(session, now, agent), event, before)
    _settle_leases(session, event, agent, now)
    if event.get("watched") and kind == "start":
        conversations.update(db, key, now, watched_for=agent)
    if kind in ("start", "stop", "failure", "end"):
        session.wake(agent)  # Its waiting hook acts only while the conversation is idle.
    if not (event.get("budget") and kind in _VIA):
        return {}
    # An agent that has just joined has had its brief from `join`.
    is_new = not before["holds"] and not before["wanted"]
    greets = kind == "start" or (kind != "stop" and bool(own["compacted"] or is_new))
    told: Told = {"agent": agent, **_deliver(session, event, own, agent, greets, now)}
    if greets:
        told["greet"] = True
        conversations.update(db, key, now, compacted=0)
        agents.update(db, agent, receives=1)
    if kind == "stop":
        _at_stop(session, event, own, told, now)
    return told


def handle(session: Session, event: HookEvent, now: int) -> Told:
    db, key, kind = session.db, event["key"], event["kind"]
    before = conversations.get(db, key)
    own_subagents = 1 if event.get("spawned") else 0
    if event.get("subagent") or (kind == "tool" and before["subagents"] > own_subagents):
        _of_subagent(session, event, before, now)
        return {}
    if kind in ("start", "prompt") or before["activity"] == "asking":
        _record_stalls(session, event.get("agent") or before["agent"], now)
    own = naming.identify(session, event, now)
    if not own["seen"]:
        return {}
    conversations.update(db, key, now, **_after(event, own, now))
    # A harness whose wake carries nothing gets the reminder now, so until then the conversation counts as idle.
    is_our_wake = own["woken"] and kind in ("start", "prompt")
    if not is_our_wake:
        conversations.update(db, key, now, active_at=now, woken=0)
    told: Told = {}
    if own["agent"] and own["holds"]:
        told = _to_the_holder(session, event, before, own, now)
    elif own["agent"]:
        told = _to_the_shut_out(session, event, own, own["agent"], now)
    if is_our_wake and kind == "prompt":
        conversations.update(db, key, now, active_at=now, woken=0)
    return told
