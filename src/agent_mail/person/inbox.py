"""The lists of the dashboards: what needs the person, what is wrong besides, and what they have answered."""

from __future__ import annotations

from typing import get_args

from agent_mail.base import arguments, limits, names, times
from agent_mail.base.operation import Arg, operation
from agent_mail.base.records import Tone
from agent_mail.base.session import Session
from agent_mail.mail import channels, messages
from agent_mail.person import alerts, answer, needs, queries
from agent_mail.person.needs import Need
from agent_mail.person.records import NeedRow, Overview, Pulse
from agent_mail.team import agents
from agent_mail.team.states import Look
from agent_mail.work.ladder import Climb
from agent_mail.work.obligations import Task
from agent_mail.work.open_work import OpenWork

_WORST_FIRST = get_args(Tone)
_LONG_UNREAD = times.HOUR


def _row(need: Need) -> NeedRow:
    return {
        "kind": need.kind,
        "id": need.id,
        "key": need.id,
        "agent": need.agent,
        "subject": need.subject or need.why,
        "label": need.look.label,
        "tone": need.look.tone,
        "since": need.since,
        "unread": 0,
    }


def _answered(today: OpenWork, climb: Climb, person: str) -> Need | None:
    """Of work that is not in "Needs you"."""
    work = climb.obligation
    if isinstance(work, Task):
        at = needs.answered_at(today, work) if climb.is_held_by(person) else None
        return needs.work_row(today, climb, work.assignee, Look("answered", "plain"), at) if at else None
    if not climb.is_held_by(person):
        return None
    label = "asked back" if today.last_word(climb).asked_back else "answered"
    return needs.work_row(today, climb, climb.asker, Look(label, "plain"))


def _troubled_work(today: OpenWork, climb: Climb) -> Need | None:
    work = climb.obligation
    if today.deadlock(climb):
        return needs.work_row(today, climb, climb.asker, Look("deadlock", "bad"))
    return needs.trouble_row(today, climb, work.assignee if isinstance(work, Task) else work.recipient)


def _missed(today: OpenWork, team: list[str], work: list[Climb]) -> list[Need]:
    """Those who have gone. One that ended in order, with nothing left for it to do, is no trouble."""
    involved = {name for climb in work if not needs.awaits_review(climb) for name in needs.parties(climb)}
    found = []
    for verdict in map(today.stalls.verdict, team):
        has_work = verdict.agent in involved or queries.oldest_unread(today.db, verdict.agent)
        if verdict.is_gone and (has_work or verdict.name == "killed"):
            found.append(needs.agent_row(verdict))
    return found


def _not_reading(today: OpenWork, project: str | None, listed: set[str]) -> list[Need]:
    """Those who have long left mail unread. A name that has never been started is among them."""
    found = []
    for agent in agents.listed(today.db):
        is_excused = names.is_person(agent) or today.pauses.since(agent) is not None
        if is_excused or agent in listed or not needs.is_in(project, agent):
            continue
        mail = queries.oldest_unread(today.db, agent)
        since = times.parse(mail["created"]) if mail else None
        if mail and since and today.now - since >= _LONG_UNREAD and today.stalls.verdict(agent).name != "left":
            found.append(Need("agent", agent, agent, mail["subject"], Look("unread mail", "warn"), since, ""))
    return found


def _pauses(today: OpenWork, project: str | None) -> list[str]:
    return [target for target in today.pauses.targets() if target == "*" or needs.is_in(project, target)]


def _thread_of(today: OpenWork, message_id: str, known: dict[str, str]) -> str:
    """The nearest question or task at or above a message, or else the first message of its thread."""
    current, walked = queries.first_copy(today.db, message_id), set()
    while current not in known:
        walked.add(current)
        work, above = today.get(current), queries.parent(today.db, current)
        if work:
            known[current] = work.obligation.id
        elif above is None or above in walked:
            known[current] = current
        else:
            current = above
    known.update(dict.fromkeys(walked, known[current]))
    return known[current]


def _by_thread(today: OpenWork, found: list[Need], answered: set[str]) -> list[NeedRow]:
    """A thread's mail shares one row: that of its question or task, or else one that names its newest mail."""
    rows = {need.id: _row(need) for need in needs.without_repeats(found) if need.kind != "mail"}
    threads: dict[str, str] = {}
    for need in found:
        if need.kind != "mail" or need.id in answered or need.part_of in answered:
            continue
        key = _thread_of(today, need.id, threads) if need.is_linked else need.id
        row = rows.setdefault(key, {**_row(need), "key": key})
        row["unread"] += 1
        if row["kind"] == "mail" and row["unread"] > 1:
            rows[key] = {**_row(need), "key": key, "unread": row["unread"], "label": f"{row['unread']} messages"}
    return list(rows.values())


def _worst_first(rows: list[NeedRow]) -> list[NeedRow]:
    """Then the oldest first, but of plain mail the newest, so that a backlog hides no news."""

    def place(row: NeedRow) -> tuple[int, bool, int]:
        is_mail = row["kind"] == "mail"
        return _WORST_FIRST.index(row["tone"]), is_mail, -row["since"] if is_mail else row["since"]

    return sorted(rows, key=place)


@operation(arguments.AGENT, arguments.PROJECT, Arg("limit", limits.count), retry="safe", callers=("page",))
def inbox(session: Session, *, agent: str, project: str | None = None, limit: int = 100) -> Overview:
    db = session.db
    with session.reading() as now:
        today = OpenWork(session, now)
        work = [climb for climb in today.open("both") if needs.is_in(project, *needs.parties(climb))]
        team = [name for name in agents.active(db) if needs.is_in(project, name) and not names.is_person(name)]
        found = needs.find(session, today, work, agent, project)
        listed = {need.id for need in found if need.kind != "mail"}
        answered, troubles = [], _missed(today, [name for name in team if name not in listed], work)
        for climb in work:
            if climb.obligation.id in listed:
                continue
            if dealt_with := _answered(today, climb, agent):
                answered.append(dealt_with)
            elif trouble := _troubled_work(today, climb):
                troubles.append(trouble)
        troubles += _not_reading(today, project, listed | {need.id for need in troubles})
        rows = _by_thread(today, found, {need.id for need in answered})
        return {
            "needs": _worst_first(rows)[:limit],
            "needs_total": len(rows),
            "troubles": _worst_first([_row(need) for need in troubles])[:limit],
            "troubles_total": len(troubles),
            "answered": [_row(need) for need in answered[:limit]],
            "answered_total": len(answered),
            "paused": len([name for name in team if today.pauses.since(name) is not None]),
            "pauses": _pauses(today, project),
            "warnings": [finding["message"] for finding in channels.failures(session, db)],
            "is_empty": not agents.listed(db),
        }


@operation(arguments.AGENT, Arg("ids", limits.ids), retry="safe", callers=("page",))
def mark_read(session: Session, *, agent: str, ids: list[str]) -> None:
    """Mark the person's own copies of mail that they have seen. Others' mail is left as it is."""
    with session.writing() as now:
        for given in ids:
            answer.mark_seen(session, agent, messages.find(session.db, given)["id"], now)


@operation(retry="safe", callers=("page",))
def raise_alerts(session: Session) -> None:
    """For a dashboard, which has no watch to do it."""
    if session.has_alerts():
        alerts.raise_due(session)


@operation(retry="safe", callers=("page",))
def pulse(session: Session) -> Pulse:
    """The cheapest sign that the mailbox answers, and of whether it has changed."""
    with session.reading() as now:
        return {"version": queries.version(session.db), "now": now}
