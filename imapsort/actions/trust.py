"""Edits and lists the trusted and blocked entries, both configured and automatic."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from imapsort.config.accounts import Account
from imapsort.domain.addresses import get_public_suffix
from imapsort.domain.entries import parse_sender_entry, parse_trusted_word
from imapsort.domain.folders import FolderRole
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.senders import Act, ActKind, SenderRule
from imapsort.errors import ImapsortError
from imapsort.policy.reasons import format_entry_reason, format_sender
from imapsort.policy.senders import SenderTable
from imapsort.policy.trust import SenderList, find_trusted_word, is_own_address, normalize_phrase
from imapsort.sync.session import AccountSession, open_reader, open_writer
from imapsort.text import format_count
lazy from imapsort.config.editing import update_list
lazy from imapsort.policy.suggestions import Suggestion, suggest_words

_SUGGESTION_SAMPLES = 1500  # Of each label.
_BARE_DOMAIN = re.compile(r"(?:[\w-]+\.)+[^\W\d_]{2,}")


class Cost(Struct, frozen=True):
    """The effect of a trusted entry on stored mail. The field names are --json keys."""

    entry: str
    spam_let_through: int
    known_spam: int


class BlockCost(Struct, frozen=True):
    """The effect of a blocked entry on stored mail. The field names are --json keys."""

    entry: str
    ham_blocked: int
    known_ham: int


class AutomaticEntry(Struct, frozen=True):
    address: str
    reason: str
    since: float  # Zero if the time is unknown.


def save_trusted(config_path: Path, account: Account, entries: Sequence[str]) -> list[str]:
    """Return the parsed entries. One that contains "@" is a sender, and any other a word or phrase."""
    parsed_entries = [_parse_entry(entry, "trust", _parse_trusted_entry) for entry in entries]
    senders = [entry for entry in parsed_entries if "@" in entry]
    _add_configured(config_path, account, "trusted_words", [entry for entry in parsed_entries if "@" not in entry])
    _remove_configured(config_path, account, "blocked_senders", senders)
    _add_configured(config_path, account, "trusted_senders", senders)
    return parsed_entries


def save_blocked(config_path: Path, account: Account, entries: Sequence[str]) -> list[str]:
    """Return the parsed entries."""
    senders = [_parse_entry(entry, "block", _parse_sender) for entry in entries]
    _remove_configured(config_path, account, "trusted_senders", senders)
    _add_configured(config_path, account, "blocked_senders", senders)
    return senders


def add_trusted(config_path: Path, account: Account, entries: Sequence[str]) -> list[Cost]:
    """Save the entries, and count the known spam that each matches."""
    return compute_trust_costs(account, save_trusted(config_path, account, entries))


def add_blocked(config_path: Path, account: Account, entries: Sequence[str]) -> list[BlockCost]:
    """Save the entries, and count the known ham that each matches."""
    return compute_block_costs(account, save_blocked(config_path, account, entries))


def compute_trust_costs(account: Account, parsed_entries: Sequence[str]) -> list[Cost]:
    with open_reader(account) as session:
        spam = _load_known_spam(session)
    return [Cost(entry, _count_matches(entry, spam), len(spam)) for entry in parsed_entries]


def compute_block_costs(account: Account, senders: Sequence[str]) -> list[BlockCost]:
    with open_reader(account) as session:
        ham = [ParsedMessage(sender=sender) for sender in session.senders.list_ham_senders()]
    return [BlockCost(entry, _count_matches(entry, ham), len(ham)) for entry in senders]


def format_cost(cost: Cost | BlockCost) -> str:
    if isinstance(cost, BlockCost):
        return (
            f"blocks {format_sender(cost.entry)!r}. That would have quarantined {cost.ham_blocked:,} "
            f"of {format_count(cost.known_ham, 'wanted message')}."
        )
    return (
        f"trusts {format_entry(cost.entry)!r}. That would let through {cost.spam_let_through:,} "
        f"of {format_count(cost.known_spam, 'known spam message')}."
    )


def format_entry(entry: str) -> str:
    return format_sender(entry) if "@" in entry else entry


def remove_trusted(config_path: Path, account: Account, entries: Sequence[str]) -> list[str]:
    """Return the configured and automatic entries that were removed."""
    removed = [
        *_remove_configured(config_path, account, "trusted_senders", entries),
        *_remove_configured(config_path, account, "trusted_words", entries),
        *_remove_automatic(account, entries, ActKind.REMOVE_TRUST),
    ]
    return list(dict.fromkeys(removed))


def remove_blocked(config_path: Path, account: Account, entries: Sequence[str]) -> list[str]:
    """Return the configured and automatic entries that were removed."""
    removed = [
        *_remove_configured(config_path, account, "blocked_senders", entries),
        *_remove_automatic(account, entries, ActKind.REMOVE_BLOCK),
    ]
    return list(dict.fromkeys(removed))


def restore_automatic_entries(account: Account, addresses: Iterable[str]) -> None:
    """Revert the latest removal of each address's automatic entry."""
    with open_writer(account) as session, session.transaction():
        for address in addresses:
            session.senders.delete_last_removal(address)


