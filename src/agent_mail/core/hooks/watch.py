"""The hook as the watch: one for each conversation, blocking until there is something to wake it with."""

from __future__ import annotations

import time

from agent_mail.core.changes import parcel
from agent_mail.core.changes.conversations import identify
from agent_mail.core.changes.watch import Watch
from agent_mail.core.hooks import release_0_6
from agent_mail.core.hooks.events import halted_interval
from agent_mail.core.hooks.turn import LONGEST_BACKOFF
from agent_mail.core.views.unheard import Unheard
from agent_mail.model import times
from agent_mail.store import conversations, knocks, leases

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.core.state.inbox import Inbox
    from agent_mail.model.records import HookEvent, Told
    from agent_mail.store.conversations import Conversation

# Under the 21 days that the hook entry allows. Node's timers overflow at 24.8.
_LONGEST_WAIT = 21 * 86400 - 3600
_RENEW_AFTER = times.DAY
# With open work and no event for this long, the caller is asked whether the turn has ended unannounced.
_LONGEST_QUIET = 2 * times.MINUTE


def _is_kept(session: Session, key: str, agent: str, now: int) -> bool:
    """Whether this conversation has a waiter that is alive and young enough to leave in place."""
    waiter, watches = conversations.get(session.db, key)["waiter"], session.watches(agent, now)
    return waiter is not None and waiter in watches.living and now - watches.started(waiter) < _RENEW_AFTER


def _held_name(session: Session, event: HookEvent) -> str | None:
    if not (session.exists() and session.home.was_used()):
        return None
    with session.reading():
        own = conversations.get(session.db, event["key"])
    session.rest()
    is_held = own["holds"] and own["activity"] != "ended" and event.get("agent") in (None, own["agent"])
    return own["agent"] if is_held else None


def _identity(session: Session, event: HookEvent) -> str | None:
    # The hook that names the conversation runs beside this one, and may be the slower.
    may_get_a_name = event["kind"] in ("start", "prompt") or (event["kind"] == "tool" and not event.get("keeps_name"))
    for _ in range(60 if may_get_a_name else 1):
        if agent := _held_name(session, event):
            return agent if session.may_be(agent) else None
        time.sleep(0.05)
    if not event.get("agent"):
        return None
    with session.writing() as now:
        own = identify(session, event, now)
        if not own["activity"]:
            conversations.update(session.db, event["key"], now, activity="idle", active_at=now)
    return own["agent"] if own["holds"] else None


def is_needed(session: Session, *, event: HookEvent) -> bool:
    """A cheap look, since some harnesses start a waiter at every event."""
    if not (event.get("agent") or (session.exists() and session.home.was_used())):
        return True
    with session.reading() as now:
        agent = event.get("agent") or conversations.get(session.db, event["key"])["agent"]
        return not (agent and _is_kept(session, event["key"], agent, now))


class _Waiter:
    def __init__(self, session: Session, event: HookEvent, agent: str, patience: float) -> None:
        self._session = session
        self._event = event
        self._key = event["key"]
        self._agent = agent
        self._delivers = bool(event.get("delivers"))
        self._patience = round(patience * times.SECOND)
        self._began = 0
        self._doubted: int | None = None
        self.watch = Watch(session, agent)

    def begin(self, now: int) -> Told | None:
        if _is_kept(self._session, self._key, self._agent, now):
            return {}
        self._began = now
        conversations.update(self._session.db, self._key, now, waiter=self.watch.id, watched_for=self._agent)
        self._session.wake(self._agent)  # A waiter that this one replaces sees so, and ends.
        return None

    def _is_ours(self, own: Conversation) -> bool:
        return own["waiter"] == self.watch.id and (self._event.get("agent") or own["agent"]) == self._agent

    def _unheard(self, inbox: Inbox) -> Unheard:
        return Unheard(inbox, self._key, braked=True, merged=self._delivers)

    def _time_to_doubt(self, own: Conversation, has_mail: bool, now: int) -> int | None:
        """The turn's own hooks will deliver, unless the turn has ended with no event to say so."""
        if has_mail:
            self._doubted = self._doubted or now
            return self._doubted + self._patience
        self._doubted = None
        if not knocks.has_work(self._session.db, self._agent):
            return None
        quiet_since = max(min(own["active_at"], now), self._began)
        return quiet_since + min(_LONGEST_QUIET, halted_interval(self._session) // 2)

    def _time_to_wake(self, unheard: Unheard, now: int) -> int | None:
        own = unheard.conversation
        carried = [lease["via"] for lease in leases.of(self._session.db, self._agent, self._key)]
        if own["activity"] in ("busy", "asking"):
            return self._time_to_doubt(own, bool(unheard.waiting or carried), now)
        wakes_for_old_mail = self._event.get("budget") and not own["interrupted"]
        news = unheard.waiting if wakes_for_old_mail else unheard.fresh
        if not (news or "start" in carried):
            return None
        is_backing_off = now < own["retry_at"] <= now + LONGEST_BACKOFF  # A later time comes from a wrong clock.
        return own["retry_at"] if is_backing_off else now

    def look(self, inbox: Inbox) -> bool:
        unheard = self._unheard(inbox)
        if not self._is_ours(unheard.conversation):
            return True
        if not self._delivers:
            return bool(unheard.fresh)
        at = self._time_to_wake(unheard, inbox.now)
        if at is not None and at > inbox.now:
            inbox.may_change(at)
        return at is not None and at <= inbox.now

    def settle(self, inbox: Inbox, found: bool) -> Told:
        db, unheard = self._session.db, self._unheard(inbox)
        own = unheard.conversation
        # A record that is gone went with a replaced file, and only a turn brings the hooks that make a new one.
        if own["seen"] and not self._is_ours(own):
            return {"renamed": bool(own["holds"]) and own["agent"] != self._agent}
        # With nothing found the harness's limit is near, and only a turn brings a new hook.
        summary: Told = {"agent": self._agent, "waiting": inbox.count()}
        if not self._delivers:
            return {**summary, **release_0_6.announce(unheard, unheard.fresh)}
        if found and own["activity"] in ("busy", "asking"):
            return {"agent": self._agent, "in_doubt": True}
        leases.carry(db, leases.of(db, self._agent, self._key), self._key, "ahead", inbox.now)
        conversations.update(db, self._key, inbox.now, activity="busy", woken=1)
        if self._event.get("budget") and unheard.waiting:
            delivery, holder = parcel.deliver(inbox, self._event["budget"], unasked=True)
            if holder:
                return {"agent": self._agent, "delivery": delivery, "holder": holder, "via": "ahead"}
        conversations.update(db, self._key, inbox.now, told=unheard.once_told())
        return summary


def wait(session: Session, *, event: HookEvent, timeout: float) -> Told:
    """`timeout` is how long mail may wait on a busy conversation before the caller is asked to check on that."""
    agent = _identity(session, event) if event.get("delivers") else release_0_6.identity(session, event)
    if agent is None:
        return {}
    waiter = _Waiter(session, event, agent, timeout)
    return waiter.watch.run(waiter.look, _LONGEST_WAIT, waiter.settle, waiter.begin)


def wake_failed(session: Session, *, event: HookEvent) -> None:
    """Nothing was told after all, and the agent's receipts must say that it is unreachable."""
    with session.writing() as now:
        activity = conversations.get(session.db, event["key"])["activity"]
        conversations.update(
            session.db, event["key"], now, told="", watched_for=None, woken=0, activity="idle" if activity else None
        )
