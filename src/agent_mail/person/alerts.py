"""Telling a person that something needs them, with no daemon.

Whichever watch or dashboard is running starts a helper process. The telling then neither delays that watch's own
wake nor dies with it. The notify command and each phone are channels, and all go the same way: `claim` what is due,
send it, and `settle` it as sent or as failed. A claim that is never settled runs out.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
from typing import cast

from agent_mail.base import arguments, limits, times
from agent_mail.base.connection import Connection
from agent_mail.base.errors import is_busy
from agent_mail.base.operation import Arg, command, operation
from agent_mail.base.records import Alert
from agent_mail.base.session import Session
from agent_mail.base.text import render
from agent_mail.mail import channels, messages, visibility
from agent_mail.mail.channels import NOTIFY
from agent_mail.person import needs
from agent_mail.person.needs import Need
from agent_mail.system import commands, process
from agent_mail.work import questions
from agent_mail.work.ladder import Climb
from agent_mail.work.obligations import Task
from agent_mail.work.open_work import LOOK_AGAIN, OpenWork

# Outlasts the notify command's time limit and two full waits for the write lock.
_CLAIM = 90 * times.SECOND
LONGEST_RETRY = 5 * times.MINUTE
RELAY_CLAIM = times.MINUTE
_RELAY_START = 15 * times.SECOND
_TIME_LIMIT = 10


class Reached:
    """What is with a person now, worst first. `more_at` is when time alone may next add to it."""

    def __init__(self, session: Session, now: int) -> None:
        self._session = session
        self.now = now
        self.obligations = OpenWork(session, now)
        work = self.obligations.open("both")
        self.has_work = any(not (climb.is_paused or needs.awaits_review(climb)) for climb in work)
        self.all: list[Climb] = []
        self.more_at: int | None = None
        for climb in work:
            at, task = climb.reaches_person, climb.obligation
            if at is not None and at <= now:
                self.all.append(climb)
            elif isinstance(task, Task) and task.state in ("working", "checking"):
                self._may_change(times.earliest(at, now + 5 * LOOK_AGAIN))  # Nothing rings when a worker is killed.
            else:
                self._may_change(at)

    def _may_change(self, at: int | None) -> None:
        self.more_at = times.earliest(self.more_at, at)

    def work_for(self, channel: str) -> list[Need]:
        """The notify command tells of every person's questions and tasks."""
        if channel == channels.NOTIFY:
            visible = [climb for climb in self.all if visibility.sees_obligation(self._session, climb)]
            return [need for need in needs.of_work(self.obligations, visible, None) if need.reached]
        return [need for need in needs.of_work(self.obligations, self.all, channel) if need.reached]

    def _worth_telling(self, channel: str) -> list[Need]:
        """The notify command is handed an entry of `open`, so only a phone tells of agents and of mail."""
        if channel == channels.NOTIFY:
            return self.work_for(channel)
        found = needs.find(self._session, self.obligations, self.all, channel, only_untold_mail=True)
        # An agent is told of once it has been held up for as long as it takes to stall its work.
        lasting = self.now - self._session.halted_interval()
        pressing = [need for need in found if need.climb or (need.kind == "agent" and need.since <= lasting)]
        return pressing + [need for need in reversed(found) if need.kind == "mail"]

    def due(self, channel: str) -> list[Need]:
        """What the channel has not told since it arose, unless that is claimed or awaits a retry."""
        found = []
        for need in self._worth_telling(channel):
            alert = channels.alert(self._session.db, channel, need.id)
            is_news = need.reached is not None and (alert["sent_at"] is None or alert["sent_at"] < need.reached)
            if not is_news:
                continue
            if self.now < alert["not_before"] <= self.now + LONGEST_RETRY:
                self._may_change(alert["not_before"])
            else:
                found.append(need)
        return found

    def claim(self, channel: str, due: list[Need], length: int = _CLAIM) -> None:
        for need in due:
            if need.climb:
                self.obligations.record_stall(need.climb)
            channels.update_alert(self._session.db, channel, need.id, not_before=self.now + length)

    def without_relay(self) -> list[str]:
        """The people whose phone no process serves. It is served even while nothing waits, since they may write."""
        people = []
        for person, phone in channels.phones(self._session.db).items():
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
            channels.update_alert(
                session.db, channel, about, failure=failure, not_before=now + min(retry_in, LONGEST_RETRY)
            )
        else:
            channels.update_alert(session.db, channel, about, failure=None, not_before=0, sent_at=now)


