"""Evaluation protocols. In each, a message is classified before anything is learned from it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from imapsort.domain.corrections import Correction, CorrectionKind
from imapsort.domain.labels import Example
from imapsort.evaluation.account import LabelUpdate, Outcome, Settings, SimulatedAccount
from imapsort.evaluation.corpus import concatenate_examples


class StoredMessage(NamedTuple):
    """A message of a live account, with the best available guess at its true label."""

    example: Example
    is_learned: bool  # False for quarantined mail that was not rescued, which is presumed to be spam.
    was_quarantined: bool | None = None  # None if it was never classified.
    correction: Correction | None = None


def train_then_test(training: Sequence[Example], test: Sequence[Example], settings: Settings) -> list[Outcome]:
    """Learn `training` in the order given, then classify `test` without learning from it."""
    return SimulatedAccount(settings, concatenate_examples([training])).decide_examples(test)


def cross_validate(folds: Sequence[Sequence[Example]], settings: Settings) -> Iterator[Outcome]:
    """Classify each fold after training on the others."""
    for test_index, fold in enumerate(folds):
        training = [example for index, other in enumerate(folds) if index != test_index for example in other]
        yield from train_then_test(training, fold, settings)


def replay_examples(examples: Iterable[Example], settings: Settings) -> Iterator[Outcome]:
    """Start untrained, and learn each true label right after the decision. A wrong decision is a user's correction."""
    account = SimulatedAccount(settings)
    for example in examples:
        (outcome,) = account.decide_examples([example])
        yield outcome
        correction = None
        if outcome.is_quarantined != outcome.is_spam:
            kind = CorrectionKind.REPORT if outcome.is_spam else CorrectionKind.RESCUE
            correction = Correction(kind=kind, created_at=example.received, label=example.label)
        account.apply_updates([LabelUpdate(example, example.label, correction)])


def replay_stored_messages(
    messages: Iterable[StoredMessage], tested_ids: set[int], settings: Settings
) -> Iterator[Outcome]:
    """Learn what the account learned, oldest first, and classify `tested_ids` once there is enough training."""
    account = SimulatedAccount(settings)
    updates: list[LabelUpdate] = []
    for example, is_learned, _, correction in messages:
        if example.id in tested_ids:
            account.apply_updates(updates)
            updates = []
            if account.classifier.readiness.ready:
                yield from account.decide_examples([example])
        if is_learned:
            updates.append(LabelUpdate(example, example.label, correction))
