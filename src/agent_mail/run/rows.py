"""The tables of `run`. docs/file-format.md explains each."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from agent_mail.run.records import GONE, Failure, History, MemberState, Outcome

if TYPE_CHECKING:
    from agent_mail.base.db import Database

_FAILED = "outcome IN ('failed', 'timeout', 'lost')"
# A message that gets through alone says nothing of the task in hand, whose knock may be what fails.
_SINCE_GOOD_TURN = """agent = :agent AND rowid > coalesce((SELECT rowid FROM turns WHERE agent = :agent
    AND good_results AND (alone IS NULL OR task IN ('', alone)) ORDER BY rowid DESC LIMIT 1), 0)"""


class Member(NamedTuple):
    agent: str
    run: str
    conversation: str  # The key of its row in `conversations`, which holds its name.
    harness: str | None
    purse: str | None  # None if it reports no cost.
    own_cap: float | None
    log: str
    state: MemberState
    since: int  # When it last began to wait for a turn.
    until: int | None
    checks: str | None
    takes_pool: bool


class TurnRow(NamedTuple):
    id: str
    agent: str
    run: str
    conversation: str
    harness: str | None
    began: int
    seen: int
    job: str = ""
    task: str = ""
    alone: str | None = None
    hops: int = 0
    hops_since: int | None = None
    purse: str | None = None
    cap: float | None = None
    place: str = ""
    history: str = ""  # The job whose conversation it continues or begins.
    cause: str = ""  # What began it, in words.
    steps: str = ""  # The last ones, while it runs.
    mail: str = ""  # The ids of the messages that its prompt has whole.
    after_message: int = 0  # The rowid of the newest message when it took its mail.
    process: str | None = None
    prompted: str | None = None
    good_results: int = 0
    tokens: int | None = None
    cost: float | None = None
    is_notional: bool = False
    stop: str | None = None
    stop_at: int | None = None
    ended: int | None = None
    outcome: Outcome | None = None
    status: int | None = None
    failure: Failure | None = None


class Tries(NamedTuple):
    """Of a message that has been in turns which did not end well."""

    agent: str
    message: str
    count: int = 0  # type: ignore[assignment]
    failures: int = 0  # Only those that it may have caused.
    since: int | None = None  # The first of them.
    failed_at: int = 0
    known_in: str | None = None  # The conversation that has its text.


class Asked(NamedTuple):
    """A question that `run` has put to a person in an agent's name."""

    agent: str
    cause: str
    id: str
    asked_at: int
    about: str  # The purse that a yes adds `amount` to, the message that fails, or the claim that waits.
    amount: float = 0
    is_settled: bool = False


class Account(NamedTuple):
    """A harness's account that has failed. After `until` it is probed by one turn at a time, unless it has a reset."""

    run: str
    harness: str | None
    since: int
    until: int
    failures: int
    has_reset: bool


Row = TypeVar("Row", Member, TurnRow, Tries, Asked, Account)
_TABLES_AND_KEYS = {
    Member: ("members", "agent"),
    TurnRow: ("turns", "id"),
    Tries: ("tries", "agent, message"),
    Asked: ("run_questions", "agent, cause"),
    Account: ("accounts", "run, harness"),
}


def save(db: Database, row: Row) -> None:
    """A row that is there keeps its rowid, which gives the order of turns."""
    (table, keys), fields = _TABLES_AND_KEYS[type(row)], row._fields
    values = ", ".join(f":{name}" for name in fields)
    db.execute(
        f"""INSERT INTO {table} ({", ".join(fields)}) VALUES ({values})
        ON CONFLICT ({keys}) DO UPDATE SET ({", ".join(fields)}) = ({values})""",
        row._asdict(),
    )


def _select(db: Database, kind: type[Row], where: str, *parameters: object) -> list[Row]:
    sql = f"SELECT {', '.join(kind._fields)} FROM {_TABLES_AND_KEYS[kind][0]} WHERE {where}"
    return [kind(*row) for row in db.execute(sql, parameters)]


def _first(db: Database, kind: type[Row], where: str, *parameters: object) -> Row | None:
    return next(iter(_select(db, kind, f"{where} LIMIT 1", *parameters)), None)


def members(db: Database, run: str) -> list[Member]:
    return _select(db, Member, "run = ?", run)


def present_members(db: Database, run: str) -> list[Member]:
    return [each for each in members(db, run) if each.state not in GONE]


def member(db: Database, agent: str) -> Member | None:
    return _first(db, Member, "agent = ?", agent)


def no_longer_held(db: Database, run: str) -> dict[str, MemberState]:
    """The members that have left, or whose name another conversation has taken."""
    sql = """SELECT m.agent, CASE WHEN left_at IS NULL THEN 'taken_over' ELSE 'left' END
        FROM members m CROSS JOIN conversations c ON c.id = m.conversation CROSS JOIN agents a ON a.agent = m.agent
        WHERE run = ? AND state NOT IN ('left', 'taken_over') AND (left_at IS NOT NULL OR NOT holds)"""
    return db.pairs(sql, (run,))


