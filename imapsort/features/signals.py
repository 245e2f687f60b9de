"""Detection of the signals that depend on a message alone, and their encoding as bit masks."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from imapsort.domain.addresses import get_address_domain, get_public_suffix, get_registrable_domain, get_url_host
from imapsort.domain.mail_providers import is_mail_provider
from imapsort.domain.obfuscation import deobfuscate_text, remove_invisible_characters
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.predictions import Signal
from imapsort.features.fields import fold_text
from imapsort.features.subject_tags import remove_subject_tags

SIGNAL_BITS = frozendict({signal: 1 << index for index, signal in enumerate(Signal)})

MIN_NEWSLETTER_LINKS = 10
MIN_NEWSLETTER_IMAGES = 6
MAX_PREVIEW_CHARS = 600  # Newsletters hide the line that a mail client shows beside the subject.
MAX_SHORT_TEXT_CHARS = 200
MIN_DOMAIN_LABEL_CHARS = 4  # A shorter label occurs in any text by chance.

_ADDRESS = re.compile(r"[\w.+-]*+@[\w.-]++")
_NAME_WORD = re.compile(r"[^\W_]{3,}")
_RANDOM_LETTERS = re.compile(r"[bcdfghjklmnpqrstvwxz]{5}|^[a-z]{20}")
_LOWER_CASE = bytes(range(256)).lower()
_ACTIVE_EXTENSIONS = (".htm", ".html", ".shtml", ".svg", ".exe", ".scr", ".js", ".vbs", ".hta", ".lnk", ".iso", ".img")
_DOCUMENT_EXTENSIONS = (".pdf", ".doc", ".docx", ".xls", ".xlsx", ".zip", ".rar")


def detect_signals(message: ParsedMessage) -> int:
    """Return a mask of SIGNAL_BITS. `message` is in its stored, truncated form."""
    headers = dict(message.headers)
    link_hosts = {_get_link_host(target) for target, _ in message.links} - {""}
    signals = [*_detect_content_signals(message, headers, link_hosts)]
    if message.sender:
        signals += _detect_sender_signals(message, headers, link_hosts)
    elif "from" in headers:
        signals.append(Signal.NO_SENDER)
    return sum([SIGNAL_BITS[signal] for signal in signals])


def _detect_content_signals(message: ParsedMessage, headers: dict[str, str], link_hosts: set[str]) -> Iterator[Signal]:
    subject = remove_subject_tags(message.subject)
    if "in-reply-to" in headers or "references" in headers:
        yield Signal.REPLY
    elif message.sender and subject[:3].lower() == "re:":
        yield Signal.FALSE_REPLY
    if subject.isupper():
        yield Signal.CAPITALIZED_SUBJECT
    heading = remove_invisible_characters(f"{message.sender_name}, {subject}")
    if message.is_obfuscated or deobfuscate_text(heading) != heading:
        yield Signal.OBFUSCATED_TEXT
    if "undisclosed" in headers.get("to", "").lower():
        yield Signal.UNDISCLOSED_RECIPIENTS
    if message.hidden_text:
        yield Signal.HIDDEN_TEXT if len(message.hidden_text) > MAX_PREVIEW_CHARS else Signal.PREVIEW_TEXT
    if len(message.links) >= MIN_NEWSLETTER_LINKS:
        yield Signal.MANY_LINKS
    if message.image_count >= MIN_NEWSLETTER_IMAGES:
        yield Signal.MANY_IMAGES
    if link_hosts and len(message.text) < MAX_SHORT_TEXT_CHARS:
        yield Signal.LINK_WITHOUT_TEXT
    if any(map(_is_free_host, link_hosts)):
        yield Signal.HOSTED_LINK
    if not message.attachment_names:
        return
    if any(name.lower().endswith(_ACTIVE_EXTENSIONS) for name in message.attachment_names):
        yield Signal.ACTIVE_ATTACHMENT
    if not message.text and any(name.lower().endswith(_DOCUMENT_EXTENSIONS) for name in message.attachment_names):
        yield Signal.DOCUMENT_WITHOUT_TEXT


def _detect_sender_signals(message: ParsedMessage, headers: dict[str, str], link_hosts: set[str]) -> Iterator[Signal]:
    domain = _get_sender_domain(message.sender)
    yield from _detect_identity_signals(message.sender, message.sender_name)
    reply_address = _find_address(headers.get("reply-to", ""))
    if reply_address != message.sender and is_mail_provider(_get_sender_domain(reply_address)):
        yield Signal.REPLY_TO_PROVIDER
    # A list rewrites senders, breaks signatures and adds its own links.
    is_list_post = is_discussion_list_post(headers)
    if not is_list_post:
        yield from _detect_authentication_signals(message, domain)
        if _get_sender_domain(_find_address(message.sender_name)) not in ("", domain):
            yield Signal.NAME_SHOWS_ADDRESS
    if not is_mail_provider(domain):
        if _mentions_label(message, _get_domain_label(domain)):
            yield Signal.TEXT_NAMES_DOMAIN
        if link_hosts and not is_list_post and domain not in map(get_registrable_domain, link_hosts):
            yield Signal.EXTERNAL_LINKS


def _detect_authentication_signals(message: ParsedMessage, domain: str) -> Iterator[Signal]:
    # A sender can forge a pass. That gains no more than signing for a domain of their own, so every field counts.
    results = message.authentication_results or ()
    is_signed = any(domain in map(get_registrable_domain, result.dkim_domains) for result in results)
    if message.dmarc_failed or (not is_signed and any(result.spf in ("fail", "softfail") for result in results)):
        yield Signal.AUTHENTICATION_FAILED
    elif is_signed or any(result.dmarc == "pass" for result in results):
        yield Signal.AUTHENTICATED


@lru_cache(maxsize=1024)
def _detect_identity_signals(address: str, display_name: str) -> tuple[Signal, ...]:
    signals = []
    if _RANDOM_LETTERS.search(address):
        signals.append(Signal.RANDOM_ADDRESS)
    if _is_free_host(get_address_domain(address)):
        signals.append(Signal.HOSTED_SENDER)
    # An organization writes under the name of its domain. Spam is sent from any domain that is available.
    domain, name = _get_sender_domain(address), fold_text(display_name)
    name_words, label = _NAME_WORD.findall(name), _get_domain_label(domain)
    if name_words and not is_mail_provider(domain):
        if label in name.replace(" ", "") or any(word in label for word in name_words):
            signals.append(Signal.NAME_MATCHES_DOMAIN)
        # Only a name in Latin letters can be compared with an address.
        elif name.isascii() and not any(word in address for word in name_words):
            signals.append(Signal.NAME_MISMATCH)
    return tuple(signals)


def _mentions_label(message: ParsedMessage, domain_label: str) -> bool:
    """Whether the subject or text contains `domain_label` outside URLs and addresses, ignoring spaces."""
    if len(domain_label) < MIN_DOMAIN_LABEL_CHARS:
        return False
    text = f"{message.subject} {message.text}".encode("ascii", "ignore").translate(_LOWER_CASE, b"-'&.")
    label = domain_label.encode(errors="replace")
    if label not in text.replace(b" ", b""):
        return False
    return label in _remove_words_with(b"@", _remove_words_with(b"//", text)).replace(b" ", b"")


def _remove_words_with(marker: bytes, text: bytes) -> bytes:
    """Splitting at the few markers is many times faster than testing each word."""
    first, *others = text.split(marker)
    if not others:
        return text
    *middle, last = others
    inner_words = [piece.partition(b" ")[2].rpartition(b" ")[0] for piece in middle]
    return b" ".join([first.rpartition(b" ")[0], *inner_words, last.partition(b" ")[2]])


def _get_domain_label(domain: str) -> str:
    return domain.partition(".")[0].replace("-", "")


def is_discussion_list_post(headers: Mapping[str, str]) -> bool:
    return "list-post" in headers or "mailing-list" in headers


def _get_link_host(url: str) -> str:
    """The path is removed first, so that the links of one site share a cache entry."""
    path_start = url.find("/", len("https://"))
    return _get_cached_url_host(url[:path_start] if path_start > 0 else url)


_get_cached_url_host = lru_cache(maxsize=1024)(get_url_host)


def _find_address(text: str) -> str:
    match = _ADDRESS.search(text) if "@" in text else None
    return match[0].lower() if match else ""


@lru_cache(maxsize=1024)
def _get_sender_domain(address: str) -> str:
    return get_registrable_domain(get_address_domain(address)) if address else ""


@lru_cache(maxsize=1024)
def _is_free_host(host: str) -> bool:
    """Whether `host` is an IP address, or a subdomain that a hosting service hands out."""
    suffix = get_public_suffix(host)
    # Only the private section of the Public Suffix List has suffixes of several labels under a generic TLD.
    is_private_suffix = "." in suffix and len(suffix.rpartition(".")[2]) > 2
    # Microsoft 365 gives each trial tenant a subdomain, which the list does not cover.
    return not suffix or is_private_suffix or host.endswith(".onmicrosoft.com")
