"""The default learner. A score is the output of a linear SVM over tokens, plus a term for each signal."""

from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np

from imapsort.classifier.example_table import ROW_TYPE, ExampleTable, build_example_table, concatenate_tables
from imapsort.classifier.learner import Arrays, FeatureContribution, Scores
from imapsort.classifier.svm.base_model import BASE_MODEL_VERSION, load_base_model
from imapsort.classifier.svm.model import LinearModel, Mask, compute_dual_coefficient
from imapsort.classifier.svm.projection import EMPTY_DIRECTIONS, ClassDirections, ProjectedVector
from imapsort.classifier.svm.rescues import compute_protected_scores, find_outliers, find_rescues
from imapsort.classifier.svm.signal_weights import (
    fit_signal_weights,
    list_spam_signals,
    sum_signal_weights,
    unpack_signals,
)
from imapsort.classifier.svm.training_set import TrainingSet, extract_features
from imapsort.domain.labels import Example, LabelConfidence
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.predictions import Prediction, Signal
from imapsort.features import tokens
from imapsort.features.sender_history import MAX_TIME, SenderHistory
from imapsort.parallel import map_in_processes
lazy from imapsort.classifier.svm.contributions import compute_token_contributions, compute_word_weights
lazy from imapsort.classifier.svm.label_noise import (
    FULL_BOUND,
    OUTLIER_RESCUE_BOUND,
    LabelNoise,
    compute_dual_bound,
    estimate_label_noise,
)
lazy from imapsort.classifier.svm.solver import fit_model
lazy from imapsort.classifier.svm.threshold import compute_threshold

MIN_SKETCH_MATCHES = tokens.SKETCH_SIZE // 2
RESCUE_SIMILARITY = "signal: it closely resembles a message that you rescued"
# Outlier rescues are found at a fixed rate, because a change of acceptable_loss causes no refit.
REFERENCE_FALSE_POSITIVE_RATE = 0.001


