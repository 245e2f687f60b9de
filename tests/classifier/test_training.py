import numpy as np

from imapsort.classifier import spam
from imapsort.classifier.example_table import ROW_TYPE
from imapsort.classifier.training import select_evictions
from imapsort.evaluation.account import LabelUpdate, Settings, SimulatedAccount
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM, INFERRED_HAM, INFERRED_SPAM
from tests.classifier.sample_mail import OPTIONS, build_examples


def build_eviction_input():
    """Return 110 ham examples whose ids are in order of age, with lower scores for the older ones."""
    table = np.zeros(110, ROW_TYPE)
    table["id"] = range(110)
    table["held_out_score"] = -2 + table["id"] / 1000
    return [(example_id, INFERRED_HAM) for example_id in range(110)], table


def test_nothing_is_evicted_within_capacity():
    assert select_evictions(*build_eviction_input(), 110) == []


def test_eviction_keeps_explicit_labels_hard_examples_and_the_minority_class():
    labels, table = build_eviction_input()
    labels[1] = (1, EXPLICIT_HAM)
    table["held_out_score"][2] = 0.9
    labels[3] = (3, INFERRED_SPAM)
    assert select_evictions(labels, table[::-1], 105) == [0, 4, 5, 6, 7]


def test_eviction_keeps_the_newest_example_among_explicit_labels():
    labels, table = build_eviction_input()
    labels[:-1] = [(example_id, EXPLICIT_HAM) for example_id, _ in labels[:-1]]
    assert select_evictions(labels, table[:50], 109) == [0]


def test_training_applies_changed_and_removed_labels():
    examples = build_examples(200)
    account = SimulatedAccount(Settings(OPTIONS), examples)
    account.apply_updates([LabelUpdate(examples[1], EXPLICIT_SPAM), LabelUpdate(examples[2], None)])
    assert account.classifier.readiness[:2] == (148, 51)


def test_a_refit_keeps_at_most_max_examples(monkeypatch):
    monkeypatch.setattr(spam, "MAX_EXAMPLES", 150)
    assert len(SimulatedAccount(Settings(OPTIONS), build_examples(200)).classifier.table) == 150
