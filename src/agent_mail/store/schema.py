"""The file format and its migrations. docs/file-format.md explains each table.

The reference writes to the same file, so every summary is kept by triggers in core SQL. They avoid
conflict clauses, which the firing statement's own clause would override.
"""

from __future__ import annotations

from agent_mail.errors import MailError
from agent_mail.store import broadcasts
from agent_mail.store.db import VERSION, Database
from agent_mail.system import mounts

_MESSAGE_COLUMNS = "id sender recipient subject body refs reply_to type ttl_hours created read_at acked_at"

_TABLES = {
    "messages": """(
        id TEXT PRIMARY KEY, sender TEXT NOT NULL, recipient TEXT NOT NULL, subject TEXT NOT NULL,
        body TEXT NOT NULL DEFAULT '', refs TEXT, reply_to TEXT, type TEXT NOT NULL DEFAULT 'direct',
        ttl_hours INTEGER NOT NULL DEFAULT 24, created TEXT NOT NULL, read_at TEXT, acked_at TEXT)""",
    "broadcast_acks": """(
        message_id TEXT NOT NULL, agent TEXT NOT NULL, read_at TEXT, acked_at TEXT,
        PRIMARY KEY (message_id, agent))""",
    "watch_sessions": """(
        id TEXT PRIMARY KEY, agent TEXT NOT NULL, started_at TEXT NOT NULL, last_seen TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT 'armed', released_at TEXT, released_reason TEXT)""",
    "totals": "(messages INTEGER NOT NULL, broadcasts INTEGER NOT NULL)",
    "agents": """(
        agent TEXT PRIMARY KEY, active INTEGER DEFAULT 0, messages INTEGER DEFAULT 0,
        unread INTEGER DEFAULT 0, unacked INTEGER DEFAULT 0,
        broadcasts_read INTEGER DEFAULT 0, broadcasts_acked INTEGER DEFAULT 0, read_up_to INTEGER DEFAULT 0,
        joined_at TEXT, joined_seq INTEGER DEFAULT 0, old_before REAL DEFAULT 0,
        coordinator TEXT, outlived TEXT) WITHOUT ROWID""",
    "broadcasts": """(
        seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, sender TEXT NOT NULL, day REAL NOT NULL)""",
    "leases": """(
        agent TEXT, item TEXT, holder TEXT NOT NULL, until INTEGER NOT NULL,
        PRIMARY KEY (agent, item)) WITHOUT ROWID""",
    "send_keys": """(
        sender TEXT, key TEXT, message_id TEXT NOT NULL, digest TEXT NOT NULL, receipt TEXT NOT NULL,
        repeated INTEGER DEFAULT 0, PRIMARY KEY (sender, key))""",
    "obligations": """(
        id TEXT PRIMARY KEY, sender TEXT NOT NULL, recipient TEXT NOT NULL, subject TEXT NOT NULL,
        blocks TEXT NOT NULL, default_action TEXT, delegate TEXT, created TEXT NOT NULL,
        asked INTEGER NOT NULL, interval INTEGER NOT NULL,
        resolved_by TEXT, resolved_at TEXT, note TEXT, notified_at TEXT, notify_after INTEGER DEFAULT 0)""",
    "escalations": """(
        id TEXT, rung INTEGER, at INTEGER, agent TEXT NOT NULL, passed INTEGER NOT NULL, note TEXT,
        PRIMARY KEY (id, rung, at)) WITHOUT ROWID""",
    "knocks": """(
        id TEXT, agent TEXT, due INTEGER DEFAULT 0, as_rung INTEGER DEFAULT 0, acked_at TEXT,
        PRIMARY KEY (id, agent)) WITHOUT ROWID""",
    "conversations": """(
        id TEXT PRIMARY KEY, agent TEXT, told TEXT DEFAULT '', blocked_for TEXT DEFAULT '',
        blocks INTEGER DEFAULT 0, compacted INTEGER DEFAULT 0, waiter TEXT, watched_for TEXT,
        seen INTEGER DEFAULT 0)""",
}

