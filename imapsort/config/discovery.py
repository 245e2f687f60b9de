"""Discover the IMAP server for an address, querying only DNS and the address's own domain."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing import TimeoutError as PoolTimeout
from multiprocessing.pool import ThreadPool
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

import dns.exception
import dns.resolver
import requests

from imapsort.config.providers import Provider, Security, find_provider, find_provider_by_mx
from imapsort.config.validation import parse_host, parse_port
from imapsort.domain.entries import parse_line

_MAX_AUTOCONFIG_BYTES = 256 * 1024
_SECURITY_BY_SOCKET_TYPE: frozendict[str, Security] = frozendict({"SSL": "tls", "STARTTLS": "starttls"})


@dataclass(frozen=True)
class DiscoveredServer:
    host: str
    port: int
    security: Security
    username: str
    source: str  # Completes "found in ...".
    # DNS and web servers can be spoofed, so the user confirms such a host before it receives a password.
    needs_confirming: bool = True


@dataclass(frozen=True)
class DiscoverySources:
    autoconfig_urls: tuple[str, ...] = (
        "https://autoconfig.{domain}/mail/config-v1.1.xml",
        "https://{domain}/.well-known/autoconfig/mail/config-v1.1.xml",
    )
    ca_file: str | None = None
    resolver: dns.resolver.Resolver | None = None  # None selects the system resolver.
    timeout: float = 6.0  # In seconds, for all lookups together.


def discover_server(address: str, sources: DiscoverySources) -> DiscoveredServer | None:
    """Try a preset, the domain's autoconfig file, its SRV records (RFC 6186), and the preset for its MX host."""
    if provider := find_provider(address):
        return _build_preset_server(provider, address, f"the preset for {provider.name}", needs_confirming=False)
    try:
        domain = parse_host(address.rpartition("@")[2]).encode("idna").decode()
    except ValueError:
        return None
    if "@" not in address:
        return None
    return _get_first_result(
        [
            *(
                partial(_look_up_autoconfig, url.format(domain=domain), address, sources)
                for url in sources.autoconfig_urls
            ),
            partial(_look_up_srv, f"_imaps._tcp.{domain}", "tls", address, sources),
            partial(_look_up_srv, f"_imap._tcp.{domain}", "starttls", address, sources),
            partial(_look_up_mx, domain, address, sources),
        ],
        sources.timeout,
    )


def parse_autoconfig(xml: bytes, address: str, source: str) -> DiscoveredServer | None:
    """Return the encrypted IMAP server in a Thunderbird autoconfig file, preferring implicit TLS."""
    try:
        entries = ElementTree.fromstring(xml).iterfind("emailProvider/incomingServer[@type='imap']")
    except ElementTree.ParseError, ValueError, LookupError:
        return None
    servers = filter(None, (_parse_autoconfig_entry(entry, address, source) for entry in entries))
    return min(servers, key=lambda server: server.security != "tls", default=None)


def _get_first_result(lookups: list[Callable[[], DiscoveredServer | None]], timeout: float) -> DiscoveredServer | None:
    deadline = time.monotonic() + timeout
    with ThreadPool(len(lookups)) as pool:  # Unlike an executor's, its threads cannot block interpreter exit.
        for pending in [pool.apply_async(lookup) for lookup in lookups]:
            try:
                if server := pending.get(max(0, deadline - time.monotonic())):
                    return server
            except PoolTimeout:
                continue
    return None


def _build_preset_server(provider: Provider, address: str, source: str, needs_confirming: bool) -> DiscoveredServer:
    return DiscoveredServer(provider.host, provider.port, provider.security, address, source, needs_confirming)


def _look_up_autoconfig(url: str, address: str, sources: DiscoverySources) -> DiscoveredServer | None:
    with requests.Session() as session:
        del session.adapters["http://"]  # Rejects plain HTTP, including redirects to it.
        try:
            response = session.get(
                url,
                params={"emailaddress": address},
                timeout=sources.timeout,
                verify=sources.ca_file or True,
                stream=True,
            )
            with response:
                response.raise_for_status()
                xml = b""
                for chunk in response.iter_content(16 * 1024):
                    xml += chunk
                    if len(xml) > _MAX_AUTOCONFIG_BYTES:
                        return None
        except requests.RequestException, ValueError:
            return None
    return parse_autoconfig(xml, address, f"the autoconfig file at {urlsplit(url).hostname}")


def _parse_autoconfig_entry(entry: ElementTree.Element, address: str, source: str) -> DiscoveredServer | None:
    local_part, _, domain = address.rpartition("@")

    def get_field(name: str) -> str:
        text = (entry.findtext(name) or "").strip()
        return (
            text.replace("%EMAILADDRESS%", address)
            .replace("%EMAILLOCALPART%", local_part)
            .replace("%EMAILDOMAIN%", domain)
        )

    try:
        host, port = parse_host(get_field("hostname")), parse_port(int(get_field("port")))
        security = _SECURITY_BY_SOCKET_TYPE[get_field("socketType").upper()]
        return DiscoveredServer(host, port, security, parse_line(get_field("username") or address), source)
    except KeyError, ValueError:
        return None


def _look_up_srv(name: str, security: Security, address: str, sources: DiscoverySources) -> DiscoveredServer | None:
    for record in sorted(_resolve_records(name, "SRV", sources), key=lambda record: (record.priority, -record.weight)):
        try:
            host, port = parse_host(record.target.to_text()), parse_port(record.port)
        except ValueError:  # Includes the target ".", which means that the service is unavailable.
            continue
        return DiscoveredServer(host, port, security, address, f"the DNS record {name}")
    return None


def _look_up_mx(domain: str, address: str, sources: DiscoverySources) -> DiscoveredServer | None:
    primary_record = min(_resolve_records(domain, "MX", sources), key=lambda record: record.preference, default=None)
    provider = find_provider_by_mx(primary_record.exchange.to_text()) if primary_record else None
    if provider is None:
        return None
    source = f"the preset for {provider.name}, which receives mail for {domain}"
    return _build_preset_server(provider, address, source, needs_confirming=True)


def _resolve_records(name: str, record_type: str, sources: DiscoverySources) -> list[Any]:
    try:
        resolver = sources.resolver or dns.resolver.Resolver()
        return list(resolver.resolve(f"{name}.", record_type, lifetime=sources.timeout))
    except dns.exception.DNSException, OSError:
        return []
