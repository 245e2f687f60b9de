"""Install everything that the tests need, and run them: python3 scripts/test.py [pytest arguments]

The tests start their own servers: the installed Dovecot (2.3 or 2.4), and Cyrus and Courier unpacked from Debian's
packages on first use.
"""

import os
import shutil
import subprocess
import sys

from environment import ROOT, install_project, require_python_version, run_module, run_or_exit

PACKAGES_BY_PROGRAM = {"dovecot": "dovecot-imapd", "chromium": "chromium", "systemd-analyze": "systemd"}
UNPACKED_PACKAGES = ["cyrus-imapd", "courier-imap"]
SEARCH_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
UNSUPPORTED_SYSTEM = """\
The tests need Linux with Dovecot, Chromium and systemd-analyze on the PATH.
On Fedora or RHEL: sudo dnf install dovecot chromium systemd
On any system with Docker, this runs them on Debian 12 (from the project's directory):
  docker run --rm -v "$PWD:/src:ro" python:3.15-bookworm \\
    sh -c 'git config --global safe.directory "*" && git clone /src /imapsort && python3 /imapsort/scripts/test.py'"""


def find_missing_packages() -> list[str]:
    missing = {package for name, package in PACKAGES_BY_PROGRAM.items() if not shutil.which(name, path=SEARCH_PATH)}
    # Debian packages Dovecot's IMAP service separately from the `dovecot` program.
    if os.path.isdir("/usr/lib/dovecot") and not os.path.exists("/usr/lib/dovecot/imap"):
        missing.add("dovecot-imapd")
    return sorted(missing)


def has_package_index() -> bool:
    """Container images usually ship without apt's package lists."""
    return subprocess.run(["apt-cache", "show", *UNPACKED_PACKAGES], capture_output=True).returncode == 0


def run_apt(*arguments: str) -> None:
    fix = f"As root, run: apt-get {' '.join(arguments)}"
    if os.getuid() != 0 and not shutil.which("sudo"):
        sys.exit(f"The tests need system packages. {fix}")
    print(f"Running apt-get {' '.join(arguments)} ...", file=sys.stderr, flush=True)
    sudo = [] if os.getuid() == 0 else ["sudo"]
    run_or_exit([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", *arguments], fix)


def install_system_packages() -> None:
    packages = find_missing_packages()
    if not shutil.which("apt-get"):
        if packages:
            sys.exit(UNSUPPORTED_SYSTEM)
        return
    if packages or not has_package_index():
        run_apt("update")
    if packages:
        run_apt("install", "--no-install-recommends", *packages)
    if "dovecot-imapd" in packages:
        print("The tests start their own Dovecot. To turn off Debian's: sudo systemctl disable --now dovecot")


def main(arguments: list[str]) -> int:
    require_python_version()
    install_system_packages()
    install_project("dev")
    # The tests start many subprocesses, each of which would recompile if PYTHONDONTWRITEBYTECODE is set.
    run_module("compileall", "-q", "imapsort", cwd=ROOT)
    return run_module("pytest", "-n", "auto", "--maxprocesses", "8", "--dist", "worksteal", *arguments, cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
