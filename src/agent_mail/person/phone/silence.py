"""The alarm that rings when everything is dead: a message that the server holds back, and that we keep moving on."""

from __future__ import annotations

import secrets

from agent_mail.base import times
from agent_mail.base.session import Session
from agent_mail.mail import channels
from agent_mail.person.phone import ntfy
from agent_mail.person.phone.line import MOVE_EVERY, Line, Push

_RINGS_AFTER = 2 * MOVE_EVERY
# Work often ends just before more begins, and to cancel and schedule anew costs two of the day's messages.
_LULL = 2 * times.MINUTE
_MESSAGE = (
    "Work is open, but the mailbox has not been heard from for half an hour or more. Its machine may be off, asleep "
    "or offline, or every agent has stopped. Your answers wait until something runs there again."
)


def is_scheduled(phone: channels.PhoneRow, now: int) -> bool:
    return phone["alarm_at"] is not None and now < phone["alarm_at"]


class Alarm:
    def __init__(self, session: Session, line: Line) -> None:
        self._session = session
        self._line = line
        self._is_possible: bool | None = None
        self._last_work = 0

    def _store(self, phone: channels.PhoneRow, sequence_id: str, rings_at: int | None) -> None:
        with self._session.writing():
            channels.update_phone(self._session.db, phone["person"], alarm=sequence_id, alarm_at=rings_at)
        self._session.rest()

    def _move(self, phone: channels.PhoneRow, now: int) -> None:
        if self._is_possible is None:
            self._is_possible = self._line.topic.replaces_scheduled()  # An older server would deliver each one.
        if not self._is_possible:
            return
        sequence_id = phone["alarm"] or secrets.token_hex(8)
        if not phone["alarm"]:
            self._store(phone, sequence_id, None)  # First, so that a kill leaves none that we cannot replace.
        push = Push("The team has gone silent", _MESSAGE, is_urgent=True)
        try:
            self._line.say(push, sequence_id=sequence_id, delay=f"{_RINGS_AFTER // times.SECOND}s")
        except ntfy.NtfyError as error:
            if error.status != 400:
                raise
            self._is_possible = False  # It holds no message for that long, which must not hold up the pushes.
        else:
            self._store(phone, sequence_id, now + _RINGS_AFTER)

    def keep(self, phone: channels.PhoneRow, has_work: bool, now: int, is_last: bool) -> None:
        """With `is_last` the relay is about to end, so nothing is put off."""
        rings_in = (phone["alarm_at"] or 0) - now
        if has_work:
            self._last_work = now
            if not _RINGS_AFTER - MOVE_EVERY < rings_in <= _RINGS_AFTER:
                self._move(phone, now)
        elif phone["alarm"] and is_scheduled(phone, now) and (is_last or now - self._last_work >= _LULL):
            self._line.topic.cancel(phone["alarm"])
            self._store(phone, phone["alarm"], None)
