"""Splits English text that has lost its spaces into words."""

import math
from compression import zstd
from functools import cache
from pathlib import Path

WORD_LIST_PATH = Path(__file__).with_name("english_words.zst")  # Most frequent first. It includes every letter.
MAX_WORD_CHARS = 18

_WORD_COST = 2.5  # By Zipf's law, the negative log probability of a word is this plus the log of its rank.


def segment_letters(letters: str) -> list[str]:
    """Return the most probable sequence of words. `letters` has only ASCII letters, whose case is kept."""
    ranks, folded = _load_word_ranks(), letters.lower()
    # For each prefix, the cost of its best split and the start of that split's last word.
    best_splits = [(0.0, 0)]
    for end in range(1, len(letters) + 1):
        best_splits.append(
            min(
                (best_splits[start][0] + _WORD_COST + math.log(rank), start)
                for start in range(max(0, end - MAX_WORD_CHARS), end)
                if (rank := ranks.get(folded[start:end]))
            )
        )
    words, end = [], len(letters)
    while end:
        start = best_splits[end][1]
        words.append(letters[start:end])
        end = start
    return words[::-1]


@cache
def _load_word_ranks() -> dict[str, int]:
    words = zstd.decompress(WORD_LIST_PATH.read_bytes()).decode().split()
    return dict(zip(words, range(1, len(words) + 1), strict=True))
