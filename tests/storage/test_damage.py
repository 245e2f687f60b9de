"""Damage to any stored value is reported as damage, without quoting mail."""

import sqlite3
import traceback
from contextlib import closing

import pytest

from imapsort.domain.corrections import CorrectionKind
from imapsort.domain.events import EventType
from imapsort.domain.folders import INBOX, INBOX_FOLDER, FolderRole, FolderState
from imapsort.domain.messages import MessageLocation, MessageRecord
from imapsort.policy.corrections import add_correction
from imapsort.policy.labeling import EXPLICIT_HAM
from imapsort.storage.account_state import AccountStateStore
from imapsort.storage.database import DamagedStateError, open_database
from imapsort.storage.events import EventLog
from imapsort.storage.folders import FolderStore
from imapsort.storage.messages import MessageStore
from imapsort.storage.moves import MoveIntentStore

PRIVATE_TEXT = "diagnosis"


@pytest.fixture
def database_path(tmp_path):
    path = tmp_path / "state.db"
    record = MessageRecord(identity="a", subject=PRIVATE_TEXT, folder=INBOX_FOLDER)
    with open_database(path) as database:
        message_id = MessageStore(database).save(add_correction(record, CorrectionKind.FLAG, EXPLICIT_HAM, 1))
        FolderStore(database).save_folder(FolderState(name=INBOX, role=FolderRole.INBOX))
        FolderStore(database).save_locations({message_id: [MessageLocation(INBOX, FolderRole.INBOX, 1)]})
        EventLog(database).add(1, message_id, EventType.KEPT)
        AccountStateStore(database).update(ham=1)
    return path


def use_all_stores(path):
    with open_database(path) as database:
        records = MessageStore(database).get_by_id([1])
        assert all(record.subject.startswith(PRIVATE_TEXT) and record.received >= 0 for record in records.values())
        assert all(location.is_live for location in FolderStore(database).get_locations([1])[1])
        assert all(records[event.message_id] for event in EventLog(database).list_message_events(1))
        FolderStore(database).get_folders()
        MoveIntentStore(database).get_all()
        AccountStateStore(database).read()


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE messages SET subject = CAST(CAST(subject AS BLOB) || x'ff' AS TEXT)",
        "UPDATE messages SET subject = CAST(subject AS BLOB)",
        "UPDATE messages SET received = subject",
        "UPDATE messages SET sort_state = subject",
        "UPDATE messages SET rule = subject",
        "UPDATE messages SET rule = 'LOW_SCORE', reasons = subject",
        "UPDATE messages SET correction = json_object('kind', subject)",
        "UPDATE locations SET flags = 'x'",
        "UPDATE folders SET state = substr(state, 1, 9)",
        "UPDATE folders SET role = 'x'",
        "UPDATE events SET event_type = 'x'",
        "UPDATE account_state SET value = 'x'",
        "INSERT INTO intents VALUES (1, '{')",
        "DELETE FROM messages",
    ],
)
def test_damaged_value_is_reported_without_mail_text(database_path, statement):
    use_all_stores(database_path)
    with closing(sqlite3.connect(database_path, autocommit=True)) as database:
        database.execute(statement)
    with pytest.raises(DamagedStateError, match="imapsort learn --start-over") as raised:
        use_all_stores(database_path)
    assert PRIVATE_TEXT not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("query", "expected_error"), [("SELECT 1", ZeroDivisionError), ("SELECT no_such_column", sqlite3.OperationalError)]
)
def test_programming_error_is_not_reported_as_damage(database_path, query, expected_error):
    with pytest.raises(expected_error), open_database(database_path) as database:
        _ = database.execute(query).fetchone()[0] / 0
