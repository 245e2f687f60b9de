"""OAuth 2 at Microsoft and Google: endpoints and token requests."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from authlib.integrations.requests_client import OAuth2Session, OAuthError

from imapsort.config.accounts import OAuthSettings
from imapsort.errors import AuthenticationError, ImapsortError, TransientError

REQUEST_TIMEOUT_SECONDS = 20.0

_EXPIRED_GRANT_ERRORS = ("invalid_grant", "interaction_required", "consent_required", "login_required")
_TRANSIENT_ERRORS = ("temporarily_unavailable", "server_error")


class Endpoints(NamedTuple):
    authorization: str
    token: str
    device: str | None
    scope: str


@dataclass(frozen=True)
class Grant:
    access_token: str = field(repr=False)
    refresh_token: str = field(repr=False)
    lifetime: float


def get_endpoints(settings: OAuthSettings) -> Endpoints:
    if settings.provider == "google":  # Google does not grant the mail scope through a device code.
        defaults = Endpoints(
            "https://accounts.google.com/o/oauth2/v2/auth",
            "https://oauth2.googleapis.com/token",
            None,
            "https://mail.google.com/",
        )
    else:
        base = f"https://login.microsoftonline.com/{settings.tenant}/oauth2/v2.0"
        scope = "https://outlook.office.com/IMAP.AccessAsUser.All offline_access"
        defaults = Endpoints(f"{base}/authorize", f"{base}/token", f"{base}/devicecode", scope)
    return Endpoints(
        settings.authorization_url or defaults.authorization,
        settings.token_url or defaults.token,
        settings.device_url or defaults.device,
        defaults.scope,
    )


def refresh_grant(settings: OAuthSettings, refresh_token: str, login_advice: str) -> Grant:
    with open_oauth_client(settings, login_advice) as client:
        return parse_grant(client.refresh_token(get_endpoints(settings).token, refresh_token=refresh_token))


@contextmanager
def open_oauth_client(settings: OAuthSettings, rejection_fix: str) -> Iterator[OAuth2Session]:
    """Yield a client whose failures are raised from the block as ImapsortErrors."""
    host = urlsplit(get_endpoints(settings).token).hostname
    client = OAuth2Session(
        settings.client_id,
        settings.client_secret,
        token_endpoint_auth_method="client_secret_post" if settings.client_secret else "none",
        scope=get_endpoints(settings).scope,
        code_challenge_method="S256",
        default_timeout=REQUEST_TIMEOUT_SECONDS,
    )
    client.hooks["response"].append(_raise_if_throttled)
    try:
        with client:
            yield client
    except OAuthError as error:
        raise _build_oauth_error(str(error.error), str(error.description or ""), rejection_fix) from None
    except (requests.RequestException, ValueError) as error:  # ValueError: invalid JSON, as from a captive portal.
        raise TransientError(
            f"No usable answer from the sign-in service at {host} ({type(error).__name__}).",
            "Check the network connection.",
        ) from None


def parse_grant(token: Mapping[str, Any]) -> Grant:
    if not token.get("access_token"):
        raise TransientError("The sign-in service sent no access token.", "Try again later.")
    if not token.get("refresh_token"):
        raise ImapsortError(
            "The sign-in service sent no refresh token.",
            "Allow offline access (offline_access) in the app's registration, and sign in again.",
        )
    return Grant(token["access_token"], token["refresh_token"], float(token.get("expires_in") or 3600))


def _raise_if_throttled(response: requests.Response, **_: object) -> None:
    if response.status_code == requests.codes.too_many_requests:
        retry_after = response.headers.get("Retry-After", "")
        raise TransientError(
            "The sign-in service is busy.", "Try again later.", int(retry_after) if retry_after.isdecimal() else 0
        )


def _build_oauth_error(code: str, description: str, fix: str) -> ImapsortError:
    # Microsoft appends trace IDs after the first line. repr() escapes control characters.
    reason = repr(": ".join(filter(None, [code, *description.splitlines()[:1]]))[:300])
    if code in _TRANSIENT_ERRORS:
        return TransientError(f"The sign-in service is unavailable: {reason}.", "Try again later.")
    if code in _EXPIRED_GRANT_ERRORS:
        return AuthenticationError(f"The sign-in has expired or was revoked: {reason}.", fix)
    if code in ("invalid_client", "unauthorized_client", "invalid_scope", "invalid_request"):
        fix = "Check client_id, client_secret and tenant against the app's registration."
    return AuthenticationError(f"The sign-in service refused: {reason}.", fix)
