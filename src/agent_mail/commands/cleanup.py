from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator

from agent_mail import clock, output
from agent_mail.errors import Problems, explain
from agent_mail.mailbox import Mailbox
from agent_mail.store import broadcasts, cleanup
from agent_mail.store.db import Database
from agent_mail.store.messages import Message

_PREVIEW = 100
# Longer than a waiting writer's longest sleep, so that each batch lets one in.
_PAUSE = 0.012


def check(args: Namespace, problems: Problems) -> None:
    if "--older-than" not in args.given:
        problems.add("invalid_value", "cleanup needs --older-than DAYS. Add --dry-run to see what would go.")


class _Sweep:
    def __init__(self, db: Database, cutoff: int, dry_run: bool) -> None:
        self._db = db
        self._cutoff = cutoff
        self._dry_run = dry_run
        self.count = 0
        self.kept = 0
        self.preview: list[Message] = []
        self.ends: list[Message] = []

    def _batches(self) -> Iterator[list[Message]]:
        db, spared = self._db, cleanup.Spared()
        after: int | None = 0
        while after is not None:
            with db.reading():
                old, following = cleanup.old_batch(db, self._cutoff, after)
            if old:
                with db.reading() if self._dry_run else db.writing():
                    # Chosen again under the lock: a question may have joined a thread since.
                    old, following = cleanup.old_batch(db, self._cutoff, after)
                    keep = spared.now(db)
                    doomed = [message for message in old if message["rowid"] not in keep]
                    if not self._dry_run:
                        cleanup.delete(db, doomed)
                self.kept += len(old) - len(doomed)
                yield doomed
                time.sleep(0 if self._dry_run else _PAUSE)
            after = following

    def run(self) -> None:
        for batch in self._batches():
            self.count += len(batch)
            self.preview += batch[: _PREVIEW - len(self.preview)]
            by_age = sorted(self.ends + batch, key=lambda message: message["day"])
            self.ends = by_age[:1] + by_age[-1:]
        more = not self._dry_run
        while more:
            with self._db.writing():
                more = cleanup.delete_old_watches(self._db, self._cutoff)
                if not more:
                    cleanup.delete_leftovers(self._db, self._cutoff)
                    broadcasts.advance(self._db)
            time.sleep(_PAUSE * more)


def _report(sweep: _Sweep, dry_run: bool) -> dict[str, object]:
    kept = {"kept_open": sweep.kept} if sweep.kept else {}
    if not sweep.count:
        return {"deleted_count": 0, **kept}
    oldest, newest = (message["created"] for message in sweep.ends)
    if not dry_run:
        return {"deleted_count": sweep.count, "oldest_deleted": oldest, "newest_deleted": newest, **kept}
    return {
        "dry_run": True,
        "would_delete": sweep.count,
        "oldest": oldest,
        "newest": newest,
        "messages": output.pick(sweep.preview, ["id", "sender", "subject"]),
        **({"truncated": True} if sweep.count > _PREVIEW else {}),
        **kept,
    }


def run(args: Namespace) -> None:
    with Mailbox() as box:
        sweep = _Sweep(box.db, max(clock.now() - args.older_than * clock.DAY, -(1 << 62)), args.dry_run)
        try:
            sweep.run()
        except Exception as error:
            failure = explain(error, box.path)
            if sweep.count and not args.dry_run:
                failure.extra.update(changed=True, deleted_count=sweep.count)
            raise failure from None
        output.emit(_report(sweep, args.dry_run), changed=bool(sweep.count) and not args.dry_run)
