"""Obligations. Only what happened is stored; ladder.py derives the rest."""

from __future__ import annotations

from agent_mail import clock
from agent_mail.ladder import BLOCKS, Escalation, Question, Standing
from agent_mail.names import OPERATOR
from agent_mail.store import agents, messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.store.db import Database

_COLUMNS = """id, sender, recipient, subject, blocks, default_action, delegate, created, asked, interval,
    resolved_by, resolved_at"""
_OPEN = "obligations INDEXED BY open_by_sender WHERE resolved_at IS NULL"
# Only a question to the agent, or to someone below it, can climb to it.
_INVOLVING = """obligations WHERE rowid IN (
    WITH RECURSIVE team (agent) AS (
        SELECT :agent UNION SELECT agents.agent FROM team CROSS JOIN agents ON coordinator = team.agent)
    SELECT o.rowid FROM team CROSS JOIN obligations o INDEXED BY open_by_recipient
        ON recipient = team.agent AND resolved_at IS NULL
    UNION ALL SELECT rowid FROM obligations WHERE sender = :agent AND resolved_at IS NULL
    UNION ALL SELECT rowid FROM obligations WHERE delegate = :agent AND resolved_at IS NULL)"""


def _standings(db: Database, source: str, parameters: dict[str, str | None], now: int) -> list[Standing]:
    """Worst first: by what they block, then by age."""
    rows = db.execute(f"SELECT {_COLUMNS} FROM {source} ORDER BY +rowid", parameters)
    found = {row[0]: Question(*row) for row in rows}
    if not found:
        return []
    steps = db.execute(f"SELECT * FROM escalations WHERE id IN (SELECT id FROM {source})", parameters)
    for question_id, *step in steps:
        found[question_id].escalations.append(Escalation(*step))
    coordinators = agents.coordinators(db)
    ordered = sorted(found.values(), key=lambda question: (BLOCKS.index(question.blocks), question.asked))
    return [Standing(question, coordinators, now) for question in ordered]


def get(db: Database, question_id: str, now: int) -> Standing | None:
    """One question, open or resolved."""
    found = _standings(db, "obligations WHERE id = :id", {"id": question_id}, now)
    return found[0] if found else None


def open_now(db: Database, now: int, agent: str | None = None) -> list[Standing]:
    """The open questions: all of them, or those that concern `agent` now or may come to."""
    return _standings(db, _OPEN if agent in (None, OPERATOR) else _INVOLVING, {"agent": agent}, now)


def owed_and_awaited(db: Database, agent: str, now: int) -> tuple[list[Standing], list[Standing]]:
    found = open_now(db, now, agent)
    return [s for s in found if agent in s.holders], [s for s in found if agent in s.askers()]


def asked_by(db: Database, agent: str) -> set[str]:
    return set(db.column(f"SELECT id FROM {_OPEN} AND sender = ?", (agent,)))


def replied_at(db: Database, standing: Standing) -> int | None:
    """When a rung replied, if that reply is still the last word under the question."""
    last = messages.last_word(db, standing.question.id)
    if last is None or last[0] not in standing.ladder or last[0] == standing.question.sender:
        return None
    return min(clock.parse(last[1]) or standing.question.asked, standing.now)


def insert(db: Database, question: Question) -> None:
    values = ", ".join(f":{name.strip()}" for name in _COLUMNS.split(","))
    db.execute(f"INSERT INTO obligations ({_COLUMNS}) VALUES ({values})", vars(question))


def escalate(db: Database, standing: Standing, agent: str, note: str | None) -> None:
    db.execute(
        "INSERT INTO escalations VALUES (?, ?, ?, ?, ?, ?)",
        (
            standing.question.id,
            len(standing.holders),
            standing.now,
            agent,
            agent == standing.holders[-1],
            note,
        ),
    )


def resolve(db: Database, question: Question, agent: str, note: str | None, now: int) -> None:
    question.resolved_by, question.resolved_at = agent, clock.iso(now)
    db.execute(
        "UPDATE obligations SET resolved_by = ?, resolved_at = ?, note = ? WHERE id = ?",
        (agent, question.resolved_at, note, question.id),
    )


def to_notify(db: Database, now: int) -> tuple[Standing | None, int | None]:
    """The worst question that a person has yet to be told of, or else when there may be one."""
    source = f"{_OPEN} AND notified_at IS NULL"
    retry = {row[0]: row[1] for row in db.execute(f"SELECT id, notify_after FROM {source}")}
    soonest = None
    for standing in _standings(db, source, {}, now):
        due = max(standing.reached[-1], retry[standing.question.id])
        if due <= now:
            return standing, None
        soonest = clock.earliest(soonest, due)
    return None, soonest


def postpone_notice(db: Database, question_id: str, until: int) -> None:
    db.execute("UPDATE obligations SET notify_after = ? WHERE id = ?", (until, question_id))


def notified(db: Database, question_id: str, now: int) -> None:
    db.execute("UPDATE obligations SET notified_at = ? WHERE id = ?", (clock.iso(now), question_id))
