"""The Quarantine screen."""

from typing import Any

from flask import Blueprint

from imapsort.actions.search import Query
from imapsort.storage.search import Scope, SortOrder, count_messages
from imapsort.sync.session import AccountSession
from imapsort.web.message_list import render_list_screen

blueprint = Blueprint("quarantine", __name__)


@blueprint.get("/")
def show_screen() -> str:
    defaults = Query(scope=Scope.UNREVIEWED, order=SortOrder.UNCERTAIN)
    return render_list_screen("quarantine.html", defaults, _load_overview)


def _load_overview(session: AccountSession) -> dict[str, Any]:
    return {"unreviewed_count": count_messages(session.database, Scope.UNREVIEWED)}
