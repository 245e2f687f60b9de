"""Vectorized tokenization and hashing of many texts at once, with no Python loop over words."""

import zlib
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Hashes = NDArray[np.uint32]
type Indices = NDArray[np.intp]
type FieldText = tuple[str, str]  # A field name and its text. One word in two fields gives two tokens.

NGRAM_LENGTH = 4
SPACE, LETTER, SYMBOL, IDEOGRAPH = range(4)  # Character classes.

_HASH_BASE = 0x01000193
_BIGRAM_MULTIPLIER = 0x2545F491
_COMBINING_MARKS = ((0x0300, 0x036F), (0x0591, 0x05BD), (0x064B, 0x065F), (0x0900, 0x0963), (0x0966, 0x0DFF))
# Thai and Lao, Myanmar, Khmer, kana, and Han. They have no spaces, so character bigrams substitute for words.
_UNSPACED_SCRIPTS = ((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF), (0x3400, 0x9FFF))


class TokenSpans(NamedTuple):
    """Tokens, ordered by their offset in a TextBatch."""

    hashes: Hashes
    starts: Indices
    ends: Indices


class TextBatch:
    """The field texts of several messages as one string, with a space before and after each text."""

    def __init__(self, messages: Sequence[Sequence[FieldText]]) -> None:
        field_texts = [field_text for message in messages for field_text in message]
        self.field_names = [name for name, _ in field_texts]
        texts = [text for _, text in field_texts]
        self.text = f" {'  '.join(texts)} "
        self.field_offsets = np.cumsum([0, *[len(text) + 2 for text in texts]])
        self.message_indices = np.repeat(np.arange(len(messages), dtype=np.uint32), [len(item) for item in messages])
        code_points = np.frombuffer(self.text.encode("utf-32-le", "replace"), "<u4")
        # Every digit becomes 0: dates and serial numbers identify a message's age, not its class.
        digit_values = code_points - ord("0")
        self.code_points = code_points - digit_values * (digit_values < 10)

    @cached_property
    def field_hashes(self) -> Hashes:
        return np.fromiter(map(_hash_field_name, self.field_names), np.uint32, len(self.field_names))

    @cached_property
    def character_classes(self) -> NDArray[np.uint8]:
        classes: NDArray[np.uint8] = _build_character_classes().take(self.code_points, mode="clip")
        return classes

    def count_tokens_by_field(self, spans: TokenSpans) -> Indices:
        return np.diff(spans.starts.searchsorted(self.field_offsets))

    def split_words(self) -> TokenSpans:
        """Return runs of letters and digits."""
        return self._words

    def split_terms(self) -> TokenSpans:
        """Return words, and every other visible character as a token of its own."""
        return self._terms

    def split_word_bigrams(self) -> TokenSpans:
        return self._join_bigrams(self._words)

    def split_term_bigrams(self) -> TokenSpans:
        return self._join_bigrams(self._terms)

    def split_character_ngrams(self) -> TokenSpans:
        """Return every run of NGRAM_LENGTH characters. These also match misspelt and inflected words."""
        count = max(0, len(self.code_points) - NGRAM_LENGTH + 1)
        hashes = self.code_points[:count].copy()
        for offset in range(1, NGRAM_LENGTH):
            hashes *= _HASH_BASE
            hashes += self.code_points[offset : offset + count]
        is_within_field = np.ones(len(self.code_points), bool)
        is_within_field[np.maximum(0, self.field_offsets[1:, None] - np.arange(1, NGRAM_LENGTH))] = False
        starts = np.flatnonzero(is_within_field[:count])
        return TokenSpans(hashes[is_within_field[:count]], starts, starts + NGRAM_LENGTH)

    def split_fields(self) -> TokenSpans:
        """Return each field text as one token."""
        return self._hash_spans(self.field_offsets[:-1] + 1, self.field_offsets[1:] - 1)

    @cached_property
    def _words(self) -> TokenSpans:
        is_letter = (self.character_classes == LETTER) | (self.character_classes == IDEOGRAPH)
        edges = np.flatnonzero(is_letter[1:] != is_letter[:-1]) + 1
        return self._hash_spans(edges[::2], edges[1::2])

    @cached_property
    def _terms(self) -> TokenSpans:
        is_letter, is_visible = self.character_classes == LETTER, self.character_classes != SPACE
        is_boundary = ~(is_letter[1:] & is_letter[:-1])
        starts, ends = np.flatnonzero(is_boundary & is_visible[1:]), np.flatnonzero(is_boundary & is_visible[:-1])
        return self._hash_spans(starts + 1, ends + 1)

    def _hash_spans(self, starts: Indices, ends: Indices) -> TokenSpans:
        # A polynomial hash: a span's value is the difference of two prefix sums, divided by the power at its start.
        powers, inverse_powers = _build_powers(max(16, len(self.code_points).bit_length()))
        sums = np.cumsum(self.code_points * powers[: len(self.code_points)], dtype=np.uint32)
        return TokenSpans((sums.take(ends - 1) - sums.take(starts - 1)) * inverse_powers.take(starts), starts, ends)

    def _join_bigrams(self, spans: TokenSpans) -> TokenSpans:
        has_predecessor = np.ones(len(spans.starts) + 1, bool)
        has_predecessor[spans.starts.searchsorted(self.field_offsets)] = False
        is_bigram = has_predecessor[1:-1]
        hashes = spans.hashes[:-1] * _BIGRAM_MULTIPLIER + spans.hashes[1:]
        return TokenSpans(hashes[is_bigram], spans.starts[:-1][is_bigram], spans.ends[1:][is_bigram])


@lru_cache(maxsize=256)
def _hash_field_name(name: str) -> int:
    return zlib.crc32(name.encode())


@cache
def _build_powers(length_bits: int) -> tuple[Hashes, Hashes]:
    powers, inverse_powers = (
        np.cumprod(np.full(1 << length_bits, base, np.uint32), dtype=np.uint32)
        for base in (_HASH_BASE, pow(_HASH_BASE, -1, 1 << 32))
    )
    return powers, inverse_powers


@cache
def _build_character_classes() -> NDArray[np.uint8]:
    """Cover the Basic Multilingual Plane. The last entry, a symbol, also serves for all higher code points."""
    characters = np.arange(0x10000, dtype=np.uint32).view("U1")
    classes = np.full(len(characters), SYMBOL, np.uint8)
    classes[np.strings.isalnum(characters)] = LETTER
    for character_class, ranges in ((LETTER, _COMBINING_MARKS), (IDEOGRAPH, _UNSPACED_SCRIPTS)):
        for first, last in ranges:
            classes[first : last + 1] = character_class
    classes[np.strings.isspace(characters)] = SPACE
    classes[: ord(" ")] = SPACE
    return classes
