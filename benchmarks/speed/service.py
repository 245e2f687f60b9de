"""Benchmarks of the running service, and of passes over a large or distant mailbox."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import batched
from pathlib import Path

from benchmarks.speed.corpora import Message, repeat_messages
from benchmarks.speed.timing import format_median, print_result, wait_until
from benchmarks.speed.workspace import Program, Workspace, deliver_history, deliver_new_mail
from tests.support.dovecot import WITHOUT_MOVE, Dovecot
from tests.support.mailbox import Mailbox
from tests.support.proxy import Proxy

ACCOUNT_COUNT = 3
IDLE_SECONDS = 10
RESCUE_COUNT = 9
_SETTLING_SECONDS = 0.1
_RELEASE_SECONDS = 5  # The service has released its models by then.
_SERVER_KINDS = frozendict({"modern server": None, "no MOVE or CONDSTORE": WITHOUT_MOVE})


def time_moves(mailbox: Mailbox, proxy: Proxy, spam: Sequence[Message], *, after_pause: bool = False) -> str:
    """Time from the server's EXISTS notice to its completion of the MOVE."""
    timestamps: dict[str, float] = {}

    def record_response(line: bytes) -> bytes:
        if line.endswith(b" EXISTS\r\n"):
            timestamps.setdefault("notice", time.perf_counter())
        elif b"OK Move completed" in line:
            timestamps["move"] = time.perf_counter()
        return line

    proxy.rewrite, seconds = record_response, []
    for message in spam:
        if after_pause:
            time.sleep(_RELEASE_SECONDS)
        with _await_pass(proxy):
            timestamps.clear()
            mailbox.deliver(message.read_bytes())
        if "move" in timestamps:
            seconds.append(timestamps["move"] - timestamps["notice"])
    proxy.rewrite = None
    return format_median(seconds)


def time_rescues(mailbox: Mailbox, proxy: Proxy) -> str:
    """Time the pass that follows a rescue, by the end of which the new model is saved."""
    seconds: list[float] = []
    for uid in mailbox.fetch_uids("Quarantine")[:RESCUE_COUNT]:
        with _await_pass(proxy, seconds):
            mailbox.move("Quarantine", uid, "INBOX")
    return format_median(seconds)


@contextmanager
def _await_pass(proxy: Proxy, durations: list[float] | None = None) -> Iterator[None]:
    """Wait for the pass that the block triggers, and append its duration, from DONE to IDLE, to `durations`."""
    wait_until(lambda: proxy.commands[-1:] == ["IDLE"])
    time.sleep(_SETTLING_SECONDS)
    timestamps: dict[str, float] = {}
    proxy.on_command = lambda command: timestamps.update({command: time.perf_counter()})
    proxy.reset_counts()
    yield
    wait_until(lambda: "IDLE" in timestamps and proxy.commands[-1:] == ["IDLE"])
    if durations is not None:
        durations.append(timestamps["IDLE"] - timestamps["DONE"])


def _trigger_empty_pass(proxy: Proxy, durations: list[float]) -> None:
    """The service runs such a pass every two minutes."""
    time.sleep(1)  # The service limits the rate of passes that find nothing.
    with _await_pass(proxy, durations):
        proxy.inject("* OK Still here")


def measure_idle_service(workspace: Workspace) -> None:
    history, new_mail = workspace.corpora.spamassassin, batched(workspace.corpora.recent_html, 10, strict=False)
    with ExitStack() as stack:
        mailboxes = [stack.enter_context(workspace.create_mailbox(history)) for _ in range(ACCOUNT_COUNT)]
        proxy = stack.enter_context(Proxy(workspace.server))
        for program in workspace.programs:
            with _start_idle_service(workspace, program, proxy, mailboxes) as pid:
                start_cpu_seconds = _read_cpu_seconds(pid)
                time.sleep(IDLE_SECONDS)
                load = f"{(_read_cpu_seconds(pid) - start_cpu_seconds) / IDLE_SECONDS:.3%} of a core between passes"
                print_result(program.name, f"idle, {ACCOUNT_COUNT} accounts", _format_resident_size(pid), load)
                for mailbox in mailboxes:
                    with _await_pass(proxy):
                        deliver_new_mail(mailbox, next(new_mail))
                time.sleep(_RELEASE_SECONDS)
                print_result(program.name, "idle, after HTML mail in each", _format_resident_size(pid))


def measure_memory_growth(workspace: Workspace) -> None:
    """The user files a tenth of the new mail, so that the models are updated and refitted."""
    history = workspace.corpora.spamassassin
    messages = repeat_messages(history, 20_000)
    for program in workspace.programs:
        with ExitStack() as stack:
            mailboxes = [stack.enter_context(workspace.create_mailbox(history)) for _ in range(ACCOUNT_COUNT)]
            proxy = stack.enter_context(Proxy(workspace.server))
            pid = stack.enter_context(_start_idle_service(workspace, program, proxy, mailboxes))
            sizes = []
            for batch_number, start in enumerate(range(0, len(messages), 100), 1):
                mailbox = mailboxes[batch_number % ACCOUNT_COUNT]
                with _await_pass(proxy):
                    deliver_history(mailbox, messages[start : start + 10])
                    deliver_new_mail(mailbox, messages[start + 10 : start + 100])
                if batch_number % 25 == 0:
                    time.sleep(_RELEASE_SECONDS)
                    sizes.append(_format_resident_size(pid))
        print_result(program.name, "resident after each 2,500 of 20,000 deliveries", *sizes)


@contextmanager
def _start_idle_service(
    workspace: Workspace, program: Program, proxy: Proxy, mailboxes: Sequence[Mailbox]
) -> Iterator[int]:
    """Yield the service's process id once every account is in IDLE."""
    installation = workspace.install(program, *mailboxes)
    installation.time_command("learn")
    installation.configure_accounts(*mailboxes, port=proxy.port)
    proxy.reset_counts()
    with installation.start_service() as process:
        wait_until(lambda: proxy.commands.count("IDLE") >= len(mailboxes))
        yield process.pid


def _format_resident_size(pid: int) -> str:
    (kilobytes,) = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return f"{int(kilobytes) * 1024 / 1e6:.0f} MB"


def _read_cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure_large_inbox(workspace: Workspace) -> None:
    for kind, capabilities in _SERVER_KINDS.items():
        with Dovecot(capabilities) as server, workspace.create_mailbox([], server) as mailbox, Proxy(server) as proxy:
            mailbox.fill_on_disk(200_000)
            deliver_history(mailbox, workspace.corpora.spamassassin)
            for program in workspace.programs:
                seconds: list[float] = []
                with _start_idle_service(workspace, program, proxy, [mailbox]):
                    for _ in range(5):
                        _trigger_empty_pass(proxy, seconds)
                    traffic = f"{(proxy.bytes_from_client + proxy.bytes_from_server) / 1000:.1f} KB"
                print_result(program.name, f"empty pass over 200,000, {kind}", format_median(seconds), traffic)


def measure_catch_up(workspace: Workspace) -> None:
    messages = workspace.corpora.spamassassin
    for kind, capabilities in _SERVER_KINDS.items():
        for program in workspace.programs:
            with (
                Dovecot(capabilities) as server,
                workspace.create_mailbox(messages[:3000], server) as mailbox,
                Proxy(server) as proxy,
            ):
                installation = workspace.install(program, mailbox, port=proxy.port)
                installation.time_command("learn")
                deliver_new_mail(mailbox, messages[3000:3500])
                proxy.round_trip = 0.05
                timing = installation.time_command("run", "--once")
            print_result(program.name, f"500 new, 50 ms round trip, {kind}", timing)
