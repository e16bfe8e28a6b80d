"""One watch session: arm, wait, release. `watch` and the waking hooks both run on it."""

from __future__ import annotations

import sqlite3
import time

from agent_mail import clock, names
from agent_mail.doorbell import Doorbell
from agent_mail.errors import MailError, is_busy
from agent_mail.store import presence
from agent_mail.system import fifo, process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from agent_mail.mailbox import Mailbox

    # Called inside a transaction with `now`: (is there reason to wake, when time alone may bring one).
    Look = Callable[[int], tuple[bool, int | None]]

_HEARTBEAT = 5.0
_POLL = 1.0  # For writers that do not ring.
_POLL_WITHOUT_BELL = 0.1
_BRIEFLY = 0.1  # A busy mailbox costs one look or one heartbeat, never the watch.


class Watch:
    def __init__(self, box: Mailbox, agent: str, stdout_matters: bool = True) -> None:
        self._box = box
        self._agent = agent
        self._stdout_matters = stdout_matters
        self._released = False
        self._beaten = time.monotonic()
        self._seen_version: int | None = None
        self._changes_at: int | None = None
        self._notifier = box.notifier()
        self.session = names.new_id()
        self.reachable = False

    def __enter__(self) -> Watch:
        process.unwind_on_signals()
        # The bell exists before the row and the row before the first look, so no wake is lost.
        self._bell = Doorbell(self._box.bells, self._agent, self.session)
        self._armed = False
        return self

    def __exit__(self, *_: object) -> None:
        self._bell.close(self._released or not self._armed)

    def arm(self, now: int) -> None:
        """Inside the caller's write transaction."""
        self._armed = True
        presence.beat(self._box.db, self.session, self._agent, now)

    def wait(self, look: Look, seconds: float, settle: Callable[[int], None] | None = None) -> bool:
        """Block until `look` finds something (True) or the time is up (False), then release.

        The last call of `look`, and `settle`, run in the transaction that releases.
        """
        deadline = time.monotonic() + seconds
        while True:
            self._box.require_same_file()
            expired = time.monotonic() >= deadline
            found = self._glance(look)
            if self._notifier:
                self._notifier.poll()
            if found or expired:
                try:
                    found = self._release_if_due(look, expired, settle)
                except sqlite3.OperationalError as error:
                    if found and not settle:
                        return True  # Waking matters more than the record, which will read `stale`.
                    if expired or not is_busy(error):
                        raise
                if self._released:
                    return found
            self._beat()
            self._sleep(deadline)

    def _glance(self, look: Look) -> bool:
        db = self._box.db
        try:
            with db.reading(_BRIEFLY):
                now, version = clock.now(), db.value("PRAGMA data_version")
                if version == self._seen_version and (self._changes_at is None or now < self._changes_at):
                    return False
                found, self._changes_at = look(now)
                self._seen_version = None if found else version
                return found
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
            return False

    def _release_if_due(self, look: Look, expired: bool, settle: Callable[[int], None] | None) -> bool:
        box = self._box
        with box.db.writing():
            now = clock.now()
            # Looked at again under the lock: another read may have taken it meanwhile.
            found = look(now)[0]
            if not (found or expired):
                return False
            if settle:
                settle(now)
            if not self._armed:
                self.arm(now)
            reason = "delivered" if found else "timeout"
            reachable = presence.release(box.db, self.session, self._agent, reason, now, box.bells.is_dead)
        self._released, self.reachable = True, reachable
        return found

    def _beat(self) -> None:
        if time.monotonic() - self._beaten < _HEARTBEAT:
            return
        self._bell.touch()
        try:
            with self._box.db.writing(_BRIEFLY):
                self.arm(clock.now())
            self._beaten = time.monotonic()
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise

    def _sleep(self, deadline: float) -> None:
        started = time.monotonic()
        waits = [_POLL if self._bell.descriptor is not None else _POLL_WITHOUT_BELL, deadline - started]
        if (until_beat := self._beaten + _HEARTBEAT - started) > 0:
            waits.append(until_beat)
        if self._changes_at is not None:
            waits.append((self._changes_at - clock.now()) / clock.SECOND)
        if not fifo.sleep(self._bell.descriptor, max(min(waits), 0.001), self._stdout_matters):
            raise MailError("output_failed", "Nothing reads this watch's stdout any more, so it has ended.")
