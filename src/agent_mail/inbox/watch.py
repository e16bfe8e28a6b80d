"""One watch: arm, wait, release. `watch`, `receive --wait` and the waking hooks all run on it."""

from __future__ import annotations

import os
import sqlite3
import time

from agent_mail.base import arguments, limits, names, times, watches
from agent_mail.base.errors import MailError, is_busy
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.session import Session, Step
from agent_mail.mail.waiting import Inbox
from agent_mail.system import doorbell
from agent_mail.system.doorbell import Doorbell
from agent_mail.team import states

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from agent_mail.base.records import Watched

    Result = TypeVar("Result")

HEARTBEAT = 10.0
_POLL = 1.0  # For writers that do not ring.
_POLL_WITHOUT_BELL = 0.1
_AGAIN = times.SECOND // 10
_BRIEFLY = 0.1  # A busy mailbox costs one look or one heartbeat, never the watch.
_MOST_ENVELOPES = 50


def file_state(path: str) -> list[object]:
    """Changes with every commit, and costs no connection. An empty log is only a reader's."""
    found: list[object] = []
    for name in (path, f"{path}-wal"):
        try:
            status = os.stat(name)
        except OSError:
            continue
        if status.st_size or name == path:
            found.append((name, status.st_ino, status.st_size, status.st_mtime_ns))
    return found


def mailbox_gone(session: Session) -> MailError:
    message = f"Mailbox {session.path} was deleted or replaced. Run the command again."
    return MailError("mailbox_replaced", message, path=session.path)


def sleep(session: Session, bell: Doorbell, deadline: float, changes_at: int | None) -> bool:
    """For a second at most, with the file closed. Returns whether the bell has rung."""
    from agent_mail.system import streams

    session.rest()
    waits = [_POLL if bell.rings else _POLL_WITHOUT_BELL, deadline - time.monotonic()]
    if changes_at is not None:
        waits.append((changes_at - times.now()) / times.SECOND)
    has_rung = doorbell.sleep(bell.descriptor, max(min(waits), 0.001), session.listener, session.source)
    if session.listener is not None and streams.reader_has_gone(session.listener):
        raise MailError("output_failed", "Nothing reads this watch's stdout any more, so it has ended.")
    if session.on_pause:
        session.on_pause()
    return has_rung


