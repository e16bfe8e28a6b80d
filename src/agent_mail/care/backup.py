"""`backup`, `restore` and the repair. Whatever they replace, they keep a copy of first."""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import closing

from agent_mail.base import db, limits
from agent_mail.base.errors import RECOVER, MailError, explain, is_busy
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.records import Saved
from agent_mail.base.session import Session
from agent_mail.care import copies, recount, salvage


def _is_sound(session: Session) -> bool:
    try:
        with session.reading():
            return not copies.damage(session.db)
    except sqlite3.DatabaseError as error:
        if is_busy(error):
            raise
    except MailError as error:
        if error.code not in ("mailbox_parted", "mailbox_emptied"):
            raise
    finally:
        session.rest()
    return False


def _keep_sound(session: Session, why: str) -> str:
    kept = copies.name_to_keep(session.home.real, why)
    copies.keep(session.home.real, kept)
    return kept


def _rescue(session: Session, why: str) -> tuple[str, int]:
    """Keep a damaged file byte for byte with its log, and leave a sound one with all that could be read."""
    real, kept = session.home.real, copies.name_to_keep(session.home.real, why)
    parts = [suffix for suffix in ("", "-wal", "-journal") if os.path.exists(real + suffix)]
    for suffix in parts:
        shutil.copy(real + suffix, kept + suffix)
    try:
        if os.path.getsize(real):
            return kept, salvage.in_place(real)
    except (OSError, sqlite3.DatabaseError) as error:
        if is_busy(error) or explain(error, real).code in ("disk_full", "mailbox_unwritable"):
            raise
    for suffix in (*parts, "-shm"):  # Not even its header can be read.
        if os.path.exists(real + suffix):
            os.unlink(real + suffix)
    return kept, 0


def repair(session: Session) -> tuple[str, int | None]:
    """Returns the copy's path, and the number of messages if they had to be salvaged."""
    kept, salvaged = None, None
    if not _is_sound(session):
        kept, salvaged = _rescue(session, "damaged")
    with session.writing() as now:
        if kept is None:
            kept = _keep_sound(session, "before-repair")
        copies.put_back_missing(session.db)
        recount.rebuild(session.db)
        copies.redate(session.db, now)
        session.wake("*")
    session.rest()
    return kept, salvaged


@operation(
    Arg("path", limits.path, "PATH", "A file that does not exist yet."),
    retry="never",
    callers=(),
    pace="slow",
    manual=Manual(
        "Save the mailbox to a new file.",
        "Safe while it is in use. On a remote mailbox the path is the server's.",
        "path messages",
        ("backup saved.db",),
        terse=True,
    ),
)
def backup(session: Session, path: str | os.PathLike[str]) -> Saved:
    path = os.path.abspath(path)
    if os.path.lexists(path):
        raise MailError("file_exists", f"{path} exists, and a backup replaces nothing. Give a new file name.")
    if not os.path.isdir(os.path.dirname(path)):
        raise MailError("missing_file", f"The folder of {path} does not exist. Make it first.")
    if not session.exists():
        raise MailError("missing_file", f"There is no mailbox at {session.path} to back up. Check AGENT_MAIL_DB.")
    with copies.scratch(path) as draft:
        with session.reading():
            copies.copy(session.db, draft)
        with closing(db.connect(draft)) as made:
            if copies.damage(made):
                raise MailError(
                    "mailbox_corrupt", f"Mailbox {session.path} is damaged, so no backup was made. {RECOVER}"
                )
            count = copies.message_count(made)
        os.replace(draft, path)
    return {"path": path, "messages": count}


def _prepare(path: str, draft: str) -> int:
    """A checked copy of the backup in today's format. The backup itself is not touched."""
    try:
        with closing(copies.look_into(path, db.PATIENCE)) as source:
            if not source.holds_mail():
                raise MailError("not_a_mailbox", f"{path} is no mailbox, so nothing was restored.")
            if source.version() > db.VERSION:
                raise source.refusal(source.version())
            copies.copy(source, draft)
        with closing(db.open_file(draft)) as incoming:
            copies.upgrade(incoming)
            if found := copies.damage(incoming):
                raise sqlite3.DatabaseError(f"malformed: {found[0]}")
            with incoming.writing():
                copies.put_back_missing(incoming)
            return copies.message_count(incoming)
    except sqlite3.DatabaseError as error:
        message = f"{path} cannot be read as a mailbox ({error}), so nothing was restored. Try another backup."
        raise MailError(explain(error, path).code, message) from None


@operation(
    Arg("path", limits.path, "PATH", "The backup."),
    retry="never",
    callers=(),
    pace="slow",
    manual=Manual(
        "Replace the mailbox's content by a backup.",
        "Checks the backup, takes any format, and keeps a copy of what it replaces. Watches go on.",
        "path messages",
        ("restore saved.db",),
        sometimes={"kept": "The copy of what was replaced."},
        mutating=True,
        terse=True,
    ),
)
def restore(session: Session, path: str | os.PathLike[str]) -> Saved:
    path = os.path.abspath(path)
    if not os.path.isfile(path):
        raise MailError("missing_file", f"There is no file {path}, so nothing was restored.")
    if session.exists() and os.path.samefile(path, session.path):
        raise MailError("conflict", f"{path} is the mailbox itself. Name a backup.")
    os.makedirs(os.path.dirname(session.home.real), 0o700, exist_ok=True)
    with copies.scratch(session.home.real) as draft:
        saved: Saved = {"path": session.path, "messages": _prepare(path, draft)}
        existed = session.exists()
        if not _is_sound(session):
            saved["kept"], _ = _rescue(session, "damaged")
        copies.attach(session.db, draft)
        with session.writing():
            if existed and "kept" not in saved:
                saved["kept"] = _keep_sound(session, "before-restore")
            copies.put_back_missing(session.db)
            copies.pour(session.db)
            session.wake("*")
        session.rest()
    return saved
