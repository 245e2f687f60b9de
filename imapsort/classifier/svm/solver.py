"""Fits the linear model to the user's examples and the base model's centroids, by dual coordinate descent."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.learner import Scores
from imapsort.classifier.svm.label_noise import FULL_BOUND, LabelNoise
from imapsort.classifier.svm.model import FeatureScales, Floats, LinearModel, Mask, Vector
from imapsort.classifier.svm.projection import ClassDirections, build_class_directions
from imapsort.classifier.svm.training_set import TrainingSet, compute_log_ratios
from imapsort.features.tokens import FEATURE_COUNT, GROUPS, METADATA_GROUPS, ROUTE_GROUP

# With this many spam learned, the metadata groups have half of their weight. The base model says little about the
# user's headers and routes, so without the user's spam as a contrast they would only measure familiarity.
METADATA_HALF_WEIGHT_SPAM_COUNT = 80
OWN_PROVIDER_RATE = 0.4  # A route feature in more of either class names the user's own provider.
# A feature leaks the label if nearly all spam and little ham has it.
MIN_LEAK_SPAM_RATE = 0.95
MAX_LEAK_HAM_RATE = 0.3
LOG_RATIO_EXPONENT = 1.5
# True: visit every example. False: only the support vectors, since the others seldom become one.
EPOCHS = (True, False, True, False)


class Fit(NamedTuple):
    model: LinearModel
    directions: ClassDirections
    reference_score: float  # An input of compute_threshold().


def fit_model(training_set: TrainingSet, noise: LabelNoise) -> Fit:
    """Also fills in is_suspect, dual_coefficient and held_out_score (without signals) in the training set's table."""
    table, base_model = training_set.table, training_set.base_model
    is_spam = table["is_spam"]
    spam_counts, ham_counts = training_set.class_feature_counts
    spam_counts = spam_counts - training_set.count_features(is_spam & noise.is_mislabeled)
    ham_counts = ham_counts - training_set.count_features(~is_spam & noise.is_mislabeled)
    scales, unseen_scale = _fit_feature_scales(training_set, spam_counts, ham_counts, is_spam[~noise.is_mislabeled])
    model = LinearModel(scales, _compute_group_weights(int(is_spam.sum())))

    user_vectors = [vector for tokens in training_set.batches for vector in model.vectorize(tokens)]
    base_vectors = model.vectorize(base_model.centroids)
    bounds = np.concatenate([noise.dual_bounds, np.where(base_model.is_spam, FULL_BOUND, -FULL_BOUND)])
    vectors = user_vectors + base_vectors
    coefficients = _run_coordinate_descent(model, vectors, bounds)
    table["is_suspect"], table["dual_coefficient"] = noise.is_suspect, coefficients[: len(table)]
    # A vector has a norm of 1, so its own term in its score equals its coefficient. Subtracting that term is the
    # Jaakkola-Haussler estimate of the leave-one-out score.
    for rows, tokens in training_set.iterate_batches():
        table["held_out_score"][rows] = model.compute_scores(tokens) - table["dual_coefficient"][rows]

    reference_score = _compute_reference_score(model, base_vectors, coefficients[len(table) :], base_model.is_reference)
    subsets = [
        list(compress(subset, labels == label))
        for subset, labels in ((user_vectors, is_spam), (base_vectors, base_model.is_spam))
        for label in (False, True)
    ]
    directions = build_class_directions(subsets, model, training_set.feature_indices)

    full_model = LinearModel(np.full(FEATURE_COUNT, unseen_scale, np.uint8), model.group_weights)
    full_model.feature_scales[training_set.feature_indices] = scales
    full_model.weights[training_set.feature_indices] = model.weights
    return Fit(full_model, directions, reference_score)


