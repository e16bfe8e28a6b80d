"""The connection and its transactions."""

from __future__ import annotations

import os
import sqlite3
import time

from agent_mail.errors import MailError, is_busy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
PATIENCE = 30.0
_WAL_LIMIT = 1 << 20
# SQLite's own wait cannot be interrupted by a signal, and backs off until newcomers starve it.
_BUSY_SLICE = 0.02


class Database(sqlite3.Connection):
    path: str
    patience: float

    def value(self, sql: str, parameters: Any = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, parameters).fetchall()
        return rows[0][0] if rows else None

    def column(self, sql: str, parameters: Any = ()) -> list[Any]:
        return [row[0] for row in self.execute(sql, parameters)]

    def patiently(self, sql: str, patience: float | None = None) -> Any:
        deadline = time.monotonic() + (self.patience if patience is None else patience)
        while True:
            try:
                return self.value(sql)
            except sqlite3.OperationalError as error:
                if not is_busy(error) or time.monotonic() >= deadline:
                    raise
                time.sleep(0.002)

    def reading(self, patience: float | None = None) -> Transaction:
        """One consistent snapshot, with no write lock."""
        return Transaction(self, "BEGIN", patience)

    def writing(self, patience: float | None = None) -> Transaction:
        """The write lock is taken first, so that what is selected is still true at the commit."""
        return Transaction(self, "BEGIN IMMEDIATE", patience)

    def trim_wal(self) -> None:
        """Checkpoint a grown WAL while a second connection keeps every writer out.

        SQLite before 3.51.3 can lose commits when a checkpoint races another process's commit.
        """
        try:
            if os.stat(os.path.realpath(self.path) + "-wal").st_size <= _WAL_LIMIT:
                return
            guard = sqlite3.connect(self.path, timeout=0.25, isolation_level=None)
            try:
                guard.execute("BEGIN IMMEDIATE")
                self.value("PRAGMA wal_checkpoint(PASSIVE)")
            finally:
                guard.close()
        except (OSError, sqlite3.Error):
            pass  # The commit stands, and the next writer tries again.


class Transaction:
    def __init__(self, db: Database, begin: str, patience: float | None) -> None:
        self._db = db
        self._begin = begin
        self._patience = patience

    def __enter__(self) -> None:
        try:
            self._db.patiently(self._begin, self._patience)
            # Takes the read lock, and stops a long watch when a newer release upgrades the file.
            version = self._db.patiently("PRAGMA user_version", self._patience)
            if not 0 <= version <= VERSION:
                from agent_mail.store import schema

                raise schema.refusal(self._db, version)
        except BaseException:
            self._db.rollback()
            raise

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._db.patiently("COMMIT", self._patience)
        finally:
            self._db.rollback()
        if kind is None and self._begin != "BEGIN":
            self._db.trim_wal()


def connect(path: str, uri: str | None = None, patience: float = PATIENCE) -> Database:
    db = sqlite3.connect(uri or path, timeout=_BUSY_SLICE, isolation_level=None, factory=Database, uri=bool(uri))
    db.path = path
    db.patience = patience
    db.row_factory = sqlite3.Row
    # One row of invalid UTF-8, written by another program, must not block an inbox for good.
    db.text_factory = lambda raw: raw.decode(errors="replace")
    return db


def _create(path: str) -> None:
    missing = []
    folder = os.path.dirname(path)
    while not os.path.lexists(folder) and folder != os.path.dirname(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    for folder in reversed(missing):
        os.makedirs(folder, 0o700, exist_ok=True)
    # SQLite gives its side files this file's mode. No lock is held yet for the close to drop.
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


def open_mailbox(path: str, patience: float = PATIENCE, upgrade: bool = True) -> Database:
    """Open the mailbox, creating or upgrading it when needed."""
    if not os.path.isfile(path):
        if os.path.exists(path) and not os.path.isfile(path):  # Asked again: a rival may have just made it.
            message = f"Mailbox {path} is not a file. Point AGENT_MAIL_DB at a file, such as {path}/mail.db."
            raise MailError("not_a_database", message, path=path)
        _create(path)
    db = connect(path, patience=patience)
    try:
        version = db.patiently("PRAGMA user_version")
        # FULL, plus the folder sync that a rollback journal needs for a commit to outlast a power cut.
        db.patiently("PRAGMA synchronous = EXTRA")
        db.patiently("PRAGMA wal_autocheckpoint = 0")  # See trim_wal.
        db.patiently(f"PRAGMA journal_size_limit = {_WAL_LIMIT // 2}")  # A restarted WAL shrinks.
        if version != VERSION and upgrade:
            from agent_mail.store import schema

            schema.upgrade(db)
    except BaseException:
        db.close()
        raise
    return db
