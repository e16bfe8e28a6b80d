"""One delivery: the most pressing mail that fits a tool's output, in its lean form, chosen and leased."""

from __future__ import annotations

from agent_mail.base import limits, text, times
from agent_mail.base.arguments import TASK_FACTS
from agent_mail.base.session import Session, Step
from agent_mail.mail import leases, messages, visibility
from agent_mail.team import agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.base.records import Delivery, Item, Message
    from agent_mail.mail.leases import Leased
    from agent_mail.mail.waiting import Inbox
    from agent_mail.work.ladder import Knock


# Mail that has waited this long says so, since it may no longer hold.
_OLD = times.HOUR
# More than the smallest items that one delivery can hold.
_MOST = 200
# Less room than this is not worth a part of a long body.
_SMALLEST_PART = 1000


def _add_type(item: Item, message: Message, more: messages.Extras) -> None:
    role = more.get("role")
    if more.get("detail") == messages.NOTICE:
        item["type"] = "closed" if message["subject"].startswith(messages.CLOSED) else "notice"
    elif role in ("interim", "retraction", "pause"):
        item["type"] = role
    elif role == "copy":
        item["type"] = "cc"
    elif message["recipient"] == "*":
        item["type"] = "broadcast"


def _add_kind(inbox: Inbox, item: Item, message: Message, more: messages.Extras) -> None:
    db, role = inbox.session.db, more.get("role")
    if role == "copy":
        if original := messages.header(db, message["reply_to"] or ""):
            item["to"] = original["recipient"]
    elif message["reply_to"]:
        item["reply_to"] = messages.short_id(db, str(message["reply_to"]))
    _add_type(item, message, more)
    if not role and (choice := more.get("detail")):
        item["choice"] = int(choice)
    if replaced := more.get("replaces"):
        item["replaces"] = messages.short_id(db, replaced)


def plain_item(session: Session, message: Message) -> Item:
    """What every part of a long body repeats."""
    short_id, body = messages.short_id(session.db, str(message["id"])), str(message["body"])
    item: Item = {
        "id": short_id,
        "from": message["sender"],
        "subject": message["subject"],
        "body": body,
    }
    if "via" in message:
        item["via"] = message["via"]
    return item


def of_message(inbox: Inbox, message: Message) -> Item:
    db = inbox.session.db
    item, more = plain_item(inbox.session, message), messages.extras(db, message["id"])
    if "meant_for" in message:
        item["meant_for"] = message["meant_for"]
    _add_kind(inbox, item, message, more)
    if refs := messages.refs_of(message):
        item["refs"] = refs
    if (age := inbox.now - (times.parse(message["created"]) or inbox.now)) >= _OLD:
        item["age"] = times.span(age)
    if leases.any_obligation(db) and (message["reply_to"] or more or inbox.mail.is_obligation(message["id"])):
        from agent_mail.inbox import work_items

        work_items.add_to_item(inbox, item, message, more)
    return item


