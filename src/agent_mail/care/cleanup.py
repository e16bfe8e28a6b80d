"""`cleanup`: deleting old mail in short batches, and giving the space back."""

from __future__ import annotations

import os
import time
from sqlite3 import Row

from agent_mail.base import arguments, db, limits, times
from agent_mail.base.db import Database
from agent_mail.base.errors import explain
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.records import Cleaned
from agent_mail.base.session import Session
from agent_mail.care import copies
from agent_mail.mail import messages
from agent_mail.team import agents

_WINDOW = 2000
_OLD = "julianday(created) < :cutoff"
_PREVIEW = 100
# Longer than a waiting writer's longest sleep, so that each batch lets one in.
_PAUSE = 0.012
# A file from before format 2 shrinks only by a rewrite, which holds writers up for about a second at this size.
_MOST_TO_REWRITE = 128 << 20
_IN_BATCHES = (
    f"""DELETE FROM watch_sessions WHERE rowid IN
    (SELECT rowid FROM watch_sessions WHERE julianday(last_seen) < :cutoff LIMIT {_WINDOW})""",
    # The history of an open question or task stays.
    f"""DELETE FROM events WHERE at IN (SELECT at FROM events WHERE at < :instant
    AND NOT EXISTS (SELECT 1 FROM obligations WHERE id = about AND resolved_at IS NULL) LIMIT {_WINDOW})""",
)
# An agent's last good turn stays, since its failures and its own cap are counted from there.
_OLD_TURNS = """turns WHERE ended < :instant AND rowid < (
    SELECT g.rowid FROM turns g WHERE g.agent = turns.agent AND good_results ORDER BY g.rowid DESC LIMIT 1)"""
# What belonged to mail that is gone, whichever tool deleted it.
_LEFTOVERS = (
    # That of a `run --task` stays, or the same line would have it done again.
    f"""DELETE FROM obligations WHERE resolved_at IS NOT NULL AND {_OLD}
    AND NOT EXISTS (SELECT 1 FROM messages m WHERE m.id = obligations.id)
    AND id NOT IN (SELECT message_id FROM send_keys WHERE sender = 'human:operator' AND key GLOB 'run-*')""",
    "DELETE FROM branches WHERE job NOT IN (SELECT id FROM obligations)",
    "DELETE FROM results WHERE NOT EXISTS (SELECT 1 FROM messages m WHERE m.id = results.id)",
    "DELETE FROM knocks WHERE id NOT IN (SELECT id FROM obligations)",
    "DELETE FROM escalations WHERE id NOT IN (SELECT id FROM obligations)",
    """DELETE FROM send_keys WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = message_id)
    AND NOT EXISTS (SELECT 1 FROM obligations WHERE id = message_id)""",
    "DELETE FROM extras WHERE NOT EXISTS (SELECT 1 FROM messages m WHERE m.id = extras.id)",
    """DELETE FROM alerts WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = about)
    AND NOT EXISTS (SELECT 1 FROM obligations WHERE id = about)""",
    "DELETE FROM parts WHERE NOT EXISTS (SELECT 1 FROM messages m WHERE m.id = parts.id)",
    "DELETE FROM pulses WHERE id NOT IN (SELECT id FROM watch_sessions WHERE state = 'armed')",
    # A budget still counts what they cost. The date is too early for one that is for 24 hours.
    f"""INSERT INTO grants SELECT purse, 'cleanup', 1, -total(cost) FROM {_OLD_TURNS} AND purse IS NOT NULL
    GROUP BY purse ON CONFLICT (purse, source) DO UPDATE SET amount = amount + excluded.amount""",
    f"DELETE FROM {_OLD_TURNS}",
    """DELETE FROM histories WHERE job NOT IN (SELECT id FROM obligations WHERE resolved_at IS NULL)
    AND used < min(:instant, (SELECT max(used) FROM histories h WHERE h.agent = histories.agent))""",
    "DELETE FROM leases WHERE until < :instant",
    # A binding stays while its identity does: losing it would silence a conversation's hooks.
    """DELETE FROM conversations WHERE seen < :instant AND waiter IS NULL AND NOT EXISTS (
    SELECT 1 FROM agents a WHERE a.agent = conversations.agent AND (messages OR joined_at IS NOT NULL))""",
)


def _julian(instant: int) -> float:
    return instant / 86400e6 + 2440587.5


