"""Derives the origin of a message from its header fields."""

import re
from collections.abc import Sequence
from itertools import takewhile

from imapsort.domain.addresses import get_address_domain, get_registrable_domain
from imapsort.domain.parsed_message import AuthenticationResult, ParsedMessage
from imapsort.domain.senders import Authentication, Origin

_DMARC_PASSES = ("pass", "bestguesspass")  # Microsoft reports the second for aligned mail without a DMARC record.
_LIST_AUTHOR = re.compile(r"\svia\s", re.IGNORECASE)  # "Ann via Choir <list@choir.example>".


def build_origin(message: ParsedMessage) -> Origin:
    domain = _get_domain(get_address_domain(message.sender))
    results = _select_receiver_results(message.authentication_results or ())
    authentication = _get_authentication(message, domain, results)
    list_post = next((value.lower() for name, value in message.headers if name == "list-post" and "@" in value), "")
    envelope_domain = _get_domain(message.return_path_domain) if authentication >= Authentication.SPF_FAILED else ""
    return Origin(
        address=message.sender,
        domain=domain,
        authentication=authentication,
        authserv_domain=_get_domain(results[0].authserv_id) if results else "",
        relay=message.list_id or (envelope_domain if envelope_domain != domain else ""),
        is_list=bool(message.list_id),
        is_indirect=bool(list_post or message.is_resent or message.is_forwarded)
        or any(result.arc == "pass" for result in results),
        is_list_address=f"mailto:{message.sender}" in list_post
        or bool(message.list_id and (message.sender in message.recipients or _LIST_AUTHOR.search(message.sender_name))),
    )


def _select_receiver_results(results: Sequence[AuthenticationResult]) -> Sequence[AuthenticationResult]:
    """Return the fields that the last server prepended. Some servers write one field for each method."""
    if len(results) < 2 or not results[0].authserv_id:
        return results[:1]
    authserv_domain = _get_domain(results[0].authserv_id)
    return list(takewhile(lambda result: _get_domain(result.authserv_id) == authserv_domain, results))


def _get_authentication(message: ParsedMessage, domain: str, results: Sequence[AuthenticationResult]) -> Authentication:
    if results and _has_passed(domain, results):
        return Authentication.PASSED
    if message.dmarc_failed:
        return Authentication.DMARC_FAILED
    if message.authentication_results is None:
        return Authentication.NOT_FAILED
    outcomes = {outcome for result in results for outcome in (result.dmarc, result.spf)} - {""}
    if not outcomes or "temperror" in outcomes:
        return Authentication.UNKNOWN
    return Authentication.SPF_FAILED if outcomes & {"fail", "softfail"} else Authentication.NONE


def _has_passed(domain: str, results: Sequence[AuthenticationResult]) -> bool:
    """A pass counts only for the From domain. The topmost result of a method overrides any below it."""
    dmarc = next((result for result in results if result.dmarc), AuthenticationResult())
    if dmarc.dmarc == "fail":
        return False
    passed_hosts = [host for result in results for host in result.dkim_domains]
    if dmarc.dmarc in _DMARC_PASSES:
        passed_hosts.append(dmarc.dmarc_domain or domain)
    if (spf := next((result for result in results if result.spf), None)) and spf.spf == "pass":
        passed_hosts.append(spf.spf_domain)
    return bool(domain) and domain in map(_get_domain, passed_hosts)


def _get_domain(host: str) -> str:
    return get_registrable_domain(host) if host else ""
