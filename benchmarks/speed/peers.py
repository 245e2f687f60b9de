"""The other filters, with all their network checks off."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.corpora import Message
from benchmarks.speed.timing import Timing, print_result, time_command, wait_until
from benchmarks.speed.workspace import Workspace, deliver_new_mail
from tests.support.mailbox import Mailbox
from tests.support.server import find_free_port

# isbg needs many minutes for the full load, and its rate does not depend on the number of messages.
ISBG_LEARNED_COUNT = 600
ISBG_CLASSIFIED_COUNT = 200


class IsbgRates(NamedTuple):
    """In messages per second."""

    learning: float
    sorting: float


@cache
def measure_isbg(workspace: Workspace) -> IsbgRates | None:
    if not all(map(shutil.which, ("isbg", "spamd", "spamc"))):
        return None
    server, messages = workspace.server, workspace.corpora.spamassassin
    step = len(messages) // ISBG_LEARNED_COUNT
    history = messages[::step][:ISBG_LEARNED_COUNT]
    with Mailbox(server) as mailbox, _start_spamd(workspace.directory) as environment:
        deliver_new_mail(mailbox, [message for message in history if not message.is_spam])
        deliver_new_mail(mailbox, [message for message in history if message.is_spam], "Junk")
        deliver_new_mail(mailbox, messages[1 :: 3 * step][:ISBG_CLASSIFIED_COUNT], "New")
        mailbox.create("Quarantine")
        isbg = ["isbg", "--spamc", "--partialrun", 0, "--imaphost", server.host, "--imapport", server.tls_port]
        isbg += ["--imapuser", mailbox.user, "--imappasswd", server.password]
        learning, sorting = (
            time_command([*isbg, *options], env=environment)
            for options in (
                ("--teachonly", "--learnspambox", "Junk", "--learnhambox", "INBOX"),
                ("--imapinbox", "New", "--spaminbox", "Quarantine", "--noreport"),
            )
        )
        if not mailbox.fetch_uids("Quarantine"):
            sys.exit("isbg quarantined no message, so its timing is invalid.")
    rates = IsbgRates(ISBG_LEARNED_COUNT / learning.seconds, ISBG_CLASSIFIED_COUNT / sorting.seconds)
    print_result("isbg", "messages per second", f"learned {rates.learning:.1f}", f"sorted {rates.sorting:.1f}")
    return rates


@contextmanager
def _start_spamd(directory: Path) -> Iterator[dict[str, str]]:
    """Yield the environment in which isbg uses this daemon."""
    port, home = find_free_port(), directory / "spamd"
    home.mkdir()
    directory.chmod(0o755)
    home.chmod(0o777)
    spamc = home / "spamc"  # isbg has no option for spamd's port.
    spamc.write_text(f'#!/bin/sh\nexec {shutil.which("spamc")} -d 127.0.0.1 -p {port} "$@"\n')
    spamc.chmod(0o755)
    command = ["spamd", "--local", "-m", "1", "--allow-tell", "--nouser-config", "-s", "null"]
    command += [f"--listen=127.0.0.1:{port}", f"--cf=bayes_path {home}/bayes", *(["-u", "nobody"] * (os.getuid() == 0))]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
        try:
            wait_until(lambda: subprocess.run([spamc, "-K"], capture_output=True).returncode == 0)
            yield os.environ | {"HOME": str(home), "PATH": f"{home}{os.pathsep}{os.environ['PATH']}"}
        finally:
            daemon.terminate()


class Bogofilter:
    def __init__(self, directory: Path, history: Sequence[Message]) -> None:
        self._command = ["bogofilter", "-C", "-d", directory / "bogofilter", "-b"]
        self._run_in_bulk("-n", [message.path for message in history if not message.is_spam])
        self._run_in_bulk("-s", [message.path for message in history if message.is_spam])

    def time_classification(self, files: Sequence[Path]) -> Timing:
        return self._run_in_bulk("-T", files)

    def _run_in_bulk(self, option: str, files: Sequence[Path]) -> Timing:
        names = b"".join(bytes(file) + b"\n" for file in files)
        return time_command([*self._command, option], input=names, success_statuses=(0, 1, 2))