def _old_batch(db: Database, cutoff: int, after: int) -> tuple[list[Row], int | None]:
    """The old messages among the next few rows, and where to go on from (None at the end).

    Deleting a broadcast deletes every reader's marks too, so a batch holds only a few of those.
    """
    rows = db.execute(
        f"""SELECT rowid, id, sender, recipient, subject, created, {_OLD} AS old, julianday(created) AS day,
        CASE recipient WHEN '*' THEN NOT EXISTS (SELECT 1 FROM broadcast_acks k
            WHERE message_id = id AND k.read_at IS NOT NULL) ELSE read_at IS NULL AND sender <> recipient END AS unread
        FROM messages WHERE rowid > :after ORDER BY rowid LIMIT {_WINDOW}""",
        {"cutoff": _julian(cutoff), "after": after},
    ).fetchall()
    batch, broadcasts = [], 0
    for row in rows:
        if row["old"]:
            batch.append(row)
            broadcasts += row["recipient"] == "*"
            if broadcasts == 100:
                return batch, row["rowid"]
    return batch, rows[-1]["rowid"] if len(rows) == _WINDOW else None


def _threads_in_use(db: Database) -> set[int]:
    """The rowids in the threads of open questions and tasks, and of the tasks that those need."""
    still_open = "FROM obligations WHERE resolved_at IS NULL"
    # A job keeps its parts. A waiting task is delivered with the reports of those that it comes after.
    ids = set(db.column(f"SELECT id FROM obligations WHERE job IN (SELECT id {still_open})"))
    for row in db.execute(f"SELECT id, needs, needs_resolved, blocked_on {still_open}"):
        ids.update(" ".join(filter(None, row)).split())
    return {rowid for each in ids for rowid in messages.thread(db, each)}


def _free_share(db: Database) -> tuple[int, int, bool]:
    """The bytes that are free, those that are in use, and whether the file can shrink in steps."""
    size, free, pages = (db.patiently(f"PRAGMA {name}") for name in ("page_size", "freelist_count", "page_count"))
    return size * free, size * (pages - free), db.patiently("PRAGMA auto_vacuum") == 2


def _shrink_a_step(db: Database) -> None:
    # The pragma frees one page for each step of its statement, and Python runs only the first.
    for _ in range(min(db.value("PRAGMA freelist_count"), _WINDOW)):
        db.execute("PRAGMA incremental_vacuum(1)").fetchall()


class _Sweep:
    def __init__(self, session: Session, cutoff: int, dry_run: bool, takes_unread: bool) -> None:
        self._session = session
        self._cutoff = cutoff
        self._dry_run = dry_run
        self._takes_unread = takes_unread
        self._spared: set[int] = set()
        self._newest: str | None = None  # The last message when `_spared` was looked up.
        self.count = self.kept = self.kept_unread = self.unread = 0
        self.copies = copies.of_upgrades(session.home.real, before=cutoff)
        self.preview: list[Row] = []
        self.ends: list[Row] = []

    def _is_still_awaited(self, message: Row) -> bool:
        """A broadcast is not, since nobody can say who has yet to read it."""
        return message["unread"] and message["recipient"] != "*" and not self._takes_unread

    def _doomed(self, old: list[Row]) -> list[Row]:
        newest = self._session.db.value("SELECT id FROM messages ORDER BY rowid DESC LIMIT 1")
        if newest != self._newest:
            self._newest, self._spared = newest, _threads_in_use(self._session.db)
        closed = [message for message in old if message["rowid"] not in self._spared]
        doomed = [message for message in closed if not self._is_still_awaited(message)]
        self.kept += len(old) - len(closed)
        self.kept_unread += len(closed) - len(doomed)
        return doomed

    def _count(self, batch: list[Row]) -> None:
        self.count += len(batch)
        self.unread += sum(message["unread"] for message in batch)
        self.preview += batch[: _PREVIEW - len(self.preview)]
        by_age = sorted(self.ends + batch, key=lambda message: message["day"])
        self.ends = by_age[:1] + by_age[-1:]

    def _take_batch(self, after: int) -> int | None:
        """Returns where to go on from."""
        session = self._session
        with session.reading():
            old, following = _old_batch(session.db, self._cutoff, after)
            if self._dry_run:
                self._count(self._doomed(old))
        if self._dry_run or not old:
            return following
        with session.writing():
            # Chosen again under the lock: a question may have joined a thread since.
            old, following = _old_batch(session.db, self._cutoff, after)
            doomed = self._doomed(old)
            session.db.executemany("DELETE FROM messages WHERE rowid = ?", [row[:1] for row in doomed])
        self._count(doomed)
        self._pause()
        return following

    def _pause(self) -> None:
        db.settle(self._session.home.real)
        time.sleep(_PAUSE)

    def run(self) -> None:
        after: int | None = 0
        while after is not None:
            after = self._take_batch(after)
        if not self._dry_run:
            self._tidy()
            self._shrink()
            for path in self.copies:
                os.unlink(path)

    def _tidy(self) -> None:
        session = self._session
        cutoff = {"cutoff": _julian(self._cutoff), "instant": self._cutoff}
        for statement in _IN_BATCHES:
            while True:
                with session.writing():
                    deleted = session.db.execute(statement, cutoff).rowcount
                if deleted < _WINDOW:
                    break
                self._pause()
        with session.writing():
            for statement in _LEFTOVERS:
                session.db.execute(statement, cutoff)
            agents.advance_broadcasts(session.db)
        session.bells.ring(["*"], keep_seconds=61)  # By then a dead watch's heartbeat is too old to pass for life.

    def _shrink(self) -> None:
        session = self._session
        free, used, in_steps = _free_share(session.db)
        if not in_steps and free > used // 4 and used <= _MOST_TO_REWRITE:
            session.db.patiently("PRAGMA auto_vacuum = INCREMENTAL")  # From the rewrite on, it shrinks in steps.
            session.db.patiently("VACUUM")
        while in_steps and free:
            with session.writing():
                _shrink_a_step(session.db)
            self._pause()
            before, free = free, _free_share(session.db)[0]
            in_steps = free < before


