"""Outlier rescues: explicit ham that scores far above the threshold.

With the full dual bound, one would lower the score of its whole genre of spam. So it gets a small bound, and its
near-duplicates are protected separately, by their sketches.
"""

import numpy as np

from imapsort.classifier.example_table import ExampleTable
from imapsort.classifier.learner import Scores
from imapsort.classifier.svm.model import Mask
from imapsort.domain.labels import LabelConfidence

MIN_OUTLIER_DISTANCE = 0.4  # Above the threshold. Ham that is quarantined by mistake seldom scores higher.
MIN_SIMILARITY = 7 / 16  # Jaccard, of bigrams. A copy with a fifth of its words replaced has about 1 / 2.
MAX_PROTECTED_SCORE = -1.0  # That of typical ham.


def find_rescues(rows: ExampleTable, table: ExampleTable) -> Mask:
    """Return the explicit ham of `rows`, or none if all ham in `table` is explicit, as in a labeled corpus."""
    has_inferred_ham = (~table["is_spam"] & (table["confidence"] < LabelConfidence.EXPLICIT)).any()
    return np.asarray(_find_explicit_ham(rows) & has_inferred_ham)


def find_outliers(rows: ExampleTable, threshold: float) -> Mask:
    return np.asarray(rows["held_out_score"] > threshold + MIN_OUTLIER_DISTANCE)


def compute_protected_scores(rows: ExampleTable, table: ExampleTable) -> Scores:
    """Return the scores of `rows`, capped for near-duplicates of an outlier rescue in `table`.

    A newer near-duplicate that is explicit spam cancels the cap. So does a row's own spam or explicit label, on which
    its held-out score must not depend.
    """
    scores: Scores = rows["held_out_score"].copy()
    is_explicit = table["confidence"] == LabelConfidence.EXPLICIT
    rescues = table[_find_explicit_ham(table) & table["is_suspect"]]
    rescue_times = np.full(len(rows), -np.inf)
    for rescue in rescues:
        is_similar = _find_near_duplicates(rows, rescue)
        rescue_times[is_similar] = rescue_times[is_similar].clip(min=rescue["received"])
    for index in np.flatnonzero((rescue_times > -np.inf) & ~rows["is_spam"] & ~_find_explicit_ham(rows)):
        newer_spam = table[is_explicit & table["is_spam"] & (table["received"] > rescue_times[index])]
        if not _find_near_duplicates(newer_spam, rows[index]).any():
            scores[index] = min(scores[index], MAX_PROTECTED_SCORE)
    return scores


def _find_explicit_ham(rows: ExampleTable) -> Mask:
    return np.asarray(~rows["is_spam"] & (rows["confidence"] == LabelConfidence.EXPLICIT))


def _find_near_duplicates(rows: ExampleTable, row: np.void) -> Mask:
    # A short text leaves entries of its sketch at 0. Those that are 0 in both sketches are no evidence.
    is_filled = (rows["sketch"] | row["sketch"]) != 0
    match_counts = (is_filled & (rows["sketch"] == row["sketch"])).sum(axis=1)
    return np.asarray(match_counts >= MIN_SIMILARITY * is_filled.sum(axis=1).clip(min=1))
