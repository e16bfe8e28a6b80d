"""The folder `mail.db-home`, which remembers what the file itself cannot.

Its `claim` names the one view of the file that may use it. A view is a way to reach the file: a local disk,
or one network or host mount of it. Locks taken through two views do not meet, so both would write at once.
Its `used` shows that a mailbox has been here, so that an emptied file is not taken for a new one.
"""

from __future__ import annotations

import os

from agent_mail.base.errors import RECOVER, MailError
from agent_mail.system import doorbell

_LOCAL = "a local disk"


def _size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None


def _is_same_stamp(one: str, other: str) -> bool:
    """Stamps are milliseconds, but some mounts show whole seconds only."""
    if one.endswith("000") or other.endswith("000"):
        return one[:-3] == other[:-3]
    return one == other


def _touch(path: str, mode: int) -> None:
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, mode))


class Home:
    def __init__(self, path: str) -> None:
        self.path = path
        self.real = os.path.realpath(path)
        self.folder = self.real + "-home"
        self._used = os.path.join(self.folder, "used")

    def _stamp(self, folder: str) -> str:
        """A mount shows the anchor's change time as it is, while a copy or a move to another disk renews it."""
        return str(os.stat(os.path.join(folder, "anchor")).st_ctime_ns // 1_000_000)

    def _device(self) -> str:
        """Two containers that share a kernel and a mount share its locks too."""
        return f"{doorbell.kernel()}.{os.stat(os.path.dirname(self.real)).st_dev}"

    def _view(self) -> str:
        from agent_mail.system import mounts

        mount = mounts.shared_mount(self.real)
        return f"{mount} on {mounts.host()}" if mount else _LOCAL

    def _read_claim(self) -> list[str] | None:
        """The device and the view. None without a claim, and empty for one that came along with a copy."""
        try:
            with open(os.path.join(self.folder, "claim"), "rb", buffering=0) as file:
                stamp, *claim = os.fsdecode(file.read(9000)).split("\n", 2)
            seen = self._stamp(self.folder)
        except FileNotFoundError:
            return [] if os.path.isdir(self.folder) else None
        is_original = _is_same_stamp(seen, stamp) and len(claim) == 2
        return claim if is_original else []

    def _write_claim(self, replace: bool) -> None:
        """A rename onto a folder that has files fails, so of two first callers only one wins."""
        import shutil

        draft = f"{self.folder}.{os.urandom(4).hex()}"
        # As open as the folder around it, so that everyone who shares the mailbox can read the claim.
        os.mkdir(draft, os.stat(os.path.dirname(self.real)).st_mode & 0o777)
        try:
            _touch(os.path.join(draft, "anchor"), 0o644)
            keeps_anchor = replace and os.path.exists(os.path.join(self.folder, "anchor"))
            stamp = self._stamp(self.folder if keeps_anchor else draft)
            with open(os.path.join(draft, "claim"), "wb") as file:
                file.write(os.fsencode(f"{stamp}\n{self._device()}\n{self._view()}"))
            if not replace:
                os.rename(draft, self.folder)
            else:
                _touch(os.path.join(self.folder, "anchor"), 0o644)
                os.replace(os.path.join(draft, "claim"), os.path.join(self.folder, "claim"))
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _try_to_claim(self, replace: bool) -> None:
        try:
            self._write_claim(replace)
        except OSError:
            pass  # A rival was first, or the folder is read-only and SQLite will say so.

    def _other_view(self, claiming: bool) -> str | None:
        claim = self._read_claim()
        if claiming and not claim:
            self._try_to_claim(replace=claim is not None)
            claim = self._read_claim()
        if not claim:
            return None
        device, view = claim
        if device == self._device():
            return None
        if view != self._view():
            return view
        if claiming and not device.startswith(f"{doorbell.kernel()}."):
            # The kernel has a new name. Renewing the claim spares later calls the table of mounts, which is slow.
            self._try_to_claim(replace=True)
        return None

    def other_view(self, claiming: bool = True) -> str | None:
        """The view that has the mailbox, if it is not ours. The first caller's view gets it."""
        try:
            return self._other_view(claiming)
        except OSError:
            return None

    def unsafe(self, other: str) -> MailError:
        return MailError(
            "unsafe_mount",
            f"Mailbox {self.path} is used through {other}, and this call reaches it through {self._view()}. "
            "Their locks do not meet, so mail would be lost. Nothing was written.",
            "Unset AGENT_MAIL_DB here, and set "
            "AGENT_MAIL_REMOTE=ssh://USER@HOST or AGENT_MAIL_REMOTE='docker exec -i BOX agent-mail serve'. "
            f"If the other side has stopped for good, delete the folder {self.folder}. "
            "If you know that this mount passes locks on, set AGENT_MAIL_TRUST_LOCKS=1.",
            path=self.path,
        )

    def _sign_of_loss(self) -> MailError | None:
        log = self.real + "-wal"
        if _size(log) and not _size(self.real):
            cause = f"Mailbox {self.path} is gone or empty, but its log {log} is still here and may hold mail."
            fix = (
                "Put the file back, or move the log beside it under the matching name. "
                f"To start afresh, delete the log. {RECOVER}"
            )
            return MailError("mailbox_parted", cause, fix, path=self.path)
        if self.was_used() and _size(self.real) == 0:
            cause = f"Mailbox {self.path} held mail and is now an empty file."
            fix = f"To start afresh, delete it. {RECOVER}"
            return MailError("mailbox_emptied", cause, fix, path=self.path)
        return None

    def loss(self) -> MailError | None:
        """A sign that starting a new mailbox here would hide or destroy mail. It looks twice, against races."""
        return self._sign_of_loss() and self._sign_of_loss()

    def prepare(self, trust_locks: bool) -> None:
        """Refuse what is unsafe, and make the file if it is missing."""
        is_missing = not os.path.isfile(self.path)
        if is_missing and os.path.exists(self.path) and not os.path.isfile(self.path):  # A rival may just have made it.
            fix = f"Point AGENT_MAIL_DB at a file, such as {self.path}/mail.db."
            raise MailError("not_a_database", f"Mailbox {self.path} is not a file.", fix, path=self.path)
        if is_missing:
            _make_folders(os.path.dirname(self.path))
        if (other := self.other_view()) and not trust_locks:
            raise self.unsafe(other)
        if not _size(self.real) and (loss := self.loss()):
            raise loss
        if is_missing:
            self._create()

    def _create(self) -> None:
        try:
            os.unlink(self._used)
        except OSError:
            pass
        try:
            # SQLite gives its side files this mode. Exclusive, since a close would drop another thread's locks.
            os.close(os.open(self.real, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except FileExistsError:
            pass  # A rival was first.

    def was_used(self) -> bool:
        return _size(self._used) is not None

    def note_use(self) -> None:
        if not self.was_used():
            try:
                _touch(self._used, 0o644)
            except OSError:
                pass


def _make_folders(folder: str) -> None:
    if not os.path.lexists(folder) and folder != os.path.dirname(folder):
        _make_folders(os.path.dirname(folder))
        os.makedirs(folder, 0o700, exist_ok=True)
