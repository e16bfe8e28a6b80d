"""What a hook answers at the start of a conversation, during a turn and at its end."""

from __future__ import annotations

import os
import shlex

from agent_mail import briefing, clock, environment
from agent_mail.harness import formats, host, texts
from agent_mail.harness.event import Call
from agent_mail.harness.news import News
from agent_mail.mailbox import Mailbox
from agent_mail.store import conversations

# Our own count, since Codex has no cap and Gemini CLI resets its own at every tool call.
_MOST_BLOCKS = 3


def promise_watch(call: Call) -> None:
    """Tell Claude Code's shell that a hook will watch, so that even the first `join` offers no watch."""
    if call.harness == "claude" and (path := os.environ.get("CLAUDE_ENV_FILE")) and host.can_wake(call):
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"export AGENT_MAIL_WATCHED={shlex.quote(call.key)}\n")


def _waking(call: Call) -> str:
    """What can start a turn here: a `hook`, the agent's own `watch`, or `none`."""
    if call.is_watched:
        return "hook" if host.can_wake(call) else "none"
    if call.harness == "gemini":
        from agent_mail.harness import gemini

        return "watch" if gemini.wakes_on_background_exit(call) else "none"
    return "none" if call.harness == "codex" else "watch"


def _brief(box: Mailbox, call: Call, agent: str) -> str:
    waking = _waking(call)
    with box.db.reading():
        return texts.start(briefing.brief(box, agent, clock.now(), waking != "watch"), agent, waking)


def _tell(box: Mailbox, call: Call, agent: str) -> str:
    # Looked at again under the lock, so that parallel tool calls tell each thing once.
    with box.db.writing():
        news = News(box.db, call.key, agent, clock.now())
        parts = [texts.mail(news, news.fresh)] if news.fresh else []
        news.mark_told(compacted=0, waiter=None if call.retires_waiter else news.record["waiter"])
    if call.retires_waiter:
        box.bells.ring([agent])
    return "\n".join([_brief(box, call, agent), *parts] if news.record["compacted"] else parts)


def _reasons_to_stay(box: Mailbox, call: Call, news: News, now: int) -> dict[str, str]:
    """Each reason under a name for the state that it comes from."""
    reasons = {}
    if news.waiting:
        envelopes = list(news.waiting.values())
        reasons[" ".join(sorted({str(envelope["id"])[:13] for envelope in envelopes}))] = texts.mail(news, envelopes)
    if not call.is_watched and _waking(call) == "watch" and box.watch_state(news.agent, now) in ("released", "stale"):
        reasons["unarmed"] = texts.unarmed(news.agent)
    return reasons


def _stop(box: Mailbox, call: Call, agent: str) -> str:
    if call.event.get("status") in ("aborted", "error"):
        return ""
    with box.db.reading():
        news = News(box.db, call.key, agent, clock.now())
        if not (news.record["blocks"] or _reasons_to_stay(box, call, news, clock.now())):
            return ""
    with box.db.writing():
        now = clock.now()
        news = News(box.db, call.key, agent, now)
        reasons = _reasons_to_stay(box, call, news, now)
        state = " ".join(reasons)
        blocks = news.record["blocks"] if state == news.record["blocked_for"] else 0
        if blocks >= _MOST_BLOCKS:
            return ""
        news.mark_told(blocked_for=state, blocks=blocks + bool(reasons))
    return "\n".join(reasons.values())


def answer(box: Mailbox, call: Call, agent: str) -> dict[str, object] | None:
    texts.use_runnable_commands()
    if call.kind in ("compact", "end"):
        with box.db.writing():
            change = {"compacted": 1} if call.kind == "compact" else {"waiter": None, "watched_for": None}
            conversations.update(box.db, call.key, clock.now(), **change)
        box.bells.ring([agent])
        return None
    if call.kind == "stop":
        reason = _stop(box, call, agent)
        return formats.block(call.harness, reason) if reason else None
    if call.kind == "start":
        started = formats.context(call.harness, call.name, _brief(box, call, agent))
        if agent == environment.identity() and host.shares_environment(call):
            started |= formats.trouble(call.harness, call.name, texts.shared_identity(agent))
        return started
    text = _tell(box, call, agent)
    return formats.context(call.harness, call.name, text) if text else None
