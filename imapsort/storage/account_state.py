"""Scalar values that describe an account, and the digests written for it."""

import msgspec

from imapsort.storage.database import Database


class AccountState(msgspec.Struct, frozen=True, kw_only=True):
    """The field names are persisted."""

    mailbox: str = ""  # The username and host that the stored UIDs belong to. Empty until the first connection.
    imported_at: float = 0
    backfill_complete: bool = False
    unreadable_count: int = 0  # Messages that the last backfill could not fetch.
    backfill_failed_at: float = 0
    backfill_retry_at: float = 0
    needs_sent_reread: bool = False
    ham: int = 0
    spam: int = 0
    ham_needed: int = 0
    spam_needed: int = 0
    circuit_breaker_open: bool = False
    paused_until: float = 0  # No message is classified or moved automatically before this time.
    other_machine_seen_at: float = 0
    remote_filing_seen_at: float = 0
    filing_backfill_complete: bool = False
    filing_labelled_revision: str = ""  # The spam model's revision when folder content was last labelled.
    last_pass_at: float = 0
    last_maintenance_at: float = 0
    last_digest_at: float = 0
    last_digest_event: int = 0
    last_notified_batch_id: int = 0
    last_error: str = ""


class AccountStateStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self) -> AccountState:
        values = dict(self._database.execute("SELECT name, value FROM account_state"))
        return msgspec.convert(values, AccountState, strict=False)

    def update(self, **values: str | float) -> None:
        self._database.executemany(
            "INSERT INTO account_state VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value IS NOT ?2",
            values.items(),
        )

    def save_digest(self, fingerprint: str, uidvalidity: int = 0, uid: int = 0) -> None:
        self._database.execute("REPLACE INTO digests VALUES (?, ?, ?)", (fingerprint, uidvalidity, uid))

    def get_digest_fingerprints(self) -> set[str]:
        return {fingerprint for (fingerprint,) in self._database.execute("SELECT fingerprint FROM digests")}

    def get_digest_uids(self, uidvalidity: int) -> set[int]:
        rows = self._database.execute("SELECT uid FROM digests WHERE uidvalidity = ?", (uidvalidity,))
        return {uid for (uid,) in rows}
