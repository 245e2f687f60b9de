"""Replace the boolean message columns with states, and add folders, corrections and staged batches."""

import sqlite3
from compression import zstd
from contextlib import suppress

import msgspec

SCRIPT = """
ALTER TABLE copies RENAME TO locations;
ALTER TABLE locations RENAME COLUMN leaving TO is_move_source;
DROP INDEX copies_by_message;
CREATE INDEX locations_by_message ON locations (message);
ALTER TABLE events RENAME COLUMN happening TO event_type;
ALTER TABLE facts RENAME TO account_state;
UPDATE account_state SET name = CASE name
    WHEN 'history_learned' THEN 'backfill_complete'
    WHEN 'holding' THEN 'circuit_breaker_open'
    WHEN 'last_upkeep_at' THEN 'last_maintenance_at'
    WHEN 'problem' THEN 'last_error'
    ELSE name END;

-- AUTOINCREMENT, because users type these ids.
CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, created_at REAL NOT NULL);

ALTER TABLE messages RENAME COLUMN place TO folder_role;
ALTER TABLE messages ADD COLUMN folder_name TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN sender_name TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN sort_state TEXT NOT NULL DEFAULT 'settled';
ALTER TABLE messages ADD COLUMN ambiguous_since REAL NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN label_state TEXT NOT NULL DEFAULT 'final';
ALTER TABLE messages ADD COLUMN trusted_word TEXT NOT NULL DEFAULT '';
ALTER TABLE messages ADD COLUMN reasons TEXT;
ALTER TABLE messages ADD COLUMN target_folder TEXT;
ALTER TABLE messages ADD COLUMN batch_id INTEGER;
ALTER TABLE messages ADD COLUMN correction TEXT;
ALTER TABLE messages ADD COLUMN correction_kind TEXT AS (json_extract(correction, '$.kind'));
ALTER TABLE messages ADD COLUMN corrected_at REAL AS (json_extract(correction, '$.created_at'));
ALTER TABLE messages ADD COLUMN correction_status TEXT AS (
    CASE WHEN correction IS NOT NULL THEN coalesce(json_extract(correction, '$.status'), 'unchecked') END
);

-- Format 1 kept an explicit ham label when the user moved the message, unread, to a spam folder. The latest move wins.
UPDATE messages SET label = iif(folder_role = 'junk', 2, 0), rescued = 0, untaught = 1
WHERE label = -3 AND folder_role IN ('junk', 'quarantine') AND NOT unsettled;

UPDATE messages SET
    sort_state = CASE
        WHEN is_digest THEN 'digest' WHEN waiting THEN 'pending' WHEN unsettled THEN 'ambiguous'
        WHEN rescued THEN 'rescued' ELSE 'settled' END,
    label_state = CASE WHEN on_trial THEN 'awaiting retention' WHEN disputed THEN 'disputed' ELSE 'final' END,
    folder_name = coalesce((
        SELECT folder FROM locations JOIN folders ON name = folder
        WHERE message = messages.id AND role = messages.folder_role ORDER BY uid DESC
    ), '');

-- Format 1 stored no correction, but a message's last event and its label imply one.
WITH last_events AS (SELECT message, max(id), at, event_type FROM events GROUP BY message)
UPDATE messages SET correction = json_object(
    'kind', CASE event_type WHEN 'rescued' THEN 'rescue' WHEN 'confirmed' THEN 'confirm' ELSE 'report' END,
    'created_at', at,
    'label', json_array(json(iif(label > 0, 'true', 'false')), abs(label)),
    'status', 'accepted',
    'previous_folder', json_object('name', '', 'role', CASE
        WHEN event_type = 'marked as spam' THEN 'inbox'
        WHEN event_type = 'confirmed' OR rule IN ('HIGH_SCORE', 'BLOCKED_SENDER', 'SWEPT') THEN 'quarantine'
        ELSE 'junk' END)
)
FROM last_events
WHERE message = messages.id
    AND (event_type = 'rescued' AND label < 0 OR event_type IN ('marked as spam', 'confirmed') AND label > 0);

-- Reverting a correction restores the label that the earlier folder implies.
UPDATE messages SET correction = json_set(correction, '$.previous_label', json('[true, 2]'))
WHERE json_extract(correction, '$.previous_folder.role') = 'junk';
UPDATE messages SET correction = json_set(correction, '$.previous_label_state', 'awaiting retention')
WHERE correction_kind = 'report';

DROP INDEX messages_waiting;
DROP INDEX messages_on_trial;
ALTER TABLE messages DROP COLUMN waiting;
ALTER TABLE messages DROP COLUMN on_trial;
ALTER TABLE messages DROP COLUMN disputed;
ALTER TABLE messages DROP COLUMN unsettled;
ALTER TABLE messages DROP COLUMN rescued;
ALTER TABLE messages DROP COLUMN is_digest;
CREATE INDEX messages_pending ON messages (id) WHERE sort_state = 'pending';
CREATE INDEX messages_by_label_state ON messages (label_state, received) WHERE label_state != 'final';
CREATE INDEX messages_by_correction_time ON messages (corrected_at) WHERE correction IS NOT NULL;
CREATE INDEX messages_by_batch ON messages (batch_id) WHERE batch_id IS NOT NULL;
CREATE INDEX messages_by_folder_role ON messages (folder_role);
"""


class _StoredSender(msgspec.Struct):
    sender_name: str = ""


def migrate(database: sqlite3.Connection) -> None:
    """Copy each sender's display name out of the stored message text."""
    decoder, sender_names = msgspec.msgpack.Decoder(_StoredSender), []
    for identity, packed in database.execute("SELECT identity, packed FROM extracts"):
        with suppress(zstd.ZstdError, msgspec.DecodeError):  # Training reports a corrupt row.
            sender_names.append((decoder.decode(zstd.decompress(packed)).sender_name, identity))
    database.executemany("UPDATE messages SET sender_name = ? WHERE identity = ?", sender_names)
