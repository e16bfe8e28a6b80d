"""A person's topic: what its access control and ntfy's limits allow, and which server its token is for."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from agent_mail.base import times
from agent_mail.base.session import Session
from agent_mail.mail import channels
from agent_mail.person.phone import ntfy

# Beyond this the server cuts the text of what it hands to Firebase, and Apple drops what is still too large.
FIREBASE_BYTES = 4000
# The keys, ids and times that the server adds, with the longest name that a topic can have.
_ENVELOPE = 900
# For Apple, the title and the first 100 bytes of the text stand a third time.
_ALERT_BYTES = 100
# The alarm that rings when all has gone silent is moved on this often, and each move counts as a message.
MOVE_EVERY = 30 * times.MINUTE
# Marks our own pushes, so that they are never taken for answers.
TAG = "agent-mail"
ANSWERS = "-answers"
# What placeholders and obvious names are made of. It adds nothing to a name's strength.
_FILLER = re.compile("long|random|name|topic|your|secret|here|example|change|replace|placeholder|agent|mail|alert|[_-]")
_IN_ORDER = ("01234567890123", "9876543210", "abcdefghijklmnopqrstuvwxyz", "qwertyuiopasdfghjklzxcvbnm")
_SHORTEST_NAME = 16
_FEWEST_DIFFERENT = 6


def _serialized(value: object) -> str:
    """As Go writes JSON: each of these takes six bytes."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.translate({ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"})


def _size(text: str) -> int:
    return len(_serialized(text).encode(errors="replace"))


def firebase_size(title: str, message: str, actions: Sequence[dict[str, object]]) -> int:
    """All is sent once for Android and once for Apple. Buttons get an id, and are JSON inside a JSON string."""
    buttons = _serialized([{"id": "0123456789", **action} for action in actions])
    alert = message.encode(errors="replace")[:_ALERT_BYTES].decode(errors="ignore")
    return _ENVELOPE + 2 * (_size(title) + _size(message) + _size(buttons)) + _size(title) + _size(alert)


def until_tomorrow(now: int) -> int:
    """The server's day begins at midnight UTC."""
    return times.DAY - now % times.DAY


def gap(limit: int, left: int, now: int, is_pressing: bool) -> int | None:
    """How long a push must wait after the one before, or None if it must wait for tomorrow.

    While plenty is left nothing waits, and the rest is spread over the day. Some is kept for the alarm, and some for
    the person's taps, which count against the same limit when phone and mailbox share an address. A third is kept
    for what is pressing, so that mail cannot crowd out a question.
    """
    for_alarm = min(until_tomorrow(now) // MOVE_EVERY, limit // 5)
    spare = left - for_alarm - limit // 12
    if not is_pressing:
        spare -= limit // 3
    if spare <= 0:
        return None
    return 0 if spare > limit // 6 else until_tomorrow(now) // spare


def new_name() -> str:
    return f"agent-mail-{secrets.token_hex(16)}"


def is_guessable(url: str) -> bool:
    rest = _FILLER.sub("", url.rpartition("/")[2].lower())
    for keys in _IN_ORDER:
        rest = re.sub("|".join(keys[place : place + 4] for place in range(len(keys) - 3)), "", rest)
    return len(rest) < _SHORTEST_NAME or len(set(rest)) < _FEWEST_DIFFERENT


def is_exposed(url: str, token: str | None) -> bool:
    """A stranger could guess the topic's name, and then read it."""
    return is_guessable(url) and (not token or ntfy.Topic(url, None).anyone_may_read())


class Push(NamedTuple):
    title: str
    message: str
    actions: Sequence[dict[str, object]] = ()
    is_urgent: bool = False

    def fits(self) -> bool:
        """Through Firebase, whole."""
        return firebase_size(self.title, self.message, self.actions) <= FIREBASE_BYTES


class PhoneLine:
    def __init__(self, url: str, token: str | None, opted_in: bool) -> None:
        self.topic = ntfy.Topic(url, token)
        is_closed = bool(token) and not self.topic.anyone_may_write()
        # A button cannot carry the token, so a closed topic needs an open one beside it to take the taps.
        self.taps_go_to = ANSWERS if is_closed and self.topic.anyone_may_write(ANSWERS) else ""
        self.suffixes = ["", ANSWERS] if self.taps_go_to else [""]
        self.blocks_taps = is_closed and not self.taps_go_to
        self.is_exposed = is_exposed(url, token)
        has_one_writer = is_closed or (opted_in and not is_guessable(url))
        self.takes_typed = has_one_writer and not self.is_exposed

    def button(self, label: str, body: str) -> dict[str, object]:
        """A tap publishes `body`, at a priority that does not ring the phone again."""
        url = self.topic.url + self.taps_go_to
        tap = {"action": "http", "url": url, "clear": True, "headers": {"Priority": "min"}}
        return {**tap, "label": label, "body": body}

    def say(self, push: Push, **more: str) -> None:
        words = {"title": push.title, "message": push.message, "actions": list(push.actions)}
        self.topic.publish({**words, "tags": [TAG], "priority": 4 if push.is_urgent else 3, **more})


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _bind(session: Session, token: str, server: str) -> None:
    with session.writing():
        channels.bind_token(session.db, _digest(token), server)
    session.rest()


def adopt_token(session: Session) -> None:
    """Phones can be older than the first token's record. It is then for the one server of theirs that asks for one."""
    with session.reading():
        phones, servers = channels.phones(session.db), channels.token_servers(session.db)
    session.rest()
    if servers or not (token := session.push_token()):
        return
    asking = set()
    for phone in phones.values():
        topic = ntfy.Topic(phone["url"], None)
        with contextlib.suppress(ntfy.NtfyError):  # One server that is down must not cut off the others.
            if not (topic.anyone_may_read() and topic.anyone_may_write()):
                asking.add(topic.server)
    if len(asking) == 1:
        _bind(session, token, asking.pop())


def set_up_token(session: Session, url: str) -> None:
    """A token that has no server yet gets this topic's, once that answers, so that a mistyped one cannot claim it."""
    if (token := session.push_token()) and token_server(session) is None:
        topic = ntfy.Topic(url, None)
        topic.anyone_may_read()
        _bind(session, token, topic.server)


def token_server(session: Session) -> str | None:
    """None if there is no token, or it has not been set up."""
    token = session.push_token()
    with session.reading():
        servers = channels.token_servers(session.db)
    session.rest()
    return servers.get(_digest(token)) if token else None


def token_for(session: Session, url: str) -> str | None:
    return session.push_token() if token_server(session) == ntfy.server_of(url) else None
