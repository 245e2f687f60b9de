"""Find the Junk arrivals that the user moved from the Inbox before a pass saw them there.

Such a message leaves a gap in the Inbox's UIDs. So does deleted mail, so the numbers must match exactly.
"""

from collections.abc import Mapping, Sequence

from imapsort.domain.folders import SPAM_ROLES, FolderRole
from imapsort.domain.messages import SEEN
from imapsort.domain.scans import FolderScan
from imapsort.policy.junk_gaps import list_uid_gaps

_TARGET_ROLES = SPAM_ROLES | {FolderRole.FILED}


def select_unseen_reports(
    inbox: FolderScan, others: Sequence[FolderScan], stored_roles: Mapping[str, FolderRole], *, is_user_active: bool
) -> set[str]:
    """Return their identities. `stored_roles` has the folder role of each stored message, by identity.

    `is_user_active` means that the last pass was minutes ago, so a coincidence with a delivery to Junk is unlikely.
    """
    gaps = set(list_uid_gaps(inbox))
    if not gaps:
        return set()
    candidates, unexplained_count = [], len(gaps)
    for scan in others:
        if scan.after.role is FolderRole.JUNK and (list_uid_gaps(scan) or scan.is_renumbered):
            return set()
        for message in scan.fetched if scan.after.role in _TARGET_ROLES else ():
            stored_role = stored_roles.get(message.record.identity)
            if stored_role is None and scan.after.role is FolderRole.JUNK:
                candidates.append(message)
            elif stored_role is not FolderRole.INBOX:  # It may have passed through the Inbox.
                unexplained_count -= 1
    if any(message.location.uid in gaps for message in candidates):
        return set()  # The server may number all folders from one counter.
    if not is_user_active or len(candidates) != unexplained_count:
        candidates = [message for message in candidates if message.location.flags & SEEN]
    return {message.record.identity for message in candidates} if len(candidates) == unexplained_count else set()
