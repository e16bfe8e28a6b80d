"""Conversations: whose they are and what they are doing, and the turns of `run` as far as the mailbox knows them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Row
    from typing import Literal, TypedDict

    from typing_extensions import Unpack

    from agent_mail.base.db import Database

    Failure = Literal["rate_limited", "unauthorized", "failed"]

    class Conversation(TypedDict, total=False):
        id: str
        # Its name.
        agent: str | None
        holds: int  # It is the one conversation whose hooks take this agent's mail.
        made: int  # Its name was made from its folder, so a `join` may replace it.
        wanted: str | None  # A name from `join`, until an event shows that no sub-agent ran that.
        # Where it runs.
        process: str | None
        worktree: str | None
        started: int
        # What it is doing. With no activity, it has run no hook.
        activity: Literal["busy", "idle", "asking", "ended"] | None
        active_at: int  # Its last event.
        seen: int  # The last change to this row, by anyone.
        woken: int  # Our hook has woken it, and the turn has shown no event yet.
        background: int  # A job of its own was still running when it stopped.
        subagents: int  # How many run now, where the harness does not mark their events.
        interrupted: int  # Its user interrupted it, and has not spoken since.
        # How its turns fail.
        failure: Failure | None
        failing_since: int | None  # The first failure since its last sound request.
        failures: int  # Since its last good turn.
        retry_at: int  # Nothing wakes it before this.
        # What its hooks have done.
        told: str  # The words for what need not be said again.
        blocks: int  # How many of its stops in a row were blocked.
        compacted: int  # It needs the greeting again.
        waiter: str | None  # The watch of its waiting hook.
        watched_for: str | None  # The agent for which a hook waits, or has promised to.


STOPPED_BY_PAUSE = "it was paused"
# So many failed turns set a message aside.
FAILURES_TO_SET_ASIDE = 3
# The turn of a `run` that was killed stays open until the next start, so ask `states.has_turn` too.
_OPEN = "turns INDEXED BY open_turns WHERE ended IS NULL"


def get(db: Database, key: str) -> Conversation:
    """One that is not stored has the table's defaults."""
    found: Conversation | None = db.row("SELECT * FROM conversations WHERE id = ?", (key,))
    if found is None:
        columns = db.rows("PRAGMA table_info(conversations)")
        defaults = ", ".join(f"{column['dflt_value'] or 'NULL'} AS {column['name']}" for column in columns)
        found = db.rows(f"SELECT {defaults}")[0] | {"id": key}
    return found


def held_up(db: Database) -> set[str]:
    """The agents whose conversation last showed a prompt or a failure: a cheap first look for who needs a person."""
    where = "holds AND (activity = 'asking' OR failing_since IS NOT NULL)"
    return set(db.column(f"SELECT agent FROM conversations INDEXED BY holders WHERE {where}"))


def _newest(db: Database, where: str, *parameters: object) -> Conversation | None:
    found: Conversation | None = db.row(f"SELECT * FROM conversations WHERE {where} ORDER BY started DESC", parameters)
    return found


def holder(db: Database, agent: str) -> Conversation | None:
    """The conversation that last held the name. It may have ended since."""
    return _newest(db, "agent = ? AND holds", agent)


def last_in(db: Database, process: str, other_than: str = "") -> Conversation | None:
    """The conversation that a harness process started last."""
    return _newest(db, "process = ? AND id <> ?", process, other_than)


def update(db: Database, key: str, now: int, **values: Unpack[Conversation]) -> None:
    db.execute("INSERT OR IGNORE INTO conversations (id) VALUES (?)", (key,))
    db.update("conversations", {"seen": now, **values}, id=key)


def turn_in(db: Database, keys: list[str]) -> Row | None:
    """The `agent`, `job`, `task` and `conversation` of the turn that is under way in one of these."""
    sql = f"SELECT agent, job, task, conversation FROM {_OPEN} AND conversation = ?"
    return next(filter(None, (db.execute(sql, (key,)).fetchone() for key in keys)), None)


def turn_of(db: Database, agent: str) -> Row | None:
    """The `job`, `task` and `cause` of the agent's open turn, when it `began`, and its last `steps`, a line each."""
    sql = f"SELECT job, task, cause, began, steps FROM {_OPEN} AND agent = ?"
    row: Row | None = db.execute(sql, (agent,)).fetchone()
    return row


def is_asked_by_run(db: Database, question_id: str) -> bool:
    return db.has("SELECT 1 FROM run_questions WHERE id = ?", (question_id,))


def last_turn_ended(db: Database, agent: str, job: str) -> int | None:
    """In that job. None if there was none, or it still runs."""
    sql = "SELECT ended FROM turns WHERE agent = ? AND job = ? ORDER BY rowid DESC LIMIT 1"
    ended: int | None = db.value(sql, (agent, job))
    return ended


def failing_mail(db: Database, agent: str) -> list[Row]:
    """Each `message` on which the agent's turns keep failing, `since` when, and when the last `failed_at`."""
    sql = "SELECT message, since, failed_at FROM tries WHERE agent = ? AND failures >= ? ORDER BY since"
    return db.execute(sql, (agent, FAILURES_TO_SET_ASIDE)).fetchall()


def latest_job(db: Database, agent: str) -> str | None:
    """That of the last task for which the agent has had a turn."""
    sql = "SELECT job FROM turns WHERE agent = ? AND task <> '' ORDER BY rowid DESC LIMIT 1"
    job: str | None = db.value(sql, (agent,))
    return job


def tasks_in_turns(db: Database) -> dict[str, str]:
    """The task that each turn is for, by its agent."""
    return db.pairs(f"SELECT agent, task FROM {_OPEN} AND task <> ''")


def stop_turn(db: Database, agent: str, why: str, now: int) -> None:
    """`why` follows "since"."""
    db.execute("UPDATE turns SET stop = ?, stop_at = ? WHERE agent = ? AND ended IS NULL", (why, now, agent))


def turns_stopped_at(db: Database, now: int) -> list[str]:
    """The agents whose turns this transaction has ended."""
    return db.column(f"SELECT agent FROM {_OPEN} AND stop_at = ? ORDER BY agent", (now,))


def is_in_run(db: Database, agent: str) -> bool:
    """Whether a `run` was the last to hold the name. It may have ended since."""
    sql = "SELECT holds FROM members m CROSS JOIN conversations c ON c.id = m.conversation WHERE m.agent = ?"
    return db.has(sql, (agent,))


def takes_pool(db: Database, agent: str) -> bool:
    return not db.value("SELECT NOT takes_pool FROM members WHERE agent = ?", (agent,))


def state_in_run(db: Database, agent: str, conversation: str) -> tuple[str, int | None] | None:
    """The agent's state in `run` and when it ends, if that conversation is a `run`."""
    sql = "SELECT state, until FROM members WHERE agent = ? AND conversation = ?"
    row: tuple[str, int | None] | None = db.execute(sql, (agent, conversation)).fetchone()
    return row
