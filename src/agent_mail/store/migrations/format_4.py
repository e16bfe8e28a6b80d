"""Format 3 to format 4. docs/file-format.md explains each table."""

# An agent that has a row at the upgrade counts as known before every stored broadcast.
SCRIPT = """
ALTER TABLE agents ADD COLUMN known_after INTEGER DEFAULT 0;
CREATE TRIGGER agent_added AFTER INSERT ON agents BEGIN
    UPDATE agents SET known_after = (SELECT coalesce(max(seq), 0) FROM broadcasts) WHERE agent = new.agent;
END;
CREATE TABLE ntfy_tokens (digest TEXT PRIMARY KEY, server TEXT NOT NULL) WITHOUT ROWID;
"""
