"""Add the table that lets an interrupted folder scan resume."""

SCRIPT = """
CREATE TABLE downloads (
    folder TEXT NOT NULL REFERENCES folders ON DELETE CASCADE ON UPDATE CASCADE,
    uidvalidity INTEGER NOT NULL,
    uid INTEGER NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (folder, uidvalidity, uid)
) WITHOUT ROWID;
"""
