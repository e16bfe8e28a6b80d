"""The hook as the watch: one per conversation, blocking until there is news to wake the agent with."""

from __future__ import annotations

from agent_mail import clock
from agent_mail.harness.event import Call
from agent_mail.harness.news import News
from agent_mail.mailbox import Mailbox
from agent_mail.store import conversations, presence
from agent_mail.store.db import PATIENCE

# The harness's limit for the hook. Node's timers overflow at 24.8 days.
TIMEOUT_SECONDS = 21 * 86400
_RENEW_AFTER = clock.DAY


def _is_kept(box: Mailbox, call: Call, agent: str, now: int) -> bool:
    """Whether this conversation has a waiter that is alive and young enough to leave in place."""
    waiter = conversations.get(box.db, call.key)["waiter"]
    return waiter in presence.living(box.db, agent, now, box.bells.is_dead) and (
        now - presence.started(box.db, waiter) < _RENEW_AFTER
    )


def _wait(box: Mailbox, call: Call, agent: str) -> str | None:
    from agent_mail.harness import texts
    from agent_mail.watching import Watch

    texts.use_runnable_commands()
    wake: list[str] = []

    def is_ours(news: News) -> bool:
        return bool(news.record["waiter"] == watch.session and (call.agent or news.record["agent"]) == agent)

    def look(now: int) -> tuple[bool, int | None]:
        news = News(box.db, call.key, agent, now)
        return bool(news.fresh) or not is_ours(news), news.inbox.changes_at

    def settle(now: int) -> None:
        news = News(box.db, call.key, agent, now)
        if is_ours(news):
            # Codex shows the text as the user's own words, so it gets no sender's subject. With no
            # news the harness's limit is near, and only a turn brings a new hook.
            wake.append(texts.mail(news, news.fresh) if news.fresh and call.harness != "codex" else texts.summary(news))
            news.mark_told()

    with Watch(box, agent) as watch:
        with box.db.writing():
            now = clock.now()
            if _is_kept(box, call, agent, now):
                return None
            watch.arm(now)
            conversations.update(box.db, call.key, now, waiter=watch.session, watched_for=agent)
        box.bells.ring([agent])  # A waiter that this one replaces sees so, and ends.
        watch.wait(look, TIMEOUT_SECONDS - 3600, settle)
    return wake[0] if wake else None


def run(box: Mailbox, call: Call, agent: str) -> str | None:
    """The text for Claude Code to wake the agent with, if there is any."""
    box.db.patience = PATIENCE  # Nobody waits on a background hook.
    with box.db.reading():
        if _is_kept(box, call, agent, clock.now()):
            return None
    from agent_mail.harness import host
    from agent_mail.system import process

    lineage = host.lineage(call)
    if not host.can_wake(call):
        return None
    process.end_when(lambda: not all(map(process.is_alive, lineage)))
    text = _wait(box, call, agent)
    if call.harness != "codex" or text is None:
        return text
    if not host.wake_codex(call, text):
        # Nothing was told after all, and the agent's receipts must say that it is unreachable.
        with box.db.writing():
            conversations.update(box.db, call.key, clock.now(), told="", watched_for=None)
    return None
