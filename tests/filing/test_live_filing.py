"""Filing on a real server: what is moved, what stays, and what teaches."""

import pytest

from imapsort.actions.health import get_health_notices
from imapsort.domain.events import EventType
from imapsort.domain.filing import LabelOrigin
from imapsort.storage import pruning
from imapsort.sync import filing_model
from imapsort.sync.session import open_reader, open_writer
from tests.support.account_fixture import DELETED, SEEN
from tests.support.filing_fixture import OLD_MESSAGE_COUNT, FilingFixture
from tests.support.filing_samples import TOPIC_WORDS, build_raw_message

SIGN_IN = {"text": f"Your verification code is 482913. {TOPIC_WORDS['shop']}"}


def test_files_new_mail_unread_and_learns_nothing_from_it(any_filer):
    labels = any_filer.get_folder_labels()
    for topic in ("garden", "shop", "family", "astronomy"):
        any_filer.deliver(topic, topic)
    report = any_filer.run()

    assert {record.subject for event, record in report.events if event is EventType.FILED} == {"garden", "shop"}
    folders = [any_filer.find_folders(topic) for topic in ("garden", "shop", "family", "astronomy")]
    assert folders == [["Garden"], ["Shop"], ["INBOX"], ["INBOX"]]
    folder, uid = any_filer.locate("garden")
    assert SEEN.encode() not in any_filer.mailbox.fetch(folder, "FLAGS")[uid][b"FLAGS"]
    assert "It belongs in Garden, because" in any_filer.get_record("garden").decision.reasons[-1]

    any_filer.flag("garden", SEEN)
    any_filer.days_ahead = 3
    any_filer.run()
    any_filer.learn()
    assert any_filer.get_folder_labels() == labels


def test_nothing_is_filed_or_stored_by_default(mailbox):
    filer = FilingFixture(mailbox, sort_folders=()).fill_and_learn()
    assert filer.sort_new_message("garden") == "INBOX"
    assert filer.get_folder_labels() == {}


def test_spam_is_quarantined_rather_than_filed(filer):
    filer.settings["blocked_senders"] = ("garden@garden.example",)
    assert filer.sort_new_message("garden") == "Quarantine"


def test_read_mail_is_not_filed(filer):
    assert filer.sort_new_message("garden", flags=[SEEN]) == "INBOX"


def test_a_move_back_sticks_and_counts_for_the_next_message(any_filer):
    any_filer.deliver("garden", "first")
    any_filer.run()
    any_filer.move_message("first", "INBOX")

    assert any_filer.sort_new_message("garden") == "INBOX"
    assert any_filer.find_folders("first") == ["INBOX"]
    assert any_filer.get_folder_labels()["first"] == ("INBOX", LabelOrigin.CORRECTION)

    any_filer.move_message("first", "Garden")
    assert any_filer.sort_new_message("garden") == "Garden"
    assert "first" not in any_filer.get_folder_labels()


@pytest.mark.parametrize("is_seen_first", [True, False])
def test_one_move_counts_for_the_next_message_and_moving_back_cancels_it(any_filer, is_seen_first):
    any_filer.deliver("chess", "first")
    if is_seen_first:
        any_filer.run()
    any_filer.move_message("first", "Shop")
    assert any_filer.sort_new_message("chess") == "Shop"

    any_filer.move_message("first", "INBOX")
    assert any_filer.sort_new_message("chess") == "INBOX"
    assert "first" not in any_filer.get_folder_labels()


def test_a_move_by_copy_counts_before_the_source_is_expunged(filer):
    filer.deliver("chess", "first")
    filer.run()
    filer.mailbox.copy(*filer.locate("first"), "Shop")
    filer.mailbox.flag(*filer.locate("first", "INBOX"), DELETED)
    assert filer.sort_new_message("chess") == "Shop"


@pytest.mark.parametrize(("target", "expected"), [("Shop", "Shop"), ("Work", "INBOX"), ("Archive", "Garden")])
def test_a_move_out_of_a_sort_folder_teaches_unless_it_archives(filer, target, expected):
    filer.mailbox.create(target)
    filer.deliver("garden", "first")
    filer.run()
    filer.move_message("first", target)
    assert filer.sort_new_message("garden") == expected


def test_delivery_into_a_sort_folder_is_content_and_not_a_move(filer):
    filer.deliver("chess", "filtered", folder="Shop")
    filer.run()
    assert filer.get_folder_labels()["filtered"] == ("Shop", LabelOrigin.CONTENT)


@pytest.mark.parametrize("detour", ["Junk", "Archive"])
def test_a_detour_leaves_the_label_unchanged(filer, detour):
    filer.mailbox.create(detour)
    filer.deliver("chess", "filtered", folder="Shop")
    filer.run()
    for folder in (detour, "Shop"):
        filer.move_message("filtered", folder)
        filer.run()
        assert filer.get_folder_labels()["filtered"] == ("Shop", LabelOrigin.CONTENT)


