"""What happened, in order, and the act that records it. An event's time is its key."""

from __future__ import annotations

import json

from agent_mail.base.text import one_line
from agent_mail.team import agents, states

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import TypedDict

    from typing_extensions import Unpack

    from agent_mail.base.db import Database
    from agent_mail.base.records import EventDetails, EventKind
    from agent_mail.base.session import Session
    from agent_mail.work.obligations import Obligation

    class EventRow(TypedDict):
        at: int
        kind: EventKind
        agent: str  # Who acted, or whose work it befell.
        other: str | None  # To whom it was addressed.
        about: str | None
        subject: str | None
        note: str | None
        message: str | None  # The mail that came with it.
        details: EventDetails


LATEST = 1 << 62
_LONGEST_NOTE = 1000
_EXCERPT = 200
_OUTCOMES: dict[str | None, str] = {
    "timeout": "was ended by --turn-timeout",
    "lost": "was cut off when `run` was killed",
    "stopped": "was stopped",
    "capped": "reached its cap",
}
_FAILURES: dict[str | None, str] = {
    "limit": "met a rate or usage limit",
    "bill": "was refused for the account's billing",
    "login": "was refused for the account's login",
    "open_elsewhere": "found its conversation open elsewhere",
    "not_started": "could not be started",
}


def free_time(db: Database, at: int, taken: Collection[int] = ()) -> int:
    """The first microsecond from `at` on that no event has."""
    while at in taken or db.value("SELECT 1 FROM events WHERE at = ?", (at,)):
        at += 1
    return at


def add(db: Database, event: EventRow) -> None:
    details = json.dumps(event["details"]) if event["details"] else None
    db.insert("events", {**event, "at": free_time(db, event["at"]), "details": details})


def has(db: Database, kind: EventKind, about: str, since: int) -> bool:
    sql = "SELECT 1 FROM events INDEXED BY events_by_subject WHERE about = ? AND at >= ? AND kind = ? LIMIT 1"
    return db.has(sql, (about, since, kind))


def latest(
    db: Database, since: int, before: int, limit: int, about: str | None = None, party: str | None = None
) -> list[EventRow]:
    """The newest first. With `party`, those by or to that agent."""
    source = "SELECT * FROM events WHERE at >= :since AND at < :before"
    if about:
        source += " AND about = :about"
    selections = [f"{source} AND agent = :party", f"{source} AND other = :party"] if party else [source]
    parameters = {"since": since, "before": before, "limit": limit, "about": about, "party": party}
    found: dict[int, EventRow] = {}
    for selection in selections:
        for row in db.execute(f"{selection} ORDER BY at DESC LIMIT :limit", parameters):
            found[row["at"]] = {**row, "details": json.loads(row["details"] or "{}")}  # type: ignore[typeddict-item]
    return [found[at] for at in sorted(found, reverse=True)[:limit]]


def forget(db: Database, message_id: str, since: int) -> None:
    """For mail that is withdrawn, as if it had never been sent."""
    db.execute("DELETE FROM events WHERE at >= ? AND message = ?", (since, message_id))


def is_failed_turn(details: EventDetails) -> bool:
    return details.get("outcome") not in ("ok", "stopped", "capped")


def how_it_ended(outcome: str | None, status: int | None, failure: str | None) -> str:
    """Of a turn that did not end well. It follows "a turn that"."""
    if known := _OUTCOMES.get(outcome) or _FAILURES.get(failure):
        return known
    if status is not None and status < 0:
        return f"was killed by signal {-status}"
    if status:
        return f"failed with status {status}"
    return "gave no result" if failure == "no_result" else "failed"


def why_it_failed(turn: EventDetails) -> str:
    status = -turn["signal"] if "signal" in turn else turn.get("status")
    return f"It {how_it_ended(turn.get('outcome'), status, turn.get('failure'))}."


def excerpt(body: str) -> str | None:
    """An event keeps only the start of a body. The thread has it whole."""
    return one_line(body[: 10 * _EXCERPT], _EXCERPT) or None


class Act:
    def __init__(self, session: Session, now: int, agent: str) -> None:
        self.session = session
        self.db = session.db
        self.now = now
        self.agent = agent

    def record(
        self,
        kind: EventKind,
        about: Obligation | None = None,
        to: str | None = None,
        note: str | None = None,
        message: str | None = None,
        **details: Unpack[EventDetails],
    ) -> None:
        if via := states.true_author(self.session, self.agent):
            details["via"] = via
        event: EventRow = {
            "at": self.now,
            "kind": kind,
            "agent": self.agent,
            "other": to,
            "about": about.id if about else None,
            "subject": about.subject if about else None,
            "note": note[:_LONGEST_NOTE] if note else None,
            "message": message,
            "details": details,
        }
        add(self.db, event)

    def change_roster(self, kind: EventKind, to: str | None = None, **facts: Unpack[agents.RosterRow]) -> None:
        """The one way to change what the roster says of the acting agent."""
        if facts:
            agents.update(self.db, self.agent, **facts)
        self.record(kind, to=to, note=facts.get("note"))
        self.session.wake("*")  # Open questions and tasks may now be on other ladders.

    def join(self, **facts: Unpack[agents.RosterRow]) -> None:
        """Joining again with nothing new is no event."""
        before = agents.get(self.db, self.agent)
        agents.join(self.db, self.agent, self.now)
        is_new = not before.get("joined_at") or before.get("left_at")
        if is_new or not facts.items() <= before.items():
            self.change_roster("joined", facts.get("coordinator"), **facts)

    def show_life(self) -> None:
        """An agent that acts is there, whatever became of its watch."""
        if states.verdict(self.session, self.agent, self.now).is_gone:
            agents.update(self.db, self.agent, survived=self.now)
        agents.update(self.db, self.agent, seen=self.now)
