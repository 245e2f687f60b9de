"""A message identifier that survives a move and a change of UIDVALIDITY. Persisted: never change the algorithm."""

import hashlib
import re

PREFIX_BYTES = 32 * 1024

_HEADER_END = re.compile(rb"\n\r?\n")
_FIELDS = re.compile(rb"\n(?:message-id|date|from|to|subject|received):.*(?:\n[ \t].*)*", re.IGNORECASE)


def compute_fingerprint(raw: bytes) -> str:
    """Hash the first PREFIX_BYTES of `raw`.

    Senders reuse and copy Message-IDs, but each delivery gets its own Received lines. The body is hashed only if
    there are none, because Exchange does not guarantee identical bytes on each fetch.
    """
    prefix = b"\n" + raw[:PREFIX_BYTES]
    header_end = _HEADER_END.search(prefix)
    end = header_end.start() if header_end else len(prefix)
    fields = _FIELDS.findall(prefix, 0, end)
    if not any(field[1:9].lower() == b"received" for field in fields):
        fields.append(prefix[end:])
    return hashlib.blake2b(b"".join(fields).translate(None, b" \t\r"), digest_size=12).hexdigest()
