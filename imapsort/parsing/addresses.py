"""Parses address fields.

`email.utils.getaddresses` rejects a whole field for one malformed entry, such as an unquoted comma in a display name,
and reads an address inside an encoded word as real.
"""

import re
import sys
from typing import NamedTuple

from imapsort.domain.addresses import normalize_address
from imapsort.parsing.charsets import ENCODED_WORD, decode_header_value, decode_raw_text
from imapsort.parsing.headers import parse_fields, remove_comments, split_header

_QUOTED_STRING = r'"(?:[^"\\]|\\.)*+"'
_ATOM = r'[^\s"(),:;<>@\[\]\\]++'
_ADDRESS = rf"(?:{_ATOM}|{_QUOTED_STRING})@(?:{_ATOM}|\[[^\s\]]*+\])"
_BRACKETED_ADDRESS = rf"{_ADDRESS}|[\w.+-]++"  # Local programs omit the domain.
_TOKEN = rf'{ENCODED_WORD}|{_QUOTED_STRING}|<[^<>]*+>|\[[^\s\[\]<>,]*+\]|\\.|[^\s"(),:;<\[\\]++|\s++|.'
# Nearly all entries have one of these forms, and matching them is several times faster than tokenizing.
_SIMPLE_ENTRY = re.compile(
    r"""(?:(?:"([^"\\]*+)" ?|([\w .'-]*+))<([\w.+=-]++@[\w.-]++)>|([\w.+=-]++@[\w.-]++))(?: ?, ?|$)""", re.ASCII
)
_MAX_NAME_PREFIX_CHARS = 200


class Mailbox(NamedTuple):
    name: str
    address: str


def read_addresses(raw_message: bytes, *field_names: str) -> list[str]:
    """Return every normalized address in the named fields, in order. `raw_message` may be just a header."""
    fields = parse_fields(split_header(raw_message)[0], {name.lower() for name in field_names}, sys.maxsize)
    return [mailbox.address for _, value in fields for mailbox in parse_mailboxes(value)]


def parse_mailboxes(value: str, charset: str = "") -> tuple[Mailbox, ...]:
    """Parse an undecoded field value. Encoded words are decoded afterwards, so that none can pose as an address."""
    mailboxes = []
    offset = 0
    while entry := _SIMPLE_ENTRY.match(value, offset):
        quoted_name, name, bracketed_address, bare_address = entry.groups("")
        display_name = decode_header_value(quoted_name or name, charset).strip()
        mailboxes.append(Mailbox(display_name, normalize_address(bracketed_address or bare_address)))
        offset = entry.end()
    return tuple(mailboxes + _parse_entries(value[offset:], charset) if offset < len(value) else mailboxes)


def _parse_entries(value: str, charset: str) -> list[Mailbox]:
    mailboxes = []
    name_prefix = ""  # The "Doe, " of an unquoted "Doe, J <a@b.test>".
    for tokens, comment in _tokenize_entries(value):
        phrase = "".join(token for token in tokens if token[0] != "<").strip()
        if bracketed := [_strip_brackets(token) for token in tokens if token[0] == "<"]:
            name = name_prefix + phrase if phrase else comment
            addresses = [address for address in bracketed if re.fullmatch(_BRACKETED_ADDRESS, address)]
        else:
            name = comment
            addresses = [word for word in _split_words(tokens) if "=?" not in word and re.fullmatch(_ADDRESS, word)]
        display_name = decode_header_value(re.sub(r'\\(.)|"', r"\1", name), charset).strip()
        mailboxes += [Mailbox(display_name, normalize_address(decode_raw_text(address))) for address in addresses]
        name_prefix = "" if addresses or not phrase else f"{name_prefix}{phrase}, "[-_MAX_NAME_PREFIX_CHARS:]
    return mailboxes


def _tokenize_entries(value: str) -> list[tuple[list[str], str]]:
    """Return the tokens and the comment of each comma-separated entry, without group names."""
    entries: list[tuple[list[str], str]] = []
    tokens: list[str] = []
    comment: list[str] = []
    comment_depth = 0
    for match in re.finditer(_TOKEN, value):
        token = match[0]
        if token == "(":
            comment_depth += 1
        elif token == ")":
            comment_depth = max(0, comment_depth - 1)
        elif comment_depth:
            comment.append(token)
        elif token in ",;":
            entries.append((tokens, "".join(comment)))
            tokens, comment = [], []
        elif token == ":" and not any("@" in previous for previous in tokens):
            tokens = []
        else:
            tokens.append(token)
    return [*entries, (tokens, "".join(comment))]


def _strip_brackets(token: str) -> str:
    """Return the address in an angle-bracketed token, without its comments and obsolete source route."""
    address = remove_comments(token[1:-1], "").rpartition(":")[2]
    return "@".join(side.strip() for side in address.split("@"))


def _split_words(tokens: list[str]) -> list[str]:
    words = "".join("\n" if token.isspace() else token for token in tokens)
    return re.sub(r"\n++@\n*+|@\n++", "@", words).split("\n")
