"""The stored form of the sender table: message origins, addresses and ids from Sent, and removed entries."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

import msgspec

from imapsort.domain.corrections import Correction
from imapsort.domain.labels import LabelConfidence, LabelState
from imapsort.domain.messages import DELETED, SEEN
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.senders import Act, ActKind, Authentication, Observation, Origin, SentMessage
from imapsort.policy.origins import build_origin
from imapsort.policy.senders import (
    MAX_AUTHSERV_SAMPLES,
    MAX_GROUP_OBSERVATIONS,
    MAX_OBSERVATIONS_PER_LABEL,
    SenderTable,
    get_act,
)
from imapsort.storage.database import IN_LIST, Database, begin_transaction, encode_list
from imapsort.storage.rows import LABELS
from imapsort.storage.serialization import deserialize_parsed_message
lazy from imapsort.parsing.message import derive_missing_fields

MAX_SENT_IDS = 50_000

_AUTHENTICATIONS = tuple(Authentication)
_CORRECTION_DECODER = msgspec.json.Decoder(Correction)
_IS_UNINDEXED = "id > (SELECT coalesce(max(message), 0) FROM origins)"  # Message ids only grow.
_IS_CREDIBLE = f"(authentication < {Authentication.SPF_FAILED:d} OR label < 0)"
_JOINED_TABLES = "messages JOIN origins ON message = id"
_SELECT_OBSERVATIONS = f"""
    SELECT id, received, label, correction,
        label_state IN ('{LabelState.AWAITING_RETENTION}', '{LabelState.DISPUTED}') AND EXISTS (
            SELECT 1 FROM locations WHERE locations.message = messages.id AND flags & {SEEN | DELETED} = {SEEN}
        ),
        authentication, sender, domain, authserv_domain, relay, is_list, is_indirect, is_list_address
    FROM {_JOINED_TABLES} WHERE id IN
