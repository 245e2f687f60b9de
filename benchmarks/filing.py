"""Measure filing on a real server: its share and precision on mailing lists, and its cost with many folders.

Usage:
  python -m benchmarks.filing lists LISTS_HAM_DIRECTORY
  python -m benchmarks.filing scale LISTS_HAM_DIRECTORY [--folders 50] [--messages 20000]
  python -m benchmarks.filing presets CORPUS_DIRECTORY

The classifier alone is measured by `imapsort evaluate DIRECTORY --task folders`.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import batched, cycle
from pathlib import Path

from imapsort.classifier.filing.presets import predict_preset
from imapsort.config.accounts import Account
from imapsort.domain.folders import INBOX
from imapsort.evaluation.corpus import read_listing
from imapsort.parsing.message import parse_message
from imapsort.policy.filing_codes import is_sign_in_message
from imapsort.sync.engine import open_connection, open_sync_pass, start_sync_pass
from imapsort.sync.models import ModelCache
from imapsort.sync.session import open_writer
from tests.support.dovecot import Dovecot
from tests.support.mailbox import Mailbox

SEEN = "\\Seen"
MESSAGES_PER_PASS = 100
REPETITIONS = 15
LIST_ID_FIELD = re.compile(rb"(?mi)^list-id:.*(?:\r?\n[ \t].*)*")


def read_messages(directory: Path) -> list[bytes]:
    return [(directory / line.split()[1]).read_bytes() for line in (directory / "index").read_text().splitlines()]


@contextmanager
def open_mailbox() -> Iterator[Mailbox]:
    with tempfile.TemporaryDirectory() as state_directory, Dovecot() as server, Mailbox(server) as mailbox:
        os.environ["IMAPSORT_STATE_DIR"] = state_directory
        yield mailbox


def store_old_mail(mailbox: Mailbox, messages: Sequence[tuple[str, bytes]]) -> None:
    """Store each (folder, message) as read, with dates that preserve the order to within MESSAGES_PER_PASS."""
    first_date = datetime.now(UTC) - timedelta(days=365)
    for index, batch in enumerate(batched(messages, MESSAGES_PER_PASS, strict=False)):
        messages_by_folder = defaultdict(list)
        for folder, raw in batch:
            messages_by_folder[folder].append(raw)
        for folder, raws in messages_by_folder.items():
            mailbox.deliver_many(raws, folder, [SEEN], first_date + timedelta(hours=index))


def measure_lists(directory: Path) -> None:
    """The two largest lists have folders, and the rest stays in the Inbox. The later half arrives, uncorrected."""
    messages = [(parse_message(raw).list_id, raw) for raw in read_messages(directory)]
    largest = Counter(list_id for list_id, _ in messages if list_id).most_common(2)
    folders = {list_id: list_id.partition(".")[0] for list_id, _ in largest}
    labelled = [(folders.get(list_id, INBOX), raw) for list_id, raw in messages]
    old_mail, new_mail = labelled[: len(labelled) // 2], labelled[len(labelled) // 2 :]
    with open_mailbox() as mailbox:
        store_old_mail(mailbox, old_mail)
        account = mailbox.build_account(sort_folders=tuple(folders.values()))
        with open_sync_pass(account) as sync:
            sync.learn()
        for batch in batched(new_mail, MESSAGES_PER_PASS, strict=False):
            mailbox.deliver_many(b"X-Expected: %s\n%s" % (folder.encode(), raw) for folder, raw in batch)
            with open_sync_pass(account) as sync:
                sync.sort()
        counts = Counter(
            (match[1].decode(), folder)
            for folder in mailbox.list_folders()
            for items in mailbox.fetch(folder, "BODY.PEEK[HEADER]").values()
            if (match := re.match(rb"X-Expected: (\S+)", items[b"BODY[HEADER]"]))
        )
    for (expected, actual), count in sorted(counts.items()):
        print(f"{count:6,}  for {expected} ended in {actual}")
    list_count = sum(count for (expected, _), count in counts.items() if expected != INBOX)
    filed_count = sum(count for (_, actual), count in counts.items() if actual in account.sort_folders)
    correct_count = sum(counts[folder, folder] for folder in account.sort_folders)
    print(f"Filed {correct_count / list_count:.1%} of the lists' mail; {filed_count - correct_count} messages wrongly.")


def generate_list_mail(templates: Sequence[bytes], list_count: int) -> Iterator[tuple[int, bytes]]:
    """Yield distinct messages without end, dealt to `list_count` lists. The text says nothing about the list."""
    for number, raw in enumerate(cycle(templates)):
        list_number = number % list_count
        raw = LIST_ID_FIELD.sub(b"List-Id: <list%d.example.org>" % list_number, raw, count=1)
        yield list_number, re.sub(rb"(?mi)^(subject:|message-id:\s*<)", rb"\g<1>%d." % number, raw)


def measure_scale(directory: Path, folder_count: int, message_count: int) -> None:
    """Compare the same mailbox with and without sort folders, on one connection and with cached models."""
    folders = [*(f"List {number}" for number in range(folder_count)), INBOX]
    templates = [raw for raw in read_messages(directory) if LIST_ID_FIELD.search(raw) and len(raw) < 20_000]
    stream = generate_list_mail(templates, len(folders))
    with open_mailbox() as mailbox:
        store_old_mail(mailbox, [(folders[index], raw) for index, raw in (next(stream) for _ in range(message_count))])
        for name, sort_folders in (("without", ()), ("with", tuple(folders[:-1]))):
            account = mailbox.build_account(sort_folders=sort_folders)
            print(f"{name} sort folders")
            with open_sync_pass(account) as sync:
                # The second round reuses the first one's database, so it measures only the folder classifier.
                learn = sync.learn_corrections if sort_folders else partial(sync.learn, message_count)
                print(f"  training: {format_durations([measure_duration(learn)])}")
                print(f"  folder examples: {sum(sync.session.filing.count_examples().values()):,}")
            measure_passes(mailbox, account, (raw for index, raw in stream if index == 0), folders[:2])


def measure_passes(mailbox: Mailbox, account: Account, messages: Iterator[bytes], folders: Sequence[str]) -> None:
    cache, new_mail_durations, correction_durations = ModelCache(), [], []
    with open_connection(account) as connection:

        def run_pass() -> None:
            with open_writer(account, cache) as session:
                start_sync_pass(session, connection).sort()

        run_pass()
        for _ in range(REPETITIONS):
            mailbox.deliver(next(messages))
            new_mail_durations.append(measure_duration(run_pass))
        for index in range(REPETITIONS):
            mailbox.move(folders[0], mailbox.fetch_uids(folders[0])[-1], (folders[1], INBOX)[index % 2])
            correction_durations.append(measure_duration(run_pass))
    print(f"  pass with one new message: {format_durations(new_mail_durations)}")
    print(f"  pass with one correction: {format_durations(correction_durations)}")
    mailbox.deliver(next(messages))
    mailbox.move(folders[0], mailbox.fetch_uids(folders[0])[-1], folders[1])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        print(f"  peak memory of a process that does both: {executor.submit(measure_peak_memory, account).result()} MB")


def measure_peak_memory(account: Account) -> int:
    """Run one pass, and return this process's peak resident set in MB. Linux only."""
    with open_sync_pass(account) as sync:
        sync.sort()
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def measure_presets(directory: Path) -> None:
    """Count how the presets divide the ham of a corpus, and how much of it is taken for sign-in mail."""
    messages = [message for _, label, message in read_listing(directory / "index") if label != "spam"]
    counts = Counter(match.preset if (match := predict_preset(message)) else "none" for message in messages)
    print(f"{len(messages):,} messages: {', '.join(f'{name} {count:,}' for name, count in counts.most_common())}")
    print(f"Sign-in mail: {sum(map(is_sign_in_message, messages))}")


def measure_duration(action: Callable[[], object]) -> tuple[float, float]:
    """Return the elapsed time and this process's CPU time, in seconds."""
    start, cpu_start = time.perf_counter(), time.process_time()
    action()
    return time.perf_counter() - start, time.process_time() - cpu_start


def format_durations(durations: Sequence[tuple[float, float]]) -> str:
    elapsed, cpu = (1000 * statistics.median(column) for column in zip(*durations, strict=True))
    return f"{elapsed:,.0f} ms, of which {cpu:,.0f} ms of CPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["lists", "scale", "presets"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--folders", type=int, default=50)
    parser.add_argument("--messages", type=int, default=20_000)
    arguments = parser.parse_args()
    if arguments.benchmark == "lists":
        measure_lists(arguments.directory)
    elif arguments.benchmark == "presets":
        measure_presets(arguments.directory)
    else:
        measure_scale(arguments.directory, arguments.folders, arguments.messages)


if __name__ == "__main__":
    main()
