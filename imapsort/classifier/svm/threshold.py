"""The score above which mail is quarantined.

Ham has two populations: mail like the user's own, and kinds of mail that the user has not had yet. The scores of
each are modeled as a normal distribution, and the threshold is the higher of their quantiles at the target rate.
Only quantiles are used, so a few rescues or misfiled messages do not move it.
"""

import math
from statistics import NormalDist

import numpy as np

from imapsort.classifier.learner import Scores

RECENT_HAM_COUNT = 2_000
UPPER_QUANTILE = 0.95

# The scores of commercial ham from first-time senders, relative to the reference score, as measured on the 119 ham
# of the `personal` corpus under models of other mailboxes.
UNFAMILIAR_HAM_OFFSET = -0.5
UNFAMILIAR_HAM_DEVIATION = 0.25
UNFAMILIAR_HAM_SHARE = 0.1  # Of all ham.
MIN_REFERENCE_SCORE = -0.2  # Lower ones come from ham without contrasting spam, and overstate the safety.
# Unfamiliar ham scores higher as more spam is learned, and spam is by then far enough above it to afford a margin.
AMPLE_SPAM_COUNT = 1_000
MARGIN_PER_DOUBLING = 0.15


def compute_threshold(ham_scores: Scores, reference_score: float, spam_count: int, false_positive_rate: float) -> float:
    """`ham_scores` are held-out scores, oldest first.

    `reference_score` is the median score that the user's examples alone give to the base model's newsletters and
    receipts. It is high if the user's spam looks more like those than the user's ham does.
    """
    unfamiliar_rate = min(0.5, false_positive_rate / UNFAMILIAR_HAM_SHARE)
    margin = MARGIN_PER_DOUBLING * math.log2(max(1, spam_count / AMPLE_SPAM_COUNT))
    unfamiliar_mean = max(reference_score, MIN_REFERENCE_SCORE) + UNFAMILIAR_HAM_OFFSET + margin
    threshold = unfamiliar_mean + UNFAMILIAR_HAM_DEVIATION * _compute_z_score(unfamiliar_rate)
    if len(ham_scores):
        recent_scores = np.sort(ham_scores[-RECENT_HAM_COUNT:])
        median, upper = (float(recent_scores[int(share * len(recent_scores))]) for share in (0.5, UPPER_QUANTILE))
        deviation = (upper - median) / _compute_z_score(1 - UPPER_QUANTILE)
        threshold = max(threshold, median + deviation * _compute_z_score(false_positive_rate))
    return threshold


def _compute_z_score(tail_probability: float) -> float:
    return -NormalDist().inv_cdf(tail_probability)
