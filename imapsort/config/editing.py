"""Atomic, validated edits of the config file that preserve its comments and layout."""

import codecs
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
lazy import shutil

lazy import filelock
lazy import tomlkit

from imapsort.config.accounts import build_accounts, normalize_entry, normalize_name, parse_accounts, select_accounts
from imapsort.config.document import ConfigError, Table, read_config_text
from imapsort.config.statements import iterate_statements
from imapsort.errors import ImapsortError, TransientError
lazy from imapsort.config.paths import replace_atomically

_LOCK_TIMEOUT_SECONDS = 10


def add_account(path: Path, name: str, values: Mapping[str, object]) -> None:
    """Append [accounts.NAME], creating the file if necessary. A dict in `values` becomes a subtable."""

    def append_table(text: str) -> str:
        _reject_existing_name(parse_accounts(text, path), path, name)
        return _append_table(text, name, values)

    edit_config(path, append_table, create=True)


def replace_accounts(path: Path, tables: Mapping[str, Table]) -> None:
    """Add or replace the accounts in `tables`. One whose settings are unchanged keeps its comments."""

    def replace_tables(text: str) -> str:
        for name, table in tables.items():
            if normalize_name(name) in map(normalize_name, parse_accounts(text, path)):
                table_name = _find_table_name(text, path, name)
                if tomllib.loads(text)["accounts"][table_name] == table:
                    continue
                text = _remove_table(text, table_name)
            text = _append_table(text, name, table)
        return text

    edit_config(path, replace_tables, create=True)


def remove_account(path: Path, name: str) -> None:
    edit_config(path, lambda text: _remove_table(text, _find_table_name(text, path, name)))


def rename_account(path: Path, old_name: str, new_name: str) -> None:
    def rename_table(text: str) -> str:
        table_name = _find_table_name(text, path, old_name)
        lines = text.split("\n")
        headers = [item for item in iterate_statements(lines) if item.is_header and item.is_within_account(table_name)]
        if not any(len(header.table_path) == 2 for header in headers):  # An inline table, or dotted keys.
            return _append_table(_remove_table(text, table_name), new_name, tomllib.loads(text)["accounts"][table_name])
        for header in headers:
            key = tomlkit.key(["accounts", new_name, *header.table_path[2:]]).as_string()
            index = header.line_indices.start
            lines[index] = f"{lines[index].partition('[')[0]}[{key}]{lines[index].partition(']')[2]}"
        return "\n".join(lines)

    edit_config(path, rename_table)


def check_name_is_unused(path: Path, name: str, except_for: str) -> None:
    names = parse_accounts(read_config_text(path), path)
    _reject_existing_name([other for other in names if other != except_for], path, name)


def set_account_values(path: Path, account_name: str, values: Mapping[str, object | None]) -> None:
    """Set several keys of one account in a single edit. The value None removes a key."""

    def set_values(text: str) -> str:
        table_name = _find_table_name(text, path, account_name)
        for key, value in values.items():
            text = _set_value(text, table_name, key, value)
        return text

    edit_config(path, set_values)


