"""The rows of questions and tasks. Only what happened is stored, and the ladder derives the rest."""

from __future__ import annotations

import json

from agent_mail.base import times
from agent_mail.base.limits import BLOCKS
from agent_mail.base.names import is_person
from agent_mail.work.obligations import Escalation, Obligation, Question, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Row
    from typing import Any, Literal

    from agent_mail.base.db import Database

    Sort = Literal["questions", "tasks", "both"]

# One that was asked in what is now the future counts from when that was first noticed.
_AS_OF_NOW = """*, CASE WHEN asked > :now THEN min(coalesce(rebased, :now), :now) ELSE asked END AS since,
    EXISTS (SELECT 1 FROM escalations e WHERE e.id = obligations.id) AS was_escalated"""
_SORTS = {"questions": "state IS NULL", "tasks": "state IS NOT NULL", "both": "1"}
OPEN = "obligations INDEXED BY open_by_sender WHERE resolved_at IS NULL"
OPEN_TASKS = "obligations INDEXED BY open_tasks WHERE resolved_at IS NULL AND state IS NOT NULL"
# Only what is addressed to the agent, or to someone below it, can climb to it.
_BELOW = """WITH RECURSIVE team (agent) AS (
        SELECT :agent UNION SELECT agents.agent FROM team CROSS JOIN agents ON coordinator = team.agent)
    SELECT o.rowid FROM team CROSS JOIN obligations o INDEXED BY open_by_recipient
        ON recipient = team.agent AND resolved_at IS NULL"""
_ITS_OWN = """SELECT rowid FROM obligations o WHERE sender = :agent AND resolved_at IS NULL {0}
    UNION ALL SELECT rowid FROM obligations o WHERE delegate = :agent AND resolved_at IS NULL {0}"""
_ITS_TASKS = f"SELECT rowid FROM {OPEN_TASKS} AND assignee = :agent"
_TASK_OR_ANSWERED = """AND (state IS NOT NULL OR EXISTS (SELECT 1 FROM messages m INDEXED BY replies
    WHERE lower(m.reply_to) = +o.id AND m.reply_to IS NOT NULL))"""
# When the recipient of a plain question is next knocked, by the last knock that it took.
_NEXT_RETURN = """asked + interval * (1 + max(coalesce((SELECT k.due FROM knocks k
    WHERE k.id = o.id AND k.agent = :agent AND as_rung), 0) - asked, 0) / interval)"""
_RESTING = f"""(recipient = :agent AND state IS NULL AND delegate IS NOT :agent AND :may_rest
    AND {_NEXT_RETURN} BETWEEN :now + 1 AND :now + interval)"""
# The fields that are not stored as they are.
_AS_JSON = ("choices", "paths", "result")
_AS_WORDS = {"after": "needs", "after_resolved": "needs_resolved", "key_names": "key_names"}
# Earlier formats lack the interval of a `halted` question, and get the usual ratio.
_HALTED_INTERVALS_IN = {"halted": 1, "degraded": 3, "none": 12}


def _correct_times(task: Task, now: int) -> None:
    """Those that were set by a clock that was ahead."""
    if task.due and (created := times.parse(task.created) or 0) > now:
        task.due = min(task.due, task.asked + task.due - created)
    if task.stall_from > now:
        task.stall_from = 0


