"""Exports accounts to a ZIP archive, and imports them on another machine. docs/maintenance.md describes the format."""

import re
import shutil
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from compression.zstd import ZstdError
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from imapsort.config import editing
from imapsort.config.accounts import Account, build_accounts, normalize_name, parse_accounts
from imapsort.config.document import ConfigError, Table, read_config_text
from imapsort.config.paths import get_state_directory, replace_atomically
from imapsort.errors import ImapsortError, TransientError
from imapsort.storage.snapshots import (
    archive_database_file,
    delete_database_file,
    move_database_file,
    verify_database_file,
    write_snapshot,
)
from imapsort.sync.session import get_database_path, lock_account

FORMAT_NAME = "imapsort-export"
FORMAT_VERSION = 1
MAX_MANIFEST_BYTES = 16 << 20
MAX_DATABASE_BYTES = 2 << 30

_MANIFEST_NAME = "manifest.json"
# The arguments of these programs name a secret. Those of any other program may contain one.
_LOOKUP_PROGRAMS = frozenset({"cat", "gopass", "op", "pass", "passage", "rbw", "secret-tool"})
_CERTIFICATE_PATTERN = r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----"
_ARCHIVE_ERRORS = (zipfile.BadZipFile, KeyError, EOFError, RuntimeError, ValueError, zlib.error, ZstdError)


class ManifestHeader(msgspec.Struct):
    """The part of the manifest that every version has."""

    format: str
    version: int


class ManifestAccount(msgspec.Struct):
    settings: dict[str, Any]  # The account's table in the config file.
    omitted_keys: list[str]
    certificates: str  # The certificates in ca_file, as PEM.
    database: str | None  # The name of an archive member.


class Manifest(ManifestHeader):
    accounts: dict[str, ManifestAccount]


class ImportedAccount(NamedTuple):
    account: Account
    settings: Table
    missing_keys: list[str]  # Omitted from the export, and not set on this machine either.
    certificates: str
    database_path: Path | None  # Verified, and in a temporary directory.
    replaces_existing: bool


