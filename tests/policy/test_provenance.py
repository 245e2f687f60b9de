"""The provenance of Inbox arrivals. An expected result has one letter for each: Delivered, Placed or Rescued."""

import pytest
from msgspec.structs import replace

from imapsort.domain.folders import INBOX, FolderRole, FolderState
from imapsort.domain.messages import NOT_JUNK, MessageMetadata
from imapsort.domain.scans import FolderScan
from imapsort.domain.time import HOUR
from imapsort.policy.provenance import Provenance, infer_provenance

NOW = 1_000_000
NEW, KEYWORD = (0, 0), (0, NOT_JUNK)
SHORT, LONG = 120, 8 * HOUR


def build_scan(role, arrivals, *, first_uid, gap_count=0, count_before=50, removed_count=0, **checkpoint):
    """`arrivals` has (age in seconds, flags) for each assigned UID, or None for a gap. `gap_count` gaps follow."""
    name = INBOX if role is FolderRole.INBOX else role.value
    arrived = [
        MessageMetadata(uid, arrival[1], 100, NOW - arrival[0])
        for uid, arrival in enumerate(arrivals, first_uid)
        if arrival
    ]
    before = FolderState(
        name=name, role=role, uidvalidity=1, uidnext=first_uid, count=count_before, flags_read_at=1, **checkpoint
    )
    after = FolderState(
        name=name,
        role=role,
        uidvalidity=1,
        uidnext=first_uid + len(arrivals) + gap_count,
        count=count_before + len(arrived) - removed_count,
    )
    return FolderScan(before, after, arrived, [], set(), {})


def build_inbox(arrivals, **options):
    return build_scan(FolderRole.INBOX, arrivals, first_uid=1000, latest_arrival=NOW - 9 * HOUR, **options)


def build_junk(arrivals=(), **options):
    return build_scan(FolderRole.JUNK, arrivals, first_uid=500, **options)


def infer_letters(inbox, others=(), recent_flags=(0,) * 20, interval=LONG, **options):
    provenances, _ = infer_provenance(inbox, others, recent_flags, now=NOW, seconds_since_pass=interval, **options)
    return "".join(provenances[message.uid].name[0] for message in inbox.arrived)


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        pytest.param([(HOUR, 0), NEW], "DD", id="in date order"),
        pytest.param([NEW, (599, 0)], "DD", id="concurrent deliveries"),
        pytest.param([NEW, (601, 0)], "DP", id="older than an earlier arrival"),
        pytest.param([(10 * HOUR, 0)], "P", id="older than the checkpoint"),
        pytest.param([(-HOUR, 0), NEW], "DD", id="after a future date"),
        pytest.param([KEYWORD], "P", id="keyword alone"),
        pytest.param([NEW, (HOUR, NOT_JUNK)], "DR", id="keyword and out of order"),
    ],
)
def test_date_order_and_keyword(arrivals, expected):
    assert infer_letters(build_inbox(arrivals)) == expected


@pytest.mark.parametrize(
    ("recent_flags", "arrival_count", "junk_removed_count", "expected"),
    [
        pytest.param([], 1, 0, "D", id="empty Inbox"),
        pytest.param([0] * 9, 1, 0, "D", id="too few samples"),
        pytest.param([0] * 10, 1, 0, "P", id="enough samples without it"),
        pytest.param([NOT_JUNK] * 20, 1, 0, "D", id="on all earlier mail"),
        pytest.param([0] * 20, 11, 0, "D" * 11, id="on a whole backlog"),
        pytest.param([], 1, 1, "P", id="empty Inbox, and a message left Junk"),
        pytest.param([NOT_JUNK] * 2, 1, 1, "D", id="on all of a small Inbox, and a message left Junk"),
        pytest.param([0] * 20, 11, 11, "P" * 11, id="bulk rescue"),
    ],
)
def test_keyword_that_may_be_set_on_delivery(recent_flags, arrival_count, junk_removed_count, expected):
    junk = build_junk(removed_count=junk_removed_count)
    assert infer_letters(build_inbox([KEYWORD] * arrival_count), [junk], recent_flags) == expected


