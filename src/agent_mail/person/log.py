"""`log`: what happened, newest first. Its digest has a span of that on one screen, with what needs the person first."""

from __future__ import annotations

from agent_mail.base import arguments, limits, names, records, times
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.records import Digest, Event, Log, Spent
from agent_mail.base.session import Session, Step
from agent_mail.base.text import one_line
from agent_mail.inbox import knocks
from agent_mail.mail import messages, visibility
from agent_mail.person import needs, timeline
from agent_mail.person.needs import Need
from agent_mail.team import agents, events
from agent_mail.work import questions
from agent_mail.work.ladder import Climb
from agent_mail.work.obligations import Task
from agent_mail.work.open_work import OpenWork

_USUAL_LIMIT = 50
_DIGEST_ROWS = 5
# A conversation that starts this long after its agent joined is not the agent's first.
_FIRST_START = times.MINUTE


def shown(event: events.EventRow) -> Event:
    """An event as `log` prints it."""
    row: Event = {"at": times.iso(event["at"]), "kind": event["kind"], "agent": event["agent"]}
    if event["other"]:
        row["to"] = event["other"]
    if event["about"]:
        row["about"] = event["about"]
    if event["subject"]:
        row["subject"] = one_line(event["subject"], 200)
    if event["note"]:
        row["note"] = event["note"]
    return {**row, **event["details"]}


def _parties(session: Session, agent: str | None, project: str | None) -> list[str] | None:
    """The names whose events are asked for, or None for all. A limited key gets only those of its own."""
    patterns = session.allowed
    if agent or project:
        patterns = [agent or f"{project}:*"]
    if patterns is None:
        return None
    found = [name for pattern in patterns for name in (pattern, *agents.matching(session.db, pattern))]
    return [name for name in dict.fromkeys(found) if project in (None, names.project_of(name))]


class Query:
    """The filters of one call."""

    def __init__(
        self, session: Session, now: int, agent: str | None, project: str | None, about: str | None, before: int
    ) -> None:
        self._session = session
        self.today = OpenWork(session, now)
        self.parties = _parties(session, agent, project)
        self.about = about and self.today.require(visibility.find(session, about, now)["id"]).obligation.id
        self._before = before

    def concerns(self, about: str | None, *parties: str | None) -> bool:
        is_theirs = self.parties is None or any(party in self.parties for party in parties)
        return is_theirs and self.about in (None, about)

    def unrecorded_stalls(self, since: int) -> list[events.EventRow]:
        """Each has the time that it would be stored under, since paging goes by time."""
        found: dict[int, events.EventRow] = {}
        for climb in self.today.open("both"):
            if event := self.today.stall_event(climb):
                at = events.free_time(self.today.db, event["at"], found)
                found[at] = {**event, "at": at}
        in_time = [event for at, event in found.items() if since <= at < self._before]
        return [event for event in in_time if self.concerns(event["about"], event["agent"], event["other"])]

    def events(self, since: int, limit: int) -> list[events.EventRow]:
        """The newest, with the stalls that nobody has recorded yet."""
        found = {event["at"]: event for event in self.unrecorded_stalls(since)}
        for party in [None] if self.parties is None else self.parties:
            for event in events.latest(self._session.db, since, self._before, limit, self.about, party):
                found[event["at"]] = event
            if len(found) >= limit:  # The other parties matter only if they have newer events.
                found = {at: found[at] for at in sorted(found)[-limit:]}
                since = min(found)
        return sorted(found.values(), key=lambda event: event["at"], reverse=True)


def _visible(session: Session, found: list[events.EventRow]) -> list[events.EventRow]:
    return [event for event in found if session.is_party(event["agent"], event["other"])]


def _steps_for_task(today: OpenWork, task: Task, person: str, short_id: str) -> list[Step]:
    if task.assignee == person and task.state in ("offered", "working", "blocked"):
        return list(knocks.ways_for_assignee(task, person, short_id).values())
    if task.state == "done":
        return [Step("read", person, thread=short_id), Step("resolve", person, short_id)]
    steps = list(knocks.ways_for_assigner(today, task, person, short_id).values())
    can_be_prodded = task.state == "working" and not today.stalls.verdict(task.assignee).is_gone
    if task.state == "blocked" or can_be_prodded:
        steps.insert(0, Step("reply", person, short_id, body="TEXT"))
    return steps


def _steps(today: OpenWork, need: Need) -> list[Step]:
    """An agent that is held up gets no command, since it is freed in its own terminal."""
    if need.climb is None:
        return [Step("receive", need.person)] if need.kind == "mail" else []
    work, short_id = need.climb.obligation, messages.short_id(today.db, need.id)
    if isinstance(work, Task):
        return _steps_for_task(today, work, need.person, short_id)
    if need.climb.asker == need.person:
        is_answered = today.last_word(need.climb).answered_at is not None
        reading = [Step("read", need.person, thread=short_id)] if is_answered else []
        return [*reading, Step("resolve", need.person, short_id)]
    if questions.choices(work):
        return [Step("reply", need.person, short_id, choice="N")]
    return [Step("reply", need.person, short_id, body="TEXT")]