def _report(sweep: _Sweep, dry_run: bool) -> Cleaned:
    more: Cleaned = {}
    if sweep.kept:
        more["kept_open"] = sweep.kept
    if sweep.kept_unread:
        more["kept_unread"] = sweep.kept_unread
    if sweep.copies:
        more["would_delete_copies" if dry_run else "deleted_copies"] = sweep.copies
    if sweep.unread:
        more["unread"] = sweep.unread
    if not sweep.count:
        return {"deleted_count": 0, **more}
    oldest, newest = (message["created"] for message in sweep.ends)
    if not dry_run:
        return {"deleted_count": sweep.count, "oldest_deleted": oldest, "newest_deleted": newest, **more}
    if sweep.count > _PREVIEW:
        more["truncated"] = True
    shown = [{name: message[name] for name in ("id", "sender", "subject")} for message in sweep.preview]
    return {"dry_run": True, "would_delete": sweep.count, "oldest": oldest, "newest": newest, "messages": shown, **more}


@operation(
    Arg(
        "--older-than",
        limits.count,
        "required: days",
        "The age in days, at least 1. Required.",
        read=arguments.whole_number,
        missing_code="invalid_value",
    ),
    Arg(
        "--dry-run",
        limits.switch,
        "preview",
        "Deletes nothing, and prints dry_run, would_delete, oldest, newest, messages.",
    ),
    Arg("--unread", limits.switch, "unread mail too", "Also deletes direct mail that nobody has read."),
    retry="safe",
    callers=(),
    pace="slow",
    manual=Manual(
        "Delete old mail. Nothing else does.",
        "Spares unread direct mail, and open questions and tasks with their threads. Also drops old watch records, "
        "old turns and the copies that upgrades saved, and shrinks the file.",
        "deleted_count oldest_deleted newest_deleted",
        ("cleanup --older-than 30",),
        sometimes={
            "kept_open": "How many old messages were spared for an open question, if any.",
            "kept_unread": "How many old direct messages were spared because they are unread, if any.",
            "unread": "How many of the deleted messages nobody had read, if any.",
            "deleted_copies": "The copies of that age which upgrades had saved. A preview says would_delete_copies.",
            "truncated": "True when a preview lists only the first 100.",
        },
        notes={"oldest_deleted": "Absent, like newest_deleted, when nothing was that old."},
        mutating=True,
    ),
)
def cleanup(session: Session, *, older_than: int, dry_run: bool = False, unread: bool = False) -> Cleaned:
    sweep = _Sweep(session, max(times.now() - older_than * times.DAY, -(1 << 62)), dry_run, unread)
    try:
        sweep.run()
    except Exception as error:
        failure = explain(error, session.path)
        if sweep.count and not dry_run:
            failure.extra.update(changed=True, deleted_count=sweep.count)
        raise failure from None
    return _report(sweep, dry_run)