def test_mail_that_the_user_reads_and_keeps_becomes_an_inbox_example(filer):
    filer.deliver("astronomy", "kept")
    filer.run()
    filer.flag("kept", SEEN)
    filer.days_ahead = 3
    filer.run()
    assert filer.get_folder_labels()["kept"] == ("INBOX", LabelOrigin.CONTENT)


@pytest.mark.parametrize(
    ("sent_to", "fields", "reason"),
    [
        ("other@example.org", SIGN_IN, "sign-in code"),
        ("shop@shop.example", {}, "someone you wrote to"),
        ("other@example.org", {"In_Reply_To": "<chess.0@chess.example>"}, "reply to you"),
    ],
)
def test_personal_mail_stays_unless_the_folder_takes_it(filer, sent_to, fields, reason):
    filer.mailbox.create("Sent")
    filer.mailbox.deliver(build_raw_message("chess", 0, sender=filer.account.username, To=sent_to), "Sent", [SEEN])
    filer.deliver("shop", "personal", **fields)
    filer.run()
    assert filer.find_folders("personal") == ["INBOX"]
    assert reason in filer.get_record("personal").decision.reasons[-1]

    filer.flag("personal", SEEN)
    filer.days_ahead = 3
    filer.settings["file_personal_mail"] = ("shop",)
    assert filer.sort_new_message("shop", **fields) == "Shop"
    assert "personal" not in filer.get_folder_labels()


@pytest.mark.parametrize("new_name", ["Allotment", None])
def test_mail_for_a_renamed_or_deleted_folder_stays_and_is_reported(any_filer, new_name):
    client = any_filer.mailbox.client
    client.select_folder("INBOX")
    client.rename_folder("Garden", new_name) if new_name else client.delete_folder("Garden")

    assert any_filer.sort_new_message("garden") == "INBOX"
    assert any_filer.sort_new_message("shop") == "Shop"
    assert "Garden" not in any_filer.mailbox.list_folders()
    report = any_filer.run()
    assert report.batches == []
    assert "'Garden' is not on the server" in report.filing_problems[0]
    with open_reader(any_filer.account) as session:
        assert report.filing_problems[0] in get_health_notices(session)

    any_filer.mailbox.create(new_name or "Garden")
    any_filer.settings["sort_folders"] = (new_name or "Garden", "Shop")
    assert any_filer.sort_new_message("garden") == (new_name or "Garden")
    assert any_filer.run().filing_problems == []


def test_a_special_folder_is_never_a_sort_folder(mailbox):
    filer = FilingFixture(mailbox, sort_folders=("Junk",), folder_presets=frozendict(receipts="Junk")).fill_and_learn()
    filer.deliver("shop", "Your receipt", text="Thanks for your order. Total $12.00")
    assert "special" in filer.run().filing_problems[0]
    assert filer.find_folders("Your receipt") == ["INBOX"]


def test_folders_can_be_added_and_removed_after_learning(mailbox):
    filer = FilingFixture(mailbox, sort_folders=()).fill()
    filer.learn(limit=10)
    for sort_folders, expected in [
        (("Garden",), "Garden"),
        (("Shop",), "INBOX"),
        ((), "INBOX"),
        (("garden",), "Garden"),
    ]:
        filer.settings["sort_folders"] = sort_folders
        assert filer.sort_new_message("garden") == expected


def test_a_folder_with_a_non_ascii_name(filer):
    filer.mailbox.create("Bücher & Schach")
    filer.settings["sort_folders"] += ("Bücher & Schach",)
    filer.deliver("chess", "first")
    filer.run()
    filer.move_message("first", "Bücher & Schach")
    assert filer.sort_new_message("chess") == "Bücher & Schach"


def test_a_damaged_model_is_refitted(filer):
    with open_writer(filer.account) as session:
        session.database.execute("UPDATE filing_model SET data = substr(data, 1, 500)")
    assert filer.sort_new_message("garden") == "Garden"


def test_examples_are_bounded_and_survive_pruning(mailbox, monkeypatch):
    monkeypatch.setattr(filing_model, "MAX_EXAMPLES_PER_FOLDER", 10)
    monkeypatch.setattr(pruning, "MAX_UNLEARNED_TEXTS", 0)
    filer = FilingFixture(mailbox, ham_folders=("INBOX",)).fill_and_learn()
    for number in range(5):
        filer.deliver("garden", f"filtered {number}", folder="Garden")
    filer.deliver("family", "new ham", flags=[SEEN])
    filer.learn()
    with open_writer(filer.account) as session:
        pruning.prune_database(session.database, session.clock())
        assert session.filing.count_examples() == {"Garden": 10, "Shop": 10, "INBOX": OLD_MESSAGE_COUNT + 1}
        labels = session.filing.list_labels()
        assert session.filing.load_messages(list(labels)).keys() == labels.keys()
