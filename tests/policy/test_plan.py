"""Table-driven tests of the pure planner."""

import pytest
from msgspec.structs import replace

from imapsort.domain.events import EventType
from imapsort.domain.folders import Folder, FolderRole, FolderState
from imapsort.domain.labels import LabelState
from imapsort.domain.messages import DELETED, FLAGGED, SEEN, MessageLocation, MessageRecord, SortState
from imapsort.domain.moves import MoveIntent, MoveReason, MoveStage
from imapsort.policy.deltas import MessageDelta
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM, INFERRED_HAM, INFERRED_SPAM
from imapsort.policy.move_recovery import ExpungeStep, MoveResult, UndeleteStep, plan_next_step
from imapsort.policy.plan import PlanContext, plan_changes
from imapsort.policy.provenance import Provenance

ROLES = {
    "INBOX": FolderRole.INBOX,
    "Archive": FolderRole.FILED,
    "Junk": FolderRole.JUNK,
    "Quarantine": FolderRole.QUARANTINE,
    "All Mail": FolderRole.ALL_MAIL,
}
FOLDERS = {name: FolderState(name=name, role=role, uidvalidity=1, uidnext=10) for name, role in ROLES.items()}
CONTEXT = PlanContext(now=1000, folders=FOLDERS, intents={}, provenance_by_uid={1: Provenance.DELIVERED})
PENDING, SETTLED, RESCUED, AMBIGUOUS = SortState.PENDING, SortState.SETTLED, SortState.RESCUED, SortState.AMBIGUOUS


def locate(folder, flags=0, **fields):
    return MessageLocation(**{"folder": folder, "role": ROLES[folder], "uid": 1, "flags": flags, **fields})


def build_record(folder=None, **fields):
    return MessageRecord(id=1, identity="a", folder=folder and Folder(folder, ROLES[folder]), **fields)


def plan_update(record, before, after, context=CONTEXT):
    arrived = [location for location in after if location.folder not in {earlier.folder for earlier in before}]
    (update,) = plan_changes([MessageDelta(record, before, after, arrived)], context).updates
    return update


@pytest.mark.parametrize(
    ("locations", "provenance", "folder", "sort_state", "label"),
    [
        ([locate("INBOX")], Provenance.DELIVERED, "INBOX", PENDING, None),
        ([locate("INBOX"), locate("Archive")], Provenance.DELIVERED, "INBOX", PENDING, None),
        ([locate("INBOX", SEEN)], Provenance.DELIVERED, "INBOX", SETTLED, None),
        ([locate("INBOX", FLAGGED)], Provenance.DELIVERED, "INBOX", SETTLED, EXPLICIT_HAM),
        ([locate("INBOX")], Provenance.PLACED, "INBOX", SETTLED, None),
        ([locate("INBOX")], Provenance.RESCUED, "INBOX", RESCUED, EXPLICIT_HAM),
        ([locate("INBOX"), locate("Junk", DELETED)], Provenance.DELIVERED, "INBOX", RESCUED, EXPLICIT_HAM),
        ([locate("INBOX"), locate("Junk")], Provenance.DELIVERED, None, AMBIGUOUS, None),
        ([locate("Archive")], Provenance.DELIVERED, "Archive", SETTLED, None),
        ([locate("Junk")], Provenance.DELIVERED, "Junk", SETTLED, INFERRED_SPAM),
        ([locate("Quarantine", SEEN)], Provenance.DELIVERED, "Quarantine", SETTLED, EXPLICIT_SPAM),
        ([locate("All Mail")], Provenance.DELIVERED, None, SETTLED, None),
    ],
)
def test_new_message(locations, provenance, folder, sort_state, label):
    record = plan_update(build_record(), [], locations, CONTEXT._replace(provenance_by_uid={1: provenance})).record
    assert (record.folder and record.folder.name, record.sort_state, record.label) == (folder, sort_state, label)


@pytest.mark.parametrize(
    ("origin", "after", "context", "label", "event_types"),
    [
        ("Junk", [locate("INBOX")], {}, EXPLICIT_HAM, [EventType.RESCUED]),
        ("Quarantine", [locate("Archive")], {}, EXPLICIT_HAM, [EventType.RESCUED]),
        ("Quarantine", [locate("Quarantine", DELETED), locate("INBOX")], {}, EXPLICIT_HAM, [EventType.RESCUED]),
        ("Quarantine", [locate("Quarantine"), locate("INBOX")], {}, None, []),
        (
            "Quarantine",
            [locate("Quarantine"), locate("INBOX")],
            {"has_labels": True},
            EXPLICIT_HAM,
            [EventType.RESCUED],
        ),
        ("Quarantine", [locate("Quarantine"), locate("Archive")], {"has_labels": True}, None, []),
        ("Quarantine", [locate("All Mail")], {}, None, []),
        ("Quarantine", [locate("Quarantine", FLAGGED)], {}, None, []),
        ("Quarantine", [locate("Junk")], {}, EXPLICIT_SPAM, [EventType.CONFIRMED]),
        ("Quarantine", [], {}, None, []),
        ("Junk", [locate("Quarantine")], {}, None, []),
        ("INBOX", [locate("Junk")], {}, INFERRED_SPAM, [EventType.REPORTED]),
        ("INBOX", [locate("Junk", SEEN)], {}, EXPLICIT_SPAM, [EventType.REPORTED]),
        ("INBOX", [locate("INBOX"), locate("Junk")], {}, None, []),
        ("INBOX", [locate("Quarantine")], {"predicted_spam": {"a"}}, None, []),
        ("INBOX", [locate("Quarantine")], {"is_shared_account": True}, None, []),
        ("INBOX", [locate("Junk")], {"is_shared_account": True}, INFERRED_SPAM, [EventType.REPORTED]),
        ("INBOX", [locate("Archive")], {}, None, []),
    ],
)
def test_known_message(origin, after, context, label, event_types):
    update = plan_update(build_record(origin), [locate(origin)], after, CONTEXT._replace(**context))
    assert (update.record.label, update.event_types) == (label, event_types)