"""
# Each query selects the ids that SenderTable reads for the keys in its one parameter.
_ADDRESS_IDS = f"""(
    SELECT newest.id
    FROM json_each(?1) AS senders, json_each('{encode_list([0, *LABELS])}') AS labels, messages AS newest
    WHERE newest.id IN (
        SELECT id FROM {_JOINED_TABLES} WHERE sender = senders.value AND label = labels.value AND {_IS_CREDIBLE}
        ORDER BY received DESC, id DESC LIMIT {MAX_OBSERVATIONS_PER_LABEL}
    )
    UNION ALL
    SELECT id FROM messages INDEXED BY corrected_messages_by_sender
    WHERE correction IS NOT NULL AND sender IN (SELECT value FROM json_each(?1))
)"""
_GROUP_IDS = f"""(
    SELECT newest.id FROM json_each(?) AS groups, messages AS newest WHERE newest.id IN (
        SELECT message FROM {_JOINED_TABLES} WHERE {{condition}} ORDER BY message DESC LIMIT {MAX_GROUP_OBSERVATIONS}
    )
)"""
_DOMAIN_IDS = _GROUP_IDS.format(condition=f"domain = groups.value AND {_IS_CREDIBLE}")
_RELAY_IDS = _GROUP_IDS.format(condition=f"relay != '' AND relay = groups.value AND label < -{LabelConfidence.WEAK:d}")


class SenderStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def index_messages(self) -> None:
        """Store the origin of each message that has none. Idempotent, and cheap if there is no such message."""
        if not self._database.execute(f"SELECT 1 FROM messages WHERE {_IS_UNINDEXED}").fetchone():
            return
        query = (
            f"SELECT id, sender, packed FROM messages LEFT JOIN parsed_messages USING (identity) WHERE {_IS_UNINDEXED}"
        )
        with nullcontext() if self._database.in_transaction else begin_transaction(self._database):
            rows = [_encode_origin(*row) for row in self._database.execute(query)]
            self._database.executemany("INSERT INTO origins VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def load_table(self, messages: Sequence[ParsedMessage], origins: Sequence[Origin]) -> SenderTable:
        """Return the part of the table that decides `messages`, which have these `origins`."""
        table = self.load_address_table({message.sender for message in messages})
        suspects = [
            origin
            for message, origin in zip(messages, origins, strict=True)
            if message.dmarc_failed or origin.authentication >= Authentication.NONE
        ]
        table.add_observations(self._query_observations(_DOMAIN_IDS, {origin.domain for origin in suspects}))
        table.add_observations(self._query_observations(_RELAY_IDS, {origin.relay for origin in suspects}))
        referenced_ids = encode_list({key for message in messages for key in message.referenced_ids})
        for row in self._database.execute(f"SELECT * FROM sent_ids WHERE message_id {IN_LIST}", (referenced_ids,)):
            table.add_sent_id(*row)
        return table

    def load_full_table(self) -> SenderTable:
        """Return the table of all addresses, for listing their rules."""
        rows = self._database.execute("SELECT sender FROM messages UNION SELECT address FROM addresses")
        return self.load_address_table({address for (address,) in rows})

    def save_sent_message(self, message: SentMessage) -> None:
        addresses = [(message.sender, True), *((recipient, False) for recipient in message.recipients)]
        if not message.is_written_by_user:
            # Only rows of database format 1 have no time. A message that the user wrote restores its own.
            query = "DELETE FROM addresses WHERE address = ? AND own = ? AND sent_at = 0"
            self._database.executemany(query, addresses)
            return
        if message.message_id:
            cursor = self._database.execute(
                "INSERT OR IGNORE INTO sent_ids VALUES (?, ?)", (message.message_id, message.sent_at)
            )
            if not cursor.rowcount:
                return
            self._database.execute("DELETE FROM sent_ids WHERE rowid <= ? - ?", (cursor.lastrowid, MAX_SENT_IDS))
        self._database.executemany(
            "INSERT INTO addresses VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET sent_at = max(sent_at, ?3)",
            [(address, is_own, message.sent_at) for address, is_own in addresses if address],
        )

    def get_own_addresses(self) -> set[str]:
        return {address for (address,) in self._database.execute("SELECT address FROM addresses WHERE own")}

    def find_correspondents(self, senders: Iterable[str]) -> set[str]:
        """Return those of `senders` that the user has ever written to."""
        query = f"SELECT address FROM addresses WHERE NOT own AND address {IN_LIST}"
        return {address for (address,) in self._database.execute(query, (encode_list(senders),))}

    def list_ham_senders(self) -> list[str]:
        """Return the sender of each message that is labelled as ham."""
        return [sender for (sender,) in self._database.execute("SELECT sender FROM messages WHERE label < 0")]

    def find_ham_senders(self, senders: Iterable[str]) -> set[str]:
        """Return those of `senders` that have a message which is labelled as ham."""
        query = (
            "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM messages WHERE sender = value AND label < 0)"
        )
        return {sender for (sender,) in self._database.execute(query, (encode_list(senders),))}

    def save_removal(self, address: str, act: Act) -> None:
        self._database.execute("INSERT INTO sender_removals VALUES (?, ?, ?)", (address, act.kind, act.created_at))

    def delete_last_removal(self, address: str) -> None:
        self._database.execute(
            "DELETE FROM sender_removals WHERE rowid = (SELECT max(rowid) FROM sender_removals WHERE address = ?)",
            (address,),
        )

    def load_address_table(self, addresses: set[str]) -> SenderTable:
        self.index_messages()
        addresses = addresses - {""}
        table = SenderTable()
        samples = self._database.execute(
            f"SELECT id, authentication, authserv_domain FROM {_JOINED_TABLES} WHERE +label < 0 "
            f"ORDER BY id DESC LIMIT {MAX_AUTHSERV_SAMPLES}"
        )
        for message_id, authentication, authserv_domain in samples.fetchall()[::-1]:
            table.add_authserv_sample(message_id, _AUTHENTICATIONS[authentication], authserv_domain)
        table.add_observations(self._query_observations(_ADDRESS_IDS, addresses))
        acts = self._database.execute(
            f"""SELECT address, sent_at, '{ActKind.WRITE}' FROM addresses WHERE NOT own AND address {IN_LIST}
            UNION ALL SELECT address, created_at, kind FROM sender_removals WHERE address {IN_LIST}""",
            (encode_list(addresses),) * 2,
        )
        for address, created_at, kind in acts:
            table.add_act(address, Act(created_at, ActKind(kind)))
        return table

    def _query_observations(self, id_query: str, keys: set[str]) -> Iterator[Observation]:
        if not (keys := keys - {""}):
            return
        rows = self._database.execute(_SELECT_OBSERVATIONS + id_query, (encode_list(keys),))
        for message_id, received, label, correction, is_read, authentication, address, domain, *facts in rows:
            origin = Origin(address, domain, _AUTHENTICATIONS[authentication], *facts)
            act = correction and get_act(_CORRECTION_DECODER.decode(correction))
            yield Observation(message_id, origin, received, LABELS.get(label), act, is_read)


def _encode_origin(message_id: int, sender: str, packed: bytes | None) -> tuple[int | str, ...]:
    """A message whose text was pruned or is corrupt keeps its address, with unknown authentication."""
    message = deserialize_parsed_message(packed) if packed else None
    origin = build_origin(
        derive_missing_fields(message) if message else ParsedMessage(sender=sender, authentication_results=())
    )
    return message_id, *msgspec.structs.astuple(origin)[1:]
