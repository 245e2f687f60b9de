"""Locates the config file and the state directory, and replaces files atomically."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy import tempfile

lazy import platformdirs

from imapsort.errors import ImapsortError


def get_config_path(option: Path | None) -> Path:
    """Return the path from `--config`, else from IMAPSORT_CONFIG, else the platform's default."""
    explicit_path = option or os.environ.get("IMAPSORT_CONFIG")
    return _make_absolute(explicit_path or platformdirs.user_config_path("imapsort", appauthor=False) / "config.toml")


def get_state_directory() -> Path:
    """Return the state directory, creating it if necessary. It contains mail text, so its mode is 700."""
    explicit_path = os.environ.get("IMAPSORT_STATE_DIR")
    path = _make_absolute(explicit_path or platformdirs.user_state_path("imapsort", appauthor=False))
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
    except OSError as error:
        raise ImapsortError(
            f"Cannot use {path} as the state directory: {error.strerror}.",
            "Set IMAPSORT_STATE_DIR to a directory that you own.",
        ) from None
    return path


@contextmanager
def replace_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary file with mode 600, which replaces `target` if the block completes."""
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(descriptor, "wb"):
            yield Path(name)
            os.fsync(descriptor)
        os.replace(name, target)
    finally:
        Path(name).unlink(missing_ok=True)


def _make_absolute(path: Path | str) -> Path:
    return Path(os.path.expanduser(path)).absolute()
