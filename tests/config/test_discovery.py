import socketserver
import threading
from dataclasses import replace

import dns.message
import dns.rdatatype
import dns.resolver
import dns.rrset
import pytest

from imapsort.config.discovery import DiscoverySources, discover_server, parse_autoconfig
from imapsort.config.providers import PROVIDERS, find_provider
from tests.support.web_server import Reply, run_web_server

ADDRESS = "ann@club.test"


def build_autoconfig(*servers):
    entries = "".join(
        f'<incomingServer type="{kind}"><hostname>{host}</hostname><port>{port}</port>'
        f"<socketType>{socket}</socketType><username>%EMAILLOCALPART%</username></incomingServer>"
        for kind, host, port, socket in servers
    )
    return f"<clientConfig><emailProvider>{entries}</emailProvider></clientConfig>".encode()


VALID_AUTOCONFIG = build_autoconfig(("imap", "mail.%EMAILDOMAIN%", 993, "SSL"))


@pytest.fixture
def records():
    """The records of the loopback DNS server: {(name, type): [record, ...]}."""
    return {}


@pytest.fixture
def pages():
    """The responses of the loopback web server: {path: Reply, or a function that returns one}."""
    return {}


@pytest.fixture
def resolver(records):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            packet, connection = self.request
            response = dns.message.make_response(dns.message.from_wire(packet))
            (question,) = response.question
            kind = dns.rdatatype.to_text(question.rdtype)
            if server := records.get((question.name.to_text(omit_final_dot=True), kind)):
                response.answer.append(dns.rrset.from_text(question.name, 60, "IN", kind, *server))
            connection.sendto(response.to_wire(), self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        local = dns.resolver.Resolver(configure=False)
        local.nameservers, local.port = ["127.0.0.1"], server.server_address[1]
        yield local
        server.shutdown()


@pytest.fixture
def sources(dovecot, pages, resolver):
    def respond(path, _):
        page = pages.get(path, Reply(status=404))
        return page() if callable(page) else page

    with run_web_server(respond, dovecot.server_context) as url:
        yield DiscoverySources(
            (url + "/first/{domain}", url + "/second/{domain}"), dovecot.ca_file, resolver, timeout=30
        )


def get_endpoint(server):
    return server and (server.host, server.port, server.security)


def test_a_preset_needs_no_look_up_or_confirmation(sources, pages):
    pages["/first/fastmail.com"] = Reply(VALID_AUTOCONFIG)
    server = discover_server("Ann@Fastmail.com", sources)
    assert get_endpoint(server) == ("imap.fastmail.com", 993, "tls")
    assert not server.needs_confirming


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.name)
def test_each_preset_is_found_and_says_how_to_sign_in(provider):
    assert {find_provider(f"me@{domain}") for domain in provider.domains} == {provider}
    assert find_provider("me@club.test", provider.host, provider.port) is provider
    assert provider.password_steps or provider.oauth


def test_sources_are_ranked(sources, pages, records):
    assert discover_server(ADDRESS, sources) is None
    records["club.test", "MX"] = ["20 backup.club.test.", "10 in1-smtp.messagingengine.com."]
    assert get_endpoint(discover_server(ADDRESS, sources)) == ("imap.fastmail.com", 993, "tls")
    assert discover_server(ADDRESS, sources).needs_confirming
    records["_imap._tcp.club.test", "SRV"] = ["0 1 143 old.club.test."]
    assert get_endpoint(discover_server(ADDRESS, sources)) == ("old.club.test", 143, "starttls")
    records["_imaps._tcp.club.test", "SRV"] = ["5 9 993 spare.club.test.", "0 1 9993 main.club.test."]
    assert get_endpoint(discover_server(ADDRESS, sources)) == ("main.club.test", 9993, "tls")
    assert discover_server(ADDRESS, sources).source == "the DNS record _imaps._tcp.club.test"
    pages["/second/club.test"] = Reply(VALID_AUTOCONFIG)
    server = discover_server(ADDRESS, sources)
    assert (server.host, server.username, server.needs_confirming) == ("mail.club.test", "ann", True)


def test_records_that_name_no_server(sources, records):
    records["_imaps._tcp.club.test", "SRV"] = ["0 0 0 ."]
    records["club.test", "MX"] = ["10 mx.notgoogle.com."]
    assert discover_server(ADDRESS, sources) is None


def test_a_domain_with_accents(sources, records):
    records["_imaps._tcp.xn--bcher-kva.test", "SRV"] = ["0 1 993 main.club.test."]
    assert discover_server("ann@Bücher.test", sources).host == "main.club.test"


@pytest.mark.parametrize("address", ["club.test", "ann@", "ann@club.test/../club.test", "ann@club.test:1"])
def test_an_invalid_address_is_not_looked_up(sources, pages, address):
    pages["/first/club.test"] = Reply(VALID_AUTOCONFIG)
    assert discover_server(address, sources) is None


def test_an_untrusted_certificate_is_rejected(sources, pages):
    pages["/first/club.test"] = Reply(VALID_AUTOCONFIG)
    assert discover_server(ADDRESS, replace(sources, ca_file=None)) is None


def test_only_https_redirects_are_followed(sources, pages):
    pages["/moved"] = Reply(VALID_AUTOCONFIG)
    pages["/first/club.test"] = Reply(status=302, headers={"Location": "/moved"})
    assert discover_server(ADDRESS, sources)
    with run_web_server(lambda *_: Reply(VALID_AUTOCONFIG)) as plain:
        pages["/first/club.test"] = Reply(status=302, headers={"Location": plain})
        assert discover_server(ADDRESS, sources) is None


def test_a_hanging_or_oversized_page_does_not_block_the_next_source(sources, pages, records):
    released = threading.Event()
    pages["/first/club.test"] = lambda: released.wait() and Reply()
    pages["/second/club.test"] = Reply(VALID_AUTOCONFIG + b" " * 300_000)
    records["_imaps._tcp.club.test", "SRV"] = ["0 1 993 main.club.test."]
    server = discover_server(ADDRESS, replace(sources, timeout=2))
    released.set()
    assert server.host == "main.club.test"


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (build_autoconfig(("imap", "a.test", 143, "STARTTLS"), ("imap", "b.test", 993, "SSL")), ("b.test", 993, "tls")),
        (
            build_autoconfig(("pop3", "a.test", 995, "SSL"), ("imap", "b.test", 143, "STARTTLS")),
            ("b.test", 143, "starttls"),
        ),
        (build_autoconfig(("imap", "a.test", 143, "plain")), None),
        (build_autoconfig(("imap", "a.test\u202e evil", 993, "SSL")), None),
        (build_autoconfig(("imap", "a.test", "many", "SSL")), None),
        (b"<html><p>Welcome", None),
        (b'<?xml version="1.0" encoding="invented"?><a/>', None),
    ],
)
def test_autoconfig_yields_only_encrypted_imap(xml, expected):
    assert get_endpoint(parse_autoconfig(xml, ADDRESS, "a file")) == expected
