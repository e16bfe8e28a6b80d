"""Storing a message and making its receipt, for `send`, `reply` and the dashboard's answers."""

from __future__ import annotations

import json
import sqlite3

from agent_mail import clock, environment, names, notices, output
from agent_mail.errors import MailError
from agent_mail.store import agents, messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.mailbox import Mailbox
    from agent_mail.store.db import Database


class Draft:
    """What the caller asked for. `terms` is (blocks, default action, delegate) for a question."""

    def __init__(self, sender: str, body: str, subject: str | None = None) -> None:
        self.sender = sender
        self.body = body
        self.subject = subject
        self.to: list[str] = []
        self.refs: list[str] | None = None
        self.reply_to: str | None = None
        self.key: str | None = None
        self.terms: tuple[str, str | None, str | None] | None = None
        self.interval = 0

    def content(self) -> object:
        """What a retry must repeat. Wildcards stay unexpanded: the team may have grown since."""
        return [sorted(set(self.to)), self.subject, self.body, self.refs, self.reply_to, self.terms]


def _project(db: Database, prefix: str, sender: str) -> list[str]:
    known = sorted({*agents.listed(db), *agents.active(db)} - {sender})
    # An inbox that only a typo created is no member.
    members = [name for name in known if name.startswith(prefix) and not notices.meant(db, name)]
    if not members:
        message = f"{prefix}* matches no known identity besides you. See who is there: {environment.command('status')}"
        raise MailError("no_recipients", message)
    return members


class Posting:
    """One call's mail, from the commit to the receipt, or to its withdrawal."""

    def __init__(self, box: Mailbox, draft: Draft) -> None:
        self._box = box
        self._draft = draft
        self._stored: list[messages.Message] = []
        self._acked: tuple[messages.Message, str] | None = None
        self.receipt: dict[str, Any] = {}

    def send(self) -> None:
        with self._box.db.writing():
            self._store(clock.now())

    def reply(self, original_id: str, ack: bool) -> None:
        db, draft = self._box.db, self._draft
        with db.writing():
            now = clock.now()
            original = messages.find(db, original_id)
            is_own = original["sender"] == draft.sender
            draft.to, draft.reply_to = [original["recipient" if is_own else "sender"]], original["id"]
            if draft.subject is None:
                subject = original["subject"]
                draft.subject = output.cut(subject if subject.startswith("Re: ") else f"Re: {subject}", 1000)
            self._store(now)
            if self._stored and ack and not is_own and original["recipient"] in (draft.sender, "*"):
                self._acked = (original, clock.iso(now))
                messages.mark(db, draft.sender, original, "acked_at", self._acked[1])

    def _store(self, now: int) -> None:
        db, draft = self._box.db, self._draft
        if draft.reply_to:
            draft.reply_to = messages.whole_id(db, draft.reply_to)
        if draft.key is None:
            self.receipt = self._store_new(now)
        else:
            self.receipt = self._store_once(draft.key, now)
        if self._box.has_gone_deaf(draft.sender, now):
            self.receipt.update(reachable=False, next=[environment.command("watch", draft.sender)])

    def _store_once(self, key: str, now: int) -> dict[str, Any]:
        from agent_mail.store import keys, questions

        db, draft = self._box.db, self._draft
        receipt = keys.repeat(db, draft.sender, key, draft.content())
        if receipt is None:
            receipt = self._store_new(now)
            keys.remember(db, draft.sender, key, draft.content(), receipt)
            return receipt
        if (standing := questions.get(db, receipt["id"], now)) and standing.question.resolved_at:
            receipt["obligation"]["state"] = "resolved"
        return {**receipt, "duplicate": True}

    def _store_new(self, now: int) -> dict[str, Any]:
        box, draft = self._box, self._draft
        recipients = dict.fromkeys(
            name
            for given in draft.to
            for name in (_project(box.db, given[:-1], draft.sender) if given.endswith(":*") else [given])
        )
        facts = [fact for name in recipients for fact in notices.about_recipient(box, draft.sender, name, now)]
        if draft.reply_to and messages.header(box.db, draft.reply_to) is None:
            facts.append(notices.notice("unknown_parent", f"No stored message has the id {draft.reply_to}."))
        for recipient in recipients:
            self._stored.append(
                {
                    "id": names.new_id(),
                    "sender": draft.sender,
                    "recipient": recipient,
                    "subject": draft.subject,
                    "type": "broadcast" if recipient == "*" else "direct",
                    "created": clock.iso(now),
                }
            )
            refs = None if draft.refs is None else json.dumps(draft.refs)
            messages.insert(box.db, {**self._stored[-1], "body": draft.body, "refs": refs, "reply_to": draft.reply_to})
        receipt = dict(self._stored[0])
        if len(draft.to) > 1 or draft.to[0].endswith(":*"):
            receipt["copies"] = [{"id": copy["id"], "recipient": copy["recipient"]} for copy in self._stored]
        if draft.terms:
            from agent_mail import asking

            receipt["obligation"] = asking.ask(box, self._stored[0], draft.terms, draft.interval, now)
            facts += notices.about_name(box.db, draft.terms[2], draft.sender)
        return {**receipt, "notices": facts} if facts else receipt

    def ring(self) -> None:
        # A question gives the watch of every rung a new time to wake at.
        rungs = self.receipt.get("obligation", {}).get("ladder", [])
        self._box.bells.ring([message["recipient"] for message in self._stored] + rungs)

    def print_receipt(self) -> None:
        """Without a receipt the caller will retry, so the mail is taken back if it still can be."""
        try:
            output.emit(self.receipt)
        except MailError as error:
            if not self._stored:
                raise
            if self._withdraw():
                raise MailError(error.code, f"{error.message} Nothing was sent, so a retry is safe.") from None
            message = f"{error.message} The message was sent all the same. Do not send it again."
            raise MailError(error.code, message, changed=True, id=self.receipt["id"]) from None
        self.ring()

    def _withdraw(self) -> bool:
        db = self._box.db
        try:
            with db.writing():
                if any(messages.is_taken(db, message["id"]) for message in self._stored):
                    return False
                for message in self._stored:
                    messages.withdraw(db, message["id"])
                if self._acked:
                    messages.undo_ack(db, self._draft.sender, *self._acked)
        except sqlite3.Error:
            return False
        return True
