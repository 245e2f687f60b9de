"""The spam classifier: a learner, its example table and its threshold."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from imapsort.classifier.example_table import concatenate_tables
from imapsort.classifier.learner import FeatureContribution, Learner
from imapsort.classifier.serialization import deserialize_arrays, serialize_arrays
from imapsort.domain.labels import Example
from imapsort.domain.options import LearnerOptions, Method
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.predictions import Prediction
lazy from imapsort.classifier.baselines.registry import BASELINE_LEARNERS
lazy from imapsort.classifier.svm.learner import SvmLearner

FORMAT_VERSION = 4
MIN_HAM = 30
MAX_EXAMPLES = 20_000

MAX_CHANGED_SHARE = 0.1  # Of the examples. Only a fit updates feature scales and held-out scores.
INCREMENTAL_COST_RATIO = 30  # The time of learn_example(), relative to that of one example in fit().
FIT_OVERHEAD = 1_000  # The fixed cost of fit(), in examples.
FOLD_COUNT = 5


class Readiness(NamedTuple):
    """The field names are persisted."""

    ham: int
    spam: int
    ham_needed: int
    spam_needed: int

    @property
    def ready(self) -> bool:
        return not (self.ham_needed or self.spam_needed)


def create_learner(options: LearnerOptions) -> Learner:
    return SvmLearner() if options.method == Method.SVM else BASELINE_LEARNERS[options.method](options)


class SpamClassifier:
    def __init__(self, options: LearnerOptions) -> None:
        self.options = options
        self.table = concatenate_tables([])
        self._learner = create_learner(options)
        self._change_count = 0  # Since the last fit.
        self._threshold: float | None = None

    @classmethod
    def load(cls, data: bytes, options: LearnerOptions) -> Self | None:
        """Return None if `data` is corrupt, or was saved with other features or options."""
        classifier = cls(options)
        arrays = deserialize_arrays(classifier._get_signature(), data)
        if arrays is None:
            return None
        classifier.table = arrays.pop("table")
        classifier._change_count = int(arrays.pop("change_count"))
        false_positive_rate, threshold = arrays.pop("threshold").tolist()
        if false_positive_rate == options.acceptable_loss:
            classifier._threshold = threshold
        classifier._learner.restore_arrays(arrays)
        return classifier

    def dump(self) -> bytes:
        arrays = {
            "table": self.table,
            "change_count": np.array(self._change_count),
            "threshold": np.array([self.options.acceptable_loss, self.threshold]),
            **self._learner.dump_arrays(),
        }
        return serialize_arrays(self._get_signature(), arrays)

    def _get_signature(self) -> str:
        # acceptable_loss affects only the threshold, which needs no refit.
        options = msgspec.structs.asdict(self.options)
        del options["acceptable_loss"]
        return f"{FORMAT_VERSION} {self._learner.version} {msgspec.json.encode(options).decode()}"

    def fit(self, examples: Iterable[Example]) -> None:
        """Train from scratch. `examples` is ordered oldest first, and is iterated once."""
        learner = create_learner(self.options)
        self.table = learner.fit(examples)
        self._learner, self._change_count, self._threshold = learner, 0, None

    def learn_example(self, example: Example) -> None:
        """Takes effect for the next message. To relabel an example, forget it first."""
        row = self._learner.learn_example(example, self.table)
        self.table = concatenate_tables([self.table, row])
        self._record_change()

    def forget_example(self, example: Example) -> None:
        """Remove the contribution of `example`, which carries the label that it was learned with."""
        for index in np.flatnonzero(self.table["id"] == example.id):
            self._learner.forget_example(example, self.table[index])
            self.table = np.delete(self.table, index)
            self._record_change()

    def _record_change(self) -> None:
        self._change_count += 1
        self._threshold = None

    def needs_refit(self, pending_count: int = 0) -> bool:
        """Whether fit() is due, or is faster than learning `pending_count` examples one by one."""
        size = len(self.table)
        is_stale = self._change_count + pending_count > MAX_CHANGED_SHARE * size
        return is_stale or pending_count * INCREMENTAL_COST_RATIO > size + FIT_OVERHEAD

    @property
    def readiness(self) -> Readiness:
        spam_count = int(self.table["is_spam"].sum())
        ham_count = len(self.table) - spam_count
        return Readiness(
            ham_count, spam_count, max(0, MIN_HAM - ham_count), max(0, self._learner.min_spam_count - spam_count)
        )

    @property
    def threshold(self) -> float:
        if self._threshold is None:
            self._threshold = self._learner.compute_threshold(self.table, self.options.acceptable_loss)
        return self._threshold

    def list_ham_ids(self) -> list[int]:
        return list(self.table["id"][~self.table["is_spam"]].tolist())

    def classify_messages(self, messages: Sequence[ParsedMessage]) -> list[Prediction]:
        return self._apply_readiness(self._learner.predict(messages, self.table, self.threshold))

    def predict_held_out(self, load_examples: Callable[[], Iterable[Example]]) -> dict[int, Prediction]:
        """Return a prediction for each learned example, by id, as if it had not been learned.

        `load_examples` is called only for a method that stores no held-out scores, which is cross-validated.
        """
        predictions = self._learner.predict_held_out(self.table, self.threshold)
        if predictions is None:
            return self._cross_validate(list(load_examples()))
        return dict(zip(self.table["id"].tolist(), self._apply_readiness(predictions), strict=True))

    def _cross_validate(self, examples: Sequence[Example]) -> dict[int, Prediction]:
        predictions: dict[int, Prediction] = {}
        for fold in range(FOLD_COUNT):
            classifier, test_examples = SpamClassifier(self.options), examples[fold::FOLD_COUNT]
            classifier.fit(example for index, example in enumerate(examples) if index % FOLD_COUNT != fold)
            fold_predictions = classifier.classify_messages([example.parsed_message for example in test_examples])
            predictions.update(zip([example.id for example in test_examples], fold_predictions, strict=True))
        return predictions

    def _apply_readiness(self, predictions: list[Prediction]) -> list[Prediction]:
        return predictions if self.readiness.ready else [item._replace(spam=False) for item in predictions]

    def explain_score(self, message: ParsedMessage, limit: int) -> list[FeatureContribution]:
        """Return the `limit` contributions of greatest magnitude, in descending order."""
        contributions = self._learner.compute_contributions(message, self.table)
        return sorted(contributions, key=lambda item: -abs(item.weight))[:limit]

    def get_top_words(self, messages: Iterable[ParsedMessage], limit: int) -> list[FeatureContribution]:
        """Return up to `limit` words of each sign, by descending mean contribution to the scores of `messages`."""
        words = sorted(self._learner.compute_word_weights(list(messages), limit), key=lambda item: -abs(item.weight))
        spam_words = [item for item in words if item.weight > 0]
        ham_words = [item for item in words if item.weight < 0]
        return spam_words[:limit] + ham_words[:limit][::-1]
