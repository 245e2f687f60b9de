"""Resolve the configured sort folders to folders on the server."""

from imapsort.domain.filing import SortFolder
from imapsort.domain.folders import FolderRole
from imapsort.sync.session import AccountSession
lazy from imapsort.imap.roles import Layout


def resolve_sort_folder(name: str, layout: Layout) -> SortFolder:
    server_name = layout.find_folder(name)
    if server_name is None:
        return SortFolder(name, "", "is not on the server, so it may have been renamed or deleted")
    if layout.roles.get(server_name) is not FolderRole.FILED:
        return SortFolder(name, "", "is a special or ignored folder, such as Junk, Sent or Trash")
    return SortFolder(name, server_name)


def update_sort_folders(session: AccountSession, layout: Layout) -> None:
    """Store the server's name of each configured sort folder. A change relabels the mail and schedules a backfill."""
    store = session.filing
    resolved = {name: resolve_sort_folder(name, layout) for name in session.account.sort_folders}
    if resolved == store.get_sort_folders():
        return
    with session.transaction():
        if not resolved:
            store.clear()
            return
        store.save_sort_folders(resolved.values())
        store.relabel_by_location()
        session.state.update(filing_backfill_complete=False)


def list_filing_problems(session: AccountSession) -> list[str]:
    """Return a notice for each configured sort folder that the last pass could not use."""
    return [
        f"The sort folder {folder.name!r} {folder.problem}. Its mail stays in the Inbox. "
        "Restore the folder, or use `imapsort folders add` and `imapsort folders remove`."
        for folder in session.filing.get_sort_folders().values()
        if folder.problem and folder.name in session.account.sort_folders
    ]
