"""The helper that serves one person's phone: it pushes, listens for their answers, and keeps the alarm moving.

A watch or dashboard starts it, and it lives for as long as any of the team does.
"""

from __future__ import annotations

import os
import queue
import threading
import time

from agent_mail.base import environment, limits, times
from agent_mail.base.connection import local_session
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, command
from agent_mail.base.records import Json
from agent_mail.base.session import Session
from agent_mail.inbox.watch import file_state
from agent_mail.mail import channels
from agent_mail.person.alerts import RELAY_CLAIM, Reached
from agent_mail.person.phone import answers, ntfy
from agent_mail.person.phone.line import PhoneLine, adopt_token, token_for
from agent_mail.person.phone.pushes import Alarm, Pusher
from agent_mail.system import process
from agent_mail.team import agents, conversations, states

_TICK = 1.0
# ntfy gives a visitor one more request every five seconds.
_GAP = 5.0
_LONGEST_RETRY = 60.0
# An agent whose wait has returned is at work, and what it sends last must still be pushed.
_AFTER_A_WAIT = 5 * times.MINUTE


def shows_life(session: Session, agent: str, now: int) -> bool:
    """It waits, or its wait returned a short while ago, or its harness runs."""
    watches = session.watches(agent, now)
    last_beat = times.parse(watches.describe()["last_seen"]) or 0
    has_just_returned = watches.state == "released" and 0 <= now - last_beat < _AFTER_A_WAIT
    if watches.living or has_just_returned:
        return True
    conversation = conversations.holder(session.db, agent)
    return bool(conversation and conversation["activity"] and states.is_live(session, conversation, now))


class _Subscription:
    """All that is known of the server. It is made anew whenever the listening has ended."""

    def __init__(self, session: Session, phone: channels.PhoneRow) -> None:
        person, since = phone["person"], phone["cursor"] or "all"
        adopt_token(session)
        self.line = line = PhoneLine(phone["url"], token_for(session, phone["url"]), bool(phone["typed"]))
        self.pusher = Pusher(session, person, line)
        self.alarm = Alarm(session, line)
        self.heard: queue.SimpleQueue[Json | ntfy.NtfyError] = queue.SimpleQueue()
        # First what came while nobody listened, so that an answered question is not pushed again.
        for event in line.topic.messages(since, line.suffixes, wait=False):
            answers.take(session, person, line, event)
        with session.reading():
            since = channels.phones(session.db).get(person, phone)["cursor"] or "all"
        self._listener = threading.Thread(target=self._listen, args=(since,), daemon=True)
        self._listener.start()

    def _listen(self, since: str) -> None:
        try:
            for event in self.line.topic.messages(since, self.line.suffixes, wait=True):
                self.heard.put(event)
        except ntfy.NtfyError as error:
            self.heard.put(error)

    @property
    def has_ended(self) -> bool:
        return not self._listener.is_alive() and self.heard.empty()


