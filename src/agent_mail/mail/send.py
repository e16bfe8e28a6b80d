"""`send` and `reply`."""

from __future__ import annotations

from collections.abc import Sequence

from agent_mail.base import arguments, limits, names, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.session import Session
from agent_mail.mail import leases, messages, notices, visibility
from agent_mail.mail.outgoing import Draft, once, titled
from agent_mail.mail.waiting import EXCHANGE_WINDOW, LONG_EXCHANGE, LONGEST_HOLD
from agent_mail.team import agents, events, states
from agent_mail.team.events import Act

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import Unpack

    from agent_mail.base.records import MailOptions, Receipt


_QUESTION_FLAGS = {"default_action": "--default-action", "delegate": "--delegate", "choices": "--choice"}
_LAST_SENT = """SELECT rowid, recipient, created FROM messages INDEXED BY idx_messages_sender
    WHERE sender = ? ORDER BY rowid DESC LIMIT 40"""
# Whether anyone has acted on a message, or may be printing it right now.
_IS_TAKEN = f"""SELECT 1 FROM messages WHERE id = :id AND coalesce(read_at, acked_at) IS NOT NULL
    UNION SELECT 1 FROM broadcast_acks WHERE message_id = :id
    UNION SELECT 1 FROM leases WHERE item IN (:id, '{leases.KNOCK}' || :id)
    UNION SELECT 1 FROM messages m WHERE lower(reply_to) = :id AND reply_to IS NOT NULL AND {messages.NO_COPY}
    UNION SELECT 1 FROM send_keys WHERE message_id = :id AND repeated
    UNION SELECT 1 FROM knocks WHERE id = :id
    UNION SELECT 1 FROM escalations WHERE id = :id
    UNION SELECT 1 FROM obligations WHERE id = :id AND resolved_at IS NOT NULL
    UNION SELECT 1 FROM alerts WHERE about = :id
    UNION SELECT 1 FROM parts WHERE id = :id"""


def _check(terms: MailOptions) -> None:
    if not terms.get("blocks"):
        for name, flag in _QUESTION_FLAGS.items():
            if terms.get(name):
                raise MailError("invalid_question", f"{flag} belongs to a question. Add --blocks halted|degraded|none.")
    elif terms.get("quiet"):
        raise MailError("invalid_question", "A question cannot be quiet. Drop --quiet or --blocks.")
    elif len(terms.get("choices") or ()) == 1:
        raise MailError("invalid_question", "One --choice is no choice. Give 2 to 6.")


def _require_parties(sender: str, to: list[str], delegate: str | None) -> None:
    if len(set(to)) != 1 or to[0].endswith("*") or to[0] == sender:
        message = "--blocks needs exactly one recipient, other than you. Name who must answer."
        raise MailError("invalid_question", message)
    if delegate == to[0]:
        message = "--delegate cannot be the recipient, who could then close what it owes. Name someone else."
        raise MailError("invalid_question", message)


def _turns_taken(draft: Draft, recipient: str) -> int:
    """How often the word has passed between the two lately, this mail included."""
    db = draft.session.db
    if names.is_person(draft.sender) or names.is_person(recipient):
        return 0
    theirs = [row for row in db.execute(_LAST_SENT, (recipient,)) if row["recipient"] == draft.sender]
    if len(theirs) < LONG_EXCHANGE // 2:
        return 0
    ours = [row for row in db.execute(_LAST_SENT, (draft.sender,)) if row["recipient"] == recipient]
    turns, last = 0, None
    for _, addressee, created in sorted(map(tuple, theirs + ours)):
        is_recent = 0 <= draft.now - (times.parse(created) or 0) <= EXCHANGE_WINDOW
        if is_recent and addressee != last:
            turns, last = turns + 1, addressee
    return turns


def _brake(draft: Draft, recipient: str, always_wakes: bool) -> None:
    """Two agents that thank each other would wake each other for ever."""
    if (turns := _turns_taken(draft, recipient)) < LONG_EXCHANGE:
        return
    message = f"{turns} mails have alternated with {recipient} in 10 minutes. Hooks now hold plain ones for 5 minutes."
    draft.notices.append(notices.notice("long_exchange", message))
    if not always_wakes:
        messages.set_extras(draft.session.db, draft.stored[0]["id"], hold_until=draft.now + LONGEST_HOLD)


