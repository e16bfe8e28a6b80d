"""Where one agent stands, small enough to read after every restart."""

from __future__ import annotations

from agent_mail import notices, output, shapes
from agent_mail.environment import command
from agent_mail.store import agents, questions
from agent_mail.store.inbox import Inbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.ladder import Standing
    from agent_mail.mailbox import Mailbox

_USUAL_BYTES = 1990
_MOST_BYTES = 3990
_QUESTIONS = 3
_REPORTS = 8
_WORST_FIRST = ("stale", "released", "never", "armed")


def _question(box: Mailbox, standing: Standing, party: str) -> dict[str, object]:
    question = standing.question
    replied = {"replied": True} if questions.replied_at(box.db, standing) else {}
    return {
        "id": question.id,
        party: getattr(question, party),
        "subject": output.cut(question.subject, 60),
        "blocks": question.blocks,
        "age_seconds": shapes.age_seconds(standing),
        **replied,
    }


def _shrink(brief: dict[str, Any]) -> None:
    """Drop the least pressing rows until it fits. Only the hard limit costs a list its first row."""
    lists = [brief["reports"], brief["awaits"], brief["owes"]]
    for budget, keep in ((_USUAL_BYTES, 1), (_MOST_BYTES, 0)):
        while output.size(brief) > budget and (longer := [rows for rows in lists if len(rows) > keep]):
            max(longer, key=output.size).pop()


def brief(box: Mailbox, agent: str, now: int, hook_watches: bool) -> dict[str, Any]:
    db = box.db
    coordinators = agents.coordinators(db)
    owes, awaits = questions.owed_and_awaited(db, agent, now)
    reports = [
        {"agent": name, "watch_state": box.watch_state(name, now)}
        for name in sorted(coordinators)
        if coordinators[name] == agent
    ]
    reports.sort(key=lambda report: _WORST_FIRST.index(report["watch_state"]))
    unread, unacked = agents.counts(db, agent)
    watch_state, inbox = box.watch_state(agent, now), Inbox(db, agent, now)
    awaited = [_question(box, standing, "recipient") for standing in awaits[:_QUESTIONS]]
    threads = [standing.question.id for standing in owes[:1]] + [q["id"] for q in awaited if "replied" in q][:1]
    steps = [
        # Before the plain read, whose mail it would print a second time.
        (inbox.choose("unacked", 1), ("read", agent, "--unacked")),
        (inbox.count(), ("read", agent)),
        *((True, ("read", agent, "--thread", str(thread))) for thread in dict.fromkeys(threads)),
        (len(owes) + len(awaits) > 2, ("open", agent)),
        (watch_state != "armed" and not hook_watches, ("watch", agent)),
    ]
    result: dict[str, Any] = {"agent": agent}
    if not (agents.is_active(db, agent) or agents.listed(db, agent) or reports or owes or awaits):
        result["known"] = False
    if alike := notices.meant(db, agent):
        result["did_you_mean"] = alike
    result.update(
        coordinator=coordinators.get(agent),
        watch_state=watch_state,
        unread=unread,
        unacked=unacked,
        owes=[_question(box, standing, "sender") for standing in owes[:_QUESTIONS]],
        owes_total=len(owes),
        awaits=awaited,
        awaits_total=len(awaits),
        reports=reports[:_REPORTS],
        reports_total=len(reports),
        next=[command(*words) for applies, words in steps if applies],
    )
    if alike and "known" in result:
        result["next"] = [command("brief", alike[0])]
    _shrink(result)
    if len(result["reports"]) == len(reports):
        del result["reports_total"]
    return result
