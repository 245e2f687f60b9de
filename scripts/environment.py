"""Create the project's virtual environment, using only the standard library."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "Scripts" / "python.exe" if os.name == "nt" else VENV / "bin" / "python"

_MIN_PYTHON_VERSION = (3, 15)


def require_python_version() -> None:
    if sys.version_info < _MIN_PYTHON_VERSION:
        sys.exit(f"imapsort requires Python 3.15 or newer, but {sys.executable} is {sys.version.split()[0]}.")


def install_project(extra: str) -> None:
    """Install the project with `extra` into .venv, unless that is done for this pyproject.toml and interpreter."""
    stamp_path = VENV / f"installed-{extra}"
    inputs = (ROOT / "pyproject.toml").read_bytes() + os.fsencode(f"{ROOT} {sys.version}")
    expected_stamp = hashlib.sha256(inputs).hexdigest()
    if PYTHON.exists() and stamp_path.exists() and stamp_path.read_text() == expected_stamp:
        return
    print(f"Installing imapsort[{extra}] into {VENV} ...", file=sys.stderr, flush=True)
    if not _is_venv_usable():
        run_or_exit([sys.executable, "-m", "venv", "--clear", str(VENV)], "Install Python's venv module.")
    run_or_exit(
        [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", f"{ROOT}[{extra}]"],
        "Check the network connection, and run this again.",
    )
    stamp_path.write_text(expected_stamp)


def run_or_exit(command: list[str], fix: str) -> None:
    if exit_status := subprocess.call(command):
        sys.exit(f"`{' '.join(command)}` failed with exit status {exit_status}.\n{fix}")


def run_module(*arguments: str, cwd: Path) -> int:
    """Run `python -m ARGUMENTS` in the virtual environment, and return its exit status."""
    with subprocess.Popen([str(PYTHON), "-m", *arguments], cwd=cwd) as child:
        while True:
            try:
                return child.wait()
            except KeyboardInterrupt:  # The child also received SIGINT, and needs time to stop its servers.
                continue


def _is_venv_usable() -> bool:
    """Return False if .venv is missing, lacks pip, or was created with an unsupported Python."""
    check = f"import pip, sys; sys.exit(sys.version_info < {_MIN_PYTHON_VERSION})"
    return PYTHON.exists() and subprocess.call([str(PYTHON), "-c", check], stderr=subprocess.DEVNULL) == 0
