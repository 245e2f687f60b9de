"""The Flask application: routing, template filters, error responses and security headers."""

import mimetypes
from typing import Any

from flask import Blueprint, Flask, g, jsonify, redirect, render_template, request, url_for
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from imapsort.actions.status import INDEFINITE_PAUSE, Status, build_status
from imapsort.config.accounts import load_accounts
from imapsort.errors import ImapsortError, TransientError
from imapsort.service import control
from imapsort.sync.session import open_reader
from imapsort.text import format_line
from imapsort.web import formatting
from imapsort.web.context import get_account
from imapsort.web.routes import activity, batches, folders, message, pause, quarantine, review, senders, try_text, undo
from imapsort.web.runtime import RuntimeRegistry

MAX_REQUEST_BYTES = 1_000_000
_SECURITY_HEADERS = frozendict(
    {
        "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
)
_ROUTE_MODULES = (quarantine, activity, senders, folders, batches, try_text, message, review, pause, undo)


def create_app(registry: RuntimeRegistry) -> Flask:
    # The Windows registry may map .js to text/plain, which browsers refuse to load as a module.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__name__)
    app.config.update(REGISTRY=registry, MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, MAX_FORM_MEMORY_SIZE=MAX_REQUEST_BYTES)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(formatting.TEMPLATE_FILTERS)
    app.jinja_env.globals.update(load_status=_load_status, INDEFINITE_PAUSE=INDEFINITE_PAUSE)
    app.register_blueprint(_create_account_blueprint(registry))
    app.register_error_handler(ImapsortError, _handle_error)
    app.register_error_handler(HTTPException, _handle_error)

    @app.get("/")
    def open_first_account() -> Response:
        account_name = next(iter(load_accounts(registry.config_path)))
        return redirect(url_for("account.quarantine.show_screen", account_name=account_name))

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        return response

    return app


def _create_account_blueprint(registry: RuntimeRegistry) -> Blueprint:
    blueprint = Blueprint("account", __name__, url_prefix="/account/<account_name>")
    for module in _ROUTE_MODULES:
        blueprint.register_blueprint(module.blueprint)

    @blueprint.url_value_preprocessor
    def load_account(_endpoint: str | None, values: dict[str, Any] | None) -> None:
        g.accounts = load_accounts(registry.config_path)  # On every request, so that an edit takes effect at once.
        g.runtime = registry.get_runtime(g.accounts, (values or {}).pop("account_name"))

    @blueprint.url_defaults
    def add_account_name(_endpoint: str, values: dict[str, Any]) -> None:
        if "account_name" not in values:
            values["account_name"] = get_account().name

    return blueprint


def _load_status() -> Status:
    with open_reader(get_account()) as session:
        return build_status(session, service_running=control.is_running())


def _handle_error(error: ImapsortError | HTTPException) -> tuple[Response | str, int]:
    if isinstance(error, HTTPException):
        text, status = f"{error.name}. {error.description}", error.code or 500
    else:
        text, status = str(error), 503 if isinstance(error, TransientError) else 400
    if "text/html" in request.accept_mimetypes.values():  # A navigation. The scripts accept */*.
        return render_template("error.html", text=text), status
    return jsonify(error=format_line(text)), status
