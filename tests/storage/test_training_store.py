import pytest

from imapsort.classifier.spam import SpamClassifier
from imapsort.classifier.training import train_classifier
from imapsort.domain.messages import MessageRecord
from imapsort.policy.labeling import EXPLICIT_SPAM
from imapsort.storage.database import open_database
from imapsort.storage.messages import MessageStore
from imapsort.storage.rows import encode_label
from imapsort.storage.serialization import serialize_parsed_messages
from imapsort.storage.training import TrainingStore
from tests.classifier.sample_mail import OPTIONS, build_examples

EXAMPLES = build_examples(120)


@pytest.fixture
def database(tmp_path):
    with open_database(tmp_path / "state.db", in_memory=True) as database:
        for example in EXAMPLES:
            identity = f"message {example.id}"
            record = MessageRecord(identity=identity, sender="", subject="", received=example.received)
            MessageStore(database).save(record)
            (data,) = serialize_parsed_messages([example.parsed_message])
            TrainingStore(database).save_parsed_messages({identity: data})
            set_label(database, identity, example.label)
        yield database


def set_label(database, identity, label):
    database.execute(
        "UPDATE messages SET label = ?, is_untrained = 1 WHERE identity = ?", (encode_label(label), identity)
    )


def corrupt_message(database, identity, data=b"\x28\xb5\x2f\xfd truncated"):
    database.execute("UPDATE parsed_messages SET packed = ? WHERE identity = ?", (data, identity))


@pytest.mark.parametrize("data", [b"", b"\x28\xb5\x2f\xfd truncated", "text instead of bytes"])
def test_a_corrupt_example_is_dropped_from_training_and_logged(database, caplog, data):
    corrupt_message(database, "message 1", data)
    store, classifier = TrainingStore(database), SpamClassifier(OPTIONS)
    assert store.load_parsed_messages(["message 1", "message 2"]) == {"message 2": EXAMPLES[2].parsed_message}
    train_classifier(classifier, store)
    store.delete_corrupt_messages()
    assert len(classifier.table) == len(store.list_labels()) == 119
    assert store.find_parsed_identities(["message 1"]) == set()
    assert "corrupt stored messages from training: 1" in caplog.text


def test_relabeling_a_corrupt_example_removes_its_old_label_from_the_model(database):
    store, classifier = TrainingStore(database), SpamClassifier(OPTIONS)
    train_classifier(classifier, store)
    corrupt_message(database, "message 1")
    set_label(database, "message 1", EXPLICIT_SPAM)
    train_classifier(classifier, store)
    assert classifier.readiness[:2] == (89, 30)
