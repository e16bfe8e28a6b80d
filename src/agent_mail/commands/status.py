from __future__ import annotations

from argparse import Namespace

from agent_mail import clock, output, roster
from agent_mail.mailbox import Mailbox
from agent_mail.store import questions


def run(args: Namespace) -> None:
    with Mailbox() as box:
        with box.db.reading():
            now = clock.now()
            rows = roster.rows(box, questions.open_now(box.db, now, args.agent), now, args.agent, args.project)
        output.emit(output.pick(rows, args.fields))
