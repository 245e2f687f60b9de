"""Removal of word lists, with which spam is padded in order to lower its score.

A list is recognized by having no punctuation, or by repeating no word.
"""

import re

MIN_WORDS = 80
MIN_DISTINCT_SHARE = 0.75  # Prose of that length repeats its function words, even when it has no punctuation.
# With punctuation, not one repeat is allowed: prose in a heavily inflected language has few.
MIN_UNREPEATED_WORDS = 100
EDGE_WORDS = 4  # Kept at each end, where a list adjoins a sentence.

_MIN_CHARS = 4 * MIN_WORDS
_UNPUNCTUATED = re.compile(rf"(?<![\w '’-])[\w '’-]{{{_MIN_CHARS},}}+")
# From U+0800 on, each letter counts as a word. A clause of Chinese or Thai would otherwise be one, and never repeat.
_WORD = r"[^\W\d_\u0800-\U0010ffff]+|[^\W\d_]"  # Slow to compile, and seldom needed.
# A faster approximation for UTF-8: blanks ASCII non-letters and the first byte of U+0800 and above.
_ONLY_LETTERS = bytes(byte if bytes([byte]).isalpha() or 0x80 <= byte < 0xE0 else ord(" ") for byte in range(256))
_SAMPLE_CHARS = 300
_SAMPLE_INTERVAL = 500  # A list as long as these two together always contains a whole sample.
_MIN_SAMPLE_WORDS = 20  # Tables of figures have fewer.


def remove_word_lists(text: str) -> str:
    return _remove_unrepeated_runs(_remove_unpunctuated_runs(text))


def _remove_unpunctuated_runs(text: str) -> str:
    # Splitting at full stops is much faster than the pattern, and excludes most text.
    sentences = text.split(".")
    if max(map(len, sentences)) < _MIN_CHARS:
        return text
    return ".".join(
        [_UNPUNCTUATED.sub(_shorten_if_list, item) if len(item) >= _MIN_CHARS else item for item in sentences]
    )


def _shorten_if_list(run: re.Match[str]) -> str:
    words = run[0].split()
    if len(words) < MIN_WORDS or len(set(words)) < MIN_DISTINCT_SHARE * len(words):
        return run[0]
    return f" {' '.join(words[:EDGE_WORDS] + words[-EDGE_WORDS:])} "


def _remove_unrepeated_runs(text: str) -> str:
    # Sampling is much faster than reading every word, and excludes most mail.
    for start in range(_SAMPLE_INTERVAL, len(text) - _SAMPLE_CHARS + 1, _SAMPLE_INTERVAL):
        sample = text[start : start + _SAMPLE_CHARS].encode(errors="replace").translate(_ONLY_LETTERS).split()[1:-1]
        if len(set(sample)) == len(sample) >= _MIN_SAMPLE_WORDS:
            break
    else:
        return text
    run = _find_longest_unrepeated_run(text)
    if len(run) < MIN_UNREPEATED_WORDS:
        return text
    return _remove_unrepeated_runs(text[: run[EDGE_WORDS].start()] + text[run[-EDGE_WORDS].start() :])


def _find_longest_unrepeated_run(text: str) -> list[re.Match[str]]:
    words = list(re.finditer(_WORD, text))
    next_indices: dict[str, int] = {}  # The index after each word's last occurrence.
    first = longest = end = 0
    for index, match in enumerate(words, 1):
        word = match[0]
        if word in next_indices and next_indices[word] > first:
            first = next_indices[word]
        next_indices[word] = index
        if index - first > longest:
            longest, end = index - first, index
    return words[end - longest : end]
