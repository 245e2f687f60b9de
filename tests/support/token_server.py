"""An OAuth server on loopback. It verifies PKCE, accepts each refresh token once, and issues IMAP access tokens."""

import base64
import hashlib
import secrets
from contextlib import ExitStack
from typing import Any, Self
from urllib.parse import urlencode

from imapsort.config.accounts import OAuthSettings
from tests.support.dovecot import Dovecot
from tests.support.front_end import FrontEndServer
from tests.support.web_server import Reply, run_web_server


class TokenServer:
    client_id = "test-client"
    user_code = "WXYZ-1234"

    def __init__(self, imap_server: Dovecot | FrontEndServer, user: str) -> None:
        self._imap_server = imap_server
        self.user = user
        self.lifetime = 3600
        self.token_length = 40
        self.rotates = True
        self.user_agrees = True
        self.next_replies: list[Reply] = []  # Overrides for the next token requests.
        self.requests: list[dict[str, str]] = []
        self.refresh_tokens: set[str] = set()
        self._authorizations: dict[str, dict[str, str]] = {}

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self.url = self._stack.enter_context(run_web_server(self._respond))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def build_settings(self, **overrides: Any) -> OAuthSettings:
        urls = {f"{name}_url": f"{self.url}/{name}" for name in ("authorization", "token", "device")}
        return OAuthSettings(**{"provider": "microsoft", "client_id": self.client_id, **urls, **overrides})

    def create_refresh_token(self) -> str:
        token = secrets.token_hex(self.token_length // 2)
        self.refresh_tokens.add(token)
        return token

    def _respond(self, path: str, fields: dict[str, str]) -> Reply:
        self.requests.append(fields)
        if fields.get("client_id") != self.client_id:
            return Reply({"error": "invalid_client"}, 400)
        if path == "/authorization":
            return self._authorize(fields)
        if path == "/device":
            device_response = {"device_code": "device", "user_code": self.user_code, "expires_in": 60, "interval": 0}
            return Reply(device_response | {"verification_uri": f"{self.url}/enter-code"})
        if self.next_replies:
            return self.next_replies.pop(0)
        if not self._redeem(fields):
            return Reply({"error": "invalid_grant", "error_description": "No longer valid.\r\nTrace: 1"}, 400)
        token = self._imap_server.create_token(self.user, self.lifetime, padding=self.token_length)
        issues_refresh_token = self.rotates or fields["grant_type"] != "refresh_token"
        refresh_fields = {"refresh_token": self.create_refresh_token()} if issues_refresh_token else {}
        return Reply({"token_type": "Bearer", "access_token": token, "expires_in": self.lifetime, **refresh_fields})

    def _authorize(self, fields: dict[str, str]) -> Reply:
        code = secrets.token_hex(8)
        self._authorizations[code] = fields
        result = {"code": code} if self.user_agrees else {"error": "access_denied"}
        query = urlencode(result | {"state": fields["state"]})
        return Reply(status=302, headers={"Location": f"{fields['redirect_uri']}/?{query}"})

    def _redeem(self, fields: dict[str, str]) -> bool:
        if fields["grant_type"] == "refresh_token":
            is_valid = fields["refresh_token"] in self.refresh_tokens
            if self.rotates:
                self.refresh_tokens.discard(fields["refresh_token"])
            return is_valid
        if fields["grant_type"] == "authorization_code":
            authorization = self._authorizations.pop(fields["code"])
            challenge = base64.urlsafe_b64encode(hashlib.sha256(fields["code_verifier"].encode()).digest())
            is_verified = (
                authorization["code_challenge_method"] == "S256"
                and authorization["code_challenge"] == challenge.decode()[:-1]
            )
            return is_verified and authorization["redirect_uri"] == fields["redirect_uri"]
        return fields["device_code"] == "device" and self.user_agrees
