"""What goes to a phone next, and when the day's budget lets it. That includes the alarm, for when all is dead."""

from __future__ import annotations

import json
import secrets

from agent_mail.base import times
from agent_mail.base.session import Session
from agent_mail.mail import channels
from agent_mail.person.alerts import RELAY_CLAIM, Reached, settle
from agent_mail.person.needs import Need
from agent_mail.person.phone import line, ntfy, wording
from agent_mail.person.phone.line import PhoneLine, Push

_REMINDER = times.HOUR
# So many of a burst get a push with buttons each. Every answer brings the next.
_WITH_BUTTONS = 3
# Other programs at our address use up the same allowance.
_ASK_AGAIN = 5 * times.MINUTE
_SAVING = "the few messages that it has left today are kept for your answers, until midnight UTC"
_RINGS_AFTER = 2 * line.MOVE_EVERY
# Work often ends just before more begins, and to cancel and schedule anew costs two of the day's messages.
_LULL = 2 * times.MINUTE
_SILENCE = (
    "Work is open, but the mailbox has not been heard from for half an hour or more. Its machine may be off, asleep "
    "or offline, or every agent has stopped. Your answers wait until something runs there again."
)


def waiting_replies(phone: channels.PhoneRow) -> list[str]:
    replies: list[str] = json.loads(phone["replies"] or "[]")
    return replies


class _Next:
    """One push: of needs, or of replies to the person's own messages."""

    def __init__(self, needs: list[Need], replies: list[str] | None = None, is_pressing: bool = True) -> None:
        self.needs = needs
        self.replies = replies or []
        self.is_pressing = is_pressing

    @property
    def shown(self) -> list[Need]:
        ids = {need.id for need in self.needs}
        return [need for need in self.needs if need.part_of not in ids]


