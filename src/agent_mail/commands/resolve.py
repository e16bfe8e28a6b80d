from __future__ import annotations

from argparse import Namespace

from agent_mail import output, settling
from agent_mail.mailbox import Mailbox


def run(args: Namespace) -> None:
    with Mailbox() as box:
        question = settling.resolve(box, args.agent, args.id, args.note)
    closed = {"resolved_by": question.resolved_by, "resolved_at": question.resolved_at}
    output.emit({"id": question.id, "state": "resolved", **closed}, changed=True)
