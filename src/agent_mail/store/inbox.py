"""What waits for an agent: the one rule behind `read`, `watch` and the hooks."""

from __future__ import annotations

from agent_mail import clock
from agent_mail.store import agents, broadcasts, knocks, leases, messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.store.db import Database

EVERYTHING = 1 << 62

# An identity that the mailbox has never seen has no row, and every broadcast counts for it.
_READER = """(SELECT :agent AS agent, coalesce(max(joined_seq), 0) AS joined_seq,
    coalesce(max(old_before), 0) AS old_before, coalesce(max(read_up_to), 0) AS read_up_to,
    coalesce(max(broadcasts_read), 0) AS broadcasts_read FROM agents WHERE agent = :agent) AS agents"""
_WANTED = "m.sender <> :agent AND (:sender IS NULL OR m.sender = :sender)"
_FIELDS = "SELECT m.rowid, m.id FROM"

# Each kind of mail has a query for direct mail and one for broadcasts, ending in its sort key.
_QUERIES = {
    "unread": (
        f"""{_FIELDS} messages m INDEXED BY unread_mail WHERE recipient = :agent AND read_at IS NULL
        AND recipient <> '*' AND sender <> recipient AND {_WANTED} ORDER BY m.rowid""",
        f"""{_FIELDS} broadcasts b CROSS JOIN {_READER} CROSS JOIN messages m ON m.id = b.id
        WHERE b.seq > :read_up_to AND {broadcasts.UNREAD} AND {_WANTED} ORDER BY b.seq""",
    ),
    "unacked": (
        f"""{_FIELDS} messages m INDEXED BY unacked_mail WHERE recipient = :agent AND read_at IS NOT NULL
        AND acked_at IS NULL AND {_WANTED} ORDER BY m.rowid""",
        f"""{_FIELDS} {_READER} CROSS JOIN broadcast_acks k INDEXED BY unacked_broadcasts
        CROSS JOIN broadcasts b ON b.id = k.message_id CROSS JOIN messages m ON m.id = b.id
        WHERE k.agent = :agent AND k.read_at IS NOT NULL AND k.acked_at IS NULL AND {broadcasts.COUNTS}
        AND {_WANTED} ORDER BY b.seq""",
    ),
    "all": tuple(
        f"""{_FIELDS} messages m INDEXED BY idx_messages_recipient WHERE recipient = {recipient}
        AND {_WANTED} ORDER BY m.rowid"""
        for recipient in (":agent", "'*'")
    ),
}


class Inbox:
    """A snapshot at `now`. What another `read` is printing is left out of the unread mail."""

    def __init__(self, db: Database, agent: str, now: int, sender: str | None = None, with_knocks: bool = True) -> None:
        self._db = db
        self._agent = agent
        self._sender = sender
        self.held = leases.held(db, agent, now)
        due, next_knock = knocks.waiting(db, agent, now) if with_knocks else ([], None)
        self.knocks = [k for k in due if k.item not in self.held and sender in (None, k.question.sender)]
        self.changes_at = clock.earliest(next_knock, *self.held.values())
        """When time alone may next bring something."""

    def _select(self, kind: str, broadcast: bool, limit: int, newest: bool) -> list[int]:
        hidden = self.held if kind == "unread" else {}
        parameters = {"agent": self._agent, "sender": self._sender, "limit": limit + len(hidden)}
        if kind == "unread" and broadcast:
            unread, parameters["read_up_to"] = self._db.execute(
                f"SELECT broadcasts - broadcasts_read, read_up_to FROM totals, {_READER}", parameters
            ).fetchone()
            # Stopping at the known count spares a walk over what was read since.
            parameters["limit"] = min(limit + len(hidden), unread)
        if not (limit and parameters["limit"]):
            return []
        rows = self._db.execute(f"{_QUERIES[kind][broadcast]} {'DESC' * newest} LIMIT :limit", parameters)
        return [rowid for rowid, message_id in rows if message_id not in hidden][:limit]

    def choose(self, kind: str, limit: int, newest: bool = False) -> list[int]:
        """Rowids of `unread`, `unacked` or `all` mail, in order. Unread direct mail wins under a limit."""
        direct = self._select(kind, False, limit, newest)
        room = limit - len(direct) if kind == "unread" else limit
        both = sorted(direct + self._select(kind, True, room, newest), reverse=newest)
        return sorted(both[:limit])

    def unread_ends(self, each: int, newest: bool) -> list[int]:
        """The oldest or newest few of the direct mail and of the broadcasts, so that neither hides the other."""
        return [rowid for broadcast in (False, True) for rowid in self._select("unread", broadcast, each, newest)]

    def count(self) -> int:
        """How many messages and knocks plain reads would deliver."""
        if self._sender is not None:
            return len(self.knocks) + len(self.choose("unread", EVERYTHING))
        hidden = sum(self._is_unread(item) for item in self.held)
        return len(self.knocks) + agents.counts(self._db, self._agent)[0] - hidden

    def _is_unread(self, message_id: str) -> bool:
        return bool(
            self._db.value(
                f"""SELECT EXISTS (SELECT 1 FROM messages WHERE id = :id AND recipient = :agent AND read_at IS NULL)
                OR EXISTS (SELECT 1 FROM broadcasts b, {_READER} WHERE b.id = :id AND {broadcasts.UNREAD})""",
                {"id": message_id, "agent": self._agent},
            )
        )

    def envelopes(self, limit: int) -> list[messages.Message]:
        """What the next reads would deliver first, without bodies."""
        first = [knock.envelope() for knock in self.knocks[:limit]]
        return first + messages.envelopes(self._db, self.choose("unread", limit - len(first)))
