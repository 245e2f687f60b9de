"""python -m benchmarks.speed SPAMASSASSIN_DIR ENRON_DIR RECENT_DIR [--only SECTION]... [--baseline EXECUTABLE]

Run it from the repository's root, on Linux, after scripts/test.py has installed Dovecot. The peers are timed if
`bogofilter`, `isbg`, `spamd` and `spamc` are on the PATH.
"""

import argparse
import compileall
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed import commands, service
from benchmarks.speed.corpora import read_corpora
from benchmarks.speed.workspace import Program, Workspace
from tests.support.dovecot import Dovecot

SECTIONS = {
    "learn": commands.measure_learning,
    "run": commands.measure_sorting,
    "classify": commands.measure_classification,
    "everyday": commands.measure_everyday_use,
    "idle": service.measure_idle_service,
    "tenfold": commands.measure_tenfold_load,
    "growth": service.measure_memory_growth,
    "large-inbox": service.measure_large_inbox,
    "catch-up": service.measure_catch_up,
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("spamassassin", type=Path)
    parser.add_argument("enron", type=Path, help="holds enron1 to enron6")
    parser.add_argument("recent", type=Path, help="holds personal and lists-mixed")
    parser.add_argument("--only", action="append", choices=list(SECTIONS))
    parser.add_argument("--baseline", help="another imapsort to time, without sort folders or sender lists")
    arguments = parser.parse_args()
    compileall.compile_dir("imapsort", quiet=1)  # As installation does. A checkout may have no bytecode.
    programs = [Program("imapsort", (sys.executable, "-m", "imapsort"), uses_all_features=True)]
    if arguments.baseline:
        programs.append(Program("baseline", (arguments.baseline,), uses_all_features=False))
    corpora = read_corpora(arguments.spamassassin, arguments.enron, arguments.recent)
    with Dovecot() as server, tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(server, Path(directory), corpora, programs)
        for name in arguments.only or SECTIONS:
            print(f"\n## {name}")
            start = time.monotonic()
            SECTIONS[name](workspace)
            print(f"({time.monotonic() - start:.0f} s)")


if __name__ == "__main__":
    main()