def turn(db: Database, turn_id: str) -> TurnRow | None:
    return _first(db, TurnRow, "id = ?", turn_id)


def open_turns(db: Database, run: str) -> list[TurnRow]:
    return _select(db, TurnRow, "run = ? AND ended IS NULL", run)


def last_turn(db: Database, agent: str, before: int = 1 << 62) -> TurnRow | None:
    return _first(db, TurnRow, "agent = ? AND +began <= ? ORDER BY rowid DESC", agent, before)


def last_process(db: Database, agent: str) -> str | None:
    last = _first(db, TurnRow, "agent = ? AND process IS NOT NULL ORDER BY rowid DESC", agent)
    return last.process if last else None


def forget_turn(db: Database, turn_id: str) -> None:
    db.execute("DELETE FROM turns WHERE id = ?", (turn_id,))


def beginnings(db: Database, agent: str, since: int, before: int) -> list[int]:
    sql = "SELECT began FROM turns WHERE agent = ? AND began > ? AND began <= ? ORDER BY began"
    return db.column(sql, (agent, since, before))


def failing(db: Database, agent: str) -> tuple[int, int | None]:
    """How many turns have failed since the last good one, and when the first did. A try alone is its message's."""
    sql = f"SELECT count(*), min(ended) FROM turns WHERE {_SINCE_GOOD_TURN} AND {_FAILED} AND alone IS NULL"
    count, since = db.execute(sql, {"agent": agent}).fetchone()
    return count, since


def spent_in_vain(db: Database, agent: str) -> tuple[float, int | None]:
    """The cost of the turns since the last good one, and when the first began."""
    sql = f"SELECT total(cost), min(began) FROM turns WHERE {_SINCE_GOOD_TURN}"
    spent, since = db.execute(sql, {"agent": agent}).fetchone()
    return spent, since


def spending(db: Database, purse: str, since: int, with_notional: bool) -> tuple[float, dict[str, float]]:
    """What has been spent, and what each agent's open turn may still spend."""
    counts = "purse = :purse AND (:with_notional OR NOT is_notional)"
    parameters = {"purse": purse, "since": since, "with_notional": with_notional}
    spent = db.value(f"SELECT total(cost) FROM turns WHERE {counts} AND ended > :since", parameters)
    still_open = f"FROM turns WHERE {counts} AND ended IS NULL"
    spent += db.value(f"SELECT total(cost) {still_open} AND seen > :since", parameters)
    return spent, db.pairs(f"SELECT agent, max(cap - coalesce(cost, 0), 0) {still_open} AND cap", parameters)


def sharers(db: Database, purse: str | None) -> list[int]:
    """For each `run`, how many of its members spend from the purse."""
    sql = """SELECT count(*) FROM members m CROSS JOIN conversations c ON c.id = m.conversation
        WHERE purse = ? AND holds AND activity <> 'ended' GROUP BY run"""
    return db.column(sql, (purse,))


def is_notional(db: Database, agent: str) -> bool:
    sql = "SELECT is_notional FROM turns WHERE agent = ? AND (cost OR good_results) ORDER BY rowid DESC LIMIT 1"
    return bool(db.value(sql, (agent,)))


def empty_purse(db: Database, purse: str) -> None:
    db.execute("UPDATE turns SET purse = NULL WHERE purse = ?", (purse,))
    db.execute("DELETE FROM grants WHERE purse = ?", (purse,))


def grant(db: Database, purse: str, source: str, now: int, amount: float) -> None:
    """Once for each `source`. A negative amount was spent in turns that have no row."""
    db.execute("INSERT OR IGNORE INTO grants VALUES (?, ?, ?, ?)", (purse, source, now, amount))


def granted(db: Database, purse: str, since: int) -> tuple[float, float]:
    """What people have granted, and what was spent in turns that have no row."""
    sql = "SELECT total(max(amount, 0)), total(max(-amount, 0)) FROM grants WHERE purse = ? AND at > ?"
    more, spent = db.execute(sql, (purse, since)).fetchone()
    return more, spent


def tries(db: Database, agent: str) -> dict[str, Tries]:
    """The oldest message first."""
    where = "agent = ? ORDER BY (SELECT rowid FROM messages WHERE id = message)"
    return {each.message: each for each in _select(db, Tries, where, agent)}


def forget_tries(db: Database, agent: str, message_ids: list[str]) -> None:
    db.executemany("DELETE FROM tries WHERE agent = ? AND message = ?", [(agent, each) for each in message_ids])


def history(db: Database, agent: str, job: str, place: str) -> History | None:
    stored = db.value("SELECT facts FROM histories WHERE agent = ? AND job = ? AND place = ?", (agent, job, place))
    return json.loads(stored) if stored else None


