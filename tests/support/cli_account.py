"""An account that is driven only through imapsort's command line."""

import json
from typing import Any, Self

from click.testing import CliRunner

from imapsort.cli.main import cli
from tests.support.account_fixture import AccountFixture


def run_cli(*arguments: object) -> str:
    """Run a command, require that it succeeds, and return its standard output."""
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


class CliAccount(AccountFixture):
    @property
    def quarantine(self) -> str:
        return self.mailbox.server.prefix + "Quarantine"

    @property
    def junk(self) -> str:
        return self.mailbox.server.junk_folder

    def invoke(self, *arguments: object) -> str:
        """Run a command with the current `settings`."""
        self.write_config()
        return run_cli(*arguments)

    def train(self) -> Self:
        """Deliver the standard history, and run `learn`."""
        self.fill(self.junk)
        self.invoke("learn")
        return self

    def sort(self) -> None:
        self.invoke("run", "--once")

    def get_status(self) -> dict[str, Any]:
        (status,) = json.loads(self.invoke("status", "--json")).values()
        return status

    def find_folders(self, subject: str) -> list[str]:
        """Omit the view of all mail, which is not a location that the user chooses."""
        return [folder for folder in super().find_folders(subject) if not folder.endswith("All Mail")]

    def move_message(self, subject: str, target: str, source: str | None = None) -> None:
        if source is None:
            (source,) = self.find_folders(subject)
        super().move_message(subject, target, source)
