"""Where one agent stands, small enough to read after every restart."""

from __future__ import annotations

from agent_mail.core.state import liveness
from agent_mail.core.state.inbox import Inbox
from agent_mail.core.views import notices
from agent_mail.core.views.tasks import pressing_first, short_row
from agent_mail.model import text, times
from agent_mail.model.steps import Step
from agent_mail.model.verdict import WATCH_LOOKS
from agent_mail.store import agents, messages, tasks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_mail.core.session import Session
    from agent_mail.model.ladder import Standing
    from agent_mail.model.records import Brief, BriefQuestion, DirectReport

_USUAL_BYTES = 1990
_MOST_BYTES = 3990
_QUESTIONS = 3
_TASKS = 5
_REPORTS = 8
_WORST_FIRST = list(WATCH_LOOKS)


def _question(inbox: Inbox, climb: Standing, is_owed: bool) -> BriefQuestion:
    question = climb.obligation
    party: BriefQuestion = {"sender": question.sender} if is_owed else {"recipient": question.recipient}
    row: BriefQuestion = {
        "id": question.id,
        **party,
        "subject": text.cut(question.subject, 60),
        "blocks": question.blocks,
        "age_seconds": climb.age // times.SECOND,
    }
    if inbox.obligations.last_word(climb).answered_at:
        row["replied"] = True
    if question.via:
        row["via"] = question.via
    return row


def _direct_reports(inbox: Inbox) -> list[DirectReport]:
    session, coordinators = inbox.session, inbox.obligations.coordinators
    reports: list[DirectReport] = [
        {"agent": name, "watch_state": session.watches(name, inbox.now).state}
        for name in sorted(coordinators)
        if coordinators[name] == inbox.agent and not agents.get(session.db, name)["left_at"]
    ]
    return sorted(reports, key=lambda report: _WORST_FIRST.index(report["watch_state"]))


def _shrink(brief: Brief) -> None:
    """Drop the least pressing rows until it fits. Only the hard limit costs a list its first row."""
    lists: list[list[Any]] = [brief["reports"], brief["awaits"], brief["owes"], brief.get("tasks", [])]
    for budget, keep in ((_USUAL_BYTES, 1), (_MOST_BYTES, 0)):
        while text.size(brief, 2) > budget and (longer := [rows for rows in lists if len(rows) > keep]):
            max(longer, key=text.size).pop()


def _threads_to_read(inbox: Inbox, brief: Brief) -> list[str]:
    """The most pressing question that it owes, answer that it has had, and task that it has been given."""
    owed = [row["id"] for row in brief["owes"]]
    answered = [row["id"] for row in brief["awaits"] if "replied" in row]
    given = [
        row["id"] for row in brief.get("tasks", ()) if row["assignee"] == inbox.agent and row["state"] != "waiting"
    ]
    firsts = dict.fromkeys(owed[:1] + answered[:1] + given[:1])
    return [each for each in firsts if messages.exists(inbox.session.db, each)]


def _receives(inbox: Inbox, brief: Brief) -> bool:
    """A model that has used neither loop yet was taught `receive`. A program may expect what `read` prints."""
    session, facts = inbox.session, agents.get(inbox.session.db, inbox.agent)
    if facts.get("receives"):
        return True
    is_new = brief["watch_state"] == "never" and not inbox.mail.choose("unacked", 1)
    return is_new and bool(liveness.own_conversations(session))


def _steps(inbox: Inbox, brief: Brief, receives: bool, hook_watches: bool) -> list[Step]:
    agent = inbox.agent
    steps = []
    if not receives and inbox.mail.choose("unacked", 1):
        steps.append(Step("read", agent, unacked=True))  # Before the plain read, whose mail it would print again.
    if inbox.count():
        steps.append(Step("receive" if receives else "read", agent))
    steps += [Step("read", agent, thread=each) for each in _threads_to_read(inbox, brief)]
    if brief["owes_total"] + brief["awaits_total"] > 2:
        steps.append(Step("open", agent))
    if brief.get("tasks_total", 0) > 2:
        steps.append(Step("tasks", agent))
    if inbox.is_paused:
        steps.clear()
    if brief["watch_state"] != "armed" and not hook_watches:
        steps.append(Step("receive", agent, wait=True) if receives else Step("watch", agent))
    return steps


def _add_doubt_of_the_name(session: Session, brief: Brief) -> None:
    db, agent = session.db, brief["agent"]
    is_mentioned = brief["reports"] or brief["owes"] or brief["awaits"]
    if not (agents.get(db, agent).get("active") or agents.listed(db, agent) or is_mentioned):
        brief["known"] = False
    if alike := notices.meant(db, agent):
        brief["did_you_mean"] = alike
        if "known" in brief:
            brief["next"] = [session.word(Step("brief", alike[0]))]


def compose(session: Session, agent: str, now: int, hook_watches: bool) -> Brief:
    db, inbox = session.db, Inbox(session, agent, now)
    owes, awaits = inbox.obligations.owed_and_awaited(agent)
    reports = _direct_reports(inbox)
    unread, unacked = agents.counts(db, agent)
    brief: Brief = {
        "agent": agent,
        "coordinator": inbox.obligations.coordinators.get(agent),
        "watch_state": session.watches(agent, now).state,
        "unread": unread,
        "unacked": unacked,
        "owes": [_question(inbox, climb, True) for climb in owes[:_QUESTIONS]],
        "owes_total": len(owes),
        "awaits": [_question(inbox, climb, False) for climb in awaits[:_QUESTIONS]],
        "awaits_total": len(awaits),
        "reports": reports[:_REPORTS],
        "reports_total": len(reports),
        "next": [],
    }
    if note := agents.get(db, agent).get("note"):
        brief["note"] = note
    if (paused_at := inbox.obligations.pauses.since(agent)) is not None:
        brief["paused"] = times.iso(paused_at)
    if own := pressing_first(inbox.obligations, tasks.involving(db, now, agent)):
        brief["tasks"] = [short_row(inbox.obligations, task) for task in own[:_TASKS]]
        brief["tasks_total"] = len(own)
    receives = _receives(inbox, brief)
    if receives and unacked > unread:
        brief["ack_needed"] = False
    steps = _steps(inbox, brief, receives, hook_watches or liveness.hook_watches(session, agent))
    brief["next"] = [session.word(step) for step in steps]
    _add_doubt_of_the_name(session, brief)
    _shrink(brief)
    if len(brief["reports"]) == len(reports):
        del brief["reports_total"]
    return brief
