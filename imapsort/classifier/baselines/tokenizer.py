"""The tokens of the published filters: words of the subject and body, split at white space."""

import string
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.domain.options import LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage, truncate_fields
from imapsort.errors import ImapsortError
from imapsort.features.subject_tags import remove_subject_tags

type Keys = NDArray[np.uint64]  # Tokens are stored as hashes, so that millions of them fit in arrays.

SUBJECT_BIT = np.uint64(1 << 63)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_PUNCTUATION = string.punctuation + "¡¿«»‹›‘’‚“”„…–—•、。，！？：；（）「」"
_ENGLISH_STOP_WORDS = """
a about above after again against all also am an and any are as at be because been before being below between both
but by can could did do does doing down during each few for from further had has have having he her here hers herself
him himself his how i if in into is it its itself just may me might more most must my myself no nor not of off on
once only or other our ours ourselves out over own same shall she should so some such than that the their theirs them
themselves then there these they this those through to too under until up us very was we were what when where which
while who whom why will with would you your yours yourself yourselves
"""


class Bag(NamedTuple):
    keys: Keys  # Sorted, each once.
    counts: NDArray[np.intp]

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """The counts, scaled to a Euclidean length of 1."""
        return self.counts / max(1, float(np.linalg.norm(self.counts)))


class _UnitSequence(NamedTuple):
    """Words or characters, from which n-grams of the given lengths are built."""

    units: list[str]
    lengths: range
    separator: str
    in_subject: bool

    def iterate_keys(self) -> Iterator[Keys]:
        units = np.fromiter(map(_hash_unit, self.units), np.uint64, len(self.units))
        rolling_hashes = np.full(len(units), _hash_unit(self.separator), np.uint64)
        for length in range(1, min(self.lengths.stop, len(units) + 1)):
            rolling_hashes = rolling_hashes[: len(units) - length + 1] * _MULTIPLIER + units[length - 1 :]
            if length in self.lengths:
                yield rolling_hashes | SUBJECT_BIT if self.in_subject else rolling_hashes & ~SUBJECT_BIT

    def iterate_names(self) -> Iterator[str]:
        """In the order of iterate_keys()."""
        for length in self.lengths:
            for start in range(len(self.units) - length + 1):
                name = self.separator.join(self.units[start : start + length])
                yield ("subject: " if self.in_subject else "") + (name if self.separator else f"…{name}…")


class Tokenizer:
    def __init__(self, options: LearnerOptions, separates_subject: bool = False) -> None:
        self._options = options
        self._separates_subject = separates_subject
        self._lemmatize = _load_lemmatizer(options.lemmas) if options.lemmas else None
        stop_words = _ENGLISH_STOP_WORDS.split() if options.stop_words == "english" else options.stop_words
        self._stop_words = frozenset(word.lower() for word in stop_words)

    def build_bag(self, message: ParsedMessage) -> Bag:
        return Bag(*np.unique(self._build_keys(self._split_message(message)), return_counts=True))

    def list_token_names(self, message: ParsedMessage) -> list[str]:
        """Return the readable form of each key in the message's bag."""
        sequences = self._split_message(message)
        names = [name for sequence in sequences for name in sequence.iterate_names()]
        return [names[index] for index in np.unique(self._build_keys(sequences), return_index=True)[1]]

    @staticmethod
    def _build_keys(sequences: list[_UnitSequence]) -> Keys:
        return np.concatenate(
            [np.empty(0, np.uint64), *(keys for sequence in sequences for keys in sequence.iterate_keys())]
        )

    def _split_message(self, message: ParsedMessage) -> list[_UnitSequence]:
        # Only the stored form is available when an example is forgotten, so training must use the same form.
        stored = truncate_fields(message)
        sequences = []
        for text, in_subject in (remove_subject_tags(stored.subject), self._separates_subject), (stored.text, False):
            words = self._split_words(text)
            sequences.append(_UnitSequence(words, range(1, self._options.ngrams + 1), " ", in_subject))
            if length := self._options.char_ngrams:
                sequences.append(_UnitSequence(list(" ".join(words)), range(length, length + 1), "", in_subject))
        return sequences

    def _split_words(self, text: str) -> list[str]:
        trimmed = [word.strip(_PUNCTUATION) for word in text.lower().split()]
        words = [word for word in trimmed if word and word not in self._stop_words]
        return [self._lemmatize(word).lower() for word in words] if self._lemmatize else words


@lru_cache(maxsize=1 << 16)
def _hash_unit(unit: str) -> int:
    return int.from_bytes(blake2b(unit.encode(), digest_size=8).digest())


def _load_lemmatizer(language: str) -> Callable[[str], str]:
    try:
        from simplemma import lemmatize
    except ImportError as error:
        raise ImapsortError(
            "The `lemmas` option needs simplemma.", "Install imapsort with its `lemmas` extra."
        ) from error
    try:
        lemmatize("word", language)
    except ValueError as error:
        raise ImapsortError(
            f"There are no lemmas for {language!r}.", 'Use a language code such as "en" or "de".'
        ) from error
    return partial(lemmatize, lang=language)