class Watch:
    def __init__(self, session: Session, agent: str) -> None:
        self._session = session
        self._agent = agent
        self._beaten = time.monotonic()
        self._seen: list[object] | None = None
        self._looked_at = 0
        self._changes_at: int | None = None
        self.id = names.new_id()
        self.reachable = False  # Whether another watch of the agent was still armed at the release.

    def run(
        self,
        look: Callable[[Inbox], bool],
        seconds: float,
        settle: Callable[[Inbox, bool], Result],
        begin: Callable[[int], Result | None] | None = None,
    ) -> Result:
        """Block until `look` finds something or the time is up. `settle` runs in the transaction that releases.

        `begin` runs in the one that arms, and ends the watch at once by giving a result.
        """
        session, self._look, self._deadline = self._session, look, time.monotonic() + seconds
        session.db  # noqa: B018 - A file that is refused gets no bell beside it.
        # The bell exists before the row and the row before the first look, so no wake is lost.
        self._bell = Doorbell(session.bells, self._agent, self.id)
        patience, is_armed = session.patience, False
        try:
            with session.writing() as now:
                if begin is None:
                    self._name_conversation(now)
                elif (refusal := begin(now)) is not None:
                    return refusal
                self._arm(now)
                result = self._end_if_due(settle, now)
            is_armed = True
            while result is None:
                result = self._wait(settle)
            is_armed = False
            try:
                self._raise_alerts()
            except sqlite3.OperationalError:
                pass  # The result must not be lost. The next watch raises them.
            return result
        finally:
            session.patience = patience
            self._bell.close(not is_armed)

    def _has_expired(self) -> bool:
        return time.monotonic() >= self._deadline

    def _wait(self, settle: Callable[[Inbox, bool], Result]) -> Result | None:
        """None if another reader was quicker, or the mailbox is busy."""
        session, patience = self._session, self._session.patience
        session.patience = _BRIEFLY
        while not (self._glance() or self._has_expired()):
            self._beat()
            # A look that found the mailbox busy is repeated soon.
            if sleep(session, self._bell, self._deadline, self._changes_at if self._seen else times.now() + _AGAIN):
                self._seen = None
        session.patience = patience
        try:
            with session.writing() as now:
                return self._end_if_due(settle, now)
        except sqlite3.OperationalError as error:
            if not is_busy(error) or self._has_expired():
                raise
        return None

    def _name_conversation(self, now: int) -> None:
        if self._session.caller["conversations"]:
            from agent_mail.inbox.identity import bind

            bind(self._session, self._agent, "watch", now)

    def _arm(self, now: int) -> None:
        watches.beat(self._session.db, self.id, self._agent, now, times.uptime())

    def _end_if_due(self, settle: Callable[[Inbox, bool], Result], now: int) -> Result | None:
        """Under the write lock, since another reader may have taken what a glance saw."""
        session = self._session
        inbox = Inbox(session, self._agent, now)
        found = self._look(inbox)
        if not (found or self._has_expired()):
            return None
        watches.release(session.db, self.id, "delivered" if found else "timeout", now)
        others = session.watches(self._agent, now).living
        is_outlived = any(session.bells.is_dead(self._agent, other) is False for other in others)
        watches.note_outlived(session.db, self._agent, self.id if is_outlived else None)
        self.reachable = bool(others)
        return settle(inbox, found)

    def _raise_alerts(self) -> int | None:
        if not self._session.has_alerts():
            return None
        from agent_mail.person import alerts

        return alerts.raise_due(self._session)

    def _glance(self) -> bool:
        session = self._session
        if not os.path.exists(session.path):
            raise mailbox_gone(session)
        state, now = file_state(session.home.real), times.now()
        is_due = now < self._looked_at or (self._changes_at is not None and self._changes_at <= now)
        if state == self._seen and not is_due:
            return False
        try:
            with session.reading(_BRIEFLY) as self._looked_at:
                inbox = Inbox(session, self._agent, self._looked_at)
                found, is_recorded = self._look(inbox), watches.is_recorded(session.db, self.id)
            if not is_recorded:  # An older copy has taken the file's place.
                if self._bell.is_lost():
                    raise mailbox_gone(session)
                with session.writing(_BRIEFLY) as now:
                    self._arm(now)
            self._changes_at = None if found else times.earliest(inbox.changes_at, self._raise_alerts())
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
            return False
        self._seen = None if found else state
        return found

    def _beat(self) -> None:
        if time.monotonic() - self._beaten < HEARTBEAT:
            return
        self._bell.touch()
        try:
            with self._session.writing(_BRIEFLY) as now:
                self._arm(now)
            self._beaten = time.monotonic()
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise


def _has_something(inbox: Inbox) -> bool:
    return bool(inbox.knocks or inbox.loud())


def _minutes(label: str, word: str) -> float:
    minutes: float = limits.between(5, 240)(label, arguments.number(label, word))
    return minutes * 60


@operation(
    arguments.YOU,
    Arg(
        "--timeout-minutes",
        limits.seconds,
        "5-240, default 55",
        "From 5 to 240; 55 by default.",
        read=_minutes,
        dest="timeout",
        default=55.0,
    ),
    Arg("--once", limits.seconds, "do not block", dest="timeout", sets=0),
    retry="safe",
    callers=("key", "model"),
    pace="timed",
    manual=Manual(
        "Block until read has something. Run it in the background.",
        "Marks nothing read and prints no bodies. A timeout is a result, with exit 0.",
        "agent messages count timeout reachable next",
        ("watch web:api", "watch web:api --once"),
        sometimes={"truncated": "True when more than the 50 listed are waiting.", "notices": "As for `receive`."},
        notes={
            "reachable": "True only if another watch of yours is still armed.",
            "next": "The commands to run, in order.",
        },
        item_fields="id sender subject type created",
    ),
)
def watch(session: Session, agent: str, timeout: float = 55 * 60) -> Watched:
    def settle(inbox: Inbox, found: bool) -> Watched:
        envelopes = inbox.envelopes(_MOST_ENVELOPES) if found else []
        count = inbox.count() if found else 0
        steps = [Step("read", agent), Step("watch", agent)] if found else [Step("watch", agent)]
        result: Watched = {
            "agent": agent,
            "messages": envelopes,
            "count": count,
            "timeout": not found,
            "reachable": running.reachable,
            "next": [session.word(step) for step in steps],
        }
        if count > len(envelopes):
            result["truncated"] = True
        return result

    running = Watch(session, agent)
    if caution := states.caution(session, agent):
        # It never waits: it would pass for the reader's watch, and no `read` of the caller's would quieten it.
        with session.reading() as now:
            inbox = Inbox(session, agent, now)
            seen = settle(inbox, _has_something(inbox))
        return {**seen, "next": [], "notices": [caution]}
    return running.run(_has_something, timeout, settle)
