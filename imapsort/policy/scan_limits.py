"""Share one download limit among the folders that a pass scans."""

from collections.abc import Mapping

from imapsort.domain.scans import ScanLimit

# For the arrivals in known folders, and for the Inbox on its own.
ARRIVAL_LIMIT = ScanLimit(message_count=10_000, size_bytes=800_000_000)
# For the content of new and renumbered folders. It equals the limit of a backfill for ham.
HISTORY_LIMIT = ScanLimit(message_count=5000, size_bytes=400_000_000)


def share_scan_limit(total: ScanLimit, growth_by_folder: Mapping[str, int]) -> dict[str, ScanLimit]:
    """Give every folder the same cap, as high as `total` allows, so that small folders are read completely."""
    cap = remaining_count = total.message_count
    growths = sorted(growth_by_folder.values())
    for index, growth in enumerate(growths):
        equal_share = remaining_count // (len(growths) - index)
        if growth > equal_share:
            cap = max(1, equal_share)
            break
        remaining_count -= growth
    # At least 1, because a folder may grow between STATUS and SELECT.
    counts = {name: max(1, min(growth, cap)) for name, growth in growth_by_folder.items()}
    total_count = sum(counts.values())
    return {name: ScanLimit(cap, total.size_bytes * count // total_count) for name, count in counts.items()}
