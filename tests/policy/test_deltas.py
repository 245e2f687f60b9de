"""Regrouping folder scans by message. A location is written as (folder, UID, flags)."""

import pytest
from msgspec.structs import replace

from imapsort.domain.folders import INBOX, Folder, FolderRole, FolderState
from imapsort.domain.messages import DELETED, SEEN, MessageLocation, MessageRecord
from imapsort.domain.scans import FetchedMessage, FolderScan
from imapsort.policy.deltas import build_message_deltas

ROLES = {INBOX: FolderRole.INBOX, "Archive": FolderRole.FILED, "Junk": FolderRole.JUNK}
FETCHED = MessageRecord(identity="a", sender="a@example.org", subject="Subject")


def build_location(folder, uid, flags=0):
    return MessageLocation(folder, ROLES[folder], uid, flags)


def build_scan(folder, added=(), expunged=(), flags=frozendict(), *, is_renumbered=False, record=FETCHED, **checkpoint):
    state = FolderState(name=folder, role=ROLES[folder], **{"flags_read_at": 1} | checkpoint)
    fetched = [FetchedMessage(build_location(folder, uid), record) for uid in added]
    return FolderScan(state, state, [], fetched, set(expunged), dict(flags), is_renumbered)


def list_tuples(locations):
    return [(location.folder, location.uid, location.flags) for location in locations]


@pytest.mark.parametrize(
    ("folder", "stored", "scans", "expected_after", "expected_arrived"),
    [
        pytest.param(INBOX, [(INBOX, 1, 0)], [], [(INBOX, 1, 0)], [], id="folder not scanned"),
        pytest.param(INBOX, [(INBOX, 1, 0)], [build_scan(INBOX, flags={1: SEEN})], [(INBOX, 1, SEEN)], [], id="read"),
        pytest.param(INBOX, [(INBOX, 1, 0)], [build_scan(INBOX, expunged=[1])], [], [], id="expunged"),
        pytest.param(
            INBOX,
            [(INBOX, 1, 0)],
            [build_scan(INBOX, expunged=[1]), build_scan("Junk", [7])],
            [("Junk", 7, 0)],
            [("Junk", 7, 0)],
            id="moved",
        ),
        pytest.param(
            INBOX,
            [(INBOX, 1, DELETED)],
            [build_scan(INBOX, flags={1: 0})],
            [(INBOX, 1, 0)],
            [(INBOX, 1, 0)],
            id="undeleted",
        ),
        pytest.param(
            INBOX,
            [(INBOX, 1, 0)],
            [build_scan(INBOX, [9], [1], is_renumbered=True)],
            [(INBOX, 9, 0)],
            [],
            id="renumbered",
        ),
        pytest.param(
            INBOX,
            [(INBOX, 1, 0)],
            [build_scan(INBOX, [8, 9], [1], is_renumbered=True)],
            [(INBOX, 8, 0), (INBOX, 9, 0)],
            [(INBOX, 9, 0)],
            id="renumbered, with a second copy",
        ),
        pytest.param(
            "Junk",
            [("Junk", 1, 0)],
            [build_scan("Archive", [7], flags_read_at=0)],
            [("Junk", 1, 0), ("Archive", 7, 0)],
            [],
            id="copy in a folder that is scanned for the first time",
        ),
        pytest.param(
            "Junk",
            [("Junk", 1, 0)],
            [build_scan("Archive", [7], unreadable={7: 1})],
            [("Junk", 1, 0), ("Archive", 7, 0)],
            [],
            id="copy that was unreadable",
        ),
        pytest.param(
            "Junk",
            [("Junk", 1, 0)],
            [build_scan("Junk", expunged=[1]), build_scan("Archive", [7], flags_read_at=0)],
            [("Archive", 7, 0)],
            [("Archive", 7, 0)],
            id="moved into a new folder",
        ),
        pytest.param(
            INBOX,
            [],
            [build_scan("Archive", [7], flags_read_at=0)],
            [("Archive", 7, 0)],
            [("Archive", 7, 0)],
            id="ham moved into a new folder whose scan was deferred",
        ),
        pytest.param(
            "Junk",
            [],
            [build_scan("Archive", [7], flags_read_at=0)],
            [("Archive", 7, 0)],
            [],
            id="copy of expired spam",
        ),
    ],
)
def test_locations_of_a_stored_message(folder, stored, scans, expected_after, expected_arrived):
    record = replace(FETCHED, id=1, folder=Folder(folder, ROLES[folder]))
    (delta,) = build_message_deltas(scans, [record], {1: [build_location(*location) for location in stored]})
    assert (delta.record, list_tuples(delta.before)) == (record, stored)
    assert (list_tuples(delta.after), list_tuples(delta.arrived)) == (expected_after, expected_arrived)


def test_new_message_in_two_folders_has_one_delta():
    (delta,) = build_message_deltas([build_scan(INBOX, [1]), build_scan("Archive", [7], flags_read_at=0)], [], {})
    assert list_tuples(delta.arrived) == [(INBOX, 1, 0), ("Archive", 7, 0)]


def test_renumbered_location_stays_the_source_of_its_move():
    source = replace(build_location(INBOX, 1), is_move_source=True)
    scans = [build_scan(INBOX, [9], [1], is_renumbered=True)]
    (delta,) = build_message_deltas(scans, [replace(FETCHED, id=1)], {1: [source]})
    assert delta.after == [replace(source, uid=9)]


def test_record_from_sent_gains_the_fields_of_a_fetched_copy():
    fetched = replace(FETCHED, trusted_word="heron")
    (delta,) = build_message_deltas([build_scan(INBOX, [1], record=fetched)], [MessageRecord(id=1, identity="a")], {})
    assert delta.record == replace(fetched, id=1)
