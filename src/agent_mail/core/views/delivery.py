"""The lean form of mail that `receive` and the hooks deliver. A key is there only when it says something."""

from __future__ import annotations

import json

from agent_mail.model import text, times
from agent_mail.model.steps import Step
from agent_mail.store import extras, knocks, messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.core.session import Session
    from agent_mail.core.state.inbox import Inbox
    from agent_mail.model.records import Item, Message

# Mail that has waited this long says so, since it may no longer hold.
_OLD = times.HOUR


def refs_of(message: Message) -> list[str]:
    """Another program may have stored something that is no JSON array."""
    if not message["refs"]:
        return []
    stored = str(message["refs"])
    try:
        refs = json.loads(stored)
    except (ValueError, RecursionError):
        return [stored]
    return [str(ref) for ref in refs] if isinstance(refs, list) else [stored]


def _add_kind(inbox: Inbox, item: Item, message: Message, more: extras.Extras) -> None:
    db, role = inbox.session.db, more.get("role")
    if role == "copy":
        item["type"] = "cc"
        if original := messages.header(db, message["reply_to"] or ""):
            item["to"] = original["recipient"]
    elif message["reply_to"]:
        item["reply_to"] = messages.short_id(db, str(message["reply_to"]))
    if role in ("interim", "retraction", "pause"):
        item["type"] = role
    elif message["recipient"] == "*":
        item["type"] = "broadcast"
    if not role and (choice := more.get("detail")):
        item["choice"] = int(choice)
    if replaced := more.get("replaces"):
        item["replaces"] = messages.short_id(db, replaced)


def of_message(inbox: Inbox, message: Message) -> Item:
    db, more = inbox.session.db, extras.get(inbox.session.db, message["id"])
    item: Item = {
        "id": messages.short_id(db, str(message["id"])),
        "from": message["sender"],
        "subject": message["subject"],
        "body": str(message["body"]),
    }
    if "via" in message:
        item["via"] = message["via"]
    if "meant_for" in message:
        item["meant_for"] = message["meant_for"]
    _add_kind(inbox, item, message, more)
    if refs := refs_of(message):
        item["refs"] = refs
    if (age := inbox.now - (times.parse(message["created"]) or inbox.now)) >= _OLD:
        item["age"] = times.span(age)
    if knocks.any_obligation(db) and (message["reply_to"] or more or inbox.mail.is_obligation(message["id"])):
        from agent_mail.core.views import work_items

        work_items.add_to_item(inbox, item, message, more)
    return item


def _shortened(item: Item, length: int) -> Item:
    """With every text but the body cut to `length`."""
    from agent_mail.model.obligations import TASK_FACTS

    short: dict[str, Any] = dict(item)
    for key in ("subject", "default_action", "refs", "choices", "caution", *TASK_FACTS):
        if isinstance(short.get(key), list):
            short[key] = [text.cut(each, length) for each in short[key][: max(length // 30, 1)]]
        elif isinstance(short.get(key), str):
            short[key] = text.cut(short[key], length)
    return short  # type: ignore[return-value]


def _part(session: Session, agent: str, item: Item, start: int, end: int) -> Item:
    part: Item = {**item, "body": item["body"][start:end]}
    if start:
        part["continues_at"] = start
    if end < len(item["body"]):
        part["more"] = session.word(Step("receive", agent, part=f"{item['id']}@{end}"))
    return part


def fit(session: Session, agent: str, item: Item, room: int, start: int = 0) -> tuple[Item, int | None]:
    """The item within `room` bytes, its body going on from `start`; and where it ends, if the body goes on."""
    size = len(item["body"])
    if size - start <= room and text.cost(whole := _part(session, agent, item, start, size)) <= room:
        return whole, None
    length, least_for_the_body = 1000, min(room // 4, 8 * size)
    while text.cost(_part(session, agent, item, start, start)) > room - least_for_the_body and length > 20:
        # Rare: the other keys alone leave no room. The thread shows them whole.
        length //= 2
        item = {**_shortened(item, length), "next": [session.word(Step("read", agent, thread=item["id"]))]}
    from bisect import bisect_right

    ends = range(start + 1, min(start + room, size) + 1)
    fitting = bisect_right(ends, room, key=lambda end: text.cost(_part(session, agent, item, start, end)))
    end = start + max(fitting, 1)  # A part is never empty.
    return _part(session, agent, item, start, end), end if end < size else None
