"""A Bloom filter of the words that are frequent in any of 42 languages. scripts/build_word_lists.py builds it."""

from collections.abc import Collection
from functools import cache
from hashlib import blake2b
from pathlib import Path

FILTER_PATH = Path(__file__).with_name("common_words.bin")

_BITS_PER_WORD = 8  # With 4 hashes, 2.4% of rare words count as common, which only withholds a suggestion.
_HASH_COUNT = 4


def is_common_word(word: str) -> bool:
    """`word` must be normalized by `normalize_phrase`."""
    bits = _load_filter()
    return all(bits[index // 8] >> index % 8 & 1 for index in _compute_bit_indices(word, len(bits) * 8))


def build_filter(words: Collection[str]) -> bytes:
    bits = bytearray(len(words) * _BITS_PER_WORD // 8)
    for word in words:
        for index in _compute_bit_indices(word, len(bits) * 8):
            bits[index // 8] |= 1 << index % 8
    return bytes(bits)


def _compute_bit_indices(word: str, bit_count: int) -> list[int]:
    digest = blake2b(word.encode(), digest_size=4 * _HASH_COUNT).digest()
    return [int.from_bytes(digest[offset : offset + 4]) % bit_count for offset in range(0, len(digest), 4)]


@cache
def _load_filter() -> bytes:
    return FILTER_PATH.read_bytes()
