"""`search`: finding messages by their words. It scans, since an index of words would tax every send."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left
from collections.abc import Generator
from contextlib import closing
from itertools import islice
from sqlite3 import Row

from agent_mail.base import arguments, limits, times
from agent_mail.base.db import Database
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.records import Message
from agent_mail.base.session import Session
from agent_mail.base.text import cut
from agent_mail.mail import visibility

_CONDITIONS = {
    "sender": "sender = :sender",
    "recipient": "recipient = :recipient",
    "since": "julianday(created) >= :since",
    "before": "rowid < :before",
    # LIKE ignores case in ASCII alone, so it may rule out only rows that are all ASCII.
    "word": """(length(body) < length(CAST(body AS BLOB)) OR length(subject) < length(CAST(subject AS BLOB))
        OR body LIKE :word ESCAPE '\\' OR subject LIKE :word ESCAPE '\\')""",
}
_EXCERPT = 200


def fold(text: str) -> str:
    """The form in which case, and the way an accent was typed, no longer differ."""
    if text.isascii():
        return text.lower()
    # Turkish dotted and dotless i fold apart from their capitals, so all four count as one.
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i").replace("\u0131", "i"))


def _pattern(word: str) -> str:
    return "%" + word.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_") + "%"


def holds(text: str, terms: list[str]) -> bool:
    """Whether the text has every one of the folded words and phrases. A phrase may run over a line break."""
    folded = fold(text)
    if any(" " in term for term in terms):
        folded = " ".join(folded.split())
    return all(term in folded for term in terms)


def matching(
    db: Database,
    terms: list[str],
    sender: str | None = None,
    recipient: str | None = None,
    since: int | None = None,
    before: int | None = None,
) -> Generator[Row, None, None]:
    """The rowid, id, sender and recipient of each message that holds the terms, newest first."""
    words = " ".join(terms).split()
    parameters = {
        "sender": sender,
        "recipient": recipient,
        "since": None if since is None else since / 86400e6 + 2440587.5,
        "before": before,
        "word": _pattern(max(words, key=len)) if words else None,
    }
    conditions = [condition for name, condition in _CONDITIONS.items() if parameters[name] is not None]
    sql = f"""SELECT rowid, id, sender, recipient, subject || char(10) || body AS text FROM messages
        WHERE {" AND ".join(conditions) or "true"} ORDER BY rowid DESC"""
    with closing(db.execute(sql, parameters)) as rows:
        for row in rows:
            if holds(row["text"], terms):
                yield row


def excerpt(body: str, words: list[str]) -> str:
    """The part around the first match."""
    if len(body) <= _EXCERPT:
        return body
    folded = fold(body)
    match = min((place for place in map(folded.find, words) if place >= 0), default=0)
    # Folding can change a text's length, so the place is carried back to the body.
    place = bisect_left(range(len(body)), match, key=lambda end: len(fold(body[:end])))
    start = max(min(place - _EXCERPT // 4, len(body) - _EXCERPT), 0)
    part = cut(body[start:], _EXCERPT)
    return f"…{part}" if start else part


@operation(
    Arg(
        "text",
        limits.Each(limits.line, 1000),
        "words",
        "Words that must all occur, in any case, in the subject or body.",
        dest="words",
    ),
    Arg("--from", limits.identity, "only this sender", dest="sender"),
    Arg("--to", limits.recipient, "only this recipient"),
    Arg(
        "--since", limits.since, "date, or 2h, 3d", "Only mail since a date, an ISO time, or an age in s, m, h, d or w."
    ),
    arguments.limit(20),
    arguments.fields(f"{arguments.MESSAGE} via meant_for"),
    Arg("whole", limits.switch),
    retry="safe",
    callers=("key", "model", "page"),
    pace="slow",
    manual=Manual(
        "Array of matching mail, newest first.",
        "Marks nothing. Long bodies are cut to an excerpt unless --fields names body. "
        "`--from` yourself is your sent folder.",
        arguments.MESSAGE,
        ("search paging", "search --from web:lead --since 2h"),
        sometimes={
            "via": "The agent that wrote it under a person's name.",
            "meant_for": "To whom it was written, if another has inherited it.",
        },
    ),
)
def search(
    session: Session,
    *words: str,
    sender: str | None = None,
    to: str | None = None,
    since: str | None = None,
    limit: int = 20,
    whole: bool = False,
) -> list[Message]:
    folded = fold(" ".join(words)).split()
    with session.reading() as now:
        start = times.since(since, now) if since else None
        with closing(matching(session.db, folded, sender, to, start)) as matches:
            seen = (row["rowid"] for row in matches if session.is_party(row["sender"], row["recipient"]))
            found = [visibility.load(session, "", rowid, now) for rowid in islice(seen, limit)]
    if not whole:
        for message in found:
            message["body"] = excerpt(str(message["body"]), folded)
    return found
