"""Assign a role to each folder, from its attributes, its name and the account's settings. No I/O."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
lazy import difflib

from imapsort.config.accounts import Account, normalize_name
from imapsort.domain.folders import INBOX, FolderRole
from imapsort.errors import ImapsortError
from imapsort.imap import folder_names
from imapsort.imap.folder_names import ExclusionReason
from imapsort.imap.syntax import decode_folder_name, encode_folder_name

_IGNORED_ATTRIBUTES = frozenset({r"\trash", r"\drafts", r"\all", r"\flagged", r"\important", r"\scheduled"})
_UNSELECTABLE_ATTRIBUTES = frozenset({r"\noselect", r"\nonexistent"})
_HAM_SOURCE_ROLES = frozenset({FolderRole.INBOX, FolderRole.FILED, FolderRole.ALL_MAIL})
_MAX_SUGGESTED_NAMES = 30


class ListedFolder(NamedTuple):
    name: str  # The server's bytes, decoded as Latin-1.
    separator: str
    attributes: frozenset[str]  # In lower case.


class Namespace(NamedTuple):
    prefix: str = ""
    foreign_prefixes: tuple[str, ...] = ()  # Other users' and shared folders.


class NameResolver:
    """Map user input to server names. Input may be in any case, use "/" as the separator, and omit `prefix`."""

    def __init__(self, names: Collection[str], prefix: str, separator: str) -> None:
        self._prefix = prefix
        self._separator = separator
        self._by_display_name = {decode_folder_name(name): name for name in names}
        self._by_normalized_name = {normalize_name(key): name for key, name in self._by_display_name.items()}

    def find(self, user_input: str) -> str | None:
        path = user_input.replace("/", self._separator)
        for candidate in (user_input, path, decode_folder_name(self._prefix) + path, INBOX + self._separator + path):
            if name := self._by_display_name.get(candidate) or self._by_normalized_name.get(normalize_name(candidate)):
                return name
        return user_input if user_input in self._by_display_name.values() else None


class Layout(NamedTuple):
    """All names are as the server spells them. `decode_folder_name` gives the display form."""

    roles: dict[str, FolderRole]  # The watched folders, with the Inbox first.
    ignored: frozenset[str]
    ham_folders: frozenset[str]
    quarantine: str  # It may not exist yet.
    separator: str
    prefix: str  # The parent of new folders, including the separator.
    resolver: NameResolver
    trash: str | None
    excluded: dict[str, ExclusionReason]  # The subset of `ignored` that would otherwise be learned as ham.

    def find_folder(self, user_input: str) -> str | None:
        """Return the watched or ignored folder that `user_input` names, if there is one."""
        return self.resolver.find(user_input)

    def build_folder_name(self, user_input: str) -> str:
        """Return the name under which to create the folder that `user_input` names."""
        return _build_folder_name(user_input, self.prefix, self.separator)


def build_layout(listed: Sequence[ListedFolder], namespace: Namespace, account: Account, *, gmail: bool) -> Layout:
    separator = next((folder.separator for folder in listed if folder.separator), "/")
    folders = {folder.name: folder for folder in listed if not folder.attributes & _UNSELECTABLE_ATTRIBUTES}
    own_folders = [folder for folder in folders.values() if not folder.name.startswith(namespace.foreign_prefixes)]
    trash_folders = _find_trash_folders(own_folders)
    roles = dict.fromkeys([INBOX, *folders], FolderRole.IGNORED) | _infer_roles(own_folders, gmail)
    roles[INBOX] = FolderRole.INBOX
    # Clients delete a folder by moving it into Trash.
    for parent in [*trash_folders, *(name for name, role in roles.items() if role is FolderRole.JUNK)]:
        roles |= {name: FolderRole.IGNORED for name in roles if name.startswith(parent + separator)}

    prefix = namespace.prefix or _find_proton_prefix(listed)
    resolver = NameResolver(roles, prefix, separator)

    def resolve_setting(setting: str, user_input: str) -> str:
        if name := resolver.find(user_input):
            return name
        raise _build_missing_folder_error(setting, user_input, roles)

    if account.junk:
        roles = {name: FolderRole.IGNORED if role is FolderRole.JUNK else role for name, role in roles.items()}
        roles[resolve_setting("junk", account.junk)] = FolderRole.JUNK
    if quarantine := resolver.find(account.quarantine):
        _assign_quarantine(roles, quarantine, separator)
    configured_ham = {resolve_setting("ham_folders", name) for name in account.ham_folders or ()}
    sort_folders = {resolver.find(name) for name in account.sort_folders}
    excluded = {
        name: reason
        for name, role in roles.items()
        if role is FolderRole.FILED and name not in configured_ham and name not in sort_folders
        if (reason := _find_exclusion_reason(folders[name]))
    }
    roles |= dict.fromkeys(excluded, FolderRole.IGNORED)
    _assign_ham_folders(roles, configured_ham)
    deselected = {resolver.find(name) for name in account.excluded_ham_folders}
    default_ham = {name for name, role in roles.items() if role in _HAM_SOURCE_ROLES}
    return Layout(
        roles={name: role for name, role in roles.items() if role is not FolderRole.IGNORED},
        ignored=frozenset(name for name, role in roles.items() if role is FolderRole.IGNORED),
        ham_folders=frozenset(default_ham if account.ham_folders is None else configured_ham) - deselected,
        quarantine=quarantine or _build_folder_name(account.quarantine, prefix, separator),
        separator=separator,
        prefix=prefix,
        resolver=resolver,
        trash=next(iter(trash_folders), None),
        excluded=excluded,
    )


def _infer_roles(folders: Sequence[ListedFolder], gmail: bool) -> dict[str, FolderRole]:
    paths = {folder.name: _get_normalized_path(folder) for folder in folders}
    top_level_names = {path[0] for path in paths.values()}
    groupware_matches = [
        matches for names in folder_names.GROUPWARE_NAME_GROUPS if (matches := names & top_level_names)
    ]
    # Exchange has all of these folders. A lone "Tasks" or "Agenda" is the user's own.
    non_mail_names = folder_names.NON_MAIL_NAMES.union(*groupware_matches if len(groupware_matches) > 1 else ())
    roles = {folder.name: _infer_role(folder, paths[folder.name], non_mail_names, gmail) for folder in folders}
    if FolderRole.JUNK not in roles.values():
        roles |= {name: FolderRole.JUNK for name in roles if _has_name(paths[name], folder_names.FALLBACK_JUNK_NAMES)}
    return roles


def _infer_role(folder: ListedFolder, path: Sequence[str], non_mail_names: frozenset[str], gmail: bool) -> FolderRole:
    if r"\junk" in folder.attributes:
        return FolderRole.JUNK
    if r"\sent" in folder.attributes:
        return FolderRole.SENT
    # On other servers the \All view includes Trash and Junk, and holds nothing that the real folders lack.
    if r"\all" in folder.attributes and (gmail or folder.name.startswith("[G")):
        return FolderRole.ALL_MAIL
    if (
        folder.attributes & _IGNORED_ATTRIBUTES
        or path[0] in non_mail_names
        or _has_name(path, folder_names.TRASH_NAMES)
    ):
        return FolderRole.IGNORED
    if _has_name(path, folder_names.JUNK_NAMES):
        return FolderRole.JUNK
    return FolderRole.SENT if _has_name(path, folder_names.SENT_NAMES) else FolderRole.FILED


def _find_trash_folders(folders: Sequence[ListedFolder]) -> list[str]:
    """Return the folders with the Trash attribute, followed by those with a Trash name."""
    by_attribute = [folder.name for folder in folders if r"\trash" in folder.attributes]
    by_name = [folder.name for folder in folders if _has_name(_get_normalized_path(folder), folder_names.TRASH_NAMES)]
    return by_attribute + sorted(by_name)


def _find_proton_prefix(listed: Sequence[ListedFolder]) -> str:
    """Proton Bridge accepts new folders only under "Folders", but has no NAMESPACE to declare that."""
    containers = {folder.name for folder in listed if folder.attributes & _UNSELECTABLE_ATTRIBUTES}
    return "Folders/" if {"Folders", "Labels"} <= containers else ""


def _find_exclusion_reason(folder: ListedFolder) -> ExclusionReason | None:
    return next(filter(None, map(folder_names.find_exclusion_reason, _split_path(folder))), None)


def _assign_quarantine(roles: dict[str, FolderRole], quarantine: str, separator: str) -> None:
    if roles[quarantine] is not FolderRole.FILED:
        raise ImapsortError(
            f"{decode_folder_name(quarantine)!r} cannot be the quarantine: the provider uses it, and may empty it.",
            "Set `quarantine` to a folder of its own, or remove the line.",
        )
    roles |= {name: FolderRole.IGNORED for name in roles if name.startswith(quarantine + separator)}
    roles[quarantine] = FolderRole.QUARANTINE


def _assign_ham_folders(roles: dict[str, FolderRole], ham_folders: Collection[str]) -> None:
    for name in ham_folders:
        if roles[name] is FolderRole.IGNORED:
            roles[name] = FolderRole.ALL_MAIL  # A training source, but a move into it is still not a rescue.
        elif roles[name] not in _HAM_SOURCE_ROLES:
            raise ImapsortError(
                f"{decode_folder_name(name)!r} holds {roles[name]} mail.", "Take it out of `ham_folders`."
            )


def _split_path(folder: ListedFolder) -> list[str]:
    """Return the display path without a leading INBOX or "[Gmail]", under which special folders may be nested."""
    root, *descendants = decode_folder_name(folder.name).split(folder.separator or "/")
    is_container = root.upper() == INBOX or (root.startswith("[") and root.endswith("]"))
    return descendants if descendants and is_container else [root, *descendants]


def _get_normalized_path(folder: ListedFolder) -> list[str]:
    return [normalize_name(component) for component in _split_path(folder)]


def _has_name(path: Sequence[str], names: frozenset[str]) -> bool:
    """Special folders are at the top level: "Projects/Sent" is the user's own."""
    return len(path) == 1 and path[0] in names


def _build_folder_name(user_input: str, prefix: str, separator: str) -> str:
    name = encode_folder_name(user_input.replace("/", separator))
    return name if normalize_name(name).startswith(normalize_name(prefix)) else prefix + name


def _build_missing_folder_error(setting: str, user_input: str, roles: Mapping[str, FolderRole]) -> ImapsortError:
    display_names = [decode_folder_name(name) for name in roles]
    if close_matches := difflib.get_close_matches(user_input, display_names, 1):
        fix = f"Did you mean {close_matches[0]!r}?"
    else:
        fix = f"The folders are: {', '.join(display_names[:_MAX_SUGGESTED_NAMES])}."
    return ImapsortError(f"The folder {user_input!r}, named in `{setting}`, is not on the server.", fix)
