"""The caller's mailbox for the length of one command: the database and its doorbells."""

from __future__ import annotations

from agent_mail import environment
from agent_mail.doorbell import Doorbells
from agent_mail.store import conversations, presence
from agent_mail.store.db import PATIENCE, open_mailbox


class Mailbox:
    def __init__(self, patience: float = PATIENCE, upgrade: bool = True) -> None:
        self.path = environment.mailbox()
        self.db = open_mailbox(self.path, patience, upgrade)
        self.bells = Doorbells(self.path)

    def __enter__(self) -> Mailbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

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