def update_list(path: Path, account_name: str, key: str, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
    """Add and remove entries of the account's list `key`. Entries are compared in normalized form."""

    def update_entries(text: str) -> str:
        table_name = _find_table_name(text, path, account_name)
        document: Any = tomlkit.parse(text)
        table = document["accounts"][table_name]
        entries = table.get(key, [])
        _update_entries(entries, key, add, remove)
        return tomlkit.dumps(document) if key in table or not entries else _set_value(text, table_name, key, entries)

    edit_config(path, update_entries)


def edit_config(path: Path, transform: Callable[[str], str], create: bool = False) -> None:
    """Replace the file's text by `transform(text)` under a lock, provided that the result is valid."""
    target = path.resolve()  # Replacing a symlink would detach the file from the user's dotfiles.
    try:
        if create:
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(target.with_name(f".{target.name}.lock"), timeout=_LOCK_TIMEOUT_SECONDS):
            old_text = "" if create and not target.exists() else read_config_text(path)
            newline = "\r\n" if "\r\n" in old_text else "\n"
            new_text = transform(old_text.replace(newline, "\n")).replace("\n", newline)
            _validate_edit(new_text, path)
            if new_text != old_text:
                _write_text(target, new_text)
    except filelock.Timeout:
        raise TransientError(
            f"Timed out after {_LOCK_TIMEOUT_SECONDS} s acquiring the lock on {path}.",
            "Retry after the other imapsort process exits.",
        ) from None
    except OSError as error:
        raise ImapsortError(
            f"Cannot write {path}: {error.strerror}.", "Check its permissions and the free space."
        ) from None


def _append_table(text: str, name: str, values: Mapping[str, object]) -> str:
    return (text.rstrip("\n") + "\n\n" if text.strip() else "") + tomlkit.dumps({"accounts": {name: dict(values)}})


def _remove_table(text: str, table_name: str) -> str:
    """Remove whole statements where possible: tomlkit would also remove the comments above the next table."""
    lines = text.split("\n")
    removed_indices = set[int]()
    header_index = 0
    for statement in iterate_statements(lines):
        header_index = statement.line_indices.start if statement.is_header else header_index
        if statement.is_within_account(table_name):
            removed_indices.update(range(header_index, statement.line_indices.stop))
    document: Any = tomlkit.parse("\n".join(line for index, line in enumerate(lines) if index not in removed_indices))
    document.get("accounts", {}).pop(table_name, None)
    return re.sub(r"\A\n+|(?<=\n\n)\n+(?=[#[]|\Z)", "", tomlkit.dumps(document))


def _reject_existing_name(existing_names: Iterable[str], path: Path, name: str) -> None:
    if normalize_name(name) in map(normalize_name, existing_names):
        raise ImapsortError(f"{path} already has an account named {name!r}.", "Choose another name.")


def _find_table_name(text: str, path: Path, account_name: str) -> str:
    """Return the account's name as the file spells it."""
    (account,) = select_accounts(parse_accounts(text, path), [account_name])
    tables: Table = tomllib.loads(text)["accounts"]
    return next(name for name in tables if normalize_name(name) == normalize_name(account.name))


def _set_value(text: str, table_name: str, key: str, value: object | None) -> str:
    document: Any = tomlkit.parse(text)
    table = document["accounts"][table_name]
    if value is None:
        table.pop(key, None)
        return tomlkit.dumps(document)
    item = _convert_to_inline_item(value)
    lines = text.split("\n")
    own_statements = [entry for entry in iterate_statements(lines) if entry.table_path == ("accounts", table_name)]
    if key in table or not own_statements:
        table[key] = item
        return tomlkit.dumps(document)
    # tomlkit would append the key after the table's trailing comments, which describe the next table.
    lines.insert(own_statements[-1].line_indices.stop, f"{key} = {item.as_string()}")
    return "\n".join(lines)


def _convert_to_inline_item(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update({str(key): entry for key, entry in value.items()})
    return table


def _update_entries(entries: list[str], key: str, add: Iterable[str], remove: Iterable[str]) -> None:
    """Modify `entries` in place, which preserves the comments next to the other entries."""
    removed_entries = {normalize_entry(key, entry) for entry in remove}
    for index in reversed(range(len(entries))):
        if normalize_entry(key, entries[index]) in removed_entries:
            del entries[index]
    present_entries = {normalize_entry(key, entry) for entry in entries}
    for entry in add:
        if normalize_entry(key, entry) not in present_entries:
            present_entries.add(normalize_entry(key, entry))
            entries.append(entry.strip())


def _validate_edit(text: str, path: Path) -> None:
    try:
        document: Table = tomllib.loads(text)
        build_accounts(document, path.absolute().parent)
    except tomllib.TOMLDecodeError as error:
        raise ImapsortError(f"The config was not changed: {error.msg}.", f"Edit {path} by hand.") from None
    except ConfigError as error:
        raise ImapsortError(f"The config was not changed: {error.cause}", error.fix) from None


def _write_text(target: Path, text: str) -> None:
    has_bom = target.exists() and target.read_bytes().startswith(codecs.BOM_UTF8)
    with replace_atomically(target) as temporary_path:
        temporary_path.write_bytes(text.encode("utf-8-sig" if has_bom else "utf-8"))
        if target.exists():
            shutil.copymode(target, temporary_path)