def latest_history(db: Database, agent: str, place: str) -> str:
    """The job of the conversation that the agent was in last."""
    sql = "SELECT job FROM histories WHERE agent = ? AND place = ? ORDER BY used DESC LIMIT 1"
    return str(db.value(sql, (agent, place)) or "")


def save_history(db: Database, agent: str, job: str, place: str, kept: History, now: int) -> None:
    db.execute("INSERT OR REPLACE INTO histories VALUES (?, ?, ?, ?, ?)", (agent, job, place, json.dumps(kept), now))


def account(db: Database, run: str, harness: str | None) -> Account | None:
    return _first(db, Account, "run = ? AND harness = ?", run, harness)


def forget_account(db: Database, run: str, harness: str | None) -> None:
    db.execute("DELETE FROM accounts WHERE run = ? AND harness = ?", (run, harness))


def questions(db: Database, run: str) -> list[Asked]:
    """Those that are not settled."""
    where = "NOT is_settled AND (SELECT run FROM members m WHERE m.agent = run_questions.agent) = ?"
    return _select(db, Asked, where, run)


def question(db: Database, agent: str, cause: str) -> Asked | None:
    return _first(db, Asked, "agent = ? AND cause = ?", agent, cause)


def obstacles(db: Database, agent: str, about: str) -> list[Asked]:
    return _select(db, Asked, "agent = ? AND about = ? AND NOT is_settled", agent, about)


def add_branch(db: Database, job: str, name: str, repository: str, failure: str) -> None:
    db.execute("INSERT OR IGNORE INTO branches VALUES (?, ?, ?, ?)", (job, name, repository, failure))


def tasks_on_branches(db: Database, repository: str, where: str) -> dict[str, str]:
    """Each with its job. `where` may use `is_job`, `is_done`, `is_closed` and `is_merged`."""
    sql = """SELECT o.id, b.job, o.job IS NULL AS is_job, state = 'done' AND NOT retracted AS is_done,
        resolved_at IS NOT NULL AS is_closed, instr(result, '"merged":') AS is_merged
        FROM branches b CROSS JOIN obligations o ON o.id = b.job OR o.job = b.job WHERE b.repository = ?"""
    return db.pairs(f"SELECT id, job FROM ({sql}) WHERE {where}", (repository,))


def choices_made(db: Database, question_id: str) -> list[tuple[str, str]]:
    """A person's own replies that choose, the oldest first: each id and choice."""
    return db.execute(
        """SELECT m.id, detail FROM messages m INDEXED BY replies CROSS JOIN extras x ON x.id = m.id
        WHERE lower(reply_to) = ? AND reply_to IS NOT NULL AND sender GLOB 'human:*' AND via IS NULL AND role IS NULL
        AND detail IS NOT NULL AND retracted_at IS NULL ORDER BY m.rowid""",
        (question_id,),
    ).fetchall()


class Waiting(NamedTuple):
    """A message, as far as it decides about a turn."""

    id: str
    sender: str
    created: str
    is_from_person: bool
    is_question: bool  # Or the answer to one.
    is_work: bool  # A task, a report or another word from the mailbox itself.


def mail(db: Database, rowids: list[int]) -> list[Waiting]:
    rows = db.execute(
        f"""SELECT m.id, m.sender, m.created, m.sender GLOB 'human:*' AND x.via IS NULL,
        EXISTS (SELECT 1 FROM obligations o WHERE o.id IN (m.id, x.about, lower(m.reply_to)) AND state IS NULL),
        EXISTS (SELECT 1 FROM obligations o WHERE o.id IN (m.id, x.about))
        OR x.role IN ('report', 'retraction', 'pause')
        FROM messages m LEFT JOIN extras x ON x.id = m.id WHERE m.rowid IN ({", ".join("?" * len(rowids))})
        ORDER BY m.rowid""",
        rowids,
    )
    return [Waiting(*row) for row in rows]


def newest_message(db: Database) -> int:
    return int(db.value("SELECT coalesce(max(rowid), 0) FROM messages"))


def woken_since(db: Database, rowid: int) -> list[str]:
    """The recipients of newer mail that is not quiet."""
    sql = """SELECT DISTINCT recipient FROM messages m NOT INDEXED
        WHERE m.rowid > ? AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND quiet)"""
    return db.column(sql, (rowid,))


def has_sent_since(db: Database, agent: str, rowid: int) -> bool:
    """What `run` has told a person under the agent's name does not count."""
    sql = """SELECT 1 FROM messages NOT INDEXED WHERE rowid > :rowid AND sender = :agent
        AND id NOT IN (SELECT message_id FROM send_keys k WHERE k.sender = :agent AND key GLOB 'told-*')"""
    return db.has(sql, {"rowid": rowid, "agent": agent})


def count_open_work(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM obligations WHERE resolved_at IS NULL"))


def last_stopped(db: Database, agent: str, why: str) -> int | None:
    at: int | None = db.value("SELECT max(stop_at) FROM turns WHERE agent = ? AND stop = ?", (agent, why))
    return at
