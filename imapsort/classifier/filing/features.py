"""Hashed binary features of a message, in groups that are normalized separately."""

import re
import string
import unicodedata
from collections.abc import Collection
from itertools import repeat
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from imapsort.domain.parsed_message import ParsedMessage, truncate_fields

FEATURE_VERSION = 1  # Increment with any change to the features: stored models are then refitted.
FEATURE_COUNT = 1 << 19

# Body, subject and thread, origin, participants. Each group has this Euclidean norm, whatever its token count.
GROUP_WEIGHTS = np.array([1.0, 0.7, 0.5, 0.7], np.float32)

# Digits become 0, because dates and serial numbers identify a message and not its kind. UTF-8 sequences are retained.
_ASCII_SEPARATORS = bytes(code for code in range(128) if not chr(code).isalnum())
_WORD_TABLE = bytes.maketrans(
    _ASCII_SEPARATORS + (string.digits + string.ascii_uppercase).encode(),
    b" " * len(_ASCII_SEPARATORS) + b"0" * 10 + string.ascii_lowercase.encode(),
)
_UNICODE_PUNCTUATION = re.compile(r"[\x80-\xbf\u060c\u061f\u0964\u2000-\u206f\u2190-\u2bff\u3000-\u303f]")
# Thai, Lao, kana and Han are written without spaces, so character bigrams replace words.
_UNSPACED_RUN = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")


class MessageFeatures(NamedTuple):
    indices: NDArray[np.intp]  # Below FEATURE_COUNT, ordered by group.
    groups: NDArray[np.intp]  # For each element of `indices`, its index in GROUP_WEIGHTS.


def extract_features(message: ParsedMessage) -> MessageFeatures:
    # Truncation gives a new message the same features as its stored copy, which untraining relies on.
    message = truncate_fields(message)
    subject_words = split_words(message.subject)
    thread_ids = {f"<{message_id}>" for message_id in (message.message_id, *message.referenced_ids) if message_id}
    origins = {message.sender, message.sender.rpartition("@")[2], message.list_id}
    participants = {message.sender, *message.recipients, message.list_id}
    return hash_tokens(
        split_words(message.text) | subject_words,
        subject_words | _encode_tokens(thread_ids),
        _encode_tokens(origins),
        _encode_tokens(participants),
    )


def hash_tokens(*token_groups: Collection[bytes]) -> MessageFeatures:
    """Hash each group in its own namespace."""
    hashes: list[int] = []
    for namespace, tokens in enumerate(token_groups):
        hashes += map(crc32, tokens, repeat(namespace))
    groups = np.arange(len(token_groups)).repeat([len(tokens) for tokens in token_groups])
    # Set order varies between processes. Sorting makes floating-point sums, and so predictions, reproducible.
    keys = groups * FEATURE_COUNT + (np.array(hashes, np.intp) & (FEATURE_COUNT - 1))
    keys.sort()
    return MessageFeatures(keys & (FEATURE_COUNT - 1), groups)


def split_words(text: str) -> set[bytes]:
    """Return the distinct case-folded words of `text`, as UTF-8."""
    if not text.isascii():
        text = _UNICODE_PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold())
        text = _UNSPACED_RUN.sub(_format_bigrams, text)
    return set(text.encode(errors="replace").translate(_WORD_TABLE).split())


def _format_bigrams(match: re.Match[str]) -> str:
    run = match[0]
    return f" {' '.join([run[index : index + 2] for index in range(max(1, len(run) - 1))])} "


def _encode_tokens(tokens: Collection[str]) -> set[bytes]:
    return {token.encode(errors="replace") for token in tokens if token}
