"""Times whole processes from start to exit, and prints the results."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NamedTuple

_WAIT_TIMEOUT_SECONDS = 300
# A process inherits its parent's peak memory in `getrusage`, so a small parent starts the command.
_TIMER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, status)
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float  # Of the largest process.

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s (CPU {self.cpu_seconds:.2f} s, peak {self.peak_megabytes:.0f} MB)"


def time_command(command: Sequence[object], *, success_statuses: Container[int] = (0,), **options: Any) -> Timing:
    timer = [sys.executable, "-S", "-c", _TIMER_SCRIPT, *map(str, command)]
    result = subprocess.run(timer, capture_output=True, check=True, **options)
    *figures, status = result.stdout.splitlines()[-1].split()[-4:]
    if int(status) not in success_statuses:
        sys.exit(f"{command} exited with status {int(status)}: {result.stderr.decode(errors='replace')}")
    return Timing(*map(float, figures))


def compute_median(timings: Iterable[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def format_median(seconds: Sequence[float]) -> str:
    return f"{1000 * statistics.median(seconds):.0f} ms, median of {len(seconds)}"


def print_result(program_name: str, workload: str, *figures: object) -> None:
    print(f"{program_name:<11}{workload:<52}", "; ".join(map(str, figures)), flush=True)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _WAIT_TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"The condition was still false after {_WAIT_TIMEOUT_SECONDS} s.")
        time.sleep(0.02)
