"""Taking the names of a `run`, and giving them up. `run` is the conversation of each of its agents."""

from __future__ import annotations

from agent_mail.base import limits, names, times, watches
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, operation
from agent_mail.base.session import Session
from agent_mail.harness import activity
from agent_mail.inbox import brief, identity
from agent_mail.mail import messages
from agent_mail.run import ask_person, lookout, records, rows, schedule, turns
from agent_mail.run.records import Enrolment, History, Terms
from agent_mail.team import agents, conversations
from agent_mail.team.events import Act
from agent_mail.work import jobs, store, task_mail
from agent_mail.work.obligations import Task


def _require_own(session: Session, agent: str) -> None:
    if not session.may_be(agent):
        message = f"This key may act only as {', '.join(session.allowed or ())}, not as {agent}."
        raise MailError("not_allowed", message, allowed=session.allowed)


def _require_free(session: Session, key: str, agent: str, now: int) -> None:
    if other := identity.rival(session, key, agent, now):
        message = f"{agent} is held by {identity.where(other)}, which is still running. End it, or use another name."
        raise MailError("name_held", message)


def _join(session: Session, enrolment: Enrolment, lead: str, now: int) -> None:
    agent, coordinators = enrolment["agent"], agents.coordinators(session.db)
    facts: agents.RosterRow = {}
    if enrolment["note"] is not None:
        facts["note"] = enrolment["note"] or None
    if enrolment["coordinator"]:
        brief.refuse_cycle(session, agent, enrolment["coordinator"])
        facts["coordinator"] = enrolment["coordinator"]
    elif agent not in coordinators and agent not in agents.chain(lead, coordinators):
        facts["coordinator"] = lead
    Act(session, now, agent).join(**facts)


def _take_name(session: Session, member: rows.Member, process: str, now: int) -> None:
    """Failing outlasts a restart, but the wait does not: whoever starts `run` again may have mended the cause."""
    db, agent, key = session.db, member.agent, member.conversation
    last = rows.last_turn(db, agent)
    if last and last.ended is None:
        turns.close(session, last, {"outcome": "lost"}, now)
    before = conversations.holder(db, agent)
    activity.record_stalls(session, agent, now)
    identity.hold(session, key, agent, now)
    conversations.update(db, key, now, process=session.scope + process, started=now)
    activity.begin(session, key, now)
    if before and before["waiter"]:
        watches.forget(db, before["waiter"])
    if before and before["failing_since"] is not None:
        since, failure = before["failing_since"], before["failure"]
        conversations.update(db, key, now, failing_since=since, failure=failure, failures=before["failures"])
    elif (before and before["activity"] == "busy") or (last and last.outcome == "stopped"):
        turns.take_up_again(session, agent, key, now)


def _enrol(session: Session, terms: Terms, enrolment: Enrolment, now: int) -> None:
    db, agent, run = session.db, enrolment["agent"], turns.run_id(session, terms)
    before = rows.member(db, agent)
    if before and (account := rows.account(db, before.run, before.harness)):
        rows.save_account(db, before.run, before.harness, None)
        rows.save_account(db, run, before.harness, account._replace(until=now, has_reset=False))
    member = rows.Member(
        agent=agent,
        run=run,
        conversation=names.seat(run, agent),
        harness=enrolment["harness"],
        purse=session.scope + terms["purse"] if enrolment["reports_cost"] else None,
        own_cap=enrolment["own_cap"],
        log=enrolment["log"],
        state="idle",
        since=now,
        until=None,
        checks=terms["checks"],
        takes_pool=enrolment["takes_pool"],
    )
    _take_name(session, member, terms["process"], now)
    rows.save(db, member)


def _end_lasting_budget(session: Session, terms: Terms, lead: str) -> None:
    """A `--budget` that is for no task lasts until its team is run without one."""
    before, lasting = rows.member(session.db, lead), session.scope + names.project_of(lead)
    if before and before.purse == lasting and (terms["is_daily"] or terms["budget"] is None):
        rows.empty_purse(session.db, lasting)


@operation(records.TERMS, Arg("team", records.checked(list[Enrolment])), retry="safe", callers=("key",))
def run_start(session: Session, *, terms: Terms, team: list[Enrolment]) -> dict[str, str | None]:
    """Hold all of the names, or none. Returns the process of each agent's last turn, which may still be alive."""
    agents = [each["agent"] for each in team]
    for agent in agents:
        _require_own(session, agent)
    with session.writing() as now:
        for agent in agents:
            _require_free(session, names.seat(turns.run_id(session, terms), agent), agent, now)
        for lead in agents[:1]:
            _end_lasting_budget(session, terms, lead)
        for enrolment in team:
            _join(session, enrolment, agents[0], now)
            _enrol(session, terms, enrolment, now)
        lookout.post(session, terms, now)
        return {agent: rows.last_process(session.db, agent) for agent in agents}


