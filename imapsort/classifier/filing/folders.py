"""The folder classifier that live accounts and `evaluate` share."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched, chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.filing.calibration import MAX_OUTCOMES, Calibrator
from imapsort.classifier.filing.features import FEATURE_VERSION, extract_features
from imapsort.classifier.filing.history import (
    IGNORED_CLASS_INDEX,
    INBOX_INDEX,
    ExampleHistory,
    get_source,
)
from imapsort.classifier.filing.linear import LinearModel, Scores, SparseVector, Update, find_rival
from imapsort.classifier.filing.source_rules import (
    apply_latest_move,
    count_streak,
    get_learned_class_indices,
    is_pending,
)
from imapsort.classifier.serialization import deserialize_arrays, serialize_arrays
from imapsort.domain.filing import FolderLabel, FolderPrediction, LabelOrigin, PredictionBasis, Preset
from imapsort.domain.folders import INBOX
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.parallel import map_in_processes
lazy from imapsort.classifier.filing.presets import predict_preset

# Returns the messages with the given ids. It may omit those whose text is no longer stored.
type MessageLoader = Callable[[Sequence[int]], Mapping[int, ParsedMessage]]

# With fewer examples of what belongs in no sort folder, any unfamiliar message resembles one of the sort folders.
MIN_INBOX_EXAMPLES = 20

_LOAD_BATCH_SIZE = 200
_PREDICTION_BATCH_SIZE = 250  # The model is sent to a worker process with each batch.
_MIN_CHRONOLOGICAL_INBOX_EXAMPLES = 10
_MIN_FILED_SHARE = 0.25


class FolderClassifier:
    def __init__(self, sort_folders: Iterable[str], presets: Mapping[Preset, str] = frozendict()) -> None:
        """`presets` maps each enabled preset to one of `sort_folders`."""
        self.folders = (INBOX, *sorted(set(sort_folders) - {INBOX}))
        self._presets = presets
        self._class_indices = {folder: index for index, folder in enumerate(self.folders)}
        self._reset()

    @property
    def signature(self) -> str:
        """A stored model is usable only by a classifier with the same signature."""
        return repr((FEATURE_VERSION, self.folders, sorted(map(str, self._presets))))

    def predict(self, message: ParsedMessage, precision: float) -> FolderPrediction:
        """File only if the estimated probability is at least `precision`, or if a move or a preset applies."""
        source = get_source(message)
        rows = self._history.find_by_source(source)
        class_indices = get_learned_class_indices(rows)
        best_index, margin = self._find_best_class(self._model.build_vector(extract_features(message)))
        probability = self._calibrator.estimate_probability(margin, count_streak(source, class_indices, best_index))
        if (moved_index := apply_latest_move(rows, best_index, margin)) is not None:
            return FolderPrediction(self.folders[moved_index], 1.0, moved_index != INBOX_INDEX, PredictionBasis.MOVE)
        is_familiar = best_index in class_indices or self._example_counts[INBOX_INDEX] >= MIN_INBOX_EXAMPLES
        should_file = best_index != INBOX_INDEX and probability >= precision and bool(is_familiar)
        prediction = FolderPrediction(self.folders[best_index], probability, should_file)
        # A preset takes precedence unless the user has filed mail from this source in another sort folder.
        preset_prediction = self._predict_by_preset(message)
        if preset_prediction and set(class_indices.tolist()) <= {
            INBOX_INDEX,
            self._class_indices[preset_prediction.folder],
        }:
            return prediction if should_file and prediction.folder == preset_prediction.folder else preset_prediction
        return prediction

    def predict_messages(self, messages: Sequence[ParsedMessage], precision: float) -> list[FolderPrediction]:
        """Like `predict`, on several cores if there are many messages."""
        batches = batched(messages, _PREDICTION_BATCH_SIZE, strict=False)
        results = map_in_processes(partial(self._predict_batch, precision), batches, len(messages))
        return list(chain.from_iterable(results))

    def learn(
        self,
        changes: Mapping[int, FolderLabel | None],
        load_labels: Callable[[], Mapping[int, FolderLabel]],
        load_messages: MessageLoader,
    ) -> None:
        """Replace the label of each message id in `changes`, where None removes the example.

        More changes than learned examples cause a refit on `load_labels()`, which must include them.
        """
        if len(changes) > len(self._history):
            self.fit(load_labels(), load_messages)
        else:
            self._update(changes, load_messages)

    def fit(self, labels: Mapping[int, FolderLabel], load_messages: MessageLoader) -> None:
        """Train from scratch on `labels`, which are keyed by message id."""
        self._reset()
        shuffled_ids, chronological_ids = _split_training_order(labels)
        for message_ids, is_recent in ((shuffled_ids, False), (chronological_ids, True)):
            for message_id, message in _load_in_batches(message_ids, load_messages):
                self._train(message_id, message, labels[message_id], is_recent=is_recent)

    def list_unfiled_examples(self) -> list[int]:
        """Return the ids of the Inbox's examples from sources that the user often files. `sweep` holds them out."""
        rows = self._history.rows
        keys = np.where(rows["list_key"], rows["list_key"], rows["sender_key"])
        _, source_indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
        filed_shares = np.bincount(source_indices, rows["class_index"] > INBOX_INDEX) / counts
        is_inbox_content = (rows["class_index"] <= INBOX_INDEX) & (rows["origin"] == LabelOrigin.CONTENT)
        is_often_filed = (filed_shares[source_indices] >= _MIN_FILED_SHARE) & (keys != 0)
        return list(map(int, rows["message_id"][is_inbox_content & is_often_filed]))

    def serialize(self) -> bytes:
        (weight_indices,) = self._model.weights.nonzero()
        arrays: dict[str, NDArray[Any]] = {
            "weight_indices": weight_indices.astype(np.uint32),
            "weight_values": self._model.weights[weight_indices],
            "document_frequencies": self._model.document_frequencies,
            "document_count": np.array(self._model.document_count),
            "example_counts": self._example_counts,
            "history": self._history.rows,
            "outcomes": np.array(self._calibrator.outcomes),
        }
        return serialize_arrays(self.signature, arrays)

    def restore(self, serialized: bytes) -> Self | None:
        """Load the state of a new classifier. Return None if `serialized` is damaged or has another signature."""
        if (arrays := deserialize_arrays(self.signature, serialized)) is None:
            return None
        self._model.weights[arrays["weight_indices"]] = arrays["weight_values"]
        self._model.document_frequencies = arrays["document_frequencies"]
        self._model.document_count = int(arrays["document_count"])
        self._example_counts = arrays["example_counts"]
        self._history = ExampleHistory(arrays["history"])
        self._calibrator.outcomes.extend(map(tuple, arrays["outcomes"].tolist()))
        return self

    def _predict_batch(self, precision: float, messages: Sequence[ParsedMessage]) -> list[FolderPrediction]:
        return [self.predict(message, precision) for message in messages]

    def _reset(self) -> None:
        self._model = LinearModel(max(2, len(self.folders)))
        self._history = ExampleHistory()
        self._calibrator = Calibrator()
        self._example_counts = np.zeros(max(2, len(self.folders)), np.int32)

    def _update(self, changes: Mapping[int, FolderLabel | None], load_messages: MessageLoader) -> None:
        removed = {int(row["message_id"]): row for row in self._history.remove(changes)[::-1]}
        trained_ids = [key for key, row in removed.items() if row["class_index"] != IGNORED_CLASS_INDEX]
        for message_id in trained_ids:
            self._example_counts[removed[message_id]["class_index"]] -= 1
        for message_id, message in _load_in_batches(trained_ids, load_messages):
            row = removed[message_id]
            update = Update(int(row["class_index"]), int(row["rival_index"]), float(row["step"]))
            self._model.untrain(extract_features(message), update)
        labels = {message_id: label for message_id, label in changes.items() if label}
        for message_id, message in _load_in_batches(_sort_by_time(labels, labels), load_messages):
            self._train(message_id, message, labels[message_id], is_recent=True)

    def _train(self, message_id: int, message: ParsedMessage, label: FolderLabel, *, is_recent: bool) -> None:
        # A label that a reversal restores may name a folder that is no longer a sort folder.
        source, class_index = get_source(message), self._class_indices.get(label.folder, INBOX_INDEX)
        rows = self._history.find_by_source(source) if is_recent else self._history.rows[:0]
        # Inbox mail is no counterexample if the user has yet to file it, or if it predates a preset that covers it.
        is_inbox_content = class_index == INBOX_INDEX and label.origin is LabelOrigin.CONTENT
        if is_inbox_content and (is_pending(rows) or self._predict_by_preset(message)):
            self._history.append(message_id, label, source, Update(IGNORED_CLASS_INDEX, IGNORED_CLASS_INDEX, 0))
            return
        vector = self._model.build_vector(extract_features(message))
        # Correct automatic moves yield no examples, so counting the incorrect ones would bias the calibration.
        if is_recent and label.origin is not LabelOrigin.CORRECTION and self._has_sort_folder_examples():
            best_index, margin = self._find_best_class(vector)
            streak = count_streak(source, get_learned_class_indices(rows), best_index)
            self._calibrator.add_outcome(margin, streak, is_correct=best_index == class_index)
        self._example_counts[class_index] += 1
        self._history.append(message_id, label, source, self._model.train(vector, self._score(vector), class_index))

    def _has_sort_folder_examples(self) -> bool:
        return bool(self._example_counts[INBOX_INDEX + 1 :].any())

    def _score(self, vector: SparseVector) -> Scores:
        """Classes without examples score -inf, unless they are needed to make two classes."""
        scores = self._model.compute_scores(vector)
        is_excluded = self._example_counts == 0
        if len(scores) - np.count_nonzero(is_excluded) < 2:
            is_excluded[INBOX_INDEX if is_excluded[INBOX_INDEX] else INBOX_INDEX + 1] = False
        scores[is_excluded] = -np.inf
        return scores

    def _find_best_class(self, vector: SparseVector) -> tuple[int, float]:
        """Return the index of the class with the highest score, and its margin over the second."""
        if not self._has_sort_folder_examples():
            return INBOX_INDEX, 0.0
        scores = self._score(vector)
        best_index = int(scores.argmax())
        return best_index, find_rival(scores, best_index)[1]

    def _predict_by_preset(self, message: ParsedMessage) -> FolderPrediction | None:
        if self._presets and (match := predict_preset(message)) and match.preset in self._presets:
            return FolderPrediction(self._presets[match.preset], match.probability, True, PredictionBasis.PRESET)
        return None


