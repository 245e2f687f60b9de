"""The account settings, and their construction from the config file."""

import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NoReturn

import msgspec

from imapsort.config.document import ConfigError, Table, parse_toml, read_config_text
from imapsort.config.providers import DEFAULT_QUARANTINE, OAuthProvider, Provider, Security, find_provider
from imapsort.config.schema import build_struct, convert_values, format_suggestion
from imapsort.config.validation import (
    parse_account_name,
    parse_day_count,
    parse_endpoint,
    parse_host,
    parse_port,
    parse_precision,
    parse_rate,
    parse_tenant,
)
from imapsort.domain.entries import parse_line, parse_stored_sender_entry, parse_trusted_word
from imapsort.domain.filing import DEFAULT_FILING_PRECISION, Preset
from imapsort.domain.options import InvalidOptionError, LearnerOptions
from imapsort.errors import ImapsortError
lazy from imapsort.config.statements import KeyPath


class OAuthSettings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    provider: OAuthProvider
    client_id: str
    tenant: str = "common"
    client_secret: str | None = None  # Google requires one from desktop apps, and does not treat it as confidential.
    authorization_url: str | None = None
    token_url: str | None = None
    device_url: str | None = None


class Account(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    username: str
    host: str
    port: int = 993
    security: Security = "tls"
    password_command: tuple[str, ...] = ()
    ca_file: str | None = None
    junk: str | None = None
    quarantine: str = DEFAULT_QUARANTINE
    quarantine_days: int | None = None  # None keeps quarantined mail indefinitely.
    ham_folders: tuple[str, ...] | None = None
    excluded_ham_folders: tuple[str, ...] = ()
    sort_folders: tuple[str, ...] = ()
    filing_precision: float = DEFAULT_FILING_PRECISION
    folder_presets: frozendict[Preset, str] = frozendict()
    file_personal_mail: tuple[str, ...] = ()
    trusted_words: tuple[str, ...] = ()
    trusted_senders: tuple[str, ...] = ()
    blocked_senders: tuple[str, ...] = ()
    digest: Literal["daily", "weekly", "off"] = "off"
    oauth: OAuthSettings | None = None
    learner: LearnerOptions = msgspec.field(default_factory=LearnerOptions)

    @property
    def address(self) -> str:
        """The username, qualified with the host if it has no domain. The digest is sent from this address."""
        return self.username if "@" in self.username else f"{self.username}@{self.host}"

    @property
    def provider(self) -> Provider | None:
        return find_provider(self.username, self.host, self.port)


# The parser of a list is applied to each entry.
_VALUE_PARSERS: Mapping[str, Callable[[Any], object]] = frozendict(
    username=parse_line,
    host=parse_host,
    port=parse_port,
    ca_file=parse_line,
    junk=parse_line,
    quarantine=parse_line,
    quarantine_days=parse_day_count,
    ham_folders=parse_line,
    excluded_ham_folders=parse_line,
    sort_folders=parse_line,
    file_personal_mail=parse_line,
    trusted_words=parse_trusted_word,
    trusted_senders=parse_stored_sender_entry,
    blocked_senders=parse_stored_sender_entry,
    client_id=parse_line,
    tenant=parse_tenant,
    authorization_url=parse_endpoint,
    token_url=parse_endpoint,
    device_url=parse_endpoint,
)
# These accept a percentage string as well as a number, so they run before the type check.
_RATIO_PARSERS: Mapping[str, Callable[[Any], object]] = frozendict(
    acceptable_loss=parse_rate, filing_precision=parse_precision
)
_STARTTLS_PORTS = (143, 1143)


def load_accounts(path: Path) -> dict[str, Account]:
    accounts = parse_accounts(read_config_text(path), path)
    if not accounts:
        raise ImapsortError(f"{path} has no accounts.", "Run `imapsort init` to add one.")
    return accounts


def parse_accounts(text: str, path: Path) -> dict[str, Account]:
    """Return the accounts in `text`. Errors name `path`, and relative paths are resolved against its directory."""
    try:
        return build_accounts(parse_toml(text, path), path.absolute().parent)
    except ConfigError as error:
        raise error.attach_location(path, text) from None


def select_accounts(accounts: Mapping[str, Account], names: Sequence[str]) -> list[Account]:
    """Return the accounts with the given `names`, or all accounts if `names` is empty."""
    accounts_by_name = {normalize_name(name): account for name, account in accounts.items()}
    for name in names:
        if normalize_name(name) not in accounts_by_name:
            raise ImapsortError(f"There is no account named {name!r}.", format_suggestion(name, accounts))
    return [accounts_by_name[name] for name in dict.fromkeys(map(normalize_name, names or list(accounts)))]


def normalize_name(name: str) -> str:
    """Fold case and Unicode normalization form, as the file systems of macOS and Windows do."""
    return unicodedata.normalize("NFC", name).casefold()


def normalize_entry(key: str, entry: str) -> str:
    """Return a form that is equal for all spellings of one entry of the list `key`."""
    with suppress(ValueError):
        entry = str(_VALUE_PARSERS.get(key, parse_line)(entry))
    return normalize_name(entry)


def build_accounts(document: Table, base_directory: Path) -> dict[str, Account]:
    """Build every account in a parsed config file. Raises ConfigError."""
    accounts = [build_account(name, table, base_directory) for name, table in _get_account_tables(document).items()]
    return {account.name: account for account in accounts}


def build_account(name: str, table: object, base_directory: Path) -> Account:
    """Build one account from its table, with the provider's preset applied. Raises ConfigError."""
    key_path = ("accounts", name)
    _reject_misplaced_keys(table, key_path)
    values = _parse_table(table, Account, key_path)
    if "username" not in values:
        raise ConfigError(key_path, f"account {name!r} has no username.", 'Add username = "you@example.org".')
    values |= _resolve_server(values, key_path)
    if "ca_file" in values:
        values["ca_file"] = str(base_directory / os.path.expanduser(values["ca_file"]))
    if "oauth" in values:
        oauth_path = (*key_path, "oauth")
        oauth_values = _parse_table(values["oauth"], OAuthSettings, oauth_path)
        values["oauth"] = build_struct(oauth_values, OAuthSettings, oauth_path)
    if "learner" in values:
        values["learner"] = _build_learner_options(values["learner"], (*key_path, "learner"))
    account = Account(name=_parse_value(parse_account_name, name, key_path), **values)
    _reject_conflicting_values(account, key_path)
    return account


def _get_account_tables(document: Table) -> Table:
    for key in document:
        if key != "accounts":
            raise ConfigError((key,), f"unknown key {key!r}.", "Every setting goes under a header [accounts.NAME].")
    tables = document.get("accounts", {})
    if not isinstance(tables, dict) or isinstance(tables.get("username"), str):
        raise ConfigError(("accounts",), "the account has no name.", "Start it with a header like [accounts.personal].")
    seen_names: dict[str, str] = {}
    for name in tables:
        if (duplicate := seen_names.setdefault(normalize_name(name), name)) != name:
            raise ConfigError(
                ("accounts", name), f"{name!r} and {duplicate!r} would share their files.", "Rename one of them."
            )
    return tables


def _reject_misplaced_keys(table: object, key_path: KeyPath) -> None:
    if not isinstance(table, dict):
        return
    for key, value in table.items():
        if key.lower() in ("password", "pass", "passwd", "app_password"):
            raise ConfigError(
                (*key_path, key),
                "passwords are not stored in the config file.",
                f"Remove the line and run `imapsort login {key_path[-1]}`, or set password_command.",
            )
        if key in LearnerOptions.__struct_fields__:
            raise ConfigError(
                (*key_path, key), f"{key} is a learner setting.", f"Put it under [accounts.{key_path[-1]}.learner]."
            )
        if key not in Account.__struct_fields__ and isinstance(value, dict) and "username" in value:
            raise ConfigError(
                (*key_path, key), "a dot splits the account's name in two.", "Choose a name without a dot."
            )


def _parse_table(table: object, struct: type[msgspec.Struct], key_path: KeyPath) -> Table:
    if isinstance(table, dict):
        table = _apply_parsers(_RATIO_PARSERS, table, key_path)
    return _apply_parsers(_VALUE_PARSERS, convert_values(table, struct, key_path, excluded_keys=["name"]), key_path)


def _apply_parsers(parsers: Mapping[str, Callable[[Any], object]], table: Table, key_path: KeyPath) -> Table:
    return {
        key: _parse_value(parsers[key], value, (*key_path, key)) if key in parsers else value
        for key, value in table.items()
    }


def _parse_value(parser: Callable[[Any], object], value: object, key_path: KeyPath) -> Any:
    if isinstance(value, tuple):
        return tuple(dict.fromkeys(_parse_value(parser, entry, key_path) for entry in value))
    try:
        return parser(value)
    except ValueError as error:
        cause, *fix = error.args
        raise ConfigError(key_path, f"{key_path[-1]}: {cause}", " ".join(fix), item=str(value)) from None


def _resolve_server(values: Table, key_path: KeyPath) -> Table:
    """Return host, port, security and quarantine, each from `values` or else from the provider's preset."""
    provider = find_provider(values["username"], values.get("host"), values.get("port"))
    if provider is None and "host" not in values:
        raise ConfigError(
            key_path,
            f"account {key_path[-1]!r} has no host, and there is no preset for {values['username']!r}.",
            'Add host = "imap.example.org" with the name of your IMAP server.',
        )
    preset = provider or Provider(name="", host=values["host"], domains=())
    # Proton Bridge uses the same port for both kinds of security.
    default_port = 143 if values.get("security") == "starttls" and preset.port == 993 else preset.port
    port = values.get("port", default_port)
    default_security = "starttls" if port in _STARTTLS_PORTS else "tls" if port == 993 else preset.security
    return {
        "host": values.get("host", preset.host),
        "port": port,
        "security": values.get("security", default_security),
        "quarantine": values.get("quarantine", preset.quarantine),
    }


def _build_learner_options(table: object, key_path: KeyPath) -> LearnerOptions:
    values = _parse_table(table, LearnerOptions, key_path)
    try:
        return LearnerOptions(**values)
    except InvalidOptionError as error:
        raise ConfigError((*key_path, error.option_name), f"{error}.") from None


def _reject_conflicting_values(account: Account, key_path: KeyPath) -> None:
    def reject(key: str, cause: str, fix: str = "", item: str | None = None) -> NoReturn:
        raise ConfigError((*key_path, key), cause, fix, item)

    if account.oauth and account.password_command:
        reject("password_command", "an OAuth account takes no password.", "Remove one of the two.")
    if account.password_command and not account.password_command[0].strip():
        reject("password_command", "password_command names no program.", "Fill it in, or remove it.")
    if account.junk and normalize_name(account.junk) == "inbox":
        reject("junk", "junk cannot be the Inbox.", "Remove the line, and imapsort finds the folder.")
    if normalize_name(account.quarantine) in ("inbox", normalize_name(account.junk or "")):
        reject("quarantine", "quarantine must be a folder of its own, not the Inbox or Junk.")
    spam_folders = {normalize_name(name) for name in (account.junk, account.quarantine) if name}
    for key, names in (("ham_folders", account.ham_folders or ()), ("sort_folders", account.sort_folders)):
        for name in names:
            if normalize_name(name) in spam_folders:
                reject(key, f"{name!r} holds spam.", f"Remove it from {key}.", name)
    for name in account.sort_folders:
        if normalize_name(name) == "inbox":
            reject("sort_folders", "the Inbox cannot be a sort folder.", "Remove it from sort_folders.", name)
