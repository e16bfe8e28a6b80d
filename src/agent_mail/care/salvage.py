"""Rewriting a damaged mailbox from the rows that can still be read."""

from __future__ import annotations

import bisect
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing

from agent_mail.base.db import Database, connect, open_file
from agent_mail.care import copies

_LARGEST_ROWID = 1 << 62
_SINGLE_STEPS = 5000


def _rows_until_damage(source: Database, table: str, columns: str) -> Iterator[tuple[object, ...]]:
    try:
        for row in source.execute(f"SELECT {columns} FROM {table}"):
            yield tuple(row)
    except sqlite3.Error:
        pass


def _past_damage(is_readable: Callable[[int], bool], rowid: int) -> int | None:
    """The next rowid from which reading goes on, or None if there is none.

    Single steps miss nothing where rowids are dense. Those of events are times, so it then strides ever further, and
    looks back for where the damage ended.
    """
    for candidate in range(rowid + 1, rowid + _SINGLE_STEPS):
        if is_readable(candidate):
            return candidate
    stride = _SINGLE_STEPS
    while rowid + stride < _LARGEST_ROWID:
        if is_readable(rowid + stride):
            passed = range(rowid + 1, rowid + stride)
            return passed.start + bisect.bisect_left(passed, True, key=is_readable)
        rowid += stride
        stride *= 2
    return None


def _rows_around_damage(source: Database, table: str, columns: str) -> Iterator[tuple[object, ...]]:
    # One at a time: Python reads a row ahead, and would drop the last good one with the error.
    query = f"SELECT rowid, {columns} FROM {table} NOT INDEXED WHERE rowid >= ? ORDER BY rowid LIMIT 1"

    def first_from(rowid: int) -> sqlite3.Row | None:
        row: sqlite3.Row | None = source.execute(query, (rowid,)).fetchone()
        if row is not None and not rowid <= row[0] < _LARGEST_ROWID:
            raise sqlite3.DatabaseError("rowid out of order")
        return row

    def is_readable(rowid: int) -> bool:
        try:
            first_from(rowid)
        except sqlite3.Error:
            return False
        return True

    rowid: int | None = 1
    while rowid is not None:
        try:
            row = first_from(rowid)
        except sqlite3.Error:
            rowid = _past_damage(is_readable, rowid)
            continue
        if row is None:
            return
        yield row[1:]
        rowid = row[0] + 1


def _readable_rows(source: Database, table: str, columns: str) -> Iterator[tuple[object, ...]]:
    """Every row that can still be read. Only a table with rowids allows stepping over a damaged page."""
    try:
        source.execute(f"SELECT rowid FROM {table} LIMIT 0")
    except sqlite3.Error:
        return _rows_until_damage(source, table, columns)
    return _rows_around_damage(source, table, columns)


def _salvage_table(source: Database, db: Database, table: str) -> None:
    try:
        theirs = {row["name"] for row in source.execute(f"PRAGMA table_info({table})")}
    except sqlite3.Error:
        return
    shared = [row["name"] for row in db.execute(f"PRAGMA table_info({table})") if row["name"] in theirs]
    if shared:
        columns, marks = ", ".join(shared), ", ".join("?" for _ in shared)
        insert = f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({marks})"
        db.executemany(insert, _readable_rows(source, table, columns))


def in_place(path: str) -> int:
    """Rewrite a damaged file from what can still be read, with everyone else locked out. Counts the messages."""
    with closing(connect(path)) as damaged, copies.scratch(path) as rescued, closing(open_file(rescued)) as db:
        damaged.execute("PRAGMA writable_schema = ON")  # Reads on past a file that is shorter than its header says.
        damaged.patiently("PRAGMA locking_mode = EXCLUSIVE")
        damaged.patiently("BEGIN EXCLUSIVE")
        damaged.rollback()
        copies.upgrade(db)
        with db.writing(), copies.bare(db):
            for table in copies.tables(db):
                _salvage_table(damaged, db, table)
            db.execute("UPDATE agents SET joined_seq = min(joined_seq, (SELECT coalesce(max(seq), 0) FROM broadcasts))")
        db.backup(damaged)
        return copies.message_count(db)
