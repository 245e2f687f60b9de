"""Selects words that are useful to trust and that a stranger would not guess."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec import Struct

from imapsort.domain.parsed_message import ParsedMessage
from imapsort.policy.common_words import is_common_word
from imapsort.policy.trust import normalize_phrase

MIN_WORD_CHARS = 4

# The leading space makes the search fast. The lookahead excludes parts of addresses and host names.
_CAPITALIZED_WORD = re.compile(rf" ([^\W\d_a-z][^\W\d_A-Z]{{{MIN_WORD_CHARS - 1},19}}+)(?![\w@]|\.\w)")
_MIN_MESSAGES = 5
_MIN_SENDERS = 3  # A word that fewer people write is better covered by trusting them.


class Suggestion(Struct, frozen=True):
    """The field names are --json keys."""

    word: str
    messages: int
    senders: int


def suggest_words(
    ham: Sequence[ParsedMessage], spam: Iterable[ParsedMessage], excluded_texts: Iterable[str], limit: int
) -> list[Suggestion]:
    """Return uncommon names that occur in no spam and in none of `excluded_texts`, those of the most senders first."""
    spam_texts = (f"{item.subject} {item.sender_name} {item.text} {item.hidden_text}" for item in spam)
    excluded_text = "\n".join(text.casefold() for text in (*spam_texts, *excluded_texts))
    suggestions = (item for item in _rank_names(ham) if item.word not in excluded_text)
    return list(islice(suggestions, limit))


def _rank_names(ham: Sequence[ParsedMessage]) -> list[Suggestion]:
    indices_by_word = defaultdict(list)
    for index, message in enumerate(ham):
        for spelling in set(_CAPITALIZED_WORD.findall(f" {message.subject} {message.text}")):
            indices_by_word[spelling].append(index)

    suggestions = []
    for spelling, message_indices in indices_by_word.items():
        is_frequent_name = len(message_indices) >= _MIN_MESSAGES and spelling.istitle()
        if is_frequent_name and not is_common_word(word := normalize_phrase(spelling)):
            senders = {ham[index].sender or ham[index].subject for index in message_indices}
            if len(senders) >= _MIN_SENDERS:
                suggestions.append(Suggestion(word, len(message_indices), len(senders)))
    return sorted(suggestions, key=lambda item: (-item.senders, item.word))
