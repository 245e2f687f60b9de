"""Add the time at which each message entered the quarantine, from which quarantine_days is counted."""

SCRIPT = """
CREATE TABLE quarantine_entries (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    uid INTEGER NOT NULL,
    entered_at REAL NOT NULL
);
"""
