"""The digest: a span of the log on one screen, with what needs the person first."""

from __future__ import annotations

from agent_mail.base import times
from agent_mail.base.session import Step
from agent_mail.base.text import one_line
from agent_mail.inbox import knocks
from agent_mail.mail import messages
from agent_mail.team import agents, events
from agent_mail.work import questions
from agent_mail.work.obligations import Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base import records
    from agent_mail.base.records import Digest, Event, Spent
    from agent_mail.base.session import Session
    from agent_mail.person.needs import Need
    from agent_mail.work.ladder import Climb
    from agent_mail.work.today import Obligations

# A conversation that starts this long after its agent joined is not the agent's first.
_FIRST_START = times.MINUTE


def shown(event: events.Event) -> Event:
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


def _steps_for_task(today: Obligations, task: Task, person: str, short_id: str) -> list[Step]:
    if task.assignee == person and task.state in ("offered", "working", "blocked"):
        return list(knocks.ways_for_assignee(task, person, short_id).values())
    if task.state == "done":
        return [Step("read", person, thread=short_id), Step("resolve", person, short_id)]
    steps = list(knocks.ways_for_assigner(today, task, person, short_id).values())
    return [Step("reply", person, short_id, body="TEXT"), *steps] if task.state == "blocked" else steps


def _steps(today: Obligations, need: Need) -> list[Step]:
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


def _row(session: Session, today: Obligations, need: Need) -> records.Need:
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
    is_to_answer = need.climb and need.climb.asker != need.person
    if need.climb and is_to_answer and (choices := questions.choices(need.climb.obligation)):
        row["choices"] = choices
    if steps := _steps(today, need):
        row["next"] = [session.word(step) for step in steps]
    return row


def _last_of_each(found: list[events.Event]) -> list[events.Event]:
    """One event for each question, task or agent: its newest."""
    last: dict[str, events.Event] = {}
    for event in found:
        last.setdefault(event["about"] or event["agent"], event)
    return list(last.values())


def _finished(today: Obligations, found: list[events.Event]) -> list[events.Event]:
    """The report on each task that is still done, with `state` saying whether it has been accepted."""
    reports = [event for event in found if event["kind"] == "reported" and event["details"].get("state") == "done"]
    finished: list[events.Event] = []
    for report in _last_of_each(reports):
        task = today.stalls.stored(report["about"] or "")
        if isinstance(task, Task) and task.state == "done" and not task.retracted:
            finished.append({**report, "details": {**report["details"], "state": task.shown_state}})
    return finished


def _decided(found: list[events.Event]) -> list[events.Event]:
    """Answers, and the closing of a question where a note gives the decision."""

    def is_decision(event: events.Event) -> bool:
        closes_question = event["kind"] == "resolved" and "state" not in event["details"]
        return event["kind"] == "answered" or (closes_question and event["note"] is not None)

    return _last_of_each(list(filter(is_decision, found)))


def _still_stalled(today: Obligations, climb: Climb) -> bool:
    """A pause silences a stall, but does not end it."""
    stall = today.stalls.of(climb.obligation)
    if climb.is_paused:
        return stall is not None and stall.at <= today.now
    trouble = today.trouble(climb)
    return trouble is not None and trouble.is_stall


def _stalled(today: Obligations, found: list[events.Event]) -> list[events.Event]:
    """A stall that has ended says so, or it would pass for today's trouble."""
    stalled: list[events.Event] = []
    for event in _last_of_each([event for event in found if event["kind"] == "stalled"]):
        climb = today.get(event["about"] or "")
        stalled.append({**event, "details": {"over": not (climb and _still_stalled(today, climb))}})
    return stalled


def _restarted(session: Session, found: list[events.Event]) -> list[events.Event]:
    """Agents that began a new conversation, and tasks that were sent back or given to another."""

    def is_restart(event: events.Event) -> bool:
        if event["kind"] != "started":
            return event["kind"] in ("reopened", "moved") and "state" in event["details"]
        joined = times.parse(agents.get(session.db, event["agent"]).get("joined_at")) or 0
        return event["at"] > joined + _FIRST_START

    return _last_of_each(list(filter(is_restart, found)))


def _spent(found: list[events.Event], limit: int) -> Spent | None:
    recorded = [event for event in found if event["kind"] == "turn"]
    if not recorded:
        return None
    turns = [event["details"] for event in recorded]
    failed = [event for event in recorded if event["details"].get("outcome") not in ("ok", "stopped", "capped")]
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


def compose(
    session: Session,
    today: Obligations,
    needs: list[Need],
    found: list[events.Event],
    waited: dict[str, int],
    since: int,
    limit: int,
) -> Digest:
    """`found` are the span's events, newest first, and `waited` the seconds halted. Each list has its total."""
    finished, decided, restarted = _finished(today, found), _decided(found), _restarted(session, found)
    stalled = _stalled(today, found)
    digest: Digest = {
        "since": times.iso(since),
        "needs_you": [_row(session, today, need) for need in needs[:limit]],
        "needs_you_total": len(needs),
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
