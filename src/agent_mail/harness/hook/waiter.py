"""The waiting hook: one for each conversation, blocking until there is something to wake it with."""

from __future__ import annotations

import time

from agent_mail.base import limits, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, operation
from agent_mail.harness import activity
from agent_mail.harness.adapters.adapter import WAITER_SECONDS
from agent_mail.harness.hook import texts, turn
from agent_mail.harness.hook.answer import EVENT, hand_over, has_mailbox, hook_event
from agent_mail.inbox.identity import identify
from agent_mail.inbox.watch import Watch
from agent_mail.mail import leases, messages
from agent_mail.system import process, signals
from agent_mail.team import conversations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.connection import Connection
    from agent_mail.base.records import HookEvent, Told
    from agent_mail.base.session import Session
    from agent_mail.harness.adapters.adapter import Adapter
    from agent_mail.harness.hook.call import Call
    from agent_mail.mail.waiting import Inbox
    from agent_mail.team.conversations import Conversation

_LONGEST_WAIT = WAITER_SECONDS - 3600
_RENEW_AFTER = times.DAY
# With open work and no event for this long, the caller is asked whether the turn has ended unannounced.
_LONGEST_QUIET = 2 * times.MINUTE
_IN_A_TURN = ("busy", "asking")
# How much of the newest mail is looked at, and how many earlier wakes are remembered.
_NEWEST = 20
_REMEMBERED = 200
_PATIENCE = 30.0  # Nobody waits on a background hook.
# How long mail may wait on a busy conversation before the waiting hook checks whether its turn still runs.
_FIRST_DOUBT = 4.0
_LONGEST_DOUBT = 20.0


def _has_waiter(session: Session, key: str, agent: str, now: int) -> bool:
    """Whether this conversation has one that is alive and young enough to leave in place."""
    waiter, watches = conversations.get(session.db, key)["waiter"], session.watches(agent, now)
    if waiter is None or waiter not in watches.living:
        return False
    return now - watches.started(waiter) < _RENEW_AFTER


def _held_name(session: Session, event: HookEvent) -> str | None:
    if not has_mailbox(session):
        return None
    with session.reading():
        own = conversations.get(session.db, event["key"])
    session.rest()
    if not own["holds"] or own["activity"] == "ended":
        return None
    if event.get("agent") not in (None, own["agent"]):
        return None
    return own["agent"]


def _may_get_a_name(event: HookEvent) -> bool:
    if event["kind"] == "tool":
        return not event.get("keeps_name")
    return event["kind"] in ("start", "prompt")


def _identity(session: Session, event: HookEvent) -> str | None:
    # The hook that names the conversation runs beside this one, and may be the slower.
    for _ in range(60 if _may_get_a_name(event) else 1):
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


def _reasons_to_wake(inbox: Inbox) -> list[str]:
    """A word for each due knock and each of the newest messages that may wake, as `told` keeps them."""
    # Each return of a question is news again, so a knock goes by its due time too.
    words = [f"{knock.obligation.id[:13]}@{knock.due}" for knock in inbox.merged_knocks()]
    for envelope in messages.envelopes(inbox.session.db, inbox.loud(_NEWEST, braked=True)):
        words.append("".join(str(envelope["id"]).split()))
    return words


def _once_told(own: Conversation, reasons: list[str]) -> str:
    """The earlier ones are kept, since mail that a failed read gives back is not new."""
    earlier = [word for word in own["told"].split() if word not in reasons]
    return " ".join(earlier[-_REMEMBERED:] + reasons)


