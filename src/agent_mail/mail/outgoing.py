"""Storing mail and making its receipt: what `send`, `reply`, `assign` and `report` share."""

from __future__ import annotations

import json

from agent_mail.base import limits, names, text, times
from agent_mail.base.errors import MailError
from agent_mail.base.session import Step
from agent_mail.mail import messages, notices
from agent_mail.mail.waiting import Inbox
from agent_mail.team import agents, conversations, states

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from typing_extensions import Unpack

    from agent_mail.base.operation import Operation
    from agent_mail.base.records import Json, Message, Notice, Receipt, TaskState
    from agent_mail.base.session import Session
    from agent_mail.team.events import Act

_NOTICES_HOLD_FOR = times.MINUTE


def titled(prefix: str, subject: str) -> str:
    whole = subject if str(subject).startswith(prefix) else f"{prefix}{subject}"
    return text.cut(whole, limits.MAX_SUBJECT)


class Draft:
    """What one call says. Each `post` stores a copy for one recipient, and wakes it unless that is quiet."""

    def __init__(
        self, act: Act, subject: str, body: str = "", refs: list[str] | None = None, reply_to: str | None = None
    ) -> None:
        self.act = act
        self.session = act.session
        self.now = act.now
        self.sender = act.agent
        self.via = states.true_author(act.session, act.agent)
        self.subject = subject
        self.body = body
        self.refs = refs
        self.reply_to = reply_to
        self.stored: list[Receipt] = []
        self.notices: list[Notice] = []
        self.unreachable: str | None = None

    @staticmethod
    def repeating(act: Act, message: Message, reply_to: str) -> Draft:
        """The same words again. They stay under the name of whoever wrote them."""
        draft = Draft(act, message["subject"], str(message["body"]), messages.refs_of(message) or None, reply_to)
        draft.sender, draft.via = message["sender"], message.get("via")
        return draft

    def _task(self) -> str | None:
        """Mail belongs to the task of its thread, or else to that of the turn which sends it."""
        if self.reply_to and (task := messages.task_of(self.session.db, self.reply_to)):
            return task
        turn = conversations.turn_in(self.session.db, self.session.caller["conversations"])
        return (turn["task"] or turn["job"]) if turn else None

    def post(self, recipient: str, **more: Unpack[messages.Extras]) -> str:
        head: Receipt = {
            "id": names.new_id(),
            "sender": self.sender,
            "recipient": recipient,
            "subject": self.subject,
            "type": "broadcast" if recipient == "*" else "direct",
            "created": times.iso(self.now),
        }
        first = self.stored[0]["id"] if self.stored else None
        refs = None if self.refs is None else json.dumps(self.refs)
        parent = first if more.get("role") == "copy" else self.reply_to
        messages.insert(self.session.db, head, self.body, refs, parent)
        more["first"], more["via"], more["task"] = first, self.via, self._task()
        if given := {name: value for name, value in more.items() if value}:
            messages.set_extras(self.session.db, head["id"], **given)  # type: ignore[arg-type]
        if not more.get("quiet"):
            self.session.wake(recipient)
        self.stored.append(head)
        return head["id"]

    def _team(self, pattern: str) -> list[str]:
        db = self.session.db
        members = [name for name in agents.members(db, names.project_of(pattern)) if name != self.sender]
        # An inbox that only a typo created is no member.
        skipped = {name: alike[0] for name in members if (alike := notices.meant(db, name, slips_only=True))}
        why = notices.some([f"{name} (perhaps a slip for {alike})" for name, alike in skipped.items()])
        if len(skipped) == len(members):
            but = f" It skips {why}." if skipped else ""
            see = self.session.word(Step("status"))
            message = f"{pattern} matches no known identity besides you.{but} See who is there: {see}"
            raise MailError("no_recipients", message)
        if skipped:
            message = f"{pattern} skipped {why}: never sent, read, watched or joined. Name it to reach it."
            self.notices.append({**notices.notice("skipped_recipients", message), "agents": list(skipped)[:20]})
        return [name for name in members if name not in skipped]

    def copied_before(self) -> list[str]:
        """Those who got a copy of the parent."""
        if not self.reply_to:
            return []
        parent = messages.extras(self.session.db, self.reply_to)
        if first := parent.get("first"):
            parent = messages.extras(self.session.db, first)
        return (parent.get("cc") or "").split()

    def _require_room(self, copies: int) -> None:
        size = len(self.body.encode()) + sum(map(len, self.refs or ()))
        if copies > limits.MAX_RECIPIENTS:
            message = f"{copies} recipients are over the limit of {limits.MAX_RECIPIENTS}. {limits.USE_A_BROADCAST}"
            raise MailError("too_large", message)
        if copies * size > 32 << 20:
            message = f"{copies} copies of {size} bytes are over the limit of 32 MiB for one call. {limits.USE_A_REF}"
            raise MailError("too_large", message)

    def address(self, to: list[str], cc: list[str] | None) -> tuple[list[str], list[str]]:
        """The recipients, and those who get a quiet copy: the ones named now, and the ones that the parent had."""
        recipients: list[str] = []
        for given in to:
            recipients += self._team(given) if given.endswith(":*") else [given]
        recipients = list(dict.fromkeys(recipients))
        named = [name for name in cc or () if name not in recipients and name != self.sender]
        copied = [] if "*" in recipients else list(dict.fromkeys([*self.copied_before(), *named]))
        self._require_room(len(recipients) + len(copied))
        is_team = any(given.endswith(":*") for given in to)
        self.notices += notices.about_recipients(self.session, self.sender, recipients + named, is_team, self.now)
        return recipients, copied

    def copy_to(self, copied: list[str]) -> None:
        if copied:
            messages.set_extras(self.session.db, self.stored[0]["id"], cc=" ".join(copied))
        reached = {self.sender, *(head["recipient"] for head in self.stored)}
        for name in copied:
            if name not in reached:
                self.post(name, role="copy", quiet=1)

    def receipt(self, lists_copies: bool = False) -> Receipt:
        receipt = self.stored[0].copy()
        if lists_copies or len(self.stored) > 1:
            receipt["copies"] = [{"id": head["id"], "recipient": head["recipient"]} for head in self.stored]
        if self.via:
            receipt["via"] = self.via
        doubt = notices.about_path(self.session)
        if doubt and self.session.db.value("SELECT messages FROM totals") == len(self.stored):  # The file's first mail.
            self.notices += doubt
        return receipt

    def finish(self, receipt: Receipt) -> Receipt:
        if ended := conversations.turns_stopped_at(self.session.db, self.now):
            receipt["ended_turns"] = ended
        if self.unreachable:
            receipt["unreachable"] = self.unreachable
        if self.notices:
            receipt["notices"] = self.notices
        return receipt


