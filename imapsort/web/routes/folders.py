"""The Folders screen: the sort folders that ham is filed into."""

from flask import Blueprint, Response, jsonify, render_template, request

from imapsort.actions import folders
from imapsort.config.editing import update_list
from imapsort.domain.filing import Preset
from imapsort.domain.folders import FolderRole
from imapsort.sync.session import open_reader
from imapsort.text import format_count
from imapsort.web.context import get_account, get_config_path, parse_choice
from imapsort.web.responses import build_action_response, track_settings_change
from imapsort.web.undo_history import UndoEntry

blueprint = Blueprint("folders", __name__, url_prefix="/folders")


@blueprint.get("")
def show_screen() -> str:
    with open_reader(get_account()) as session:
        sort_folders = folders.list_sort_folders(session)
        names = [name for name, folder in session.folders.get_folders().items() if folder.role is FolderRole.FILED]
    return render_template("folders.html", sort_folders=sort_folders, folder_names=names, presets=list(Preset))


@blueprint.post("/add")
def add_folder() -> Response:
    account = get_account()
    preset = parse_choice("preset", Preset.NEWSLETTERS) if request.form.get("preset") else None
    status = folders.add_sort_folder(get_config_path(), account, request.form["name"], preset)
    notice = f"Added the sort folder {status.name}, and learned from {format_count(status.learned_count, 'message')}."
    return build_action_response(UndoEntry(notice, (), track_settings_change(account)))


@blueprint.post("/personal-mail")
def set_personal_mail() -> Response:
    account, name, is_enabled = get_account(), request.form["name"], request.form["enabled"] == "true"
    change = {"add" if is_enabled else "remove": [name]}
    update_list(get_config_path(), account.name, "file_personal_mail", **change)
    notice = f"{name} {'now also takes' if is_enabled else 'no longer takes'} personal mail."
    return build_action_response(UndoEntry(notice, (), track_settings_change(account)))


@blueprint.post("/remove")
def remove_folder() -> Response:
    account, name = get_account(), request.form["name"]
    folders.remove_sort_folder(get_config_path(), account, name)
    notice = f"Stopped filing into {name}. The folder and its mail stay on the server."
    return build_action_response(UndoEntry(notice, (), track_settings_change(account)))


@blueprint.post("/suggest")
def suggest_folders() -> Response:
    suggestions = folders.suggest_sort_folders(get_account())
    return jsonify(html=render_template("fragments/folder_suggestions.html", suggestions=suggestions))
