import random

import pytest
from msgspec.structs import replace

from imapsort.domain.labels import LabelConfidence
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.evaluation.account import Outcome, Settings
from imapsort.evaluation.metrics import compute_metrics
from imapsort.evaluation.plans import plan_account
from imapsort.evaluation.protocols import StoredMessage, cross_validate, replay_examples, train_then_test
from imapsort.evaluation.simulation import Act, schedule_acts, simulate_corrections
from imapsort.policy import labeling
from tests.classifier.sample_mail import OPTIONS, build_example, build_examples, build_message, build_vocabulary

SETTINGS = Settings(OPTIONS)


def set_sender(example, sender):
    return example._replace(parsed_message=replace(example.parsed_message, sender=sender))


def test_no_protocol_learns_a_label_before_predicting_it():
    generator = random.Random(1)
    noise = [
        build_example(number, build_message(number, False), generator.random() < 0.5, LabelConfidence.EXPLICIT)
        for number in range(120)
    ]
    for outcomes in (replay_examples(noise, SETTINGS), cross_validate([noise[:60], noise[60:]], SETTINGS)):
        assert 35 < compute_metrics(list(outcomes)).one_minus_roca_percent < 65


def test_sender_rules_override_the_score():
    history = [set_sender(item, "" if item.label.spam else "ann@friend.example") for item in build_examples(400)]
    spam, ham = (build_example(9000, build_message(9000, label), label) for label in (True, False))
    arrivals = [
        set_sender(spam, "ann@friend.example"),
        set_sender(spam, "new@other.example"),
        set_sender(ham, "a@bad.example"),
    ]
    outcomes = train_then_test(history, arrivals, Settings(OPTIONS, blocked_senders=["@bad.example"]))
    assert [outcome.is_quarantined for outcome in outcomes] == [False, True, True]


def test_an_account_replay_counts_quarantined_mail_and_only_what_was_sorted():
    examples = build_examples(480)
    history = [StoredMessage(example, True) for example in examples[:400]]
    # Caught spam is never learned, so the learned examples alone would show no catch.
    arrivals = [StoredMessage(example, not example.label.spam, example.label.spam) for example in examples[400:]]
    plan = plan_account("home", history + arrivals, SETTINGS)
    metrics = compute_metrics(list(plan.outcomes))
    assert (metrics.false_positives.total, metrics.true_positives.total) == (60, 20)
    assert metrics.recall > 0.8
    assert "caught 20 of their 20 spam" in plan.title


def test_an_account_without_decisions_replays_its_read_mail_from_readiness():
    unread = [build_example(number, build_message(number, False), False, LabelConfidence.WEAK) for number in (60, 61)]
    plan = plan_account("home", [StoredMessage(example, True) for example in build_examples(60) + unread], SETTINGS)
    assert len(list(plan.outcomes)) == 20
    assert "sorted no spam yet" in plan.title


def build_campaign():
    words, generator = build_vocabulary("campaign", 40), random.Random(1)
    spam = [ParsedMessage(text=" ".join(generator.choices(words, k=30))) for _ in range(300)]
    return [
        build_example(number, build_message(number + 5000, False) if number % 3 else spam[number], number % 3 == 0)
        for number in range(300)
    ]


def test_corrections_teach_a_new_campaign_a_day_later():
    outcomes = list(simulate_corrections(build_examples(300), build_campaign(), SETTINGS))
    assert compute_metrics(outcomes[:48]).true_positives.count == 0
    assert compute_metrics(outcomes[200:]).recall > 0.9
    assert compute_metrics(outcomes).false_positives.count == 0


def test_corrections_teach_only_by_the_labeling_policy(monkeypatch):
    monkeypatch.setattr(labeling, "infer_label_from_move", lambda *_, **__: None)
    monkeypatch.setattr(labeling, "apply_retention_label", lambda record, *_, **__: record)
    monkeypatch.setattr(labeling, "infer_label_from_deletion", lambda _: None)
    history, arrivals = build_examples(300), build_campaign()
    assert list(simulate_corrections(history, arrivals, SETTINGS)) == train_then_test(history, arrivals, SETTINGS)


def test_two_percent_of_acts_are_slips_and_half_of_those_are_reversed():
    examples = [build_example(number, ParsedMessage(), True) for number in range(10_000)]
    acts = [item.act for example in examples for item in schedule_acts(example, Outcome(True, 1.0, True), 0.02)]
    assert (acts.count(Act.RESCUE), acts.count(Act.REVERSE_MOVE)) == pytest.approx((200, 100), rel=0.2)
