"""One agent, with what a person can do about its state."""

from __future__ import annotations

from agent_mail.base import limits
from agent_mail.base.db import Database
from agent_mail.base.operation import Arg, operation
from agent_mail.base.records import Event
from agent_mail.base.session import Session
from agent_mail.person import log, queries, status, thread
from agent_mail.person.records import AgentView
from agent_mail.team import events, states
from agent_mail.work.open_work import OpenWork

_START_RUN = "Its run has stopped. Start agent-mail run again with the same line, and it goes on."


def _last_failure(db: Database, agent: str) -> Event | None:
    ended = queries.last_turn(db, agent)
    if ended is None:
        return None
    (turn,) = events.latest(db, ended, ended + 1, 1)
    if not events.is_failed_turn(turn["details"]):
        return None
    return {**log.shown(turn), "subject": events.why_it_failed(turn["details"])}


@operation(Arg("agent", limits.identity), Arg("name", limits.identity), retry="safe", callers=("page",))
def agent_view(session: Session, *, agent: str, name: str) -> AgentView | None:
    """What the person `agent` sees of `name`. None if the mailbox has never seen that."""
    db = session.db
    with session.reading() as now:
        today = OpenWork(session, now)
        rows = status.rows(session, today, today.open("both", name), name, None)
        if not rows:
            return None
        is_left_by_run = rows[0]["state"] == "ended" and queries.was_last_under_run(db, name)
        limit = today.get(queries.limit_question(db, name) or "")
        return {
            "status": rows[0],
            "advice": _START_RUN if is_left_by_run else states.STATES[rows[0]["state"]].advice,
            "has_turn": states.has_turn(session, name, now),
            "failure": _last_failure(db, name),
            "limit": thread.question(session, today, limit, agent) if limit and limit.obligation.is_open else None,
        }