class _Waiter:
    def __init__(self, session: Session, event: HookEvent, agent: str, patience: float) -> None:
        self._session = session
        self._key = event["key"]
        self._agent = agent
        self._is_name_given = bool(event.get("agent"))
        self._budget = event.get("budget", 0)
        self._patience = round(patience * times.SECOND)
        self._began = 0
        self._mail_waits_since: int | None = None
        self.watch = Watch(session, agent)

    def begin(self, now: int) -> Told | None:
        if _has_waiter(self._session, self._key, self._agent, now):
            return {}
        self._began = now
        conversations.update(self._session.db, self._key, now, waiter=self.watch.id, watched_for=self._agent)
        self._session.wake(self._agent)  # A waiter that this one replaces sees so, and ends.
        return None

    def _is_replaced(self, own: Conversation) -> bool:
        is_renamed = not self._is_name_given and own["agent"] != self._agent
        return is_renamed or own["waiter"] != self.watch.id

    def _time_to_doubt(self, own: Conversation, has_mail: bool, now: int) -> int | None:
        """The turn's own hooks will deliver, unless the turn has ended with no event to say so."""
        if has_mail:
            if self._mail_waits_since is None:
                self._mail_waits_since = now
            return self._mail_waits_since + self._patience
        self._mail_waits_since = None
        if not leases.has_work(self._session.db, self._agent):
            return None
        quiet_since = max(min(own["active_at"], now), self._began)
        return quiet_since + min(_LONGEST_QUIET, self._session.halted_interval() // 2)

    def _time_to_wake(self, own: Conversation, inbox: Inbox) -> int | None:
        reasons = set(_reasons_to_wake(inbox))
        carried = [lease["via"] for lease in leases.of(self._session.db, self._agent, self._key)]
        if own["activity"] in _IN_A_TURN:
            return self._time_to_doubt(own, bool(reasons or carried), inbox.now)
        # A wake that carries no mail leaves it unread, and must not come again for the same.
        if own["interrupted"] or not self._budget:
            reasons -= set(own["told"].split())
        if not reasons and "start" not in carried:
            return None
        return activity.backs_off_until(own, inbox.now) or inbox.now

    def look(self, inbox: Inbox) -> bool:
        own = conversations.get(self._session.db, self._key)
        if self._is_replaced(own):
            return True
        at = self._time_to_wake(own, inbox)
        if at is None:
            return False
        if at > inbox.now:
            inbox.may_change(at)
        return at <= inbox.now

    def settle(self, inbox: Inbox, found: bool) -> Told:
        """With nothing found it wakes too: the harness's time limit is near, and only a turn brings a new hook."""
        own = conversations.get(self._session.db, self._key)
        # A record that is gone went with a replaced file, and only a turn brings the hooks that make a new one.
        if own["seen"] and self._is_replaced(own):
            return {"renamed": bool(own["holds"]) and own["agent"] != self._agent}
        if found and own["activity"] in _IN_A_TURN:
            return {"agent": self._agent, "in_doubt": True}
        return self._wake(own, inbox)

    def _wake(self, own: Conversation, inbox: Inbox) -> Told:
        db, reasons = self._session.db, _reasons_to_wake(inbox)
        leases.carry(db, leases.of(db, self._agent, self._key), self._key, "ahead", inbox.now)
        conversations.update(db, self._key, inbox.now, activity="busy", woken=1)
        if self._budget and reasons:
            inbox.session.reader = self._agent
            if mail := turn.mail(inbox, self._budget, "ahead"):
                return {"agent": self._agent, **mail}
        conversations.update(db, self._key, inbox.now, told=_once_told(own, reasons))
        return {"agent": self._agent}


@operation(EVENT, retry="safe", callers=("key",), pace="quick")
def hook_needs_watch(session: Session, *, event: HookEvent) -> bool:
    """A cheap look, since some harnesses start a waiter at every event."""
    if not (event.get("agent") or has_mailbox(session)):
        return True
    with session.reading() as now:
        agent = event.get("agent") or conversations.get(session.db, event["key"])["agent"]
        if agent is None:
            return True
        return not _has_waiter(session, event["key"], agent, now)


@operation(EVENT, Arg("timeout", limits.seconds), retry="safe", callers=("key",), pace="endless")
def hook_watch(session: Session, *, event: HookEvent, timeout: float) -> Told:
    """`timeout` is how long mail may wait on a busy conversation before the caller is asked to check on that."""
    agent = _identity(session, event)
    if agent is None:
        return {}
    waiter = _Waiter(session, event, agent, timeout)
    return waiter.watch.run(waiter.look, _LONGEST_WAIT, waiter.settle, waiter.begin)


@operation(EVENT, retry="safe", callers=("key",), pace="quick")
def hook_wake_failed(session: Session, *, event: HookEvent) -> None:
    """Nothing was told after all, and the agent's receipts must say that it is unreachable."""
    db, key = session.db, event["key"]
    with session.writing() as now:
        conversations.update(db, key, now, told="", watched_for=None, woken=0)
        if conversations.get(db, key)["activity"]:
            conversations.update(db, key, now, activity="idle")


def _needs_waiter(box: Connection, event: HookEvent) -> bool:
    try:
        return box.call(hook_needs_watch, event=event)
    except MailError as error:
        if error.code != "remote_unavailable":
            raise
        return True  # The wait goes on trying to reach it.


def _wait(box: Connection, adapter: Adapter, call: Call, event: HookEvent) -> Told:
    doubt = _FIRST_DOUBT
    while True:
        told = box.call(hook_watch, event=event, timeout=doubt)
        if not (told.get("in_doubt") or told.get("renamed")):
            return told
        # From here on it waits in a conversation that has begun, and must not begin it again.
        event = {**event, "kind": "stop", "continues": False}
        doubt = min(doubt * 2, _LONGEST_DOUBT)
        if told.get("in_doubt") and (missed := adapter.missed_event(call)):
            box.call(hook_event, event={**event, **missed})
            doubt = _FIRST_DOUBT


def wait_and_wake(box: Connection, adapter: Adapter, call: Call, event: HookEvent) -> bool:
    """Whether it has woken the conversation."""
    if event.get("subagent") or not _needs_waiter(box, event):
        return False
    host = adapter.host(call)
    if adapter.waking(call) != "hook":
        return False
    box.link.patience = _PATIENCE
    box.hurry(None)
    signals.unwind()
    # A shell between the harness and this hook would outlive the harness.
    signals.end_when(lambda: not process.is_alive(host) or adapter.is_ending(call))
    told = _wait(box, adapter, call, event)
    if not told.get("agent"):
        return False
    text = "\n".join(texts.news(told)) or texts.summary(told["agent"])
    is_woken = False
    try:
        is_woken = adapter.wake(call, text)
    finally:
        hand_over(box, event, told, is_shown=is_woken)
    if not is_woken:
        box.call(hook_wake_failed, event=event)
    return is_woken
