"""Running AGENT_MAIL_NOTIFY once for each question that reaches a person.

A watch claims the question and hands it to a helper process, `agent-mail _notify ID`. The command
then neither delays the watch's own wake nor dies with it.
"""

from __future__ import annotations

import os
import sqlite3

from agent_mail import clock, output, shapes
from agent_mail.mailbox import Mailbox
from agent_mail.store import questions
from agent_mail.system import children

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen

_TIME_LIMIT = 10
# Outlasts the time limit and two full waits for the write lock.
_CLAIM = 90 * clock.SECOND
_LONGEST_RETRY = 5 * clock.MINUTE


def _claim(box: Mailbox, patience: float | None = None) -> str | None:
    with box.db.writing(patience):
        now = clock.now()
        standing, _ = questions.to_notify(box.db, now)
        if standing is None:
            return None
        questions.postpone_notice(box.db, standing.question.id, now + _CLAIM)
        return standing.question.id


class Notifier:
    """Polled by a watch or a view. It never raises, and never waits long."""

    def __init__(self, box: Mailbox) -> None:
        self._box = box
        self._helper: Popen[bytes] | None = None
        self._seen_version: int | None = None
        self._due: int | None = None

    def poll(self) -> None:
        if self._helper and self._helper.poll() is None:
            return
        db = self._box.db
        try:
            with db.reading(0.1):
                now, version = clock.now(), db.value("PRAGMA data_version")
                if version == self._seen_version and (self._due is None or now < self._due):
                    return
                standing, soonest = questions.to_notify(db, now)
                self._seen_version, self._due = version, now if standing else soonest
            if standing and (question_id := _claim(self._box, 1.0)):
                self._helper = children.detach("_notify", question_id)
        except (OSError, sqlite3.Error):
            pass  # Tried again at a later poll.


def _tell(box: Mailbox, question_id: str, command: str) -> bool:
    with box.db.reading():
        standing = questions.get(box.db, question_id, clock.now())
        if standing is None or standing.question.resolved_at:
            return True
        document = shapes.entry(box.db, standing)
    # A path may hold spaces; anything else is the operator's own shell line.
    runnable = [os.path.abspath(command)] if os.path.isfile(command) else command
    told = children.succeeds(runnable, output.render(document).encode() + b"\n", _TIME_LIMIT)
    with box.db.writing():
        now = clock.now()
        if told:
            questions.notified(box.db, question_id, now)
        else:
            questions.postpone_notice(box.db, question_id, now + min(standing.question.interval, _LONGEST_RETRY))
    return told


def main(claimed: list[str]) -> int:
    """The helper: tell of the claimed question, then of any others that wait, until one fails."""
    command = os.environ.get("AGENT_MAIL_NOTIFY")
    question_id = claimed[0] if claimed else None
    with Mailbox() as box:
        while command and question_id and _tell(box, question_id, command):
            question_id = _claim(box)
    return 0
