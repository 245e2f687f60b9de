"""The Senders screen: the trusted and blocked entries, both configured and automatic."""

from collections.abc import Sequence
from typing import NamedTuple

from flask import Blueprint, Response, render_template, request, url_for

from imapsort.actions import trust
from imapsort.actions.search import MAX_QUERY_CHARS, fold_text, parse_terms
from imapsort.errors import ImapsortError
from imapsort.sync.session import open_reader
from imapsort.web.context import get_account, get_config_path
from imapsort.web.responses import build_action_response, track_settings_change
from imapsort.web.undo_history import UndoEntry

MAX_LISTED_ENTRIES = 100

blueprint = Blueprint("senders", __name__, url_prefix="/senders")


class ListedEntry(NamedTuple):
    value: str
    label: str
    reason: str
    since: float = 0
    is_automatic: bool = False


@blueprint.get("")
def show_screen() -> str:
    account, text = get_account(), request.args.get("text", "")
    with open_reader(account) as session:
        table = session.senders.load_full_table()
        trusted, blocked = (
            trust.list_automatic_entries(session, blocked=value, table=table) for value in (False, True)
        )
    lists = {
        "trusted": _list_entries(account.trusted_words + account.trusted_senders, trusted, text),
        "blocked": _list_entries(account.blocked_senders, blocked, text),
    }
    return render_template(
        "senders.html", lists=lists, text=text, max_entries=MAX_LISTED_ENTRIES, max_query_chars=MAX_QUERY_CHARS
    )


@blueprint.post("/<any(trusted, blocked):list_name>/add")
def add_entry(list_name: str) -> Response:
    account = get_account()
    save_entries = trust.save_trusted if list_name == "trusted" else trust.save_blocked
    (entry,) = save_entries(get_config_path(), account, [request.form["entry"]])
    notice = f"{list_name.capitalize()} “{trust.format_entry(entry)}”."
    follow_up_url = url_for(".show_cost", list_name=list_name, entry=entry)
    return build_action_response(UndoEntry(notice, (), track_settings_change(account)), follow_up_url=follow_up_url)


@blueprint.get("/<any(trusted, blocked):list_name>/cost")
def show_cost(list_name: str) -> str:
    """A separate request, because it reads every known message and would delay the action."""
    compute_costs = trust.compute_trust_costs if list_name == "trusted" else trust.compute_block_costs
    (cost,) = compute_costs(get_account(), [request.args["entry"]])
    return render_template("fragments/cost.html", list_name=list_name, cost=cost)


@blueprint.post("/<any(trusted, blocked):list_name>/remove")
def remove_entry(list_name: str) -> Response:
    account, entry = get_account(), request.form["entry"]
    with open_reader(account) as session:
        rules = session.senders.load_address_table({trust.normalize_entry(entry)}).list_rules()
    automatic_addresses = {rule.address for rule in rules if rule.is_block == (list_name == "blocked")}
    remove_entries = trust.remove_trusted if list_name == "trusted" else trust.remove_blocked
    if not remove_entries(get_config_path(), account, [entry]):
        raise ImapsortError(f"{entry!r} is not {list_name}.")
    restore_config = track_settings_change(account)

    def restore_entry() -> None:
        if restore_config:
            restore_config()
        if automatic_addresses:
            trust.restore_automatic_entries(account, automatic_addresses)

    return build_action_response(UndoEntry(f"Removed “{entry}” from the {list_name} list.", (), restore_entry))


def _list_entries(configured: Sequence[str], automatic: Sequence[trust.AutomaticEntry], text: str) -> list[ListedEntry]:
    """Return the entries that contain every word of `text`: the configured ones first, each group newest first."""
    entries = [
        ListedEntry(entry, trust.format_entry(entry), f"You added this {'sender' if '@' in entry else 'phrase'}.")
        for entry in reversed(configured)
    ]
    entries += [
        ListedEntry(item.address, trust.format_entry(item.address), item.reason, item.since, is_automatic=True)
        for item in automatic
    ]
    terms = parse_terms(text)
    return [entry for entry in entries if all(term in fold_text(entry.label) for term in terms)]
