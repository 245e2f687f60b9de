"""Normalization and comparison of mail addresses, host names and domains."""

import re
import unicodedata
from functools import cache, lru_cache

lazy import idna
lazy from publicsuffixlist import PublicSuffixList

# Browsers treat a backslash as a slash, and end the user information at the last "@".
_URL_HOST = re.compile(
    r"(?:(?:[a-z][a-z0-9+.-]*+:)?[/\\]{2,}+|https?:[/\\]?|(?=www\.))(?:[^/\\?#]*@)?(\[[^\]/]*+\]|[^/\\?#:]*+)",
    re.IGNORECASE,
)


def normalize_domain(domain: str) -> str:
    """Return `domain` in lower case and punycode, without a trailing dot. An invalid IDN stays in Unicode."""
    domain = domain.lower().rstrip(".")
    if domain.isascii():
        return domain
    try:
        # No UTS 46 mapping: it would equate a full-width spelling with a trusted ASCII domain.
        return idna.encode(unicodedata.normalize("NFC", domain)).decode()
    except UnicodeError:
        return domain


def decode_domain(domain: str) -> str:
    """Return the Unicode form of a normalized domain. Invalid punycode is returned unchanged."""
    if "xn--" not in domain:
        return domain
    try:
        return idna.decode(domain)
    except UnicodeError:
        return domain


def normalize_address(address: str) -> str:
    """Return `address`, or an "@domain" entry, in lower case with its domain normalized."""
    local_part, separator, domain = address.rpartition("@")
    return f"{local_part.lower()}@{normalize_domain(domain)}" if separator else address.lower()


def get_address_domain(address: str) -> str:
    """Return the part of `address` after the last "@", or "" if it has none."""
    _, separator, domain = address.rpartition("@")
    return domain if separator else ""


def get_url_host(url: str) -> str:
    """Return the normalized host that a browser would contact for `url`, or "" for mailto: and relative URLs."""
    match = _URL_HOST.match(url)
    return normalize_domain(match[1]) if match else ""


def is_same_or_subdomain(host: str, domain: str) -> bool:
    """Both arguments must be normalized."""
    return bool(domain) and (host == domain or host.endswith(f".{domain}"))


@lru_cache(maxsize=8192)
def get_registrable_domain(host: str) -> str:
    """Return "shop.co.uk" for "mail.shop.co.uk". An IP address or a public suffix is returned whole."""
    host = normalize_domain(host)
    if _is_ip_address(host):
        return host
    return normalize_domain(_load_public_suffix_list().privatesuffix(decode_domain(host)) or host)


@lru_cache(maxsize=8192)
def get_public_suffix(host: str) -> str:
    """Return "co.uk" for "mail.shop.co.uk", and "" for an IP address."""
    host = normalize_domain(host)
    if _is_ip_address(host):
        return ""
    return normalize_domain(_load_public_suffix_list().publicsuffix(decode_domain(host)) or "")


def _is_ip_address(host: str) -> bool:
    return host.startswith("[") or host.rpartition(".")[2].isdigit()


@cache
def _load_public_suffix_list() -> PublicSuffixList:
    # Converting every rule to punycode would quadruple the load time, so lookups use the Unicode form.
    return PublicSuffixList(accept_encoded_idn=False)
