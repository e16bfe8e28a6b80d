from __future__ import annotations

from argparse import Namespace

from agent_mail.commands import send
from agent_mail.errors import Problems
from agent_mail.mailbox import Mailbox
from agent_mail.posting import Posting


def check(args: Namespace, problems: Problems) -> None:
    args.draft = send.draft(args, args.agent, problems)


def run(args: Namespace) -> None:
    with Mailbox() as box:
        posting = Posting(box, args.draft)
        posting.reply(args.id, ack=not args.no_ack)
        posting.print_receipt()
