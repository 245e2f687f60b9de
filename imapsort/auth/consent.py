"""Interactive OAuth authorization: the authorization-code flow in a local browser, and the device flow."""

import queue
import secrets
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from authlib.integrations.requests_client import OAuth2Session, OAuthError

from imapsort.auth.oauth import Grant, get_endpoints, open_oauth_client, parse_grant
from imapsort.config.accounts import OAuthSettings
from imapsort.errors import ImapsortError, TransientError

BROWSER_TIMEOUT_SECONDS = 600.0

_DEVICE_GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"
_RETRY_ADVICE = "Try again, and accept what the page asks. A work account may need an administrator's approval."


def authorize_in_browser(settings: OAuthSettings, username: str, open_page: Callable[[str], None]) -> Grant:
    """Run the authorization-code flow with PKCE and a loopback redirect (RFC 8252)."""
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    is_google = settings.provider == "google"
    with open_oauth_client(settings, _RETRY_ADVICE) as client, _listen_for_redirect(state) as (port, redirects):
        # Microsoft registers the redirect URI by host name, and Google by IP address.
        client.redirect_uri = f"http://{'127.0.0.1' if is_google else 'localhost'}:{port}"
        # Without these, Google grants a refresh token only on the first authorization.
        extra_parameters = {"access_type": "offline", "prompt": "consent"} if is_google else {}
        url, _ = client.create_authorization_url(
            get_endpoints(settings).authorization,
            state=state,
            code_verifier=verifier,
            login_hint=username,
            **extra_parameters,
        )
        open_page(url)
        try:
            parameters = redirects.get(timeout=BROWSER_TIMEOUT_SECONDS)
        except queue.Empty:
            raise ImapsortError("The sign-in was not finished in time.", _RETRY_ADVICE) from None
        if "code" not in parameters:
            raise OAuthError(parameters.get("error", "no_code"), parameters.get("error_description"))
        token = client.fetch_token(
            get_endpoints(settings).token,
            grant_type="authorization_code",
            code=parameters["code"],
            code_verifier=verifier,
        )
        return parse_grant(token)


def authorize_on_device(settings: OAuthSettings, show_code: Callable[[str, str], None]) -> Grant:
    """Run the device flow (RFC 8628). `show_code` receives the verification URI and the user code."""
    endpoints = get_endpoints(settings)
    if endpoints.device is None:
        raise ImapsortError(
            "Google gives no access to mail through a device code.", "Use a browser, or an app password."
        )
    with open_oauth_client(settings, f"{_RETRY_ADVICE} If it blocks device codes, sign in with a browser.") as client:
        request = {"client_id": settings.client_id, "scope": endpoints.scope}
        device_response = client.request("POST", endpoints.device, data=request, withhold_token=True).json()
        if "error" in device_response:
            raise OAuthError(device_response["error"], device_response.get("error_description"))
        if not {"verification_uri", "user_code", "device_code", "expires_in"} <= set(device_response):
            raise TransientError("The sign-in service sent no device code.", "Try again later.")
        show_code(device_response["verification_uri"], device_response["user_code"])
        deadline = time.monotonic() + float(device_response["expires_in"])
        return _poll_for_grant(
            client, endpoints.token, device_response["device_code"], float(device_response.get("interval", 5)), deadline
        )


def _poll_for_grant(client: OAuth2Session, url: str, device_code: str, interval: float, deadline: float) -> Grant:
    while time.monotonic() < deadline:
        time.sleep(interval)
        try:
            return parse_grant(client.fetch_token(url, grant_type=_DEVICE_GRANT_TYPE, device_code=device_code))
        except OAuthError as error:
            if error.error == "slow_down":
                interval += 5
            elif error.error != "authorization_pending":
                raise
    raise ImapsortError("The code expired before it was entered.", _RETRY_ADVICE)


@contextmanager
def _listen_for_redirect(state: str) -> Iterator[tuple[int, queue.Queue[dict[str, str]]]]:
    redirects: queue.Queue[dict[str, str]] = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10  # Browsers open speculative connections that send no request.

        def do_GET(self) -> None:
            parameters = dict(parse_qsl(urlsplit(self.path).query))
            # Any page or local program can connect, but only the authorization server knows `state`.
            is_valid_state = secrets.compare_digest(parameters.get("state", "").encode(), state.encode())
            self.send_response(HTTPStatus.OK if is_valid_state else HTTPStatus.BAD_REQUEST)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(
                b"You can close this tab and return to imapsort." if is_valid_state else b"Not imapsort's sign-in."
            )
            if is_valid_state:
                redirects.put(parameters)

        def log_message(self, format: str, *args: object) -> None:
            """Suppress logging, because the request line contains the authorization code."""

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_address[1], redirects
        finally:
            server.shutdown()
