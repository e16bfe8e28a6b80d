"""What waits for an agent: the one rule behind `receive`, `read`, `watch` and the hooks."""

from __future__ import annotations

from agent_mail.base import times
from agent_mail.mail import leases, messages
from agent_mail.team import agents, conversations, states
from agent_mail.team.agents import Pauses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence
    from typing import Literal

    from agent_mail.base.db import Database
    from agent_mail.base.records import Envelope
    from agent_mail.base.session import Session
    from agent_mail.work.ladder import Knock
    from agent_mail.work.open_work import OpenWork
    from agent_mail.work.queue import Focus, Queue

    Kind = Literal["unread", "unacked", "all"]

EVERYTHING = 1 << 62
# When agents have woken each other this often within the window, their plain mail is held.
LONG_EXCHANGE = 12
EXCHANGE_WINDOW = 10 * times.MINUTE
LONGEST_HOLD = 5 * times.MINUTE
# An identity that the mailbox has never seen has no row, and every broadcast counts for it.
_READER = """(SELECT :agent AS agent, coalesce(max(joined_seq), 0) AS joined_seq,
    coalesce(max(old_before), 0) AS old_before, coalesce(max(known_after), 1 << 62) AS known_after
    FROM agents WHERE agent = :agent) AS agents"""
_BOOKMARK = """SELECT broadcasts - coalesce(broadcasts_read, 0), coalesce(read_up_to, 0)
    FROM totals LEFT JOIN agents ON agent = ?"""
_WANTED = "m.sender <> :agent AND (:sender IS NULL OR m.sender = :sender)"
_FIELDS = "SELECT m.rowid, m.id FROM"
_UNREAD_DIRECT = f"recipient = :agent AND read_at IS NULL AND recipient <> '*' AND m.sender <> recipient AND {_WANTED}"
_UNREAD_BROADCAST = f"""CROSS JOIN {_READER} CROSS JOIN messages m ON m.id = b.id
    WHERE b.seq > :read_up_to AND {agents.UNREAD_BROADCASTS} AND {_WANTED}"""
_FROM_A_PERSON = "sender > 'human:' AND {0}.sender < 'human;'"
_NOT_SIGNED_BY_AN_AGENT = "NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND via IS NOT NULL)"
_LOUD = """AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id
    AND (quiet OR hold_until BETWEEN :now + 1 AND :now + :hold))"""
# A turn is paid for, so a broadcast starts one only for an agent that its author can have meant.
_AUTHOR = "coalesce((SELECT via FROM extras x WHERE x.id = m.id), m.sender)"
_MEANT_FOR_THE_READER = f"""AND b.seq > agents.known_after
    AND ({_AUTHOR} GLOB 'human:*' OR {_AUTHOR} GLOB substr(:agent, 1, instr(:agent, ':')) || '*')"""
_ANY_TO = f"""{_FIELDS} messages m INDEXED BY idx_messages_recipient WHERE {_WANTED} AND NOT EXISTS (SELECT 1
    FROM extras x WHERE x.id = m.id AND withheld AND (retracted_at IS NOT NULL OR quiet IS NULL)) AND recipient ="""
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
        WHERE k.agent = :agent AND k.read_at IS NOT NULL AND k.acked_at IS NULL AND {agents.BROADCAST_COUNTS}
        AND {_WANTED}""",
    ),
    "all": (f"{_ANY_TO} :agent", f"{_ANY_TO} '*'"),
}
_NEXT_RELEASE = "SELECT min(hold_until) FROM extras WHERE hold_until > ?"
# Nothing rings when a harness dies with mail that it was handed.
_LOOK_AGAIN = 2 * times.SECOND


class Mail:
    """Rowids of one agent's mail. `hidden` ids are being handed over elsewhere, and are not offered as unread."""

    def __init__(self, db: Database, agent: str, hidden: Collection[str], sender: str | None = None) -> None:
        self._db = db
        self._agent = agent
        self._hidden = hidden
        unread_broadcasts, read_up_to = db.execute(_BOOKMARK, (agent,)).fetchone() or (EVERYTHING, 0)
        self._unread_broadcasts: int = unread_broadcasts
        self._parameters = {"agent": agent, "sender": sender, "read_up_to": read_up_to}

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

    def is_obligation(self, message_id: str) -> bool:
        return self._db.has("SELECT 1 FROM obligations WHERE id = ?", (message_id,))

    def is_unread(self, message_id: str) -> bool:
        sql = f"""SELECT 1 FROM messages WHERE id = :id AND recipient = :agent AND read_at IS NULL
            UNION ALL SELECT 1 FROM broadcasts b, {_READER} WHERE b.id = :id AND {agents.UNREAD_BROADCASTS}"""
        return self._db.has(sql, {"id": message_id, "agent": self._agent})


def knock_envelope(knock: Knock) -> Envelope:
    obligation = knock.obligation
    envelope: Envelope = {
        "id": obligation.id,
        "sender": obligation.author,
        "subject": obligation.subject,
        "type": knock.kind,
        "created": times.iso(knock.due),
    }
    if obligation.via:
        envelope["via"] = obligation.via
    return envelope


