"""Taking the names of a `run`, and giving them up. `run` is the conversation of each of its agents."""

from __future__ import annotations

from typing import TypedDict

from agent_mail.base import names, watches
from agent_mail.base.errors import MailError
from agent_mail.base.session import Session
from agent_mail.harness import activity
from agent_mail.inbox import brief, identity
from agent_mail.run import brakes, records, rows, turns, wait
from agent_mail.run.records import Enrolment, Name, RunTerms, run_operation
from agent_mail.team import agents, conversations
from agent_mail.team.events import Act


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
    activity.Activity(session, key, now).begin()
    if before and before["waiter"]:
        watches.forget(db, before["waiter"])
    if before and before["failing_since"] is not None:
        since, failure = before["failing_since"], before["failure"]
        conversations.update(db, key, now, failing_since=since, failure=failure, failures=before["failures"])
    elif (before and before["activity"] == "busy") or (last and last.outcome == "stopped"):
        turns.take_up_again(session, agent, key, now)


def _enrol(session: Session, terms: RunTerms, enrolment: Enrolment, now: int) -> None:
    db, agent, run = session.db, enrolment["agent"], records.run_id(session, terms)
    before = rows.member(db, agent)
    if before and (account := rows.account(db, before.run, before.harness)):
        rows.forget_account(db, before.run, before.harness)
        rows.save(db, account._replace(run=run, until=now, has_reset=False))
    member = rows.Member(
        agent=agent,
        run=run,
        conversation=records.conversation_key(run, agent),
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


def _end_lasting_budget(session: Session, terms: RunTerms, lead: str) -> None:
    """A `--budget` that is for no task lasts until its team is run without one."""
    before, lasting = rows.member(session.db, lead), session.scope + names.project_of(lead)
    if before and before.purse == lasting and (terms["is_daily"] or terms["budget"] is None):
        rows.empty_purse(session.db, lasting)


@run_operation
def run_start(session: Session, *, terms: RunTerms, team: list[Enrolment]) -> dict[str, str | None]:
    """Hold all of the names, or none. Returns the process of each agent's last turn, which may still be alive."""
    agents = [each["agent"] for each in team]
    for agent in agents:
        records.require_own(session, agent)
    with session.writing() as now:
        for agent in agents:
            _require_free(session, records.conversation_key(records.run_id(session, terms), agent), agent, now)
        for lead in agents[:1]:
            _end_lasting_budget(session, terms, lead)
        for enrolment in team:
            _join(session, enrolment, agents[0], now)
            _enrol(session, terms, enrolment, now)
        wait.begin(session, terms, now)
        return {agent: rows.last_process(session.db, agent) for agent in agents}


class Opening(TypedDict):
    conversations: dict[str, str]  # By agent.
    spent: float


@run_operation
def run_opening(session: Session, *, terms: RunTerms, agents: list[Name], places: list[str]) -> Opening:
    """What `run` tells the person at its start."""
    with session.reading() as now:
        found = {}
        for agent, place in zip(agents, places, strict=False):
            records.require_own(session, agent)
            if history := rows.history(session.db, agent, rows.latest_history(session.db, agent, place), place):
                found[agent] = history["id"]
        budget = brakes.team_budget(session, terms, now)
        return {"conversations": found, "spent": budget.spent if budget else 0}


@run_operation
def run_end(session: Session, *, terms: RunTerms) -> None:
    run = records.run_id(session, terms)
    with session.writing() as now:
        for turn in rows.open_turns(session.db, run):
            turns.close(session, turn, {"outcome": "stopped"}, now)
        for member in rows.members(session.db, run):
            wait.let_go(session, member, now)
    wait.end(session)
