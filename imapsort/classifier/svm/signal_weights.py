"""The terms that signals add to a score.

Each signal has a prior weight, which the user's mail can reduce but never raise or reverse. A mailbox of list mail
and commercial spam would otherwise teach that a DKIM signature or a preview line indicates spam.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.example_table import ExampleTable
from imapsort.classifier.learner import Scores
from imapsort.domain.predictions import Signal
from imapsort.features.sender_history import SignalMasks

# Set by judgement rather than fitted: the public sets have too few senders with complete headers.
WEAK, MODERATE, STRONG = 0.075, 0.15, 0.3
PRIOR_WEIGHTS = frozendict(
    {
        Signal.NAME_MATCHES_DOMAIN: -MODERATE,
        Signal.TEXT_NAMES_DOMAIN: -MODERATE,
        Signal.AUTHENTICATED: -WEAK,
        Signal.MANY_LINKS: -MODERATE,
        Signal.MANY_IMAGES: -MODERATE,
        Signal.PREVIEW_TEXT: -WEAK,
        Signal.REPLY: -MODERATE,
        Signal.HAM_ADDRESS: -MODERATE,
        Signal.HAM_DOMAIN: -MODERATE,
        Signal.NO_SENDER: STRONG,
        Signal.RANDOM_ADDRESS: MODERATE,
        Signal.HOSTED_SENDER: STRONG,
        Signal.NAME_MISMATCH: WEAK,
        Signal.NAME_SHOWS_ADDRESS: MODERATE,
        Signal.AUTHENTICATION_FAILED: MODERATE,
        Signal.REPLY_TO_PROVIDER: MODERATE,
        Signal.UNDISCLOSED_RECIPIENTS: MODERATE,
        Signal.FALSE_REPLY: MODERATE,
        Signal.CAPITALIZED_SUBJECT: WEAK,
        Signal.OBFUSCATED_TEXT: MODERATE,
        Signal.HIDDEN_TEXT: STRONG,
        Signal.LINK_WITHOUT_TEXT: MODERATE,
        Signal.DOCUMENT_WITHOUT_TEXT: STRONG,
        Signal.ACTIVE_ATTACHMENT: STRONG,
        Signal.EXTERNAL_LINKS: WEAK,
        Signal.HOSTED_LINK: MODERATE,
        Signal.SPAM_ADDRESS: MODERATE,
        Signal.SPAM_DOMAIN: MODERATE,
        Signal.UNFAMILIAR_TLD: MODERATE,
        Signal.LOOKALIKE_DOMAIN: STRONG,
        Signal.BORROWED_NAME: MODERATE,
        # It offsets the headers and footer of the list, which lower the score of every post by about this much.
        Signal.FIRST_LIST_POST: 0.55,
    }
)
RATE_SMOOTHING = 20  # In examples of each class.
PRIOR_RATE = 0.1  # Added to the rate of a signal in the class that it indicates.
_SIGNALS = tuple(Signal)


def fit_signal_weights(table: ExampleTable) -> Scores:
    """Return a weight for each Signal. It reaches 0 where the signal is as frequent in the opposite class."""
    priors = np.array([PRIOR_WEIGHTS[signal] for signal in Signal])
    table = table[~table["is_suspect"]]
    spam_rates, ham_rates = (
        unpack_signals(masks).sum(axis=0) / (len(masks) + RATE_SMOOTHING)
        for masks in (table["signals"][table["is_spam"]], table["signals"][~table["is_spam"]])
    )
    error_ratios = np.where(priors > 0, ham_rates / (spam_rates + PRIOR_RATE), spam_rates / (ham_rates + PRIOR_RATE))
    return np.asarray(priors * (1 - error_ratios).clip(0))


def unpack_signals(masks: SignalMasks) -> NDArray[np.bool_]:
    """Return one row for each mask, and one column for each Signal."""
    return (masks[:, None] >> np.arange(len(Signal), dtype=np.uint64) & np.uint64(1)).astype(bool)


def sum_signal_weights(masks: SignalMasks, weights: Scores) -> Scores:
    return np.asarray((unpack_signals(masks) * weights).sum(axis=1))


def list_spam_signals(mask: int, weights: Sequence[float]) -> tuple[Signal, ...]:
    """Return the signals in `mask` that have a positive weight, by descending weight."""
    indices = [index for index in range(mask.bit_length()) if mask >> index & 1 and weights[index] > 0]
    return tuple([_SIGNALS[index] for index in sorted(indices, key=lambda index: -weights[index])])
