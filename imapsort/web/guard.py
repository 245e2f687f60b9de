"""WSGI middleware that admits only requests from the user's own browser tab.

The secret is the first path segment, not a cookie, because browsers send cookies to every port of a host.
"""

import secrets
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment
from wsgiref.util import shift_path_info

from werkzeug import Response
from werkzeug.utils import redirect

HOST = "127.0.0.1"


class AccessGuard:
    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        self.token = secrets.token_urlsafe(24)
        # The URL that launches the browser is visible in the process list, so its token is valid only once.
        self.launch_token: str | None = secrets.token_urlsafe(24)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._select_handler(environ)(environ, start_response)

    def _select_handler(self, environ: WSGIEnvironment) -> WSGIApplication:
        host, origin = environ.get("HTTP_HOST"), environ.get("HTTP_ORIGIN")
        # Any other Host header indicates DNS rebinding.
        if host not in [f"{name}:{environ['SERVER_PORT']}" for name in (HOST, "localhost")]:
            return _build_forbidden_response("Wrong host name.")
        if origin != f"http://{host}" and (origin or environ["REQUEST_METHOD"] not in ("GET", "HEAD")):
            return _build_forbidden_response("That request came from another page.")
        request_token = (shift_path_info(environ) or "").encode()
        if self.launch_token and secrets.compare_digest(request_token, self.launch_token.encode()):
            self.launch_token = None
            return redirect(f"/{self.token}/")
        if not secrets.compare_digest(request_token, self.token.encode()):
            return _build_forbidden_response("Open the address that `imapsort ui` printed.")
        return self._application


def _build_forbidden_response(text: str) -> Response:
    return Response(text, 403, mimetype="text/plain")