def _compute_reference_score(
    model: LinearModel, base_vectors: Sequence[Vector], base_coefficients: Scores, is_reference: Mask
) -> float:
    """Return the median score of the reference centroids, with the terms of all centroids removed from the weights."""
    user_model = LinearModel(model.feature_scales, model.group_weights, model.weights.copy())
    for vector, coefficient in zip(base_vectors, base_coefficients.tolist(), strict=True):
        user_model.add_vector(vector, -coefficient)
    return float(np.median([user_model.compute_margin(vector) for vector in compress(base_vectors, is_reference)]))


def _compute_group_weights(spam_count: int) -> Floats:
    metadata_share = spam_count / (spam_count + METADATA_HALF_WEIGHT_SPAM_COUNT)
    return np.array(
        [group.weight * (metadata_share if group in METADATA_GROUPS else 1) for group in GROUPS], np.float32
    )


def _fit_feature_scales(
    training_set: TrainingSet, spam_counts: Floats, ham_counts: Floats, is_spam: Mask
) -> tuple[FeatureScales, int]:
    """Return the scale of each feature in use, and the scale of all other features."""
    spam_total, ham_total = int(is_spam.sum()), int((~is_spam).sum())
    is_ignored = _find_provider_features(training_set, spam_counts / max(1, spam_total), ham_counts / max(1, ham_total))

    is_base_spam = training_set.base_model.is_spam
    spam_counts = spam_counts + training_set.count_base_features(is_base_spam)
    ham_counts = ham_counts + training_set.count_base_features(~is_base_spam)
    spam_total += int(is_base_spam.sum())
    ham_total += int((~is_base_spam).sum())
    zero = np.zeros(1, np.float32)
    scales = _compute_scales(spam_counts, ham_counts, spam_total, ham_total) * ~is_ignored
    return scales, int(_compute_scales(zero, zero, spam_total, ham_total)[0])


def _find_provider_features(training_set: TrainingSet, spam_rates: Floats, ham_rates: Floats) -> Mask:
    """Return the features that identify the user's provider or address rather than the sender.

    After a migration, Junk and all new mail have the new ones and the Inbox does not, so they leak the label.
    """
    is_route = training_set.find_group_features([ROUTE_GROUP])
    is_leak = (spam_rates > MIN_LEAK_SPAM_RATE) & (ham_rates < MAX_LEAK_HAM_RATE)
    if (is_leak & is_route).any():
        # The classes came by different routes, so no route feature is evidence, nor is the old or the new address.
        is_obsolete = (spam_rates < 1 - MIN_LEAK_SPAM_RATE) & (ham_rates > 1 - MAX_LEAK_HAM_RATE)
        return is_route | ((is_leak | is_obsolete) & training_set.find_group_features(METADATA_GROUPS))
    return is_route & (np.maximum(spam_rates, ham_rates) > OWN_PROVIDER_RATE)


def _compute_scales(spam_counts: Floats, ham_counts: Floats, spam_total: int, ham_total: int) -> FeatureScales:
    """Scale up features that are rare, and features that favour one class. Together they halve the ranking errors."""
    total = spam_total + ham_total + 1
    rarity = np.log(total / (spam_counts + ham_counts + 1) + 1)
    log_ratios = compute_log_ratios(spam_counts / spam_total, ham_counts / ham_total, 1 / total)
    scales: FeatureScales = (
        (rarity * (1 + np.abs(log_ratios) ** LOG_RATIO_EXPONENT) + 0.5).clip(1, 255).astype(np.uint8)
    )
    return scales


def _run_coordinate_descent(model: LinearModel, vectors: Sequence[Vector], dual_bounds: NDArray[np.float64]) -> Scores:
    """Update `model`, and return the dual coefficients."""
    coefficients, bounds = [0.0] * len(vectors), dual_bounds.tolist()
    generator = np.random.default_rng(0)
    for visits_all in EPOCHS:
        for index in generator.permutation(len(vectors)).tolist():
            if visits_all or coefficients[index]:
                coefficients[index] = model.update_dual_coefficient(vectors[index], coefficients[index], bounds[index])
    return np.array(coefficients)
