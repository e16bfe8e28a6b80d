"""One watch: arm, wait, release. `watch`, `receive --wait` and the waking hooks all run on it."""

from __future__ import annotations

import os
import sqlite3
import time

from agent_mail.core.state import liveness
from agent_mail.core.state.inbox import Inbox
from agent_mail.model import names, times
from agent_mail.model.errors import MailError, is_busy
from agent_mail.store import presence
from agent_mail.system import clock, fifo
from agent_mail.system.doorbell import Doorbell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from agent_mail.core.session import Session

    Result = TypeVar("Result")

HEARTBEAT = 10.0
_POLL = 1.0  # For writers that do not ring.
_POLL_WITHOUT_BELL = 0.1
_AGAIN = times.SECOND // 10
_BRIEFLY = 0.1  # A busy mailbox costs one look or one heartbeat, never the watch.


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
        waits.append((changes_at - clock.now()) / times.SECOND)
    has_rung = fifo.sleep(bell.descriptor, max(min(waits), 0.001), session.listener, session.source)
    if session.listener is not None and streams.reader_has_gone(session.listener):
        raise MailError("output_failed", "Nothing reads this watch's stdout any more, so it has ended.")
    if session.on_pause:
        session.on_pause()
    return has_rung


class Watch:
    def __init__(self, session: Session, agent: str) -> None:
        self._session = session
        self._agent = agent
        self._armed = self._released = False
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
        session, deadline = self._session, time.monotonic() + seconds
        session.db  # noqa: B018 - A file that is refused gets no bell beside it.
        # The bell exists before the row and the row before the first look, so no wake is lost.
        self._bell = Doorbell(session.bells, self._agent, self.id)
        patience = session.patience
        try:
            with session.writing() as now:
                if begin is None:
                    self._name_conversation(now)
                elif (refusal := begin(now)) is not None:
                    return refusal
                self._arm(now)
                ending = self._end_if_due(look, seconds <= 0, settle, now)
            self._armed = True
            while not ending:
                ending = self._wait(look, deadline, settle)
            self._released = True
            try:
                self._raise_alerts()
            except sqlite3.OperationalError:
                pass  # The result must not be lost. The next watch raises them.
            return ending[0]
        finally:
            session.patience = patience
            self._bell.close(self._released or not self._armed)

    def _wait(
        self, look: Callable[[Inbox], bool], deadline: float, settle: Callable[[Inbox, bool], Result]
    ) -> tuple[Result] | None:
        """None if another reader was quicker, or the mailbox is busy."""
        session, patience = self._session, self._session.patience
        session.patience = _BRIEFLY
        while not (self._glance(look) or time.monotonic() >= deadline):
            self._beat()
            # A look that found the mailbox busy is repeated soon.
            if sleep(session, self._bell, deadline, self._changes_at if self._seen else clock.now() + _AGAIN):
                self._seen = None
        session.patience = patience
        try:
            with session.writing(patience) as now:
                return self._end_if_due(look, time.monotonic() >= deadline, settle, now)
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() >= deadline:
                raise
        return None

    def _name_conversation(self, now: int) -> None:
        if self._session.caller["conversations"]:
            from agent_mail.core.changes.conversations import bind

            bind(self._session, liveness.own_conversations(self._session), self._agent, "watch", now)

    def _arm(self, now: int) -> None:
        presence.beat(self._session.db, self.id, self._agent, now, clock.uptime())

    def _end_if_due(
        self, look: Callable[[Inbox], bool], expired: bool, settle: Callable[[Inbox, bool], Result], now: int
    ) -> tuple[Result] | None:
        """Under the write lock, since another reader may have taken what a glance saw."""
        session = self._session
        inbox = Inbox(session, self._agent, now)
        found = look(inbox)
        if not (found or expired):
            return None
        presence.release(session.db, self.id, "delivered" if found else "timeout", now)
        others = session.watches(self._agent, now).living
        is_outlived = any(session.bells.is_dead(self._agent, other) is False for other in others)
        presence.note_outlived(session.db, self._agent, self.id if is_outlived else None)
        self.reachable = bool(others)
        return (settle(inbox, found),)

    def _raise_alerts(self) -> int | None:
        if not self._session.has_alerts():
            return None
        from agent_mail.core.changes import alerts

        return alerts.raise_due(self._session)

    def _glance(self, look: Callable[[Inbox], bool]) -> bool:
        session = self._session
        if not os.path.exists(session.path):
            raise mailbox_gone(session)
        state, now = file_state(session.home.real), clock.now()
        is_due = now < self._looked_at or (self._changes_at is not None and self._changes_at <= now)
        if state == self._seen and not is_due:
            return False
        try:
            with session.reading(_BRIEFLY) as self._looked_at:
                inbox = Inbox(session, self._agent, self._looked_at)
                found, is_recorded = look(inbox), presence.is_recorded(session.db, self.id)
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