_INDEXES = {
    "idx_messages_recipient": "messages (recipient)",
    "idx_messages_sender": "messages (sender)",
    "idx_messages_created": "messages (created)",
    "idx_watch_sessions_agent": "watch_sessions (agent)",
    "unread_mail": "messages (recipient) WHERE read_at IS NULL AND recipient <> '*' AND sender <> recipient",
    "unacked_mail": "messages (recipient) WHERE read_at IS NOT NULL AND acked_at IS NULL",
    "unacked_broadcasts": "broadcast_acks (agent) WHERE read_at IS NOT NULL AND acked_at IS NULL",
    # The reference stores a parent's id in whatever case it was typed.
    "replies": "messages (lower(reply_to)) WHERE reply_to IS NOT NULL",
    "armed_watches": "watch_sessions (agent, julianday(last_seen)) WHERE state = 'armed'",
    "ended_watches": "watch_sessions (agent, julianday(coalesce(released_at, last_seen))) WHERE state <> 'armed'",
    "reports": "agents (coordinator) WHERE coordinator IS NOT NULL",
    "open_by_recipient": "obligations (recipient) WHERE resolved_at IS NULL",
    "open_by_sender": "obligations (sender) WHERE resolved_at IS NULL",
    "open_by_delegate": "obligations (delegate) WHERE resolved_at IS NULL",
}


def _ensure(agent: str) -> str:
    return (
        f"INSERT INTO agents (agent) SELECT {agent} "
        f"WHERE {agent} <> '*' AND NOT EXISTS (SELECT 1 FROM agents WHERE agent = {agent});"
    )


def _count_message(row: str, sign: str) -> str:
    return f"""
        UPDATE totals SET messages = messages {sign} 1, broadcasts = broadcasts {sign} ({row}.recipient = '*');
        UPDATE agents SET messages = messages {sign} 1, active = 1 WHERE agent = {row}.sender;
        UPDATE agents SET messages = messages {sign} 1, unread = unread {sign} ({row}.read_at IS NULL),
            unacked = unacked {sign} ({row}.acked_at IS NULL), active = active OR {row}.read_at IS NOT NULL
        WHERE agent = {row}.recipient AND agent <> {row}.sender;"""


def _count_marks(row: str, read: str, acked: str) -> str:
    """Move an agent's broadcast counts by `read` and `acked`, if this broadcast counts for it."""
    return f"""
        UPDATE agents SET broadcasts_read = broadcasts_read + ({read}),
            broadcasts_acked = broadcasts_acked + ({acked}), active = 1,
            read_up_to = CASE WHEN ({read}) < 0 THEN 0 ELSE read_up_to END
        WHERE agent = {row}.agent
            AND EXISTS (SELECT 1 FROM broadcasts b WHERE b.id = {row}.message_id AND {broadcasts.COUNTS});"""


def _day(created: str) -> str:
    # A time that cannot be read is never old.
    return f"coalesce(julianday({created}), 1e9)"


_TRIGGERS = {
    "message_added": f"""AFTER INSERT ON messages BEGIN
        {_ensure("new.sender")} {_ensure("new.recipient")} {_count_message("new", "+")}
        INSERT INTO broadcasts (id, sender, day) SELECT new.id, new.sender, {_day("new.created")}
        WHERE new.recipient = '*';
        UPDATE agents SET broadcasts_read = broadcasts_read + 1, broadcasts_acked = broadcasts_acked + 1
        WHERE agent = new.sender AND new.recipient = '*';""",
    "message_marked": """AFTER UPDATE OF read_at, acked_at ON messages BEGIN
        UPDATE agents SET unread = unread + (new.read_at IS NULL) - (old.read_at IS NULL),
            unacked = unacked + (new.acked_at IS NULL) - (old.acked_at IS NULL), active = 1
        WHERE agent = new.recipient AND agent <> new.sender;""",
    "message_deleted": f"AFTER DELETE ON messages BEGIN {_count_message('old', '-')}",
    "broadcast_deleted": f"""AFTER DELETE ON messages WHEN old.recipient = '*' BEGIN
        DELETE FROM broadcast_acks WHERE message_id = old.id;
        UPDATE agents SET broadcasts_read = broadcasts_read - 1, broadcasts_acked = broadcasts_acked - 1
        WHERE EXISTS (SELECT 1 FROM broadcasts b WHERE b.id = old.id AND NOT ({broadcasts.COUNTS}));
        DELETE FROM broadcasts WHERE id = old.id;""",
    "broadcast_redated": f"""AFTER UPDATE OF created ON messages WHEN new.recipient = '*' BEGIN
        UPDATE broadcasts SET day = {_day("new.created")} WHERE id = new.id;
        {broadcasts.RECOUNT} WHERE joined_seq >= (SELECT seq FROM broadcasts WHERE id = new.id);""",
    "mark_added": f"""AFTER INSERT ON broadcast_acks BEGIN {_ensure("new.agent")}
        {_count_marks("new", "new.read_at IS NOT NULL", "new.acked_at IS NOT NULL")}""",
    "mark_changed": "AFTER UPDATE ON broadcast_acks BEGIN "
    + _count_marks(
        "new",
        "(old.read_at IS NULL) - (new.read_at IS NULL)",
        "(old.acked_at IS NULL) - (new.acked_at IS NULL)",
    ),
    "mark_deleted": "AFTER DELETE ON broadcast_acks BEGIN "
    + _count_marks("old", "-(old.read_at IS NOT NULL)", "-(old.acked_at IS NOT NULL)"),
    "watch_added": f"""AFTER INSERT ON watch_sessions BEGIN {_ensure("new.agent")}
        UPDATE agents SET active = 1 WHERE agent = new.agent AND NOT active;""",
}


