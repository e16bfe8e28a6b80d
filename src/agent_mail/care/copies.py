"""Whole mailboxes: looking at one, upgrading or copying one, and pouring one into another."""

from __future__ import annotations

import glob
import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from agent_mail.base import migrations
from agent_mail.base.db import VERSION, Database, address, connect, open_file
from agent_mail.base.errors import MailError
from agent_mail.base.records import Storage
from agent_mail.care import recount
from agent_mail.system import mounts

_DERIVED = "SELECT name, type, sql FROM {}.sqlite_master WHERE type IN ('index', 'trigger') AND sql IS NOT NULL"
# Who is listening and talking now is no part of a backup, so a restore keeps what the mailbox has.
_PRESENT = ("watch_sessions", "pulses", "conversations")
# These have no column for the order in which their rows were stored.
_IN_ORDER_OF_ROWID = ("messages", "obligations")
_UPGRADE = "before-upgrade"


def journal_mode(path: str) -> str | None:
    """From the header. Closing a file drops the process's locks on it, so no connection may be open here."""
    with open(path, "rb") as file:
        header = file.read(20)
    if len(header) < 20 or not header.startswith(b"SQLite format 3\0"):
        return None
    return "wal" if header[18] == 2 else "delete"


def look_into(path: str, patience: float, may_lock: bool = True) -> Database:
    """Even a read-only open creates a WAL's side files. With none there, the main file is whole."""
    at_rest = journal_mode(path) == "wal" and not os.path.exists(os.path.realpath(path) + "-wal")
    needs_locks = may_lock and not at_rest
    return connect(path, "mode=ro" if needs_locks else "immutable=1", patience)


def probe(path: str, may_lock: bool) -> Storage:
    """What can be learnt about the file; the rest is None."""
    facts: Storage = {"messages": None, "size_bytes": None, "schema_version": None, "journal_mode": None}
    if not os.path.isfile(path):
        return facts
    try:
        facts["size_bytes"] = os.path.getsize(path)
        facts["journal_mode"] = mode = journal_mode(path)
        if mode is None:
            return facts
        with closing(look_into(path, 0.2, may_lock)) as db:
            db.execute("BEGIN")
            facts["schema_version"] = version = db.version()
            counted = "SELECT messages FROM totals" if 0 < version <= VERSION else "SELECT count(*) FROM messages"
            facts["messages"] = db.value(counted)
    except (OSError, sqlite3.Error):
        pass
    return facts


def _remove(path: str) -> None:
    for leftover in (path, f"{path}-wal", f"{path}-shm", f"{path}-journal"):
        if os.path.exists(leftover):
            os.unlink(leftover)


@contextmanager
def scratch(beside: str) -> Iterator[str]:
    """A new private file on the same disk, which is gone afterwards unless it was renamed."""
    descriptor, path = tempfile.mkstemp(dir=os.path.dirname(beside), prefix=".agent-mail-")
    os.close(descriptor)
    try:
        yield path
    finally:
        _remove(path)


def copy(source: Database, path: str) -> None:
    """One consistent snapshot, into an empty file that is whole on its own afterwards."""
    with closing(open_file(path)) as target:
        source.backup(target)


def upgrade(db: Database, first: Callable[[], None] | None = None) -> None:
    """Bring an empty file, or a mailbox of any earlier format, to this one in one transaction.

    `first` runs under the write lock, before a file that holds mail is changed.
    """
    if sqlite3.sqlite_version_info < (3, 25):
        message = f"This Python has SQLite {sqlite3.sqlite_version}, and agent-mail needs 3.25 or newer."
        raise MailError("no_runtime", message)
    with db.reading():
        is_new = db.value("PRAGMA page_count") == 0
        if db.is_foreign():
            raise db.refusal(0)
    if is_new:
        db.patiently("PRAGMA auto_vacuum = INCREMENTAL")  # Lets `cleanup` give space back in short steps.
        if not mounts.shared_mount(db.path):
            db.patiently("PRAGMA journal_mode = WAL")
    with db.writing():
        # Another process may have done it while this one waited for the lock.
        if (version := db.value("PRAGMA user_version")) == VERSION:
            return
        if first and db.holds_mail():
            first()
        migrations.run_after(db, version)
        recount.rebuild(db)
        db.execute(f"PRAGMA user_version = {VERSION}")


def keep(path: str, kept: str) -> None:
    """Save a sound mailbox. The caller has the write lock, so the copy has every message up to its change."""
    # The lock also makes one name safe, and so a caller that is killed again and again leaves one draft.
    draft = f"{path}.copy-draft"
    _remove(draft)
    try:
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with closing(connect(path)) as source:
            copy(source, draft)
        os.replace(draft, kept)
    finally:
        _remove(draft)


def upgrade_with_copy(db: Database, path: str) -> None:
    """An upgrade is one-way, so it keeps the file as it was beside it, or else changes nothing."""
    kept = name_to_keep(path, _UPGRADE)
    try:
        upgrade(db, lambda: keep(path, kept))
    except Exception:
        _remove(kept)  # The file is as it was.
        raise


