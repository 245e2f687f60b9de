"""Validates and normalizes single settings. Each parser raises ValueError(cause, fix) for an invalid value."""

import re
import unicodedata
lazy import ipaddress
lazy from urllib.parse import urlsplit

from imapsort.config.providers import is_loopback
from imapsort.domain.entries import parse_line

_DOMAIN_PATTERN = r"[\w-]{1,63}(\.[\w-]{1,63})*"
_WINDOWS_DEVICE_PATTERN = r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?"
_MAX_UNITLESS_RATE = 0.05
_MIN_PRECISION = 0.5
_MAX_DAY_COUNT = 36_500


def parse_account_name(name: str) -> str:
    """The name is used as a file name, so it must be valid on every platform."""
    normalized_name = unicodedata.normalize("NFC", name)
    if (
        not re.fullmatch(r"\w([\w.@+ -]*\w)?", normalized_name)
        or re.fullmatch(_WINDOWS_DEVICE_PATTERN, normalized_name)
        or len(normalized_name.encode()) > 100
    ):
        raise ValueError(
            f"{name!r} cannot name an account, because the name is also used for a file.",
            "Use a short name of letters, digits, - and _, such as personal.",
        )
    return normalized_name


def parse_host(value: str) -> str:
    name = parse_line(value).lower().removesuffix(".")
    if re.fullmatch(_DOMAIN_PATTERN, name):
        return name
    try:
        return str(ipaddress.ip_address(name.strip("[]")))
    except ValueError:
        raise ValueError(
            "the value is not a host name.",  # Not echoed: a URL may contain a password.
            'Give the name alone, as in "imap.example.org". The port has its own key.',
        ) from None


def parse_port(value: int) -> int:
    if not 0 < value < 65536:
        raise ValueError(f"{value} is not a port number.", "Most servers use 993.")
    return value


def parse_endpoint(value: str) -> str:
    url = urlsplit(parse_line(value))
    if not url.hostname or not (url.scheme == "https" or (url.scheme == "http" and is_loopback(url.hostname))):
        raise ValueError("the value is not an https:// URL.", "Tokens are never sent unencrypted.")
    return url.geturl()


def parse_tenant(value: str) -> str:
    if not re.fullmatch(_DOMAIN_PATTERN, value.strip()):
        raise ValueError(f"{value!r} is not a tenant.", 'Use the directory ID, its domain, or "consumers".')
    return value.strip()


def parse_day_count(value: int) -> int:
    if not 1 <= value <= _MAX_DAY_COUNT:
        raise ValueError(
            f"{value} is not between 1 and {_MAX_DAY_COUNT}.", "Remove the key to keep quarantined mail indefinitely."
        )
    return value


def parse_rate(value: object) -> float:
    """Parse 0.001 or "0.1%". Reject 0.1, which could mean 10% or 0.1%: the wrong reading loses ham."""
    fix = 'Write one message in a thousand as "0.1%" or as 0.001.'
    rate, is_percentage = _parse_ratio(value, fix)
    if not is_percentage and rate > _MAX_UNITLESS_RATE:
        raise ValueError(f"{value} would mean {rate:.0%} of your wanted mail.", fix)
    if not 0 < rate < 1:
        raise ValueError(f"{value} is not between 0% and 100%.", fix)
    return rate


def parse_precision(value: object) -> float:
    fix = 'Write 19 correct in 20 as "95%" or as 0.95.'
    precision, _ = _parse_ratio(value, fix)
    if not _MIN_PRECISION <= precision < 1:
        raise ValueError(f"{value} is not at least {_MIN_PRECISION:.0%} and below 100%.", fix)
    return precision


def _parse_ratio(value: object, fix: str) -> tuple[float, bool]:
    """Return the ratio, and whether it was written as a percentage."""
    match = re.fullmatch(r"(\d*[.,]?\d+(?:e-\d{1,2})?)\s*(%?)", str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a ratio.", fix)
    number, is_percentage = float(match[1].replace(",", ".")), bool(match[2])
    return (round(number / 100, 15) if is_percentage else number), is_percentage
