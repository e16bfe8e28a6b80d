"""Conversations: whose they are and what they are doing, and the turns of `run` as far as the mailbox knows them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Row
    from typing import Literal, TypedDict

    from typing_extensions import Unpack

    from agent_mail.base.db import Database

    Failure = Literal["rate_limited", "unauthorized", "failed"]

    class Worktree(TypedDict):
        path: str
        repository: str
        agent: str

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
# The turn of a `run` that was killed stays open until the next start, so ask `states.has_turn` too.
_OPEN = "turns INDEXED BY open_turns WHERE ended IS NULL"


def _select(db: Database, where: str, *parameters: object) -> list[Conversation]:
    return db.rows(f"SELECT * FROM conversations WHERE {where} ORDER BY started DESC", parameters)


def get(db: Database, key: str) -> Conversation:
    """One that is not stored has the table's defaults."""
    for stored in _select(db, "id = ?", key):
        return stored
    columns = db.rows("PRAGMA table_info(conversations)")
    defaults = ", ".join(f"{column['dflt_value'] or 'NULL'} AS {column['name']}" for column in columns)
    blank: Conversation = db.rows(f"SELECT {defaults}")[0]
    return {**blank, "id": key}


def held_up(db: Database) -> set[str]:
    """The agents whose conversation last showed a prompt or a failure: a cheap first look for who needs a person."""
    return set(
        db.column(
            """SELECT agent FROM conversations INDEXED BY holders
            WHERE holds AND (activity = 'asking' OR failing_since IS NOT NULL)"""
        )
    )


def holder(db: Database, agent: str) -> Conversation | None:
    """The conversation that last held the name. It may have ended since."""
    return next(iter(_select(db, "agent = ? AND holds", agent)), None)


def last_in(db: Database, process: str, other_than: str = "") -> Conversation | None:
    """The conversation that a harness process started last."""
    return next(iter(_select(db, "process = ? AND id <> ?", process, other_than)), None)


def update(db: Database, key: str, now: int, **values: Unpack[Conversation]) -> None:
    db.execute("INSERT OR IGNORE INTO conversations (id) VALUES (?)", (key,))
    db.update("conversations", {"seen": now, **values}, id=key)


def worktree_name(db: Database, worktree: str) -> str | None:
    name: str | None = db.value("SELECT agent FROM worktrees WHERE path = ?", (worktree,))
    return name


def name_worktree(db: Database, repository: str, worktree: str, agent: str) -> None:
    db.execute("INSERT OR REPLACE INTO worktrees VALUES (?, ?, ?)", (worktree, repository, agent))


def repository_of(db: Database, worktree: str) -> str:
    return str(db.value("SELECT repository FROM worktrees WHERE path = ?", (worktree,)) or worktree)


def worktrees(db: Database) -> list[Worktree]:
    return db.rows("SELECT * FROM worktrees")


def worktrees_of(db: Database, agent: str) -> list[str | None]:
    """Where conversations with this name have run. None stands for one that did not say."""
    return db.column("SELECT DISTINCT worktree FROM conversations WHERE agent = ?", (agent,))


def forget_worktrees(db: Database, agent: str, but: str = "") -> None:
    db.execute("DELETE FROM worktrees WHERE agent = ? AND path <> ?", (agent, but))


def has_turn(db: Database, agent: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM {_OPEN} AND agent = ?", (agent,)))


def turn_in(db: Database, keys: list[str]) -> Row | None:
    """The `agent`, `job` and `task` of the turn that is under way in one of these conversations."""
    sql = f"SELECT agent, job, task FROM {_OPEN} AND conversation = ?"
    return next(filter(None, (db.execute(sql, (key,)).fetchone() for key in keys)), None)


def is_asked_by_run(db: Database, question_id: str) -> bool:
    return bool(db.value("SELECT 1 FROM run_questions WHERE id = ?", (question_id,)))


def turn_of(db: Database, agent: str) -> Row | None:
    """The `cause` of the agent's open turn, when it `began`, and its last `steps`, one on each line."""
    row: Row | None = db.execute(f"SELECT cause, began, steps FROM {_OPEN} AND agent = ?", (agent,)).fetchone()
    return row


def last_turn_ended(db: Database, agent: str, job: str) -> int | None:
    """In that job. None if there was none, or it still runs."""
    sql = "SELECT ended FROM turns WHERE agent = ? AND job = ? ORDER BY rowid DESC LIMIT 1"
    ended: int | None = db.value(sql, (agent, job))
    return ended


def failing_span(db: Database, agent: str, job: str) -> int:
    """For how long the agent's turns have been failing on mail of that job which it has yet to get through."""
    sql = """SELECT max(failed_at - since) FROM tries CROSS JOIN turns t ON t.agent = tries.agent AND alone = message
        WHERE tries.agent = ? AND job = ?"""
    return int(db.value(sql, (agent, job)) or 0)


def latest_job(db: Database, agent: str) -> str | None:
    """That of the last task for which the agent has had a turn."""
    sql = "SELECT job FROM turns WHERE agent = ? AND task <> '' ORDER BY rowid DESC LIMIT 1"
    job: str | None = db.value(sql, (agent,))
    return job


def tasks_in_turns(db: Database) -> dict[str, str]:
    """The task that each turn is for, by its agent."""
    return dict(db.execute(f"SELECT agent, task FROM {_OPEN} AND task <> ''").fetchall())


def is_turn_elsewhere(db: Database, agent: str, task_id: str) -> bool:
    return bool(db.value(f"SELECT 1 FROM {_OPEN} AND agent = ? AND job <> '' AND task <> ?", (agent, task_id)))


def agents_in_turn(db: Database) -> list[str]:
    return db.column(f"SELECT agent FROM {_OPEN} ORDER BY agent")


def stop_turn(db: Database, agent: str, why: str, now: int) -> None:
    """`why` follows "since"."""
    db.execute("UPDATE turns SET stop = ?, stop_at = ? WHERE agent = ? AND ended IS NULL", (why, now, agent))


def turns_stopped_at(db: Database, now: int) -> list[str]:
    """The agents whose turns this transaction has ended."""
    return db.column(f"SELECT agent FROM {_OPEN} AND stop_at = ? ORDER BY agent", (now,))


def is_in_run(db: Database, agent: str) -> bool:
    """Whether a `run` was the last to hold the name. It may have ended since."""
    sql = "SELECT holds FROM members m CROSS JOIN conversations c ON c.id = m.conversation WHERE m.agent = ?"
    return bool(db.value(sql, (agent,)))


def takes_pool(db: Database, agent: str) -> bool:
    return not db.value("SELECT NOT takes_pool FROM members WHERE agent = ?", (agent,))


def state_in_run(db: Database, agent: str, conversation: str) -> tuple[str, int | None] | None:
    """The agent's state in `run` and when it ends, if that conversation is a `run`."""
    sql = "SELECT state, until FROM members WHERE agent = ? AND conversation = ?"
    row: tuple[str, int | None] | None = db.execute(sql, (agent, conversation)).fetchone()
    return row
