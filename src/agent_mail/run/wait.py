"""One wait for all the members of a `run`, with one bell and one heartbeat.

A look costs the same however large the team is: it works out anew only the members that have new mail or whose turn has
ended. What time or anything else changes is found by a sweep over all, which comes less often the more it has to do.
"""

from __future__ import annotations

import os
import sqlite3
import time
import weakref

from agent_mail.base import limits, names, times, watches
from agent_mail.base.operation import Arg, operation
from agent_mail.base.session import Session
from agent_mail.harness import activity
from agent_mail.inbox.watch import HEARTBEAT, file_state, mailbox_gone, sleep
from agent_mail.person import alerts
from agent_mail.run import ask_person, brakes, goal_state, jobs, news, records, rows, schedule
from agent_mail.run.records import GONE, ForPerson, Order, RunNews, RunTerms
from agent_mail.run.rows import Member, TurnRow
from agent_mail.run.schedule import TurnNeed
from agent_mail.system.doorbell import Doorbell
from agent_mail.team import conversations, events

# The time between two sweeps. It is about a hundred times what one takes.
_REST_FOR_A_MEMBER = times.SECOND // 50
_REST_FOR_OPEN_WORK = times.SECOND // 5
_LONGEST_REST = times.MINUTE
# Events that change what waits for their parties, with no new message to show it.
_UNSETTLING = ("released", "escalated", "retracted", "resolved", "moved", "held")


def let_go(session: Session, member: Member, now: int) -> None:
    own = conversations.get(session.db, member.conversation)
    if own["waiter"]:
        watches.release(session.db, own["waiter"], "timeout", now)
    activity.Activity(session, member.conversation, now).end()


def _order(session: Session, turn: TurnRow, now: int) -> Order:
    job = jobs.job_for(session, turn.job, now) if turn.job else None
    return {"id": turn.id, "agent": turn.agent, "stop": turn.stop, "job": job, "task": turn.task}


