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
CREATE TABLE members (
    agent TEXT PRIMARY KEY, run TEXT NOT NULL, conversation TEXT NOT NULL, harness TEXT, purse TEXT, own_cap REAL,
    log TEXT NOT NULL, state TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER, checks TEXT,
    takes_pool INTEGER DEFAULT 1
);
CREATE TABLE turns (
    id TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, run TEXT DEFAULT '', conversation TEXT DEFAULT '', harness TEXT,
    began INTEGER NOT NULL, seen INTEGER, job TEXT DEFAULT '', alone TEXT, hops INTEGER DEFAULT 0, hops_since INTEGER,
    purse TEXT, cap REAL, place TEXT DEFAULT '', mail TEXT DEFAULT '', after_message INTEGER DEFAULT 0,
    process TEXT, prompted TEXT, good_results INTEGER DEFAULT 0, tokens INTEGER, cost REAL,
    is_notional INTEGER DEFAULT 0, stop TEXT, stop_at INTEGER, ended INTEGER, outcome TEXT, status INTEGER,
    failure TEXT, task TEXT DEFAULT '', history TEXT DEFAULT '', cause TEXT DEFAULT '', steps TEXT DEFAULT ''
);
CREATE INDEX turns_by_agent ON turns (agent);
CREATE INDEX turns_by_time ON turns (agent, began);
CREATE INDEX turns_by_purse ON turns (purse, ended, is_notional, cost) WHERE purse IS NOT NULL;
CREATE INDEX open_turns ON turns (run) WHERE ended IS NULL;
INSERT INTO turns (id, agent, began, seen, ended, good_results)
    SELECT at, agent, at, at, at, 1 FROM events WHERE kind = 'turn'
    AND at > (SELECT max(at) FROM events) - 3600000000 ORDER BY at;
CREATE TABLE tries (
    agent TEXT, message TEXT, count INTEGER NOT NULL, failures INTEGER NOT NULL, since INTEGER,
    failed_at INTEGER NOT NULL, known_in TEXT, PRIMARY KEY (agent, message)
) WITHOUT ROWID;
CREATE TABLE histories (
    agent TEXT, job TEXT, place TEXT, facts TEXT NOT NULL, used INTEGER DEFAULT 0, PRIMARY KEY (agent, job, place)
) WITHOUT ROWID;
CREATE TABLE accounts (
    run TEXT, harness TEXT, since INTEGER, until INTEGER, failures INTEGER, has_reset INTEGER,
    PRIMARY KEY (run, harness)
) WITHOUT ROWID;
CREATE TABLE grants (purse TEXT, source TEXT, at INTEGER, amount REAL, PRIMARY KEY (purse, source)) WITHOUT ROWID;
CREATE TABLE old_obligations AS SELECT
    id, sender, recipient, subject, blocks, default_action, delegate, created, asked, interval, resolved_by,
    resolved_at, note, choices, state, assignee, due, blocked_on, needs, paths, repository, retracted, was_pool,
    rebased, author, via, halted_interval, needs_resolved, reminders, stall_from, key_names
FROM obligations ORDER BY rowid;
DROP TABLE obligations;
CREATE TABLE obligations (
    id TEXT PRIMARY KEY, sender TEXT NOT NULL, recipient TEXT NOT NULL, subject TEXT NOT NULL, blocks TEXT NOT NULL,
    default_action TEXT, delegate TEXT, created TEXT NOT NULL, asked INTEGER NOT NULL, interval INTEGER NOT NULL,
    resolved_by TEXT, resolved_at TEXT, note TEXT, choices TEXT, state TEXT, assignee TEXT NOT NULL DEFAULT '',
    due INTEGER, blocked_on TEXT, needs TEXT, paths TEXT, repository TEXT, retracted INTEGER DEFAULT 0,
    was_pool INTEGER DEFAULT 0, rebased INTEGER, author TEXT, via TEXT, halted_interval INTEGER, needs_resolved TEXT,
    reminders INTEGER DEFAULT 0, stall_from INTEGER DEFAULT 0, key_names TEXT
);
INSERT INTO obligations SELECT * FROM old_obligations;
DROP TABLE old_obligations;
CREATE INDEX open_by_recipient ON obligations (recipient) WHERE resolved_at IS NULL;
CREATE INDEX open_by_sender ON obligations (sender) WHERE resolved_at IS NULL;
CREATE INDEX open_by_delegate ON obligations (delegate) WHERE resolved_at IS NULL;
CREATE INDEX open_by_time ON obligations (asked) WHERE resolved_at IS NULL;
CREATE INDEX open_tasks ON obligations (assignee) WHERE resolved_at IS NULL AND state IS NOT NULL;
ALTER TABLE obligations ADD COLUMN job TEXT;
ALTER TABLE obligations ADD COLUMN refusals INTEGER DEFAULT 0;
ALTER TABLE obligations ADD COLUMN result TEXT;
ALTER TABLE obligations ADD COLUMN has_landed INTEGER DEFAULT 0;
ALTER TABLE obligations ADD COLUMN turns INTEGER DEFAULT 0;
ALTER TABLE obligations ADD COLUMN tokens INTEGER DEFAULT 0;
ALTER TABLE obligations ADD COLUMN cost REAL DEFAULT 0;
CREATE INDEX parts_of_jobs ON obligations (job) WHERE job IS NOT NULL;
ALTER TABLE extras ADD COLUMN task TEXT;
CREATE TABLE branches (job TEXT PRIMARY KEY, name TEXT NOT NULL, repository TEXT NOT NULL, failure TEXT) WITHOUT ROWID;
CREATE TABLE results (id TEXT PRIMARY KEY, result TEXT NOT NULL, patch TEXT, is_cut INTEGER DEFAULT 0);
CREATE TABLE run_questions (
    agent TEXT, cause TEXT, id TEXT NOT NULL, asked_at INTEGER NOT NULL, about TEXT NOT NULL, amount REAL NOT NULL,
    is_settled INTEGER NOT NULL, PRIMARY KEY (agent, cause)
) WITHOUT ROWID;
"""
