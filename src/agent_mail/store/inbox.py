"""Selecting one agent's mail."""

from __future__ import annotations

from agent_mail.model import times
from agent_mail.store import broadcasts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Literal

    from agent_mail.store.db import Database

    Kind = Literal["unread", "unacked", "all"]

EVERYTHING = 1 << 62
# When agents have woken each other this often within the window, their plain mail is held.
LONG_EXCHANGE = 12
EXCHANGE_WINDOW = 10 * times.MINUTE
LONGEST_HOLD = 5 * times.MINUTE

# An identity that the mailbox has never seen has no row, and every broadcast counts for it.
_READER = """(SELECT :agent AS agent, coalesce(max(joined_seq), 0) AS joined_seq,
    coalesce(max(old_before), 0) AS old_before, coalesce(max(read_up_to), 0) AS read_up_to,
    coalesce(max(known_after), 1 << 62) AS known_after, coalesce(max(broadcasts_read), 0) AS broadcasts_read
    FROM agents WHERE agent = :agent) AS agents"""
_WANTED = "m.sender <> :agent AND (:sender IS NULL OR m.sender = :sender)"
_FIELDS = "SELECT m.rowid, m.id FROM"
_UNREAD_DIRECT = f"recipient = :agent AND read_at IS NULL AND recipient <> '*' AND m.sender <> recipient AND {_WANTED}"
_UNREAD_BROADCAST = f"""CROSS JOIN {_READER} CROSS JOIN messages m ON m.id = b.id
    WHERE b.seq > :read_up_to AND {broadcasts.UNREAD} AND {_WANTED}"""
_FROM_A_PERSON = "sender > 'human:' AND {0}.sender < 'human;'"
_NOT_SIGNED_BY_AN_AGENT = "NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND via IS NOT NULL)"
_LOUD = """AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id
    AND (quiet OR hold_until BETWEEN :now + 1 AND :now + :hold))"""
# A turn is paid for, so a broadcast starts one only for an agent that its author can have meant.
_AUTHOR = "coalesce((SELECT via FROM extras x WHERE x.id = m.id), m.sender)"
_MEANT_FOR_THE_READER = f"""AND b.seq > agents.known_after
    AND ({_AUTHOR} GLOB 'human:*' OR {_AUTHOR} GLOB substr(:agent, 1, instr(:agent, ':')) || '*')"""

# Each kind of mail has a query for direct mail and one for broadcasts.
_QUERIES = {
    "unread": (
        f"{_FIELDS} messages m INDEXED BY unread_mail WHERE {_UNREAD_DIRECT}",
        f"{_FIELDS} broadcasts b {_UNREAD_BROADCAST}",
    ),
    "people": (
        f"""{_FIELDS} messages m INDEXED BY unread_from_people
        WHERE {_UNREAD_DIRECT} AND m.{_FROM_A_PERSON.format("m")} AND {_NOT_SIGNED_BY_AN_AGENT}""",
        f"""{_FIELDS} broadcasts b INDEXED BY broadcasts_from_people {_UNREAD_BROADCAST}
        AND b.{_FROM_A_PERSON.format("b")} AND {_NOT_SIGNED_BY_AN_AGENT}""",
    ),
    "unacked": (
        f"""{_FIELDS} messages m INDEXED BY unacked_mail WHERE recipient = :agent AND read_at IS NOT NULL
        AND acked_at IS NULL AND {_WANTED}""",
        f"""{_FIELDS} {_READER} CROSS JOIN broadcast_acks k INDEXED BY unacked_broadcasts
        CROSS JOIN broadcasts b ON b.id = k.message_id CROSS JOIN messages m ON m.id = b.id
        WHERE k.agent = :agent AND k.read_at IS NOT NULL AND k.acked_at IS NULL AND {broadcasts.COUNTS}
        AND {_WANTED}""",
    ),
}


def _everything(recipient: str) -> str:
    return f"""{_FIELDS} messages m INDEXED BY idx_messages_recipient WHERE recipient = {recipient} AND {_WANTED}
    AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND withheld
    AND (retracted_at IS NOT NULL OR quiet IS NULL))"""


_QUERIES["all"] = (_everything(":agent"), _everything("'*'"))


