"""What the page may call: the operations that name it among their callers."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from agent_mail import operation
from agent_mail.core.operations.needs import pulse, raise_alerts
from agent_mail.mailbox import Mailbox
from agent_mail.model.errors import MailError
from agent_mail.model.obligations import ASKER_LOOKS, TASK_FACTS, TASK_LOOKS
from agent_mail.model.records import Json
from agent_mail.model.verdict import STATES

_LONGEST_QUEUE_SECONDS = 45
# The page has no lists of states of its own.
_WORDS = {
    "agents": {name: {"label": each.label, "tone": each.tone, "advice": each.advice} for name, each in STATES.items()},
    "tasks": {name: vars(look) for name, look in TASK_LOOKS.items()},
    "askers": {name: vars(look) for name, look in ASKER_LOOKS.items()},
    "facts": TASK_FACTS,
}


class _Lane:
    """A `Mailbox` serves one thread at a time."""

    def __init__(self, box: Mailbox) -> None:
        self._box = box
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def turn(self) -> Iterator[Mailbox]:
        if not self._lock.acquire(timeout=_LONGEST_QUEUE_SECONDS):
            raise MailError("mailbox_locked", "The mailbox is still busy with an earlier call. Nothing was changed.")
        try:
            self._box.require_file()
            yield self._box
        finally:
            self._lock.release()


class Routes:
    def __init__(self, box: Mailbox, person: str, project: str | None, start: str) -> None:
        self.person = person
        self.project = project
        self._start = start  # A tab never sends this, so whatever takes the port next cannot pass for us.
        # A long search must not delay an answer, and neither may make the server look lost.
        self._main, self._slow, self._pulse = _Lane(box), _Lane(Mailbox()), _Lane(Mailbox())

    def call(self, route: str, given: Json) -> object:
        if route == "pulse":
            with self._pulse.turn() as box:
                return {
                    **box.call(pulse),
                    "person": self.person,
                    "project": self.project,
                    "start": self._start,
                    "words": _WORDS,
                }
        row = operation.find_operation(route)
        # The page confirms no lease, so it reads only through calls that hand nothing over.
        if row is None or "page" not in row.callers or row.retry == "leased":
            raise MailError("usage", "The page has no such action.")
        # `pause` has no actor, but records a `person`.
        given = given | {name: self.person for name in (row.actor, "person") if name and name in row.parameters}
        row.checked(given)
        lane = self._slow if row.pace == "slow" else self._main
        with lane.turn() as box:
            return box.run(row, given)

    def raise_alerts(self) -> None:
        with self._main.turn() as box:
            box.call(raise_alerts)
