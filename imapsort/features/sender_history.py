"""The signals that depend on earlier mail: what the user's examples say about a message's sender."""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from imapsort.domain.addresses import decode_domain, get_address_domain, get_registrable_domain
from imapsort.domain.mail_providers import is_mail_provider
from imapsort.domain.obfuscation import deobfuscate_text
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.predictions import Signal
from imapsort.features.signals import MIN_DOMAIN_LABEL_CHARS, SIGNAL_BITS, is_discussion_list_post

type SignalMasks = NDArray[np.uint64]
type KeyMatrix = NDArray[np.uint32]  # One row of SenderKeys for each message.

MAX_TIME = (1 << 32) - 1
# The original generic TLDs, and those reserved for private use, under which nobody can register a domain.
_COMMON_TLDS = frozenset({"com", "org", "net", "edu", "gov", "mil", "int"} | {"local", "internal", "example", "test"})
_CONFUSABLE_CHARACTERS = str.maketrans("01i35", "olles", "-")


class SenderKeys(NamedTuple):
    """Hashes of the identifiers of a sender. 0 means that the identifier does not apply."""

    address: int = 0
    domain: int = 0  # The registrable domain, unless it is a mail provider's.
    label: int = 0  # Its first label: "shop" for shop.com and shop.de.
    skeleton: int = 0  # The label with confusable spellings unified.
    tld: int = 0  # Unless it is a country code or a common generic TLD.
    name: int = 0
    list_id: int = 0  # Of a discussion list.


KEY_COUNT = len(SenderKeys._fields)


def extract_sender_keys(message: ParsedMessage) -> SenderKeys:
    list_id = message.list_id if message.list_id and is_discussion_list_post(dict(message.headers)) else ""
    return _build_keys(message.sender, message.sender_name.casefold(), list_id)


@lru_cache(maxsize=1024)
def _build_keys(address: str, name: str, list_id: str) -> SenderKeys:
    domain = get_registrable_domain(get_address_domain(address)) if address else ""
    if is_mail_provider(domain):
        domain = ""
    label, tld = domain.partition(".")[0], domain.rpartition(".")[2]
    identifiers = (
        address,
        domain,
        label,
        _build_skeleton(label) if len(label) >= MIN_DOMAIN_LABEL_CHARS else "",
        tld if len(tld) > 2 and tld not in _COMMON_TLDS else "",
        # People write from several addresses, most of them at mail providers or through lists.
        name if domain and not list_id else "",
        list_id,
    )
    return SenderKeys(
        *[zlib.crc32(text.encode(errors="replace"), seed) if text else 0 for seed, text in enumerate(identifiers)]
    )


def _build_skeleton(label: str) -> str:
    """Map "paypa1", "pay-pal", "payppal" and "pаypal" (with a Cyrillic letter) to the same string as "paypal"."""
    latin = deobfuscate_text(decode_domain(label)).translate(_CONFUSABLE_CHARACTERS)
    return re.sub(r"(.)\1+", r"\1", latin.replace("rn", "m").replace("vv", "w"))


class SenderHistory:
    """The time at which each sender key first occurred in ham and in spam."""

    def __init__(self, keys: KeyMatrix, received: NDArray[np.float64], is_spam: NDArray[np.bool_]) -> None:
        entries = keys.astype(np.uint64) << np.uint64(32) | _quantize_times(received)[:, None]
        # The final entry keeps every search within bounds.
        self._ham_entries, self._spam_entries = (
            np.sort(np.append(entries[in_class], np.iinfo(np.uint64).max)) for in_class in (~is_spam, is_spam)
        )

    def add_signals(self, masks: SignalMasks, keys: KeyMatrix, received: NDArray[np.float64]) -> SignalMasks:
        """Return `masks` with the signals that follow from the examples received before each message."""
        times = _quantize_times(received)
        in_ham = dict(zip(SenderKeys._fields, _find_earlier(self._ham_entries, keys, times).T, strict=True))
        in_spam = dict(zip(SenderKeys._fields, _find_earlier(self._spam_entries, keys, times).T, strict=True))
        is_credible = (masks & SIGNAL_BITS[Signal.AUTHENTICATION_FAILED]) == 0
        is_new_thread = (masks & SIGNAL_BITS[Signal.REPLY]) == 0
        has_unusual_tld = keys[:, SenderKeys._fields.index("tld")] != 0
        conditions = {
            Signal.HAM_ADDRESS: in_ham["address"] & ~in_spam["address"] & is_credible,
            Signal.HAM_DOMAIN: in_ham["domain"] & ~in_spam["domain"] & is_credible,
            Signal.SPAM_ADDRESS: in_spam["address"] & ~in_ham["address"],
            Signal.SPAM_DOMAIN: in_spam["domain"] & ~in_ham["domain"],
            Signal.UNFAMILIAR_TLD: has_unusual_tld & ~in_ham["tld"],
            Signal.LOOKALIKE_DOMAIN: in_ham["skeleton"] & ~in_ham["label"],
            Signal.BORROWED_NAME: in_ham["name"] & ~in_ham["label"],
            Signal.FIRST_LIST_POST: in_ham["list_id"] & ~in_ham["address"] & is_new_thread,
        }
        bits = np.array([SIGNAL_BITS[signal] for signal in conditions], np.uint64)
        combined_masks: SignalMasks = masks | bits @ np.array(list(conditions.values()), np.uint64)
        return combined_masks


def _quantize_times(received: NDArray[np.float64]) -> NDArray[np.uint64]:
    return received.clip(0, MAX_TIME).astype(np.uint64)


def _find_earlier(entries: NDArray[np.uint64], keys: KeyMatrix, times: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Return whether each key has an entry before the time of its row."""
    lower_bounds = keys.astype(np.uint64) << np.uint64(32)
    is_earlier: NDArray[np.bool_] = entries[entries.searchsorted(lower_bounds)] < (lower_bounds | times[:, None])
    return is_earlier & (keys != 0)
