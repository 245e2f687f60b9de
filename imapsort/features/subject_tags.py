"""Removal of provider tags from subjects. They leak the provider's verdict, and so the label."""

import re
from functools import lru_cache

_VERDICT = (
    r"(?:spam|junk|bulk|phish|suspe|unsolicited|virus|pourriel|ind[eé]sirable|no deseado|ongewenst|спам|迷惑|垃圾|스팸)"
)
_TAG_PATTERNS = (
    r"\[[^\]]{0,40}\]:?",
    r"\{[^}]{0,40}\}",
    r"【[^】]{0,40}】",
    r"([*+#!=-])\1++[^*+#!=]{1,40}?\1{2,}+",  # ***SPAM***
    r"\*\w{1,20}\*",
    rf"[(<][^)>]{{0,15}}{_VERDICT}[^)>]{{0,20}}[)>]",
    rf"(?:\w{{1,10}} )?{_VERDICT}[\w-]{{0,10}} ?(?:\([\d. ]+\))?[:?]",  # Possible spam (7.5):
)
# Tags differ by provider and language, so every leading tag is removed. List-Id replaces a list's tag.
_LEADING_TAGS = re.compile(rf"^(?:(?:{'|'.join(_TAG_PATTERNS)})\s*)+", re.IGNORECASE)
# Elsewhere, as after "Re:" or at the end, only a tag that names a verdict is removed.
_INNER_TAG = rf"(?i) ?(?:[\[{{(]|\*++)[^\[\]{{}}()*]{{0,15}}{_VERDICT}[^\[\]{{}}()*]{{0,20}}(?:[\]}})]|\*++)"
_TAG_OPENERS = frozenset("[{(*")


@lru_cache(maxsize=256)  # Tokens and signals both need it.
def remove_subject_tags(subject: str) -> str:
    subject = _LEADING_TAGS.sub("", subject)
    return (subject if _TAG_OPENERS.isdisjoint(subject) else re.sub(_INNER_TAG, "", subject)).strip()
