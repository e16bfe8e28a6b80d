"""Telling a person that something needs them, with no daemon.

Whichever watch or dashboard is running starts a helper process. The telling then neither delays that watch's own
wake nor dies with it. The notify command and each phone are channels, and all go the same way: `claim` what is due,
send it, and `settle` it as sent or as failed. A claim that is never settled runs out.
"""

from __future__ import annotations

import os
import sqlite3

from agent_mail.core.changes import record
from agent_mail.core.state import visibility
from agent_mail.core.state.obligations import LOOK_AGAIN, Obligations
from agent_mail.core.views import needs
from agent_mail.model import limits, times
from agent_mail.model.errors import MailError, is_busy
from agent_mail.model.obligations import Task
from agent_mail.store import alerts
from agent_mail.system import children, process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.core.views.needs import Need
    from agent_mail.model.ladder import Standing

# Outlasts the notify command's time limit and two full waits for the write lock.
_CLAIM = 90 * times.SECOND
LONGEST_RETRY = 5 * times.MINUTE
RELAY_CLAIM = times.MINUTE
_RELAY_START = 15 * times.SECOND


def _halted_interval(session: Session) -> int:
    try:
        return limits.intervals(session.caller["intervals"])["halted"]
    except MailError:
        return 5 * times.MINUTE  # A bad setting must not end the watch that asks.


class Reached:
    """What is with a person now, worst first. `more_at` is when time alone may next add to it."""

    def __init__(self, session: Session, now: int) -> None:
        self._session = session
        self.now = now
        self.obligations = Obligations(session, now)
        work = self.obligations.open("both")
        self.has_work = any(not climb.is_paused for climb in work)
        self.all: list[Standing] = []
        self.more_at: int | None = None
        for climb in work:
            at, task = climb.reaches_person, climb.obligation
            if at is not None and at <= now:
                self.all.append(climb)
            elif isinstance(task, Task) and task.state == "working":
                self._may_change(times.earliest(at, now + 5 * LOOK_AGAIN))  # Nothing rings when a worker is killed.
            else:
                self._may_change(at)

    def _may_change(self, at: int | None) -> None:
        self.more_at = times.earliest(self.more_at, at)

    def work_for(self, channel: str) -> list[Need]:
        """The notify command tells of every person's questions and tasks."""
        if channel == alerts.NOTIFY:
            visible = [climb for climb in self.all if visibility.sees_obligation(self._session, climb)]
            return [need for need in needs.of_work(self.obligations, visible, None) if need.reached]
        return [need for need in needs.of_work(self.obligations, self.all, channel) if need.reached]

    def _worth_telling(self, channel: str) -> list[Need]:
        """The notify command is handed an entry of `open`, so only a phone tells of agents and of mail."""
        if channel == alerts.NOTIFY:
            return self.work_for(channel)
        found = needs.find(self._session, self.obligations, self.all, channel, only_untold_mail=True)
        # An agent is told of once it has been held up for as long as it takes to stall its work.
        lasting = self.now - _halted_interval(self._session)
        pressing = [need for need in found if need.climb or (need.kind == "agent" and need.since <= lasting)]
        return pressing + [need for need in reversed(found) if need.kind == "mail"]

    def due(self, channel: str) -> list[Need]:
        """What the channel has not told since it arose, unless that is claimed or awaits a retry."""
        found = []
        for need in self._worth_telling(channel):
            alert = alerts.get(self._session.db, channel, need.id)
            if need.reached is None or (alert["sent_at"] is not None and alert["sent_at"] >= need.reached):
                continue
            if self.now < alert["not_before"] <= self.now + LONGEST_RETRY:
                self._may_change(alert["not_before"])
            else:
                found.append(need)
        return found

    def claim(self, channel: str, due: list[Need], length: int = _CLAIM) -> None:
        for need in due:
            if need.climb:
                record.record_stall(self.obligations, need.climb)
            alerts.update(self._session.db, channel, need.id, not_before=self.now + length)

    def without_relay(self) -> list[str]:
        """The people whose phone no process serves. It is served even while nothing waits, since they may write."""
        people = []
        for person, phone in alerts.phones(self._session.db).items():
            is_claimed = self.now < phone["claimed_until"] <= self.now + RELAY_CLAIM
            if not is_claimed or process.lives(phone["courier"] or "") is False:
                people.append(person)
                continue
            self._may_change(phone["claimed_until"])
            if self.work_for(person):
                self._may_change(self.now + LOOK_AGAIN)  # Nothing rings when a relay is killed.
        return people


def settle(session: Session, channel: str, ids: list[str], now: int, failure: str | None, retry_in: int) -> None:
    for about in ids:
        if failure:
            alerts.update(session.db, channel, about, failure=failure, not_before=now + min(retry_in, LONGEST_RETRY))
        else:
            alerts.update(session.db, channel, about, failure=None, not_before=0, sent_at=now)


def claim_for_notify(session: Session, reached: Reached) -> str | None:
    """The notify command tells of one at a time."""
    due = reached.due(alerts.NOTIFY)[:1] if session.caller["notify"] else []
    reached.claim(alerts.NOTIFY, due)
    return due[0].id if due else None


def _start_helpers(session: Session) -> None:
    with session.writing(patience=1) as now:
        reached = Reached(session, now)
        claimed, people = claim_for_notify(session, reached), reached.without_relay()
        for person in people:
            alerts.update_phone(session.db, person, courier=None, claimed_until=now + _RELAY_START)
    if claimed and session.on_alert:
        session.on_alert(claimed)
    for person in people:
        here = {"AGENT_MAIL_DB": session.path, "AGENT_MAIL_REMOTE": ""}
        children.detach(["_phone", person, process.name(os.getpid())], here)


def raise_due(session: Session) -> int | None:
    """Start whatever helper is due, and say when to call again. A busy mailbox only puts that off."""
    with session.reading() as now:
        reached = Reached(session, now)
        is_notify_due = session.caller["notify"] and reached.due(alerts.NOTIFY)
        if not (is_notify_due or reached.without_relay()):
            return reached.more_at
    try:
        _start_helpers(session)
    except sqlite3.OperationalError as error:
        if not is_busy(error):
            raise
    except OSError:
        pass  # No process could be started. The claim runs out, and it is tried again.
    return now + times.SECOND
