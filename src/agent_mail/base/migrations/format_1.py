"""Format 0 to format 1, as release 0.6.0 did it. Frozen: nothing here may change."""

# IF NOT EXISTS throughout: a mailbox restored from a dump has our tables and version 0.
SCRIPT = """
CREATE TABLE IF NOT EXISTS messages ( id TEXT PRIMARY KEY, sender TEXT NOT NULL, recipient TEXT NOT NULL, subject
    TEXT NOT NULL, body TEXT NOT NULL DEFAULT '', refs TEXT, reply_to TEXT, type TEXT NOT NULL DEFAULT 'direct',
    ttl_hours INTEGER NOT NULL DEFAULT 24, created TEXT NOT NULL, read_at TEXT, acked_at TEXT);
CREATE TABLE IF NOT EXISTS broadcast_acks ( message_id TEXT NOT NULL, agent TEXT NOT NULL, read_at TEXT, acked_at
    TEXT, PRIMARY KEY (message_id, agent));
CREATE TABLE IF NOT EXISTS watch_sessions ( id TEXT PRIMARY KEY, agent TEXT NOT NULL, started_at TEXT NOT NULL,
    last_seen TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'armed', released_at TEXT, released_reason TEXT);
CREATE TABLE IF NOT EXISTS totals (messages INTEGER NOT NULL, broadcasts INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS agents ( agent TEXT PRIMARY KEY, active INTEGER DEFAULT 0, messages INTEGER DEFAULT 0,
    unread INTEGER DEFAULT 0, unacked INTEGER DEFAULT 0, broadcasts_read INTEGER DEFAULT 0, broadcasts_acked INTEGER
    DEFAULT 0, read_up_to INTEGER DEFAULT 0, joined_at TEXT, joined_seq INTEGER DEFAULT 0, old_before REAL DEFAULT
    0, coordinator TEXT, outlived TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS broadcasts ( seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, sender TEXT NOT NULL,
    day REAL NOT NULL);
CREATE TABLE IF NOT EXISTS leases ( agent TEXT, item TEXT, holder TEXT NOT NULL, until INTEGER NOT NULL, PRIMARY KEY
    (agent, item)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS send_keys ( sender TEXT, key TEXT, message_id TEXT NOT NULL, digest TEXT NOT NULL,
    receipt TEXT NOT NULL, repeated INTEGER DEFAULT 0, PRIMARY KEY (sender, key));
CREATE TABLE IF NOT EXISTS obligations ( id TEXT PRIMARY KEY, sender TEXT NOT NULL, recipient TEXT NOT NULL, subject
    TEXT NOT NULL, blocks TEXT NOT NULL, default_action TEXT, delegate TEXT, created TEXT NOT NULL, asked INTEGER
    NOT NULL, interval INTEGER NOT NULL, resolved_by TEXT, resolved_at TEXT, note TEXT, notified_at TEXT,
    notify_after INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS escalations ( id TEXT, rung INTEGER, at INTEGER, agent TEXT NOT NULL, passed INTEGER NOT
    NULL, note TEXT, PRIMARY KEY (id, rung, at)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS knocks ( id TEXT, agent TEXT, due INTEGER DEFAULT 0, as_rung INTEGER DEFAULT 0, acked_at
    TEXT, PRIMARY KEY (id, agent)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS conversations ( id TEXT PRIMARY KEY, agent TEXT, told TEXT DEFAULT '', blocked_for TEXT
    DEFAULT '', blocks INTEGER DEFAULT 0, compacted INTEGER DEFAULT 0, waiter TEXT, watched_for TEXT, seen INTEGER
    DEFAULT 0);
CREATE INDEX IF NOT EXISTS idx_messages_recipient ON messages (recipient);
CREATE INDEX IF NOT EXISTS idx_messages_sender ON messages (sender);
CREATE INDEX IF NOT EXISTS idx_messages_created ON messages (created);
CREATE INDEX IF NOT EXISTS idx_watch_sessions_agent ON watch_sessions (agent);
CREATE INDEX IF NOT EXISTS unread_mail ON messages (recipient) WHERE read_at IS NULL AND recipient <> '*' AND sender
    <> recipient;
CREATE INDEX IF NOT EXISTS unacked_mail ON messages (recipient) WHERE read_at IS NOT NULL AND acked_at IS NULL;
CREATE INDEX IF NOT EXISTS unacked_broadcasts ON broadcast_acks (agent) WHERE read_at IS NOT NULL AND acked_at IS
    NULL;
CREATE INDEX IF NOT EXISTS replies ON messages (lower(reply_to)) WHERE reply_to IS NOT NULL;
CREATE INDEX IF NOT EXISTS armed_watches ON watch_sessions (agent, julianday(last_seen)) WHERE state = 'armed';
CREATE INDEX IF NOT EXISTS ended_watches ON watch_sessions (agent, julianday(coalesce(released_at, last_seen)))
    WHERE state <> 'armed';
CREATE INDEX IF NOT EXISTS reports ON agents (coordinator) WHERE coordinator IS NOT NULL;
CREATE INDEX IF NOT EXISTS open_by_recipient ON obligations (recipient) WHERE resolved_at IS NULL;
CREATE INDEX IF NOT EXISTS open_by_sender ON obligations (sender) WHERE resolved_at IS NULL;
CREATE INDEX IF NOT EXISTS open_by_delegate ON obligations (delegate) WHERE resolved_at IS NULL;
CREATE TRIGGER IF NOT EXISTS message_added AFTER INSERT ON messages BEGIN INSERT INTO agents (agent) SELECT
    new.sender WHERE new.sender <> '*' AND NOT EXISTS (SELECT 1 FROM agents WHERE agent = new.sender); INSERT INTO
    agents (agent) SELECT new.recipient WHERE new.recipient <> '*' AND NOT EXISTS (SELECT 1 FROM agents WHERE agent
    = new.recipient); UPDATE totals SET messages = messages + 1, broadcasts = broadcasts + (new.recipient = '*');
    UPDATE agents SET messages = messages + 1, active = 1 WHERE agent = new.sender; UPDATE agents SET messages =
    messages + 1, unread = unread + (new.read_at IS NULL), unacked = unacked + (new.acked_at IS NULL), active =
    active OR new.read_at IS NOT NULL WHERE agent = new.recipient AND agent <> new.sender; INSERT INTO broadcasts
    (id, sender, day) SELECT new.id, new.sender, coalesce(julianday(new.created), 1e9) WHERE new.recipient = '*';
    UPDATE agents SET broadcasts_read = broadcasts_read + 1, broadcasts_acked = broadcasts_acked + 1 WHERE agent =
    new.sender AND new.recipient = '*'; END;
CREATE TRIGGER IF NOT EXISTS message_marked AFTER UPDATE OF read_at, acked_at ON messages BEGIN UPDATE agents SET
    unread = unread + (new.read_at IS NULL) - (old.read_at IS NULL), unacked = unacked + (new.acked_at IS NULL) -
    (old.acked_at IS NULL), active = 1 WHERE agent = new.recipient AND agent <> new.sender; END;
CREATE TRIGGER IF NOT EXISTS message_deleted AFTER DELETE ON messages BEGIN UPDATE totals SET messages = messages -
    1, broadcasts = broadcasts - (old.recipient = '*'); UPDATE agents SET messages = messages - 1, active = 1 WHERE
    agent = old.sender; UPDATE agents SET messages = messages - 1, unread = unread - (old.read_at IS NULL), unacked
    = unacked - (old.acked_at IS NULL), active = active OR old.read_at IS NOT NULL WHERE agent = old.recipient AND
    agent <> old.sender; END;
CREATE TRIGGER IF NOT EXISTS broadcast_deleted AFTER DELETE ON messages WHEN old.recipient = '*' BEGIN DELETE FROM
    broadcast_acks WHERE message_id = old.id; UPDATE agents SET broadcasts_read = broadcasts_read - 1,
    broadcasts_acked = broadcasts_acked - 1 WHERE EXISTS (SELECT 1 FROM broadcasts b WHERE b.id = old.id AND NOT
    (b.sender <> agents.agent AND (b.seq > agents.joined_seq OR b.day >= agents.old_before))); DELETE FROM
    broadcasts WHERE id = old.id; END;
CREATE TRIGGER IF NOT EXISTS broadcast_redated AFTER UPDATE OF created ON messages WHEN new.recipient = '*' BEGIN
    UPDATE broadcasts SET day = coalesce(julianday(new.created), 1e9) WHERE id = new.id; UPDATE agents SET
    read_up_to = 0, broadcasts_read = (SELECT count(*) FROM broadcasts b WHERE NOT (b.sender <> agents.agent AND
    (b.seq > agents.joined_seq OR b.day >= agents.old_before)) OR EXISTS (SELECT 1 FROM broadcast_acks k WHERE
    k.message_id = b.id AND k.agent = agents.agent AND k.read_at IS NOT NULL)), broadcasts_acked = (SELECT count(*)
    FROM broadcasts b WHERE NOT (b.sender <> agents.agent AND (b.seq > agents.joined_seq OR b.day >=
    agents.old_before)) OR EXISTS (SELECT 1 FROM broadcast_acks k WHERE k.message_id = b.id AND k.agent =
    agents.agent AND k.acked_at IS NOT NULL)) WHERE joined_seq >= (SELECT seq FROM broadcasts WHERE id = new.id);
    END;
CREATE TRIGGER IF NOT EXISTS mark_added AFTER INSERT ON broadcast_acks BEGIN INSERT INTO agents (agent) SELECT
    new.agent WHERE new.agent <> '*' AND NOT EXISTS (SELECT 1 FROM agents WHERE agent = new.agent); UPDATE agents
    SET broadcasts_read = broadcasts_read + (new.read_at IS NOT NULL), broadcasts_acked = broadcasts_acked +
    (new.acked_at IS NOT NULL), active = 1, read_up_to = CASE WHEN (new.read_at IS NOT NULL) < 0 THEN 0 ELSE
    read_up_to END WHERE agent = new.agent AND EXISTS (SELECT 1 FROM broadcasts b WHERE b.id = new.message_id AND
    b.sender <> agents.agent AND (b.seq > agents.joined_seq OR b.day >= agents.old_before)); END;
CREATE TRIGGER IF NOT EXISTS mark_changed AFTER UPDATE ON broadcast_acks BEGIN UPDATE agents SET broadcasts_read =
    broadcasts_read + ((old.read_at IS NULL) - (new.read_at IS NULL)), broadcasts_acked = broadcasts_acked +
    ((old.acked_at IS NULL) - (new.acked_at IS NULL)), active = 1, read_up_to = CASE WHEN ((old.read_at IS NULL) -
    (new.read_at IS NULL)) < 0 THEN 0 ELSE read_up_to END WHERE agent = new.agent AND EXISTS (SELECT 1 FROM
    broadcasts b WHERE b.id = new.message_id AND b.sender <> agents.agent AND (b.seq > agents.joined_seq OR b.day >=
    agents.old_before)); END;
CREATE TRIGGER IF NOT EXISTS mark_deleted AFTER DELETE ON broadcast_acks BEGIN UPDATE agents SET broadcasts_read =
    broadcasts_read + (-(old.read_at IS NOT NULL)), broadcasts_acked = broadcasts_acked + (-(old.acked_at IS NOT
    NULL)), active = 1, read_up_to = CASE WHEN (-(old.read_at IS NOT NULL)) < 0 THEN 0 ELSE read_up_to END WHERE
    agent = old.agent AND EXISTS (SELECT 1 FROM broadcasts b WHERE b.id = old.message_id AND b.sender <>
    agents.agent AND (b.seq > agents.joined_seq OR b.day >= agents.old_before)); END;
CREATE TRIGGER IF NOT EXISTS watch_added AFTER INSERT ON watch_sessions BEGIN INSERT INTO agents (agent) SELECT
    new.agent WHERE new.agent <> '*' AND NOT EXISTS (SELECT 1 FROM agents WHERE agent = new.agent); UPDATE agents
    SET active = 1 WHERE agent = new.agent AND NOT active; END;
INSERT OR IGNORE INTO broadcasts (id, sender, day) SELECT id, sender, coalesce(julianday(created), 1e9)
    FROM messages WHERE recipient = '*' ORDER BY rowid;
"""
