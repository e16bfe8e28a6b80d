"""Claim under a lease, print with no lock held, then confirm or release."""

from __future__ import annotations

import sqlite3
from argparse import Namespace

from agent_mail import clock, names, output
from agent_mail.environment import command
from agent_mail.errors import MailError, explain
from agent_mail.mailbox import Mailbox
from agent_mail.store import broadcasts, knocks, leases, messages
from agent_mail.store.inbox import EVERYTHING, Inbox


class _Batch:
    """What one read prints, chosen inside a transaction."""

    def __init__(self, box: Mailbox, args: Namespace, now: int) -> None:
        self.knocks: list[knocks.Knock] = []
        if args.thread:
            rowids = self._thread(box, args)
        else:
            inbox = Inbox(box.db, args.agent, now, args.sender)
            kind = "unacked" if args.unacked else "all" if args.all else "unread"
            if not args.unacked:
                self.knocks = inbox.knocks[: args.limit]
            rowids = inbox.choose(kind, args.limit - len(self.knocks), args.newest)
        self.mail = messages.load(box.db, args.agent, rowids)
        marks = not (args.thread or args.no_mark_read)
        self.unread = [message for message in self.mail if marks and message["read_at"] is None]
        self.claims = [message["id"] for message in self.unread] + [k.item for k in self.knocks if marks]
        self.to_ack = [message for message in self.mail if args.ack and message["acked_at"] is None]

    @staticmethod
    def _thread(box: Mailbox, args: Namespace) -> list[int]:
        message_id = messages.whole_id(box.db, args.thread)
        rowids = messages.thread(box.db, message_id)
        if not rowids:
            messages.find(box.db, message_id)
        limit = args.limit if "--limit" in args.given else EVERYTHING
        return rowids[-limit:] if args.newest else rowids[:limit]


def _owes(box: Mailbox, agent: str, now: int) -> bool:
    from agent_mail.store import questions

    return bool(questions.owed_and_awaited(box.db, agent, now)[0])


def _envelope(box: Mailbox, args: Namespace, batch: _Batch, rows: object, now: int) -> dict[str, object]:
    agent = args.agent
    # This read's own claims are stored by now, so they are not counted.
    remaining = Inbox(box.db, agent, now).count()
    to_ack = [
        message["id"]
        for message in batch.mail
        if message["acked_at"] is None and message["sender"] != agent and message["recipient"] in (agent, "*")
    ]
    steps = [
        (remaining, ("read", agent, "--envelope")),
        (to_ack and not (args.ack or args.no_mark_read or args.thread), ("ack", agent, *to_ack)),
        (_owes(box, agent, now), ("open", agent)),
        (box.has_gone_deaf(agent, now), ("watch", agent)),
    ]
    return {
        "agent": agent,
        "messages": rows,
        "count": len(batch.knocks) + len(batch.mail),
        "remaining": remaining,
        "reachable": box.watch_state(agent, now) == "armed" or box.hook_watches(agent),
        "next": [command(*words) for applies, words in steps if applies],
    }


def _document(box: Mailbox, args: Namespace, batch: _Batch, now: int) -> object:
    rows = batch.mail
    if batch.knocks or (rows and knocks.any_question(box.db)):
        from agent_mail import shapes

        shapes.add_obligations(box.db, args.agent, batch.mail, now)
        rows = [shapes.knock_message(box, knock) for knock in batch.knocks] + rows
    rows = output.pick(rows, args.fields)
    return _envelope(box, args, batch, rows, now) if args.envelope else rows


def _confirm(box: Mailbox, agent: str, batch: _Batch, holder: str) -> None:
    with box.db.writing():
        at = clock.iso(clock.now())
        for message in batch.unread:
            messages.mark(box.db, agent, message, "read_at", at)
        for message in batch.to_ack:
            messages.mark(box.db, agent, message, "acked_at", at)
        for knock in batch.knocks:
            knocks.take(box.db, knock)
        if any(message["recipient"] == "*" for message in batch.unread):
            broadcasts.advance(box.db, agent)
        leases.release(box.db, agent, holder)


def _release(box: Mailbox, agent: str, holder: str) -> None:
    try:
        with box.db.writing(patience=2):
            leases.release(box.db, agent, holder)
        box.bells.ring([agent])
    except sqlite3.Error:
        pass  # The lease runs out by itself.


def _deliver(box: Mailbox, args: Namespace) -> None:
    from agent_mail.system import process

    process.unwind_on_signals()
    holder, claimed = names.new_id(), False
    try:
        with box.db.writing():
            now = clock.now()
            batch = _Batch(box, args, now)
            claimed = True
            leases.claim(box.db, args.agent, batch.claims, holder, now)
            document = _document(box, args, batch, now)
        output.emit(document)
        try:
            _confirm(box, args.agent, batch, holder)
        except sqlite3.Error as error:
            cause = explain(error, box.path)
            message = f"The mail was printed but stays unread, so it will come again. {cause.message}"
            raise MailError(cause.code, message, **cause.extra) from None
    except BaseException:
        if claimed:
            _release(box, args.agent, holder)
        raise


def run(args: Namespace) -> None:
    with Mailbox() as box:
        # A read that changes nothing takes no write lock.
        with box.db.reading():
            now = clock.now()
            batch = _Batch(box, args, now)
            changes = batch.claims or batch.to_ack
            document = None if changes else _document(box, args, batch, now)
        if changes:
            _deliver(box, args)
        else:
            output.emit(document)
