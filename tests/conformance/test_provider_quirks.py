"""Behavior in which one provider differs from the others."""

import pytest

from imapsort.errors import AuthenticationError, TransientError
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM
from imapsort.sync.engine import open_connection
from tests.support.account_fixture import OLD_HAM, OLD_SPAM, SEEN
from tests.support.simulator.profiles import HeaderRewritingServer, NotJunkStampingServer, build_exchange_placeholder


def test_proton_passes_succeed_with_an_empty_inbox(create_account, proton):
    account = create_account(proton).train()
    for uid in account.mailbox.fetch_uids():
        account.mailbox.move("INBOX", uid, "Archive")
    account.sort()
    account.deliver_spam("spam")
    account.sort()
    account.sort()
    assert (account.mailbox.fetch_uids(), account.find_folders("spam")) == ([], ["Folders/Quarantine"])


def test_proton_login_while_bridge_starts_is_not_a_wrong_password(create_account, proton, monkeypatch):
    account = create_account(proton)
    monkeypatch.setattr(proton, "is_starting", True)
    with pytest.raises(TransientError, match="still starting") as raised, open_connection(account.account):
        pass
    assert not isinstance(raised.value, AuthenticationError)
    assert raised.value.retry_after == 0


def test_microsoft_placeholders_are_never_learned(create_account, microsoft):
    account = create_account(microsoft)
    account.mailbox.deliver_many(map(build_exchange_placeholder, range(30)), "Kalenda", [SEEN])  # An unlisted name.
    assert account.train().get_status()["learned_ham"] == len(OLD_HAM)


def test_microsoft_conflict_copy_is_no_rescue(create_account, microsoft):
    account = create_account(microsoft).train()
    account.deliver_spam("spam")
    account.sort()
    account.mailbox.copy(*account.locate("spam"), "Problèmes de synchronisation/Conflits")
    account.move_message("spam", "Éléments supprimés", "Quarantine")
    account.sort()
    assert account.get_label("spam") is None


def test_yahoo_learn_reads_all_available_messages_and_reports_the_rest(create_account, yahoo):
    account = create_account(yahoo)
    for index, raw in enumerate(OLD_HAM):
        account.mailbox.deliver((yahoo.unavailable_marker + b": yes\r\n") * (index % 6 == 0) + raw, flags=[SEEN])
    account.mailbox.deliver_many(OLD_SPAM, account.junk)
    account.write_config()
    assert "14 messages" in account.run_command("learn").output
    assert account.get_status()["learned_ham"] == len(OLD_HAM) - 14


def test_yahoo_history_is_read_after_an_outage_in_the_first_run(create_account, yahoo, monkeypatch):
    account = create_account(yahoo).fill(yahoo.junk_folder)
    account.write_config()
    with monkeypatch.context() as patch:
        patch.setattr(yahoo, "unavailable_marker", b"")
        account.run_command("run", "--once")
    account.sort()
    status = account.get_status()
    assert (status["learned_ham"], status["learned_spam"]) == (len(OLD_HAM), len(OLD_SPAM))


def test_yahoo_report_is_learned_although_the_visible_count_is_constant(create_account, yahoo, monkeypatch):
    monkeypatch.setattr(yahoo, "max_visible_messages", 1000)
    account = create_account(yahoo)
    account.mailbox.deliver_many((b"Subject: %d\r\n\r\nOld" % index for index in range(1000)), flags=[SEEN])
    account.train().deliver_ham("reported", flags=[SEEN])
    account.sort()
    account.move_message("reported", account.junk)
    account.sort()
    assert account.get_label("reported") == EXPLICIT_SPAM
    assert account.mailbox.fetch_uids(account.quarantine) == []


def test_not_junk_set_on_delivery_protects_no_spam_in_a_small_inbox(create_account):
    with NotJunkStampingServer() as server:
        account = create_account(server)
        account.mailbox.deliver_many(OLD_HAM, "Archive", [SEEN])
        account.mailbox.deliver_many(OLD_SPAM, "Junk")
        account.invoke("learn")
        account.deliver_spam("spam")
        account.sort()
        assert account.find_folders("spam") == ["Quarantine"]


@pytest.mark.parametrize(("delivery_folder", "spam_folder"), [("INBOX", "Quarantine"), ("Junk", "Junk")])
def test_a_rescue_is_final_although_moves_rewrite_headers(create_account, delivery_folder, spam_folder):
    with HeaderRewritingServer() as server:
        account = create_account(server).train()
        account.deliver_spam("rescued", folder=delivery_folder)
        account.sort()
        account.move_message("rescued", "INBOX", spam_folder)
        account.sort()
        account.sort()
        assert account.find_folders("rescued") == ["INBOX"]
        assert [label for subject, label in account.get_examples() if subject == "rescued"] == [EXPLICIT_HAM]
