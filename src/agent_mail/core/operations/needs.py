"""The lists of the dashboards: what needs the person, what is wrong besides, and what they have answered."""

from __future__ import annotations

from sqlite3 import Row

from agent_mail import arguments
from agent_mail.core.changes import alerts
from agent_mail.core.operations import doctor
from agent_mail.core.session import Session
from agent_mail.core.state import liveness
from agent_mail.core.state.obligations import Obligations
from agent_mail.core.views import attention, letters
from agent_mail.model import limits, names, times
from agent_mail.model.ladder import Standing
from agent_mail.model.obligations import Obligation, Task
from agent_mail.model.overview import Inbox, Need, NeedKind, Pulse, Tone
from agent_mail.model.records import AgentState, Blocks
from agent_mail.model.text import cut
from agent_mail.model.verdict import Verdict
from agent_mail.operation import Arg, operation
from agent_mail.store import agents, browse, messages

_WORST_FIRST: tuple[Tone, ...] = ("stuck", "slowed", "ready", "plain")
_ASKERS: dict[Blocks, tuple[str, Tone]] = {
    "halted": ("halted", "stuck"),
    "degraded": ("degraded", "slowed"),
    "none": ("question", "plain"),
}
_HELD_UP: dict[AgentState, str] = {"prompt": "at a prompt", "unauthorized": "cannot log in", "failing": "failing"}
_LONGEST_SUBJECT = 200


def _need(kind: NeedKind, id: str, agent: str, subject: str, label: str, tone: Tone, since: int) -> Need:
    subject = cut(str(subject), _LONGEST_SUBJECT)
    return Need(kind=kind, id=id, agent=agent, subject=subject, label=label, tone=tone, since=since, unread=0)


def _of_work(work: Obligation, agent: str, label: str, tone: Tone, since: int | None = None) -> Need:
    kind: NeedKind = "task" if isinstance(work, Task) else "question"
    return _need(kind, work.id, agent, work.subject, label, tone, since or work.asked)


def _held_up(verdict: Verdict) -> str | None:
    return "at a limit" if verdict.reason == liveness.FAILURES["rate_limited"] else _HELD_UP.get(verdict.state)


class _Lists:
    """Each thing goes into one of three lists, or into none. `needed` has what `attention` says of each id."""

    def __init__(self, session: Session, today: Obligations, person: str, needed: dict[str, str]) -> None:
        self._session = session
        self._needed = needed
        self._today = today
        self._person = person
        self._own = letters.own_names(person)
        self._threads: dict[str, str] = {}
        self.needs: dict[str, Need] = {}
        self.troubles: list[Need] = []
        self.answered: list[Need] = []

    def _in_trouble(self, standing: Standing, agent: str) -> Need | None:
        trouble = self._today.trouble(standing)
        if trouble is None:
            return None
        label = "stalled" if trouble.is_stall else trouble.why
        if assignee := attention.stalled_assignee(self._today, standing):
            label = _held_up(self._today.stalls.verdict(assignee)) or label
        return _of_work(standing.obligation, agent, label, "stuck", trouble.since)

    def add_question(self, standing: Standing) -> None:
        question, last_word = standing.obligation, self._today.last_word(standing)
        is_own, is_needed = standing.asker == self._person, question.id in self._needed
        if is_own and last_word.answered_at is not None:
            self.needs[question.id] = _of_work(
                question, last_word.sender, "answered you", "ready", last_word.answered_at
            )
        elif is_own and is_needed:
            self.needs[question.id] = _of_work(question, question.recipient, "no answer", "slowed")
        elif is_needed:
            label, tone = _ASKERS[question.blocks] if last_word.is_unanswered else ("answered, still open", "plain")
            self.needs[question.id] = _of_work(question, standing.asker, label, tone)
        elif standing.is_held_by(self._person):
            label = "asked back" if last_word.asked_back else "answered"
            self.answered.append(_of_work(question, standing.asker, label, "plain"))
        elif self._today.deadlock(standing):
            self.troubles.append(_of_work(question, standing.asker, "deadlock", "stuck"))
        elif stalled := self._in_trouble(standing, question.recipient):
            self.troubles.append(stalled)

    def add_task(self, standing: Standing, task: Task) -> None:
        is_needed, trouble = task.id in self._needed, self._in_trouble(standing, task.assignee)
        if task.assignee in self._own and task.state in ("offered", "working", "blocked"):
            self.needs[task.id] = _of_work(task, task.sender, "task for you", "slowed")
        elif is_needed and task.state == "done":
            self.needs[task.id] = _of_work(task, task.assignee, "to review", "ready")
        elif is_needed:
            self.needs[task.id] = trouble or _of_work(task, task.assignee, task.state, "stuck")
        elif trouble:
            self.troubles.append(trouble)

    def add_agent(self, agent: str, has_work: bool) -> None:
        """One that ended in order, with nothing left for it to do, is no trouble."""
        session, verdict = self._session, self._today.stalls.verdict(agent)
        why = f"It {verdict.reason}"
        if agent in self._needed and (label := _held_up(verdict)):
            self.needs[agent] = _need("agent", agent, agent, why, label, "stuck", verdict.since)
        elif agent in self._needed:
            self.needs[agent] = _need("agent", agent, agent, self._needed[agent], "not running", "stuck", verdict.since)
        elif verdict.state == "gone":
            was_killed = session.watches(agent, self._today.now).state == "stale"
            if has_work or was_killed or agents.get(session.db, agent)["unread"]:
                self.troubles.append(_need("agent", agent, agent, why, "gone", "stuck", verdict.since))

    def _thread_of(self, message_id: str) -> str:
        """The nearest question or task at or above a message, or else the first message of its thread."""
        db, walked = self._session.db, set()
        current = browse.first_copy(db, message_id)
        while current not in self._threads:
            walked.add(current)
            work, above = self._today.get(current), browse.parent(db, current)
            if work:
                self._threads[current] = work.obligation.id
            elif above is None or above in walked:
                self._threads[current] = current
            else:
                current = above
        self._threads.update(dict.fromkeys(walked, self._threads[current]))
        return self._threads[current]

    def add_mail(self, message: Row) -> None:
        """A thread's mail shares one row, which opens at the oldest and names the newest."""
        thread = self._thread_of(message["id"]) if message["is_linked"] else message["id"]
        if thread == message["id"] and any(need["id"] == thread for need in self.answered):
            return  # The question itself, which another rung has answered.
        since = times.parse(message["created"]) or self._today.now
        need = self.needs.setdefault(thread, _need("mail", message["id"], "", "", "", "plain", since))
        need["unread"] += 1
        if need["kind"] == "mail":
            need["agent"], need["since"] = str(message["via"] or message["sender"]), since
            need["subject"] = cut(str(message["subject"]), _LONGEST_SUBJECT)
            need["label"] = "mail" if need["unread"] == 1 else f"{need['unread']} messages"


