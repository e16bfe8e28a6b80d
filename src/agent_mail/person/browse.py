"""Paging through all mail, searching it, and trying out whom a message would reach."""

from __future__ import annotations

import heapq
import re
from collections.abc import Generator
from contextlib import closing

from agent_mail.base import arguments, limits, names
from agent_mail.base.operation import Arg, operation
from agent_mail.base.session import Session
from agent_mail.mail import notices, search
from agent_mail.mail.outgoing import Draft
from agent_mail.mail.search import excerpt
from agent_mail.mail.waiting import EVERYTHING
from agent_mail.person import queries
from agent_mail.person.records import Audience, MailPage, SentMessage
from agent_mail.person.thread import as_sent
from agent_mail.team import agents
from agent_mail.team.events import Act

_PAGE = 50
# Keyboards that curl quotation marks do so unasked.
_TERM = re.compile(r'["“”„]([^"“”„]*)["“”„]?|([^\s"“”„]+)')
# Newest first: a message's rowid and id, and the note on it if that is what matched.
_Candidates = Generator[tuple[int, str, str | None], None, None]


def terms_of(words: str) -> list[str]:
    """Folded words, and the phrases that were in quotation marks."""
    found = (" ".join((phrase or word).split()) for phrase, word in _TERM.findall(search.fold(words)))
    return [term for term in found if term]


def _matches(session: Session, terms: list[str], party: str | None, before: int) -> _Candidates:
    noted = [
        (rowid, message_id, note)
        for rowid, message_id, note in queries.notes(session.db)
        if rowid < before and search.holds(str(note), terms)
    ]
    with closing(search.matching(session.db, terms, before=before, party=party)) as rows:
        written = ((row["rowid"], row["id"], None) for row in rows)
        yield from heapq.merge(noted, written, key=lambda match: match[0], reverse=True)


def _all_mail(session: Session, party: str | None, before: int) -> _Candidates:
    parties = agents.matching(session.db, party) if party else None
    with closing(queries.newest_first(session.db, parties, before)) as rows:
        for rowid, message_id in rows:
            yield rowid, message_id, None


def _concerns(message: SentMessage, agent: str | None, project: str | None) -> bool:
    parties = [str(name) for name in (message["sender"], *message["recipients"])]
    return (agent is None or agent in parties) and (project is None or project in map(names.project_of, parties))


@operation(
    arguments.AGENT,
    arguments.PROJECT,
    Arg("words", limits.line),
    Arg("before", limits.count),
    retry="safe",
    callers=("page",),
    pace="slow",
)
def mail(
    session: Session, *, words: str = "", agent: str | None = None, project: str | None = None, before: int = EVERYTHING
) -> MailPage:
    db, terms = session.db, terms_of(words)
    party = f"{project}:*" if project and not agent else agent
    candidates = _matches(session, terms, party, before) if terms else _all_mail(session, party, before)
    with session.reading() as now, closing(candidates):
        page: dict[str, SentMessage] = {}
        for rowid, message_id, note in candidates:
            first = queries.first_copy(db, message_id)
            if first in page or not _concerns(message := as_sent(session, first, now), agent, project):
                continue
            if len(page) == _PAGE:
                return {"mail": list(page.values()), "before": rowid + 1}
            message["body"] = excerpt(str(message["body"]), terms)
            if note:
                message["note"] = note
            page[first] = message
        return {"mail": list(page.values())}


@operation(arguments.AGENT, Arg("to", limits.addressed), retry="safe", callers=("page",))
def audience(session: Session, *, agent: str, to: list[str]) -> Audience:
    """Whom mail to these names would reach, and what its receipt would warn of. Nothing is stored."""
    limits.require_audience(to)
    with session.reading() as now:
        draft = Draft(Act(session, now, agent), "")
        recipients, _ = draft.address(to, None)
        is_warned = any(fact["code"] == "unknown_recipient" for fact in draft.notices)
        # A receipt is silent about a new name that is like no other, since an agent may mean it. A person seldom does.
        new = [name for name in recipients if name != "*" and not agents.get(session.db, name).get("active")]
        if new and not is_warned:
            message = f"Never seen in this mailbox: {notices.some(new)}. The mail would wait until one starts."
            draft.notices.append(notices.notice("unknown_recipient", message))
        return {"recipients": recipients, "notices": draft.notices}
