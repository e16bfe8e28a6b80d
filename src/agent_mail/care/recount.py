"""The derived data: what it should be by the mail itself, and rebuilding it."""

from __future__ import annotations

from collections import Counter, defaultdict

from agent_mail.base import times
from agent_mail.base.db import Database
from agent_mail.team.agents import UNREAD_BROADCASTS, advance_broadcasts

COUNTERS = ("messages", "unread", "unacked", "broadcasts_read", "broadcasts_acked")
_LIVE_BROADCASTS = """messages m WHERE recipient = '*'
    AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND x.retracted_at IS NOT NULL)"""
# As the trigger of format 2 computes it.
_SECOND = """coalesce(CAST(strftime('%s', substr(created, 1, 19) || ltrim(substr(created, 20), '.0123456789'))
    AS INTEGER), 1 << 40)"""
# Each gives an agent and what to add to its counters, in one pass rather than a probe per pair.
_TALLIES = (
    "SELECT sender, count(*), 0, 0, 0, 0 FROM messages GROUP BY sender",
    """SELECT recipient, count(*), sum(read_at IS NULL), sum(acked_at IS NULL), 0, 0
    FROM messages NOT INDEXED WHERE recipient NOT IN ('*', sender) GROUP BY recipient""",
    "SELECT sender, 0, 0, 0, count(*), count(*) FROM broadcasts GROUP BY sender",
    # `_marks` counts each mark as both read and acked. This takes back the halves that are missing.
    """SELECT agent, 0, 0, 0, -sum(read_at IS NULL), -sum(acked_at IS NULL)
    FROM broadcast_acks k CROSS JOIN broadcasts b ON b.id = k.message_id
    WHERE (read_at IS NULL OR acked_at IS NULL) AND b.sender <> agent GROUP BY +agent""",
    # A broadcast that was old when the agent joined counts whether or not it is marked.
    """SELECT a.agent, 0, 0, 0, sum(read_at IS NULL), sum(acked_at IS NULL) FROM agents a CROSS JOIN broadcasts b
    ON b.seq <= joined_seq AND b.second < old_before AND b.sender <> a.agent
    LEFT JOIN broadcast_acks k ON k.message_id = b.id AND k.agent = a.agent GROUP BY a.agent""",
)


def _marks(db: Database) -> Counter[str]:
    """How many broadcasts each agent has marked. Grouping millions of marks by agent would sort them all."""
    found: Counter[str] = Counter()
    for (agents,) in db.execute(
        """SELECT group_concat(agent, char(31)) FROM broadcasts b CROSS JOIN broadcast_acks k ON b.id = k.message_id
        WHERE b.sender <> agent GROUP BY b.seq"""
    ):
        found.update(agents.split("\x1f"))
    return found


def _expected(db: Database) -> dict[str, list[int]]:
    found: dict[str, list[int]] = defaultdict(lambda: [0] * len(COUNTERS))
    found.update({agent: [0, 0, 0, count, count] for agent, count in _marks(db).items()})
    for tally in _TALLIES:
        for agent, *amounts in db.execute(tally):
            found[agent] = [a + b for a, b in zip(found[agent], amounts, strict=True)]
    found.pop("*", None)
    return found


def miscounted(db: Database) -> list[str]:
    """The agents whose counters are wrong, and `totals` if those are."""
    expected = _expected(db)
    stored = {row[0]: list(row[1:]) for row in db.execute(f"SELECT agent, {', '.join(COUNTERS)} FROM agents")}
    wrong = [agent for agent in {*expected, *stored} if expected[agent] != stored.get(agent)]
    # A bookmark that is too far on hides the unread broadcasts before it.
    wrong += db.column(
        f"""SELECT agent FROM agents WHERE broadcasts_read < (SELECT broadcasts FROM totals)
        AND (SELECT broadcasts FROM totals) - broadcasts_read <>
        (SELECT count(*) FROM broadcasts b WHERE b.seq > read_up_to AND {UNREAD_BROADCASTS})"""
    )
    totals_hold = db.value(
        f"""SELECT count(*) = 1 AND messages = (SELECT count(*) FROM messages)
        AND broadcasts = (SELECT count(*) FROM broadcasts) AND broadcasts = (SELECT count(*) FROM {_LIVE_BROADCASTS})
        FROM totals"""
    )
    agents = sorted(set(map(str, wrong)))
    return agents if totals_hold else ["totals", *agents]


def _note_last_watches(db: Database) -> None:
    last: dict[str, tuple[int, str]] = {}
    ended = "SELECT agent, id, coalesce(released_at, last_seen) FROM watch_sessions WHERE state <> 'armed'"
    for agent, watch, at in db.execute(ended):
        last[agent] = max(last.get(agent, (0, "")), (times.parse(at) or 0, watch))
    rows = [(watch, agent) for agent, (_, watch) in last.items()]
    db.executemany("UPDATE agents SET last_ended = ? WHERE agent = ?", rows)


def rebuild(db: Database) -> None:
    db.execute(f"DELETE FROM broadcasts WHERE id NOT IN (SELECT id FROM {_LIVE_BROADCASTS})")
    db.execute(
        f"""INSERT INTO broadcasts (id, sender, second) SELECT id, sender, 0 FROM {_LIVE_BROADCASTS}
        AND id NOT IN (SELECT id FROM broadcasts) ORDER BY rowid"""
    )
    db.execute(
        f"UPDATE broadcasts SET (sender, second) = (SELECT sender, {_SECOND} FROM messages WHERE id = broadcasts.id)"
    )
    db.execute("DELETE FROM totals")
    db.execute("INSERT INTO totals SELECT (SELECT count(*) FROM messages), count(*), 0 FROM broadcasts")
    expected = _expected(db)
    watchers = db.column("SELECT DISTINCT agent FROM watch_sessions")
    db.executemany("INSERT OR IGNORE INTO agents (agent) VALUES (?)", [(agent,) for agent in (*expected, *watchers)])
    db.executemany(
        f"UPDATE agents SET ({', '.join(COUNTERS)}, read_up_to) = (?, ?, ?, ?, ?, 0) WHERE agent = ?",
        [(*expected[agent], agent) for agent in db.column("SELECT agent FROM agents")],
    )
    db.execute(
        """UPDATE agents SET active = 1 WHERE NOT active AND (
        EXISTS (SELECT 1 FROM messages WHERE sender = agent)
        OR EXISTS (SELECT 1 FROM watch_sessions w WHERE w.agent = agents.agent)
        OR EXISTS (SELECT 1 FROM messages m WHERE recipient = agent AND read_at IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND withheld))
        OR agent IN (SELECT agent FROM broadcast_acks))"""
    )
    _note_last_watches(db)
    advance_broadcasts(db)
