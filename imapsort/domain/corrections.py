"""User actions that relabel a message, with the state that reverting them restores."""

from enum import StrEnum

from msgspec import Struct

from imapsort.domain.folders import Folder
from imapsort.domain.labels import Label, LabelState


class CorrectionKind(StrEnum):
    """The values are persisted."""

    RESCUE = "rescue"  # Moved from a spam folder to a ham folder.
    REPORT = "report"  # Moved from a ham folder to a spam folder.
    CONFIRM = "confirm"  # Moved from the quarantine to Junk, or confirmed on the review page.
    FLAG = "flag"  # Flagged or answered in a ham folder.
    IMPORT = "import"  # Labelled without a move: by `undo`, or by a `learn --from` that is staged.
    JUNK_ARRIVAL = "junk arrival"  # First seen in Junk. Recorded only if it is staged.


class CorrectionStatus(StrEnum):
    """The values are persisted."""

    UNCHECKED = "unchecked"  # In effect, and not yet compared with the model.
    APPLIED = "applied"  # In effect. It is staged if it proves to be part of an implausible bulk change.
    ACCEPTED = "accepted"  # In effect, and never staged.
    STAGED = "staged"
    DISCARDED = "discarded"


EFFECTIVE_STATUSES = frozenset({CorrectionStatus.UNCHECKED, CorrectionStatus.APPLIED, CorrectionStatus.ACCEPTED})


class Correction(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Sender rules and counts are derived from these, so reverting or staging one needs no other bookkeeping.

    Persisted as JSON under these field names.
    """

    kind: CorrectionKind
    created_at: float
    label: Label
    status: CorrectionStatus = CorrectionStatus.UNCHECKED
    contradicts_model: bool = False
    previous_folder: Folder | None = None
    previous_label: Label | None = None
    previous_label_state: LabelState = LabelState.FINAL
    previous_correction: Correction | None = None

    @property
    def is_effective(self) -> bool:
        return self.status in EFFECTIVE_STATUSES
