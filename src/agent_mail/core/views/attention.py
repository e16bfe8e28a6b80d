"""All that needs a person now, the worst first. The digest, the dashboards and the phone show this one list."""

from __future__ import annotations

from agent_mail.core.session import Session
from agent_mail.core.state import visibility
from agent_mail.core.state.obligations import Obligations
from agent_mail.core.views import notices, questions
from agent_mail.model import names, times
from agent_mail.model.ladder import Standing
from agent_mail.model.obligations import Task
from agent_mail.model.records import Need
from agent_mail.model.text import one_line
from agent_mail.store import agents, browse, conversations


def is_in(project: str | None, *parties: str) -> bool:
    return project is None or any(names.project_of(party) == project for party in parties)


def _of_work(today: Obligations, standing: Standing, person: str | None, project: str | None) -> Need | None:
    obligation = standing.obligation
    agent = obligation.assignee if isinstance(obligation, Task) else standing.asker
    is_theirs = person is None or standing.rung_of(person) == standing.person
    if not (standing.at_person and is_theirs and is_in(project, agent, *standing.askers(), *standing.holders)):
        return None
    if today.has_stepped_aside(standing):
        return None
    return {
        "kind": "task" if isinstance(obligation, Task) else "question",
        "id": obligation.id,
        "agent": agent,
        "subject": one_line(obligation.subject, 200),
        "why": questions.plight(today, standing),
        "since": times.iso(standing.reaches_person or obligation.asked),
    }


def stalled_assignee(today: Obligations, standing: Standing) -> str | None:
    """The assignee of a task, if the task lies still because that agent does."""
    task, trouble = standing.obligation, today.trouble(standing)
    if not (isinstance(task, Task) and trouble and trouble.is_stall and today.stalls.of(task)):
        return None
    return task.assignee if task.whose_turn == task.assignee else None


def gone_from(today: Obligations, standing: Standing) -> list[str]:
    """The agents of a question or task, if it is the turn of one of them and all have gone."""
    work = standing.obligation
    is_waiting = isinstance(work, Task) and work.state == "waiting"
    if standing.is_paused or is_waiting or names.is_person(work.whose_turn):
        return []
    concerned = [each for each in (work.whose_turn, standing.asker, *standing.ladder) if not names.is_person(each)]
    if not all(today.stalls.verdict(agent).state == "gone" for agent in concerned):
        return []
    return [agent for agent in concerned if not agents.get(today.db, agent).get("left_at")]


def of_deserted_work(session: Session, today: Obligations, work: list[Standing], project: str | None) -> list[Need]:
    """One need for all the work that no agent is left to move or to be knocked for, as when `run` has died."""
    found = {agent for standing in work for agent in gone_from(today, standing)}
    gone = sorted(agent for agent in found if is_in(project, agent) and session.may_be(agent))
    if not gone:
        return []
    since = times.iso(max(today.stalls.verdict(agent).since for agent in gone))
    why = f"Nothing is running for the open work of {notices.some(gone)}. Start the agents, or their `run`, again"
    first = gone[0]
    return [{"kind": "agent", "id": first, "agent": first, "agents": gone, "subject": "", "why": why, "since": since}]


def _of_agents(session: Session, today: Obligations, project: str | None) -> list[Need]:
    """Those at a prompt or a limit, with or without open work."""
    found: list[Need] = []
    for agent in sorted(conversations.held_up(session.db)):
        verdict = today.stalls.verdict(agent)
        if verdict.state in ("prompt", "failing", "unauthorized") and is_in(project, agent) and session.may_be(agent):
            why, since = f"{agent} {verdict.reason}", times.iso(verdict.since)
            found.append({"kind": "agent", "id": agent, "agent": agent, "subject": "", "why": why, "since": since})
    return found


def _of_mail(session: Session, people: list[str], project: str | None, listed: set[str]) -> list[Need]:
    """Unread direct mail, unless it is quiet, or stands for a question or task that is listed already."""
    return [
        {
            "kind": "mail",
            "id": mail["id"],
            "agent": str(mail["sender"]),
            "subject": one_line(str(mail["subject"]), 200),
            "why": f"Unread mail from {mail['via'] or mail['sender']}",
            "since": str(mail["created"]),
        }
        for mail in browse.unread(session.db, people)
        if not (mail["quiet"] or mail["id"] in listed or mail["about"] in listed)
        and is_in(project, str(mail["sender"]))
        and session.is_party(mail["sender"])
    ]


def of_work_and_agents(
    session: Session, today: Obligations, work: list[Standing], person: str | None, project: str | None
) -> list[Need]:
    """All but the mail, which the dashboards gather by thread."""
    found, named = of_deserted_work(session, today, work, project), set()
    for standing in work:
        if need := _of_work(today, standing, person, project):
            found.append(need)
            named.add(stalled_assignee(today, standing))
    # A task that has stalled with its assignee says already what holds that agent up.
    return found + [need for need in _of_agents(session, today, project) if need["agent"] not in named]


def needs(session: Session, today: Obligations, person: str | None, project: str | None) -> list[Need]:
    """With no `person`, what needs any of them. Mail to `human:operator` is every person's."""
    visible = [standing for standing in today.open("both") if visibility.sees_obligation(session, standing)]
    listed = {standing.obligation.id for standing in visible if standing.at_person}
    people = [person, names.OPERATOR] if person else agents.matching(session.db, "human:*")
    return of_work_and_agents(session, today, visible, person, project) + _of_mail(session, people, project, listed)
