import subprocess
import sys
import time
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from imapclient import IMAPClient

from imapsort.auth import consent, credentials
from imapsort.auth.consent import authorize_in_browser, authorize_on_device
from imapsort.auth.credentials import Credentials, store_password
from imapsort.config.accounts import Account, OAuthSettings
from imapsort.errors import AuthenticationError, ImapsortError, TransientError
from tests.support.server import find_free_port
from tests.support.token_server import TokenServer
from tests.support.web_server import Reply


@pytest.fixture
def provider(dovecot, mailbox):
    with TokenServer(dovecot, mailbox.user) as server:
        yield server


@pytest.fixture
def account(provider, mailbox):
    oauth_account = mailbox.build_account(password_command=(), oauth=provider.build_settings())
    store_password(oauth_account, provider.create_refresh_token())
    return oauth_account


def can_select_inbox(mailbox, token):
    server = mailbox.server
    with IMAPClient(server.host, server.tls_port, ssl_context=server.client_context, timeout=30) as client:
        client.oauth2_login(mailbox.user, token)
        return b"UIDVALIDITY" in client.select_folder("INBOX")


@pytest.mark.parametrize(
    ("overrides", "scope", "redirect"),
    [
        ({}, "https://outlook.office.com/IMAP.AccessAsUser.All offline_access", "http://localhost:"),
        ({"provider": "google", "client_secret": "public"}, "https://mail.google.com/", "http://127.0.0.1:"),
    ],
)
def test_browser_flow(provider, mailbox, overrides, scope, redirect):
    grant = authorize_in_browser(provider.build_settings(**overrides), mailbox.user, requests.get)
    authorization_request, token_request = provider.requests
    assert authorization_request["scope"] == scope
    assert authorization_request["redirect_uri"].startswith(redirect)
    assert token_request["code_verifier"] not in authorization_request.values()
    assert token_request.get("client_secret") == overrides.get("client_secret")
    assert grant.refresh_token in provider.refresh_tokens
    assert grant.refresh_token not in repr(grant)
    assert can_select_inbox(mailbox, grant.access_token)


def test_a_redirect_with_another_state_is_ignored(provider, mailbox):
    def open_page(url):
        (redirect,) = parse_qs(urlsplit(url).query)["redirect_uri"]
        assert requests.get(redirect, {"code": "planted", "state": "güess"}).status_code == 400
        requests.get(url)

    assert can_select_inbox(
        mailbox, authorize_in_browser(provider.build_settings(), mailbox.user, open_page).access_token
    )


def test_browser_flow_denial_and_timeout(provider, monkeypatch):
    provider.user_agrees = False
    with pytest.raises(AuthenticationError, match=r"access_denied.*administrator"):
        authorize_in_browser(provider.build_settings(), "me", requests.get)
    monkeypatch.setattr(consent, "BROWSER_TIMEOUT_SECONDS", 0.05)
    with pytest.raises(ImapsortError, match="not finished in time"):
        authorize_in_browser(provider.build_settings(), "me", lambda url: None)


def test_device_flow_waits_and_slows_down(provider, mailbox, monkeypatch):
    shown, sleep_durations = [], []
    monkeypatch.setattr(consent, "time", SimpleNamespace(sleep=sleep_durations.append, monotonic=time.monotonic))
    provider.next_replies = [Reply({"error": code}, 400) for code in ("authorization_pending", "slow_down")]
    grant = authorize_on_device(provider.build_settings(), lambda *arguments: shown.append(arguments))
    assert shown == [(f"{provider.url}/enter-code", provider.user_code)]
    assert sleep_durations == [0, 0, 5]
    assert can_select_inbox(mailbox, grant.access_token)


def test_device_flow_errors(provider):
    with pytest.raises(ImapsortError, match="Use a browser"):
        authorize_on_device(provider.build_settings(provider="google", device_url=None), print)
    with pytest.raises(AuthenticationError, match="Check client_id"):
        authorize_on_device(provider.build_settings(client_id="mistyped"), print)


@pytest.mark.parametrize("rotates", [True, False])
def test_a_long_token_is_refreshed_shortly_before_it_expires(provider, account, mailbox, monkeypatch, rotates):
    provider.rotates, provider.token_length = rotates, 3000
    cached = Credentials(account)
    first = cached.get()
    assert cached.get() == first
    monkeypatch.setattr(credentials, "time", SimpleNamespace(time=lambda: time.time() + provider.lifetime - 60))
    second = cached.get()
    assert second != first
    assert second.kind == "token"
    assert len(second.value) > 3000
    assert can_select_inbox(mailbox, second.value)
    assert can_select_inbox(mailbox, Credentials(account).get().value)


def test_processes_serialize_the_use_of_a_single_use_refresh_token(provider, account, mailbox, config_file):
    config_file.write_text(mailbox.build_config_text(password_command=None, oauth=account.oauth))
    script = (
        "from imapsort.auth import credentials; from imapsort.config import accounts, paths;"
        "credentials.Credentials(accounts.load_accounts(paths.get_config_path(None))['personal']).get()"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len({request["refresh_token"] for request in provider.requests}) == 3


def test_a_rotated_token_that_could_not_be_stored_is_not_lost(account, mailbox, keyring_file):
    cached = Credentials(account)
    keyring_file.fail_writes()
    with pytest.raises(TransientError):
        cached.get()
    keyring_file.unlock()
    cached.get()
    assert can_select_inbox(mailbox, Credentials(account).get().value)


def test_a_revoked_grant_is_an_authentication_error(provider, account):
    provider.refresh_tokens.clear()
    with pytest.raises(AuthenticationError, match=r"revoked.*No longer valid\.'.*imapsort login personal"):
        Credentials(account).get()


@pytest.mark.parametrize(
    ("reply", "retry_after"),
    [
        (Reply(b"Oops", 503), 0),
        (Reply(b"<html>Hotel Wi-Fi</html>"), 0),
        (Reply(b"[]"), 0),
        (Reply({}), 0),
        (Reply({"error": "temporarily_unavailable"}, 400), 0),
        (Reply({"error": "throttled"}, 429, {"Retry-After": "90"}), 90),
    ],
)
def test_an_outage_is_a_transient_error(provider, account, reply, retry_after):
    provider.next_replies = [reply]
    with pytest.raises(TransientError) as raised:
        Credentials(account).get()
    assert raised.value.retry_after == retry_after


def test_an_unreachable_service_is_a_transient_error():
    settings = OAuthSettings(provider="google", client_id="c", token_url=f"http://127.0.0.1:{find_free_port()}/token")
    account = Account(name="a", username="me", host="localhost", oauth=settings)
    store_password(account, "refresh")
    with pytest.raises(TransientError, match="Check the network"):
        Credentials(account).get()
