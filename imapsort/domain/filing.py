"""Labels, predictions and decisions for filing ham into sort folders."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from msgspec import Struct

DEFAULT_FILING_PRECISION = 0.95


class Preset(StrEnum):
    """A category of mail that is recognized without training. The values appear in the configuration file."""

    NEWSLETTERS = "newsletters"
    RECEIPTS = "receipts"
    NOTIFICATIONS = "notifications"


class LabelOrigin(IntEnum):
    """The evidence for a folder label. The values are persisted."""

    CONTENT = 1  # The folder holds the message.
    MOVE = 2  # The user moved the message there.
    CORRECTION = 3  # The user moved the message there after imapsort had filed it elsewhere.


class FolderLabel(NamedTuple):
    folder: str  # A sort folder, or INBOX for all ham that belongs in none.
    origin: LabelOrigin
    timestamp: float  # The time of the move, or the time of receipt for LabelOrigin.CONTENT.


class PredictionBasis(StrEnum):
    """The part of the classifier that chose the folder. The values are persisted."""

    MODEL = "model"
    MOVE = "move"
    PRESET = "preset"


class FolderPrediction(NamedTuple):
    folder: str  # The most probable folder, which may be INBOX.
    probability: float
    should_file: bool  # False for INBOX, and when the classifier abstains.
    basis: PredictionBasis = PredictionBasis.MODEL


class FolderMove(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The net effect of the user's moves of one message, with the state that moving it back restores.

    Persisted as JSON under these field names.
    """

    source_folder: str  # The folder before the first move, in the server's encoding. Empty if it is unknown.
    label: FolderLabel
    previous_label: FolderLabel | None = None
    source_key: str = ""  # The message's List-Id, or else its sender.
    contradicts_model: bool = False
    is_reviewed: bool = False  # The user has accepted or discarded it, so it is not staged again.


class FilingRecord(Struct, frozen=True, kw_only=True):
    label: FolderLabel | None = None  # It differs from `move.label` while the move is staged, or once discarded.
    move: FolderMove | None = None
    is_placed_by_imapsort: bool = False  # Its folder is a prediction or a rule's result, and so is not a label.


class SortFolder(NamedTuple):
    name: str  # As written in `sort_folders`. It is the classifier's class name.
    server_name: str  # In the server's encoding. Empty if `problem` is set.
    problem: str = ""  # Why no mail can be filed into it.
