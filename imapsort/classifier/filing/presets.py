"""The shipped model behind the presets. scripts/build_preset_model.py trains it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.filing.linear import SparseVector
from imapsort.classifier.filing.preset_features import extract_preset_features, find_topics, has_role_address
from imapsort.domain.filing import Preset
from imapsort.domain.parsed_message import ParsedMessage

MODEL_PATH = Path(__file__).with_name("presets.npz")
CLASSES = (None, *Preset)  # None is all other ham.

_SIGNAL_GROUP = 3
_SIGNAL_VALUE = 0.7
_WORD_GROUP_NORMS = np.array([1.0, 0.7, 0.5, 0.0])
_MIN_PROBABILITY = 0.65
_MIN_PROBABILITY_IF_PERSONAL = 0.95  # For mail with no sign of having been sent by a program.
_BULK_FIELDS = frozenset({"list-unsubscribe", "feedback-id", "precedence"})


class PresetMatch(NamedTuple):
    preset: Preset
    probability: float


class _Model(NamedTuple):
    feature_indices: NDArray[np.int32]  # Sorted.
    weights: NDArray[np.float16]  # One row for each feature index, one column for each class.
    intercepts: NDArray[np.float32]


def predict_preset(message: ParsedMessage) -> PresetMatch | None:
    if _is_conversation(message):
        return None
    model, vector = _load_model(), build_preset_vector(message)
    rows = model.feature_indices.searchsorted(vector.indices).clip(max=len(model.feature_indices) - 1)
    is_known = model.feature_indices[rows] == vector.indices
    scores = (vector.values * is_known) @ model.weights[rows] + model.intercepts
    probability = float(1 / np.exp(scores - scores.max()).sum())
    preset = CLASSES[int(scores.argmax())]
    min_probability = _MIN_PROBABILITY if _is_automated(message) else _MIN_PROBABILITY_IF_PERSONAL
    return PresetMatch(preset, probability) if preset and probability >= min_probability else None


def build_preset_vector(message: ParsedMessage) -> SparseVector:
    indices, groups = extract_preset_features(message)
    group_values = _WORD_GROUP_NORMS / np.sqrt(np.bincount(groups, minlength=len(_WORD_GROUP_NORMS)).clip(1))
    group_values[_SIGNAL_GROUP] = _SIGNAL_VALUE
    return SparseVector(indices, group_values.astype(np.float32)[groups])


def _is_automated(message: ParsedMessage) -> bool:
    has_bulk_field = any(name in _BULK_FIELDS for name, _ in message.headers)
    if has_bulk_field or message.is_auto_submitted or has_role_address(message):
        return True
    return not find_topics(message.subject.casefold()).isdisjoint({"receipt", "shipment"})


def _is_conversation(message: ParsedMessage) -> bool:
    """Whether a person replied, or posted to a discussion list. Code hosts use the same fields for notifications."""
    if "noreply" in message.sender.replace("-", "") or message.sender.startswith("notification"):
        return False
    fields = dict(message.headers)
    is_list_post = "mailto:" in fields.get("list-post", "") and "list-unsubscribe-post" not in fields
    return is_list_post or (bool(message.referenced_ids) and "list-unsubscribe-post" not in fields)


@cache
def _load_model() -> _Model:
    with np.load(MODEL_PATH, allow_pickle=False) as arrays:
        return _Model(*(arrays[name] for name in _Model._fields))