def list_automatic_entries(
    session: AccountSession, *, blocked: bool, table: SenderTable | None = None
) -> list[AutomaticEntry]:
    """Return the newest first. An entry that the opposite configured list overrides is omitted.

    `table` is the full sender table, if the caller has already loaded it.
    """
    account = session.account
    overriding = SenderList(account.trusted_senders if blocked else account.blocked_senders)
    rules = _select_rules(session, table or session.senders.load_full_table(), blocked)
    return [
        AutomaticEntry(rule.address, format_entry_reason(rule), rule.since)
        for rule in sorted(rules, key=lambda rule: rule.since, reverse=True)
        if not overriding.find_entry(rule.address)
    ]


def normalize_entry(entry: str) -> str:
    """Return a key that is equal for all spellings of an entry. An invalid entry has one too, so it can be removed."""
    with suppress(ValueError):
        entry = parse_sender_entry(entry) if "@" in entry else parse_trusted_word(entry)
    return normalize_phrase(entry) if "@" not in entry else entry.lower()


def suggest_trusted_words(session: AccountSession, limit: int) -> list[Suggestion]:
    account = session.account
    ham, spam = (
        [item.parsed_message for item in session.training.load_newest_examples(spam=is_spam, limit=_SUGGESTION_SAMPLES)]
        for is_spam in (False, True)
    )
    if not spam:
        raise ImapsortError("There is no known spam to compare with yet.", "Run `imapsort learn`.")
    # Every spammer has the user's address, and so any name in it.
    excluded_texts = [account.username, *session.senders.get_own_addresses(), *account.trusted_words]
    return suggest_words(ham, spam, excluded_texts, limit)


def _parse_entry(entry: str, verb: str, parse: Callable[[str], str]) -> str:
    try:
        return parse(entry)
    except ValueError as error:
        cause, fix = error.args
        raise ImapsortError(f"Cannot {verb} {entry!r}: {cause}", fix) from None


def _parse_trusted_entry(entry: str) -> str:
    if _BARE_DOMAIN.fullmatch(entry.strip()):
        raise ValueError(
            "it could be a sender's domain or a word.",
            f"For its senders, write @{entry.strip()}. For the word, add it to trusted_words in the config file.",
        )
    return _parse_sender(entry) if "@" in entry else parse_trusted_word(entry)


def _parse_sender(entry: str) -> str:
    sender = parse_sender_entry(entry)
    if sender.startswith("@") and "." in sender and get_public_suffix(sender[1:]) == sender[1:]:
        raise ValueError(
            "it is a public suffix, which covers unrelated senders.", f"Name one domain, as in @example.{sender[1:]}."
        )
    return sender


def _add_configured(config_path: Path, account: Account, key: str, entries: Sequence[str]) -> None:
    present = set(map(normalize_entry, getattr(account, key)))
    if new_entries := [entry for entry in entries if normalize_entry(entry) not in present]:
        update_list(config_path, account.name, key, add=new_entries)


def _remove_configured(config_path: Path, account: Account, key: str, entries: Sequence[str]) -> list[str]:
    keys = set(map(normalize_entry, entries))
    if listed := [entry for entry in getattr(account, key) if normalize_entry(entry) in keys]:
        update_list(config_path, account.name, key, remove=listed)
    return listed


def _remove_automatic(account: Account, entries: Sequence[str], kind: ActKind) -> list[str]:
    addresses = {normalize_entry(entry) for entry in entries if "@" in entry}
    with open_reader(account) as session:
        table = session.senders.load_address_table(addresses)
        rules = _select_rules(session, table, blocked=kind is ActKind.REMOVE_BLOCK)
    if not rules:
        return []
    latest_by_address = {rule.address: rule.since for rule in sorted(rules, key=lambda rule: rule.since)}
    with open_writer(account) as session, session.transaction():
        for address, since in latest_by_address.items():
            # The removal must sort after the rule's act, even if the clock has been set back.
            session.senders.save_removal(address, Act(max(session.clock(), math.nextafter(since, math.inf)), kind))
    return list(latest_by_address)


def _select_rules(session: AccountSession, table: SenderTable, blocked: bool) -> list[SenderRule]:
    own_addresses = session.senders.get_own_addresses()
    return [
        rule
        for rule in table.list_rules()
        if rule.is_block == blocked and not is_own_address(rule.address, session.account.username, own_addresses)
    ]


def _count_matches(entry: str, messages: Sequence[ParsedMessage]) -> int:
    if "@" in entry:
        senders = SenderList([entry])
        return sum(bool(senders.find_entry(message.sender)) for message in messages)
    return sum(bool(find_trusted_word(message, [entry])) for message in messages)


def _load_known_spam(session: AccountSession) -> list[ParsedMessage]:
    records = session.messages.list_by_role(FolderRole.QUARANTINE)
    quarantined = session.training.load_parsed_messages(record.identity for record in records if record.label is None)
    learned = session.training.load_newest_examples(spam=True, limit=-1)
    return [*(example.parsed_message for example in learned), *quarantined.values()]
