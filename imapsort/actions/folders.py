"""List, add, remove and suggest sort folders, and file mail on the user's command."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from imapsort.config.accounts import Account, load_accounts, normalize_name
from imapsort.domain.filing import FolderLabel, LabelOrigin, Preset
from imapsort.domain.folders import HAM_ROLES, INBOX, FolderRole
from imapsort.domain.moves import MoveReason
from imapsort.errors import ImapsortError
from imapsort.sync.progress import Progress, ignore_progress
from imapsort.sync.session import AccountSession, open_dry_run
lazy from imapsort.actions.reports import get_records
lazy from imapsort.config import editing
lazy from imapsort.evaluation.filing import FilingOutcome, compute_folder_metrics, replay_labels
lazy from imapsort.imap.folders import create_folder, discover_layout
lazy from imapsort.imap.roles import Layout, ListedFolder, Namespace, build_layout
lazy from imapsort.imap.syntax import decode_folder_name
lazy from imapsort.policy.filing import is_archive_name
lazy from imapsort.sync.backfill import backfill_folders
lazy from imapsort.sync.engine import open_connection, open_sync_pass, start_sync_pass
lazy from imapsort.sync.filing import find_folder_stay_rule
lazy from imapsort.sync.predictions import load_parsed_batches
lazy from imapsort.sync.scoring import decide_messages
lazy from imapsort.sync.sort_folders import resolve_sort_folder

_SUGGESTION_MESSAGES_PER_FOLDER = 300
_MAX_REPLAY_BATCHES = 1000  # Bounds the time of `suggest`, since each batch refits the calibration.
_MIN_RECOMMENDED_COUNT = 5
_MIN_RECOMMENDED_SHARE = 0.3


class SortFolderStatus(Struct, frozen=True):
    name: str
    preset: str | None  # Several are separated by ", ".
    files_personal_mail: bool
    learned_count: int
    filed_count: int
    problem: str  # Empty unless the last pass could not use the folder.


class FolderSuggestion(Struct, frozen=True):
    """The result of replaying the newest mail in order of arrival, as if every folder were a sort folder."""

    name: str
    message_count: int
    filed_count: int
    correct_count: int
    is_sort_folder: bool
    is_recommended: bool


def list_sort_folders(session: AccountSession) -> list[SortFolderStatus]:
    account, store = session.account, session.filing
    if not account.sort_folders:
        return []
    resolved, learned_counts, filed_counts = (
        store.get_sort_folders(),
        store.count_examples(),
        store.count_filed_messages(),
    )
    return [
        SortFolderStatus(
            name,
            ", ".join(preset for preset, folder in account.folder_presets.items() if _is_same(folder, name)) or None,
            any(_is_same(folder, name) for folder in account.file_personal_mail),
            learned_counts.get(name, 0),
            filed_counts.get(resolved[name].server_name, 0) if name in resolved else 0,
            resolved[name].problem if name in resolved else "",
        )
        for name in account.sort_folders
    ]


def add_sort_folder(
    config_path: Path,
    account: Account,
    name: str,
    preset: Preset | None = None,
    files_personal_mail: bool | None = None,
    progress: Progress = ignore_progress,
) -> SortFolderStatus:
    """Add or update a sort folder, and learn its content. Only a `preset` creates a folder that does not exist."""
    name = name.strip()
    if not name or not name.isprintable():
        raise ImapsortError(f"{name!r} is not a valid folder name.")
    # A folder that would be excluded for its name is not, once it is configured.
    with open_connection(replace(account, sort_folders=(*account.sort_folders, name))) as connection:
        layout = discover_layout(connection)
        if layout.find_folder(name) is None:
            if preset is None:
                raise ImapsortError(
                    f"The folder {name!r} is not on the server.",
                    "Create it in your mail client, or add --preset. `imapsort folders suggest` lists the folders.",
                )
            _check_sort_folder(name, _predict_layout(account, layout, name))
            create_folder(connection, layout, name)
            layout = discover_layout(connection)
    _check_sort_folder(name, layout)
    name = next(
        (entry for entry in account.sort_folders if layout.find_folder(entry) == layout.find_folder(name)), name
    )

    editing.update_list(config_path, account.name, "sort_folders", add=[name])
    if preset:
        presets = {**account.folder_presets, preset: name}
        editing.set_account_values(config_path, account.name, {"folder_presets": _format_presets(presets)})
    if files_personal_mail is not None:
        added, removed = ([name], []) if files_personal_mail else ([], [name])
        editing.update_list(config_path, account.name, "file_personal_mail", add=added, remove=removed)

    with open_sync_pass(load_accounts(config_path)[account.name], progress) as sync:
        sync.learn_corrections()
        return next(status for status in list_sort_folders(sync.session) if status.name == name)


def remove_sort_folder(config_path: Path, account: Account, name: str) -> None:
    """Stop filing into a folder. The folder and its mail stay on the server."""
    if not any(_is_same(entry, name.strip()) for entry in account.sort_folders):
        raise ImapsortError(f"{name!r} is not a sort folder of {account.name}.", "See `imapsort folders list`.")
    presets = {
        preset: folder for preset, folder in account.folder_presets.items() if not _is_same(folder, name.strip())
    }
    if presets != account.folder_presets:
        editing.set_account_values(config_path, account.name, {"folder_presets": _format_presets(presets) or None})
    for key in ("file_personal_mail", "sort_folders"):
        editing.update_list(config_path, account.name, key, remove=[name])


def suggest_sort_folders(account: Account, progress: Progress = ignore_progress) -> list[FolderSuggestion]:
    """Return one entry for each of the user's folders, best first. Changes neither the server nor the stored state."""
    with open_dry_run(replace(account, sort_folders=())) as session:
        with open_connection(account) as connection:
            sync = start_sync_pass(session, connection, progress)
            sync.synchronize()
            names = [name for name, role in sync.layout.roles.items() if role is FolderRole.FILED]
            sent_names = [name for name, role in sync.layout.roles.items() if role is FolderRole.SENT]
            if not names:
                return []
            backfill_folders(
                session, connection, [*sent_names, *names, INBOX], _SUGGESTION_MESSAGES_PER_FOLDER, progress
            )
        metrics = {row.folder: row for row in compute_folder_metrics(_replay_folders(session, [INBOX, *names]))}
    configured = {sync.layout.find_folder(name) for name in account.sort_folders}
    suggestions = []
    for name in names:
        row, display_name = metrics.get(name), decode_folder_name(name)
        message_count, filed_count, correct_count = (row.messages, row.filed, row.filed_correctly) if row else (0, 0, 0)
        is_recommended = (
            correct_count >= max(_MIN_RECOMMENDED_COUNT, _MIN_RECOMMENDED_SHARE * message_count)
            and correct_count >= account.filing_precision * filed_count
            and not is_archive_name(display_name)
        )
        suggestions.append(
            FolderSuggestion(
                display_name, message_count, filed_count, correct_count, name in configured, is_recommended
            )
        )
    return sorted(suggestions, key=lambda item: (not item.is_recommended, -item.correct_count, item.name))