def export_accounts(config_path: Path, accounts: Sequence[Account], output_path: Path) -> Manifest:
    """Write `output_path` atomically, with mode 600."""
    if output_path.exists() and not _is_export(output_path):
        raise ImapsortError(f"{output_path} exists, and is not an imapsort export.", "Choose another file name.")
    tables = _load_tables(config_path)
    manifest = Manifest(FORMAT_NAME, FORMAT_VERSION, accounts={})
    try:
        with (
            _create_temporary_directory() as directory,
            replace_atomically(output_path) as temporary_path,
            zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for index, account in enumerate(accounts):
                member = f"{index}.db" if get_database_path(account).exists() else None
                if member:
                    write_snapshot(get_database_path(account), directory / member)
                    archive.write(directory / member, member)
                settings, omitted_keys = _remove_secrets(tables[normalize_name(account.name)])
                manifest.accounts[account.name] = ManifestAccount(
                    settings, omitted_keys, _read_certificates(account), member
                )
            archive.writestr(_MANIFEST_NAME, msgspec.json.format(msgspec.json.encode(manifest)))
    except OSError as error:
        raise ImapsortError(f"Cannot write {output_path}: {error.strerror}.", "Check the path and the disk.") from None
    return manifest


@contextmanager
def prepare_import(config_path: Path, input_path: Path) -> Iterator[list[ImportedAccount]]:
    """Validate the whole archive without changing anything. The result is valid until the block ends."""
    local_tables = _load_tables(config_path) if config_path.exists() else {}
    with _create_temporary_directory() as directory:
        with _open_archive(input_path) as archive:
            manifest = _read_manifest(archive)
            accounts = build_accounts(
                {"accounts": {name: entry.settings for name, entry in manifest.accounts.items()}}, config_path.parent
            )
            imports = [
                _prepare_account(
                    account,
                    entry,
                    local_tables.get(normalize_name(account.name)),
                    _extract_database(archive, entry.database, directory / f"{index}.db") if entry.database else None,
                )
                for index, (account, entry) in enumerate(
                    zip(accounts.values(), manifest.accounts.values(), strict=True)
                )
            ]
        yield imports


def apply_import(config_path: Path, imports: Sequence[ImportedAccount]) -> None:
    """Replace each account's settings and state. A replaced database is archived, and restored on failure."""
    with ExitStack() as locks, ExitStack() as rollback:
        for item in imports:
            locks.enter_context(lock_account(item.account))
        tables = {item.account.name: item.settings | _install_certificates(config_path, item) for item in imports}
        for item in imports:
            if item.database_path:
                path = get_database_path(item.account)
                if archive_path := archive_database_file(path):
                    rollback.callback(move_database_file, archive_path, path)
                move_database_file(item.database_path, path)
                rollback.callback(delete_database_file, path)
        editing.replace_accounts(config_path, tables)
        rollback.pop_all()


def _load_tables(config_path: Path) -> dict[str, Table]:
    text = read_config_text(config_path)
    parse_accounts(text, config_path)
    return {normalize_name(name): table for name, table in tomllib.loads(text).get("accounts", {}).items()}


@contextmanager
def _create_temporary_directory() -> Iterator[Path]:
    """Use the state directory, which is private, and from which a rename is atomic."""
    with tempfile.TemporaryDirectory(prefix=".transfer-", dir=get_state_directory()) as name:
        yield Path(name)


def _remove_secrets(table: Table) -> tuple[Table, list[str]]:
    """Return a copy of `table` without the values that may be secret, and their keys."""
    settings, omitted_keys = dict(table), []
    program, *arguments = table.get("password_command") or [""]
    is_lookup = Path(program).stem in _LOOKUP_PROGRAMS and not any(word.startswith("--") for word in arguments)
    if program and not is_lookup:
        del settings["password_command"]
        omitted_keys.append("password_command")
    if "client_secret" in table.get("oauth", {}):
        settings["oauth"] = {key: value for key, value in table["oauth"].items() if key != "client_secret"}
        omitted_keys.append("client_secret")
    return settings, omitted_keys


def _read_certificates(account: Account) -> str:
    """Omit everything else in ca_file, which may include a private key."""
    if not account.ca_file or not Path(account.ca_file).is_file():
        return ""
    blocks = re.findall(_CERTIFICATE_PATTERN, Path(account.ca_file).read_text("latin-1"))
    return "".join(f"{block}\n" for block in blocks)


def _install_certificates(config_path: Path, item: ImportedAccount) -> Table:
    """Return a new ca_file setting if the exported one does not exist on this machine."""
    if not item.certificates or not item.account.ca_file or Path(item.account.ca_file).is_file():
        return {}
    path = config_path.with_name(f"{normalize_name(item.account.name)}-ca.pem")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_text(item.certificates, "utf-8")
    return {"ca_file": path.name}


def _is_export(path: Path) -> bool:
    try:
        with _open_archive(path) as archive:
            _read_manifest(archive)
    except ImapsortError:
        return False
    return True


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except ConfigError as error:
        raise ImapsortError(f"{path} has an invalid setting: {error.cause}", "Nothing was changed.") from None
    except OSError as error:
        raise ImapsortError(f"Cannot read {path}: {error.strerror}.", "Nothing was changed.") from None
    except (*_ARCHIVE_ERRORS, msgspec.DecodeError):
        raise ImapsortError(
            f"{path} is damaged, or was not written by `imapsort export`.",
            "Nothing was changed. Export or copy it again.",
        ) from None


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    _check_member_size(archive, _MANIFEST_NAME, MAX_MANIFEST_BYTES)
    data = archive.read(_MANIFEST_NAME)
    header = msgspec.json.decode(data, type=ManifestHeader)
    if header.format != FORMAT_NAME:
        raise ValueError("unknown format name")
    if header.version != FORMAT_VERSION:
        raise ImapsortError(
            f"{archive.filename} has format version {header.version}, and this imapsort reads {FORMAT_VERSION}.",
            "Nothing was changed. Upgrade imapsort on this machine.",
        )
    manifest = msgspec.json.decode(data, type=Manifest)
    if not manifest.accounts:
        raise ValueError("no accounts")
    return manifest


def _check_member_size(archive: zipfile.ZipFile, member: str, max_bytes: int) -> None:
    if (size := archive.getinfo(member).file_size) > max_bytes:
        raise ImapsortError(
            f"{member} in {archive.filename} has {size:,} bytes, and the limit is {max_bytes:,}.",
            "Nothing was changed.",
        )


def _extract_database(archive: zipfile.ZipFile, member: str, target: Path) -> Path:
    _check_member_size(archive, member, MAX_DATABASE_BYTES)
    target.touch(mode=0o600)
    with archive.open(member) as source, target.open("wb") as output:
        shutil.copyfileobj(source, output)
    try:
        verify_database_file(target)
    except TransientError:
        raise
    except ImapsortError:
        raise ImapsortError(
            f"The database {member} in {archive.filename} is damaged, or was written by a newer imapsort.",
            "Nothing was changed. Upgrade imapsort on this machine, or export again.",
        ) from None
    return target


def _prepare_account(
    account: Account, entry: ManifestAccount, local_table: Table | None, database_path: Path | None
) -> ImportedAccount:
    settings, removed_keys = _remove_secrets(entry.settings)  # An archive must not introduce an arbitrary command.
    missing_keys = dict.fromkeys([*entry.omitted_keys, *removed_keys])
    if local_table and _is_same_login(local_table, settings):
        if "password_command" in missing_keys and "password_command" in local_table:
            settings["password_command"] = local_table["password_command"]
            del missing_keys["password_command"]
        if "client_secret" in missing_keys and "client_secret" in local_table.get("oauth", {}):
            settings["oauth"] = settings["oauth"] | {"client_secret": local_table["oauth"]["client_secret"]}
            del missing_keys["client_secret"]
    replaces_existing = local_table is not None or get_database_path(account).exists()
    return ImportedAccount(account, settings, list(missing_keys), entry.certificates, database_path, replaces_existing)


def _is_same_login(first: Mapping[str, object], second: Mapping[str, object]) -> bool:
    """A local secret is kept only for the same user and host, so that it is never sent to another server."""
    return all(first.get(key) == second.get(key) for key in ("username", "host"))