class SvmLearner:
    version = f"svm 7, tokens {tokens.VERSION}, base model {BASE_MODEL_VERSION}"
    min_spam_count = 0  # The base model supplies spam.

    def __init__(self) -> None:
        self._model = LinearModel(np.ones(tokens.FEATURE_COUNT, np.uint8), np.ones(len(tokens.GROUPS), np.float32))
        self._directions = EMPTY_DIRECTIONS
        self._signal_weights: Scores = np.zeros(len(Signal))
        self._reference_score = 0.0
        self._cached_history: tuple[ExampleTable, SenderHistory] | None = None

    def fit(self, examples: Iterable[Example]) -> ExampleTable:
        training_set = TrainingSet(examples, load_base_model())
        table, noise = training_set.table, estimate_label_noise(training_set)
        self._add_history_signals(table, table)
        is_candidate = find_rescues(table, table) & noise.is_spam_like
        if is_candidate.any():
            # Similar rescues lower each other's held-out scores, so they are scored by a fit that has none of them.
            self._fit_weights(training_set, noise.restrict_ham(is_candidate, 0.0))
            noise = noise.restrict_ham(is_candidate & self._find_outliers(table, table), OUTLIER_RESCUE_BOUND)
        self._fit_weights(training_set, noise)
        return table

    def learn_example(self, example: Example, table: ExampleTable) -> ExampleTable:
        row = build_example_table([example])
        token_batch = extract_features([example.parsed_message], row)
        self._score_rows(token_batch, row, table)
        (vector,) = self._model.vectorize(token_batch)
        bound = compute_dual_bound(example.label, float(row["held_out_score"][0]))
        if find_rescues(row, table)[0] and self._find_outliers(row, table)[0]:
            bound = -OUTLIER_RESCUE_BOUND
        projected = ProjectedVector(vector, self._model, self._directions)
        coefficient = compute_dual_coefficient(self._model.compute_margin(vector), 0.0, bound, projected.squared_norm)
        if coefficient:
            projected.add_to_model(coefficient)
        row["dual_coefficient"], row["is_suspect"] = coefficient, abs(bound) < FULL_BOUND
        return row

    def forget_example(self, example: Example, row: np.void) -> None:
        if coefficient := float(row["dual_coefficient"]):
            (vector,) = self._model.vectorize(_extract_new_features([example.parsed_message])[1])
            ProjectedVector(vector, self._model, self._directions).add_to_model(-coefficient)

    def predict(self, messages: Sequence[ParsedMessage], table: ExampleTable, threshold: float) -> list[Prediction]:
        batches, tables = batched(messages, tokens.BATCH_SIZE, strict=False), []
        for rows, token_batch in map_in_processes(_extract_new_features, batches, len(messages)):
            self._score_rows(token_batch, rows, table)
            tables.append(rows)
        return self._build_predictions(concatenate_tables(tables), table, threshold)

    def predict_held_out(self, table: ExampleTable, threshold: float) -> list[Prediction]:
        return self._build_predictions(table, table, threshold)

    def compute_threshold(self, table: ExampleTable, false_positive_rate: float) -> float:
        is_ham = ~(table["is_spam"] | table["is_suspect"])
        # Explicit labels are mostly rescues, which are no random sample of ham, unless they come from a corpus.
        is_inferred_ham = is_ham & (table["confidence"] < LabelConfidence.EXPLICIT)
        if 2 * is_inferred_ham.sum() >= is_ham.sum():
            is_ham = is_inferred_ham
        ham_scores = table["held_out_score"][is_ham][np.argsort(table["received"][is_ham], kind="stable")]
        return compute_threshold(ham_scores, self._reference_score, int(table["is_spam"].sum()), false_positive_rate)

    def compute_contributions(self, message: ParsedMessage, table: ExampleTable) -> list[FeatureContribution]:
        row, token_batch = _extract_new_features([message])
        self._score_rows(token_batch, row, table)
        weights = (unpack_signals(row["signals"])[0] * self._signal_weights).tolist()
        signals = [
            FeatureContribution(f"signal: {signal}", weight)
            for signal, weight in zip(Signal, weights, strict=True)
            if weight
        ]
        if reduction := float((compute_protected_scores(row, table) - row["held_out_score"])[0]):
            signals.append(FeatureContribution(RESCUE_SIMILARITY, reduction))
        return signals + compute_token_contributions(message, self._model)

    def compute_word_weights(self, messages: Sequence[ParsedMessage], limit: int) -> list[FeatureContribution]:
        return compute_word_weights(messages, self._model, limit)

    def dump_arrays(self) -> Arrays:
        return {
            "feature_scales": self._model.feature_scales,
            "group_weights": self._model.group_weights,
            "weights": self._model.weights,
            "direction_indices": self._directions.indices,
            "direction_basis": self._directions.basis,
            "signal_weights": self._signal_weights,
            "reference_score": np.array(self._reference_score),
        }

    def restore_arrays(self, arrays: Arrays) -> None:
        self._model = LinearModel(arrays["feature_scales"], arrays["group_weights"], arrays["weights"])
        self._directions = ClassDirections(arrays["direction_indices"], arrays["direction_basis"])
        self._signal_weights = arrays["signal_weights"]
        self._reference_score = float(arrays["reference_score"])

    def _fit_weights(self, training_set: TrainingSet, noise: LabelNoise) -> None:
        table = training_set.table
        self._model, self._directions, self._reference_score = fit_model(training_set, noise)
        self._signal_weights = fit_signal_weights(table)
        table["held_out_score"] += sum_signal_weights(table["signals"], self._signal_weights)

    def _find_outliers(self, rows: ExampleTable, table: ExampleTable) -> Mask:
        return find_outliers(rows, self.compute_threshold(table, REFERENCE_FALSE_POSITIVE_RATE))

    def _score_rows(self, token_batch: tokens.TokenBatch, rows: ExampleTable, table: ExampleTable) -> None:
        """Add the sender history of `table` to the signals of `rows`, and fill in their held-out scores."""
        self._add_history_signals(rows, table)
        signal_scores = sum_signal_weights(rows["signals"], self._signal_weights)
        rows["held_out_score"] = self._model.compute_scores(token_batch) + signal_scores

    def _add_history_signals(self, rows: ExampleTable, table: ExampleTable) -> None:
        # SpamClassifier replaces its table at each change.
        if self._cached_history is None or self._cached_history[0] is not table:
            self._cached_history = table, SenderHistory(table["sender_keys"], table["received"], table["is_spam"])
        rows["signals"] = self._cached_history[1].add_signals(rows["signals"], rows["sender_keys"], rows["received"])

    def _build_predictions(self, rows: ExampleTable, table: ExampleTable, threshold: float) -> list[Prediction]:
        scores = compute_protected_scores(rows, table)
        predictions = [Prediction(score, threshold, False) for score in scores.tolist()]
        spam_indices = np.flatnonzero(scores > threshold)
        spam_rows, weights = rows[spam_indices], self._signal_weights.tolist()
        similar_counts = _count_similar_spam(spam_rows, table)
        for index, mask, count in zip(
            spam_indices.tolist(), spam_rows["signals"].tolist(), similar_counts, strict=True
        ):
            predictions[index] = Prediction(
                predictions[index].score, threshold, True, list_spam_signals(mask, weights), count
            )
        return predictions


def _count_similar_spam(rows: ExampleTable, table: ExampleTable) -> list[int]:
    """Learned spam gets 0. No listing gives its reasons, and comparing all of it would take quadratic time."""
    counts = [0] * len(rows)
    if rows["is_spam"].all():
        return counts
    spam_sketches = np.ascontiguousarray(table["sketch"][table["is_spam"]].T)
    sketches = rows["sketch"][:, :, None]
    for index in np.flatnonzero(~rows["is_spam"]).tolist():
        sketch = sketches[index]
        is_match = spam_sketches == sketch
        if not sketch.all():
            is_match &= sketch != 0
        match_counts = np.add.reduce(is_match.view(np.uint8), dtype=np.uint8)
        counts[index] = int(np.count_nonzero(match_counts >= MIN_SKETCH_MATCHES))
    return counts


def _extract_new_features(messages: Sequence[ParsedMessage]) -> tuple[ExampleTable, tokens.TokenBatch]:
    """Return the rows and tokens of unlabeled messages that arrive after every example."""
    rows = np.zeros(len(messages), ROW_TYPE)
    rows["received"] = MAX_TIME
    return rows, extract_features(messages, rows)