class Relay:
    def __init__(self, session: Session, person: str) -> None:
        self._session = session
        self._person = person
        self._name = process.name(os.getpid())
        self._connection: _Subscription | None = None
        self._next_request = time.monotonic() + _TICK  # What comes in a burst goes in one push.
        self._pause = _GAP
        self._failure: str | None = "nothing was tried yet"

    def _own_phone(self) -> channels.PhoneRow | None:
        """None once it is removed or changed, or another relay serves it."""
        phone = channels.phones(self._session.db).get(self._person)
        return phone if phone and phone["courier"] == self._name else None

    def _record(self, failure: str | None) -> None:
        self._failure = failure
        with self._session.writing():
            if self._own_phone():
                channels.update_phone(self._session.db, self._person, failure=failure)

    def _failed(self, error: Exception) -> None:
        if self._connection and isinstance(error, ntfy.NtfyError) and error.code == ntfy.DAY_USED_UP:
            self._connection.pusher.note_refusal(times.now())
        self._record(str(error))
        self._next_request = time.monotonic() + self._pause
        self._pause = min(self._pause * 2, _LONGEST_RETRY)

    def _connect(self, phone: channels.PhoneRow) -> _Subscription:
        if self._connection is None or self._connection.has_ended:
            self._connection = _Subscription(self._session, phone)
            self._next_request = time.monotonic() + _GAP
        return self._connection

    def _talk(self, connection: _Subscription, is_last: bool) -> bool:
        """Send what is due. True if nothing was, so that the relay may end."""
        session, pusher = self._session, connection.pusher
        session.rest()
        pusher.ask_allowance(times.now())
        with session.reading() as now:
            reached, phone = Reached(session, now), self._own_phone()
            if phone is None:
                return True
            has_more = pusher.has_more(reached, phone)
        session.rest()
        if has_more:
            pusher.push()
            self._next_request = time.monotonic() + _GAP
        if not pusher.is_used_up(now):
            connection.alarm.keep(phone, reached.has_work, now, is_last)
        if has_more or pusher.shortage(now) != self._failure:
            self._record(pusher.shortage(now))
        self._pause = _GAP
        return not has_more

    def _serve(self, phone: channels.PhoneRow, starter: str) -> bool:
        """One round. True if it was the last."""
        session, is_orphan = self._session, process.lives(starter) is False
        with session.reading() as now:
            is_last = is_orphan and not any(shows_life(session, agent, now) for agent in agents.active(session.db))
        session.rest()
        try:
            return self._talk(self._connect(phone), is_last) and is_last
        except (ntfy.NtfyError, MailError) as error:
            self._failed(error)
        # One that another watch starts may have the network or the token that this one lacks.
        with session.reading() as now:
            is_watched = any(session.watches(agent, now).living for agent in agents.active(session.db))
        return is_last or (is_orphan and is_watched)

    def _hear(self) -> None:
        if self._connection is None:
            time.sleep(_TICK)
            return
        try:
            heard = self._connection.heard.get(timeout=_TICK)
        except queue.Empty:
            return
        if isinstance(heard, ntfy.NtfyError):
            self._failed(heard)
        else:
            answers.take(self._session, self._person, self._connection.line, heard)

    def _claim(self) -> bool:
        """Take the phone or keep it, unless another relay has it."""
        session = self._session
        with session.writing() as now:
            phone = channels.phones(session.db).get(self._person)
            if phone is None:
                return False
            other = None if phone["courier"] == self._name else phone["courier"]
            if other and process.lives(other) and now < phone["claimed_until"]:
                return False
            channels.update_phone(session.db, self._person, courier=self._name, claimed_until=now + RELAY_CLAIM)
        return True

    def _hand_over(self) -> None:
        session = self._session
        with session.writing() as now:
            if self._own_phone():
                pause = round(max(self._next_request - time.monotonic(), 0) * times.SECOND)
                channels.update_phone(session.db, self._person, courier=None, claimed_until=now + pause)
                session.wake("*")  # Another watch may have to start the next relay.

    def run(self, starter: str) -> None:
        session = self._session
        if not self._claim():
            return
        seen, looked = None, 0.0
        while session.exists():
            if (state := file_state(session.home.real)) != seen or time.monotonic() - looked > _GAP:
                with session.reading() as now:
                    phone = self._own_phone()
                if phone is None:
                    return
                is_claim_fresh = RELAY_CLAIM // 2 < phone["claimed_until"] - now <= RELAY_CLAIM
                if not is_claim_fresh:
                    self._claim()
                if time.monotonic() >= self._next_request:
                    seen, looked = state, time.monotonic()
                    if self._serve(phone, starter):
                        self._hand_over()
                        return
            session.rest()
            self._hear()


@command(Arg("person", limits.person, "human:NAME"), Arg("starter", limits.string, "what has started it"))
def _phone(person: str, starter: str) -> int:
    # The agent whose watch started this is not the author of what the person says.
    session = local_session(environment.mailbox(), {**environment.caller(), "identity": None})
    try:
        Relay(session, person).run(starter)
    finally:
        session.close()
    return 0