class Mail:
    """Rowids of one agent's mail. `hidden` ids are being handed over elsewhere, and are not offered as unread."""

    def __init__(self, db: Database, agent: str, hidden: Collection[str], sender: str | None = None) -> None:
        self._db = db
        self._agent = agent
        self._hidden = hidden
        self._parameters: dict[str, object] = {"agent": agent, "sender": sender}
        self._unread_broadcasts: int
        self._unread_broadcasts, self._parameters["read_up_to"] = db.execute(
            f"SELECT broadcasts - broadcasts_read, read_up_to FROM totals, {_READER}", self._parameters
        ).fetchone() or (EVERYTHING, 0)

    def _rows(self, sql: str, limit: int, most: int = EVERYTHING, hide: bool = True, **more: object) -> list[int]:
        hidden = self._hidden if hide else ()
        if min(limit, most) <= 0:
            return []
        parameters = {**self._parameters, **more, "limit": min(limit + len(hidden), most)}
        rows = self._db.execute(f"{sql} LIMIT :limit", parameters)
        return [rowid for rowid, message_id in rows if message_id not in hidden][:limit]

    def select(
        self,
        kind: Kind | Literal["people"],
        broadcast: bool,
        limit: int,
        newest: bool = False,
        now: int | None = None,
        hold: int = 0,
    ) -> list[int]:
        """With `now`, only mail that may wake: not quiet, and not held for up to `hold` longer.

        Only hooks and `run` give a `hold`, and for them the broadcasts that were not meant for the agent are quiet.
        """
        is_unread = kind in ("unread", "people")
        order = "b.seq" if broadcast and kind != "all" else "m.rowid"
        direct, to_everyone = _QUERIES[kind]
        sql = to_everyone if broadcast else direct
        if now is not None:
            sql += f" {_LOUD}"
        if broadcast and hold:
            sql += f" {_MEANT_FOR_THE_READER}"
        sql += f" ORDER BY {order} DESC" if newest else f" ORDER BY {order}"
        # Stopping at the known count spares a walk over what was read since.
        most = self._unread_broadcasts if broadcast and is_unread else EVERYTHING
        return self._rows(sql, limit, most, is_unread, now=now, hold=hold)

    def choose(self, kind: Kind, limit: int, newest: bool = False) -> list[int]:
        """In order. Unread direct mail wins under a limit."""
        direct = self.select(kind, False, limit, newest)
        room = limit - len(direct) if kind == "unread" else limit
        return sorted(sorted(direct + self.select(kind, True, room, newest), reverse=newest)[:limit])

    def ends(
        self,
        each: int,
        newest: bool,
        kind: Literal["unread", "people"] = "unread",
        now: int | None = None,
        hold: int = 0,
    ) -> list[int]:
        """The oldest or newest few of the direct mail and of the broadcasts, so that neither hides the other."""
        return [rowid for broadcast in (False, True) for rowid in self.select(kind, broadcast, each, newest, now, hold)]

    def questions(self, limit: int) -> list[int]:
        """Unread open questions, worst first."""
        return self._rows(
            f"""{_FIELDS} obligations o INDEXED BY open_by_recipient CROSS JOIN messages m ON m.id = o.id
            WHERE o.recipient = :agent AND resolved_at IS NULL AND state IS NULL AND m.recipient = :agent
            AND read_at IS NULL ORDER BY blocks <> 'halted', blocks <> 'degraded', m.rowid""",
            limit,
        )

    def replies(self, limit: int) -> list[int]:
        """Unread replies, newest first."""
        return self._rows(f"{_QUERIES['unread'][0]} AND reply_to IS NOT NULL ORDER BY m.rowid DESC", limit)

    def next_release(self, now: int) -> int | None:
        """When a cool-off may next end."""
        at: int | None = self._db.value("SELECT min(hold_until) FROM extras WHERE hold_until > ?", (now,))
        return at

    def is_obligation(self, message_id: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM obligations WHERE id = ?", (message_id,)))

    def is_unread(self, message_id: str) -> bool:
        return bool(
            self._db.value(
                f"""SELECT EXISTS (SELECT 1 FROM messages WHERE id = :id AND recipient = :agent AND read_at IS NULL)
                OR EXISTS (SELECT 1 FROM broadcasts b, {_READER} WHERE b.id = :id AND {broadcasts.UNREAD})""",
                {"id": message_id, "agent": self._agent},
            )
        )