def name_to_keep(path: str, why: str) -> str:
    return f"{path}.{why}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def of_upgrades(path: str, before: int = 1 << 62) -> list[str]:
    """The copies that upgrades saved before that time."""
    found = glob.glob(f"{glob.escape(path)}.{_UPGRADE}-????????-??????-????")
    return sorted(each for each in found if os.stat(each).st_mtime_ns // 1000 < before)


def tables(db: Database, schema: str = "main") -> list[str]:
    return db.column(f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")


def message_count(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM messages"))


def damage(db: Database, looks_up_rows: bool = True) -> list[str]:
    """What SQLite finds wrong. Looking each row up in each index takes most of the time; else they are counted."""
    db.execute("PRAGMA cache_size = -600000")
    db.execute("PRAGMA mmap_size = 2147418112")
    check = "integrity_check" if looks_up_rows else "quick_check"
    found = [problem for problem in db.column(f"PRAGMA {check}(5)") if problem != "ok"]
    if found or looks_up_rows:
        return found
    return list(_uneven_indexes(db))


def _rows_covered(index_sql: str | None) -> str:
    """A partial index's condition, or else one that is always true. An automatic index has no SQL."""
    _, *condition = re.split(r"(?i)\)\s*WHERE\b", index_sql or "", maxsplit=1)
    return condition[0] if condition else "1"


def _uneven_indexes(db: Database) -> Iterator[str]:
    for table in tables(db):
        indexes = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ?", (table,))
        covers = {name: _rows_covered(sql) for name, sql in indexes}
        # Not count(*), which SQLite answers from whichever index it likes.
        sums = "".join(f", count(CASE WHEN {rows} THEN 1 END)" for rows in covers.values())
        _, *wanted = db.execute(f'SELECT count(1){sums} FROM "{table}" NOT INDEXED').fetchone()
        for (name, rows), count in zip(covers.items(), wanted, strict=True):
            if db.value(f'SELECT count(1) FROM "{table}" INDEXED BY "{name}" WHERE {rows}') != count:
                yield f"wrong # of entries in index {name}"


def missing_parts(db: Database) -> dict[str, str]:
    """The tables, indexes and triggers of today's format that the file lacks, with their SQL. Tables come first."""
    with closing(connect("model", "mode=memory")) as model:
        migrations.run_after(model, 0)
        query = "SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY type <> 'table'"
        wanted = model.execute(query).fetchall()
    present = set(db.column("SELECT name FROM sqlite_master"))
    return {name: sql for name, sql in wanted if name not in present and name != "sqlite_sequence"}


def put_back_missing(db: Database) -> None:
    for sql in missing_parts(db).values():
        db.execute(sql)


def future_times(db: Database, now: int) -> int:
    """How many open questions, moves and knocks are dated after `now`."""
    return int(
        db.value(
            """SELECT count(*) FROM obligations o INDEXED BY open_by_time WHERE resolved_at IS NULL AND (asked > :now
            OR EXISTS (SELECT 1 FROM knocks k WHERE k.id = o.id AND k.due > :now)
            OR EXISTS (SELECT 1 FROM escalations e WHERE e.id = o.id AND at > :now))""",
            {"now": now},
        )
    )


def redate(db: Database, now: int) -> None:
    for statement in (
        "UPDATE obligations SET asked = min(coalesce(rebased, :now), :now) WHERE resolved_at IS NULL AND asked > :now",
        "DELETE FROM knocks WHERE due > :now",
        "UPDATE OR REPLACE escalations SET at = :now WHERE at > :now",
    ):
        db.execute(statement, {"now": now})


@contextmanager
def bare(db: Database, schema: str = "main") -> Iterator[None]:
    """Without indexes and triggers, for bulk copying. Those of `schema` come back, and the counts are rebuilt."""
    wanted = db.execute(_DERIVED.format(schema)).fetchall()
    for name, kind, _ in db.execute(_DERIVED.format("main")).fetchall():
        db.execute(f'DROP {kind} main."{name}"')
    yield
    for _, _, sql in wanted:
        db.execute(sql)
    recount.rebuild(db)


def attach(db: Database, path: str) -> None:
    with db.reading():  # Loads the schema patiently, which ATTACH would not.
        db.holds_mail()
    db.execute("ATTACH ? AS incoming", (address(path, "mode=rw"),))


def _pour_table(db: Database, table: str) -> None:
    columns = ", ".join(f'"{row["name"]}"' for row in db.execute(f'PRAGMA incoming.table_info("{table}")'))
    order = "ORDER BY rowid" if table in _IN_ORDER_OF_ROWID else ""
    db.execute(f'DELETE FROM main."{table}"')
    db.execute(f'INSERT INTO main."{table}" ({columns}) SELECT {columns} FROM incoming."{table}" {order}')


def pour(db: Database) -> None:
    """Replace the mailbox's content by the attached file's, inside the caller's transaction."""
    with bare(db, "incoming"):
        in_both = set(tables(db, "incoming")) & set(tables(db))
        for table in in_both - set(_PRESENT):
            _pour_table(db, table)
        db.execute("DELETE FROM main.leases")
        # Agents' bookmarks are numbers of this sequence, so it must not fall behind them.
        db.execute("DELETE FROM main.sqlite_sequence")
        db.execute("INSERT INTO main.sqlite_sequence SELECT * FROM incoming.sqlite_sequence")
