"""`resolve`, `escalate` and `open`. A task is closed and moved up in the same way as a question."""

from __future__ import annotations

from agent_mail.base import arguments, limits, text
from agent_mail.base.errors import MailError, Problems
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.mail import channels, leases, messages, notices, visibility
from agent_mail.team import conversations
from agent_mail.team.events import Act
from agent_mail.work import asking, jobs, questions, store
from agent_mail.work.obligations import Escalation, Task
from agent_mail.work.open_work import OpenWork

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.records import Entry, Escalated, Item, OpenQuestions, Resolved, TaskState
    from agent_mail.base.session import Session
    from agent_mail.work.ladder import Climb

# Of all the reports in one receipt.
_REPORT_CHARACTERS = 4000


def _followers(act: Act, task_id: str, state: TaskState) -> list[str]:
    found = store.coming_after(act.db, task_id, act.now)
    return [task.id for task in found if task.state == state and act.session.is_party(task.sender, task.assignee)]


def _unseen_reports(act: Act, task_ids: list[str]) -> list[Item]:
    """For a model, one that is shown whole counts as read. A program may still expect it as mail."""
    db, items = act.db, []
    for task_id in task_ids:
        unread = messages.unread_reports(db, task_id, act.agent)
        report = messages.by_id(db, act.agent, unread[-1]) if unread else None
        if report is None or leases.holders_of(db, report["id"], act.now):
            continue
        body = text.cut(str(report["body"]), _REPORT_CHARACTERS // len(task_ids))
        item: Item = {"id": report["id"], "from": report["sender"], "subject": report["subject"], "body": body}
        items.append(item)
        is_whole = body == report["body"] and not (report["refs"] or jobs.result_of(db, report["id"]))
        if is_whole and act.session.reader == act.agent:
            leases.mark_read(act.session, act.agent, messages.find(db, report["id"]), act.now)
    return items


@operation(
    arguments.YOU,
    Arg("id", limits.ids, "one or more", "Ids or unique prefixes; all or nothing.", dest="ids", required=True),
    arguments.NOTE,
    retry="safe",
    callers=("key", "model", "page"),
    manual=Manual(
        "Close your answered question or finished task.",
        "For the asker, its delegate, and a person whom it has reached. Final, and safe to repeat.",
        "id state resolved_by resolved_at",
        ("resolve web:api ID",),
        sometimes={
            "ids": "When several were given.",
            "reports": "The last report on each task, if you had not seen it.",
            "released": "The tasks that waited for this, and are now delivered.",
            "ended_turns": arguments.ENDED_TURNS,
            "notices": "not_merged.",
        },
        mutating=True,
    ),
)
def resolve(session: Session, agent: str, *ids: str, note: str | None = None) -> Resolved:
    if not ids:
        raise MailError("usage", "Missing ID. Give the id of one or more of your questions or tasks.")
    closed, problems = {}, Problems()
    with session.writing() as now:
        act, waiting = Act(session, now, agent), []
        for given in ids:
            with problems:
                climb = OpenWork(session, now).require(given)
                waiting += _followers(act, climb.obligation.id, "waiting")
                closed[climb.obligation.id] = asking.resolve(act, climb, note)
        problems.raise_any()
        offered = [task for each in closed for task in _followers(act, each, "offered")]
        released = [task for task in dict.fromkeys(waiting) if task in offered]
        reports = _unseen_reports(act, list(closed))
        act.show_life()
        ended = conversations.turns_stopped_at(act.db, now)
    first = next(iter(closed.values()))
    result: Resolved = {
        "id": first.id,
        "state": "resolved",
        "resolved_by": first.resolved_by,
        "resolved_at": first.resolved_at,
    }
    if reports:
        result["reports"] = reports
    if released:
        result["released"] = released
    if ended:
        result["ended_turns"] = ended
    merges = [each.merge_command for each in closed.values() if isinstance(each, Task) and each.merge_command]
    if merges:
        message = f"Accepting merges nothing. If you have not merged it yet: {' && '.join(merges)}"
        result["notices"] = [notices.notice("not_merged", message)]
    if len(ids) > 1:
        result["ids"] = list(closed)
    return result


def _next_step(climb: Climb, agent: str, note: str | None) -> Escalation:
    if not climb.holders:
        raise MailError("not_allowed", f"{climb.obligation.id} is on nobody's ladder now, so it cannot climb.")
    if agent in climb.may_step_aside():
        return Escalation(climb.ladder.index(agent) + 1, climb.now, agent, True, note)
    if climb.at_person:
        raise MailError("at_last_rung", f"{climb.obligation.id} is with {climb.person} already, the last rung.")
    highest = climb.holders[-1]
    return Escalation(climb.ladder.index(highest) + 1, climb.now, agent, agent == highest, note)


@operation(
    arguments.YOU,
    arguments.ID,
    arguments.NOTE,
    retry="never",
    callers=("key", "model"),
    manual=Manual(
        "Pass a question up to the next coordinator now.",
        "For the asker, its delegate and the highest agent that it has reached. An agent that passes it on gets no "
        "more reminders, but still owes an answer. An agent that it has climbed past can stop its reminders this way.",
        "id state holders",
        ("escalate web:lead ID",),
        sometimes={"notices": "person_unreachable."},
        mutating=True,
    ),
)
def escalate(session: Session, agent: str, id: str, *, note: str | None = None) -> Escalated:
    with session.writing() as now:
        act, climb = Act(session, now, agent), OpenWork(session, now).require(id)
        climb.obligation.require_open()
        asking.require(climb, agent, climb.may_escalate(), "escalate")
        step = _next_step(climb, agent, note)
        reached = climb.ladder[step.rung]
        store.escalate(act.db, climb.obligation.id, step)
        act.record("escalated", climb.obligation, reached, note)
        session.wake("*")  # Any watch may be the one to alert a person.
        act.show_life()
        holders = [each for each in climb.ladder if each in climb.holders or each == reached]
        result: Escalated = {"id": climb.obligation.id, "state": "open", "holders": holders}
        if facts := channels.about_person(session, climb.person, now):
            result["notices"] = facts
    return result


_ENTRY = (
    "id sender recipient subject blocks default_action delegate created age_seconds returns holders replied next_return"
)


@operation(
    Arg("agent", limits.identity, "optional: its owes, awaits", "Only what this agent owes and awaits."),
    arguments.limit(50),
    arguments.fields(f"{_ENTRY} choices turn deadlock alert_failed trouble via paused"),
    retry="safe",
    callers=("key", "model", "page"),
    manual=Manual(
        "Open questions, worst first.",
        "Changes nothing. With an agent it prints agent, owes, owes_total, awaits and awaits_total "
        "instead. AGENT_MAIL_ID does not narrow it.",
        "open total",
        ("open", "open web:lead"),
        notes={
            "open": "When they apply also choices, turn (after a counter-question), deadlock, alert_failed, "
            "trouble (why it lies still), via (the agent that asked under a person's name) and paused.",
            "holders": "Those whom it has reached, in order.",
            "replied": "True while the newest reply is from one of the holders.",
            "next_return": "When the next reminder is due; null if none is.",
        },
        item_fields=_ENTRY,
    ),
)
def open(session: Session, agent: str | None = None, *, limit: int = 50) -> OpenQuestions:
    with session.reading() as now:
        today = OpenWork(session, now)

        def entries(found: list[Climb]) -> tuple[list[Entry], int]:
            found = [climb for climb in found if visibility.sees_obligation(session, climb)]
            return [questions.entry(session, today, climb) for climb in found[:limit]], len(found)

        if agent is None:
            rows, total = entries(today.open("questions"))
            return {"open": rows, "total": total}
        (owes, owes_total), (awaits, awaits_total) = map(entries, today.owed_and_awaited(agent))
    return {"agent": agent, "owes": owes, "owes_total": owes_total, "awaits": awaits, "awaits_total": awaits_total}
