"""A database written by release 0.1.0 opens without data loss. README.md describes the fixture."""

import json

import msgspec
import pytest

from imapsort.config.accounts import load_accounts
from imapsort.demo.samples import SampleMail
from imapsort.domain.labels import LabelState
from imapsort.domain.messages import SortState
from imapsort.sync.session import open_reader

pytestmark = pytest.mark.usefixtures("released_config")

# Keys are those of expected.json["states"]; values test a message record for that state.
STATE_PREDICATES = {
    "pending": lambda record: record.is_pending,
    "awaiting_implicit_label": lambda record: record.label_state is LabelState.AWAITING_RETENTION,
    "disputed": lambda record: record.label_state is LabelState.DISPUTED,
    "ambiguous_location": lambda record: record.sort_state is SortState.AMBIGUOUS,
    "rescued": lambda record: record.sort_state is SortState.RESCUED,
    "digest": lambda record: record.is_digest,
}


def encode_label(label):
    """Return the format-1 integer: confidence from 1 to 3, negative for ham, 0 for no label."""
    return 0 if label is None else int(label.confidence) * (1 if label.spam else -1)


def read_stored_state(config_path, expected):
    """Read what the CLI does not print, in the structure of expected.json.

    Only this function, encode_label and STATE_PREDICATES use the storage API.
    """
    with open_reader(load_accounts(config_path)["personal"]) as session:
        records_by_id = session.messages.get_by_id([message["id"] for message in expected["messages"]])
        records = sorted(records_by_id.values(), key=lambda record: record.id)
        examples = {example.id: example for example in session.training.iterate_examples()}
        return {
            "messages": [
                {
                    "id": record.id,
                    "sender": record.sender,
                    "subject": record.subject,
                    "label": encode_label(record.label),
                }
                for record in records
            ],
            "example_labels": [
                {"id": message_id, "label": encode_label(examples[message_id].label)} for message_id in sorted(examples)
            ],
            "states": {
                state: [record.id for record in records if predicate(record)]
                for state, predicate in STATE_PREDICATES.items()
            },
            "pending_moves": [
                {
                    "message": intent.message_id,
                    "source": intent.source,
                    "source_uidvalidity": intent.source_uidvalidity,
                    "target": intent.target,
                    "target_uidvalidity": intent.target_uidvalidity,
                    "target_uidnext": intent.target_uidnext,
                }
                for intent in session.intents.get_all().values()
            ],
            "own_addresses": sorted(session.senders.get_own_addresses()),
            "correspondents": sorted(session.senders.find_correspondents(expected["correspondents"])),
            # to_builtins applies the persisted field names, and omits fields that decoded to their defaults.
            "parsed_messages": {
                message_id: json.loads(json.dumps(msgspec.to_builtins(example.parsed_message)))
                for message_id, example in examples.items()
            },
        }


def select_keys(actual, keys):
    return {key: actual[key] for key in keys}


@pytest.mark.parametrize(
    "section", ["messages", "example_labels", "states", "pending_moves", "own_addresses", "correspondents"]
)
def test_stored_state_is_preserved(released_config, expected, section):
    assert read_stored_state(released_config, expected)[section] == expected[section]


def test_parsed_message_fields_are_preserved(released_config, expected):
    parsed_messages = read_stored_state(released_config, expected)["parsed_messages"]
    for message in expected["parsed_messages"]:
        populated_fields = {name: value for name, value in message["fields"].items() if value}
        assert select_keys(parsed_messages[message["id"]], populated_fields) == populated_fields
    assert all(fields["subject"] and fields["text"] for fields in parsed_messages.values())


def test_status_reports_stored_counts(run_json, expected):
    assert select_keys(run_json("status")["personal"], expected["status"]) == expected["status"]


def test_log_lists_every_event(run_json, expected):
    entries = run_json("log", "--limit", 1000)["personal"]
    assert [select_keys(entry, expected["log"][0]) for entry in entries] == expected["log"]


def test_explain_reports_event_history_and_stored_text(run_json, expected):
    for message in expected["parsed_messages"]:
        explanation = run_json("explain", message["id"])
        assert explanation["message"]["subject"] == message["fields"]["subject"]
        assert explanation["opening"] == message["fields"]["text"][:600]
        assert explanation["today"]["evidence"]
        expected_events = [entry["what"] for entry in expected["log"] if entry["id"] == message["id"]]
        assert [entry["what"] for entry in explanation["history"]] == expected_events


def test_classify_uses_stored_training_data(run_json, tmp_path):
    samples = SampleMail(seed=23)
    messages = [
        ("spam", samples.build_spam()),
        ("ham", samples.build_ham()),
        ("spam", samples.compose("news@blocked.example", "Friday", "See you on Friday.")),
    ]
    for expected_verdict, raw_message in messages:
        path = tmp_path / "message.eml"
        path.write_bytes(raw_message)
        (result,) = run_json("classify", path)["personal"]
        assert result["verdict"] == expected_verdict


def test_run_completes_pending_move_and_moves_nothing_else(run_json, released_mailbox, released_config, expected):
    def list_subjects():
        return {
            folder: sorted(released_mailbox.fetch_subjects(folder).values())
            for folder in released_mailbox.list_folders()
        }

    # Otherwise the pass may append a digest, depending on the current date.
    released_config.write_text(released_config.read_text().replace('digest = "daily"', 'digest = "off"'))
    expected_subjects = list_subjects()
    assert "Interrupted move" in expected_subjects["Quarantine"]
    assert {"Rescued by move", "Rescued by command", "Returned in bulk"} <= set(expected_subjects["INBOX"])
    expected_subjects["INBOX"].remove("Interrupted move")

    result = run_json("run", "--once")["personal"]

    assert [entry["subject"] for entry in result["quarantined"]] == ["Interrupted move"]
    assert list_subjects() == expected_subjects
    stored_state = read_stored_state(released_config, expected)
    assert stored_state["pending_moves"] == []
    assert stored_state["states"]["rescued"] == expected["states"]["rescued"]
    assert [label for label in expected["example_labels"] if label not in stored_state["example_labels"]] == []