def _need_row(session: Session, today: OpenWork, need: Need) -> records.Need:
    row: records.Need = {
        "kind": need.kind,
        "id": need.id,
        "agent": need.agent,
        "subject": need.subject,
        "why": need.why,
        "since": times.iso(need.reached or need.since),
    }
    if need.agents:
        row["agents"] = list(need.agents)
    if need.climb and need.climb.asker != need.person and (choices := questions.choices(need.climb.obligation)):
        row["choices"] = choices
    if steps := _steps(today, need):
        row["next"] = [session.word(step) for step in steps]
    return row


def _last_of_each(found: list[events.EventRow]) -> list[events.EventRow]:
    """One event for each question, task or agent: its newest."""
    last: dict[str, events.EventRow] = {}
    for event in found:
        last.setdefault(event["about"] or event["agent"], event)
    return list(last.values())


def _finished(today: OpenWork, found: list[events.EventRow]) -> list[events.EventRow]:
    """The report on each task that is still done, with `state` saying whether it has been accepted."""
    reports = [event for event in found if event["kind"] == "reported" and event["details"].get("state") == "done"]
    finished: list[events.EventRow] = []
    for report in _last_of_each(reports):
        task = today.stalls.stored(report["about"] or "")
        if isinstance(task, Task) and task.state == "done" and not task.retracted:
            finished.append({**report, "details": {**report["details"], **task.facts(), "state": task.shown_state}})
    return finished


def _decided(today: OpenWork, found: list[events.EventRow]) -> list[events.EventRow]:
    """Answers that stand, and the closing of a question where a note gives the decision."""

    def is_decision(event: events.EventRow) -> bool:
        if event["kind"] == "answered":
            return not messages.extras(today.db, event["message"] or "").get("retracted_at")
        closes_question = event["kind"] == "resolved" and "state" not in event["details"]
        return closes_question and event["note"] is not None

    return _last_of_each(list(filter(is_decision, found)))


def _still_stalled(today: OpenWork, climb: Climb, since: int) -> bool:
    """A pause silences a stall, but does not end it. Nor does it bring back one that had ended."""
    stall = today.stalls.of(climb.obligation)
    if climb.is_paused:
        return stall is not None and stall.at <= since
    trouble = today.trouble(climb)
    return trouble is not None and trouble.is_stall


def _stalled(today: OpenWork, found: list[events.EventRow]) -> list[events.EventRow]:
    """A stall that has ended says so, or it would pass for today's trouble."""
    stalled: list[events.EventRow] = []
    for event in _last_of_each([event for event in found if event["kind"] == "stalled"]):
        climb = today.get(event["about"] or "")
        stalled.append({**event, "details": {"over": not (climb and _still_stalled(today, climb, event["at"]))}})
    return stalled


def _restarted(session: Session, found: list[events.EventRow]) -> list[events.EventRow]:
    """Agents that began a new conversation, and tasks that were sent back or given to another."""

    def is_restart(event: events.EventRow) -> bool:
        if event["kind"] != "started":
            return event["kind"] in ("reopened", "moved") and "state" in event["details"]
        joined = times.parse(agents.get(session.db, event["agent"]).get("joined_at")) or 0
        return event["at"] > joined + _FIRST_START

    return _last_of_each(list(filter(is_restart, found)))


def _spent(found: list[events.EventRow], limit: int) -> Spent | None:
    recorded = [event for event in found if event["kind"] == "turn"]
    if not recorded:
        return None
    turns = [event["details"] for event in recorded]
    failed = [event for event in recorded if events.is_failed_turn(event["details"])]
    spent: Spent = {"turns": len(turns), "failed": len(failed)}
    if last := _last_of_each(failed):
        spent["last_failures"] = [shown(event) for event in last[:limit]]
    if len(last) > limit:
        spent["last_failures_total"] = len(last)
    denied = [f"{event['agent']}: {tool}" for event in recorded for tool in event["details"].get("denied", ())]
    if distinct := list(dict.fromkeys(denied)):
        spent["denied"], spent["denied_total"] = distinct[:limit], len(distinct)
    if tokens := [turn["tokens"] for turn in turns if "tokens" in turn]:
        spent["tokens"] = sum(tokens)
    if costs := [turn["cost"] for turn in turns if "cost" in turn]:
        spent["cost"] = round(sum(costs), 4)
    return spent


def _needs_listed(session: Session, query: Query, person: str | None, project: str | None) -> list[Need]:
    """Quiet mail is for the dashboards alone."""
    work = [climb for climb in query.today.open("both") if visibility.sees_obligation(session, climb)]
    found = needs.without_repeats(needs.find(session, query.today, work, person, project))
    return [need for need in found if need.kind != "mail" or need.reached]