class Pusher:
    def __init__(self, session: Session, person: str, line: PhoneLine) -> None:
        self._session = session
        self._person = person
        self._line = line
        self._allowance: tuple[int, int] | None = None
        self._asked_at = 0
        self._refused_at = 0

    def _unanswered(self, reached: Reached) -> list[Need]:
        work, today = reached.work_for(self._person), reached.obligations
        return [need for need in work if need.climb and today.last_word(need.climb).is_unanswered]

    def _has_buttons(self, need: Need) -> bool:
        return bool(wording.buttons(need.climb)) and not (self._line.blocks_taps or self._line.is_exposed)

    def _fresh(self, reached: Reached, is_plenty: bool) -> _Next | None:
        """Each of a few with buttons goes alone. The rest, or a whole burst, is one push."""
        due = reached.due(self._person)
        tappable = [need.id for need in due if self._has_buttons(need)]
        if is_plenty and 0 < len(tappable) <= _WITH_BUTTONS:
            due = [need for need in due if tappable[0] in (need.id, need.part_of)]
        return _Next(due, is_pressing=not all(need.kind == "mail" for need in due)) if due else None

    def _without_buttons_yet(self, reached: Reached) -> _Next | None:
        """One of the worst few that was told of only in a merged push."""
        waiting = [need for need in self._unanswered(reached) if self._has_buttons(need)]
        for need in waiting[:_WITH_BUTTONS]:
            alert = channels.alert(self._session.db, self._person, need.id)
            if alert["sent_at"] and not alert["secret"]:
                return _Next([need], is_pressing=need is waiting[0])
        return None

    def _reminder(self, reached: Reached, phone: channels.PhoneRow) -> _Next | None:
        """Once an hour, all who are still halted with no answer."""
        if phone["last_push"] <= reached.now < phone["last_push"] + _REMINDER:
            return None
        halted = [need for need in self._unanswered(reached) if wording.is_urgent(need)]
        return _Next(halted) if halted else None

    def _gap(self, now: int, is_pressing: bool) -> int | None:
        if self._allowance:
            return line.gap(*self._allowance, now, is_pressing)
        # A server that does not say what is left has only its refusal to go by.
        return None if 0 <= now - self._refused_at < times.HOUR else 0

    def _wanted(self, reached: Reached, phone: channels.PhoneRow) -> list[_Next]:
        """In the order in which they are to go."""
        replies = waiting_replies(phone)
        found = [
            self._fresh(reached, is_plenty=self._gap(reached.now, is_pressing=False) == 0),
            _Next([], replies) if replies else None,
            self._without_buttons_yet(reached),
            self._reminder(reached, phone),
        ]
        return [each for each in found if each]

    def _allowed(self, reached: Reached, phone: channels.PhoneRow) -> _Next | None:
        for wanted in self._wanted(reached, phone):
            gap = self._gap(reached.now, wanted.is_pressing)
            is_too_soon = gap is None or 0 <= reached.now - phone["last_sent"] < gap
            if not is_too_soon:
                return wanted
        return None

    def has_more(self, reached: Reached, phone: channels.PhoneRow) -> bool:
        return self._allowed(reached, phone) is not None

    def ask_allowance(self, now: int) -> None:
        if not 0 <= now - self._asked_at < _ASK_AGAIN:
            self._allowance, self._asked_at = self._line.topic.allowance(), now

    def note_refusal(self, now: int) -> None:
        """The day's messages are used up, so to try again would only get our address banned."""
        self._allowance, self._asked_at, self._refused_at = None, 0, now

    def is_used_up(self, now: int) -> bool:
        return self._allowance[1] == 0 if self._allowance else self._gap(now, is_pressing=True) is None

    def shortage(self, now: int) -> str | None:
        """Why not even a question can be pushed today."""
        if self.is_used_up(now):
            return ntfy.USED_UP
        return _SAVING if self._gap(now, is_pressing=True) is None else None

    def _word(self, reached: Reached, wanted: _Next) -> Push:
        """Inside the transaction that claims it."""
        if self._line.is_exposed:
            return Push("agent-mail: look at your inbox", wording.exposed(self._session, self._person, self._line))
        if not wanted.needs:
            return wording.fitted(wording.of_replies(wanted.replies))
        db, shown, secret = self._session.db, wanted.shown, None
        if len(shown) == 1 and self._has_buttons(shown[0]):
            secret = channels.alert(db, self._person, shown[0].id)["secret"] or secrets.token_hex(12)
            # It counts as untold until its buttons are on the phone.
            channels.update_alert(db, self._person, shown[0].id, secret=secret, sent_at=None)
        return wording.compose(reached.obligations, self._line, shown, secret)

    def _settle(self, wanted: _Next, failure: str | None) -> None:
        """The relay backs off by itself, so a failed push is due again at once."""
        session = self._session
        with session.writing() as now:
            settle(session, self._person, [need.id for need in wanted.needs], now, failure, 0)
            phone = channels.phones(session.db).get(self._person)
            if failure or phone is None:
                return
            unsaid = waiting_replies(phone)[len(wanted.replies) :]
            channels.update_phone(session.db, self._person, last_sent=now, replies=json.dumps(unsaid))
            if any(need.climb for need in wanted.needs):
                channels.update_phone(session.db, self._person, last_push=now)
        self._asked_at = 0

    def push(self) -> None:
        """Send the next one, if there is any."""
        session = self._session
        with session.writing() as now:
            reached, phone = Reached(session, now), channels.phones(session.db).get(self._person)
            wanted = self._allowed(reached, phone) if phone else None
            if wanted is None:
                return
            wanted.replies = wanted.replies[: wording.how_many_fit(wanted.replies)]
            reached.claim(self._person, wanted.needs, RELAY_CLAIM)
            push = self._word(reached, wanted)
        session.rest()
        try:
            self._line.say(push)
        except ntfy.NtfyError as error:
            self._settle(wanted, str(error))
            raise
        self._settle(wanted, None)


class Alarm:
    """A message that the server holds back, and that we keep moving on."""

    def __init__(self, session: Session, line: PhoneLine) -> None:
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
        push = Push("The team has gone silent", _SILENCE, is_urgent=True)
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
            was_just_moved = _RINGS_AFTER - line.MOVE_EVERY < rings_in <= _RINGS_AFTER
            if not was_just_moved:
                self._move(phone, now)
        elif phone["alarm"] and channels.has_alarm(phone, now) and (is_last or now - self._last_work >= _LULL):
            self._line.topic.cancel(phone["alarm"])
            self._store(phone, phone["alarm"], None)
