import pytest

from imapsort.classifier.filing.folders import FolderClassifier
from imapsort.domain.filing import FolderLabel, LabelOrigin, PredictionBasis, Preset
from imapsort.domain.folders import INBOX
from imapsort.domain.parsed_message import ParsedMessage
from tests.support.filing_samples import build_message

SORT_FOLDERS = ("Garden", "Shop", "Chess")
NEWSLETTER = {
    "Subject": "Weekly newsletter: issue 12",
    "text": "View in browser. In this issue: five stories that we enjoyed this week. Read more. Unsubscribe.",
    "List_Unsubscribe": "<https://stars.example/leave>",
    "sender": "news@stars.example",
}


class Mailbox:
    """Holds the labelled messages that the classifier loads."""

    def __init__(self, sort_folders=SORT_FOLDERS, presets=frozendict()):
        self.classifier = FolderClassifier(sort_folders, presets)
        self.messages, self.labels = {}, {}

    def add(self, folder, messages, origin=LabelOrigin.CONTENT):
        changes = {}
        for message in messages:
            message_id = len(self.messages)
            self.messages[message_id] = message
            changes[message_id] = FolderLabel(folder, origin, message_id)
        self.labels |= changes
        self.classifier.learn(changes, self.labels.copy, self.load)
        return list(changes)

    def move(self, message, folder):
        return self.add(folder, [message], LabelOrigin.MOVE)[0]

    def remove(self, message_id):
        del self.labels[message_id]
        self.classifier.learn({message_id: None}, self.labels.copy, self.load)

    def load(self, message_ids):
        return {message_id: self.messages[message_id] for message_id in message_ids}

    def find_destination(self, message, precision=0.95):
        prediction = self.classifier.predict(message, precision)
        return prediction.folder if prediction.should_file else INBOX


def build_messages(topic, count, first_number=0, **fields):
    return [build_message(topic, number, **fields) for number in range(first_number, first_number + count)]


@pytest.fixture
def mailbox():
    """The folders are learned one after another, which is the worst order for an online learner."""
    mailbox = Mailbox()
    mailbox.add("Garden", build_messages("garden", 25))
    mailbox.add("Shop", build_messages("shop", 25))
    mailbox.add(INBOX, build_messages("family", 25))
    return mailbox


@pytest.mark.parametrize(("topic", "expected"), [("garden", "Garden"), ("shop", "Shop"), ("family", INBOX)])
def test_new_mail_goes_where_similar_mail_is(mailbox, topic, expected):
    assert {mailbox.find_destination(message) for message in build_messages(topic, 20, 100)} == {expected}


def test_abstains_on_unfamiliar_mail(mailbox):
    unfamiliar = [*build_messages("astronomy", 20), ParsedMessage()]
    assert {mailbox.find_destination(message) for message in unfamiliar} == {INBOX}


def test_higher_precision_files_less(mailbox):
    message = build_message("garden", 100, sender="stranger@elsewhere.example")
    assert mailbox.find_destination(message, precision=0.6) == "Garden"
    assert mailbox.find_destination(message, precision=0.9999) == INBOX


@pytest.mark.parametrize("sort_folders", [(), ("Garden",), SORT_FOLDERS])
def test_untrained_classifier_files_nothing(sort_folders):
    assert Mailbox(sort_folders).find_destination(build_message("garden", 0), precision=0.5) == INBOX


def test_unknown_sender_is_not_filed_without_inbox_examples():
    mailbox = Mailbox(["Garden"])
    mailbox.add("Garden", build_messages("garden", 40))
    assert mailbox.find_destination(build_message("garden", 100)) == "Garden"
    assert mailbox.find_destination(build_message("family", 0), precision=0.5) == INBOX


@pytest.mark.parametrize(("topic", "folder"), [("family", "Chess"), ("garden", "Shop"), ("garden", INBOX)])
def test_one_move_decides_the_next_message_of_the_sender(mailbox, topic, folder):
    mailbox.move(build_message(topic, 100), folder)
    assert mailbox.find_destination(build_message("astronomy", 0, sender=f"{topic}@{topic}.example")) == folder


def test_one_move_decides_for_the_list_but_not_for_private_mail_of_its_members(mailbox):
    mailbox.move(build_message("chess", 0, sender="ann@one.example", List_Id="<club.example>"), "Chess")
    assert mailbox.find_destination(build_message("family", 100, List_Id="<club.example>")) == "Chess"
    assert mailbox.find_destination(build_message("family", 101, sender="ann@one.example")) == INBOX


