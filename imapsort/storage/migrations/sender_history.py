"""Add the tables from which sender rules are derived."""

import sqlite3

from imapsort.domain.addresses import normalize_address

SCRIPT = """
-- Derived from `extracts` by SenderStore.index_messages, which also fills it for existing messages.
CREATE TABLE origins (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    domain TEXT NOT NULL,
    authentication INTEGER NOT NULL,
    authserv_domain TEXT NOT NULL,
    relay TEXT NOT NULL,
    is_list INTEGER NOT NULL,
    is_indirect INTEGER NOT NULL,
    is_list_address INTEGER NOT NULL
);
CREATE INDEX origins_by_domain ON origins (domain);
CREATE INDEX origins_by_relay ON origins (relay) WHERE relay != '';
CREATE INDEX messages_by_sender ON messages (sender, label, received);
CREATE INDEX corrected_messages_by_sender ON messages (sender) WHERE correction IS NOT NULL;

-- Format 1 stored no time, and took addresses from automatic replies too. Sent is read again to correct that.
ALTER TABLE addresses ADD COLUMN sent_at REAL NOT NULL DEFAULT 0;
CREATE TABLE sent_ids (message_id TEXT NOT NULL UNIQUE, sent_at REAL NOT NULL);
CREATE TABLE sender_removals (address TEXT NOT NULL, kind TEXT NOT NULL, created_at REAL NOT NULL);
CREATE INDEX sender_removals_by_address ON sender_removals (address);
INSERT INTO account_state SELECT 'needs_sent_reread', 1 WHERE EXISTS (SELECT 1 FROM addresses);
"""


def migrate(database: sqlite3.Connection) -> None:
    """Convert internationalized domains to punycode, as the parser now does."""
    database.create_function("normalize_address", 1, normalize_address, deterministic=True)
    database.execute("UPDATE messages SET sender = normalize_address(sender) WHERE sender GLOB '*[^ -~]*'")
    database.execute("UPDATE OR REPLACE addresses SET address = normalize_address(address)")
