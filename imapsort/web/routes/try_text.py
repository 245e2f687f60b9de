"""The "Try a text" screen."""

from flask import Blueprint, Response, jsonify, render_template, request

from imapsort.actions import explain
from imapsort.web.context import get_runtime
from imapsort.web.routes.message import MAX_WEIGHTS

blueprint = Blueprint("try_text", __name__, url_prefix="/try")


@blueprint.get("")
def show_screen() -> str:
    return render_template("try_text.html")


@blueprint.post("")
def classify_text() -> Response:
    subject, body = request.form.get("subject", ""), request.form.get("body", "")
    with get_runtime().open_reader_with_model() as session:
        opinion = explain.classify_text(session, subject, body, limit=MAX_WEIGHTS)
    return jsonify(html=render_template("fragments/verdict.html", opinion=opinion))
