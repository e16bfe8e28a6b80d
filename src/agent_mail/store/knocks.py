"""Knocks. A waiting one is derived, never stored: only the taking of one is."""

from __future__ import annotations

from agent_mail import clock
from agent_mail.names import OPERATOR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.ladder import Standing
    from agent_mail.store.db import Database
    from agent_mail.store.messages import Message


class Knock:
    def __init__(self, standing: Standing, agent: str, kind: str, due: int, replied: bool) -> None:
        self.standing = standing
        self.question = standing.question
        self.agent = agent
        self.kind = kind
        self.due = due
        self.replied = replied
        self.item = f"knock {self.question.id}"

    def envelope(self) -> Message:
        return {
            "id": self.question.id,
            "sender": self.question.sender,
            "subject": self.question.subject,
            "type": self.kind,
            "created": clock.iso(self.due),
        }


def any_question(db: Database) -> bool:
    return bool(db.value("SELECT EXISTS (SELECT 1 FROM obligations)"))


def _may_have_any(db: Database, agent: str) -> bool:
    """A cheap first look, which spares most calls the import of the ladder."""
    return bool(
        db.value(
            """SELECT EXISTS (SELECT 1 FROM obligations INDEXED BY open_by_sender WHERE resolved_at IS NULL)
            AND (:agent = :operator OR EXISTS (SELECT 1 FROM agents WHERE coordinator = :agent)
            OR EXISTS (SELECT 1 FROM obligations WHERE recipient = :agent AND resolved_at IS NULL)
            OR EXISTS (SELECT 1 FROM obligations WHERE sender = :agent AND resolved_at IS NULL)
            OR EXISTS (SELECT 1 FROM obligations WHERE delegate = :agent AND resolved_at IS NULL))""",
            {"agent": agent, "operator": OPERATOR},
        )
    )


def waiting(db: Database, agent: str, now: int) -> tuple[list[Knock], int | None]:
    """The agent's due knocks, worst first, and when its next one falls due."""
    if not _may_have_any(db, agent):
        return [], None
    from agent_mail.store import questions

    due, soonest = [], None
    for standing in questions.open_now(db, now, agent):
        taken = db.execute(
            "SELECT due, as_rung FROM knocks WHERE id = ? AND agent = ?", (standing.question.id, agent)
        ).fetchone() or (0, False)
        replied = questions.replied_at(db, standing) if agent in standing.may_resolve() else None
        knock, coming = standing.knock(agent, taken[0], taken[1], replied)
        if knock:
            due.append(Knock(standing, agent, *knock, replied is not None))
        soonest = clock.earliest(soonest, coming)
    return due, soonest


def take(db: Database, knock: Knock) -> None:
    db.execute(
        """INSERT INTO knocks (id, agent, due, as_rung) SELECT id, :agent, :due, :as_rung
        FROM obligations WHERE id = :id ON CONFLICT (id, agent)
        DO UPDATE SET due = max(due, :due), as_rung = as_rung OR :as_rung""",
        {"id": knock.question.id, "agent": knock.agent, "due": knock.due, "as_rung": knock.kind != "confirm"},
    )


def acknowledge(db: Database, agent: str, question_id: str, now: int) -> str | None:
    """Ack a knock for an agent that was knocked, leaving the recipient's own marks alone."""
    from agent_mail.store import questions

    standing = questions.get(db, question_id, now)
    if standing is None:
        return None
    key = (question_id, agent)
    if not (
        agent in standing.holders
        or db.value("SELECT 1 FROM knocks WHERE id = ? AND agent = ?", key)
        or any(knock.question.id == question_id for knock in waiting(db, agent, now)[0])
    ):
        return None
    db.execute(
        """INSERT INTO knocks (id, agent, acked_at) VALUES (?, ?, ?)
        ON CONFLICT (id, agent) DO UPDATE SET acked_at = coalesce(acked_at, excluded.acked_at)""",
        (*key, clock.iso(now)),
    )
    return str(db.value("SELECT acked_at FROM knocks WHERE id = ? AND agent = ?", key))
