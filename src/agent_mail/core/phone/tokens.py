"""Which server the ntfy token is for. The mailbox keeps a digest of each token, and never the token."""

from __future__ import annotations

import contextlib
import hashlib

from agent_mail.core.session import Session
from agent_mail.store import alerts
from agent_mail.system import ntfy


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _bind(session: Session, token: str, server: str) -> None:
    with session.writing():
        alerts.bind_token(session.db, _digest(token), server)
    session.rest()


def adopt(session: Session) -> None:
    """Phones can be older than the first token's record. It is then for the one server of theirs that asks for one."""
    with session.reading():
        phones, servers = alerts.phones(session.db), alerts.token_servers(session.db)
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


def set_up(session: Session, url: str) -> None:
    """A token that has no server yet gets this topic's, once that answers, so that a mistyped one cannot claim it."""
    if (token := session.push_token()) and server(session) is None:
        topic = ntfy.Topic(url, None)
        topic.anyone_may_read()
        _bind(session, token, topic.server)


def server(session: Session) -> str | None:
    """None if there is no token, or it has not been set up."""
    token = session.push_token()
    with session.reading():
        servers = alerts.token_servers(session.db)
    session.rest()
    return servers.get(_digest(token)) if token else None


def for_topic(session: Session, url: str) -> str | None:
    return session.push_token() if server(session) == ntfy.server_of(url) else None