@pytest.mark.parametrize(
    ("arrivals", "junk", "interval", "expected"),
    [
        pytest.param([NEW], build_junk([NEW]), LONG, "D", id="no gap"),
        pytest.param([NEW, NEW], build_junk(gap_count=1), LONG, "PP", id="one gap"),
        pytest.param([NEW], build_junk(gap_count=6), LONG, "D", id="too many gaps for rescues"),
        pytest.param([NEW], build_junk(gap_count=6), SHORT, "P", id="many gaps while the user is active"),
        pytest.param([NEW], build_junk(gap_count=1, removed_count=50), LONG, "D", id="Junk was emptied"),
        pytest.param([NEW], build_junk([None, NEW], removed_count=50), LONG, "D", id="emptied, then more spam"),
        pytest.param([NEW], build_junk(gap_count=2, count_before=0), LONG, "P", id="few gaps in an empty Junk"),
        pytest.param([NEW], build_junk(gap_count=3, count_before=0), LONG, "D", id="more gaps in an empty Junk"),
        pytest.param([NEW, (5, 0)], build_junk(gap_count=1), LONG, "DP", id="a reordered message explains the gap"),
        pytest.param([NEW, (5, 0)], build_junk(gap_count=2), LONG, "PP", id="a second gap is unexplained"),
        pytest.param(
            [(5 * HOUR, 0), (3 * HOUR, 0), (HOUR, 0)],
            build_junk([(4 * HOUR, 0), None, (2 * HOUR, 0)]),
            LONG,
            "DPD",
            id="dates of the neighbours",
        ),
        pytest.param([None, (5 * HOUR, 0)], build_junk([(4 * HOUR, 0), None]), LONG, "P", id="via the Inbox and back"),
        pytest.param(
            [(HOUR, 0), *[NEW] * 25], build_junk(gap_count=1), LONG, "P" + "D" * 6 + "P" * 19, id="bounded for each gap"
        ),
        pytest.param([NEW], build_junk(gap_count=501), SHORT, "D", id="one UID counter for all folders"),
    ],
)
def test_gaps_in_junk(arrivals, junk, interval, expected):
    assert infer_letters(build_inbox(arrivals), [junk], interval=interval) == expected


@pytest.mark.parametrize(
    ("late_count", "gap_count", "expected"),
    [(1, 0, "DDDD"), (1, 1, "PDDD"), (1, 9, "PDDD"), (4, 9, "DDDD"), (2, 1, "PPPP")],
)
def test_savedate_counts_only_with_a_gap_and_as_an_exception(late_count, gap_count, expected):
    inbox = build_inbox([(HOUR, 0)] * 4)
    inbox = inbox._replace(save_dates={message.uid: NOW for message in inbox.arrived[:late_count]})
    assert infer_letters(inbox, [build_junk(gap_count=gap_count)]) == expected


@pytest.mark.parametrize(
    ("role", "sort_folders", "expected"),
    [(FolderRole.QUARANTINE, (), "DP"), (FolderRole.FILED, ("filed",), "DP"), (FolderRole.FILED, (), "DD")],
)
def test_move_by_another_machine_that_the_user_reversed(role, sort_folders, expected):
    target = build_scan(role, [None], first_uid=7)
    assert infer_letters(build_inbox([NEW, None, NEW]), [target], sort_folders=sort_folders) == expected


def test_old_mail_is_never_a_rescue():
    assert infer_letters(build_inbox([NEW, (HOUR, NOT_JUNK)]), old_uids={1000, 1001}) == "PP"


def test_unreadable_message_keeps_its_provenance_for_the_retry():
    inbox = build_inbox([(HOUR, 0), NEW])
    inbox = inbox._replace(after=replace(inbox.after, unreadable={1000: NOW}))
    _, checkpoint = infer_provenance(inbox, [], [], now=NOW, seconds_since_pass=LONG)
    assert (checkpoint.latest_arrival, checkpoint.unreadable_provenance) == (NOW, {1000: Provenance.DELIVERED})
    retry = inbox._replace(before=checkpoint, after=replace(checkpoint, unreadable={}), arrived=inbox.arrived[:1])
    assert infer_letters(retry) == "D"
