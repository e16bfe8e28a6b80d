from __future__ import annotations

from argparse import Namespace

from agent_mail import clock, output
from agent_mail.errors import MailError, Problems
from agent_mail.mailbox import Mailbox
from agent_mail.store import messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.store.db import Database


def check(args: Namespace, problems: Problems) -> None:
    if not {"--all", "message_id"} & args.given:
        problems.add("usage", "Missing MESSAGE_ID. Give one or more ids, or --all for all that you have read.")


def _ack(db: Database, agent: str, message: messages.Message, now: int) -> str:
    """Returns the time of the first ack."""
    if message["recipient"] == agent or (message["recipient"] == "*" and message["sender"] != agent):
        messages.mark(db, agent, message, "acked_at", clock.iso(now))
        if acked_at := messages.marked_at(db, agent, message, "acked_at"):
            return acked_at
    from agent_mail.store import knocks

    if acked_at := knocks.acknowledge(db, agent, message["id"], now):
        return acked_at
    whose = "your own broadcast" if message["recipient"] == "*" else f"addressed to {message['recipient']}"
    raise MailError("not_recipient", f"{message['id']} is {whose}. Only a recipient can ack, so nothing was acked.")


def _read_but_unacked(db: Database, agent: str, now: int) -> list[str]:
    from agent_mail.store.inbox import EVERYTHING, Inbox

    return [row["id"] for row in messages.envelopes(db, Inbox(db, agent, now).choose("unacked", EVERYTHING))]


def run(args: Namespace) -> None:
    acked: dict[str, str] = {}
    problems = Problems()
    with Mailbox() as box:
        with box.db.writing():
            now = clock.now()
            for given in _read_but_unacked(box.db, args.agent, now) if args.all else args.message_id:
                with problems:
                    message = messages.find(box.db, given)
                    acked[message["id"]] = _ack(box.db, args.agent, message, now)
            problems.raise_any()
        result = {
            "agent": args.agent,
            "acked_at": max(acked.values(), key=lambda at: clock.parse(at) or 0, default=clock.iso(now)),
            "count": len(acked),
            "message_ids": list(acked),
        }
        single = {"message_id": next(iter(acked))} if len(args.message_id) == 1 else {}
        output.emit({**single, **result}, changed=bool(acked))
