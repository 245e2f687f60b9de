"""The searchable list that the Quarantine and Activity screens share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from flask import render_template, request

from imapsort.actions.search import MAX_QUERY_CHARS, Query, parse_terms, search_messages
from imapsort.domain.folders import HAM_ROLES, INBOX, FolderRole
from imapsort.domain.time import DAY
from imapsort.storage.search import Scope, SortOrder
from imapsort.sync.session import AccountSession, open_reader
from imapsort.web.context import get_account, get_runtime, parse_choice, parse_integer
from imapsort.web.formatting import format_folder_name
from imapsort.web.rows import build_rows

_SCOPE_LABELS = frozendict(
    {
        Scope.UNREVIEWED: "To review",
        Scope.QUARANTINE: "All in quarantine",
        Scope.ALL: "All decisions",
        Scope.KEPT: "Kept",
        Scope.CAUGHT: "Caught",
        Scope.FILED: "Filed",
        Scope.RESCUED: "Rescued by you",
        Scope.MISSED: "Junked by you",
    }
)
_ORDER_LABELS = frozendict(
    {
        SortOrder.UNCERTAIN: "Least certain first",
        SortOrder.NEWEST: "Newest first",
        SortOrder.OLDEST: "Oldest first",
        SortOrder.SENDER: "By sender",
        SortOrder.SUBJECT: "By subject",
    }
)
_PERIOD_LABELS = frozendict({0: "Any time", 1: "Last 24 hours", 7: "Last 7 days", 30: "Last 30 days"})


class FolderChoice(NamedTuple):
    is_other: bool  # Neither the Inbox nor a sort folder.
    label: str
    server_name: str


def render_list_screen(
    template: str, defaults: Query, load_overview: Callable[[AccountSession], Mapping[str, Any]]
) -> str:
    """Render the whole screen, or only its results if the request has the parameter `fragment`."""
    with open_reader(get_account()) as session:
        period_days = parse_integer("days") or 0
        query = Query(
            text=request.args.get("text", ""),
            scope=parse_choice("scope", defaults.scope),
            order=parse_choice("order", defaults.order),
            received_since=session.clock() - period_days * DAY if period_days else 0,
            anchor_id=parse_integer("anchor"),
            is_backward="backward" in request.args,
        )
        results = _load_results(session, query)
        if "fragment" in request.args:
            return render_template("fragments/results.html", **results)
        return render_template(
            template,
            **results,
            **load_overview(session),
            period_days=period_days,
            scope_labels=_SCOPE_LABELS,
            order_labels=_ORDER_LABELS,
            period_labels=_PERIOD_LABELS,
            max_query_chars=MAX_QUERY_CHARS,
            folder_choices=_list_folder_choices(session),
        )


def _load_results(session: AccountSession, query: Query) -> dict[str, Any]:
    page = search_messages(session, query, get_runtime().search_cache)
    return {
        "query": query,
        "page": page,
        "rows": build_rows(session, page.records, parse_terms(query.text)),
        "confirmable_ids": ",".join(map(str, page.matching_ids)) if query.scope is Scope.UNREVIEWED else "",
    }


def _list_folder_choices(session: AccountSession) -> list[FolderChoice]:
    sort_folders = {folder.server_name for folder in session.filing.get_sort_folders().values()}
    choices = [
        FolderChoice(folder.role is not FolderRole.INBOX and name not in sort_folders, format_folder_name(name), name)
        for name, folder in session.folders.get_folders().items()
        if folder.role in HAM_ROLES
    ]
    return sorted(choices, key=lambda choice: (choice.is_other, choice.server_name == INBOX, choice.label.casefold()))
