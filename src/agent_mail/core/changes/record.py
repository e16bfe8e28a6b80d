"""An act: who changes the mailbox, and when. Every change of a question, a task or the roster leaves an event."""

from __future__ import annotations

import sqlite3

from agent_mail.core.state import liveness
from agent_mail.model import times
from agent_mail.model.text import one_line
from agent_mail.store import agents, events, knocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing_extensions import Unpack

    from agent_mail.core.session import Session
    from agent_mail.core.state.obligations import Obligations
    from agent_mail.model.ladder import Standing
    from agent_mail.model.obligations import Obligation
    from agent_mail.model.records import EventDetails, EventKind

_LONGEST_NOTE = 1000
_EXCERPT = 200
_BRIEFLY = 0.1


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
        if via := liveness.true_author(self.session, self.agent):
            details["via"] = via
        event: events.Event = {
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
        events.add(self.db, event)

    def change_roster(self, kind: EventKind, to: str | None = None, **facts: Unpack[agents.Facts]) -> None:
        """The one way to change what the roster says of the acting agent."""
        if facts:
            agents.update(self.db, self.agent, **facts)
        self.record(kind, to=to, note=facts.get("note"))
        self.session.wake("*")  # Open questions and tasks may now be on other ladders.

    def join(self, **facts: Unpack[agents.Facts]) -> None:
        """Joining again with nothing new is no event."""
        before = agents.get(self.db, self.agent)
        agents.join(self.db, self.agent, self.now)
        is_new = not before.get("joined_at") or before.get("left_at")
        if is_new or not facts.items() <= before.items():
            self.change_roster("joined", facts.get("coordinator"), **facts)

    def show_life(self) -> None:
        """An agent that acts is there, whatever became of its watch."""
        if liveness.verdict(self.session, self.agent, self.now).is_gone:
            agents.update(self.db, self.agent, survived=self.now)
        agents.update(self.db, self.agent, seen=self.now)


def stall_event(obligations: Obligations, climb: Standing) -> events.Event | None:
    """Nothing runs when work stalls, so this is worked out later. None if there is no stall, or it is on record."""
    obligation, trouble = climb.obligation, obligations.trouble(climb)
    if not (trouble and obligations.stalled_agent(climb)):
        return None
    if events.has(obligations.db, "stalled", obligation.id, trouble.since):
        return None
    return {
        "at": trouble.since,
        "kind": "stalled",
        "agent": obligation.whose_turn,
        "other": obligation.sender,
        "about": obligation.id,
        "subject": obligation.subject,
        "note": f"It {trouble.why}.",
        "message": None,
        "details": {},
    }


def record_stall(obligations: Obligations, climb: Standing) -> None:
    """For whoever first sees a stall while it holds the write lock, so that the stall outlasts its own end."""
    if event := stall_event(obligations, climb):
        events.add(obligations.db, event)


def note_empty_look(session: Session, agent: str, receives: bool = False) -> None:
    """Even a command that finds nothing shows that an agent with no hooks is at work, and which loop it uses."""
    try:
        with session.reading() as now:
            facts = agents.get(session.db, agent)
            is_first_receive = receives and facts.get("active") and not facts["receives"]
            is_fresh = 0 <= now - facts.get("seen", 0) < times.SECOND
            if not is_first_receive and (is_fresh or not knocks.has_task_in_working(session.db, agent)):
                return
        with session.writing(patience=_BRIEFLY) as now:
            if is_first_receive:
                agents.update(session.db, agent, receives=1)
            Act(session, now, agent).show_life()
    except sqlite3.OperationalError:
        pass  # The answer stands, and the next command will do it.
