from __future__ import annotations

from argparse import Namespace

from agent_mail import clock, environment, output
from agent_mail.mailbox import Mailbox
from agent_mail.store.inbox import Inbox
from agent_mail.watching import Watch

_MOST_ENVELOPES = 50


def watch(box: Mailbox, agent: str, seconds: float) -> dict[str, object]:
    result: dict[str, object] = {"agent": agent}

    def look(now: int) -> tuple[bool, int | None]:
        inbox = Inbox(box.db, agent, now)
        envelopes = inbox.envelopes(_MOST_ENVELOPES)
        result.update(messages=envelopes, count=(count := inbox.count() if envelopes else 0))
        result.pop("truncated", None)
        if count > len(envelopes):
            result["truncated"] = True
        return bool(envelopes), inbox.changes_at

    conversations = environment.conversations()
    with Watch(box, agent) as session:
        # With no time to wait, one transaction both arms and releases.
        if seconds or conversations:
            with box.db.writing():
                session.arm(clock.now())
                if conversations and environment.identity() in (None, agent):
                    from agent_mail.binding import bind

                    bind(box.db, conversations, agent, "watch", clock.now())
        found = session.wait(look, seconds)
    steps = ("read", "watch") if found else ("watch",)
    return {
        **result,
        "timeout": not found,
        "reachable": session.reachable,
        "next": [environment.command(step, agent) for step in steps],
    }


def run(args: Namespace) -> None:
    with Mailbox() as box:
        output.emit(watch(box, args.agent, 0 if args.once else args.timeout_minutes * 60))
