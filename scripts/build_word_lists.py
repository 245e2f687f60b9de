"""Build the word lists for `trust suggest` and for spaced letters. It needs `pip install wordfreq`.

imapsort does not depend on wordfreq itself, which occupies 58 MB and takes 0.15 s to import.
"""

from compression import zstd

import wordfreq

from imapsort.domain.segmentation import MAX_WORD_CHARS, WORD_LIST_PATH
from imapsort.policy.common_words import FILTER_PATH, build_filter
from imapsort.policy.suggestions import MIN_WORD_CHARS
from imapsort.policy.trust import normalize_phrase

MIN_FREQUENCY = 2e-6  # About the 19,000 most frequent words of English.
ENGLISH_WORD_COUNT = 50_000


def write_common_words() -> None:
    words = {
        normalize_phrase(word)
        for language in wordfreq.available_languages("small")
        for word, frequency in wordfreq.get_frequency_dict(language, "small").items()
        if frequency >= MIN_FREQUENCY and len(word) >= MIN_WORD_CHARS and word.isalpha() and word != word.upper()
    }
    FILTER_PATH.write_bytes(build_filter(words))
    print(f"Wrote {len(words):,} words to {FILTER_PATH}.")


def write_english_words() -> None:
    candidates = wordfreq.top_n_list("en", ENGLISH_WORD_COUNT)
    words = [word for word in candidates if word.isascii() and word.isalpha() and len(word) <= MAX_WORD_CHARS]
    WORD_LIST_PATH.write_bytes(zstd.compress(" ".join(words).encode(), 19))
    print(f"Wrote {len(words):,} words to {WORD_LIST_PATH}.")


if __name__ == "__main__":
    write_common_words()
    write_english_words()