def claim_for_notify(session: Session, reached: Reached) -> str | None:
    """The notify command tells of one at a time."""
    due = reached.due(channels.NOTIFY)[:1] if session.caller["notify"] else []
    reached.claim(channels.NOTIFY, due)
    return due[0].id if due else None


def _start_relay(session: Session, person: str) -> None:
    here = {"AGENT_MAIL_DB": session.path, "AGENT_MAIL_REMOTE": ""}
    commands.detach(["_phone", person, process.name(os.getpid())], here)


def _start_helpers(session: Session) -> None:
    with session.writing(patience=1) as now:
        reached = Reached(session, now)
        claimed, people = claim_for_notify(session, reached), reached.without_relay()
        for person in people:
            channels.update_phone(session.db, person, courier=None, claimed_until=now + _RELAY_START)
    if claimed and session.on_alert:
        session.on_alert(claimed)
    for person in people:
        _start_relay(session, person)


def call_off_alarms(session: Session, now: int) -> None:
    """Once no work goes on, silence is no news. Only a relay can cancel its alarm, so one is started if none runs."""
    for person, phone in channels.phones(session.db).items():
        is_left_set = channels.has_alarm(phone, now) and not process.lives(phone["courier"] or "")
        if is_left_set and not Reached(session, now).has_work:
            with contextlib.suppress(OSError):  # The alarm then rings, which is no reason to leave the work open.
                _start_relay(session, person)  # It waits for this transaction.


def raise_due(session: Session) -> int | None:
    """Start whatever helper is due, and say when to call again. A busy mailbox only puts that off."""
    with session.reading() as now:
        reached = Reached(session, now)
        is_notify_due = session.caller["notify"] and reached.due(channels.NOTIFY)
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


@operation(arguments.ID, retry="safe", callers=("key",))
def alert_entry(session: Session, *, id: str) -> Alert | None:
    """What the command is told, or None if it has been closed meanwhile."""
    with session.reading() as now:
        obligations = OpenWork(session, now)
        climb = obligations.get(visibility.find(session, id, now)["id"])
        if climb is None or not climb.obligation.is_open or not visibility.sees_obligation(session, climb):
            return None
        work, row = climb.obligation, cast(Alert, questions.entry(session, obligations, climb))
        row.update({"kind": "question", "why": questions.headline(obligations, climb)})
        if isinstance(work, Task):
            row.update({"kind": "task", "assignee": work.assignee, "assigner": work.sender, "state": work.state})
            row.update(work.facts())  # type: ignore[typeddict-item]
        rowid = messages.rowid_of(session.db, work.id)
        row["body"] = "" if rowid is None else visibility.load(session, "", rowid, now)["body"]
    row.pop("alert_failed", None)
    return {**row, "choices": questions.choices(work)}


@operation(arguments.ID, Arg("failure", limits.line), retry="safe", callers=("key",))
def alert_done(session: Session, *, id: str, failure: str | None = None) -> str | None:
    """Record how the command did. After a success, claims the next one that waits."""
    with session.writing() as now:
        climb = OpenWork(session, now).get(visibility.find(session, id, now)["id"])
        if climb:
            settle(session, NOTIFY, [climb.obligation.id], now, failure, climb.obligation.interval)
        return None if failure else claim_for_notify(session, Reached(session, now))


@command(Arg("question_id", limits.message_id, "ID"))
def _notify(question_id: str | None) -> int:
    """Run AGENT_MAIL_NOTIFY for the claimed question, then for any others that wait, until one run fails."""
    line = os.environ.get("AGENT_MAIL_NOTIFY", "")
    # A path may hold spaces; anything else is the operator's own shell line.
    command = [os.path.abspath(line)] if os.path.isfile(line) else line
    with Connection() as box:
        while line and question_id:
            entry = box.call(alert_entry, id=question_id)
            failure = None
            if entry:
                failure = commands.failure_of(command, render(entry, 2).encode() + b"\n", _TIME_LIMIT)
            question_id = box.call(alert_done, id=question_id, failure=failure or None)
    return 0
