"""The commands with which a move is sent and confirmed."""

import re

import pytest

from imapsort.imap.syntax import parse_copyuid
from imapsort.sync.session import open_reader
from tests.support.account_fixture import AccountFixture

SUBJECTS = ("short", "a longer subject")


@pytest.fixture
def harness(mailbox, proxy):
    harness = AccountFixture(mailbox, port=proxy.port).fill_and_learn()
    for subject in SUBJECTS:
        harness.deliver_spam(subject)
    return harness


def count_downloads_after_move(proxy):
    move_index = next(index for index, command in enumerate(proxy.commands) if re.match("UID (MOVE|COPY)", command))
    return sum("BODY.PEEK" in command for command in proxy.commands[move_index:])


def assert_stored_locations_are_real(harness):
    for subject in SUBJECTS:
        record = harness.get_record(subject)
        with open_reader(harness.account) as session:
            (location,) = session.folders.get_locations([record.id])[record.id]
        assert (location.folder, location.uid) == harness.locate(subject, "Quarantine")


def test_a_moved_message_is_not_downloaded_again(harness, proxy):
    harness.run()
    assert count_downloads_after_move(proxy) == 0
    assert_stored_locations_are_real(harness)


def test_a_copy_is_downloaded_before_its_source_is_expunged(copy_fallback_harness):
    harness, proxy = copy_fallback_harness
    harness.deliver_spam("spam")
    harness.run()
    assert count_downloads_after_move(proxy) == 1


@pytest.mark.parametrize(
    "wrong_code", [rb"COPYUID \1 \2 2,1", rb"COPYUID 1 \2 1:2", rb"COPYUID \1 \2 1:9", rb"COPYUID \1 \2 x", rb"ALERT"]
)
def test_a_wrong_or_missing_copyuid_is_ignored(harness, proxy, wrong_code):
    proxy.rewrite = lambda line: re.sub(rb"COPYUID (\d+) (\S+) 1:2", wrong_code, line)
    harness.run()
    assert count_downloads_after_move(proxy) == 1
    assert_stored_locations_are_real(harness)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (b"7 3 10", (7, {3: 10})),
        (b"7 3,9:8 10:12", (7, {3: 10, 8: 11, 9: 12})),
        (b"7 3:4 10", (0, {})),
        (b"7 1:* 10", (0, {})),
        (b"7 3 1:4000000000", (0, {})),
        (b"", (0, {})),
    ],
)
def test_copyuid_is_parsed(code, expected):
    assert parse_copyuid(code) == expected
