from __future__ import annotations

from argparse import Namespace

from agent_mail import output, settling
from agent_mail.mailbox import Mailbox


def run(args: Namespace) -> None:
    with Mailbox() as box:
        question_id, holders = settling.escalate(box, args.agent, args.id, args.note)
    output.emit({"id": question_id, "state": "open", "holders": holders}, changed=True)
