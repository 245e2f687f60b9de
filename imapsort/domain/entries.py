"""Parses typed values, such as trust and block entries. Each function raises ValueError(cause, fix) if invalid."""

import re
import unicodedata

from imapsort.domain.addresses import normalize_address

_NAME_AND_ADDRESS = re.compile(r'(?:"[^"]*+"|[^"<>@]*+) *+<([^<>]*+)>')
_SENDER = re.compile(r'([^\s@<>(),;:*"]*+)@([\w-]{1,63}+(?:\.[\w-]{1,63}+)*+)')
_QUOTE_PAIRS = frozenset({'""', "''", "“”", "‘’", "„“", "„”", "””", "«»", "»«", "「」"})


def parse_line(value: str) -> str:
    stripped = value.strip()
    if not stripped:
        raise ValueError("it is empty.", "Fill it in, or remove it.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in stripped):
        raise ValueError(
            f"{value!r} contains a control character.", "Put text that contains a backslash in single quotes."
        )
    return stripped


def parse_stored_sender_entry(text: str) -> str:
    """Return the normalized address or "@domain". `text` may be `Name <address>`, as mail clients copy it.

    A domain without a dot is accepted, so that one ineffective entry in a config file does not stop sorting.
    """
    entry = _strip_entry(text)
    if named := _NAME_AND_ADDRESS.fullmatch(entry):
        entry = named[1].strip()
    entry = normalize_address(entry.lower().removeprefix("mailto:"))
    if not _SENDER.fullmatch(entry):
        raise ValueError(
            f"{text!r} is neither an address nor a domain.",
            'Write "ann@example.org" for one sender, or "@example.org" for everyone there.',
        )
    return entry


def parse_sender_entry(text: str) -> str:
    """Parse an entry that the user is adding."""
    entry = parse_stored_sender_entry(text)
    local_part, _, domain = entry.partition("@")
    # A full address may have a one-label host, as mail from a local program has.
    if not local_part and "." not in domain and domain != "localhost":
        raise ValueError(
            f"{text!r} is not a complete domain, because it has no dot.",
            f'Write all that follows the @ in the address, as in "@{domain}.com".',
        )
    return entry


def parse_trusted_word(text: str) -> str:
    """Return the word or phrase without enclosing quotation marks."""
    phrase = _strip_entry(text)
    if not any(character.isalnum() for character in phrase):
        raise ValueError(f"{text!r} has no letter or digit.", "A trusted word is a whole word or phrase.")
    return phrase


def _strip_entry(text: str) -> str:
    entry = text.strip()
    is_quoted = len(entry) > 1 and entry[0] + entry[-1] in _QUOTE_PAIRS
    return parse_line(entry[1:-1] if is_quoted else text)
