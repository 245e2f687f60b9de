"""What is known of senders: the origin of each message, the user's acts, and the rules that follow from them."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from msgspec import Struct

from imapsort.domain.decisions import Rule
from imapsort.domain.labels import Label, LabelConfidence


class Authentication(IntEnum):
    """The receiving server's result for the From domain. The values are persisted."""

    UNKNOWN = 0  # No Authentication-Results field, or a temporary error.
    NOT_FAILED = 1  # Database format 1 recorded only that DMARC did not fail.
    PASSED = 2
    NONE = 3  # Nothing passed for the From domain, and nothing failed.
    SPF_FAILED = 4  # The domain has no DMARC result, and no signature of it passed.
    DMARC_FAILED = 5


class Origin(Struct, frozen=True, gc=False):
    """The header facts of one message that sender rules use."""

    address: str
    domain: str  # Registrable.
    authentication: Authentication
    authserv_domain: str  # The registrable domain of the topmost authserv-id.
    relay: str  # The List-Id, or else the envelope sender's registrable domain if authentication failed.
    is_list: bool  # `relay` is a List-Id.
    is_indirect: bool  # It has the fields of a discussion list or a forwarder.
    is_list_address: bool  # A list replaced From with its own address, which all its authors then share.


class ActKind(StrEnum):
    """The values are persisted."""

    RESCUE = "rescue"
    REPORT = "report"
    WRITE = "write"
    REMOVE_TRUST = "remove trust"
    REMOVE_BLOCK = "remove block"


class Act(NamedTuple):
    """Something that the user did about an address."""

    created_at: float
    kind: ActKind


class Observation(Struct, frozen=True, gc=False):
    """One received message in its sender's history."""

    message_id: int
    origin: Origin
    received: float
    label: Label | None
    act: Act | None = None
    is_read_and_unlabelled: bool = False  # In a ham folder, where it will probably earn a ham label.

    @property
    def is_ham(self) -> bool:
        return self.label is not None and not self.label.spam

    @property
    def is_kept(self) -> bool:
        """A weak label means only that the message lies unread in a ham folder, as missed spam does."""
        return self.label is not None and not self.label.spam and self.label.confidence > LabelConfidence.WEAK


class SenderRule(NamedTuple):
    """An automatic trust or block entry."""

    address: str
    is_for_failed_mail: bool  # It applies only to mail from the address that fails authentication.
    rule: Rule
    since: float  # The time of the act, or of the newest kept message.

    @property
    def is_block(self) -> bool:
        return self.rule is Rule.JUNKED_SENDER


class SentMessage(NamedTuple):
    sender: str
    recipients: tuple[str, ...]
    message_id: str
    sent_at: float
    is_written_by_user: bool
