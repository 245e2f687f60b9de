"""Times the review page's requests with a full quarantine, against Dovecot on loopback.

    python -m benchmarks.page CORPUS_DIRECTORY [--messages 10000]

The account learns from the corpus, and then receives repetitions of its spam until the quarantine is full. Each time is
that of one HTTP request to a real `imapsort ui` process. Its CPU time is read from /proc, in steps of 10 ms.
"""

import argparse
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests

from imapsort.evaluation.corpus import read_labeled_files
from tests.support.account_fixture import SEEN, AccountFixture
from tests.support.dovecot import Dovecot
from tests.support.mailbox import Mailbox

LEARNED_HAM_COUNT = 2_000
LEARNED_SPAM_COUNT = 1_000
REPETITION_COUNT = 15
STARTUP_SECONDS = 3  # About the time that a user needs to start typing after the browser opens.
SEARCHES: Mapping[str, Mapping[str, str | int]] = frozendict(
    {
        "search, common word": {"text": "the"},
        "search, three words": {"text": "free money offer"},
        "search, no match": {"text": "plumber's invoice"},
        "search, sorted by sender": {"text": "e", "order": "sender"},
        "last page": {"backward": 1},
    }
)


class TimedClient:
    def __init__(self, url: str, process_id: int) -> None:
        self._stat_path = Path(f"/proc/{process_id}/stat")
        self._account_url = f"{url}account/personal/"
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.headers["Origin"] = url.rsplit("/", 2)[0]
        self.timings: dict[str, list[tuple[float, float]]] = {}  # Wall and CPU seconds.

    def send_request(self, name: str, method: str, path: str = "", **options: Any) -> requests.Response:
        cpu_start, start = self._read_cpu_seconds(), time.perf_counter()
        response = self._session.request(method, self._account_url + path, **options)
        self.timings.setdefault(name, []).append((time.perf_counter() - start, self._read_cpu_seconds() - cpu_start))
        response.raise_for_status()
        return response

    def review_and_undo(self, name: str, action: str, message_ids: list[int]) -> None:
        body = {"action": action, "idsByFolder": {"Quarantine": message_ids}}
        result = self.send_request(name, "POST", "review", json=body).json()
        undo_result = self.send_request(f"undo of {name}", "POST", f"undo/{result['undoId']}").json()
        if warning := result["warning"] or undo_result["warning"]:
            sys.exit(f"{name} failed: {warning}")

    def _read_cpu_seconds(self) -> float:
        user_ticks, system_ticks = self._stat_path.read_text().rpartition(")")[2].split()[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def fill_account(harness: AccountFixture, corpus_directory: Path, message_count: int) -> None:
    messages = [
        (is_spam, re.sub(rb"\AFrom .*\n", b"", raw)) for is_spam, raw in read_labeled_files(corpus_directory / "index")
    ]
    spam = [raw for is_spam, raw in messages if is_spam]
    harness.mailbox.deliver_many([raw for is_spam, raw in messages if not is_spam][:LEARNED_HAM_COUNT], flags=[SEEN])
    harness.mailbox.deliver_many(spam[:LEARNED_SPAM_COUNT], "Junk")
    harness.mailbox.create("Quarantine")
    harness.learn()
    deliveries = (
        b"Received: by benchmark.example id %d\n" % item[0] + item[1] for item in enumerate(itertools.cycle(spam))
    )
    while missing_count := message_count - len(harness.mailbox.fetch_uids("Quarantine")):
        harness.mailbox.deliver_many(itertools.islice(deliveries, missing_count))
        harness.run()
    harness.write_config()


@contextmanager
def start_page() -> Iterator[TimedClient]:
    command = [sys.executable, "-m", "imapsort", "ui", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(match[0] for line in process.stdout or () if (match := re.search(r"http://\S+", line)))
            yield TimedClient(url, process.pid)
        finally:
            process.terminate()


def time_requests(client: TimedClient) -> None:
    screen = client.send_request("first page load", "GET").text
    message_ids = [int(text) for text in re.findall(r'data-ids="([\d,]+)"', screen)[0].split(",")]
    time.sleep(STARTUP_SECONDS)
    for message_id in message_ids[:REPETITION_COUNT]:
        client.send_request("page load", "GET")
        for name, parameters in SEARCHES.items():
            client.send_request(name, "GET", params={"fragment": 1, **parameters})
        client.send_request("whole message", "GET", f"message/{message_id}/content")
    for message_id in message_ids[:REPETITION_COUNT]:
        for action in ("spam", "rescue", "block"):
            client.review_and_undo(action, action, [message_id])
    client.review_and_undo("rescue of 50", "rescue", message_ids[:50])
    client.review_and_undo("confirm all", "spam", message_ids)


def print_timings(client: TimedClient) -> None:
    print(f"{'milliseconds':<28}{'median':>8}{'max':>8}{'mean CPU':>10}")
    for name, timings in client.timings.items():
        wall, cpu = ([1000 * seconds for seconds in column] for column in zip(*timings, strict=True))
        print(f"{name:<28}{statistics.median(wall):8.0f}{max(wall):8.0f}{statistics.mean(cpu):10.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus_directory", type=Path, help="holds an `index` of `ham|spam FILE` lines")
    parser.add_argument("--messages", type=int, default=10_000, help="the size of the quarantine")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, Dovecot() as server, Mailbox(server) as mailbox:
        os.environ.update(IMAPSORT_CONFIG=f"{directory}/config.toml", IMAPSORT_STATE_DIR=f"{directory}/state")
        fill_account(AccountFixture(mailbox), arguments.corpus_directory, arguments.messages)
        with start_page() as client:
            time_requests(client)
    print_timings(client)


if __name__ == "__main__":
    main()
