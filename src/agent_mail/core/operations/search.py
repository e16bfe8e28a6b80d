"""`search`."""

from __future__ import annotations

from bisect import bisect_left
from contextlib import closing
from itertools import islice

from agent_mail import arguments
from agent_mail.core.state import visibility
from agent_mail.model import limits, times
from agent_mail.model.text import cut
from agent_mail.operation import Arg, Manual, operation
from agent_mail.store import search as scan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.model.records import Message

_EXCERPT = 200


def excerpt(body: str, words: list[str]) -> str:
    """The part around the first match."""
    if len(body) <= _EXCERPT:
        return body
    folded = scan.fold(body)
    match = min((place for place in map(folded.find, words) if place >= 0), default=0)
    # Folding can change a text's length, so the place is carried back to the body.
    place = bisect_left(range(len(body)), match, key=lambda end: len(scan.fold(body[:end])))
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
    folded = scan.fold(" ".join(words)).split()
    with session.reading() as now:
        start = times.since(since, now) if since else None
        with closing(scan.matching(session.db, folded, sender, to, start)) as matches:
            seen = (row["rowid"] for row in matches if session.is_party(row["sender"], row["recipient"]))
            found = [visibility.load(session, "", rowid, now) for rowid in islice(seen, limit)]
    if not whole:
        for message in found:
            message["body"] = excerpt(str(message["body"]), folded)
    return found
