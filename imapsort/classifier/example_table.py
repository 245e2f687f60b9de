"""The per-example state of a classifier, as one structured array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imapsort.domain.labels import Example
from imapsort.features.sender_history import KEY_COUNT
from imapsort.features.tokens import SKETCH_SIZE

type ExampleTable = NDArray[Any]

ROW_TYPE = np.dtype(
    [
        ("id", "<i8"),
        ("received", "<f8"),
        ("is_spam", "?"),
        ("confidence", "u1"),
        ("held_out_score", "<f8"),  # NaN if the method does not compute it.
        ("dual_coefficient", "<f8"),  # The example's multiplier in the weights of a linear model; negative for ham.
        ("is_suspect", "?"),  # The label is likely to be wrong.
        ("signals", "<u8"),  # A mask of SIGNAL_BITS, as of arrival.
        ("sender_keys", "<u4", KEY_COUNT),
        ("sketch", "<u2", SKETCH_SIZE),
    ]
)


def build_example_table(examples: Sequence[Example]) -> ExampleTable:
    """Return one row for each example. The learner fills in the columns after `confidence`."""
    table = np.zeros(len(examples), ROW_TYPE)
    table["id"] = [example.id for example in examples]
    table["received"] = [example.received for example in examples]
    table["is_spam"] = [example.label.spam for example in examples]
    table["confidence"] = [example.label.confidence for example in examples]
    table["held_out_score"] = np.nan
    return table


def concatenate_tables(tables: list[ExampleTable]) -> ExampleTable:
    return np.concatenate(tables) if tables else np.empty(0, ROW_TYPE)