def _store(draft: Draft, to: list[str], terms: MailOptions, **more: Unpack[messages.Extras]) -> Receipt:
    db, blocks = draft.session.db, terms.get("blocks")
    if blocks:
        _require_parties(draft.sender, to, terms.get("delegate"))
    recipients, copied = draft.address(to, terms.get("cc"))
    if draft.reply_to and messages.header(db, draft.reply_to) is None:
        draft.notices.append(notices.notice("unknown_parent", f"No stored message has the id {draft.reply_to}."))
    more["quiet"] = terms.get("quiet")
    for recipient in recipients:
        draft.post(recipient, **more)
    asked, is_answer = None, False
    if blocks:
        from agent_mail.work import asking

        asked = asking.ask(draft, blocks, terms)
    if draft.reply_to and leases.any_obligation(db):
        from agent_mail.work import asking

        is_answer = asking.follow_reply(draft, **more)
    if len(recipients) == 1:
        _brake(draft, recipients[0], always_wakes=bool(blocks) or is_answer)
    draft.copy_to(copied)
    receipt = draft.receipt(lists_copies=len(to) > 1 or to[0].endswith(":*"))
    if asked:
        receipt["obligation"] = asked
    return draft.finish(receipt)


def _reply_recipients(act: Act, original: messages.Header) -> list[str]:
    other_side = original["recipient"] if original["sender"] == act.agent else original["sender"]
    if not leases.any_obligation(act.db):
        heir = agents.heir(act.db, other_side)
        return [other_side if heir == act.agent else heir]
    from agent_mail.work import changes

    return changes.reply_recipients(act, original, other_side)


_TERMS = (
    Arg(
        "--blocks",
        limits.one_of(*limits.BLOCKS),
        "halted|degraded|none: your state until answered",
        "Your own state until answered: halted, degraded or none. Makes it a question, which returns "
        "to the recipient at the interval that `describe` states, and climbs "
        "the coordinators to a person until you `resolve` it. One recipient only.",
    ),
    Arg(
        "--default-action",
        limits.line,
        "what you do if unanswered",
        "What you will do without an answer. Needs --blocks.",
    ),
    Arg(
        "--delegate",
        limits.identity,
        "who else may resolve",
        "Who may resolve it for you: by default your coordinator, never the recipient. Needs --blocks.",
    ),
    Arg(
        "--quiet", limits.switch, "wakes nobody", "Wakes nobody, and comes with the next delivery. Not for a question."
    ),
)


@operation(
    arguments.FROM,
    Arg(
        "--to",
        limits.addressed,
        "required: a:b,a:c or 'a:*' or '*' (broadcast)",
        "An identity, a comma list, 'project:*' for its known identities but you, or '*' for a broadcast. "
        "Repeats. Each listed recipient gets its own copy, all or nothing.",
    ),
    Arg("--subject", limits.line, "required", "1,000 characters at most."),
    *arguments.CONTENT,
    *_TERMS,
    Arg(
        "--choice",
        limits.choices,
        "an option; repeats",
        "An option to pick from. Give 2 to 6. Needs --blocks.",
        dest="choices",
    ),
    *arguments.THEN_WAIT,
    Arg("--replaces", limits.message_id, "ID", "Retracts that message of yours in the same step."),
    Arg(
        "--refs",
        limits.refs,
        "JSON array",
        "A JSON array of strings, stored unchecked. In place of --ref.",
        read=arguments.json_strings,
        is_filter=True,
    ),
    Arg("--reply-to", limits.message_id, "ID", "The id of the parent. Threads the message and acknowledges nothing."),
    retry="keyed",
    callers=("key", "model", "page"),
    manual=Manual(
        "Send mail. Use --blocks whenever you need an answer.",
        "A receipt means that the message is on disk. The recipient need not exist yet.",
        arguments.RECEIPT,
        (
            "send --from web:api --to web:lead --subject 'Drop v1?' --blocks halted",
            "send --from web:api --to web:lead --subject Done --body - <<'EOF'\nRun `make test` in $HOME/web.\nEOF",
            "send --from web:lead --to web:api --subject 'Add paging' --body-file task.md --key paging-1",
            "send --from web:lead --to '*' --subject 'Main is frozen'",
        ),
        sometimes=arguments.RECEIPT_SOMETIMES,
        mutating=True,
    ),
)
def send(
    session: Session,
    *,
    sender: str,
    to: Sequence[str],
    subject: str,
    reply_to: str | None = None,
    replaces: str | None = None,
    **terms: Unpack[MailOptions],
) -> Receipt:
    _check(terms)
    to = list(to)
    if not to:
        raise MailError("usage", "Missing --to. It is required.")
    if "*" in to and len(set(to)) > 1:
        raise MailError("conflict", "--to '*' already reaches everyone. Give it alone, or list the recipients.")

    def store() -> Receipt:
        if not replaces:
            return _store(draft, to, terms)
        from agent_mail.work.retract import take_back

        replaced = take_back(act, replaces, f"Replaced by: {subject}"[: limits.MAX_SUBJECT])
        return _store(draft, to, terms, replaces=replaced["id"])

    with session.writing() as now:
        act = Act(session, now, sender)
        parent = messages.whole_id(session.db, reply_to) if reply_to else None
        if parent and session.allowed is not None:
            visibility.find(session, parent, now)
        draft = Draft(act, subject, terms.get("body", ""), terms.get("refs"), parent)
        return once(act, store)