class Inbox:
    """A snapshot at `now`. What is being handed over elsewhere is left out, and so is mail that is set `aside`.

    `changes_at` is when time alone may next bring something. A paused agent has no knocks. A turn of `run` sees
    only what its `queue` admits to its `focus`.
    """

    def __init__(
        self,
        session: Session,
        agent: str,
        now: int,
        sender: str | None = None,
        with_knocks: bool = True,
        aside: Sequence[str] = (),
        queue: Queue | None = None,
        focus: Focus | None = None,
    ) -> None:
        self.session = session
        self.agent = agent
        self.now = now
        self._sender = sender
        self._obligations: OpenWork | None = None
        self.changes_at: int | None = None
        self._on_its_way = self._being_handed_over()
        self._hidden = self._on_its_way.union(aside)
        turn = conversations.turn_in(session.db, session.caller["conversations"])
        if turn and turn["agent"] == agent and leases.any_obligation(session.db):
            queue, focus = self.obligations.queue(agent), (turn["job"], turn["task"])
        if queue:
            self._hidden.update(each for each in queue.unread if not queue.admits(each, focus))
        self.mail = Mail(session.db, agent, self._hidden, sender)
        self.is_paused = Pauses(session.db).since(agent) is not None
        self.knocks: list[Knock] = []
        self._interval = 0
        if with_knocks and not self.is_paused and agents.may_have_knocks(session.db, agent):
            due, coming, self._interval = self.obligations.knocks(agent)
            free = [knock for knock in due if knock.item not in self._hidden]
            if queue:
                free = [knock for knock in free if queue.admits(knock.obligation.id, focus)]
            self.knocks = [knock for knock in free if sender in (None, knock.obligation.author)]
            self.may_change(coming)

    @property
    def obligations(self) -> OpenWork:
        if self._obligations is None:
            from agent_mail.work.open_work import OpenWork

            self._obligations = OpenWork(self.session, self.now)
        return self._obligations

    def may_change(self, at: int | None) -> None:
        self.changes_at = times.earliest(self.changes_at, at)

    def _being_handed_over(self) -> set[str]:
        db, hidden = self.session.db, set()
        live: dict[str, bool] = {}
        for lease in leases.held(db, self.agent, self.now):
            holder = lease["holder"]
            if not lease["via"]:
                hidden.add(lease["item"])
                self.may_change(lease["until"])
                continue
            if holder not in live:
                live[holder] = states.is_live(self.session, conversations.get(db, holder), self.now)
            if live[holder]:
                hidden.add(lease["item"])
                self.may_change(self.now + _LOOK_AGAIN)
        return hidden

    def merged_knocks(self) -> list[Knock]:
        """The due knocks, but only once in the shortest interval, unless one of them is news."""
        if not self.knocks or any(knock.is_news for knock in self.knocks):
            return self.knocks
        allowed_at = leases.last_knock_taken(self.session.db, self.agent, self.now) + self._interval
        if allowed_at > self.now:
            self.may_change(allowed_at)
            return []
        others_are_on_their_way = any(item.startswith(leases.KNOCK) for item in self._on_its_way)
        return [] if others_are_on_their_way else self.knocks

    def loud(self, each: int = 1, braked: bool = False) -> list[int]:
        """The newest mail that may wake. With `braked`, not what is cooling off after a long exchange."""
        hold = 0
        if braked:
            hold = LONGEST_HOLD
            self.may_change(self.session.db.value(_NEXT_RELEASE, (self.now,)))
        return self.mail.ends(each, True, "people" if self.is_paused else "unread", now=self.now, hold=hold)

    def from_people(self, limit: int) -> list[int]:
        return sorted(self.mail.ends(limit, False, "people"))[:limit]

    def has_mail_to_bring(self) -> bool:
        """Whether a hook has any mail to bring, loud or quiet."""
        return bool(self.from_people(1) if self.is_paused else self.mail.choose("unread", 1))

    def unread(self) -> int:
        # Counters that have drifted must not send the caller round in a loop.
        if not self.mail.choose("unread", 1):
            return 0
        if self._sender is not None:
            return len(self.mail.choose("unread", EVERYTHING))
        counted, _ = agents.counts(self.session.db, self.agent)
        elsewhere = [item for item in self._hidden if self.mail.is_unread(item)]
        return max(counted - len(elsewhere), 1)

    def count(self) -> int:
        """How many messages and knocks plain reads would deliver."""
        return len(self.knocks) + self.unread()

    def share(self, limit: int, kind: Kind = "unread", newest: bool = False) -> tuple[list[Knock], list[int]]:
        """Knocks and mail under one limit. Knocks go first, but leave half of it to mail, and all to a person's."""
        mail = self.mail.choose(kind, limit, newest)
        if not self.knocks:
            return [], mail
        people = self.from_people(limit) if kind == "unread" else []
        fair_share = max((limit + 1) // 2, limit - len(mail))
        taken = self.knocks[: min(fair_share, limit - len(people))]
        if not taken:
            return [], people or mail
        room = limit - len(taken)
        others = [rowid for rowid in self.mail.choose(kind, room, newest) if rowid not in people]
        return taken, sorted(people + others[: room - len(people)])

    def envelopes(self, limit: int) -> list[Envelope]:
        """What the next reads would deliver first, without bodies."""
        taken, rowids = self.share(limit)
        return [*map(knock_envelope, taken), *messages.envelopes(self.session.db, rowids)]
