from __future__ import annotations

from argparse import Namespace

from agent_mail import binding, briefing, clock, environment, ladder, notices, output
from agent_mail.errors import MailError
from agent_mail.mailbox import Mailbox
from agent_mail.store import agents
from agent_mail.store.db import Database


def _refuse_cycle(db: Database, agent: str, coordinator: str) -> None:
    above = ladder.chain(coordinator, agents.coordinators(db))
    if agent in above:
        loop = " -> ".join([agent, *above[: above.index(agent) + 1]])
        raise MailError("cycle", f"That would make a cycle of coordinators: {loop}. Nothing was changed.")


def _bind(db: Database, args: Namespace, now: int) -> list[notices.Notice]:
    if environment.identity() not in (None, args.agent):
        return []
    names_coordinator = bool(args.coordinator or args.no_coordinator)
    replaced = binding.bind(db, environment.conversations(), args.agent, "join", now, names_coordinator)
    if replaced is None:
        return []
    undo = environment.command("join", replaced)
    message = f"This conversation's hooks now serve {args.agent}, no longer {replaced}. To undo: {undo}"
    return [notices.notice("hooks_identity", message)]


def run(args: Namespace) -> None:
    agent, coordinator = args.agent, args.coordinator
    with Mailbox() as box:
        with box.db.writing():
            now = clock.now()
            agents.join(box.db, agent, now)
            if coordinator:
                _refuse_cycle(box.db, agent, coordinator)
            if coordinator or args.no_coordinator:
                agents.set_coordinator(box.db, agent, coordinator)
            facts = notices.about_name(box.db, coordinator, agent) + _bind(box.db, args, now)
            result = briefing.brief(box, agent, now, box.hook_watches(agent))
        box.bells.ring()  # Open questions may have moved to another ladder.
    output.emit({**result, "notices": facts} if facts else result, changed=True)
