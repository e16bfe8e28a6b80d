"""Large mailboxes in the layout of agent-mail-cli, made directly in SQL."""

import contextlib
import sqlite3
import time
from datetime import datetime, timedelta, timezone

LAYOUT = """
PRAGMA journal_mode = WAL;
CREATE TABLE messages (id TEXT PRIMARY KEY, sender TEXT NOT NULL, recipient TEXT NOT NULL, subject TEXT NOT NULL,
    body TEXT NOT NULL DEFAULT '', refs TEXT, reply_to TEXT, type TEXT NOT NULL DEFAULT 'direct',
    ttl_hours INTEGER NOT NULL DEFAULT 24, created TEXT NOT NULL, read_at TEXT, acked_at TEXT);
CREATE TABLE broadcast_acks (message_id TEXT NOT NULL, agent TEXT NOT NULL, read_at TEXT, acked_at TEXT,
    PRIMARY KEY (message_id, agent));
CREATE TABLE watch_sessions (id TEXT PRIMARY KEY, agent TEXT NOT NULL, started_at TEXT NOT NULL,
    last_seen TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'armed', released_at TEXT, released_reason TEXT);
"""
INDEXES = """
CREATE INDEX idx_messages_recipient ON messages (recipient);
CREATE INDEX idx_messages_sender ON messages (sender);
CREATE INDEX idx_messages_created ON messages (created);
CREATE INDEX idx_watch_sessions_agent ON watch_sessions (agent);
"""
BODY = "The migration of the billing tables is done, and the tests pass on my branch. Please review it. " * 2


def message_id(number):
    """Scattered like random ids, but known in advance."""
    return f"{number * 2654435761 % 2**32:08x}-0000-4000-8000-{number:012x}"


def build(path, count, agents=200, watches=0):
    """2% broadcasts, threads of four, a tenth with non-ASCII text, and every agent caught up on all of it."""
    start = datetime.now(timezone.utc) - timedelta(days=30)

    def time_of(number):
        return (start + timedelta(seconds=number)).isoformat(timespec="microseconds")

    def message(n):
        sender, at = f"team:agent-{n % agents}", time_of(n)
        body = BODY + "— déjà vu" if n % 10 == 0 else BODY
        parent = message_id(n - 1) if n % 4 else None
        if n % 50 == 49:
            to, kind, marked_at = "*", "broadcast", None
        else:
            distance = 1 + n // agents % (agents - 1)  # In time each agent writes to every other one.
            to, kind, marked_at = f"team:agent-{(n + distance) % agents}", "direct", at
        return message_id(n), sender, to, f"Status {n}", body, None, parent, kind, 24, at, marked_at, marked_at

    def watch(n):
        state = ("armed", None, None) if n % 97 == 0 else ("released", time_of(n), "delivered")
        return message_id(n), f"team:agent-{n % agents}", time_of(n), time_of(n), *state

    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(LAYOUT + "PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000;")
        db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(message, range(count)))
        db.execute(
            """INSERT INTO broadcast_acks SELECT m.id, a.sender, m.created, m.created
            FROM messages m CROSS JOIN (SELECT DISTINCT sender FROM messages) a
            WHERE m.recipient = '*' AND m.sender <> a.sender"""
        )
        db.executemany("INSERT INTO watch_sessions VALUES (?, ?, ?, ?, ?, ?, ?)", map(watch, range(watches)))
        db.executescript(INDEXES)


def _events_of_task(number, agents):
    """Newest first: it was assigned, worked on in one turn, reported and accepted. One in fifty stalled."""
    lead, worker = f"team:agent-{number % 10}", f"team:agent-{10 + number % (agents - 10)}"
    about = (message_id(number), f"Status {number}")
    progress = ("reported", worker, lead, *about, '{"state": "working"}')
    return [
        ("resolved", lead, worker, *about, '{"state": "done"}'),
        ("turn", worker, None, None, None, '{"outcome": "ok", "seconds": 40.0, "tokens": 9000}'),
        ("reported", worker, lead, *about, '{"state": "done"}'),
        progress if number % 50 else ("stalled", worker, lead, *about, None),
        ("assigned", lead, worker, *about, None),
    ]


def add_events(path, count, agents=200):
    """Every mailbox has the same last day, of 1,000 events. Any others lie in the 30 days before it."""
    now, day, in_last_day = time.time_ns() // 1000, 86_400 * 10**6, 1000

    def time_of(n):
        if n < in_last_day:
            return now - day * 9 // 10 * n // in_last_day
        return now - day - 30 * day * (n - in_last_day) // count

    rows = ((time_of(n), *_events_of_task(n // 5, agents)[n % 5]) for n in reversed(range(count)))
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA cache_size = -1000000")
        columns = "at, kind, agent, other, about, subject, details"
        db.executemany(f"INSERT INTO events ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def add_questions(path, count):
    """Open questions among agents of another project, in a mailbox that has been upgraded."""
    created, asked = datetime.now(timezone.utc).isoformat(), time.time_ns() // 1000
    rows = [(message_id(10**7 + n), f"other:asker-{n % 50}", f"other:lead-{n % 5}", created) for n in range(count)]
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.executemany("INSERT INTO messages (id, sender, recipient, subject, created) VALUES (?, ?, ?, 'q', ?)", rows)
        db.executemany(
            f"""INSERT INTO obligations (id, sender, recipient, created, subject, blocks, asked, interval)
            VALUES (?, ?, ?, ?, 'q', 'halted', {asked}, 300000000)""",
            rows,
        )


def give_questions_to(path, asker):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE obligations SET sender = ?", (asker,))


def add_closed_tasks(path, count, assigner):
    at = datetime.now(timezone.utc).isoformat()
    rows = [(message_id(2 * 10**7 + n), assigner, f"team:agent-{2 + n % 50}", at) for n in range(count)]
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        columns = "id, sender, recipient, subject, created, read_at, acked_at"
        db.executemany(f"INSERT INTO messages ({columns}) VALUES (?, ?, ?, 't', ?4, ?4, ?4)", rows)
        db.executemany(
            """INSERT INTO obligations (id, sender, recipient, assignee, created, resolved_at, subject, blocks, asked,
            interval, state) VALUES (?1, ?2, ?2, ?3, ?4, ?4, 't', 'degraded', 0, 900000000, 'done')""",
            rows,
        )


def add_replies(path, question, asker, recipient, depth):
    """Unread replies that alternate between the two sides, each under the one before."""
    at, ids = datetime.now(timezone.utc).isoformat(), [question, *(message_id(3 * 10**7 + n) for n in range(depth))]
    sides = ((recipient, asker), (asker, recipient))
    rows = [(ids[n + 1], *sides[n % 2], at, ids[n]) for n in range(depth)]
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        columns = "id, sender, recipient, subject, created, reply_to"
        db.executemany(f"INSERT INTO messages ({columns}) VALUES (?, ?, ?, 'Status', ?, ?)", rows)
