"""Format 3 to format 4. docs/file-format.md explains each table."""

# An agent that has a row at the upgrade counts as known before every stored broadcast.
# SQLite 3.25 cannot drop a column, so a table that loses one is made anew.
SCRIPT = """
ALTER TABLE agents ADD COLUMN known_after INTEGER DEFAULT 0;
CREATE TRIGGER agent_added AFTER INSERT ON agents BEGIN
    UPDATE agents SET known_after = (SELECT coalesce(max(seq), 0) FROM broadcasts) WHERE agent = new.agent;
END;
CREATE TABLE ntfy_tokens (digest TEXT PRIMARY KEY, server TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE old_conversations AS SELECT
    id, agent, holds, made, wanted, process, worktree, started,
    activity, active_at, seen, woken, background, subagents, interrupted,
    failure, failing_since, failures, retry_at, told, blocks, compacted, waiter, watched_for
FROM conversations ORDER BY rowid;
DROP TABLE conversations;
CREATE TABLE conversations (
    id TEXT PRIMARY KEY, agent TEXT, holds INTEGER DEFAULT 0, made INTEGER DEFAULT 0, wanted TEXT,
    process TEXT, worktree TEXT, started INTEGER DEFAULT 0,
    activity TEXT, active_at INTEGER DEFAULT 0, seen INTEGER DEFAULT 0, woken INTEGER DEFAULT 0,
    background INTEGER DEFAULT 0, subagents INTEGER DEFAULT 0, interrupted INTEGER DEFAULT 0,
    failure TEXT, failing_since INTEGER, failures INTEGER DEFAULT 0, retry_at INTEGER DEFAULT 0,
    told TEXT DEFAULT '', blocks INTEGER DEFAULT 0, compacted INTEGER DEFAULT 0, waiter TEXT, watched_for TEXT
);
INSERT INTO conversations SELECT * FROM old_conversations;
DROP TABLE old_conversations;
CREATE INDEX holders ON conversations (agent) WHERE holds;
"""