def test_one_move_decides_for_a_sender_with_a_list_id_per_campaign(mailbox):
    one_click = {"List_Unsubscribe_Post": "List-Unsubscribe=One-Click"}
    mailbox.move(build_message("chess", 0, List_Id="<1.example>", **one_click), "Chess")
    prediction = mailbox.classifier.predict(build_message("chess", 1, List_Id="<2.example>", **one_click), 0.95)
    assert (prediction.folder, prediction.basis) == ("Chess", PredictionBasis.MOVE)


def test_latest_of_several_moves_decides(mailbox):
    for number, folder in enumerate(["Shop", INBOX, "Chess", "Garden"]):
        mailbox.move(build_message("garden", 100 + number), folder)
        assert mailbox.find_destination(build_message("garden", 200 + number)) == folder


def test_content_decides_for_a_sender_with_mail_in_several_folders(mailbox):
    sender = "hello@nursery.example"
    for number in range(100, 110):
        mailbox.move(build_message("garden", number, sender=sender), "Garden")
        mailbox.move(build_message("shop", number, sender=sender), "Shop")
    assert mailbox.find_destination(build_message("garden", 200, sender=sender)) == "Garden"
    assert mailbox.find_destination(build_message("shop", 200, sender=sender)) == "Shop"


def test_removing_a_move_restores_the_earlier_prediction(mailbox):
    message = build_message("family", 101)
    expected = mailbox.classifier.predict(message, 0.95)
    mailbox.remove(mailbox.move(build_message("family", 100), "Shop"))
    actual = mailbox.classifier.predict(message, 0.95)
    assert (actual.folder, actual.basis) == (expected.folder, expected.basis)
    assert actual.probability > 0.9


def test_a_few_unfiled_messages_in_the_inbox_do_not_stop_filing(mailbox):
    mailbox.add(INBOX, build_messages("garden", 4, 100))
    assert mailbox.find_destination(build_message("garden", 200)) == "Garden"


def test_many_unfiled_messages_in_the_inbox_stop_filing(mailbox):
    mailbox.add(INBOX, build_messages("garden", 15, 100))
    assert mailbox.find_destination(build_message("garden", 200)) == INBOX


def test_preset_overrides_inbox_content_and_yields_to_a_move():
    mailbox = Mailbox(["News"], {Preset.NEWSLETTERS: "News"})
    mailbox.add(INBOX, build_messages("family", 25) + build_messages("astronomy", 25, **NEWSLETTER))
    assert mailbox.find_destination(build_message("astronomy", 100, **NEWSLETTER)) == "News"
    mailbox.move(build_message("astronomy", 100, **NEWSLETTER), INBOX)
    assert mailbox.find_destination(build_message("astronomy", 101, **NEWSLETTER)) == INBOX
    assert mailbox.find_destination(build_message("chess", 0, **NEWSLETTER | {"sender": "news@x.example"})) == "News"


def test_preset_yields_to_the_folder_that_holds_the_senders_mail():
    mailbox = Mailbox(["News", "Stars"], {Preset.NEWSLETTERS: "News"})
    mailbox.add("Stars", build_messages("astronomy", 10, **NEWSLETTER))
    assert mailbox.find_destination(build_message("astronomy", 100, **NEWSLETTER)) == "Stars"


def test_a_label_for_a_former_sort_folder_counts_as_the_inbox(mailbox):
    mailbox.move(build_message("garden", 100), "Removed")
    assert mailbox.find_destination(build_message("garden", 101)) == INBOX


def test_restored_classifier_predicts_the_same(mailbox):
    mailbox.move(build_message("chess", 0), "Chess")
    restored = FolderClassifier(SORT_FOLDERS).restore(mailbox.classifier.serialize())
    for topic in ("garden", "chess", "astronomy"):
        message = build_message(topic, 100)
        assert restored.predict(message, 0.95) == mailbox.classifier.predict(message, 0.95)


def test_state_of_other_folders_or_damaged_state_is_rejected(mailbox):
    serialized = mailbox.classifier.serialize()
    assert FolderClassifier(["Garden"]).restore(serialized) is None
    assert FolderClassifier(SORT_FOLDERS).restore(serialized[:-100]) is None
