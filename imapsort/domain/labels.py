"""Labels and training examples."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from imapsort.domain.parsed_message import ParsedMessage


class LabelConfidence(IntEnum):
    """The values are persisted."""

    WEAK = 1  # Inferred from the folder of an unread message.
    INFERRED = 2
    EXPLICIT = 3  # Given by a user action.


class Label(NamedTuple):
    spam: bool
    confidence: LabelConfidence


class LabelState(StrEnum):
    """Progress of implicit labelling, which applies to new mail. The values are persisted."""

    FINAL = "final"  # Only a user action changes the label.
    AWAITING_RETENTION = "awaiting retention"  # Labelled as ham once the user has kept it.
    DISPUTED = "disputed"  # Read and kept, but unlabelled because it scored as spam.
    DELETED_UNREAD = "deleted unread"


class Example(NamedTuple):
    id: int
    parsed_message: ParsedMessage
    label: Label
    received: float  # Seconds since the epoch.
