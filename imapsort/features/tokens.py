"""The tokens of a message, as indices into one hash table, in separately normalized groups."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.domain.parsed_message import ParsedMessage
from imapsort.features.fields import MessageFields, extract_fields
from imapsort.features.hashing import IDEOGRAPH, Hashes, TextBatch, TokenSpans

# Increment with any change to the features of a ParsedMessage, and rebuild the base model. Saved models are refitted.
VERSION = 5
INDEX_BITS = 20
FEATURE_COUNT = 1 << INDEX_BITS
BATCH_SIZE = 128  # In messages. The arrays fit the CPU cache, and (message, group, index) fits 32 bits.
MAX_NAME_CHARS = 60

type Splitter = Callable[[TextBatch], TokenSpans]


class Namespace(NamedTuple):
    name: str  # Seeds the hash, so it is part of the model format.
    split: Splitter


class TokenGroup(NamedTuple):
    source: str  # An attribute of MessageFields.
    namespaces: tuple[Namespace, ...]
    weight: float  # The relative norm of the group in a message's vector, whatever its token count.
    split_for_display: Splitter


_TERMS, _WORDS, _NGRAMS = TextBatch.split_terms, TextBatch.split_words, TextBatch.split_character_ngrams
TERM_GROUP = TokenGroup("body", (Namespace("terms", _TERMS),), 0.9, _TERMS)
BIGRAM_GROUP = TokenGroup("body", (Namespace("bigrams", TextBatch.split_term_bigrams),), 1.1, _TERMS)
TEXT_GROUPS = (
    TERM_GROUP,
    BIGRAM_GROUP,
    TokenGroup("opening", (Namespace("opening ngrams", _NGRAMS),), 0.9, _TERMS),
    TokenGroup("subject", (Namespace("subject ngrams", _NGRAMS),), 0.7, _TERMS),
)
ROUTE_GROUP = TokenGroup(
    "route", (Namespace("route words", _WORDS), Namespace("route bigrams", TextBatch.split_word_bigrams)), 1.0, _WORDS
)
METADATA_GROUPS = (
    TokenGroup("headers", (Namespace("header words", _WORDS),), 1.3, _WORDS),
    ROUTE_GROUP,
    TokenGroup("links", (Namespace("link words", _WORDS),), 0.4, _WORDS),
    TokenGroup("parts", (Namespace("parts", TextBatch.split_fields),), 0.45, TextBatch.split_fields),
)
GROUPS = TEXT_GROUPS + METADATA_GROUPS
SKETCH_SIZE = 16


class TokenBatch(NamedTuple):
    """The distinct tokens of several messages, ordered by message, group and feature index."""

    indices: NDArray[np.int32]
    counts: NDArray[np.intp]  # One row for each message, one column for each group.

    def get_group_indices(self) -> NDArray[np.intp]:
        """Return the group index of each token."""
        return np.tile(np.arange(len(GROUPS)), len(self.counts)).repeat(self.counts.ravel())


class Occurrences(NamedTuple):
    """Every occurrence of the tokens of one namespace."""

    group_index: int
    text_batch: TextBatch
    spans: TokenSpans
    indices: Hashes
    message_indices: Hashes


def tokenize_messages(messages: Sequence[ParsedMessage]) -> TokenBatch:
    """`messages` has a length of 1 to BATCH_SIZE, and each is in its stored, truncated form."""
    keys = np.concatenate(
        [
            (occurrences.message_indices * len(GROUPS) + occurrences.group_index) << INDEX_BITS | occurrences.indices
            for occurrences in iterate_occurrences(messages)
        ]
    )
    keys.sort()
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    keys = keys.compress(is_first)
    group_starts = keys.searchsorted(np.arange(len(messages) * len(GROUPS) + 1, dtype=np.uint32) << INDEX_BITS)
    counts = np.diff(group_starts).reshape(len(messages), len(GROUPS))
    return TokenBatch((keys & (FEATURE_COUNT - 1)).view(np.int32), counts)


def compute_sketches(tokens: TokenBatch) -> NDArray[np.uint16]:
    """Return a one-permutation MinHash of each message's bigrams: the lowest index in each of SKETCH_SIZE ranges.

    The share of equal entries in two sketches estimates their Jaccard similarity. An empty range gives 0.
    """
    range_size = FEATURE_COUNT // SKETCH_SIZE
    range_starts = np.arange(0, FEATURE_COUNT, range_size, dtype=np.int32)
    group_index = GROUPS.index(BIGRAM_GROUP)
    ends = tokens.counts.cumsum()[group_index :: len(GROUPS)].tolist()
    minima = np.full((len(ends), SKETCH_SIZE), FEATURE_COUNT, np.int32)
    for row, end, count in zip(minima, ends, tokens.counts[:, group_index].tolist(), strict=True):
        if count:
            indices = tokens.indices[end - count : end]
            indices.take(indices.searchsorted(range_starts), mode="clip", out=row)
    offsets = minima - range_starts
    return np.where((offsets >= 0) & (offsets < range_size), offsets, 0).astype(np.uint16)


def iterate_occurrences(messages: Sequence[ParsedMessage]) -> Iterator[Occurrences]:
    columns = dict(zip(MessageFields._fields, zip(*map(extract_fields, messages), strict=True), strict=True))
    get_text_batch = lru_cache(maxsize=1)(lambda source: TextBatch(columns[source]))  # Adjacent groups share one.
    for group_index, group in enumerate(GROUPS):
        text_batch = get_text_batch(group.source)
        for namespace in group.namespaces:
            spans = namespace.split(text_batch)
            token_counts = text_batch.count_tokens_by_field(spans)
            seeds = text_batch.field_hashes + zlib.crc32(namespace.name.encode())
            indices = _reduce_hashes(spans.hashes + seeds.repeat(token_counts))
            yield Occurrences(group_index, text_batch, spans, indices, text_batch.message_indices.repeat(token_counts))


def _reduce_hashes(hashes: Hashes) -> Hashes:
    """Mix all 32 bits of each hash into INDEX_BITS bits, in place."""
    hashes *= 0x9E3779B1
    hashes ^= hashes >> 15
    hashes *= 0x85EBCA6B
    hashes >>= 32 - INDEX_BITS
    return hashes


def attribute_weights(occurrences: Occurrences, weights: NDArray[np.float64]) -> Iterator[tuple[str, float]]:
    """Divide each token's weight among the words that it overlaps, because an n-gram such as "iagr" is unreadable."""
    text_batch = occurrences.text_batch
    words = GROUPS[occurrences.group_index].split_for_display(text_batch)
    if not len(words.starts):
        return
    first = words.ends.searchsorted(occurrences.spans.starts, "right").clip(max=len(words.starts) - 1)
    last = (words.starts.searchsorted(occurrences.spans.ends) - 1).clip(min=0)
    shares = np.bincount(np.concatenate([first, last]), np.tile(weights / 2, 2), len(words.starts))
    yield from zip(iterate_token_names(text_batch, words), shares.tolist(), strict=True)


def iterate_token_names(text_batch: TextBatch, words: TokenSpans) -> Iterator[str]:
    field_indices = text_batch.field_offsets.searchsorted(words.starts, "right") - 1
    classes = text_batch.character_classes
    # In an unspaced script, a single character is shown with its neighbour.
    is_single = (classes[words.starts] == IDEOGRAPH) & (words.ends - words.starts == 1)
    includes_next = is_single & (classes[words.ends] == IDEOGRAPH)
    includes_previous = is_single & ~includes_next & (classes[words.starts - 1] == IDEOGRAPH)
    starts, ends = words.starts - includes_previous, words.ends + includes_next
    for field_index, start, end in zip(field_indices.tolist(), starts.tolist(), ends.tolist(), strict=True):
        field_name, word = text_batch.field_names[field_index], text_batch.text[start:end][:MAX_NAME_CHARS]
        yield f"{field_name}: {word}" if field_name else word