@pytest.mark.parametrize("label", [None, INFERRED_HAM, EXPLICIT_HAM])
@pytest.mark.parametrize(
    "path", [["Junk"], ["Quarantine", "Junk"], ["Archive", "Junk", "Quarantine"], ["Junk", "Archive", "Quarantine"]]
)
def test_round_trip_restores_the_label_and_leaves_no_correction(path, label):
    record = build_record("INBOX", label=label)
    for source, target in zip(["INBOX", *path], [*path, "INBOX"], strict=True):
        record = plan_update(record, [locate(source)], [locate(target)]).record
    assert (record.label, record.correction, record.sort_state) == (label, None, RESCUED)


@pytest.mark.parametrize(
    ("flags", "label_state"), [(0, LabelState.DELETED_UNREAD), (SEEN, LabelState.AWAITING_RETENTION)]
)
def test_deletion_is_recorded_only_for_unread_mail(flags, label_state):
    record = build_record("INBOX", label_state=LabelState.AWAITING_RETENTION)
    assert plan_update(record, [locate("INBOX", flags)], []).record.label_state is label_state


INTENT = MoveIntent(
    message_id=1,
    reason=MoveReason.QUARANTINE,
    source="INBOX",
    source_uidvalidity=1,
    target="Quarantine",
    target_uidvalidity=1,
    target_uidnext=10,
    location_count=1,
    by_copy=True,
)
SOURCE, COPY = locate("INBOX", is_move_source=True), locate("Quarantine", uid=10)
READ_SOURCE, DELETED_SOURCE = replace(SOURCE, flags=SEEN), replace(SOURCE, flags=DELETED)
SECOND_COPY, DELETED_COPY = replace(COPY, uid=11), replace(COPY, flags=DELETED)
REMOVING_SOURCE, REMOVING_COPY = MoveStage.REMOVING_SOURCE, MoveStage.REMOVING_COPY


@pytest.mark.parametrize(
    ("intent_fields", "locations", "target_fields", "expected"),
    [
        ({}, [SOURCE], {}, MoveResult.NOT_STARTED),
        ({}, [], {}, MoveResult.NOT_STARTED),
        ({}, [COPY], {"uidnext": 11}, MoveResult.MOVED),
        ({}, [], {"uidnext": 11}, MoveResult.MOVED),
        ({}, [SOURCE, COPY], {"uidnext": 11}, ExpungeStep([SOURCE], [COPY], REMOVING_SOURCE)),
        ({}, [READ_SOURCE, COPY], {"uidnext": 11}, ExpungeStep([COPY], [READ_SOURCE], REMOVING_COPY)),
        ({"reason": MoveReason.FILE}, [READ_SOURCE, COPY], {}, ExpungeStep([COPY], [READ_SOURCE], REMOVING_COPY)),
        ({"reason": MoveReason.SWEEP}, [READ_SOURCE, COPY], {}, ExpungeStep([READ_SOURCE], [COPY], REMOVING_SOURCE)),
        ({}, [SOURCE], {"uidnext": 11}, MoveResult.CANCELLED),
        ({"by_copy": False}, [SOURCE], {"uidnext": 11}, MoveResult.NOT_STARTED),
        ({}, [SOURCE], {"uidnext": 11, "unreadable": {10: 0}}, None),
        ({"stage": REMOVING_SOURCE}, [DELETED_SOURCE], {"uidnext": 11}, UndeleteStep([DELETED_SOURCE])),
        ({"stage": REMOVING_COPY}, [DELETED_COPY], {"uidnext": 11}, UndeleteStep([DELETED_COPY])),
        ({}, [COPY, SECOND_COPY], {"uidnext": 12}, ExpungeStep([SECOND_COPY], [COPY], REMOVING_COPY)),
    ],
)
def test_next_step_of_a_move(intent_fields, locations, target_fields, expected):
    target = replace(FOLDERS["Quarantine"], **target_fields)
    assert plan_next_step(replace(INTENT, **intent_fields), locations, FOLDERS["INBOX"], target) == expected


@pytest.mark.parametrize(
    ("reason", "source", "target", "label", "event_types"),
    [
        (MoveReason.QUARANTINE, "INBOX", "Quarantine", None, [EventType.QUARANTINED]),
        (MoveReason.FILE, "INBOX", "Archive", INFERRED_HAM, [EventType.FILED]),
        (MoveReason.RESCUE, "Quarantine", "INBOX", EXPLICIT_HAM, [EventType.RESCUED]),
        (MoveReason.RETURN, "Quarantine", "INBOX", None, [EventType.RETURNED]),
        (MoveReason.USER, "INBOX", "Quarantine", INFERRED_SPAM, [EventType.REPORTED]),
        (MoveReason.RESTORE, "INBOX", "Quarantine", INFERRED_HAM, []),
    ],
)
def test_finished_move(reason, source, target, label, event_types):
    intent = replace(INTENT, reason=reason, source=source, target=target)
    before = [locate(source, is_move_source=True)]
    record = build_record(source, label=INFERRED_HAM)
    update = plan_update(record, before, [locate(target)], CONTEXT._replace(intents={1: intent}))
    assert (update.record.folder.name, update.record.label, update.event_types) == (target, label, event_types)
    assert update.finished_intent == intent
