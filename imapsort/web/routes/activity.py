"""The Activity screen: daily counts, and every logged decision."""

from typing import Any

from flask import Blueprint

from imapsort.actions.search import Query
from imapsort.actions.status import count_events_by_day
from imapsort.sync.session import AccountSession
from imapsort.web.charts import build_stacked_chart
from imapsort.web.message_list import render_list_screen

blueprint = Blueprint("activity", __name__)


@blueprint.get("/activity")
def show_screen() -> str:
    return render_list_screen("activity.html", Query(), _load_overview)


def _load_overview(session: AccountSession) -> dict[str, Any]:
    days = count_events_by_day(session)
    charts = {
        "Catches": build_stacked_chart(days, "caught"),
        "Corrections": build_stacked_chart(days, "rescued", "missed"),
    }
    return {"days": days, "charts": charts}