@operation(
    arguments.YOU,
    arguments.ID,
    *arguments.CONTENT,
    *_TERMS,
    Arg(
        "--choice",
        limits.choices,
        "N",
        "Picks option N. With --blocks it offers an option instead, and repeats.",
        dest="choices",
    ),
    Arg("--interim", limits.switch, "no answer yet", "Says that you are on it. It counts as no answer."),
    Arg("--resolve", limits.switch, "close my question", "Also closes your question that ID answers."),
    *arguments.THEN_WAIT,
    Arg("--subject", limits.line, "TEXT", "By default `Re: ` and the original's subject."),
    Arg("--no-ack", limits.switch, "leave the original unacked", sets=False, dest="ack"),
    Arg("--choice", limits.count),
    retry="keyed",
    callers=("key", "model", "page"),
    exclusive=(("interim", "choice"), ("interim", "blocks"), ("choice", "blocks")),
    manual=Manual(
        "Answer in the thread and ack the original.",
        "Goes to the original's sender; for your own message, to its recipient. Only --resolve closes anything.",
        arguments.RECEIPT,
        ("reply web:lead ID --body Yes",),
        sometimes={**arguments.RECEIPT_SOMETIMES, "resolved": "With --resolve: the question's id."},
        mutating=True,
    ),
)
def reply(
    session: Session,
    agent: str,
    id: str,
    *,
    subject: str | None = None,
    ack: bool = True,
    interim: bool = False,
    choice: int | None = None,
    resolve: bool = False,
    **terms: Unpack[MailOptions],
) -> Receipt:
    _check(terms)
    if states.caution(session, agent):
        ack = False  # Mail that is acked no longer comes before a person.

    def store() -> Receipt:
        to = _reply_recipients(act, original)
        if choice or resolve:
            from agent_mail.work import asking
        if choice:
            draft.body = "\n\n".join(filter(None, [asking.chosen(act, original["id"], choice), draft.body]))
        closing = asking.own_to_close(act, original["id"]) if resolve else None
        role: messages.Extras = {"role": "interim" if interim else None, "detail": str(choice or "")}
        receipt = _store(draft, to[:1] if terms.get("blocks") else to, terms, **role)
        if closing:
            receipt["resolved"] = asking.resolve(act, closing, None, has_heard=to).id
        leases.acted_on(session, agent, original["id"], now)
        was_sent_to_agent = original["sender"] != agent and original["recipient"] in (agent, "*")
        if ack and was_sent_to_agent:
            messages.mark(session.db, agent, original, "acked_at", times.iso(now))
        return receipt

    with session.writing() as now:
        act, original = Act(session, now, agent), visibility.find(session, id, now)
        if subject is None:
            subject = titled("Re: ", original["subject"])
        draft = Draft(act, subject, terms.get("body", ""), terms.get("refs"), original["id"])
        return once(act, store)


@operation(arguments.AGENT, arguments.ID, retry="never", callers=("key",))
def withdraw(session: Session, *, agent: str, id: str) -> bool:
    """Undo a send whose receipt could not be printed, so that the caller's retry is safe. False if it is too late."""
    db = session.db
    with session.writing():
        message = messages.by_id(db, agent, id)
        if message is None or message["sender"] != agent:
            raise messages.not_found(id)
        copies = messages.copies(db, id)
        if any(db.has(_IS_TAKEN, {"id": each}) for each in copies):
            return False
        for each in copies:
            for table in ("messages", "obligations", "extras"):
                db.execute(f"DELETE FROM {table} WHERE id = ?", (each,))
            db.execute("DELETE FROM send_keys WHERE message_id = ?", (each,))
        events.forget(db, id, times.parse(message["created"]) or 0)
        # A reply has acked its original, which was direct mail or a broadcast.
        ack = message["reply_to"], agent, message["created"]
        db.execute("UPDATE messages SET acked_at = NULL WHERE id = ? AND recipient = ? AND acked_at = ?", ack)
        db.execute("UPDATE broadcast_acks SET acked_at = NULL WHERE message_id = ? AND agent = ? AND acked_at = ?", ack)
    return True
