"""The normalized field texts from which a message's tokens are built."""

import re
import unicodedata
from typing import NamedTuple

from imapsort.domain.obfuscation import deobfuscate_text
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.features.hashing import FieldText
from imapsort.features.subject_tags import remove_subject_tags
from imapsort.features.word_lists import remove_word_lists

MAX_SUBJECT_CHARS = 150  # Less than is stored, so that a provider's tag does not move the truncation point.
OPENING_CHARS = 1_500

# Junk covers weeks and the Inbox years, so a date leaks the label. The subject has its own groups.
_IGNORED_HEADERS = frozenset({"date", "subject"})
# These repeat List-Id or hold unique ids, and their words would dominate the header group.
_PRESENCE_HEADERS = frozenset(
    {"errors-to", "in-reply-to", "list-post", "list-unsubscribe", "references", "sender", "thread-index"}
)
_URL = re.compile(r"https?://\S*")


class MessageFields(NamedTuple):
    """Hidden text is in none of them, so that hiding ham words in spam has no effect on its tokens."""

    body: list[FieldText]
    opening: list[FieldText]
    subject: list[FieldText]
    headers: list[FieldText]
    route: list[FieldText]
    links: list[FieldText]
    parts: list[FieldText]


def extract_fields(message: ParsedMessage) -> MessageFields:
    """`message` is in its stored, truncated form."""
    subject = fold_text(deobfuscate_text(remove_subject_tags(message.subject)[:MAX_SUBJECT_CHARS]))
    # URLs have their own group. Without them, the plain and HTML versions of a text have the same tokens.
    text = remove_word_lists(_URL.sub("", fold_text(message.text)))
    body = " ".join([subject, text, *map(fold_text, message.attachment_names)])
    return MessageFields(
        body=[("", body)],
        opening=[("", body[:OPENING_CHARS])],
        subject=[("", subject)],
        headers=[
            (name, "present" if name in _PRESENCE_HEADERS else fold_text(value))
            for name, value in message.headers
            if name not in _IGNORED_HEADERS
        ],
        route=[("via", " ".join(message.route))],
        # The query string is mostly a tracking code.
        links=[("link", fold_text(" ".join([target.partition("?")[0] for target, _ in message.links])))],
        parts=[("mime", part) for part in message.parts],
    )


def fold_text(text: str) -> str:
    """Normalize case, width, style and Unicode form."""
    if text.isascii():
        return text.lower()
    # NFKC can expand one character to eighteen, so the length is limited again.
    return unicodedata.normalize("NFKC", text).casefold()[: 2 * len(text)]
