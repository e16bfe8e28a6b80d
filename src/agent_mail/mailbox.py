"""The caller's mailbox for the length of one command: the database and its doorbells."""

from __future__ import annotations

import os

from agent_mail import environment
from agent_mail.doorbell import Doorbells
from agent_mail.errors import MailError
from agent_mail.store import conversations, presence
from agent_mail.store.db import PATIENCE, open_mailbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.notify import Notifier


def _file_identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Mailbox:
    def __init__(self, patience: float = PATIENCE, upgrade: bool = True) -> None:
        self.path = environment.mailbox()
        self.db = open_mailbox(self.path, patience, upgrade)
        self._file = _file_identity(self.path)
        self.bells = Doorbells(self.path)

    def __enter__(self) -> Mailbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def require_same_file(self) -> None:
        """For those that wait: mail sent to a new file at this path would never reach the old one."""
        if _file_identity(self.path) != self._file:
            message = f"Mailbox {self.path} was deleted or replaced. Run the command again."
            raise MailError("mailbox_replaced", message, path=self.path)

    def notifier(self) -> Notifier | None:
        if not os.environ.get("AGENT_MAIL_NOTIFY"):
            return None
        from agent_mail.notify import Notifier

        return Notifier(self)

    def watch_state(self, agent: str, now: int) -> str:
        return presence.state(self.db, agent, now, self.bells.is_dead)

    def hook_watches(self, agent: str) -> bool:
        """Whether the calling conversation's hook arms this agent's watch when its turn ends."""
        return any(
            conversations.hook_watches(self.db, key, agent, promised=key == environment.watched_conversation())
            for key in environment.conversations()
        )

    def has_gone_deaf(self, agent: str, now: int) -> bool:
        """The caller has watched before, and nothing will wake it now."""
        return self.watch_state(agent, now) in ("released", "stale") and not self.hook_watches(agent)
