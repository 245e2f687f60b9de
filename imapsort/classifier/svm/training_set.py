"""The tokenized examples of one fit."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import batched, chain, islice

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.example_table import ExampleTable, build_example_table, concatenate_tables
from imapsort.classifier.svm.base_model import BaseModel
from imapsort.classifier.svm.model import Floats, Mask
from imapsort.domain.labels import Example
from imapsort.domain.parsed_message import ParsedMessage, truncate_fields
from imapsort.features.sender_history import extract_sender_keys
from imapsort.features.signals import detect_signals
from imapsort.features.tokens import (
    BATCH_SIZE,
    FEATURE_COUNT,
    GROUPS,
    TokenBatch,
    TokenGroup,
    compute_sketches,
    tokenize_messages,
)
from imapsort.parallel import map_in_processes

_MAX_COUNTED_EXAMPLES = 2_000  # Enough to choose a process count, without holding every message in memory.


def extract_features(messages: Sequence[ParsedMessage], rows: ExampleTable) -> TokenBatch:
    """Return the tokens of up to BATCH_SIZE messages, and write their other features to `rows`."""
    # A message must have the same features when it is loaded from storage.
    messages = [truncate_fields(message) for message in messages]
    tokens = tokenize_messages(messages)
    rows["signals"] = [detect_signals(message) for message in messages]
    rows["sender_keys"] = [extract_sender_keys(message) for message in messages]
    rows["sketch"] = compute_sketches(tokens)
    return tokens


def compute_log_ratios(spam_rates: Floats, ham_rates: Floats, smoothing: float) -> Floats:
    """Return how much more frequent each feature is in spam than in ham."""
    log_ratios: Floats = np.log((spam_rates + smoothing) / (ham_rates + smoothing))
    return log_ratios


class TrainingSet:
    """Feature indices are renumbered to those in use, so that a small training set has small arrays."""

    def __init__(self, examples: Iterable[Example], base_model: BaseModel) -> None:
        self.base_model = base_model
        remaining = iter(examples)
        first_examples = list(islice(remaining, _MAX_COUNTED_EXAMPLES))
        tasks = batched(chain(first_examples, remaining), BATCH_SIZE, strict=False)
        results = list(map_in_processes(_extract_example_features, tasks, len(first_examples)))
        self.batches = [tokens for _, tokens in results]
        self.table = concatenate_tables([rows for rows, _ in results])
        self.feature_indices = _renumber_features([*self.batches, base_model.centroids])

    def iterate_batches(self) -> Iterator[tuple[slice, TokenBatch]]:
        """Yield each batch with its rows of `table`."""
        for number, tokens in enumerate(self.batches):
            yield slice(number * BATCH_SIZE, (number + 1) * BATCH_SIZE), tokens

    @cached_property
    def class_feature_counts(self) -> tuple[Floats, Floats]:
        """The document frequency of each feature in spam, and in ham."""
        is_spam = self.table["is_spam"]
        return self.count_features(is_spam), self.count_features(~is_spam)

    def count_features(self, is_selected: Mask) -> Floats:
        """Return the number of selected examples that have each feature."""
        counts = np.zeros(len(self.feature_indices), np.float32)
        for rows, tokens in self.iterate_batches():
            _add_counts(counts, tokens, is_selected[rows])
        return counts

    def count_base_features(self, is_selected: Mask) -> Floats:
        """As count_features(), for centroids."""
        counts = np.zeros(len(self.feature_indices), np.float32)
        _add_counts(counts, self.base_model.centroids, is_selected)
        return counts

    def find_group_features(self, groups: Sequence[TokenGroup]) -> Mask:
        """Return whether each feature occurs in one of `groups` of any example."""
        in_group = np.array([group in groups for group in GROUPS])
        is_found = np.zeros(len(self.feature_indices), bool)
        for tokens in self.batches:
            is_found[tokens.indices[np.tile(in_group, len(tokens.counts)).repeat(tokens.counts.ravel())]] = True
        return is_found


def _extract_example_features(examples: Sequence[Example]) -> tuple[ExampleTable, TokenBatch]:
    rows = build_example_table(examples)
    return rows, extract_features([example.parsed_message for example in examples], rows)


def _renumber_features(batches: Sequence[TokenBatch]) -> NDArray[np.intp]:
    """Renumber the indices of `batches` consecutively, in place, and return the original index of each number."""
    is_used = np.zeros(FEATURE_COUNT, bool)
    for tokens in batches:
        is_used[tokens.indices] = True
    feature_indices = np.flatnonzero(is_used)
    numbers = np.zeros(FEATURE_COUNT, np.int32)
    numbers[feature_indices] = np.arange(len(feature_indices))
    for tokens in batches:
        tokens.indices[:] = numbers.take(tokens.indices)
    return feature_indices


def _add_counts(counts: Floats, tokens: TokenBatch, is_selected: Mask) -> None:
    if is_selected.any():
        np.add.at(counts, tokens.indices[is_selected.repeat(tokens.counts.sum(axis=1))], np.float32(1))
