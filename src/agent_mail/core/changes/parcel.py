"""One delivery: the most pressing mail that fits a tool's output, chosen and leased."""

from __future__ import annotations

from agent_mail.core.changes.leases import lease
from agent_mail.core.state import visibility
from agent_mail.core.views import delivery as items
from agent_mail.model import limits, text
from agent_mail.model.steps import Step
from agent_mail.store import agents, knocks, messages, parts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.state.inbox import Inbox
    from agent_mail.core.state.obligations import Knock
    from agent_mail.model.records import Delivery, Item
    from agent_mail.store.leases import Claim

# More than the smallest items that one delivery can hold.
_MOST = 200
# Less room than this is not worth a part of a long body.
_SMALLEST_PART = 1000


def _pressing(inbox: Inbox) -> list[int]:
    """Answers to the agent's open questions and questions to it, worst first."""
    mail, db = inbox.mail, inbox.session.db
    if not knocks.may_have_any(db, inbox.agent):
        return []
    ranked = []
    asked = mail.questions(_MOST)
    for rowid, envelope in zip(asked, messages.envelopes(db, asked), strict=True):
        if own := inbox.obligations.get(envelope["id"]):
            ranked.append((limits.BLOCKS.index(own.obligation.blocks), rowid))
    replies = mail.replies(5 * _MOST)
    for rowid, envelope in zip(replies, messages.envelopes(db, replies), strict=True):
        if question := inbox.obligations.own_question_answered(inbox.agent, envelope["id"], envelope["sender"]):
            ranked.append((limits.BLOCKS.index(question.blocks), rowid))
    return [rowid for _, rowid in sorted(ranked)]


class Parcel:
    """The rest of a long body comes last, so that it never keeps other mail waiting."""

    def __init__(self, inbox: Inbox, budget: int) -> None:
        self._inbox = inbox
        self._again = inbox.session.word(Step("receive", inbox.agent))
        self._begun = parts.begun(inbox.session.db, inbox.agent)
        self._rests: list[int] = []
        self._is_full = False
        self.room = budget - text.cost({"mail": [], "remaining": 10**9, "held": 10**6, "next": [self._again]})
        self.items: list[Item] = []
        self.claims: dict[str, Claim] = {}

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
        item, seen_to = items.of_message(inbox, message), None
        if start or not self.items:
            item, seen_to = items.fit(inbox.session, inbox.agent, item, self.room, min(start, len(item["body"])))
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


def choose(
    inbox: Inbox, budget: int, unasked: bool = False, with_rests: bool = True
) -> tuple[Delivery, list[Claim], list[Knock]]:
    """The delivery, with the mail and the knocks that are in it.

    What comes `unasked`, by a hook or a wait, brings a paused agent nothing but a person's mail.
    """
    parcel, due, unread = Parcel(inbox, budget), inbox.merged_knocks(), inbox.unread()
    takes_all = not (unasked and inbox.is_paused)
    parcel.add_mail(inbox.from_people(_MOST) if unread else [])
    if unread and takes_all:
        parcel.add_mail(_pressing(inbox))
    is_listed = True
    # A question that is delivered now needs no knock beside it.
    if to_list := [knock for knock in due if knock.obligation.id not in parcel.claims]:
        from agent_mail.core.views.knocks import as_item

        is_listed = parcel.add(as_item(inbox, to_list, parcel.room))
    if takes_all:
        parcel.add_mail(inbox.mail.select("unread", False, _MOST))
        parcel.add_mail(inbox.mail.select("unread", True, _MOST))
    if with_rests:
        parcel.add_rests()
    delivery = _wrap(inbox, parcel, max(unread - len(parcel.claims), 0) + (0 if is_listed else 1))
    if inbox.knocks and not due:
        delivery["held"] = len(inbox.knocks)
    return delivery, list(parcel.claims.values()), due if is_listed else []


def deliver(inbox: Inbox, budget: int, unasked: bool = False, with_rests: bool = True) -> tuple[Delivery, str | None]:
    """Choose and lease, inside the caller's write transaction. Returns the delivery and the lease's holder."""
    delivery, claims, due = choose(inbox, budget, unasked, with_rests)
    if not delivery["mail"]:
        return delivery, None
    agents.update(inbox.session.db, inbox.agent, receives=1)
    return delivery, lease(inbox, claims, due, merged=True)


def _wrap(inbox: Inbox, parcel: Parcel, remaining: int) -> Delivery:
    delivery: Delivery = {"mail": parcel.items, "remaining": remaining}
    if inbox.is_paused:
        delivery["paused"] = True
    elif remaining:
        delivery["next"] = [inbox.session.word(Step("receive", inbox.agent))]
    return delivery
