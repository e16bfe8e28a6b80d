"""The connection and its transactions."""

from __future__ import annotations

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Mapping

from agent_mail.base import times
from agent_mail.base.errors import MailError, is_busy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 4
PATIENCE = 30.0
_SETTLING = 0.1
_MESSAGE_COLUMNS = "id sender recipient subject body refs reply_to type ttl_hours created read_at acked_at"
# SQLite's own wait cannot be interrupted by a signal, and backs off until newcomers starve it.
_BUSY_SLICE = 0.02


class Database(sqlite3.Connection):
    path: str
    patience: float

    def value(self, sql: str, parameters: Any = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, parameters).fetchall()
        return rows[0][0] if rows else None

    def has(self, sql: str, parameters: Any = ()) -> bool:
        """Whether there is a first row, and its first column is true."""
        return bool(self.value(sql, parameters))

    def row(self, sql: str, parameters: Any = ()) -> Any:
        """The first row as a dict, or None."""
        rows = self.execute(sql, parameters).fetchall()
        return dict(rows[0]) if rows else None

    def pairs(self, sql: str, parameters: Any = ()) -> dict[Any, Any]:
        """The second column, by the first."""
        return dict(self.execute(sql, parameters).fetchall())

    def column(self, sql: str, parameters: Any = ()) -> list[Any]:
        return [row[0] for row in self.execute(sql, parameters)]

    def rows(self, sql: str, parameters: Any = ()) -> list[Any]:
        """Each as a dict."""
        return [dict(row) for row in self.execute(sql, parameters)]

    def insert(self, table: str, values: Mapping[str, object], verb: str = "INSERT") -> None:
        places = ", ".join("?" * len(values))
        self.execute(f"{verb} INTO {table} ({', '.join(values)}) VALUES ({places})", tuple(values.values()))

    def update(self, table: str, values: Mapping[str, object], **key: object) -> None:
        """Set the columns of the row that has this key."""
        assignments, where = ", ".join(f"{name} = ?" for name in values), " AND ".join(f"{name} = ?" for name in key)
        self.execute(f"UPDATE {table} SET {assignments} WHERE {where}", (*values.values(), *key.values()))

    def patiently(self, sql: str, patience: float | None = None) -> Any:
        deadline = time.monotonic() + (self.patience if patience is None else patience)
        while True:
            try:
                return self.value(sql)
            except sqlite3.OperationalError as error:
                if not is_busy(error) or time.monotonic() >= deadline:
                    raise
                time.sleep(0.002)

    def reading(self) -> Transaction:
        """One consistent snapshot, with no write lock."""
        return Transaction(self, "BEGIN")

    def writing(self) -> Transaction:
        """The write lock is taken first, so that what is selected is still true at the commit."""
        return Transaction(self, "BEGIN IMMEDIATE")

    def holds_mail(self) -> bool:
        return {row["name"] for row in self.execute("PRAGMA table_info(messages)")} >= set(_MESSAGE_COLUMNS.split())

    def is_foreign(self) -> bool:
        return self.has("SELECT count(*) FROM sqlite_master") and not self.holds_mail()

    def refusal(self, version: int) -> MailError:
        if version > VERSION and self.holds_mail():
            cause = (
                f"Mailbox {self.path} has format {version}, from a newer agent-mail; this one knows format {VERSION}."
            )
            fix = "Upgrade agent-mail. The file was not touched."
            return MailError("newer_mailbox", cause, fix, path=self.path)
        cause = f"Mailbox {self.path} is an SQLite file but not a mailbox, and was not touched."
        fix = "Point AGENT_MAIL_DB at a mailbox or at a new path."
        return MailError("not_a_mailbox", cause, fix, path=self.path)

    def version(self) -> int:
        return int(self.patiently("PRAGMA user_version"))


class Transaction:
    """Gives the time at which it began. `on_end` is told whether it has committed."""

    def __init__(
        self, db: Database, begin: str, patience: float | None = None, on_end: Callable[[bool], None] | None = None
    ) -> None:
        self._db = db
        self._begin = begin
        self._patience = patience
        self._on_end = on_end

    def __enter__(self) -> int:
        try:
            self._db.patiently(self._begin, self._patience)
            # Takes the read lock, and stops a long watch when a newer release upgrades the file.
            version = self._db.patiently("PRAGMA user_version", self._patience)
            if not 0 <= version <= VERSION:
                raise self._db.refusal(version)
        except BaseException:
            self._db.rollback()
            raise
        return times.now()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        has_committed = False
        try:
            if kind is None:
                self._db.patiently("COMMIT", self._patience)
                has_committed = True
        finally:
            self._db.rollback()
            if self._on_end:
                self._on_end(has_committed)


def address(path: str, query: str) -> str:
    """An absolute path as SQLite's URI. Every byte is escaped, since a name need not be text."""
    raw = os.fsencode(path.replace(os.sep, "/").removeprefix("/"))
    return f"file:///%{raw.hex('%')}?{query}"


def connect(path: str, query: str = "mode=rw", patience: float = PATIENCE) -> Database:
    """It never creates the file: one that has just been moved away must not come back empty."""
    db = sqlite3.connect(address(path, query), timeout=_BUSY_SLICE, isolation_level=None, factory=Database, uri=True)
    db.path = path
    db.patience = patience
    db.row_factory = sqlite3.Row
    # One row of invalid UTF-8, written by another program, must not block an inbox for good.
    db.text_factory = lambda raw: raw.decode(errors="replace")
    return db


def open_file(path: str, patience: float = PATIENCE) -> Database:
    """A connection to a file that exists, with every commit durable."""
    db = connect(path, patience=patience)
    try:
        # FULL, plus the folder sync that a rollback journal needs for a commit to outlast a power cut.
        db.patiently("PRAGMA synchronous = EXTRA")
        db.patiently("PRAGMA wal_autocheckpoint = 0")  # See settle.
        db.patiently("PRAGMA journal_size_limit = 0")  # A log that starts over shrinks.
        if sys.platform == "darwin":
            db.patiently("PRAGMA fullfsync = ON")  # There a plain fsync leaves the data in the drive's cache.
    except BaseException:
        db.close()
        raise
    return db


def _checkpoint(db: Database) -> bool:
    """Whether the whole log is in the file now."""
    _, logged, moved = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return bool(logged == moved)


def settle(path: str) -> None:
    """After a writer has closed: move its commits from the log into the file itself.

    The last connection to close does that and deletes the log, so this has work only while another is open.
    A second connection keeps writers out, because SQLite before 3.51.3 can lose commits when a checkpoint
    races another process's commit.
    """
    if not os.path.exists(path + "-wal"):
        return
    try:
        db, guard = open_file(path, _SETTLING), connect(path, patience=_SETTLING)
        try:
            guard.patiently("BEGIN IMMEDIATE")
            deadline = time.monotonic() + _SETTLING
            # A reader of an older snapshot holds the rest back. If it stays, its own close will do this.
            while not _checkpoint(db) and time.monotonic() <= deadline:
                time.sleep(0.001)
        finally:
            guard.close()
            db.close()
    except (OSError, sqlite3.Error):
        pass  # The commit stands, and the next writer tries again.