def _worst_first(needs: list[Need]) -> list[Need]:
    """Then the oldest first, but of plain mail the newest, so that a backlog hides no news."""

    def place(need: Need) -> tuple[int, bool, int]:
        is_mail = need["kind"] == "mail"
        return _WORST_FIRST.index(need["tone"]), is_mail, -need["since"] if is_mail else need["since"]

    return sorted(needs, key=place)


def _parties(standing: Standing) -> list[str]:
    work = standing.obligation
    return [*standing.askers(), *standing.holders, work.assignee if isinstance(work, Task) else work.recipient]


@operation(arguments.AGENT, arguments.PROJECT, Arg("limit", limits.count), retry="safe", callers=("page",))
def inbox(session: Session, *, agent: str, project: str | None = None, limit: int = 100) -> Inbox:
    db = session.db
    with session.reading() as now:
        today = Obligations(session, now)
        work = [standing for standing in today.open("both") if attention.is_in(project, *_parties(standing))]
        needs = attention.of_work_and_agents(session, today, work, agent, project)
        lists = _Lists(session, today, agent, {need["id"]: need["why"] for need in needs})
        for standing in work:
            if isinstance(standing.obligation, Task):
                lists.add_task(standing, standing.obligation)
            else:
                lists.add_question(standing)
        involved = {name for standing in work for name in _parties(standing)}
        team = [name for name in agents.active(db) if attention.is_in(project, name) and not names.is_person(name)]
        for name in team:
            lists.add_agent(name, name in involved)
        for message in browse.unread(db, letters.own_names(agent)):
            if attention.is_in(project, str(message["sender"])):
                lists.add_mail(message)
        return {
            "needs": _worst_first(list(lists.needs.values()))[:limit],
            "needs_total": len(lists.needs),
            "troubles": _worst_first(lists.troubles)[:limit],
            "troubles_total": len(lists.troubles),
            "answered": lists.answered[:limit],
            "answered_total": len(lists.answered),
            "paused": len([name for name in team if today.pauses.since(name) is not None]),
            "warnings": [finding["message"] for finding in doctor.alert_findings(session, db)],
            "is_empty": not agents.listed(db),
        }


@operation(arguments.AGENT, Arg("ids", limits.ids), retry="safe", callers=("page",))
def mark_read(session: Session, *, agent: str, ids: list[str]) -> None:
    """Mark mail that the person has opened. Others' mail is left as it is."""
    with session.writing() as now:
        for given in ids:
            message = messages.find(session.db, given)
            if message["recipient"] in letters.own_names(agent):
                messages.mark(session.db, message["recipient"], message, "read_at", times.iso(now))


@operation(retry="safe", callers=("page",))
def raise_alerts(session: Session) -> None:
    """For a dashboard, which has no watch to do it."""
    if session.has_alerts():
        alerts.raise_due(session)


@operation(retry="safe", callers=("page",))
def pulse(session: Session) -> Pulse:
    """The cheapest sign that the mailbox answers, and of whether it has changed."""
    with session.reading() as now:
        return {"version": browse.version(session.db), "now": now}
