"""Turning a message into a question."""

from __future__ import annotations

import os

from agent_mail import clock, ladder, shapes
from agent_mail.errors import MailError
from agent_mail.store import agents, questions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.mailbox import Mailbox
    from agent_mail.store.messages import Message

_DEFAULT_SECONDS = "300,900,3600"
_LONGEST = 366 * 86400


def interval(blocks: str) -> int:
    setting = os.environ.get("AGENT_MAIL_RETURN_SECONDS") or _DEFAULT_SECONDS
    try:
        seconds = [float(part) for part in setting.split(",")]
    except ValueError:
        seconds = []
    if len(seconds) != len(ladder.BLOCKS) or not all(0.001 <= each <= _LONGEST for each in seconds):
        raise MailError(
            "invalid_setting",
            f"AGENT_MAIL_RETURN_SECONDS is {setting!r}. Set three positive numbers of seconds, a year at "
            f"most, for halted, degraded and none, such as {_DEFAULT_SECONDS}.",
        )
    return round(seconds[ladder.BLOCKS.index(blocks)] * clock.SECOND)


def check_parties(sender: str, to: list[str], delegate: str | None) -> None:
    if len(set(to)) != 1 or to[0].endswith("*") or to[0] == sender:
        raise MailError(
            "invalid_question", "--blocks needs exactly one recipient, other than you. Name who must answer."
        )
    if delegate == to[0]:
        message = "--delegate cannot be the recipient, who could then close what it owes. Name someone else."
        raise MailError("invalid_question", message)


def ask(
    box: Mailbox, message: Message, terms: tuple[str, str | None, str | None], every: int, now: int
) -> dict[str, object]:
    """Store the obligation beside its message; returns what the receipt says of it."""
    blocks, default_action, delegate = terms
    sender, recipient = message["sender"], message["recipient"]
    check_parties(sender, [recipient], delegate)  # A reply learns its recipient only under the lock.
    coordinators = agents.coordinators(box.db)
    question = ladder.Question(
        id=message["id"],
        sender=sender,
        recipient=recipient,
        subject=message["subject"],
        blocks=blocks,
        default_action=default_action,
        delegate=delegate or ladder.default_delegate(sender, recipient, coordinators),
        created=message["created"],
        asked=now,
        interval=every,
    )
    questions.insert(box.db, question)
    return {
        **shapes.obligation(question),
        "watch_state": box.watch_state(recipient, now),
        "ladder": ladder.rungs(recipient, coordinators),
    }
