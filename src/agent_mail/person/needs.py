"""The one list of what needs a person. The digest, the dashboards and the alerts all draw it."""

from __future__ import annotations

from agent_mail.base import names, times
from agent_mail.base.text import one_line
from agent_mail.mail import notices
from agent_mail.person import queries
from agent_mail.team import agents, conversations
from agent_mail.team.states import Look
from agent_mail.work import questions
from agent_mail.work.obligations import ASKER_LOOKS, TASK_LOOKS, Task
from agent_mail.work.stalls import SILENT_INTERVALS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from agent_mail.base import records
    from agent_mail.base.records import NeedKind
    from agent_mail.base.session import Session
    from agent_mail.team.states import Verdict
    from agent_mail.work.ladder import Climb
    from agent_mail.work.open_work import OpenWork

_LONGEST_SUBJECT = 200


class Need:
    """`id` is that of a question, task or mail, or an agent's name. `why` is the long form of its label."""

    person = ""  # Who is to act on it.
    reached: int | None = None  # When it came to the person, if it is worth an alert.
    climb: Climb | None = None  # Of a question or task.
    part_of: str | None = None  # A question or task whose own row would say the same.
    agents: Sequence[str] = ()  # Where nothing is running for open work: all who have gone from it.
    is_linked = False  # Mail that may share a thread.

    def __init__(self, kind: NeedKind, id: str, agent: str, subject: str, look: Look, since: int, why: str) -> None:
        self.kind = kind
        self.id = id
        self.agent = agent
        self.subject = one_line(str(subject), _LONGEST_SUBJECT)
        self.look = look
        self.since = since
        self.why = why


def own_names(person: str) -> list[str]:
    """What reaches human:operator is any person's."""
    return list(dict.fromkeys([person, names.OPERATOR]))


def is_in(project: str | None, *parties: str) -> bool:
    return project is None or any(names.project_of(party) == project for party in parties)


def parties(climb: Climb) -> list[str]:
    work = climb.obligation
    return [*climb.askers(), *climb.holders, work.assignee if isinstance(work, Task) else work.recipient]


def awaits_review(climb: Climb) -> bool:
    """Only a person's review is left, so no agent need be running for it."""
    work = climb.obligation
    return isinstance(work, Task) and work.state == "done" and names.is_person(work.sender)


def task_look(row: records.Task) -> Look:
    """Only work that was done counts as accepted."""
    if "closed_as" in row:
        return Look("declined, closed" if row["closed_as"] == "declined" else "closed, not done", "plain")
    return Look("queued", "plain") if "queued" in row else TASK_LOOKS[row["state"]]


def work_row(today: OpenWork, climb: Climb, agent: str, look: Look, since: int | None = None) -> Need:
    work = climb.obligation
    kind: NeedKind = "task" if isinstance(work, Task) else "question"
    need = Need(kind, work.id, agent, work.subject, look, since or work.asked, questions.headline(today, climb))
    need.climb = climb
    return need


def agent_row(verdict: Verdict) -> Need:
    return Need("agent", verdict.agent, verdict.agent, "", verdict.state, verdict.since, verdict.why)


def trouble_row(today: OpenWork, climb: Climb, agent: str) -> Need | None:
    """Work that is not moving. Where the state of `agent` is the cause, and needs a person, it goes by that."""
    trouble = today.trouble(climb)
    if trouble is None:
        return None
    look = Look("stalled" if trouble.is_stall else trouble.why, "bad")
    if today.stalled_agent(climb) == agent and today.stalls.verdict(agent).state.needs_person:
        look = today.stalls.verdict(agent).state
    return work_row(today, climb, agent, look, trouble.since)


def _of_question(today: OpenWork, climb: Climb, person: str | None, has_reached: bool) -> Need | None:
    question, last_word = climb.obligation, today.last_word(climb)
    is_own = climb.asker == person if person else names.is_person(climb.asker)
    if is_own and last_word.answered_at is not None:
        need = work_row(today, climb, last_word.sender, Look("answered you", "good"), last_word.answered_at)
        need.person, need.why = climb.asker, f"{last_word.sender} has answered {climb.asker}"
        return need
    if not has_reached:
        return None
    if is_own:
        return work_row(today, climb, question.recipient, Look("no answer", "warn"))
    look = ASKER_LOOKS[question.blocks] if last_word.is_unanswered else Look("answered, still open", "plain")
    return work_row(today, climb, climb.asker, look)


def answered_at(today: OpenWork, task: Task) -> int | None:
    """When a person answered a blocked task. One that stays blocked all the same comes back to them."""
    if task.state != "blocked":
        return None
    since = max(task.asked, today.now - SILENT_INTERVALS * task.interval)
    for message_id, created in queries.people_wrote(today.db, task.assignee, since):
        sent = times.parse(created) or 0
        if sent > since and any(each.obligation.id == task.id for each in today.open_above(message_id)):
            return sent
    return None


