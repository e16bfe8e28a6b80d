"""The two calls that the helper which runs AGENT_MAIL_NOTIFY makes for each alert."""

from __future__ import annotations

from typing import cast

from agent_mail import arguments
from agent_mail.core.changes import alerts
from agent_mail.core.session import Session
from agent_mail.core.state import visibility
from agent_mail.core.state.obligations import Obligations
from agent_mail.core.views import questions
from agent_mail.model import limits
from agent_mail.model.obligations import Task
from agent_mail.model.records import Alert
from agent_mail.operation import Arg, operation
from agent_mail.store import messages
from agent_mail.store.alerts import NOTIFY


@operation(arguments.ID, retry="safe", callers=("key",))
def alert_entry(session: Session, *, id: str) -> Alert | None:
    """What the command is told, or None if it has been closed meanwhile."""
    with session.reading() as now:
        obligations = Obligations(session, now)
        climb = obligations.get(visibility.find(session, id, now)["id"])
        if climb is None or not climb.obligation.is_open or not visibility.sees_obligation(session, climb):
            return None
        work, row = climb.obligation, cast(Alert, questions.entry(session, obligations, climb))
        row.update({"kind": "question", "why": questions.plight(obligations, climb)})
        if isinstance(work, Task):
            row.update({"kind": "task", "assignee": work.assignee, "assigner": work.sender, "state": work.state})
            row.update(work.facts())  # type: ignore[typeddict-item]
        rowid = messages.rowid_of(session.db, work.id)
        row["body"] = "" if rowid is None else visibility.load(session, "", rowid, now)["body"]
    row.pop("alert_failed", None)
    return {**row, "choices": questions.choices(work)}


@operation(arguments.ID, Arg("failure", limits.line), retry="safe", callers=("key",))
def alert_done(session: Session, *, id: str, failure: str | None = None) -> str | None:
    """Record how the command did. After a success, claims the next one that waits."""
    with session.writing() as now:
        climb = Obligations(session, now).get(visibility.find(session, id, now)["id"])
        if climb:
            alerts.settle(session, NOTIFY, [climb.obligation.id], now, failure, climb.obligation.interval)
        return None if failure else alerts.claim_for_notify(session, alerts.Reached(session, now))
