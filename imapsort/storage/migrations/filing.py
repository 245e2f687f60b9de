"""Add the sort folders, their labels and the folder classifier."""

SCRIPT = """
-- The configured sort folders, as last resolved against the server.
CREATE TABLE sort_folders (name TEXT PRIMARY KEY, server_name TEXT NOT NULL, problem TEXT NOT NULL) WITHOUT ROWID;

-- A row whose class is NULL is not a training example, and prevents the message's folder from becoming its label.
CREATE TABLE folder_labels (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    class TEXT,
    origin INTEGER,
    timestamp REAL,
    move TEXT,
    is_placed_by_imapsort INTEGER NOT NULL,
    needs_training INTEGER NOT NULL,
    moved_at REAL AS (json_extract(move, '$.label[2]'))
);
CREATE INDEX folder_labels_needing_training ON folder_labels (message) WHERE needs_training;
CREATE INDEX folder_labels_by_move_time ON folder_labels (moved_at) WHERE move IS NOT NULL;

CREATE TABLE filing_model (id INTEGER PRIMARY KEY CHECK (id = 1), revision TEXT NOT NULL, data BLOB NOT NULL);
"""
