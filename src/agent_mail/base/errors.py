"""The failures that a caller is told about."""

from __future__ import annotations


class MailError(Exception):
    """A refusal or failure. `code` is stable, the message gives the cause and the fix, and `extra` joins the JSON.

    The `fix` is given apart where `doctor` shows it apart.
    """

    def __init__(self, code: str, cause: str, fix: str = "", /, **extra: object) -> None:
        self.code, self.cause, self.fix, self.extra = code, cause, fix, extra
        self.message = f"{cause} {fix}" if fix else cause
        super().__init__(self.message)

    def __reduce__(self) -> tuple[object, ...]:
        return MailError, (self.code, self.message), {"extra": self.extra}

    @property
    def status(self) -> int:
        return 2 if self.code == "usage" else 1

    def document(self) -> dict[str, object]:
        return {"error": self.message, "code": self.code, **self.extra}


class Problems:
    """Collects what is wrong with one call, so that one retry can fix all of it."""

    def __init__(self) -> None:
        self.found: list[MailError] = []

    def __enter__(self) -> None:
        """Inside the block, a refusal is noted instead of raised."""

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if isinstance(error, MailError):
            self.found.append(error)
        return isinstance(error, MailError)

    def add(self, code: str, message: str) -> None:
        self.found.append(MailError(code, message))

    def raise_any(self) -> None:
        if not self.found:
            return
        first = next((error for error in self.found if error.code == "usage"), self.found[0])
        messages = [error.message for error in self.found]
        if len(messages) == 1:
            raise first
        summary = f"{first.message} ({len(messages) - 1} more in `problems`.)"
        raise MailError(first.code, summary, problems=messages)


RECOVER = (
    "`agent-mail doctor` says what is wrong, `agent-mail doctor --repair` keeps a copy and salvages it, and "
    "`agent-mail restore PATH` brings back what `agent-mail backup PATH` saved."
)

_POINT_ELSEWHERE = "Point AGENT_MAIL_DB at a mailbox or at a new path."
_BUSY = ("locked", "locking protocol", "busy")
# SQLite's or the system's words, then our code, cause and fix. Python 3.10 does not expose SQLite's error codes.
_CAUSES = (
    (_BUSY, "mailbox_locked", "is locked by another process", "Retry; if it lasts, close whatever holds the file."),
    (("not a database",), "not_a_database", "is not a database", f"{_POINT_ELSEWHERE} If it was one: {RECOVER}"),
    (("malformed",), "mailbox_corrupt", "is damaged", RECOVER),
    (
        ("no such table", "no such column", "no column named", "no such index"),
        "not_a_mailbox",
        "is an SQLite file but not a mailbox",
        _POINT_ELSEWHERE,
    ),
    (
        ("is full", "no space", "quota", "too large", "i/o error"),
        "disk_full",
        "could not be written",
        "The likely cause is a full disk, a quota or a file-size limit.",
    ),
    (
        ("readonly", "read-only", "permission denied", "not permitted", "unable to open"),
        "mailbox_unwritable",
        "cannot be opened for writing",
        "The likely cause is a read-only sandbox or folder. Run the mail command alone, spelled as you were taught: in "
        "Codex with text in single quotes, and in Claude Code with dangerouslyDisableSandbox. With no sandbox, make "
        "the whole folder writable, or set AGENT_MAIL_DB to a writable file.",
    ),
)


def is_busy(error: Exception) -> bool:
    return any(sign in str(error) for sign in _BUSY)


def explain(error: Exception, path: str) -> MailError:
    """Turn any failure into one that names the mailbox and the likely cause."""
    if isinstance(error, MailError):
        return error
    if not isinstance(error, OSError) and type(error).__module__ != "sqlite3":
        return MailError("internal", f"A fault in agent-mail, please report it: {error!r}", path=path)
    detail = getattr(error, "strerror", None) or str(error)
    # SQLite words a side file that has vanished as it words a full disk. Python 3.11 tells them apart.
    if getattr(error, "sqlite_errorname", "").endswith(("_READ", "_NOENT", "_FSTAT", "_DBMOVED")):
        cause = f"Mailbox {path} or a side file was moved or deleted during this call."
        return MailError("mailbox_replaced", cause, f"Try again. {RECOVER}", path=path)
    for signs, code, cause, fix in _CAUSES:
        if any(sign in detail.lower() for sign in signs):
            return MailError(code, f"Mailbox {path} {cause} ({detail}).", fix, path=path)
    fix = "Check that AGENT_MAIL_DB names a file inside a folder."
    return MailError("mailbox_unavailable", f"Mailbox {path} cannot be used: {detail}.", fix, path=path)
