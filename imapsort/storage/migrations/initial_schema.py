"""Format 1."""

SCRIPT = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE folders (name TEXT PRIMARY KEY, role TEXT NOT NULL, state TEXT NOT NULL) WITHOUT ROWID;

-- A label is its confidence, negative for ham, or 0 for none. AUTOINCREMENT, because users type these ids.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity TEXT NOT NULL UNIQUE,
    sender TEXT NOT NULL,
    subject TEXT NOT NULL,
    received REAL NOT NULL,
    place TEXT,
    label INTEGER NOT NULL,
    rule TEXT,
    detail TEXT,
    score REAL,
    threshold REAL,
    waiting INTEGER NOT NULL,
    on_trial INTEGER NOT NULL,
    disputed INTEGER NOT NULL,
    unsettled INTEGER NOT NULL,
    rescued INTEGER NOT NULL,
    is_digest INTEGER NOT NULL,
    untaught INTEGER NOT NULL
);
CREATE INDEX messages_by_time ON messages (received);
CREATE INDEX messages_waiting ON messages (id) WHERE waiting;
CREATE INDEX messages_on_trial ON messages (id) WHERE on_trial;
CREATE INDEX messages_untaught ON messages (id) WHERE untaught;

CREATE TABLE copies (
    folder TEXT NOT NULL REFERENCES folders ON DELETE CASCADE ON UPDATE CASCADE,
    uid INTEGER NOT NULL,
    message INTEGER NOT NULL REFERENCES messages,
    flags INTEGER NOT NULL,
    size INTEGER NOT NULL,
    received REAL NOT NULL,
    leaving INTEGER NOT NULL,
    PRIMARY KEY (folder, uid)
) WITHOUT ROWID;
CREATE INDEX copies_by_message ON copies (message);

CREATE TABLE intents (message INTEGER PRIMARY KEY REFERENCES messages, intent TEXT NOT NULL);
CREATE TABLE extracts (identity TEXT NOT NULL UNIQUE, packed BLOB NOT NULL);

-- The label that the model was trained on, which may lag behind messages.label.
CREATE TABLE examples (message INTEGER PRIMARY KEY REFERENCES messages, label INTEGER NOT NULL);
CREATE TABLE model (id INTEGER PRIMARY KEY CHECK (id = 1), edition TEXT NOT NULL, packed BLOB NOT NULL);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    happening TEXT NOT NULL
);
CREATE INDEX events_by_message ON events (message);

CREATE TABLE addresses (address TEXT NOT NULL, own INTEGER NOT NULL, PRIMARY KEY (address, own)) WITHOUT ROWID;
CREATE TABLE digests (fingerprint TEXT PRIMARY KEY, uidvalidity INTEGER, uid INTEGER) WITHOUT ROWID;
"""