def _split_training_order(labels: Mapping[int, FolderLabel]) -> tuple[list[int], list[int]]:
    """Return the ids of each folder's older examples, shuffled, and of the newer ones, oldest first.

    An online learner favors what it saw last. Shuffling protects folders that have been dormant, or that were imported
    one after another; the chronological part follows current habits and calibrates the model.
    """
    ids_by_folder = defaultdict(list)
    for message_id in _sort_by_time(labels, labels):
        ids_by_folder[labels[message_id].folder].append(message_id)
    newer_share = min(0.5, MAX_OUTCOMES / max(1, len(labels)))
    older_ids, newer_ids = [], []
    for folder, message_ids in ids_by_folder.items():
        minimum = _MIN_CHRONOLOGICAL_INBOX_EXAMPLES if folder == INBOX else 1
        newer_count = max(minimum, int(newer_share * len(message_ids)))
        older_ids += message_ids[:-newer_count]
        newer_ids += message_ids[-newer_count:]
    random.Random(0).shuffle(older_ids)
    return older_ids, _sort_by_time(newer_ids, labels)


def _sort_by_time(message_ids: Iterable[int], labels: Mapping[int, FolderLabel]) -> list[int]:
    return sorted(message_ids, key=lambda message_id: (labels[message_id].timestamp, message_id))


def _load_in_batches(message_ids: Sequence[int], load_messages: MessageLoader) -> Iterator[tuple[int, ParsedMessage]]:
    for batch in batched(message_ids, _LOAD_BATCH_SIZE, strict=False):
        messages = load_messages(batch)
        yield from ((message_id, messages[message_id]) for message_id in batch if message_id in messages)
