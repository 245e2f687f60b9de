import pytest

from imapsort.domain import addresses


@pytest.mark.parametrize(
    ("host", "expected_domain", "expected_suffix"),
    [
        ("www.dhl.de", "dhl.de", "de"),
        ("Mail.Shop.co.uk.", "shop.co.uk", "co.uk"),
        ("a.ann.github.io", "ann.github.io", "github.io"),
        ("www.bücher.example", "xn--bcher-kva.example", "example"),
        ("www.shop.xn--55qx5d.cn", "shop.xn--55qx5d.cn", "xn--55qx5d.cn"),
        ("192.0.2.1", "192.0.2.1", ""),
        ("localhost", "localhost", "localhost"),
        ("", "", ""),
    ],
)
def test_registrable_domain(host, expected_domain, expected_suffix):
    assert addresses.get_registrable_domain(host) == expected_domain
    assert addresses.get_public_suffix(host) == expected_suffix


def test_unicode_and_punycode_addresses_are_equal():
    assert addresses.normalize_address("Ann@BÜCHER.example") == "ann@xn--bcher-kva.example"
    assert addresses.decode_domain("xn--bcher-kva.example") == "bücher.example"


def test_full_width_domain_is_not_its_ascii_counterpart():
    assert addresses.normalize_domain("ｂａｎｋ.example") != "bank.example"


@pytest.mark.parametrize(
    ("url", "expected_host"),
    [
        ("HTTPS://Shop.test:8080/a?b", "shop.test"),
        ("https://bank.test@evil.test/", "evil.test"),
        ("https://evil.test\\@bank.test/", "evil.test"),
        ("http:evil.test", "evil.test"),
        ("www.shop.test/a", "www.shop.test"),
        ("mailto:ann@a.test", ""),
        ("#top", ""),
    ],
)
def test_url_host(url, expected_host):
    assert addresses.get_url_host(url) == expected_host


def test_subdomain_match_requires_a_label_boundary():
    assert addresses.is_same_or_subdomain("mail.bank.test", "bank.test")
    assert not addresses.is_same_or_subdomain("notbank.test", "bank.test")
