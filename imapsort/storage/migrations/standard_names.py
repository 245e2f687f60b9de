"""Rename the last tables and columns of format 1."""

SCRIPT = """
ALTER TABLE extracts RENAME TO parsed_messages;
ALTER TABLE messages RENAME COLUMN untaught TO is_untrained;
ALTER TABLE model RENAME COLUMN edition TO revision;
DROP INDEX messages_untaught;
CREATE INDEX untrained_messages ON messages (id) WHERE is_untrained;
"""
