"""The base class of the classic methods. A subclass defines what it counts and how it weights tokens."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.baselines.table import HAM, SPAM, TableUpdate, TokenTable
from imapsort.classifier.baselines.tokenizer import Bag, Tokenizer
from imapsort.classifier.example_table import ExampleTable, build_example_table, concatenate_tables
from imapsort.classifier.learner import WORD_COUNT_SMOOTHING, Arrays, FeatureContribution
from imapsort.domain.labels import Example
from imapsort.domain.options import LearnerOptions
from imapsort.domain.parsed_message import STORED_TEXT_CHARS, ParsedMessage
from imapsort.domain.predictions import Prediction

OCCURRENCES = 1  # The second column of the token table, unless a subclass overrides _get_columns().
BATCH_SIZE = 2_000  # In messages. It bounds memory.

type Floats = NDArray[np.float64]
type LabeledBags = Sequence[tuple[Bag, bool]]  # Each with is_spam.


def compute_log_ratio(values_by_class: NDArray[Any]) -> Any:
    """Return log(spam / ham) along the last axis."""
    return np.log(values_by_class[..., SPAM]) - np.log(values_by_class[..., HAM])


class BaselineLearner(ABC):
    """A score is the log odds of spam: an intercept, plus a weight for each token of the message."""

    version = f"classic 2 {STORED_TEXT_CHARS}"
    min_spam_count = 10
    default_cost_ratio: ClassVar[float] = 1
    separates_subject: ClassVar[bool] = False

    def __init__(self, options: LearnerOptions) -> None:
        self._options = options
        self._tokenizer = Tokenizer(options, self.separates_subject)
        self._table = self._create_table()
        self._in_vocabulary = np.empty(0, bool)  # For each row of the token table.
        self._intercept: float | None = None  # None if the table has changed since _prepare_model().

    def _create_table(self) -> TokenTable:
        return TokenTable(extra_column_count=1)

    def _get_columns(self, bag: Bag) -> Sequence[NDArray[Any]]:
        return [bag.counts]

    @abstractmethod
    def _prepare_model(self) -> float:
        """Compute the values that depend on the whole table, and return the intercept."""

    @abstractmethod
    def _compute_weights(self, bag: Bag) -> Floats:
        """Return each token's term in the score."""

    def _look_up_tokens(self, bag: Bag) -> tuple[NDArray[np.bool_], NDArray[Any]]:
        """Return a mask of the tokens that are in the vocabulary, and their table rows."""
        rows, is_known = self._table.find_rows(bag.keys)
        is_known[is_known] = self._in_vocabulary[rows[is_known]]
        return is_known, self._table.sums[rows[is_known]]

    def _compute_prior(self) -> float:
        return float(compute_log_ratio(self._table.message_counts))

    def _build_bag(self, message: ParsedMessage) -> Bag:
        return self._tokenizer.build_bag(message)

    def _build_labeled_bags(self, examples: Iterable[Example]) -> LabeledBags:
        return [(self._build_bag(example.parsed_message), example.label.spam) for example in examples]

    def _update_counts(self, bags: LabeledBags, sign: int) -> None:
        updates = [TableUpdate(bag.keys, is_spam, self._get_columns(bag)) for bag, is_spam in bags]
        self._table.apply_updates(updates, sign)
        self._intercept = None

    def _get_intercept(self) -> float | None:
        """Return None until both classes have examples."""
        if self._intercept is None and self._table.message_counts.all():
            self._in_vocabulary = self._table.select_informative_rows(self._options.top_tokens)
            self._intercept = self._prepare_model()
        return self._intercept

    def fit(self, examples: Iterable[Example]) -> ExampleTable:
        tables = []
        for batch in batched(examples, BATCH_SIZE, strict=False):
            self._update_counts(self._build_labeled_bags(batch), 1)
            tables.append(build_example_table(batch))
        return concatenate_tables(tables)

    def learn_example(self, example: Example, table: ExampleTable) -> ExampleTable:
        self._update_counts(self._build_labeled_bags([example]), 1)
        return build_example_table([example])

    def forget_example(self, example: Example, row: np.void) -> None:
        self._update_counts(self._build_labeled_bags([example]), -1)

    def predict(self, messages: Sequence[ParsedMessage], table: ExampleTable, threshold: float) -> list[Prediction]:
        scores = map(self._score_message, messages)
        return [Prediction(score, threshold, score > threshold) for score in scores]

    def predict_held_out(self, table: ExampleTable, threshold: float) -> None:
        return None

    def _score_message(self, message: ParsedMessage) -> float:
        if (intercept := self._get_intercept()) is None:
            return 0.0
        return intercept + float(self._compute_weights(self._build_bag(message)).sum())

    def compute_threshold(self, table: ExampleTable, false_positive_rate: float) -> float:
        """A probability of λ/(1+λ) equals odds of λ."""
        return math.log(self._options.cost_ratio or self.default_cost_ratio)

    def compute_word_weights(self, messages: Sequence[ParsedMessage], limit: int) -> list[FeatureContribution]:
        word_weights: defaultdict[str, list[float]] = defaultdict(list)
        for message in messages:
            for text, weight in self._compute_token_contributions(message):
                # Tokens that are named "subject: word" or "…ngram…" are not words.
                if ": " not in text and text[:1].isalpha():
                    word_weights[text].append(weight)
        return [
            FeatureContribution(word, sum(weights) / (len(weights) + WORD_COUNT_SMOOTHING))
            for word, weights in word_weights.items()
        ]

    def compute_contributions(self, message: ParsedMessage, table: ExampleTable) -> list[FeatureContribution]:
        return self._compute_token_contributions(message)

    def _compute_token_contributions(self, message: ParsedMessage) -> list[FeatureContribution]:
        if self._get_intercept() is None:
            return []
        weights = self._compute_weights(self._build_bag(message)).tolist()
        names = self._tokenizer.list_token_names(message)
        return [FeatureContribution(name, weight) for name, weight in zip(names, weights, strict=True) if weight]

    def dump_arrays(self) -> Arrays:
        return self._table.dump_arrays("tokens")

    def restore_arrays(self, arrays: Arrays) -> None:
        self._table.restore_arrays("tokens", arrays)
        self._intercept = None
