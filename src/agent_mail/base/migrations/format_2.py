"""Format 1 to format 2. Frozen with release 0.7.0: nothing here may change. docs/file-format.md explains each table.

Other programs write to the shared tables, so triggers keep the counts. They avoid conflict clauses, which
the firing statement's own would override. What they cannot follow cheaply sets `totals.suspect`, and the
next call counts again. Times become whole seconds with the fraction cut off as text, because releases of
SQLite round fractions differently. Dropping format 1's two indexes heals the damage which that did.
"""

SCRIPT = """
DROP INDEX IF EXISTS armed_watches;
DROP INDEX IF EXISTS ended_watches;
DROP TRIGGER IF EXISTS message_added;
DROP TRIGGER IF EXISTS message_marked;
DROP TRIGGER IF EXISTS message_deleted;
DROP TRIGGER IF EXISTS broadcast_deleted;
DROP TRIGGER IF EXISTS broadcast_redated;
DROP TRIGGER IF EXISTS mark_added;
DROP TRIGGER IF EXISTS mark_changed;
DROP TRIGGER IF EXISTS mark_deleted;
DROP TRIGGER IF EXISTS watch_added;
ALTER TABLE broadcasts RENAME COLUMN day TO second;
UPDATE agents SET old_before = CAST((old_before - 2440587.5) * 86400 AS INTEGER) WHERE old_before > 0;
ALTER TABLE totals ADD COLUMN suspect INTEGER DEFAULT 0;
ALTER TABLE agents ADD COLUMN was_read INTEGER DEFAULT 0;
ALTER TABLE agents ADD COLUMN was_acked INTEGER DEFAULT 0;
ALTER TABLE agents ADD COLUMN last_ended TEXT;
ALTER TABLE agents ADD COLUMN seen INTEGER DEFAULT 0;
ALTER TABLE agents ADD COLUMN survived INTEGER DEFAULT 0;
ALTER TABLE agents ADD COLUMN receives INTEGER DEFAULT 0;
ALTER TABLE agents ADD COLUMN note TEXT;
ALTER TABLE agents ADD COLUMN left_at TEXT;
ALTER TABLE agents ADD COLUMN successor TEXT;
ALTER TABLE agents ADD COLUMN forgotten INTEGER DEFAULT 0;
ALTER TABLE leases ADD COLUMN due INTEGER;
ALTER TABLE leases ADD COLUMN as_rung INTEGER;
ALTER TABLE leases ADD COLUMN ack INTEGER;
ALTER TABLE leases ADD COLUMN via TEXT;
ALTER TABLE obligations ADD COLUMN choices TEXT;
ALTER TABLE obligations ADD COLUMN state TEXT;
ALTER TABLE obligations ADD COLUMN assignee TEXT NOT NULL DEFAULT '';
ALTER TABLE obligations ADD COLUMN due INTEGER;
ALTER TABLE obligations ADD COLUMN blocked_on TEXT;
ALTER TABLE obligations ADD COLUMN needs TEXT;
ALTER TABLE obligations ADD COLUMN paths TEXT;
ALTER TABLE obligations ADD COLUMN repository TEXT;
ALTER TABLE obligations ADD COLUMN retracted INTEGER DEFAULT 0;
ALTER TABLE obligations ADD COLUMN was_pool INTEGER DEFAULT 0;
ALTER TABLE obligations ADD COLUMN rebased INTEGER;
ALTER TABLE obligations ADD COLUMN notify_failure TEXT;
ALTER TABLE obligations ADD COLUMN pushed_at INTEGER;
ALTER TABLE obligations ADD COLUMN secret TEXT;
ALTER TABLE conversations ADD COLUMN holds INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN made INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN wanted TEXT;
ALTER TABLE conversations ADD COLUMN activity TEXT;
ALTER TABLE conversations ADD COLUMN process TEXT;
ALTER TABLE conversations ADD COLUMN worktree TEXT;
ALTER TABLE conversations ADD COLUMN started INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN failures INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN retry_at INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN subagents INTEGER DEFAULT 0;
CREATE TABLE extras (id TEXT PRIMARY KEY, first TEXT, about TEXT, role TEXT, detail TEXT, quiet INTEGER, cc TEXT,
    hold_until INTEGER, withheld INTEGER, retracted_at TEXT, note TEXT, replaces TEXT) WITHOUT ROWID;
CREATE TABLE pulses (id TEXT PRIMARY KEY, uptime INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE worktrees (path TEXT PRIMARY KEY, repository TEXT NOT NULL, agent TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE phones (person TEXT PRIMARY KEY, url TEXT NOT NULL, typed INTEGER NOT NULL, cursor TEXT, courier TEXT,
    claimed_until INTEGER DEFAULT 0, last_push INTEGER DEFAULT 0, failure TEXT) WITHOUT ROWID;
CREATE INDEX armed_watches ON watch_sessions (agent) WHERE state = 'armed';
CREATE INDEX unread_from_people ON messages (recipient)
    WHERE read_at IS NULL AND sender > 'human:' AND sender < 'human;';
CREATE INDEX broadcasts_from_people ON broadcasts (seq) WHERE sender > 'human:' AND sender < 'human;';
CREATE INDEX copies ON extras (first) WHERE first IS NOT NULL;
CREATE INDEX deliveries ON extras (about) WHERE about IS NOT NULL;
CREATE INDEX cooling ON extras (hold_until) WHERE hold_until IS NOT NULL;
CREATE INDEX open_by_time ON obligations (asked) WHERE resolved_at IS NULL;
CREATE INDEX open_tasks ON obligations (assignee) WHERE resolved_at IS NULL AND state IS NOT NULL;
CREATE INDEX knocks_by_agent ON knocks (agent, due);
CREATE INDEX holders ON conversations (agent) WHERE holds;
CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
    INSERT INTO agents (agent) SELECT new.sender WHERE new.sender <> '*' AND NOT EXISTS (SELECT 1 FROM agents WHERE
        agent = new.sender);
    INSERT INTO agents (agent) SELECT new.recipient WHERE new.recipient <> '*' AND NOT EXISTS (SELECT 1 FROM agents
        WHERE agent = new.recipient);
    UPDATE totals SET messages = messages + 1, broadcasts = broadcasts + (new.recipient = '*');
    UPDATE agents SET messages = messages + 1, active = 1, broadcasts_read = broadcasts_read + (new.recipient = '*'),
        broadcasts_acked = broadcasts_acked + (new.recipient = '*') WHERE agent = new.sender;
    UPDATE agents SET messages = messages + 1, unread = unread + (new.read_at IS NULL), unacked = unacked +
        (new.acked_at IS NULL), active = active OR new.read_at IS NOT NULL WHERE agent = new.recipient AND agent <>
        new.sender;
    INSERT INTO broadcasts (id, sender, second) SELECT new.id, new.sender, coalesce(CAST(strftime('%s',
        substr(new.created, 1, 19) || ltrim(substr(new.created, 20), '.0123456789')) AS INTEGER), 1 << 40) WHERE
        new.recipient = '*';
END;
CREATE TRIGGER message_replaced BEFORE INSERT ON messages WHEN EXISTS (SELECT 1 FROM messages WHERE id = new.id) BEGIN
    UPDATE totals SET suspect = 1;
END;
CREATE TRIGGER message_marked AFTER UPDATE OF read_at, acked_at ON messages WHEN new.recipient = old.recipient BEGIN
    UPDATE agents SET unread = unread + (new.read_at IS NULL) - (old.read_at IS NULL), unacked = unacked +
        (new.acked_at IS NULL) - (old.acked_at IS NULL), active = 1 WHERE agent = new.recipient AND agent <>
        new.sender;
END;
CREATE TRIGGER message_moved AFTER UPDATE OF recipient ON messages WHEN new.recipient <> old.recipient BEGIN
    INSERT INTO agents (agent) SELECT new.recipient WHERE new.recipient <> '*' AND NOT EXISTS (SELECT 1 FROM agents
        WHERE agent = new.recipient);
    UPDATE agents SET messages = messages - 1, unread = unread - (old.read_at IS NULL), unacked = unacked -
        (old.acked_at IS NULL) WHERE agent = old.recipient AND agent <> old.sender;
    UPDATE agents SET messages = messages + 1, unread = unread + (new.read_at IS NULL), unacked = unacked +
        (new.acked_at IS NULL), active = active OR new.read_at IS NOT NULL WHERE agent = new.recipient AND agent <>
        new.sender;
END;
CREATE TRIGGER message_rewritten AFTER UPDATE OF id, sender, recipient, created ON messages WHEN new.sender <>
    old.sender OR '*' IN (new.recipient, old.recipient) BEGIN
    UPDATE totals SET suspect = 1;
END;
CREATE TRIGGER message_deleted AFTER DELETE ON messages BEGIN
    UPDATE totals SET messages = messages - 1;
    UPDATE agents SET messages = messages - 1 WHERE agent = old.sender;
    UPDATE agents SET messages = messages - 1, unread = unread - (old.read_at IS NULL), unacked = unacked -
        (old.acked_at IS NULL) WHERE agent = old.recipient AND agent <> old.sender;
    DELETE FROM broadcasts WHERE id = old.id AND old.recipient = '*';
    DELETE FROM broadcast_acks WHERE message_id = old.id AND old.recipient = '*';
END;
CREATE TRIGGER broadcast_dropped AFTER DELETE ON broadcasts BEGIN
    UPDATE totals SET broadcasts = broadcasts - 1;
    UPDATE agents SET broadcasts_read = broadcasts_read - ((old.sender = agent OR (old.seq <= joined_seq AND
        old.second < old_before)) OR EXISTS (SELECT 1 FROM broadcast_acks WHERE message_id = old.id AND agent =
        agents.agent AND read_at IS NOT NULL)), broadcasts_acked = broadcasts_acked - ((old.sender = agent OR (old.seq
        <= joined_seq AND old.second < old_before)) OR EXISTS (SELECT 1 FROM broadcast_acks WHERE message_id = old.id
        AND agent = agents.agent AND acked_at IS NOT NULL));
END;
CREATE TRIGGER mark_coming BEFORE INSERT ON broadcast_acks BEGIN
    INSERT INTO agents (agent) SELECT new.agent WHERE new.agent <> '*' AND NOT EXISTS (SELECT 1 FROM agents WHERE
        agent = new.agent);
    UPDATE agents SET (was_read, was_acked) = (SELECT count(read_at), count(acked_at) FROM broadcast_acks WHERE
        message_id = new.message_id AND agent = new.agent) WHERE agent = new.agent;
END;
CREATE TRIGGER mark_added AFTER INSERT ON broadcast_acks BEGIN
    UPDATE agents SET broadcasts_read = broadcasts_read + (new.read_at IS NOT NULL) - was_read, broadcasts_acked =
        broadcasts_acked + (new.acked_at IS NOT NULL) - was_acked, active = 1, read_up_to = read_up_to * ((new.read_at
        IS NOT NULL) - was_read >= 0) WHERE agent = new.agent AND EXISTS (SELECT 1 FROM broadcasts b WHERE b.id =
        new.message_id AND b.sender <> agents.agent AND (b.seq > agents.joined_seq OR b.second >= agents.old_before));
END;
CREATE TRIGGER mark_changed AFTER UPDATE ON broadcast_acks BEGIN
    UPDATE agents SET broadcasts_read = broadcasts_read + (old.read_at IS NULL) - (new.read_at IS NULL),
        broadcasts_acked = broadcasts_acked + (old.acked_at IS NULL) - (new.acked_at IS NULL), active = 1, read_up_to
        = read_up_to * ((old.read_at IS NULL) - (new.read_at IS NULL) >= 0) WHERE agent = new.agent AND EXISTS (SELECT
        1 FROM broadcasts b WHERE b.id = new.message_id AND b.sender <> agents.agent AND (b.seq > agents.joined_seq OR
        b.second >= agents.old_before));
END;
CREATE TRIGGER mark_deleted AFTER DELETE ON broadcast_acks BEGIN
    UPDATE agents SET broadcasts_read = broadcasts_read + -(old.read_at IS NOT NULL), broadcasts_acked =
        broadcasts_acked + -(old.acked_at IS NOT NULL), active = 1, read_up_to = read_up_to * (-(old.read_at IS NOT
        NULL) >= 0) WHERE agent = old.agent AND EXISTS (SELECT 1 FROM broadcasts b WHERE b.id = old.message_id AND
        b.sender <> agents.agent AND (b.seq > agents.joined_seq OR b.second >= agents.old_before));
END;
CREATE TRIGGER watch_added AFTER INSERT ON watch_sessions BEGIN
    INSERT INTO agents (agent) SELECT new.agent WHERE new.agent <> '*' AND NOT EXISTS (SELECT 1 FROM agents WHERE
        agent = new.agent);
    UPDATE agents SET active = 1, last_ended = CASE new.state WHEN 'armed' THEN last_ended ELSE new.id END WHERE agent
        = new.agent;
END;
CREATE TRIGGER watch_ended AFTER UPDATE OF state ON watch_sessions WHEN new.state <> 'armed' BEGIN
    UPDATE agents SET last_ended = new.id WHERE agent = new.agent;
END;
"""
