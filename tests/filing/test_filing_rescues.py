"""Rescues into a sort folder, which concern both classifiers."""

import pytest

from tests.support.account_fixture import OLD_SPAM
from tests.support.filing_fixture import FilingFixture


@pytest.fixture
def filer(mailbox):
    filer = FilingFixture(mailbox).fill()
    mailbox.deliver_many(OLD_SPAM, "Junk")
    filer.learn()
    return filer


def test_staged_rescues_into_a_sort_folder_give_no_folder_label(filer):
    labels = filer.get_folder_labels()
    filer.move_uids("Junk", filer.mailbox.fetch_uids("Junk")[:20], "Shop")
    assert [batch.message_count for batch in filer.run().batches] == [20]
    assert filer.get_folder_labels() == labels
    assert filer.run_command("batch", "discard").exit_code == 0
    filer.learn()
    assert filer.get_folder_labels() == labels


def test_moving_a_rescue_back_to_junk_removes_its_folder_label(filer):
    filer.deliver_spam("spam", folder="Junk")
    filer.run()
    for target, is_labelled in (("Shop", True), ("Junk", False)):
        filer.move_message("spam", target)
        filer.run()
        assert ("spam" in filer.get_folder_labels()) == is_labelled