def file_messages(account: Account, message_ids: Sequence[int], folder_name: str) -> None:
    """Move messages to a sort folder or the Inbox. It counts like the same move in a mail client."""
    with open_sync_pass(account) as sync:
        get_records(sync.session, message_ids)  # Rejects an unknown id before anything is changed.
        target = sync.layout.find_folder(folder_name)
        if target is None or sync.layout.roles.get(target) not in HAM_ROLES:
            raise ImapsortError(f"Mail cannot be filed in {folder_name!r}.", "See `imapsort folders list`.")
        sync.complete_pending_moves()
        sync.move_messages(get_records(sync.session, message_ids), target, MoveReason.USER)
        sync.train_model()
        locations = sync.session.folders.get_locations(message_ids)
    if missing_ids := [key for key in message_ids if all(item.folder != target for item in locations[key])]:
        raise ImapsortError(
            f"Message {', '.join(map(str, missing_ids))} could not be moved to {folder_name!r}.",
            "If it was deleted, look in Trash.",
        )


def _check_sort_folder(name: str, layout: Layout) -> None:
    if problem := resolve_sort_folder(name, layout).problem:
        raise ImapsortError(f"{name!r} cannot be a sort folder: it {problem}.", "Choose another folder.")


def _predict_layout(account: Account, layout: Layout, name: str) -> Layout:
    """Return a layout of only the folder `name`, which shows the role that it would get if it were created."""
    folder = ListedFolder(layout.build_folder_name(name), layout.separator, frozenset())
    return build_layout([folder], Namespace(layout.prefix), replace(account, junk=None, ham_folders=None), gmail=False)


def _replay_folders(session: AccountSession, folder_names: Sequence[str]) -> list[FilingOutcome]:
    """A message that is in several of `folder_names` counts for the last of them."""
    labels = {}
    for name in folder_names:
        uids = session.folders.get_flags_by_uid(name, _SUGGESTION_MESSAGES_PER_FOLDER)
        message_ids = (message_id for message_id, _ in session.folders.get_messages_by_uid(name, uids).values())
        for record in session.messages.get_by_id(message_ids).values():
            labels[record.id] = FolderLabel(name, LabelOrigin.CONTENT, record.received)
    labels = dict(sorted(labels.items(), key=lambda item: (item[1].timestamp, item[0])))
    account, batch_size = session.account, 1 + len(labels) // _MAX_REPLAY_BATCHES
    replay = replay_labels(labels, session.filing.load_messages, account.filing_precision, batch_size, initial_count=0)
    outcomes = {outcome.message_id: outcome for outcome in replay}
    filed = session.messages.get_by_id(key for key, outcome in outcomes.items() if outcome.is_filed).values()
    for records, messages in load_parsed_batches(session, filed):
        for record, message, decision in zip(records, messages, decide_messages(session, messages), strict=True):
            outcome = outcomes[record.id]
            if find_folder_stay_rule(account, decode_folder_name(outcome.predicted_folder), message, decision):
                outcomes[record.id] = outcome._replace(is_filed=False)
    return list(outcomes.values())


def _format_presets(presets: Mapping[Preset, str]) -> dict[str, str]:
    return {preset.value: folder for preset, folder in presets.items()}


def _is_same(first_name: str, second_name: str) -> bool:
    return normalize_name(first_name) == normalize_name(second_name)
