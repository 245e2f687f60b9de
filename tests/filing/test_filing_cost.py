"""The shortcuts that make filing fast leave its results unchanged."""

import os

from imapsort.sync.filing_model import create_folder_classifier
from imapsort.sync.session import open_reader
from tests.support.filing_fixture import FilingFixture
from tests.support.filing_samples import build_raw_message


def test_moves_to_several_folders_share_one_select(mailbox, proxy):
    filer = FilingFixture(mailbox, port=proxy.port).fill_and_learn()
    for topic in ("garden", "shop"):
        filer.deliver(topic, topic)
    filer.run()
    assert [filer.find_folders(topic) for topic in ("garden", "shop")] == [["Garden"], ["Shop"]]
    assert sum(command.startswith("SELECT") for command in proxy.commands) == 1


def test_a_classifier_fitted_in_the_background_equals_one_fitted_directly(mailbox, monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    filer = FilingFixture(mailbox).fill()
    mailbox.deliver_many([build_raw_message("garden", number) for number in range(2000, 2600)], "Garden")
    filer.learn()
    with open_reader(filer.account) as session:
        store, expected = session.filing, create_folder_classifier(session)
        assert len(store.list_labels()) > 600
        assert not store.list_label_changes()
        expected.fit(store.list_labels(), store.load_messages)
        assert store.load_model() == expected.serialize()