def _summarise(db: Database) -> None:
    """Build the summaries from the shared tables, in one pass over each."""
    db.execute("DELETE FROM totals")
    db.execute(
        f"""INSERT OR IGNORE INTO broadcasts (id, sender, day) SELECT id, sender, {_day("created")}
        FROM messages WHERE recipient = '*' ORDER BY rowid"""
    )
    db.execute("INSERT INTO totals SELECT (SELECT count(*) FROM messages), count(*) FROM broadcasts")
    db.execute("UPDATE agents SET messages = 0, unread = 0, unacked = 0")
    for tally in (
        "SELECT sender, 1, count(*), 0, 0 FROM messages WHERE true GROUP BY sender",
        """SELECT recipient, count(read_at) > 0, count(*), sum(read_at IS NULL), sum(acked_at IS NULL)
        FROM messages NOT INDEXED WHERE recipient NOT IN ('*', sender) GROUP BY recipient""",
        "SELECT DISTINCT agent, 1, 0, 0, 0 FROM broadcast_acks WHERE true",
        "SELECT DISTINCT agent, 1, 0, 0, 0 FROM watch_sessions WHERE true",
    ):
        db.execute(
            f"""INSERT INTO agents (agent, active, messages, unread, unacked) {tally}
            ON CONFLICT (agent) DO UPDATE SET active = active OR excluded.active,
                messages = messages + excluded.messages, unread = unread + excluded.unread,
                unacked = unacked + excluded.unacked"""
        )
    broadcasts.recount_all(db)


def _to_version_1(db: Database) -> None:
    # IF NOT EXISTS throughout: a mailbox restored from a dump has our tables and version 0.
    statements = [f"CREATE TABLE IF NOT EXISTS {name} {body}" for name, body in _TABLES.items()]
    statements += [f"CREATE INDEX IF NOT EXISTS {name} ON {body}" for name, body in _INDEXES.items()]
    statements += [f"CREATE TRIGGER IF NOT EXISTS {name} {body} END" for name, body in _TRIGGERS.items()]
    for statement in statements:
        db.execute(" ".join(statement.split()))  # Every process parses this text again.
    _summarise(db)


_MIGRATIONS = (_to_version_1,)


def _holds_mail(db: Database) -> bool:
    columns = {row["name"] for row in db.execute("PRAGMA table_info(messages)")}
    return columns.issuperset(_MESSAGE_COLUMNS.split())


def refusal(db: Database, version: int) -> MailError:
    if version > VERSION and _holds_mail(db):
        message = (
            f"Mailbox {db.path} has format {version}, from a newer agent-mail; this one knows format "
            f"{VERSION}. Upgrade agent-mail. The file was not touched."
        )
        return MailError("newer_mailbox", message, path=db.path)
    message = (
        f"Mailbox {db.path} is an SQLite file but not a mailbox, and was not touched. "
        "Point AGENT_MAIL_DB at a mailbox or at a new path."
    )
    return MailError("not_a_mailbox", message, path=db.path)


def upgrade(db: Database) -> None:
    """Bring an empty file, or a mailbox of any earlier format, to this one in one transaction."""
    with db.reading():
        is_new = db.value("PRAGMA page_count") == 0
        if db.value("SELECT count(*) FROM sqlite_master") and not _holds_mail(db):
            raise refusal(db, 0)
    if is_new and not mounts.is_shared(db.path):
        db.patiently("PRAGMA journal_mode = WAL")
    with db.writing():
        # Another process may have done it while this one waited for the lock.
        for version in range(db.value("PRAGMA user_version"), VERSION):
            _MIGRATIONS[version](db)
            db.execute(f"PRAGMA user_version = {version + 1}")
