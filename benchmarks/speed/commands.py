"""Benchmarks of the command line."""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed import peers, service
from benchmarks.speed.corpora import LARGE_HISTORY_SIZE, Message, repeat_messages
from benchmarks.speed.timing import Timing, compute_median, print_result
from benchmarks.speed.workspace import Installation, Program, Workspace, deliver_new_mail
from tests.support.mailbox import Mailbox
from tests.support.proxy import Proxy

RUN_COUNT = 3


def measure_learning(workspace: Workspace) -> None:
    isbg, messages = peers.measure_isbg(workspace), workspace.corpora.spamassassin
    for count in (200, 6000):
        with workspace.create_mailbox(messages[:: len(messages) // count][:count]) as mailbox:
            for program in workspace.programs:
                timings = [workspace.install(program, mailbox).time_command("learn") for _ in range(RUN_COUNT)]
                _print_rate(program, f"learn, {count:,}", count, compute_median(timings), isbg and isbg.learning)


def measure_sorting(workspace: Workspace) -> None:
    isbg, corpora = peers.measure_isbg(workspace), workspace.corpora
    history = [message for index, message in enumerate(corpora.spamassassin) if index % 3]
    unseen = corpora.spamassassin[::3]
    workloads = {"10 new": unseen[-10:], "2,000 new": unseen[:2000], "recent HTML mail": corpora.recent_html}
    for program in workspace.programs:
        with workspace.create_mailbox(history) as mailbox:
            installation = workspace.install(program, mailbox)
            installation.time_command("learn")
            for name, messages in workloads.items():
                deliver_new_mail(mailbox, messages)
                expected = _count_contents(mailbox)
                timing = installation.time_command("run", "--once")
                if _count_contents(mailbox) != expected:
                    sys.exit(f"{program.name} lost, duplicated or changed a message of {name!r}.")
                isbg_rate = isbg.sorting if isbg and messages is not corpora.recent_html else None
                _print_rate(program, f"run --once, {name}", len(messages), timing, isbg_rate)
            counts = [f"{folder} {len(mailbox.fetch_uids(folder))}" for folder in ("INBOX", "Quarantine")]
            print_result(program.name, "messages afterwards", *counts)


def _count_contents(mailbox: Mailbox) -> Counter[tuple[bytes, frozenset[str]]]:
    return Counter(content for folder in mailbox.take_snapshot().values() for content in folder)


def _print_rate(program: Program, workload: str, count: int, timing: Timing, isbg_rate: float | None) -> None:
    rate = count / timing.seconds
    ratios = [f"{rate / isbg_rate:.0f} times isbg"] if isbg_rate else []
    print_result(program.name, workload, timing, f"{rate:,.0f} a second", *ratios)


def measure_classification(workspace: Workspace) -> None:
    corpora = workspace.corpora
    bogofilter = peers.Bogofilter(workspace.directory, corpora.spamassassin) if shutil.which("bogofilter") else None
    with workspace.create_mailbox(corpora.spamassassin) as mailbox:
        installations = [workspace.install(program, mailbox) for program in workspace.programs]
        for installation in installations:
            installation.time_command("learn")
    workloads = {
        "SpamAssassin file": corpora.spamassassin[:1],
        "recent HTML file": corpora.recent_html[:1],
        "SpamAssassin files": corpora.spamassassin,
        "Enron files": [item for item in corpora.enron if item.path.parent == corpora.enron[-1].path.parent],
        "recent list files": corpora.recent_lists,
        "recent HTML files": corpora.recent_html,
    }
    for name, messages in workloads.items():
        files = [message.path for message in messages]
        path = files[0] if len(files) == 1 else files[0].parent
        timings: dict[str, list[Timing]] = {}
        for _ in range(RUN_COUNT):
            if bogofilter:
                timings.setdefault("bogofilter", []).append(bogofilter.time_classification(files))
            for installation in installations:
                timings.setdefault(installation.program.name, []).append(installation.time_command("classify", path))
        medians = {program_name: compute_median(values) for program_name, values in timings.items()}
        for program_name, timing in medians.items():
            ratios = [f"{medians['bogofilter'].seconds / timing.seconds:.2f} times bogofilter"] if bogofilter else []
            print_result(program_name, f"classify, {len(files):,} {name}", timing, *ratios)


def measure_everyday_use(workspace: Workspace) -> None:
    for history in (workspace.corpora.spamassassin[::12], workspace.corpora.build_large_history()):
        for program in workspace.programs:
            with workspace.create_mailbox(history) as mailbox:
                _measure_account(workspace, program, mailbox, f"{len(history):,} learned")


def _measure_account(workspace: Workspace, program: Program, mailbox: Mailbox, size: str) -> None:
    installation = workspace.install(program, mailbox)
    learning = installation.time_command("learn", "--limit", LARGE_HISTORY_SIZE)
    print_result(program.name, f"{size}: learn", learning, installation.format_state_size())
    spam = workspace.corpora.select_spam(100)
    deliver_new_mail(mailbox, spam[:60])
    (report,) = json.loads(installation.read_output("run", "--once", "--json")).values()
    ids = [entry["id"] for entry in report["quarantined"]]
    for command in ("--help", "status", "log", f"explain {ids[0]}", "run --once", "run --dry-run", "trust suggest"):
        timings = [installation.time_command(*command.split()) for _ in range(RUN_COUNT)]
        print_result(program.name, f"{size}: {command}", compute_median(timings))
    for command in ("tokens", "sweep", f"undo {ids[0]}"):
        print_result(program.name, f"{size}: {command}", installation.time_command(*command.split()))
    with Proxy(workspace.server) as proxy:
        installation.configure_accounts(mailbox, port=proxy.port)
        with installation.start_service():
            print_result(program.name, f"{size}: IDLE notice to move", service.time_moves(mailbox, proxy, spam[60:95]))
            latency = service.time_moves(mailbox, proxy, spam[95:], after_pause=True)
            print_result(program.name, f"{size}: the same in a quiet account", latency)
            print_result(program.name, f"{size}: rescue to saved model", service.time_rescues(mailbox, proxy))


def measure_tenfold_load(workspace: Workspace) -> None:
    for count in (6000, 60_000):
        with workspace.create_mailbox(repeat_messages(workspace.corpora.spamassassin, count)) as mailbox:
            for program in workspace.programs:
                installation = workspace.install(program, mailbox)
                timing = installation.time_command("learn")
                print_result(program.name, f"learn, {count:,} on the server", timing, installation.format_state_size())
    for count in (20_000, 200_000):
        paths = _write_mboxes(workspace.directory, repeat_messages(workspace.corpora.build_large_history(), count))
        for program in workspace.programs:
            installation = workspace.install(program, Mailbox(workspace.server))
            timing = _time_import(installation, paths)
            print_result(program.name, f"learn --from, {count:,} in mboxes", timing, installation.format_state_size())


def _write_mboxes(directory: Path, messages: Sequence[Message]) -> dict[str, Path]:
    """Return the path for each label."""
    paths = {label: directory / f"{label}.mbox" for label in ("ham", "spam")}
    with paths["ham"].open("wb") as ham, paths["spam"].open("wb") as spam:
        for message in messages:
            escaped = message.read_bytes().replace(b"\nFrom ", b"\n>From ")
            (spam if message.is_spam else ham).write(b"From - Mon Jan  1 00:00:00 2024\n" + escaped + b"\n\n")
    return paths


def _time_import(installation: Installation, paths: dict[str, Path]) -> Timing:
    timings = [installation.time_command("learn", "--from", path, "--as", label) for label, path in paths.items()]
    seconds, cpu_seconds, peaks = zip(*timings, strict=True)
    return Timing(sum(seconds), sum(cpu_seconds), max(peaks))
