"""The stored sender table, which loads only part of the history, agrees with the in-memory one."""

import random
from pathlib import Path

import pytest

from imapsort.domain.corrections import Correction, CorrectionKind
from imapsort.domain.decisions import Rule
from imapsort.domain.messages import MessageRecord
from imapsort.domain.predictions import Prediction
from imapsort.parsing.message import parse_message
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM, INFERRED_HAM, INFERRED_SPAM, WEAK_HAM
from imapsort.policy.origins import build_origin
from imapsort.policy.rules import RuleContext, decide_message
from imapsort.policy.senders import SenderTable
from imapsort.storage.database import open_database
from imapsort.storage.messages import MessageStore
from imapsort.storage.senders import SenderStore
from imapsort.storage.serialization import serialize_parsed_messages
from imapsort.storage.training import TrainingStore

LABELS = [INFERRED_HAM] * 20 + [WEAK_HAM] * 5 + [None] * 8 + [INFERRED_SPAM] * 2 + [EXPLICIT_SPAM, EXPLICIT_HAM]


def build_random_message(generator, failure_probability):
    result = "fail" if generator.random() < failure_probability else "pass"
    fields = [
        f"Authentication-Results: mx.provider.example; dmarc={result}",
        f"From: user{int(generator.expovariate(0.4))}@site{int(generator.expovariate(0.3))}.example",
        *(["List-Id: <birds.lists.example>"] if generator.random() < 0.1 else []),
    ]
    return parse_message("\n".join(fields).encode())


@pytest.mark.parametrize("seed", range(3))
def test_stored_and_in_memory_tables_decide_alike(seed):
    generator, memory_table = random.Random(seed), SenderTable()
    with open_database(Path("absent.db"), in_memory=True) as database:
        for number in range(1000):
            message, label = build_random_message(generator, 0.03), generator.choice(LABELS)
            kind = {EXPLICIT_SPAM: CorrectionKind.REPORT, EXPLICIT_HAM: CorrectionKind.RESCUE}.get(label)
            correction = kind and Correction(kind=kind, created_at=number + 0.5, label=label)
            TrainingStore(database).save_parsed_messages({str(number): serialize_parsed_messages([message])[0]})
            record = MessageRecord(
                identity=str(number), sender=message.sender, received=number, label=label, correction=correction
            )
            memory_table.record_message(MessageStore(database).save(record), message, number, label, correction)

        store, rules = SenderStore(database), set()
        assert store.load_full_table().list_rules() == memory_table.list_rules()
        for _ in range(150):
            message = build_random_message(generator, 0.4)
            stored, expected = (
                decide_message(message, Prediction(1, 0, True), RuleContext(table, True))
                for table in (store.load_table([message], [build_origin(message)]), memory_table)
            )
            assert stored == expected
            rules.add(stored.rule)
    assert {Rule.FORGED, Rule.REGULAR_SENDER, Rule.RESCUED_SENDER, Rule.HIGH_SCORE} <= rules