class TeamWait:
    """It lasts from one wait to the next. All that it remembers is worked out again if its session is lost."""

    def __init__(self, session: Session, run: str, now: int) -> None:
        self.run = run
        members = rows.present_members(session.db, run)
        self._watches = {member.agent: names.new_id() for member in members}
        # The bell exists before the rows and the rows before the first look, so no wake is lost.
        first = next(iter(self._watches), "")
        self.bell = Doorbell(session.bells, first, self._watches.get(first, ""))
        for member in members:
            watch = self._watches[member.agent]
            if member.agent != first:
                self.bell.add_name(session.bells, member.agent, watch)
            if before := conversations.get(session.db, member.conversation)["waiter"]:
                watches.forget(session.db, before)
            conversations.update(session.db, member.conversation, now, waiter=watch, watched_for=member.agent)
        self._beat(session, now)
        self._needs: dict[str, TurnNeed] = {}
        self._running: set[str] = set()
        self._for_people: list[ForPerson] = []
        self._newest_message = 0
        self._swept_at = self._looked_at = 0
        self._rest = 0
        self._sweep_due: int | None = 0  # When something that only a sweep finds may have changed.
        self._look_due: int | None = None
        self._seen: list[object] | None = None
        self._told: object = None

    def _beat(self, session: Session, now: int) -> None:
        for agent, watch in self._watches.items():
            watches.beat(session.db, watch, agent, now, times.uptime())
        self._beaten = time.monotonic()

    def is_recorded(self, session: Session) -> bool:
        """Not if another file has taken the mailbox's place."""
        watch = next(iter(self._watches.values()), None)
        return watch is not None and watches.is_recorded(session.db, watch)

    def start_over(self) -> None:
        """A look has failed halfway."""
        self._swept_at = self._sweep_due = 0

    def _sweep_at(self) -> int | None:
        return None if self._sweep_due is None else max(self._sweep_due, self._swept_at + self._rest)

    def _unsettled(self, session: Session, happened: list[events.EventRow], running: set[str]) -> set[str]:
        """The agents whose needs may have changed, with `*` for all."""
        found = {*rows.woken_since(session.db, self._newest_message), *(self._running - running)}
        self._newest_message = rows.newest_message(session.db)
        for event in happened:
            if event["kind"] in ("paused", "resumed"):
                found.add("*")
            elif event["kind"] in _UNSETTLING:
                found |= {event["agent"], event["other"] or ""}
        return found

    def _find_needs(self, session: Session, happened: list[events.EventRow], now: int) -> bool:
        """Returns whether it has swept."""
        open_turns = rows.open_turns(session.db, self.run)
        working = {turn.agent for turn in open_turns if not turn.good_results}
        unsettled = self._unsettled(session, happened, working)
        sweep_at = self._sweep_at()
        sweeps = "*" in unsettled or now < self._swept_at or (sweep_at is not None and sweep_at <= now)
        if sweeps:
            self._swept_at, self._sweep_due, unsettled = now, None, set(self._watches)
            rest = len(self._watches) * _REST_FOR_A_MEMBER + rows.count_open_work(session.db) * _REST_FOR_OPEN_WORK
            self._rest = min(rest, _LONGEST_REST)
        for agent in unsettled & self._watches.keys() | working:
            self._needs.pop(agent, None)
            if agent not in working and (member := rows.member(session.db, agent)):
                need, changes_at = schedule.need_of(session, member, now)
                self._sweep_due = times.earliest(self._sweep_due, changes_at)
                if need:
                    self._needs[agent] = need
        self._running = {turn.agent for turn in open_turns}
        return sweeps

    def _drop_the_gone(self, session: Session, now: int) -> None:
        """An agent that leaves may finish the turn in which it did so."""
        for agent, state in rows.no_longer_held(session.db, self.run).items():
            member, last = rows.member(session.db, agent), rows.last_turn(session.db, agent)
            if member is None or (state == "left" and last and last.ended is None):
                continue
            if last and last.ended is None:
                rows.save(session.db, last._replace(stop="another conversation has taken its name"))
            if watch := self._watches.pop(agent, None):
                watches.release(session.db, watch, "timeout", now)
            let_go(session, member, now)
            rows.save(session.db, member._replace(state=state, until=None))

    def _decide(self, session: Session, terms: RunTerms, now: int) -> RunNews:
        db = session.db
        goal = goal_state.ending(session, terms["goal"], now) if terms["goal"] else None
        self._drop_the_gone(session, now)
        ask_person.take_answers(session, self.run, now)
        everyone = rows.members(db, self.run)
        gone = [each for each in everyone if each.state in GONE]
        # One whose turn has ended since its needs were looked at waits for the next look.
        ended = self._running - {turn.agent for turn in rows.open_turns(db, self.run)}
        needs = {agent: need for agent, need in self._needs.items() if agent not in ended}
        staying = [each for each in everyone if each.state not in GONE]
        claimed = jobs.claims_of(session, staying, now)
        claims, next_try = jobs.due_claims(session, claimed, now)
        members = brakes.Round(session, terms, staying, now).play(needs, claims, is_closed=goal is not None)
        ask_person.settle_passed(session, self.run, members, claimed, now)
        open_turns = rows.open_turns(db, self.run)
        self._running |= {turn.agent for turn in open_turns}
        self._look_due = times.earliest(next_try, *(each.until for each in members))
        return {
            "members": {each.agent: {"state": each.state, "until": each.until} for each in members + gone},
            "turns": [_order(session, turn, now) for turn in open_turns],
            "claims": {each.agent: claims[each.agent] for each in members if each.state == "checking"},
            "for_people": self._for_people,
            "goal": goal,
            "happened": [],
            "since": now,
        }

    def look(self, session: Session, terms: RunTerms, since: int) -> RunNews:
        with session.reading() as now:
            happened = news.events_since(session, min(since, now + times.SECOND))
            swept = self._find_needs(session, happened, now)
            looks_at_people = swept or any(map(news.calls_for_person, happened))
            if looks_at_people:
                self._for_people, more_at = news.for_people(session, self.run, self._watches, now)
                self._sweep_due = times.earliest(self._sweep_due, more_at)
        if looks_at_people and session.has_alerts():
            self._sweep_due = times.earliest(self._sweep_due, alerts.raise_due(session))
        with session.writing() as now:
            if time.monotonic() - self._beaten >= HEARTBEAT:
                self.bell.touch()
                self._beat(session, now)
            found = self._decide(session, terms, now)
        self._looked_at = now
        found["happened"] = news.reports_and_questions(happened, self._watches)
        found["since"] = happened[-1]["at"] + 1 if happened else min(since, now)
        return found

    def _has_reason_to_look(self, session: Session) -> bool:
        if not os.path.exists(session.path):
            raise mailbox_gone(session)
        state, now = file_state(session.home.real), times.now()
        if state != self._seen:
            self._seen, self._sweep_due = state, 0
            return True
        due = times.earliest(self._look_due, self._sweep_at())
        is_due = now < self._looked_at or (due is not None and due <= now)
        return is_due or time.monotonic() - self._beaten >= HEARTBEAT

    def _sleep(self, session: Session, deadline: float) -> None:
        while time.monotonic() < deadline:
            if sleep(session, self.bell, deadline, times.earliest(self._look_due, self._sweep_at())):
                self._seen = None
            if self._has_reason_to_look(session):
                return

    def wait(self, session: Session, terms: RunTerms, since: int, deadline: float) -> RunNews:
        self._has_reason_to_look(session)
        while True:
            found = self.look(session, terms, since)
            since = found["since"]
            lasting = [found["members"], found["turns"], found["claims"], found["for_people"], found["goal"]]
            if lasting != self._told or found["happened"] or time.monotonic() >= deadline:
                self._told = lasting
                return found
            self._sleep(session, deadline)


_waits: weakref.WeakKeyDictionary[Session, TeamWait] = weakref.WeakKeyDictionary()


def end(session: Session) -> None:
    if known := _waits.pop(session, None):
        known.bell.close(released=True)


def begin(session: Session, terms: RunTerms, now: int) -> None:
    end(session)
    _waits[session] = TeamWait(session, records.run_id(session, terms), now)


@operation(
    records.TERMS,
    Arg("timeout", limits.seconds),
    Arg("since", limits.instant),
    retry="safe",
    callers=("key",),
    pace="timed",
)
def run_wait(session: Session, *, terms: RunTerms, timeout: float, since: int | None = None) -> RunNews:
    """Begin the turns that are due, and block until `run` has something to do or to say."""
    deadline, known = time.monotonic() + timeout, _waits.get(session)
    try:
        if not (known and known.run == records.run_id(session, terms) and known.is_recorded(session)):
            with session.writing() as now:
                begin(session, terms, now)
        return _waits[session].wait(session, terms, since or times.now(), deadline)
    except (sqlite3.Error, OSError):
        if session in _waits:
            _waits[session].start_over()
        raise
