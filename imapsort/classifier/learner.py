"""The interface between SpamClassifier and a learning method."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.example_table import ExampleTable
from imapsort.domain.labels import Example
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.predictions import Prediction

type Scores = NDArray[np.float64]
type Arrays = Mapping[str, NDArray[Any]]  # Numeric arrays only, so that loading them cannot execute code.

WORD_COUNT_SMOOTHING = 3  # In messages, so that a word that occurs once does not lead the top words.


class FeatureContribution(NamedTuple):
    text: str
    weight: float  # Positive indicates spam.


class Learner(Protocol):
    """A learning method. SpamClassifier owns the example table and passes it in."""

    min_spam_count: int  # The number of learned spam below which its predictions are not acted on.

    @property
    def version(self) -> str:
        """Changes whenever the meaning of the saved arrays does."""

    def fit(self, examples: Iterable[Example]) -> ExampleTable:
        """Train a new learner on `examples`, oldest first, and return their rows."""

    def learn_example(self, example: Example, table: ExampleTable) -> ExampleTable:
        """Add an example that is not in `table`, and return its row."""

    def forget_example(self, example: Example, row: np.void) -> None:
        """Remove the contribution of an example."""

    def predict(self, messages: Sequence[ParsedMessage], table: ExampleTable, threshold: float) -> list[Prediction]:
        """A higher score indicates spam."""

    def predict_held_out(self, table: ExampleTable, threshold: float) -> list[Prediction] | None:
        """Return a prediction for each row from its stored held-out score, or None if the method stores none."""

    def compute_threshold(self, table: ExampleTable, false_positive_rate: float) -> float:
        """Return the score above which mail is spam."""

    def compute_contributions(self, message: ParsedMessage, table: ExampleTable) -> list[FeatureContribution]:
        """Return each readable feature once, in any order, with its term in the score."""

    def compute_word_weights(self, messages: Sequence[ParsedMessage], limit: int) -> list[FeatureContribution]:
        """Return words with their smoothed mean contribution in `messages`: at least the top `limit` of each sign."""

    def dump_arrays(self) -> Arrays: ...

    def restore_arrays(self, arrays: Arrays) -> None:
        """Take ownership of writable arrays that dump_arrays() produced."""
