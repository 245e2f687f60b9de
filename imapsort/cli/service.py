"""`imapsort service`."""

import time
from pathlib import Path

import click

from imapsort.cli.common import get_accounts, get_config_file
from imapsort.cli.output import print_text
from imapsort.errors import ImapsortError
lazy from imapsort.service import control, install

START_TIMEOUT_SECONDS = 20.0

_START_POLL_SECONDS = 0.1


@click.group("service", epilog="\b\nExamples:\n  imapsort service install\n  imapsort service uninstall")
def service_group() -> None:
    """Sort in the background whenever you are signed in."""


@service_group.command(
    "install", epilog="\b\nExamples:\n  imapsort service install\n  imapsort --config ~/mail.toml service install"
)
def install_service() -> None:
    """Start the service now, and at every sign-in.

    Run it again to restart the service, and after you move imapsort, its config file or its state directory.
    """
    get_accounts()  # With an invalid config, the service would fail where the user cannot see it.
    start_service(get_config_file())


@service_group.command("uninstall", epilog="\b\nExample:\n  imapsort service uninstall")
def uninstall_service() -> None:
    """Stop the service and remove it. Mail and settings stay."""
    was_installed = install.uninstall_service()
    print_text("The service is stopped and removed." if was_installed else "The service was not installed.")


def start_service(config_path: Path) -> None:
    """Install the service, and wait until it holds the service lock."""
    if control.is_running() and not install.is_installed():
        raise ImapsortError(
            "`imapsort run` is already running, perhaps in a terminal.", "Stop it first: only one can run."
        )
    definition_path = install.install_service(config_path)
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not control.is_running():
        if time.monotonic() > deadline:
            raise ImapsortError(
                f"The service is installed ({definition_path}), but has not started.", control.get_startup_advice()
            )
        time.sleep(_START_POLL_SECONDS)
    print_text(f"The service is running, and starts whenever you sign in ({definition_path}).")