def _adopted(act: Act, terms: Terms, task: Task, team: list[str]) -> Task:
    """What the team has assigned since its `--task` is a part of that, and if it is done it has yet to land."""
    job, adopted = store.task(act.db, terms["goal"] or "", act.now), task.copy()
    if job and job.state != "done" and task.sender in team and task.created > job.created:
        adopted.job = job.id
    if adopted.job and task.state == "done" and terms["checks"] == "tasks":
        adopted.enter("checking", act.now)
    if task.id == terms["goal"] and task.state == "offered" and task_mail.who_has(act, task):
        adopted.enter("working", act.now)  # A turn of that release did not take its task.
    return adopted


@operation(records.TERMS, Arg("agent", limits.identity), retry="safe", callers=("key",))
def run_adopt_tasks(session: Session, *, terms: Terms, agent: str) -> str | None:
    """For an agent that only 0.8.0 has run. Returns the task whose work a worktree of that release would hold."""
    db = session.db
    with session.writing() as now:
        team = [member.agent for member in rows.members(db, turns.run_id(session, terms))]
        if any(rows.has_had_turn(db, each) for each in team):
            return None
        own = store.open_tasks(db, now, agent)
        for task in own:
            store.update(db, task, _adopted(Act(session, now, agent), terms, task, team))
    likeliest_first = ("working", "blocked", "checking", "done", "offered")
    return next((task.id for state in likeliest_first for task in own if task.state == state), None)


@operation(
    records.TERMS,
    Arg("agent", limits.identity),
    Arg("place", limits.line),
    Arg("history", records.checked(History)),
    Arg("spent", records.checked(float)),
    Arg("questions", limits.ids),
    Arg("task_id", limits.message_id),
    retry="safe",
    callers=("key",),
)
def run_adopt(
    session: Session,
    *,
    terms: Terms,
    agent: str,
    place: str,
    spent: float,
    questions: list[str],
    history: History | None = None,
    task_id: str | None = None,
) -> None:
    """Take over what 0.8.0 kept in a file. Its questions are closed, and asked anew if their cause lasts."""
    db = session.db
    with session.writing() as now:
        task = store.task(db, task_id or "", now)
        job = task.job_id if task and task.state != "offered" else ""  # Work that has begun goes on in it.
        if history and not rows.history(db, agent, job, place):
            rows.save_history(db, agent, job, place, history, now)
        if spent:
            rows.grant(db, session.scope + terms["purse"], agent, now, -spent)
        for question_id in questions:
            ask_person.resolve(Act(session, now, agent), question_id, "`run` was started again.")


@operation(
    records.TERMS,
    Arg("places", limits.Each(limits.line, 1000)),
    Arg("agents", limits.copied),
    retry="safe",
    callers=("key",),
)
def run_opening(session: Session, *, terms: Terms, agents: list[str], places: list[str]) -> records.Opening:
    """What `run` tells the person at its start."""
    with session.reading() as now:
        found = {}
        for agent, place in zip(agents, places, strict=False):
            _require_own(session, agent)
            if history := rows.history(session.db, agent, rows.latest_history(session.db, agent, place), place):
                found[agent] = history["id"]
        purse = schedule.purse(session, terms, now)
        return {"conversations": found, "spent": purse.spent if purse else 0}


@operation(Arg("agent", limits.identity), Arg("goal_key", limits.word), retry="safe", callers=("key",))
def run_unfinished(session: Session, *, agent: str, goal_key: str) -> records.Unfinished | None:
    """An earlier `--task` of the agent's that stands in the way of the one with this key."""
    with session.reading():
        found = rows.unfinished_goals(session.db, agent)
        message = messages.by_id(session.db, "", min(found.values())) if found and goal_key not in found else None
    return message and {"id": message["id"], "subject": message["subject"], "body": str(message["body"])}


@operation(Arg("goal_key", limits.word), Arg("again", limits.switch), retry="safe", callers=("key",))
def run_finished(session: Session, *, goal_key: str, again: bool) -> int | None:
    """When the `--task` with this key was finished, if it was. To be done `again`, it gives up its key and budget."""
    db = session.db
    _require_own(session, names.OPERATOR)
    with session.writing() as now:
        task = store.task(db, rows.goal_id(db, goal_key), now)
        if task is None or jobs.is_under_way(db, task.id, now):
            return None
        if again:
            rows.forget_goal(db, goal_key)
            rows.empty_purse(db, session.scope + goal_key)
            return None
    return task.asked if task.state in ("done", "declined") else times.parse(task.resolved_at)


@operation(records.TERMS, retry="safe", callers=("key",))
def run_end(session: Session, *, terms: Terms) -> None:
    run = turns.run_id(session, terms)
    with session.writing() as now:
        for turn in rows.open_turns(session.db, run):
            turns.close(session, turn, {"outcome": "stopped"}, now)
        for member in rows.members(session.db, run):
            lookout.let_go(session, member, now)
    lookout.dismiss(session)
