"""`watch`: block until `read` has something."""

from __future__ import annotations

from agent_mail import arguments
from agent_mail.core.changes.watch import Watch
from agent_mail.core.state import onlooker
from agent_mail.core.state.inbox import Inbox
from agent_mail.model import limits
from agent_mail.model.steps import Step
from agent_mail.operation import Arg, Manual, operation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.core.session import Session
    from agent_mail.model.records import Watched

_MOST_ENVELOPES = 50


def _has_something(inbox: Inbox) -> bool:
    return bool(inbox.knocks or inbox.loud())


def _minutes(label: str, word: str) -> float:
    minutes: float = limits.between(5, 240)(label, arguments.number(label, word))
    return minutes * 60


@operation(
    arguments.YOU,
    Arg(
        "--timeout-minutes",
        limits.seconds,
        "5-240, default 55",
        "From 5 to 240; 55 by default.",
        read=_minutes,
        dest="timeout",
        default=55.0,
    ),
    Arg("--once", limits.seconds, "do not block", dest="timeout", sets=0),
    retry="safe",
    callers=("key", "model"),
    pace="timed",
    manual=Manual(
        "Block until read has something. Run it in the background.",
        "Marks nothing read and prints no bodies. A timeout is a result, with exit 0.",
        "agent messages count timeout reachable next",
        ("watch web:api", "watch web:api --once"),
        sometimes={"truncated": "True when more than the 50 listed are waiting.", "notices": "As for `receive`."},
        notes={
            "reachable": "True only if another watch of yours is still armed.",
            "next": "The commands to run, in order.",
        },
        item_fields="id sender subject type created",
    ),
)
def watch(session: Session, agent: str, timeout: float = 55 * 60) -> Watched:
    def settle(inbox: Inbox, found: bool) -> Watched:
        envelopes = inbox.envelopes(_MOST_ENVELOPES) if found else []
        count = inbox.count() if found else 0
        steps = [Step("read", agent), Step("watch", agent)] if found else [Step("watch", agent)]
        result: Watched = {
            "agent": agent,
            "messages": envelopes,
            "count": count,
            "timeout": not found,
            "reachable": running.reachable,
            "next": [session.word(step) for step in steps],
        }
        if count > len(envelopes):
            result["truncated"] = True
        return result

    running = Watch(session, agent)
    if caution := onlooker.caution(session, agent):
        # It never waits: it would pass for the reader's watch, and no `read` of the caller's would quieten it.
        with session.reading() as now:
            inbox = Inbox(session, agent, now)
            seen = settle(inbox, _has_something(inbox))
        return {**seen, "next": [], "notices": [{"code": "not_your_mail", "message": caution}]}
    return running.run(_has_something, timeout, settle)
