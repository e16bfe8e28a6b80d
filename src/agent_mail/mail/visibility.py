"""The one filter on mail that leaves the store. Only `serve --allow` limits a caller.

A limited key sees what its names sent or were sent, and the text of a question or task that they hold. It does not
see what others say to each other under that.
"""

from __future__ import annotations

from agent_mail.base import names
from agent_mail.mail import messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agent_mail.base.records import Message
    from agent_mail.base.session import Session
    from agent_mail.work.ladder import Climb
    from agent_mail.work.obligations import Task


def sees_obligation(session: Session, climb: Climb) -> bool:
    if session.allowed is None:
        return True
    from agent_mail.work.obligations import Task

    obligation = climb.obligation
    parties = [*climb.askers(), obligation.recipient, *climb.holders]
    if isinstance(obligation, Task):
        if obligation.is_pool and names.project_of(obligation.assignee) in map(names.project_of, session.allowed):
            return True
        parties.append(obligation.assignee)
    return session.is_party(*parties)


def sees(session: Session, message: messages.Header | Message, now: int) -> bool:
    if session.is_party(message["sender"], message["recipient"]):
        return True
    from agent_mail.work.open_work import OpenWork

    climb = OpenWork(session, now).get(message["id"])
    return climb is not None and climb.obligation.id == message["id"] and sees_obligation(session, climb)


def may_pass_on(task: Task, parties: Sequence[str | None]) -> bool:
    """Whether words between these parties may follow a link that leads to the task.

    A limited key that has made such a link must not get through it what it could not have read itself.
    """
    return not task.key_names or any(party and names.matches(party, task.key_names) for party in parties)


def find(session: Session, given: str, now: int) -> messages.Header:
    message = messages.find(session.db, given)
    if not sees(session, message, now):
        raise messages.not_found(given)
    return message


def load(session: Session, agent: str, rowid: int, now: int) -> Message:
    """The message with its body, as `agent` sees it."""
    message = messages.load(session.db, agent, rowid)
    if not sees(session, message, now):
        raise messages.not_found(message["id"])
    return message


def visible(session: Session, rowids: list[int], now: int) -> list[int]:
    if session.allowed is None:
        return rowids
    ids = (envelope["id"] for envelope in messages.envelopes(session.db, rowids))
    headers = (messages.find(session.db, each) for each in ids)
    return [rowid for rowid, header in zip(rowids, headers, strict=True) if sees(session, header, now)]
