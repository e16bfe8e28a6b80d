"""What waits for a conversation's agent, and how much of it the conversation has been told."""

from __future__ import annotations

from agent_mail.store import conversations, messages
from agent_mail.store.inbox import Inbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.store.db import Database

_NEWEST = 20
_REMEMBERED = 200


class News:
    """A snapshot of every due knock and the newest unread mail. Marks nothing read."""

    def __init__(self, db: Database, key: str, agent: str, now: int) -> None:
        self._db = db
        self._key = key
        self._now = now
        self.agent = agent
        self.record = conversations.get(db, key)
        self.inbox = Inbox(db, agent, now)
        # Each return of a question is news again, so a knock goes by its due time too.
        self.waiting = {f"{knock.question.id[:13]}@{knock.due}": knock.envelope() for knock in self.inbox.knocks}
        for envelope in messages.envelopes(db, self.inbox.unread_ends(_NEWEST, newest=True)):
            self.waiting["".join(str(envelope["id"]).split())] = envelope
        self._told: list[str] = self.record["told"].split()
        told = set(self._told)
        self.fresh = [envelope for item, envelope in self.waiting.items() if item not in told]

    def mark_told(self, **also: object) -> None:
        # Some that no longer wait are kept: mail that a failed read gives back is not new.
        earlier = [item for item in self._told if item not in self.waiting][-_REMEMBERED:]
        conversations.update(self._db, self._key, self._now, told=" ".join([*earlier, *self.waiting]), **also)
