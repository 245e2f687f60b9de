"""Matches the configured lists: trusted words, and trusted and blocked senders."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence

from imapsort.domain.addresses import get_address_domain, get_registrable_domain, normalize_address
from imapsort.domain.parsed_message import ParsedMessage
lazy from imapsort.domain.obfuscation import deobfuscate_text

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han have no spaces; Korean joins particles to its words.
# Compiling this takes milliseconds, so it is left to the first use.
_UNSPACED_SCRIPT = (
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3040-\u31ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)
# Spam quotes the recipient's address, which often contains a trusted name. The bounds keep matching linear.
_ADDRESS_OR_URL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+\.[\w.-]+|(?:https?://|www\.)[!-~]+", re.ASCII)
_ADDRESS = re.compile(r"[^\s<>\"'(),;:@]{1,64}@[\w-]+\.[\w.-]*\w")
_EQUIVALENT_CHARACTERS = (("i\u0307", "i"), ("ı", "i"), ("’", "'"), ("‐", "-"))


class SenderList:
    """Addresses and "@domain" entries. A domain entry also covers its subdomains."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self._entries = frozenset(map(normalize_address, entries))

    def find_entry(self, sender: str) -> str:
        """Return the most specific entry that covers `sender`, or "". Of two such entries, it is the longer."""
        if not self._entries:
            return ""
        entry = next((entry for entry in _iterate_covering_entries(sender) if entry in self._entries), "")
        # A public suffix, such as "@com" or "@co.uk", covers no domain below it.
        is_suffix = entry.startswith("@") and len(entry) <= len(get_registrable_domain(get_address_domain(sender)))
        return "" if is_suffix else entry


def _iterate_covering_entries(sender: str) -> Iterator[str]:
    yield sender
    domain = get_address_domain(sender)
    while domain:
        yield f"@{domain}"
        domain = domain.partition(".")[2]


def is_own_address(sender: str, username: str, aliases: Container[str]) -> bool:
    """A `username` without a domain matches no address. The account's address is then among the `aliases`."""
    return "@" in sender and (sender in aliases or sender == normalize_address(username))


def has_other_address_as_name(message: ParsedMessage) -> bool:
    if "@" not in message.sender_name:
        return False
    shown_addresses = _ADDRESS.findall(normalize_phrase(message.sender_name))
    return any(normalize_address(address) != message.sender for address in shown_addresses)


def normalize_phrase(text: str) -> str:
    """Return one spelling for all letter cases, Unicode normalization forms and runs of whitespace."""
    return " ".join(_fold_spelling(text).split())


def _fold_spelling(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    for variant, replacement in _EQUIVALENT_CHARACTERS:  # `str.translate` is slow on non-ASCII text.
        text = text.replace(variant, replacement)
    return text


def remove_addresses(text: str) -> str:
    """Replace each mail address and URL with a line break."""
    return _ADDRESS_OR_URL.sub("\n", text) if "@" in text or "://" in text or "www." in text else text


def find_trusted_word(message: ParsedMessage, phrases: Sequence[str]) -> str:
    """Return the first of `phrases` that occurs as whole words in the subject or the visible text, or ""."""
    if not phrases:
        return ""
    # Both have single spaces already. No phrase spans the two.
    text = f"{_fold_spelling(message.subject)}\n{_fold_spelling(message.text)}"
    spellings = [(phrase, phrase) for phrase in phrases]
    if message.is_obfuscated:  # The parser may have rewritten the phrase itself, if it mixes scripts.
        spellings += [(phrase, deobfuscate_text(phrase)) for phrase in phrases]
    candidates = [
        (phrase, pattern)
        for phrase, spelling in spellings
        if (pattern := _fold_spelling(" ".join(spelling.split()))) and pattern in text
    ]
    if candidates:
        text = remove_addresses(text)
    return next((phrase for phrase, pattern in candidates if _contains_whole_phrase(text, pattern)), "")


def _contains_whole_phrase(text: str, phrase: str) -> bool:
    start = text.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        is_joined_at_start = start > 0 and _is_word_character(phrase[0]) and _is_word_character(text[start - 1])
        is_joined_at_end = end < len(text) and _is_word_character(phrase[-1]) and _is_word_character(text[end])
        if not is_joined_at_start and not is_joined_at_end:
            return True
        start = text.find(phrase, start + 1)
    return False


def _is_word_character(character: str) -> bool:
    """Return whether `character` is a letter, digit or mark of a script that separates words with spaces."""
    if character.isascii():
        return character.isalnum()
    return unicodedata.category(character)[0] in "LNM" and not re.match(_UNSPACED_SCRIPT, character)
