"""`read`: whole messages, oldest first."""

from __future__ import annotations

from agent_mail.base import arguments, limits, text
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.session import Session, Step
from agent_mail.mail import leases, messages, visibility
from agent_mail.mail.waiting import EVERYTHING, Inbox
from agent_mail.team import agents, states

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Handover, Message, Notice, ReadEnvelope
    from agent_mail.mail.leases import Leased
    from agent_mail.mail.waiting import Kind
    from agent_mail.work.ladder import Knock

_USUAL_LIMIT = 20


class _Batch:
    """What one read shows. With a `budget` it ends at the last whole row that fits, and knocks get half at most."""

    def __init__(self, inbox: Inbox, due: list[Knock], rowids: list[int], budget: int | None) -> None:
        self.inbox = inbox
        self.knocks: list[Knock] = []
        self.mail: list[Message] = []
        self.rows: list[Message] = []
        self._spent = 0
        if due:
            self._add_knocks(due, budget // 2 if budget and rowids else budget)
        if rowids:
            self._add_mail(rowids, budget)

    def _add_knocks(self, due: list[Knock], budget: int | None) -> None:
        from agent_mail.inbox.knocks import as_message

        for knock in due:
            if not self._add(as_message(self.inbox.session, self.inbox.obligations, knock), budget):
                return
            self.knocks.append(knock)

    def _add_mail(self, rowids: list[int], budget: int | None) -> None:
        inbox, session = self.inbox, self.inbox.session
        db = session.db
        has_work = leases.any_obligation(db)
        awaits_any = has_work and agents.may_have_knocks(db, inbox.agent)
        for rowid in rowids:
            message = visibility.load(session, inbox.agent, rowid, inbox.now)
            own_id = message["id"]
            if has_work and (message["reply_to"] or inbox.mail.is_obligation(own_id) or messages.extras(db, own_id)):
                from agent_mail.inbox.work_items import add_to_message

                add_to_message(inbox, message, may_be_answer=awaits_any and bool(message["reply_to"]))
            if not self._add(message, budget):
                return
            self.mail.append(message)

    def _add(self, row: Message, budget: int | None) -> bool:
        size = text.size([row]) if budget else 0
        if budget and self.rows and self._spent + size > budget:
            return False
        self._spent += size
        self.rows.append(row)
        return True

    def add_caution(self, caution: Notice | None) -> None:
        if caution:
            for row in self.rows:
                row["caution"] = [caution["message"], *row.get("caution", [])]

    def claims(self, marks: bool, ack: bool) -> list[Leased]:
        changed = [each for each in self.mail if (marks and not each["read_at"]) or (ack and not each["acked_at"])]
        return [{"item": each["id"], "ack": ack} for each in changed]


def _thread(inbox: Inbox, given: str, sender: str | None, limit: int, newest: bool) -> _Batch:
    session = inbox.session
    message_id = messages.whole_id(session.db, given)
    rowids = visibility.visible(session, messages.thread(session.db, message_id, inbox.agent), inbox.now)
    if not rowids:
        visibility.find(session, message_id, inbox.now)
    if sender:
        rows = zip(rowids, messages.envelopes(session.db, rowids), strict=True)
        rowids = [rowid for rowid, envelope in rows if envelope["sender"] == sender]
    return _Batch(inbox, [], rowids[-limit:] if newest else rowids[:limit], None)


def _inbox(inbox: Inbox, kind: Kind, limit: int, newest: bool, budget: int | None) -> _Batch:
    due, rowids = inbox.share(limit, kind, newest)
    batch = _Batch(inbox, due, rowids, budget)
    if len(batch.mail) == len(rowids):
        return batch
    if newest:
        return _Batch(inbox, due, rowids[::-1], budget)
    if kind == "unread":  # Under a budget, a person's mail must not wait behind a page of other mail.
        people = inbox.from_people(limit)
        return _Batch(inbox, due, sorted(rowids, key=lambda rowid: rowid not in people), budget)
    return batch


def _envelope(batch: _Batch, offers_ack: bool, is_own: bool) -> ReadEnvelope:
    session, agent, now = batch.inbox.session, batch.inbox.agent, batch.inbox.now
    inbox = Inbox(session, agent, now)  # This read's own leases are stored by now, so they are not counted.
    remaining, steps = inbox.count(), []
    if remaining:
        steps.append(Step("read", agent, envelope=True))
    addressed = [each for each in batch.mail if each["sender"] != agent and each["recipient"] in (agent, "*")]
    if offers_ack and (to_ack := [each["id"] for each in addressed if not each["acked_at"]]):
        steps.append(Step("ack", agent, *to_ack))
    owes, _ = inbox.obligations.owed_and_awaited(agent)
    if owes:
        steps.append(Step("open", agent))
    if states.has_gone_deaf(session, agent, now):
        steps.append(Step("watch", agent))
    return {
        "agent": agent,
        "messages": batch.rows,
        "count": len(batch.rows),
        "remaining": remaining,
        "reachable": session.watches(agent, now).state == "armed" or states.hook_watches(session, agent),
        "next": [session.word(step) for step in steps] if is_own else [],
    }


@operation(
    arguments.YOU,
    Arg("--all", limits.switch, "include read mail"),
    Arg(
        "--unacked",
        limits.switch,
        "read, not acked",
        "What you have read and not acked: the way back after lost output.",
    ),
    Arg("--newest", limits.switch, "from the recent end", "Takes the limit from the recent end."),
    Arg("--from", limits.identity, "only this sender", is_filter=True, dest="sender"),
    Arg(
        "--thread",
        limits.message_id,
        "ID; marks nothing",
        "The whole thread, from the id of any of its messages. Marks nothing.",
    ),
    arguments.limit(20, "A thread is cut only by a limit that you give."),
    Arg("--no-mark-read", limits.switch, "change nothing", sets=False, dest="mark_read"),
    Arg("--ack", limits.switch, "also ack it"),
    Arg(
        "--envelope",
        limits.switch,
        "add remaining, next",
        "Prints an object: agent, messages, count, remaining, reachable, next.",
    ),
    arguments.fields(
        f"{arguments.MESSAGE} obligation next retracted via meant_for caution {' '.join(arguments.TASK_FACTS)}"
    ),
    Arg("budget", limits.count),
    retry="leased",
    callers=("key", "model", "page"),
    exclusive=(("ack", "mark_read"), ("ack", "thread"), ("unacked", "all"), ("unacked", "thread")),
    manual=Manual(
        "Array of knocks, then unread mail, oldest first. Marks it read.",
        "Exactly what reaches stdout becomes read, for you alone. Knocks take at most half of a full limit, "
        "and direct mail comes before broadcasts. Inside a harness, with no --limit, it stops at 8,000 bytes.",
        arguments.MESSAGE,
        ("read web:api", "read web:api --thread ID", "read web:api --all --newest --limit 5"),
        sometimes={
            "obligation": "On a question and its knocks. On a reply to your question it holds "
            "if_answered, the resolve command; on a knock that asks you, to_answer.",
            "next": "On a knock.",
            "via": "The agent that wrote it under a person's name.",
            "meant_for": "To whom it was written, if you have inherited it.",
            "caution": "On a task: what you must know before you begin. On another's mail: that nothing was marked.",
            "retracted": "In a thread, on a message that was retracted: the sender's note.",
            **dict.fromkeys(arguments.TASK_FACTS, "On a task: as in `tasks`."),
        },
        notes={
            "type": "direct or broadcast; for a knock return, escalation or confirm.",
            "refs": "A JSON-encoded array, or null.",
            "read_at": "Yours, as it stood before this call; acked_at likewise.",
        },
    ),
)
def read(
    session: Session,
    agent: str,
    *,
    all: bool = False,
    unacked: bool = False,
    newest: bool = False,
    sender: str | None = None,
    thread: str | None = None,
    limit: int | None = None,
    mark_read: bool = True,
    ack: bool = False,
    envelope: bool = False,
    budget: int | None = None,
) -> Handover:
    marks = mark_read and not thread
    caution = states.caution(session, agent) if marks else None
    if caution:
        marks = ack = False

    def choose(now: int) -> _Batch:
        inbox = Inbox(session, agent, now, sender, with_knocks=not (unacked or thread))
        if thread:
            return _thread(inbox, thread, sender, limit or EVERYTHING, newest)
        if unacked:
            return _inbox(inbox, "unacked", limit or _USUAL_LIMIT, newest, None)
        # A budget protects what is about to be marked. Cutting a look back would only hide mail.
        return _inbox(inbox, "all" if all else "unread", limit or _USUAL_LIMIT, newest, budget if marks else None)

    def result(batch: _Batch) -> object:
        batch.add_caution(caution)
        return _envelope(batch, marks and not ack, is_own=not caution) if envelope else batch.rows

    with session.reading() as now:  # A read that changes nothing never waits for the write lock.
        batch = choose(now)
        changes_nothing = not (batch.claims(marks, ack) or (marks and batch.knocks))
        shown = result(batch) if changes_nothing else None
    if changes_nothing:
        if marks:
            leases.note_empty_look(session, agent)
        return {"result": shown, "holder": None}
    with session.writing() as now:
        batch = choose(now)
        holder = leases.lease(batch.inbox, batch.claims(marks, ack), batch.knocks)
        return {"result": result(batch), "holder": holder}
