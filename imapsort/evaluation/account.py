"""An account in memory: a classifier and a sender table, updated and applied by the same code as a live one's."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from imapsort.classifier.spam import SpamClassifier
from imapsort.classifier.training import train_classifier
from imapsort.domain.corrections import Correction
from imapsort.domain.decisions import Decision
from imapsort.domain.labels import Example, Label
from imapsort.domain.options import LearnerOptions
from imapsort.domain.senders import Observation
from imapsort.policy.origins import build_origin
from imapsort.policy.rules import RuleContext, decide_message
from imapsort.policy.senders import SenderTable
from imapsort.policy.trust import SenderList, find_trusted_word


class Settings(NamedTuple):
    """The part of an account's configuration that affects its decisions."""

    options: LearnerOptions
    trusted_words: Sequence[str] = ()
    trusted_senders: Sequence[str] = ()
    blocked_senders: Sequence[str] = ()


class Outcome(NamedTuple):
    is_spam: bool  # The true label.
    score: float
    is_quarantined: bool
    decision: Decision | None = None  # None for the outcomes of another filter.


class LabelUpdate(NamedTuple):
    example: Example  # Its own label is the true one, and is not read.
    label: Label | None
    correction: Correction | None = None


class MemoryExampleStore:
    """Implements classifier.training.ExampleStore."""

    def __init__(self) -> None:
        self.pending: dict[int, Example | None] = {}  # None removes the label.
        self._learned: dict[int, Example] = {}

    def list_pending_ids(self) -> list[int]:
        return list(self.pending)

    def accept_pending_labels(self) -> None:
        self.evict_examples(list(self.pending))
        self._learned.update((example.id, example) for example in self.pending.values() if example)
        self.pending.clear()

    def load_examples(self, ids: Sequence[int]) -> list[Example]:
        examples = [self._learned[example_id] for example_id in ids if example_id in self._learned]
        return sorted(examples, key=lambda example: (example.received, example.id))

    def iterate_examples(self) -> list[Example]:
        return self.load_examples(list(self._learned))

    def list_labels(self) -> list[tuple[int, Label]]:
        return [(example.id, example.label) for example in self.iterate_examples()]

    def evict_examples(self, ids: Sequence[int]) -> None:
        for example_id in ids:
            self._learned.pop(example_id, None)


class SimulatedAccount:
    def __init__(self, settings: Settings, history: Iterable[Example] = ()) -> None:
        self.classifier = SpamClassifier(settings.options)
        self._store = MemoryExampleStore()
        self.ham_senders: set[str] = set()
        self._trusted_words = settings.trusted_words
        self._context = RuleContext(
            senders=SenderTable(),
            is_trained=False,
            trusted_senders=SenderList(settings.trusted_senders),
            blocked_senders=SenderList(settings.blocked_senders),
        )
        self.apply_updates(LabelUpdate(example, example.label) for example in history)

    def apply_updates(self, updates: Iterable[LabelUpdate]) -> None:
        for example, label, correction in updates:
            self._store.pending[example.id] = example._replace(label=label) if label else None
            if label and not label.spam:
                self.ham_senders.add(example.parsed_message.sender)
            self._context.senders.record_message(
                example.id, example.parsed_message, example.received, label, correction
            )
        train_classifier(self.classifier, self._store)

    def mark_read(self, example: Example) -> None:
        """Record that the user has read `example` in the Inbox. That teaches the model nothing yet."""
        origin = build_origin(example.parsed_message)
        observation = Observation(example.id, origin, example.received, None, is_read_and_unlabelled=True)
        self._context.senders.add_observations([observation])

    def decide_examples(self, examples: Sequence[Example], *, is_circuit_breaker_open: bool = False) -> list[Outcome]:
        """Return what would happen to `examples` if they arrived now."""
        context = self._context._replace(
            is_trained=self.classifier.readiness.ready, is_circuit_breaker_open=is_circuit_breaker_open
        )
        messages = [example.parsed_message for example in examples]
        decisions = [
            decide_message(message, prediction, context, find_trusted_word(message, self._trusted_words))
            for message, prediction in zip(messages, self.classifier.classify_messages(messages), strict=True)
        ]
        return [
            Outcome(example.label.spam, decision.score, decision.quarantine, decision)
            for example, decision in zip(examples, decisions, strict=True)
        ]