def _of_task(today: OpenWork, climb: Climb, task: Task, person: str | None, has_reached: bool) -> Need | None:
    is_own = task.assignee in own_names(person) if person else names.is_person(task.assignee)
    if is_own and task.state in ("offered", "working", "blocked"):
        need = work_row(today, climb, task.sender, Look("task for you", "warn"))
        need.person = task.assignee
        return need
    if not has_reached or answered_at(today, task):
        return None
    if task.state == "done":
        return work_row(today, climb, task.assignee, Look("to review", "good"))
    in_trouble = trouble_row(today, climb, task.assignee)
    return in_trouble or work_row(today, climb, task.assignee, Look(task.state, "bad"))


def of_work(today: OpenWork, work: list[Climb], person: str | None) -> list[Need]:
    """What has climbed to the person, answers to their own questions, and the tasks that they were given."""
    found = []
    for climb in work:
        is_theirs = person is None or climb.rung_of(person) == climb.person
        has_reached = climb.at_person and is_theirs and not today.has_stepped_aside(climb)
        if isinstance(climb.obligation, Task):
            need = _of_task(today, climb, climb.obligation, person, has_reached)
        else:
            need = _of_question(today, climb, person, has_reached)
        if need is None:
            continue
        if has_reached:
            need.reached = climb.reaches_person or climb.obligation.asked
            need.person = need.person or climb.person
        found.append(need)
    return found


def gone_from(today: OpenWork, climb: Climb) -> list[str]:
    """The agents of a question or task, if it is the turn of one of them and all have gone."""
    work = climb.obligation
    is_waiting = isinstance(work, Task) and work.state == "waiting"
    if climb.is_paused or is_waiting or names.is_person(work.whose_turn):
        return []
    concerned = [each for each in (work.whose_turn, climb.asker, *climb.ladder) if not names.is_person(each)]
    if not all(today.stalls.verdict(agent).is_gone for agent in concerned):
        return []
    return [agent for agent in concerned if today.stalls.verdict(agent).name != "left"]


def of_deserted_work(session: Session, today: OpenWork, work: list[Climb], project: str | None) -> list[Need]:
    """One need for all the work and people's mail that no agent is left to move or read, as when `run` has died."""
    found = {agent for climb in work for agent in gone_from(today, climb)}
    for agent in queries.with_unread_from_people(today.db):
        verdict = today.stalls.verdict(agent)
        if verdict.is_gone and verdict.name != "left" and today.pauses.since(agent) is None:
            found.add(agent)
    gone = sorted(agent for agent in found if is_in(project, agent) and session.may_be(agent))
    if not gone:
        return []
    since = max(today.stalls.verdict(agent).since for agent in gone)
    why = f"Nothing is running for the open work of {notices.some(gone)}. Start the agents, or their `run`, again"
    need = Need("agent", gone[0], gone[0], "", Look("not running", "bad"), since, why)
    need.agents = gone
    return [need]


def _of_agents(session: Session, today: OpenWork, listed: list[Need], project: str | None) -> list[Need]:
    """Those whose state needs a person, with or without open work."""
    stalled = {today.stalled_agent(need.climb): need.id for need in listed if need.climb}
    found = []
    for agent in sorted(conversations.held_up(session.db)):
        verdict = today.stalls.verdict(agent)
        if verdict.state.needs_person and is_in(project, agent) and session.may_be(agent):
            need = agent_row(verdict)
            need.reached, need.part_of = verdict.since, stalled.get(agent)
            found.append(need)
    return found


def _of_mail(session: Session, person: str | None, project: str | None, only_untold: bool, now: int) -> list[Need]:
    """Unread direct mail, oldest first."""
    people = own_names(person) if person else agents.matching(session.db, "human:*")
    found = []
    for mail in queries.unread(session.db, people, untold_to=person if only_untold else None):
        sender, author = str(mail["sender"]), str(mail["via"] or mail["sender"])
        if author == person or not (is_in(project, sender) and session.is_party(sender)):
            continue
        since, why = times.parse(mail["created"]) or now, f"Unread mail from {author}"
        need = Need("mail", mail["id"], author, mail["subject"], Look("mail", "plain"), since, why)
        need.person, need.part_of, need.is_linked = mail["recipient"], mail["about"], mail["is_linked"]
        if mail["is_news"]:
            need.reached = since
        found.append(need)
    return found


def find(
    session: Session,
    today: OpenWork,
    work: list[Climb],
    person: str | None,
    project: str | None = None,
    only_untold_mail: bool = False,
) -> list[Need]:
    """All that needs the person, or with none, any of them. `work` is the open questions and tasks to look at."""
    listed = of_work(today, [climb for climb in work if is_in(project, *parties(climb))], person)
    return [
        *of_deserted_work(session, today, work, project),
        *listed,
        *_of_agents(session, today, listed, project),
        *_of_mail(session, person, project, only_untold_mail, today.now),
    ]


def without_repeats(found: list[Need]) -> list[Need]:
    """A task's row says already what holds its assignee up, and what its report was."""
    tasks = {need.id: need for need in found if need.kind == "task"}

    def is_repeat(need: Need) -> bool:
        task = tasks.get(need.part_of or "")
        return task is not None and (need.kind == "mail" or need.agent == task.agent)

    return [need for need in found if not is_repeat(need)]
