from __future__ import annotations

from argparse import Namespace

from agent_mail import briefing, clock, output
from agent_mail.mailbox import Mailbox


def run(args: Namespace) -> None:
    with Mailbox() as box, box.db.reading():
        result = briefing.brief(box, args.agent, clock.now(), box.hook_watches(args.agent))
    output.emit(result)
