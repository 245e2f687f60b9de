"""Attribution of scores to the words that a reader can see."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import batched

import numpy as np

from imapsort.classifier.learner import WORD_COUNT_SMOOTHING, FeatureContribution
from imapsort.classifier.svm.model import LinearModel
from imapsort.domain.parsed_message import ParsedMessage, truncate_fields
from imapsort.features.hashing import SYMBOL, TokenSpans
from imapsort.features.tokens import (
    BATCH_SIZE,
    attribute_weights,
    iterate_occurrences,
    iterate_token_names,
    tokenize_messages,
)

UNKNOWN_CONTENT = "signal: little of it resembles any mail that was learned"


def compute_token_contributions(message: ParsedMessage, model: LinearModel) -> list[FeatureContribution]:
    """The weights sum to the model's score."""
    messages = [truncate_fields(message)]
    tokens = tokenize_messages(messages)
    (vector,) = model.vectorize(tokens)
    all_occurrences = list(iterate_occurrences(messages))
    totals: defaultdict[str, float] = defaultdict(float)
    for occurrences in all_occurrences:
        # A token counts once in its group, however often it occurs.
        group_index, indices = occurrences.group_index, occurrences.indices
        in_group = np.sort(
            np.concatenate([item.indices for item in all_occurrences if item.group_index == group_index])
        )
        repeat_counts = in_group.searchsorted(indices, "right") - in_group.searchsorted(indices)
        weights = model.weights.take(indices) * vector.factors[group_index] / repeat_counts
        for name, weight in attribute_weights(occurrences, weights):
            totals[name] += weight
    # The two sums differ by rounding errors even if the score is not lowered.
    totals[UNKNOWN_CONTENT] = round(float(model.compute_scores(tokens)[0]) - model.compute_margin(vector), 4)
    return [FeatureContribution(name, weight) for name, weight in totals.items() if weight]


def compute_word_weights(
    messages: Sequence[ParsedMessage], model: LinearModel, limit: int
) -> list[FeatureContribution]:
    """Return the top `limit` words of each sign, by the smoothed mean of their own term in the scores of `messages`."""
    sums, counts = np.zeros((2, len(model.weights)), np.float32)
    batches = []
    for batch in batched(map(truncate_fields, messages), BATCH_SIZE, strict=False):
        terms = next(iterate_occurrences(batch))  # The first namespace is that of TERM_GROUP.
        first_characters = terms.text_batch.code_points[terms.spans.starts]
        is_word = (terms.text_batch.character_classes[terms.spans.starts] != SYMBOL) & (first_characters != ord("0"))
        keys = terms.message_indices.astype(np.int64) << 32 | terms.indices
        _, positions = np.unique(keys, return_index=True)
        indices, message_indices = terms.indices[positions], terms.message_indices[positions]
        norms = np.sqrt(np.bincount(message_indices, model.feature_scales[indices].astype(float) ** 2)).clip(1)
        share = model.group_weights[0] / np.linalg.norm(model.group_weights)
        np.add.at(sums, indices, (is_word[positions] * share / norms[message_indices]).astype(np.float32))
        np.add.at(counts, indices, np.float32(1))
        batches.append((terms, positions[is_word[positions]]))
    candidates = np.flatnonzero(sums)
    means = model.weights[candidates] * sums[candidates] / (counts[candidates] + WORD_COUNT_SMOOTHING)
    order = np.argsort(means)
    selected = np.concatenate([order[:limit], order[::-1][:limit]])
    unnamed = dict(zip(candidates[selected].tolist(), means[selected].tolist(), strict=True))
    words: dict[str, float] = {}
    for terms, positions in batches:
        matches = positions[np.isin(terms.indices[positions], list(unnamed))]
        names = iterate_token_names(terms.text_batch, TokenSpans(*(column[matches] for column in terms.spans)))
        for index, name in zip(terms.indices[matches].tolist(), names, strict=True):
            if index in unnamed:
                words[name] = unnamed.pop(index)
    return [FeatureContribution(name, weight) for name, weight in words.items()]