def _from_row(db: Database, row: Row, now: int) -> Obligation:
    fields = {name: value for name, value in zip(row.keys(), row, strict=True) if value is not None}
    fields["asked"] = fields.pop("since")
    fields.setdefault("author", fields["sender"])
    fields.setdefault("halted_interval", fields["interval"] // _HALTED_INTERVALS_IN[fields["blocks"]])
    fields |= {name: json.loads(fields[name]) for name in _AS_JSON if name in fields}
    fields |= {name: fields.pop(column).split() for name, column in _AS_WORDS.items() if column in fields}
    if fields.pop("was_escalated"):
        steps = db.execute("SELECT rung, at, agent, passed, note FROM escalations WHERE id = ?", (fields["id"],))
        fields["escalations"] = [Escalation(*step) for step in steps]
    if "state" not in fields:
        return Question(**fields)
    found = Task(**fields)
    _correct_times(found, now)
    return found


def _to_columns(fields: dict[str, Any]) -> dict[str, object]:
    columns = {name: value for name, value in fields.items() if name not in _AS_WORDS}
    columns |= {name: json.dumps(fields[name]) if fields[name] else None for name in _AS_JSON if name in fields}
    return columns | {column: " ".join(fields[name]) or None for name, column in _AS_WORDS.items() if name in fields}


def select(db: Database, source: str, now: int, **parameters: object) -> list[Obligation]:
    """Worst first: by what they block, then by age."""
    rows = db.execute(f"SELECT {_AS_OF_NOW} FROM {source} ORDER BY +rowid", {"now": now, **parameters}).fetchall()
    return sorted((_from_row(db, row, now) for row in rows), key=lambda each: (BLOCKS.index(each.blocks), each.asked))


def get(db: Database, obligation_id: str, now: int) -> Obligation | None:
    """One question or task, open or closed."""
    return next(iter(select(db, "obligations WHERE id = :id", now, id=obligation_id)), None)


def behind(db: Database, message_id: str) -> tuple[str | None, bool, str | None]:
    """The id of the question or task that a message is or delivers again, whether that is open, and the parent."""
    row = db.execute(
        """SELECT o.id, o.id IS NOT NULL AND resolved_at IS NULL, (SELECT lower(reply_to) FROM messages WHERE id = :id)
        FROM (SELECT coalesce((SELECT about FROM extras WHERE id = :id AND role IS NULL), :id) AS wanted)
        LEFT JOIN obligations o ON o.id = wanted""",
        {"id": message_id},
    ).fetchone()
    return row[0], bool(row[1]), row[2]


def open_now(db: Database, now: int, sort: Sort, agent: str | None = None) -> list[Obligation]:
    """All the open ones, or those that concern `agent` now or may come to. Anything may come to a person."""
    source = OPEN
    if agent and not is_person(agent):
        source = f"obligations WHERE rowid IN ({_BELOW} UNION ALL {_ITS_OWN.format('')} UNION ALL {_ITS_TASKS})"
    return select(db, f"{source} AND {_SORTS[sort]}", now, agent=agent)


def sent_by(db: Database, now: int, agent: str) -> list[Obligation]:
    return select(db, f"{OPEN} AND sender = :agent", now, agent=agent)


def raised_by(db: Database, task_id: str, now: int) -> list[Obligation]:
    """The open questions and parts that have come from the work on a task, or on a job's parts, and block it."""
    where = """AND blocks <> 'none' AND EXISTS (SELECT 1 FROM extras x CROSS JOIN obligations t ON t.id = x.task
        WHERE x.id = obligations.id AND :id IN (t.id, t.job))"""
    return select(db, f"{OPEN} {where}", now, id=task_id)


def that_may_knock(
    db: Database, now: int, agent: str, may_rest: bool
) -> tuple[list[Obligation], int | None, int | None]:
    """Those that the ladder must look at for this agent; then the next return and the shortest interval of the rest.

    SQL rules out the two kinds that pile up: its own questions with no reply, and if they `may_rest`, those to it
    whose last knock it has taken.
    """
    if is_person(agent):
        return open_now(db, now, "both"), None, None
    source = f"""obligations WHERE rowid IN ({_BELOW} AND NOT {_RESTING}
        UNION ALL {_ITS_OWN.format(_TASK_OR_ANSWERED)} UNION ALL {_ITS_TASKS})"""
    next_return, shortest = db.execute(
        f"""SELECT min({_NEXT_RETURN}), min(interval) FROM obligations o INDEXED BY open_by_recipient
        WHERE recipient = :agent AND resolved_at IS NULL AND {_RESTING}""",
        {"agent": agent, "now": now, "may_rest": may_rest},
    ).fetchone()
    return select(db, source, now, agent=agent, may_rest=may_rest), next_return, shortest


def count_asked(db: Database, agent: str, most: int) -> int:
    return int(db.value(f"SELECT count(*) FROM (SELECT 1 FROM {OPEN} AND sender = ? LIMIT ?)", (agent, most)))


def halted(db: Database, now: int) -> list[Obligation]:
    """The open halted questions that could be part of a ring: their recipient is halted too."""
    where = "AND blocks = 'halted' AND state IS NULL"
    return select(db, f"{OPEN} {where} AND recipient IN (SELECT sender FROM {OPEN} {where})", now)


def insert(db: Database, obligation: Obligation) -> None:
    db.insert("obligations", _to_columns(vars(obligation)))


def update(db: Database, before: Obligation, after: Obligation) -> None:
    """Only what differs is written, since a loaded time may have been adjusted for a wrong clock."""
    if changed := {name: value for name, value in vars(after).items() if value != getattr(before, name)}:
        db.update("obligations", _to_columns(changed), id=after.id)
    if "asked" in changed:  # Its ladder begins again from the first rung, and a person will be told anew.
        db.execute("DELETE FROM escalations WHERE id = ?", (after.id,))
        db.execute("DELETE FROM knocks WHERE id = ?", (after.id,))
        db.execute("DELETE FROM alerts WHERE about = ?", (after.id,))


def add_usage(db: Database, task_id: str, job_id: str, turns: int = 0, tokens: int = 0, cost: float = 0) -> None:
    sql = "UPDATE obligations SET turns = turns + ?, tokens = tokens + ?, cost = round(cost + ?, 6) WHERE id IN (?, ?)"
    db.execute(sql, (turns, tokens, cost, task_id, job_id))


def postpone(db: Database, obligation_id: str, length: int, now: int) -> None:
    """Move its whole schedule on by the length of a pause."""
    parameters = {"id": obligation_id, "length": length, "now": now}
    db.execute(
        """UPDATE obligations SET due = due + min(:length, max(:now - asked, 0)), asked = min(asked + :length, :now),
        stall_from = :now WHERE id = :id""",
        parameters,
    )
    db.execute("UPDATE OR REPLACE escalations SET at = min(at + :length, :now) WHERE id = :id", parameters)
    db.execute("UPDATE knocks SET due = min(due + :length, :now) WHERE id = :id AND due", parameters)


def escalate(db: Database, obligation_id: str, step: Escalation) -> None:
    db.insert("escalations", {"id": obligation_id, **vars(step)}, verb="INSERT OR REPLACE")


def tasks_where(db: Database, source: str, now: int, **parameters: object) -> list[Task]:
    return [each for each in select(db, source, now, **parameters) if isinstance(each, Task)]


def task(db: Database, task_id: str, now: int) -> Task | None:
    found = get(db, task_id, now)
    return found if isinstance(found, Task) else None


def open_tasks(db: Database, now: int, assignee: str | None = None) -> list[Task]:
    source = f"{OPEN_TASKS} AND assignee = :assignee" if assignee is not None else OPEN_TASKS
    return tasks_where(db, source, now, assignee=assignee)


def in_working(db: Database, now: int, assignee: str) -> list[Task]:
    return tasks_where(db, f"{OPEN_TASKS} AND assignee = :assignee AND state = 'working'", now, assignee=assignee)


def closed_tasks(db: Database, now: int, agent: str | None, project: str | None, state: str | None) -> list[Task]:
    """The newest first."""
    source = """obligations WHERE resolved_at IS NOT NULL AND state IS NOT NULL
        AND (:agent IS NULL OR :agent IN (sender, assignee))
        AND (:names IS NULL OR sender GLOB :names OR assignee GLOB :names)
        AND (:state IS NULL OR retracted = (:state = 'retracted'))"""
    return tasks_where(db, source, now, agent=agent, names=project and f"{project}:*", state=state)[::-1]


def busy(db: Database) -> set[str]:
    """The agents that have a task in `working`."""
    return set(db.column(f"SELECT assignee FROM {OPEN_TASKS} AND state = 'working'"))


def coming_after(db: Database, task_id: str, now: int) -> list[Task]:
    return tasks_where(db, f"{OPEN_TASKS} AND (instr(needs, :id) OR instr(needs_resolved, :id))", now, id=task_id)


def blocked_on(db: Database, obligation_id: str, now: int) -> list[Task]:
    return tasks_where(db, f"{OPEN_TASKS} AND state = 'blocked' AND blocked_on = :id", now, id=obligation_id)


def paths_in(db: Database, repository: str | None) -> dict[str, list[str]]:
    """The patterns of each open task that has some, oldest first."""
    rows = db.execute(
        f"SELECT id, paths FROM {OPEN_TASKS} AND paths IS NOT NULL AND repository IS ? ORDER BY +rowid", (repository,)
    )
    return {task_id: json.loads(paths) for task_id, paths in rows}


def tasks_involving(db: Database, now: int, agent: str) -> list[Task]:
    source = f"""obligations WHERE rowid IN ({_ITS_TASKS}
        UNION ALL SELECT rowid FROM {OPEN} AND sender = :agent AND state IS NOT NULL)"""
    return tasks_where(db, source, now, agent=agent)
