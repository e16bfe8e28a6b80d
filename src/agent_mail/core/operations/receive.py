"""`receive`: the most pressing mail that fits one tool output, in its lean form."""

from __future__ import annotations

from agent_mail.core.changes import leases, parcel
from agent_mail.core.changes.record import note_empty_look
from agent_mail.core.state import onlooker, visibility
from agent_mail.core.state.inbox import Inbox
from agent_mail.core.views import delivery as items
from agent_mail.model import limits, text
from agent_mail.model.errors import MailError
from agent_mail.model.steps import Step
from agent_mail.model.text import counted
from agent_mail.store import agents, messages, parts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.model.records import Delivery, Handover, Item, Message, Notice


def _long_message(session: Session, agent: str, given: str, start: int, now: int) -> Message:
    rowid = messages.rowid_of(session.db, visibility.find(session, given, now)["id"])
    if rowid is None:
        raise messages.not_found(given)
    message = visibility.load(session, agent, rowid, now)
    if "retracted" in message:
        raise MailError("resolved", f"{given} was retracted by {message['sender']}. Do not act on it.")
    if start >= (size := len(str(message["body"]))):
        raise MailError("invalid_value", f"{given} has only {counted(size, 'character')}. Run its `more` as printed.")
    return message


def _part(session: Session, agent: str, part: str, budget: int, marks: bool) -> Handover:
    given, _, offset = part.partition("@")
    start, holder = int(offset), None
    with session.writing() as now:
        message = _long_message(session, agent, given, start, now)
        if marks:
            leases.acted_on(session, agent, message["id"], now)  # It has this command from the part before.
        short_id = messages.short_id(session.db, message["id"])
        item: Item = {"id": short_id, "from": message["sender"], "subject": message["subject"], "body": message["body"]}
        if "via" in message:
            item["via"] = message["via"]
        inbox = Inbox(session, agent, now, with_knocks=False)
        item, seen_to = items.fit(session, agent, item, parcel.Parcel(inbox, budget).room, start)
        if marks and start <= parts.begun(session.db, agent).get(message["id"], -1):
            holder = leases.lease(inbox, [{"item": message["id"], "seen_to": seen_to}], [])
        delivery: Delivery = {"mail": [item], "remaining": Inbox(session, agent, now, with_knocks=False).unread()}
    if marks and delivery["remaining"] and "more" not in item:
        delivery["next"] = [session.word(Step("receive", agent))]
    return {"result": delivery, "holder": holder}


def _wait(session: Session, agent: str, seconds: float, budget: int) -> Handover:
    from agent_mail.core.changes.watch import Watch

    def look(inbox: Inbox) -> bool:
        return bool(inbox.loud() or inbox.merged_knocks())

    def settle(inbox: Inbox, found: bool) -> Handover:
        agents.update(session.db, agent, receives=1)
        if found:
            delivery, holder = parcel.deliver(inbox, budget, unasked=True)
            return {"result": delivery, "holder": holder}
        delivery = {"mail": [], "remaining": inbox.unread(), "next": [session.word(Step("receive", agent, wait=True))]}
        if inbox.is_paused:
            delivery["paused"] = True
        return {"result": delivery, "holder": None}

    return Watch(session, agent).run(look, seconds, settle)


def _look_on(session: Session, agent: str, caution: str, budget: int) -> Handover:
    """It never waits, since a watch under that name would pass for its reader's."""
    notice: Notice = {"code": "not_your_mail", "message": caution}
    with session.reading() as now:
        delivery, _, _ = parcel.choose(Inbox(session, agent, now), budget - text.cost({"notices": [notice]}))
    delivery.pop("next", None)  # The same command would only show the same mail.
    return {"result": {**delivery, "notices": [notice]}, "holder": None}


def receive(
    session: Session,
    *,
    agent: str,
    wait: bool = False,
    timeout: float = limits.WAIT_SECONDS,
    part: str | None = None,
    budget: int = limits.DELIVERY_BYTES,
) -> Handover:
    limits.exclusive(wait=wait, part=part)
    caution = onlooker.caution(session, agent)
    if part:
        return _part(session, agent, part, budget, marks=not caution)
    if caution:
        return _look_on(session, agent, caution, budget)
    if wait:
        return _wait(session, agent, timeout, budget)
    with session.reading() as now:  # An empty inbox never waits for the write lock.
        has_mail = Inbox(session, agent, now, with_knocks=False).unread()  # Knocks cost more to find.
        is_empty = not (has_mail or Inbox(session, agent, now).knocks)
    if is_empty:
        note_empty_look(session, agent, receives=True)
        return {"result": {"mail": [], "remaining": 0}, "holder": None}
    with session.writing() as now:
        delivery, holder = parcel.deliver(Inbox(session, agent, now), budget)
    return {"result": delivery, "holder": holder}
