"""Unpack Debian packages into a cache directory. Installing a second IMAP server would make apt remove Dovecot."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import filelock
import pytest


def unpack_packages(name: str, packages: Sequence[str], dependency_pattern: str = r"lib\S+") -> Path:
    """Return a root directory with `packages` and their uninstalled dependencies that match `dependency_pattern`."""
    if not shutil.which("apt-get"):
        pytest.skip(f"{name} is unpacked from Debian packages, and apt-get is not installed.")
    # Not under the home directory, which the server's user cannot read.
    cache_directory = Path(f"/tmp/imapsort-{name}-{os.getuid()}")
    cache_directory.mkdir(exist_ok=True)
    if cache_directory.lstat().st_uid != os.getuid():
        raise RuntimeError(f"Refusing to run programs from {cache_directory}, which another user owns.")
    cache_directory.chmod(0o755)
    root = cache_directory / "root"
    with filelock.FileLock(cache_directory / "lock"), tempfile.TemporaryDirectory(dir=cache_directory) as staging:
        if not root.exists():
            names = sorted({*packages, *_find_missing_dependencies(packages, dependency_pattern)})
            subprocess.run(["apt-get", "download", "-qq", *names], cwd=staging, check=True)
            for archive in Path(staging).glob("*.deb"):
                subprocess.run(["dpkg", "-x", archive, Path(staging, "root")], check=True)
            Path(staging, "root").chmod(0o755)
            Path(staging, "root").rename(root)
    return root


def build_library_path(root: Path) -> str:
    return os.pathsep.join(sorted({str(library.parent) for library in root.rglob("lib*.so*")}))


def _find_missing_dependencies(packages: Sequence[str], pattern: str) -> list[str]:
    command = ["apt-get", "install", "--simulate", "--no-install-recommends", *packages]
    simulation = subprocess.run(command, capture_output=True, text=True)
    if simulation.returncode:
        raise RuntimeError(f"apt-get cannot resolve {packages}. Run `apt-get update` first.\n{simulation.stderr}")
    return re.findall(rf"^Inst ({pattern}) \(", simulation.stdout, re.MULTILINE)