def _shortened(item: Item, length: int) -> Item:
    """With every text but the body cut to `length`."""
    short: dict[str, Any] = dict(item)
    for key in ("subject", "default_action", "refs", "choices", "caution", *TASK_FACTS):
        if isinstance(short.get(key), list):
            short[key] = [text.cut(each, length) for each in short[key][: max(length // 30, 1)]]
        elif isinstance(short.get(key), str):
            short[key] = text.cut(short[key], length)
    if "files" in short.get("result", {}):
        files = short["result"]["files"]
        short["result"] = {"files_total": len(files), **short["result"], "files": files[: max(length // 200, 1)]}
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


def _pressing(inbox: Inbox) -> list[int]:
    """Answers to the agent's open questions and questions to it, worst first."""
    mail, db = inbox.mail, inbox.session.db
    if not agents.may_have_knocks(db, inbox.agent):
        return []
    ranked = []
    asked = mail.questions(_MOST)
    for rowid, envelope in zip(asked, messages.envelopes(db, asked), strict=True):
        if own := inbox.obligations.get(envelope["id"]):
            ranked.append((limits.BLOCKS.index(own.obligation.blocks), rowid))
    answers = []
    for rowid in mail.replies(5 * _MOST):
        (envelope,) = messages.envelopes(db, [rowid])
        if question := inbox.obligations.own_question_answered(inbox.agent, envelope["id"], envelope["sender"]):
            answers.append((limits.BLOCKS.index(question.blocks), rowid))
        if len(answers) == _MOST:
            break
    return [rowid for _, rowid in sorted(ranked + answers)]


class Packer:
    """The rest of a long body comes last, so that it never keeps other mail waiting."""

    def __init__(self, inbox: Inbox, budget: int) -> None:
        self._inbox = inbox
        self._again = inbox.session.word(Step("receive", inbox.agent))
        self._begun = leases.parts_begun(inbox.session.db, inbox.agent)
        self._rests: list[int] = []
        self._is_full = False
        self.room = budget - text.cost({"mail": [], "remaining": 10**9, "held": 10**6, "next": [self._again]})
        self.items: list[Item] = []
        self.claims: dict[str, Leased] = {}

    def add(self, item: Item) -> bool:
        if self.items and (len(item["body"]) > self.room or text.cost(item) > self.room):
            self._is_full = True
        if not self._is_full:
            self.items.append(item)
            self.room -= text.cost(item)
        return not self._is_full

    def _add_message(self, rowid: int, may_continue: bool) -> None:
        inbox = self._inbox
        message = visibility.load(inbox.session, inbox.agent, rowid, inbox.now)
        start = self._begun.get(message["id"], 0)
        if message["id"] in self.claims:
            return
        if start and not may_continue:
            self._rests.append(rowid)
            return
        item, seen_to = of_message(inbox, message), None
        if start or not self.items:
            item, seen_to = fit(inbox.session, inbox.agent, item, self.room, min(start, len(item["body"])))
        if self.add(item):
            self.claims[message["id"]] = {"item": message["id"], "seen_to": seen_to}

    def add_mail(self, rowids: list[int]) -> None:
        for rowid in rowids:
            if not self._is_full:
                self._add_message(rowid, may_continue=False)

    def add_rests(self) -> None:
        for rowid in self._rests:
            if not self._is_full and (self.room >= _SMALLEST_PART or not self.items):
                self._add_message(rowid, may_continue=True)

    def delivery(self, remaining: int) -> Delivery:
        delivery: Delivery = {"mail": self.items, "remaining": remaining}
        if self._inbox.is_paused:
            delivery["paused"] = True
        elif remaining:
            delivery["next"] = [self._again]
        return delivery


def choose(
    inbox: Inbox, budget: int, unasked: bool = False, with_rests: bool = True
) -> tuple[Delivery, list[Leased], list[Knock]]:
    """The delivery, with the mail and the knocks that are in it.

    What comes `unasked`, by a hook or a wait, brings a paused agent nothing but a person's mail.
    """
    packer, due, unread = Packer(inbox, budget), inbox.merged_knocks(), inbox.unread()
    takes_all = not (unasked and inbox.is_paused)
    packer.add_mail(inbox.from_people(_MOST) if unread else [])
    if unread and takes_all:
        packer.add_mail(_pressing(inbox))
    is_listed = True
    # A question that is delivered now needs no knock beside it.
    if to_list := [knock for knock in due if knock.obligation.id not in packer.claims]:
        from agent_mail.inbox.knocks import as_item

        is_listed = packer.add(as_item(inbox, to_list, packer.room))
    if takes_all:
        packer.add_mail(inbox.mail.select("unread", False, _MOST))
        packer.add_mail(inbox.mail.select("unread", True, _MOST))
    if with_rests:
        packer.add_rests()
    delivery = packer.delivery(max(unread - len(packer.claims), 0) + (0 if is_listed else 1))
    if inbox.knocks and not due:
        delivery["held"] = len(inbox.knocks)
    return delivery, list(packer.claims.values()), due if is_listed else []


def deliver(inbox: Inbox, budget: int, unasked: bool = False, with_rests: bool = True) -> tuple[Delivery, str | None]:
    """Choose and lease, inside the caller's write transaction. Returns the delivery and the lease's holder."""
    delivery, claims, due = choose(inbox, budget, unasked, with_rests)
    if not delivery["mail"]:
        return delivery, None
    agents.update(inbox.session.db, inbox.agent, receives=1)
    return delivery, leases.lease(inbox, claims, due, merged=True)