def digest_of(
    session: Session,
    now: int,
    since: int,
    agent: str | None = None,
    project: str | None = None,
    about: str | None = None,
    limit: int = _DIGEST_ROWS,
) -> Digest:
    """A person as `agent` asks what needs them, of the whole team's doings. An agent narrows all of it."""
    person = agent if names.is_person(agent or "") else None
    only_agent = None if person else agent
    query = Query(session, now, only_agent, project, about, events.LATEST)
    today, listed = query.today, _needs_listed(session, query, person, project)
    if about or only_agent:
        listed = [need for need in listed if query.concerns(need.id, need.agent, *need.agents)]
    waits = [wait for wait in timeline.waits_after(session.db, since, now) if session.is_party(wait["agent"])]
    waited = timeline.halted_seconds([wait for wait in waits if query.concerns(wait["id"], wait["agent"])], since, now)
    found = _visible(session, query.events(since, events.LATEST))
    finished, decided, restarted = _finished(today, found), _decided(today, found), _restarted(session, found)
    stalled = _stalled(today, found)
    digest: Digest = {
        "since": times.iso(since),
        "needs_you": [_need_row(session, today, need) for need in listed[:limit]],
        "needs_you_total": len(listed),
        "finished": [shown(event) for event in finished[:limit]],
        "finished_total": len(finished),
        "decided": [shown(event) for event in decided[:limit]],
        "decided_total": len(decided),
        "stalled": [shown(event) for event in stalled[:limit]],
        "stalled_total": len(stalled),
        "restarted": [shown(event) for event in restarted[:limit]],
        "restarted_total": len(restarted),
        "waited_seconds": sum(waited.values()),
        "waited": dict(list(waited.items())[:limit]),
    }
    if paused := today.pauses.targets():
        digest["paused"] = paused
    if spent := _spent(found, limit):
        digest["spent"] = spent
    return digest


@operation(
    Arg("--since", limits.since, "date, or 12h", "Only events since a date, an ISO time, or an age such as 12h."),
    Arg(
        "--agent",
        limits.identity,
        "one agent",
        "Only what this agent did, or what was addressed to it.",
        is_filter=True,
    ),
    arguments.PROJECT,
    Arg("--about", limits.message_id, "ID", "Only the history of this question or task."),
    Arg("--limit", limits.count, "default 50", "At most this many; 50 by default.", read=arguments.whole_number),
    Arg(
        "--before",
        limits.instant,
        "from `more`",
        "Only events before this point. `more` gives it.",
        read=arguments.whole_number,
    ),
    Arg(
        "--digest",
        limits.switch,
        "one summary",
        "Sums up the last day, or the time from --since, with 5 rows in each list unless --limit is given.",
    ),
    retry="safe",
    callers=("key", "model", "page"),
    exclusive=(("digest", "before"),),
    manual=Manual(
        "What happened, newest first.",
        "Lists the events of questions, tasks, the team and its conversations. Changes nothing.",
        "events",
        ("log --since 12h", "log --about ID"),
        sometimes={
            "more": "The command that lists the older events.",
            "digest": "With --digest, in place of the events: since; needs_you (all that needs a person now, each with "
            "`next`), finished, decided, stalled and restarted, each with its _total; waited and waited_seconds "
            "(time spent halted on questions); and spent (by `run`, with last_failures and denied).",
        },
        notes={
            "events": "When they apply also to, about, subject, note, state and via. "
            f"A task's event has the facts that came with it: {', '.join(arguments.TASK_FACTS)}. "
            "A turn of `run` has outcome, "
            "seconds, tokens, cost and denied, and unless it is ok also status or signal, failure and log. "
            "In the digest, `over` says whether a stall has ended."
        },
        item_fields="at kind agent",
        terse=True,
    ),
)
def log(
    session: Session,
    *,
    since: str | None = None,
    agent: str | None = None,
    project: str | None = None,
    about: str | None = None,
    before: int | None = None,
    limit: int | None = None,
    digest: bool = False,
) -> Log:
    most = limit or _USUAL_LIMIT
    with session.reading() as now:
        start = times.since(since, now) if since else None
        if digest:
            start = now - times.DAY if start is None else start
            summary = digest_of(session, now, start, agent, project, about, limit or _DIGEST_ROWS)
            return {"events": [], "digest": summary}
        query = Query(session, now, agent, project, about, before or events.LATEST)
        found = query.events(start or 0, most + 1)
    page = found[:most]
    result: Log = {"events": [shown(event) for event in _visible(session, page)]}
    if len(found) > most:
        older = Step(
            "log",
            since=times.iso(start) if start else None,
            agent=agent,
            project=project,
            about=query.about,
            limit=str(limit) if limit else None,
            before=str(page[-1]["at"]),
        )
        result["more"] = session.word(older)
    return result
