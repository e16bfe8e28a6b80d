from __future__ import annotations

from argparse import Namespace

from agent_mail import output
from agent_mail.mailbox import Mailbox
from agent_mail.store import messages
from agent_mail.store.search import fold, search

_EXCERPT = 200


def _excerpt(body: str, words: list[str]) -> str:
    """The part around the first match."""
    if len(body) <= _EXCERPT:
        return body
    folded = fold(body)
    match = min((place for place in map(folded.find, words) if place >= 0), default=0)
    # Folding can change a text's length, so the place is carried back by bisection.
    low, high = 0, len(body)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if len(fold(body[:middle])) < match else (low, middle)
    start = max(min(low - _EXCERPT // 4, len(body) - _EXCERPT), 0)
    return "…" * bool(start) + output.cut(body[start:], _EXCERPT)


def run(args: Namespace) -> None:
    words = fold(" ".join(args.text)).split()
    with Mailbox() as box, box.db.reading():
        found = messages.load(box.db, "", search(box.db, words, args.sender, args.to, args.since, args.limit))
    if "body" not in (args.fields or ()):
        for message in found:
            message["body"] = _excerpt(str(message["body"]), words)
    output.emit(output.pick(found, args.fields))
