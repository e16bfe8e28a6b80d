"""What both dashboards show, read in one transaction that changes nothing."""

from __future__ import annotations

from agent_mail.base import arguments, times
from agent_mail.base.operation import operation
from agent_mail.base.records import AgentRow, Message, QuestionRow, Snapshot
from agent_mail.base.session import Session
from agent_mail.base.text import cut
from agent_mail.mail import channels, messages, visibility
from agent_mail.mail.waiting import LONGEST_HOLD, Mail
from agent_mail.person import alerts, needs, status
from agent_mail.team import agents
from agent_mail.team.states import STATES
from agent_mail.work import questions, tasks
from agent_mail.work.ladder import Climb
from agent_mail.work.obligations import Question, Task
from agent_mail.work.open_work import OpenWork

_RECENT = 50
_CROWD = 20
# Each costs a walk of its thread, so only as many as a person will page through.
_MOST_ROWS = 200


def _urgency(row: AgentRow) -> tuple[bool, bool, bool, bool, bool]:
    """Smaller comes first: the stuck, the killed, then those at work, then the idle."""
    is_stuck = row["stuck"] or "trouble" in row or STATES[row["state"]].needs_person
    busy = row["watch_state"] == "armed" or row["watching"] or row["activity"] == "busy"
    involved = row["owes"] or row["awaits"]
    return not is_stuck, row["watch_state"] != "stale", not involved, not busy, not row["unread"]


def _as_tree(rows: list[AgentRow]) -> list[AgentRow]:
    """Each under its coordinator, with `depth`. A team sorts by its most urgent member."""
    names = {row["agent"] for row in rows}
    teams: dict[str | None, list[AgentRow]] = {}
    for row in rows:
        teams.setdefault(row["coordinator"] if row["coordinator"] in names else None, []).append(row)

    def below(lead: str | None, depth: int) -> list[AgentRow]:
        # Past a depth that no screen shows, the rest is listed flat further down.
        members = teams.pop(lead, []) if depth < 50 else []
        branches: list[list[AgentRow]] = [[{**row, "depth": depth}, *below(row["agent"], depth + 1)] for row in members]
        branches.sort(key=lambda branch: min(map(_urgency, branch)))
        return [row for branch in branches for row in branch]

    return below(None, 0) + [row for team in teams.values() for row in team]


def _arranged(rows: list[AgentRow]) -> list[AgentRow]:
    """In a crowd, one team's idle members would bury another team's trouble, so the idle go last."""
    if len(rows) <= _CROWD:
        return _as_tree(rows)
    coordinators = {row["agent"]: row["coordinator"] for row in rows if row["coordinator"]}
    first = {agent for row in rows if not all(_urgency(row)) for agent in agents.chain(row["agent"], coordinators)}
    idle = [row for row in rows if row["agent"] not in first]
    return _as_tree([row for row in rows if row["agent"] in first]) + _as_tree(idle)


def _agents(session: Session, today: OpenWork, work: list[Climb], project: str | None) -> list[AgentRow]:
    asked = [climb.obligation for climb in work if isinstance(climb.obligation, Question)]
    halted = {question.sender for question in asked if question.blocks == "halted"}
    found: list[AgentRow] = []
    for row in status.rows(session, today, work, None, project):
        if "left" not in row:
            ends = Mail(session.db, row["agent"], ()).ends(1, newest=False) if row["unread"] else []
            oldest = times.earliest(*(times.parse(each["created"]) for each in messages.envelopes(session.db, ends)))
            found.append({**row, "stuck": row["agent"] in halted, "oldest": oldest, "depth": 0})
    return _arranged(found)


def _question(session: Session, today: OpenWork, climb: Climb) -> QuestionRow:
    question = climb.obligation
    return {
        **questions.entry(session, today, climb),
        "asked": question.asked,
        "at_person": climb.at_person,
        "may_resolve": climb.may_resolve(),
        "recipient_state": session.watches(question.recipient, climb.now).state,
        "is_task": isinstance(question, Task),
        "why": questions.headline(today, climb),
    }


def _mail(session: Session, project: str | None, now: int) -> list[Message]:
    rowids = visibility.visible(session, messages.recent(session.db, project, _RECENT), now)
    found = [visibility.load(session, "", rowid, now) for rowid in rowids]
    return [{**message, "body": cut(str(message["body"]), 200)} for message in found]


def _warnings(session: Session, project: str | None, now: int) -> list[str]:
    found = [finding["message"] for finding in channels.failures(session, session.db)]
    for one, other in messages.cooling(session.db, now, LONGEST_HOLD):
        if needs.is_in(project, one, other):
            found.append(f"Long exchange between {one} and {other}: hooks hold their plain mail.")
    return found


@operation(arguments.PROJECT, retry="safe", callers=("key", "page"))
def snapshot(session: Session, *, project: str | None = None) -> Snapshot:
    with session.reading() as now:
        today = OpenWork(session, now)
        work = [climb for climb in today.open("both") if visibility.sees_obligation(session, climb)]
        here = [climb for climb in work if needs.is_in(project, *needs.parties(climb))]
        # A task counts among the questions once it needs a person.
        asked = [climb for climb in here if isinstance(climb.obligation, Question) or climb.at_person]
        listed = tasks.pressing_first(today, (each.obligation for each in here if isinstance(each.obligation, Task)))
        beyond = [climb for climb in asked[_MOST_ROWS:] if climb.at_person]
        result: Snapshot = {
            "now": now,
            "questions": [_question(session, today, each) for each in asked[:_MOST_ROWS] + beyond[:_MOST_ROWS]],
            "questions_total": len(asked),
            "agents": _agents(session, today, work, project),
            "tasks": [tasks.row(today, task) for task in listed[:_MOST_ROWS]],
            "tasks_total": len(listed),
            "mail": _mail(session, project, now),
            "warnings": _warnings(session, project, now),
        }
    if session.has_alerts():  # A dashboard has no watch to do it.
        alerts.raise_due(session)
    return result
