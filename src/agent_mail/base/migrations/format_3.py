"""Format 2 to format 3. docs/file-format.md explains each table.

Events are derived from what format 2 had kept: questions, tasks, their answers, reports and closings, the moves by
hand that no report has deleted, and who joined and left. An event's time is its key, so those of one microsecond are
spread over the next ones.
"""

SCRIPT = """
CREATE TABLE events (at INTEGER PRIMARY KEY, kind TEXT NOT NULL, agent TEXT NOT NULL, other TEXT, about TEXT,
    subject TEXT, note TEXT, message TEXT, details TEXT);
CREATE TABLE alerts (about TEXT, channel TEXT, sent_at INTEGER, not_before INTEGER DEFAULT 0, failure TEXT,
    secret TEXT, PRIMARY KEY (about, channel)) WITHOUT ROWID;
CREATE TABLE pauses (target TEXT PRIMARY KEY, since INTEGER) WITHOUT ROWID;
CREATE TABLE parts (agent TEXT, id TEXT, seen_to INTEGER NOT NULL, PRIMARY KEY (agent, id)) WITHOUT ROWID;
ALTER TABLE leases ADD COLUMN seen_to INTEGER;
ALTER TABLE leases ADD COLUMN is_reminder INTEGER;
ALTER TABLE extras ADD COLUMN via TEXT;
ALTER TABLE extras ADD COLUMN meant_for TEXT;
ALTER TABLE obligations ADD COLUMN author TEXT;
ALTER TABLE obligations ADD COLUMN via TEXT;
ALTER TABLE obligations ADD COLUMN halted_interval INTEGER;
ALTER TABLE obligations ADD COLUMN needs_resolved TEXT;
ALTER TABLE obligations ADD COLUMN reminders INTEGER DEFAULT 0;
ALTER TABLE obligations ADD COLUMN stall_from INTEGER DEFAULT 0;
ALTER TABLE obligations ADD COLUMN key_names TEXT;
ALTER TABLE agents ADD COLUMN pause_notice TEXT;
ALTER TABLE conversations ADD COLUMN active_at INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN woken INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN background INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN interrupted INTEGER DEFAULT 0;
ALTER TABLE conversations ADD COLUMN failing_since INTEGER;
ALTER TABLE conversations ADD COLUMN failure TEXT;
ALTER TABLE phones ADD COLUMN heard TEXT;
ALTER TABLE phones ADD COLUMN replies TEXT;
ALTER TABLE phones ADD COLUMN last_sent INTEGER DEFAULT 0;
ALTER TABLE phones ADD COLUMN alarm TEXT;
ALTER TABLE phones ADD COLUMN alarm_at INTEGER;
UPDATE conversations SET active_at = seen;
UPDATE obligations SET author = (SELECT sender FROM messages m WHERE m.id = obligations.id);
INSERT INTO alerts (about, channel, sent_at, not_before, failure)
    SELECT id, 'notify', 1000000 + 1000000 * strftime('%s', substr(notified_at, 1, 19)
    || ltrim(substr(notified_at, 20), '.0123456789')), notify_after, notify_failure FROM obligations
    WHERE resolved_at IS NULL AND (notified_at IS NOT NULL OR notify_after);
INSERT INTO alerts (about, channel, sent_at, secret) SELECT id, person, pushed_at, secret FROM obligations, phones
    WHERE resolved_at IS NULL AND pushed_at IS NOT NULL;
CREATE TEMP TABLE past (time TEXT, at INTEGER, kind TEXT, agent TEXT, other TEXT, about TEXT, subject TEXT,
    note TEXT, message TEXT, details TEXT);
INSERT INTO past (time, kind, agent, subject) SELECT joined_at, 'joined', agent, NULL FROM agents
    WHERE joined_at IS NOT NULL AND NOT forgotten;
INSERT INTO past (time, kind, agent, other, about, subject, message)
    SELECT o.created, CASE WHEN state IS NULL THEN 'asked' ELSE 'assigned' END, coalesce(author, o.sender),
    coalesce(m.recipient, o.recipient), o.id, o.subject, o.id FROM obligations o LEFT JOIN messages m ON m.id = o.id;
INSERT INTO past (time, kind, agent, other, about, subject, note, message)
    SELECT m.created, 'answered', m.sender, m.recipient, o.id, o.subject, nullif(substr(m.body, 1, 200), ''), m.id
    FROM obligations o CROSS JOIN messages m INDEXED BY replies ON lower(m.reply_to) = +o.id AND m.reply_to IS NOT NULL
    WHERE state IS NULL AND m.sender <> o.sender AND m.id NOT IN (SELECT id FROM obligations)
    AND NOT EXISTS (SELECT 1 FROM extras x WHERE x.id = m.id AND coalesce(role, about, retracted_at) IS NOT NULL);
INSERT INTO past (time, kind, agent, other, about, subject, note, message, details)
    SELECT m.created, 'reported', m.sender, m.recipient, o.id, o.subject, nullif(substr(m.body, 1, 200), ''), m.id,
    '{"state": "' || detail || '"}' FROM extras x CROSS JOIN messages m ON m.id = x.id
    CROSS JOIN obligations o ON o.id = x.about WHERE role = 'report' AND m.reply_to = o.id;
INSERT INTO past (time, kind, agent, other, about, subject, message)
    SELECT m.created, CASE m.recipient WHEN (SELECT recipient FROM messages p WHERE p.rowid < m.rowid AND p.id IN
    (SELECT o.id UNION SELECT id FROM extras WHERE about = o.id AND role IS NULL) ORDER BY p.rowid DESC LIMIT 1)
    THEN 'reopened' ELSE 'moved' END, m.sender, m.recipient, o.id, o.subject, m.id
    FROM extras x CROSS JOIN messages m ON m.id = x.id CROSS JOIN obligations o ON o.id = x.about
    WHERE role IS NULL AND x.first IS NULL AND m.reply_to = o.id;
INSERT INTO past (at, kind, agent, about, subject, note)
    SELECT e.at, 'escalated', agent, id, subject, e.note FROM escalations e CROSS JOIN obligations USING (id);
INSERT INTO past (time, kind, agent, other, about, subject, note)
    SELECT resolved_at, CASE WHEN retracted THEN 'retracted' ELSE 'resolved' END, coalesce(resolved_by, sender),
    CASE WHEN state IS NULL THEN recipient ELSE assignee END, id, subject, note FROM obligations
    WHERE resolved_at IS NOT NULL;
INSERT INTO past (time, kind, agent, other) SELECT left_at, 'left', agent, successor FROM agents
    WHERE left_at IS NOT NULL AND NOT forgotten;
UPDATE past SET at = 1000000 * strftime('%s', substr(time, 1, 19) || ltrim(substr(time, 20), '.0123456789'))
    + CASE WHEN substr(time, 20, 1) = '.' THEN CAST(substr(time, 21, 6) AS INTEGER) ELSE 0 END WHERE at IS NULL;
INSERT INTO events SELECT place + max(at - place) OVER (ORDER BY place), kind, agent, other, about, subject, note,
    message, details FROM (SELECT *, row_number() OVER (ORDER BY at, rowid) AS place FROM past WHERE at IS NOT NULL);
DROP TABLE past;
CREATE INDEX events_by_agent ON events (agent);
CREATE INDEX events_by_other ON events (other) WHERE other IS NOT NULL;
CREATE INDEX events_by_subject ON events (about) WHERE about IS NOT NULL;
"""
