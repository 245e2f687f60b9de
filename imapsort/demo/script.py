"""The demo's steps. Each runs a real command against the demo server."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from imapsort.cli.main import cli
from imapsort.cli.output import print_text
from imapsort.config.accounts import load_accounts
from imapsort.config.editing import add_account
from imapsort.demo.samples import USER_ADDRESS, SampleMail
from imapsort.demo.server import HOST, DemoServer, run_demo_server
from imapsort.domain.folders import INBOX
from imapsort.imap import moves
from imapsort.imap.connection import Connection
from imapsort.imap.syntax import quote_name
from imapsort.sync.engine import open_connection

ACCOUNT_NAME = "demo"


@contextmanager
def run_demo() -> Iterator[Path]:
    """Run the steps, then yield the config path. The server and all files are removed when the block ends."""
    with tempfile.TemporaryDirectory(prefix="imapsort-demo-") as name, run_demo_server(Path(name)) as server:
        os.environ["IMAPSORT_STATE_DIR"] = str(Path(name, "state"))
        config_path = _write_config(Path(name), server)
        with open_connection(load_accounts(config_path)[ACCOUNT_NAME]) as connection:
            _run_steps(connection, config_path)
        yield config_path


def _write_config(directory: Path, server: DemoServer) -> Path:
    config_path = directory / "config.toml"
    settings = {
        "host": HOST,
        "port": server.port,
        "security": "starttls",
        "username": USER_ADDRESS,
        "password_command": [sys.executable, "-S", "-c", f"print({server.password!r})"],
        "ca_file": str(server.ca_file),
    }
    add_account(config_path, ACCOUNT_NAME, settings)
    return config_path


def _run_steps(connection: Connection, config_path: Path) -> None:
    def run_command(command: str) -> None:
        print_text(f"$ imapsort {command}")
        arguments = ["--config", str(config_path), *shlex.split(command)]
        if exit_status := cli.main(arguments, "imapsort", standalone_mode=False):
            sys.exit(exit_status)

    mail = SampleMail()
    print_text("This is a throw-away mail server on your own computer, and all of its mail is made up.")

    print_text("\n1. imapsort learns from the Inbox and Junk.", bold=True)
    connection.run("CREATE", quote_name("Junk"))
    _deliver_messages(connection, (mail.build_ham() for _ in range(150)), flags=[r"\Seen"])
    _deliver_messages(connection, (mail.build_spam() for _ in range(60)), "Junk")
    run_command("learn")

    print_text("\n2. New mail: four wanted, five spam, and a newsletter that you like but reads like spam.", bold=True)
    _deliver_messages(connection, [*(mail.build_ham() for _ in range(4)), *(mail.build_spam() for _ in range(5))])
    _deliver_messages(connection, [mail.build_newsletter("Clearance sale: 70% off winter tyres")])
    run_command("run --once")

    print_text("\n3. In your mail client, you drag the newsletter back to the Inbox.", bold=True)
    connection.select("Quarantine", writable=True)
    if uids := connection.search('FROM "spokes.example"'):
        moves.transfer_messages(connection, uids, INBOX, by_copy=False)
    run_command("run --once")

    print_text("\n4. The shop writes again, and more spam comes too.", bold=True)
    newsletter = mail.build_newsletter("Last chance: saddles and panniers on sale")
    _deliver_messages(connection, [mail.build_spam(), mail.build_spam(), newsletter])
    run_command("run --once")
    run_command('log --search "last chance saddles"')

    print_text("\n5. You ask for a Receipts folder. Then a receipt and a personal message arrive.", bold=True)
    run_command("folders add Receipts --preset receipts")
    _deliver_messages(connection, [mail.build_receipt(4711), mail.build_ham()])
    run_command("run --once")

    print_text("\nTo sort your own mail, run `imapsort init`.")


def _deliver_messages(
    connection: Connection, messages: Iterable[bytes], folder: str = INBOX, flags: Iterable[str] = ()
) -> None:
    for raw in messages:
        connection.append(folder, raw, list(flags))
