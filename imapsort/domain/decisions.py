"""The result of applying the rules to a new message."""

from enum import StrEnum

from msgspec import Struct


class Rule(StrEnum):
    """Why a message was moved or left, in order of precedence. The member names are persisted."""

    HANDLED = "already read, answered or flagged"
    PLACED = "put there by you"
    TRUSTED_WORD = "trusted word"
    FORGED = "forged sender"
    TRUSTED_SENDER = "trusted sender"
    BLOCKED_SENDER = "blocked sender"
    STAGED_SENDER = "sender in a staged batch"
    JUNKED_SENDER = "sender you junked"
    REPLY = "reply to you"
    RESCUED_SENDER = "sender you rescued"
    CORRESPONDENT = "someone you wrote to"
    REGULAR_SENDER = "regular sender"
    UNTRAINED = "too little training"
    LOW_SCORE = "score not above the threshold"
    HELD = "moves on hold"
    HIGH_SCORE = "score above the threshold"
    SWEPT = "swept on your order"


QUARANTINE_RULES = frozenset({Rule.FORGED, Rule.BLOCKED_SENDER, Rule.JUNKED_SENDER, Rule.HIGH_SCORE, Rule.SWEPT})


class Decision(Struct, frozen=True, gc=False):
    rule: Rule
    detail: str = ""  # The word, entry, address or domain that `rule` matched.
    score: float = 0
    threshold: float = 0
    reasons: tuple[str, ...] = ()  # Plain sentences, as they stood at the time of the decision.
    target_folder: str = ""  # The sort folder, in the server's encoding, if the message is to be filed.
    is_personal: bool = False  # A reply to the user, or mail from a correspondent, whatever the rule. Not stored.

    @property
    def quarantine(self) -> bool:
        return self.rule in QUARANTINE_RULES
