"""Changing `ham_folders` removes the labels that were inferred from a folder."""

import pytest

from imapsort.policy.labeling import INFERRED_HAM
from tests.support.account_fixture import SEEN, AccountFixture


@pytest.mark.parametrize("folder", ["[Gmail].All Mail", "All Mail", "Archive"])
def test_removing_a_folder_from_ham_folders_removes_its_labels(mailbox, folder):
    harness = AccountFixture(mailbox, ham_folders=("INBOX", folder)).fill()
    harness.deliver_ham("archived", folder=folder, flags=[SEEN])
    harness.deliver_ham("in both", flags=[SEEN])
    mailbox.copy(*harness.locate("in both"), folder)
    harness.learn()
    assert harness.get_label("archived") == INFERRED_HAM

    harness.settings["ham_folders"] = ("INBOX",)
    harness.run()
    assert (harness.get_label("archived"), harness.get_label("in both")) == (None, INFERRED_HAM)
