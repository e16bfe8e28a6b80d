from __future__ import annotations

from argparse import Namespace

from agent_mail import clock, output, shapes
from agent_mail.ladder import Standing
from agent_mail.mailbox import Mailbox
from agent_mail.store import questions


def run(args: Namespace) -> None:
    with Mailbox() as box, box.db.reading():

        def entries(standings: list[Standing]) -> object:
            return output.pick([shapes.entry(box.db, each) for each in standings[: args.limit]], args.fields)

        if args.agent is None:
            everything = questions.open_now(box.db, clock.now())
            result = {"open": entries(everything), "total": len(everything)}
        else:
            owes, awaits = questions.owed_and_awaited(box.db, args.agent, clock.now())
            result = {
                "agent": args.agent,
                "owes": entries(owes),
                "owes_total": len(owes),
                "awaits": entries(awaits),
                "awaits_total": len(awaits),
            }
    output.emit(result)
