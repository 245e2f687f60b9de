"""Parses the fields that record a message's delivery: Received, Authentication-Results and DKIM-Signature."""

import re
from collections.abc import Mapping
from contextlib import suppress
lazy from email.utils import mktime_tz, parsedate_tz

from imapsort.domain.addresses import normalize_domain
from imapsort.domain.parsed_message import AuthenticationResult
from imapsort.parsing.charsets import decode_raw_text
from imapsort.parsing.headers import Fields, remove_comments
from imapsort.parsing.limits import (
    MAX_AUTHENTICATION_RESULTS,
    MAX_DOMAIN_CHARS,
    MAX_HOP_BYTES,
    MAX_HOPS,
    MAX_SIGNATURES,
)

_FORWARDING_FIELDS = frozenset({"x-forwarded-to", "x-forwarded-for"})
TRACE_FIELDS = _FORWARDING_FIELDS | ({"received", "return-path", "authentication-results", "dkim-signature"})

# The Sender Rewriting Scheme, and Gmail's and Microsoft's variants of it.
_REWRITTEN_RETURN_PATH = re.compile(r"(?i)<?srs[01][=+-]|[^@]*\+(?:caf_|srs)=")
_MAX_DATED_FIELDS = 10
_QUEUE_ID = re.compile(r" id \S+")
_SIGNATURE_DOMAIN = re.compile(r"; ?d ?= ?([^\s;]+)")
# A semicolon, or a name with an optional value. Quoted strings are opaque: they contain text that the sender chose.
_RESULT_TOKEN = re.compile(r'(;)|((?:[^\s;="]|"[^"]*+")++)(?: *+(=) *+((?:[^\s;"]|"(?:[^"\\]|\\.)*+")*+))?')


def parse_received_hops(fields: Fields) -> tuple[str, ...]:
    """Return the earliest Received fields in lower case, without dates and queue ids, which only indicate age.

    Delivery prepends Return-Path, so fields above it come from later processing and may reveal a provider's verdict.
    Microsoft writes Return-Path below all Received fields; then the nearest group above it is used.
    """
    hops: list[str] = []
    for name, value in reversed(fields):
        if name == "received":
            hops.append(value)
        elif name == "return-path" and hops:
            break
    return tuple(
        [
            decode_raw_text(_QUEUE_ID.sub("", hop.partition(";")[0].lower().rstrip())[:MAX_HOP_BYTES])
            for hop in reversed(hops[:MAX_HOPS])
        ]
    )


def parse_received_time(fields: Fields) -> float | None:
    """Return the timestamp of the topmost Received field, else of Date, which spam falsifies."""
    values = [value for field_name in ("received", "date") for name, value in fields if name == field_name]
    for value in values[:_MAX_DATED_FIELDS]:
        with suppress(ValueError, OverflowError):
            if parts := parsedate_tz(value.rpartition(";")[2][:100]):
                return max(1, mktime_tz(parts))
    return None


def is_forwarded(first_values: Mapping[str, str]) -> bool:
    is_rewritten = _REWRITTEN_RETURN_PATH.match(first_values.get("return-path", ""))
    return bool(is_rewritten) or not _FORWARDING_FIELDS.isdisjoint(first_values)


def parse_signature_domains(fields: Fields) -> tuple[str, ...]:
    tags = [_SIGNATURE_DOMAIN.search(f";{value}") for name, value in fields if name == "dkim-signature"]
    return tuple(dict.fromkeys([parse_domain(tag[1]) for tag in tags if tag]))[:MAX_SIGNATURES]


def parse_domain(value: str) -> str:
    """Return the normalized domain of an undecoded address or domain, which may be quoted or bracketed."""
    return normalize_domain(decode_raw_text(value.rpartition("@")[2].strip('<>" ')[:MAX_DOMAIN_CHARS]))


def parse_authentication_results(fields: Fields) -> tuple[AuthenticationResult, ...]:
    values = [value for name, value in fields if name == "authentication-results"]
    return tuple([_parse_authentication_result(value) for value in values[:MAX_AUTHENTICATION_RESULTS]])


def _parse_authentication_result(value: str) -> AuthenticationResult:
    authserv_id, clauses = _parse_clauses(value)
    first_clauses = {method: (result, properties) for method, result, properties in reversed(clauses)}
    dmarc, dmarc_properties = first_clauses.get("dmarc", ("", {}))
    # A receiver may report SPF for the HELO name as well as for the envelope sender.
    spf_clauses = [clause[1:] for clause in clauses if clause[0] == "spf" and "smtp.mailfrom" in clause[2]]
    spf, spf_properties = spf_clauses[0] if spf_clauses else first_clauses.get("spf", ("", {}))
    dkim_domains = [
        parse_domain(properties.get("header.d") or properties.get("header.i", ""))
        for method, result, properties in clauses
        if (method, result) == ("dkim", "pass")
    ]
    return AuthenticationResult(
        authserv_id=parse_domain(authserv_id),
        dmarc=dmarc,
        spf=spf,
        arc=first_clauses.get("arc", ("", {}))[0],
        dkim_domains=tuple(dict.fromkeys(filter(None, dkim_domains)))[:MAX_SIGNATURES],
        spf_domain=parse_domain(spf_properties.get("smtp.mailfrom", "")),
        dmarc_domain=parse_domain(dmarc_properties.get("header.from", "")),
    )


def _parse_clauses(value: str) -> tuple[str, list[tuple[str, str, dict[str, str]]]]:
    """Return the authserv-id, and each clause's method, result and properties."""
    # Comments quote the results of earlier hops, as in "arc=pass (i=1 dmarc=fail)".
    tokens = _RESULT_TOKEN.findall(remove_comments(value.lower()))
    authserv_id = tokens[0][1] if tokens and not tokens[0][2] else ""
    clauses: list[tuple[str, str, dict[str, str]]] = []
    is_clause_start = True
    for semicolon, name, equals_sign, token_value in tokens:
        if semicolon:
            is_clause_start = True
        elif equals_sign and is_clause_start:
            clauses.append((name.partition("/")[0], token_value if token_value.isalpha() else "", {}))
            is_clause_start = False
        elif equals_sign:
            clauses[-1][2].setdefault(name, token_value)
    return authserv_id, clauses