def tell(act: Act, recipient: str, subject: str, body: str, about: str, quiet: bool = False) -> None:
    """A word from the mailbox in the acting agent's name, in the thread of a question or task. It answers nothing."""
    if recipient != act.agent:
        draft = Draft(act, text.cut(subject, limits.MAX_SUBJECT), body, reply_to=about)
        draft.post(recipient, role="interim", detail=messages.NOTICE, quiet=quiet)


def _unread(act: Act) -> int:
    """Broadcasts wait for everyone, but a script that only ever sends is not told of them."""
    counted, _ = agents.counts(act.db, act.agent)
    if not counted:
        return 0
    facts = agents.get(act.db, act.agent)
    reads_mail = facts.get("unread") or facts.get("joined_at") or facts.get("receives")
    if not reads_mail and act.session.watches(act.agent, act.now).state == "never":
        return 0
    return Inbox(act.session, act.agent, act.now, with_knocks=False).unread()


def _advise(act: Act, receipt: Receipt) -> Receipt:
    """Add what is true of the sender now, which a stored receipt must not repeat later."""
    session, agent = act.session, act.agent
    own = states.calling_conversation(session)
    # A model may take the number for the recipient's. Where hooks or `run` bring its mail, it needs none.
    is_brought = own and own["activity"] and session.reader == agent
    if not is_brought and (unread := _unread(act)):
        receipt["unread"] = unread
        if own:
            receipt["unread_means"] = f"Mail that waits for you, {agent}."
    has_work_to_do = receipt.get("state") == "working"
    if not has_work_to_do and states.has_gone_deaf(session, agent, act.now):
        receipt["reachable"] = False
        receipt["reachable_means"] = f"You, {agent}, have no watch now. Your mail was sent."
        receipt["next"] = [session.word(states.way_to_wait(session, agent))]
    return receipt


def state_now(session: Session, receipt: Receipt, now: int) -> TaskState | None:
    """Of the receipt's task, which may have moved on since."""
    from agent_mail.work import store

    task = store.task(session.db, receipt.get("task", receipt["id"]), now)
    return task.shown_state if task and session.is_party(task.sender, task.assignee) else None


def _brought_up_to_date(act: Act, first: Receipt) -> Receipt:
    """The receipt for a retry, which may come days later."""
    from agent_mail.work import store

    if "obligation" in first and (asked := store.get(act.db, first["id"], act.now)) and not asked.is_open:
        first["obligation"]["state"] = "resolved"
    if "state" in first and (state := state_now(act.session, first, act.now)) and state != first["state"]:
        first["state"] = state
        first.pop("waits_for", None)
        first.pop("notices", None)
    if act.now - (times.parse(first["created"]) or 0) > _NOTICES_HOLD_FOR:
        first.pop("notices", None)
    return {**first, "duplicate": True}


def _under_key(act: Act, declared: Operation, values: Json, store: Callable[[], Receipt]) -> Receipt:
    from agent_mail.mail import keys

    first = keys.repeat(act.db, act.agent, declared, values)
    if first is None:
        receipt = store()
        keys.remember(act.db, act.agent, declared, values, receipt)
        return receipt
    return _brought_up_to_date(act, first)


def once(act: Act, store: Callable[[], Receipt]) -> Receipt:
    """Run `store`, unless the running operation has a key that has done so before."""
    assert act.session.request
    declared, values = act.session.request
    receipt = _under_key(act, declared, values, store) if "key" in values else store()
    act.show_life()
    return _advise(act, receipt)
