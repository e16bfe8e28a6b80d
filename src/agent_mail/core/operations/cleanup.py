"""`cleanup`: deleting old mail in short batches, and giving the space back."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from sqlite3 import Row

from agent_mail import arguments
from agent_mail.core.session import Session
from agent_mail.model import limits, times
from agent_mail.model.errors import explain
from agent_mail.model.records import Cleaned
from agent_mail.operation import Arg, Manual, operation
from agent_mail.store import broadcasts, copies, db
from agent_mail.store import cleanup as stored
from agent_mail.system import clock

_PREVIEW = 100
# Longer than a waiting writer's longest sleep, so that each batch lets one in.
_PAUSE = 0.012
# A file from before format 2 shrinks only by a rewrite, which holds writers up for about a second at this size.
_MOST_TO_REWRITE = 128 << 20


class _Sweep:
    def __init__(self, session: Session, cutoff: int, dry_run: bool, takes_unread: bool) -> None:
        self._session = session
        self._cutoff = cutoff
        self._dry_run = dry_run
        self._takes_unread = takes_unread
        self.count = self.kept = self.kept_unread = self.unread = 0
        self.copies = copies.of_upgrades(session.home.real, before=cutoff)
        self.preview: list[Row] = []
        self.ends: list[Row] = []

    def _is_still_awaited(self, message: Row) -> bool:
        """A broadcast is not, since nobody can say who has yet to read it."""
        return message["unread"] and message["recipient"] != "*" and not self._takes_unread

    def _batches(self) -> Iterator[list[Row]]:
        session, spared = self._session, stored.Spared()
        after: int | None = 0
        while after is not None:
            with session.reading():
                old, following = stored.old_batch(session.db, self._cutoff, after)
            if old:
                with session.reading() if self._dry_run else session.writing():
                    # Chosen again under the lock: a question may have joined a thread since.
                    old, following = stored.old_batch(session.db, self._cutoff, after)
                    keep = spared.now(session.db)
                    closed = [message for message in old if message["rowid"] not in keep]
                    doomed = [message for message in closed if not self._is_still_awaited(message)]
                    if not self._dry_run:
                        stored.delete(session.db, doomed)
                self.kept += len(old) - len(closed)
                self.kept_unread += len(closed) - len(doomed)
                yield doomed
                if not self._dry_run:
                    self._pause()
            after = following

    def _pause(self) -> None:
        db.settle(self._session.home.real)
        time.sleep(_PAUSE)

    def run(self) -> None:
        for batch in self._batches():
            self.count += len(batch)
            self.unread += sum(message["unread"] for message in batch)
            self.preview += batch[: _PREVIEW - len(self.preview)]
            by_age = sorted(self.ends + batch, key=lambda message: message["day"])
            self.ends = by_age[:1] + by_age[-1:]
        if not self._dry_run:
            self._tidy()
            self._shrink()
            for path in self.copies:
                os.unlink(path)

    def _tidy(self) -> None:
        session = self._session
        for delete_some in (stored.delete_old_watches, stored.delete_old_events):
            while True:
                with session.writing():
                    has_more = delete_some(session.db, self._cutoff)
                if not has_more:
                    break
                self._pause()
        with session.writing():
            stored.delete_leftovers(session.db, self._cutoff)
            broadcasts.advance(session.db)
        session.bells.ring(["*"], keep_seconds=61)  # By then a dead watch's heartbeat is too old to pass for life.

    def _shrink(self) -> None:
        session = self._session
        free, used, in_steps = stored.free_share(session.db)
        if not in_steps and free > used // 4 and used <= _MOST_TO_REWRITE:
            stored.rewrite(session.db)
        while in_steps and free:
            with session.writing():
                stored.shrink_a_step(session.db)
            self._pause()
            before, free = free, stored.free_share(session.db)[0]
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
        "Spares unread direct mail, and open questions and tasks with their threads. Also drops old watch records and "
        "the copies that upgrades saved, and shrinks the file.",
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
    sweep = _Sweep(session, max(clock.now() - older_than * times.DAY, -(1 << 62)), dry_run, unread)
    try:
        sweep.run()
    except Exception as error:
        failure = explain(error, session.path)
        if sweep.count and not dry_run:
            failure.extra.update(changed=True, deleted_count=sweep.count)
        raise failure from None
    return _report(sweep, dry_run)
